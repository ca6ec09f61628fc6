"""`inspect`: look inside a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from pwcmoe.cli import flags, output

if TYPE_CHECKING:
    from pwcmoe.bundle.manifest import Manifest


def inspect(
    folder: Annotated[Path | None, Argument(help="The same as --model.")] = None,
    model: flags.Model = None,
    as_json: flags.Json = False,
) -> None:
    """Check a bundle, and list its settings, its labels and the words that it may send."""
    import textwrap

    from pwcmoe.bundle.store import Bundle

    bundle = Bundle(folder or model)
    manifest, words, sizes = bundle.manifest, bundle.codebook.words[1:], bundle.verify()
    if as_json:
        output.print_json(manifest.model_dump(mode="json") | {"bytes": sizes, "codebook": words})
        return
    rows = "" if manifest.data.rows is None else f" ({manifest.data.rows:,} rows)"
    # Such a codebook has no private word to look for, and would push the rest off the screen.
    public = manifest.data.public and "from public text; --json lists them"
    facts = {
        "Bundle": f"{bundle.path}, format {manifest.format_version}",
        "Fingerprint": manifest.fingerprint,
        "Parts": ", ".join(f"{part} {size / 1e6:.1f} MB" for part, size in sizes.items()),
        "Trained": f"to {bundle.config.task}, on {manifest.data.name}{rows}, seed {manifest.seed}",
        "Verdict": str(manifest.verdict or "none"),
        "Privacy guarantee": guarantee(manifest),
        f"Config ({manifest.preset})": ", ".join(f"{k}={v}" for k, v in manifest.config),
        f"Labels ({len(manifest.labels):,})": ", ".join(manifest.labels),
        f"Codebook ({len(words):,} words)": public or " ".join(words),
    }
    for name, value in facts.items():
        line = output.printable(f"{name}: {value}")
        print(textwrap.fill(line, 100, subsequent_indent="  ", break_on_hyphens=False))


def guarantee(manifest: "Manifest") -> str:
    if manifest.config.worlds:
        return (
            f"PAC over {manifest.config.worlds} worlds, for what a station with a ledger answers. "
            f"The station part has none, and must stay there. The rest comes from public text "
            f"({manifest.data.public}), the labels and the number of rows."
        )
    return str(manifest.guarantee or "none for the training data")
