"""Name the extra that a missing package belongs to, or the distribution."""

from importlib.util import find_spec

from pwcmoe.errors import PwcmoeError

_STUDIES = ("faker", "matplotlib", "pebble", "scipy", "sklearn")
_TRAIN = (*_STUDIES, "torch", "transformers", "onnx", "onnxscript", "snowballstemmer", "wordfreq")
_MODULES = {
    "parquet": ("pyarrow",),
    "spacy": ("spacy",),
    "studies": _STUDIES,
    "train": _TRAIN,
    "gpu": ("torch", "transformers", "onnx"),
    "reply": ("torch", "transformers", "peft", "sacrebleu", "rouge_score"),
    "speech": ("torch", "transformers", "peft", "av"),
    "private": (*_TRAIN, "opacus"),
    "flower": (*_TRAIN, "opacus", "flwr"),
    "dask": ("distributed",),
    "web": ("ziglang",),
}
_OF_THE_EDGE_TOO = ("parquet", "spacy")


def installed(extra: str) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def is_whole() -> bool:
    return find_spec("pwcmoe.basestation") is not None


def require_whole(purpose: str) -> None:
    """The pwcmoe-edge distribution has only what a device needs."""
    if not is_whole():
        raise PwcmoeError(f"{purpose} needs all of pwcmoe, and only pwcmoe-edge is installed")


def require_onnx(purpose: str) -> None:
    """All of pwcmoe has these, and pwcmoe-edge has them as an extra."""
    if not (find_spec("onnxruntime") and find_spec("tokenizers")):
        raise PwcmoeError(f"{purpose} runs on ONNX Runtime: install pwcmoe-edge's 'onnx' extra")


def require(extra: str, purpose: str) -> None:
    if extra not in _OF_THE_EDGE_TOO:
        require_whole(purpose)
    if not installed(extra):
        project = "." if is_whole() else "./packages/pwcmoe-edge"
        raise PwcmoeError(
            f"{purpose} needs the '{extra}' extra: "
            f'in a clone, run pip install "{project}[{extra}]"'
        )
