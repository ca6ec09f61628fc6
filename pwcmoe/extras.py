"""Name the extra that a missing package belongs to."""

from importlib.util import find_spec

from pwcmoe.errors import PwcmoeError

_MODULES = {
    "train": ("torch", "transformers", "onnx", "onnxscript"),
    "gpu": ("torch", "transformers", "onnx"),
    "reply": ("torch", "transformers", "peft", "sacrebleu", "rouge_score"),
    "private": ("torch", "transformers", "onnx", "onnxscript", "opacus"),
    "flower": ("torch", "transformers", "onnx", "onnxscript", "opacus", "flwr"),
    "dask": ("distributed",),
}


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def require(extra: str, purpose: str) -> None:
    if not installed(extra):
        raise PwcmoeError(
            f"{purpose} needs the '{extra}' extra: in a clone, run pip install \".[{extra}]\""
        )
