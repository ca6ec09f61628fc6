"""`inspect` and `export`: look inside a bundle, and take the device's share out of it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pwcmoe.cli import flags, output
from pwcmoe.display import printable

if TYPE_CHECKING:
    from pwcmoe.bundle.manifest import Manifest
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.ondevice.folder import DeviceModel

_TARGETS = (
    "python: the bundle without its station. c: C99 sources and one model file. "
    "web: WebAssembly, an ES module and a page."
)


def inspect(
    folder: Annotated[Path | None, Argument(help="The same as --model.")] = None,
    model: flags.Model = None,
    as_json: flags.Json = False,
) -> None:
    """Check a bundle, and list its settings, its labels and the words that it may send."""
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.bundle.terms import stored_terms
    from pwcmoe.mask.languages import LISTED, load_language
    from pwcmoe.ondevice.folder import DeviceModel, is_device_model

    if (path := folder or model) is not None and is_device_model(path):
        return _inspect_device_model(DeviceModel(path), as_json)
    bundle = Bundle(path)
    manifest, words, sizes = bundle.manifest, bundle.codebook.words[1:], bundle.verify()
    policy = bundle.edge.policy if "edge" in sizes else None
    slots = []
    if "edge" in sizes:
        slots = sorted({*(slot.name for slot in bundle.edge.slots), *stored_terms(bundle).slots})
    if as_json:
        more = {
            "slots": slots,
            "bytes": sizes,
            "policy": policy,
            "privacy": _guarantees(bundle),
            "codebook": words,
        }
        output.print_json(manifest.model_dump(mode="json") | more)
        return
    about = "about " if manifest.guarantee and not manifest.guarantee.count_is_exact else ""
    rows = "" if manifest.data.rows is None else f" ({about}{manifest.data.rows:,} rows)"
    task = "classify" if bundle.classifies else "reply"
    # A public word is no one's secret, and thousands would push the rest off the screen.
    public = (bundle.edge if "edge" in sizes else bundle.station).record.data.public
    shown = "from public text; --json lists them" if public else " ".join(words)
    if bundle.contract.codebook_credit and not public:
        known = load_language(bundle.contract.language).kind
        shown = "the public list, and " + " ".join(w for w in words if known(w) not in LISTED)
    facts = {
        "Bundle": f"{bundle.path}, format {manifest.format_version}",
        "Fingerprint": manifest.fingerprint,
        "Station revision": manifest.revision or "there is no station part",
        "Parts": ", ".join(f"{part} {size / 1e6:.1f} MB" for part, size in sizes.items()),
        "Trained": f"to {task}, on {manifest.data.name}{rows}, seed {manifest.seed}",
        "Verdict": str(manifest.verdict or "none"),
        "Privacy guarantee": _guarantees(bundle),
        "Policy": _policy_text(policy) if policy else "none is stored",
        f"Config ({manifest.preset})": ", ".join(
            f"{key}={value}" for key, value in manifest.config if value not in (None, {})
        ),
        f"Labels ({len(manifest.labels):,})": ", ".join(manifest.labels),
        "Labels that only the station knows": ", ".join(manifest.new_labels) or "none",
        "Slots": ", ".join(slots) or "none were learned, so they are the mask's typed spans",
        f"Codebook ({len(words):,} words)": shown,
    }
    _print_facts(facts)


def _inspect_device_model(model: "DeviceModel", as_json: bool) -> None:
    manifest = model.manifest
    size = sum(len(model.read(name)) for name in manifest.checksums)
    if as_json:
        more = {"bytes": {"edge": size}, "privacy": guarantee(manifest)}
        return output.print_json(manifest.model_dump(mode="json") | more)
    facts = {
        "Model": f"{model.path}, format {manifest.format_version}, {size / 1e6:.1f} MB",
        "Fingerprint": manifest.fingerprint,
        "Trained": f"for the task {model.stored.kind}, in {model.stored.language}",
        "Privacy guarantee": guarantee(manifest),
    }
    _print_facts(facts)


def _print_facts(facts: dict[str, str]) -> None:
    import textwrap

    for name, value in facts.items():
        line = printable(f"{name}: {value}")
        print(textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False))


def export(
    target: Annotated[str, Option(help=_TARGETS)],
    out: Annotated[Path, Option(help="The folder to copy to devices.")],
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    responses: Annotated[
        Path | None, Option(help="Approved answers by label, to build into a C or web edge.")
    ] = None,
) -> None:
    """Write what a device needs, and nothing that belongs to the station."""
    import pwcmoe

    if target == "python" and policy == Path(os.environ.get("PWCMOE_POLICY", "")):
        policy = None  # That edge reads the variable when it runs.
    manifest = pwcmoe.export(
        out,
        target=target,
        model=model,
        policy=flags.policy(policy, replace_policy),
        responses=responses,
    )
    print(printable(f"Wrote {out} ({manifest.fingerprint})."))


def guarantee(manifest: "Manifest") -> str:
    text = str(manifest.guarantee or "none for the training data")
    if worlds := manifest.config.worlds:
        text = (
            f"PAC over {worlds} worlds, for what a station with a ledger answers. "
            f"The station part has none, and must stay there. The rest comes from public text "
            f"({manifest.data.public}), the labels and the number of rows."
        )
    if manifest.format_version == 1 and worlds:
        text += (
            " In format 1 the manifest holds a digest of the worlds, with which a device's owner "
            "can test guesses at the rows."
        )
    if manifest.format_version == 1 and manifest.data.public:
        text += " In format 1 a policy's private words show as gaps in the codebook."
    return text


def _guarantees(bundle: "Bundle") -> str:
    """A station that was trained later does not share its edge's."""
    text, edge = guarantee(bundle.manifest), bundle.parts.get("edge")
    if edge and (own := edge.record.guarantee) not in (None, bundle.manifest.guarantee):
        return f"for the station, {text}; for the edge, {own}"
    return text


def _policy_text(policy: dict[str, Any]) -> str:
    shown = dict(policy)
    if digests := shown.pop("private_digests", None):
        shown["private"] = f"{len(digests):,} as digests"
    return ", ".join(f"{key}={value}" for key, value in shown.items() if value)
