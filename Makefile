# Each target works alone on a fresh clone, and makes the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
PROTOC := $(BIN)/python -m grpc_tools.protoc -Iprotos protos/pwcmoe/wire/v1/station.proto
RUNTIME := pwcmoe/native
C_FILES := $(wildcard $(RUNTIME)/*/*.c $(RUNTIME)/c/*/*.[ch] harness/c/*.c)
NEON_FILES := $(addprefix $(RUNTIME)/c/src/,integers.c lexicon.c) harness/c/neon.c

.PHONY: demo test test-fast lint lint-types lint-python lint-c stubs

demo: .venv/plain
	$(BIN)/pwcmoe demo

# Three workers keep two cores busy, since a test often waits for a server or a shared bundle.
# With two torch threads each, they would wait for each other. tests/conftest.py orders the files.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest \
  --numprocesses 3 --dist loadfile --no-loadscope-reorder

test: .venv/dev
	$(PYTEST)

test-fast: .venv/dev
	$(PYTEST) -m "not slow" $(addprefix tests/,mask wire edge basestation)

lint: lint-types lint-c lint-python

lint-types: .venv/dev
	$(BIN)/mypy

lint-c:
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 2 -I FILE \
	  clang-tidy --quiet FILE -- -std=c99 -I$(RUNTIME)/c/src -I$(RUNTIME)/c/update \
	  -isystem $(RUNTIME)/c/update/monocypher -Wno-unknown-attributes
	clang-tidy --quiet $(NEON_FILES) -- -std=c99 -I$(RUNTIME)/c/src \
	  --target=aarch64-linux-gnu -ffreestanding

lint-python: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	@fresh=$$(mktemp -d) && trap 'rm -r $$fresh' EXIT && \
	$(PROTOC) --python_out=$$fresh --pyi_out=$$fresh --grpc_python_out=$$fresh && \
	diff --exclude '__*' $$fresh/pwcmoe/wire/v1 pwcmoe/wire/v1 && echo "The stubs are current."

stubs: .venv/dev
	$(PROTOC) --python_out=. --pyi_out=. --grpc_python_out=.

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) torch
	$(PIP) --editable ".[dev]"
	touch $@ .venv/plain
