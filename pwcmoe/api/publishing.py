"""Sign a bundle's edge, and write it where devices fetch it."""

import time
from pathlib import Path

from pwcmoe import extras
from pwcmoe.bundle.layout import OWN_NER
from pwcmoe.bundle.schema import EDGE
from pwcmoe.bundle.store import Bundle
from pwcmoe.bundle.writing import Files, part_file
from pwcmoe.edge.masking import stored_policy
from pwcmoe.edge.pipeline import Edge
from pwcmoe.errors import PwcmoeError, UpdateError
from pwcmoe.mask.policy import Policy, load_policy
from pwcmoe.mask.stored import ner_files
from pwcmoe.outputs import check_folder, exclusive, write_whole
from pwcmoe.progress import log
from pwcmoe.updates.archive import Unpacked, packed
from pwcmoe.updates.header import MAX_SERIAL, TARGETS, Header, check_channel, file_name
from pwcmoe.updates.loosening import loosened


def publish(
    out: str | Path,
    *,
    channel: str,
    key: str | Path,
    model: str | Path | None = None,
    target: str = "all",
    policy: str | Path | Policy | None = None,
    responses: str | Path | None = None,
    serial: int | None = None,
) -> int:
    """Write a channel's update into `out`, signed with the private key in the file `key`.

    It gives the update's serial: by default the clock's seconds, so that a run which starts from
    an empty folder still comes after the last. `policy` is added to the one that the edge stores.
    """
    extras.require_whole("publishing")
    from pwcmoe.native.model_file import model_file
    from pwcmoe.updates.keys import load_key, signed

    if target not in ("all", "python"):
        raise PwcmoeError("the target is all, for Python, C and the web, or python")
    if target == "python" and responses is not None:
        raise PwcmoeError("the Python edge takes its approved answers when it runs")
    paths = {kind: Path(out, file_name(check_channel(channel), kind)) for kind in TARGETS}
    signer, out = load_key(Path(key)), Path(out).resolve()
    if Path(key).resolve().is_relative_to(out):
        raise PwcmoeError(f"the private key is inside {out}, which is to be served; move it")
    check_folder(out)
    (source := Bundle(model)).check_classifies()
    if source.path.resolve().is_relative_to(out):
        raise PwcmoeError(
            f"the bundle is inside {out}, which is to be served; choose another --out"
        )
    bodies = {"python": packed(_device_files(source, load_policy(policy)))}
    Edge(bundle := Unpacked(bodies["python"]))
    # What is wrong with it is named by the user's own folder.
    try:
        if target == "all":
            bodies["model"] = model_file(
                bundle, None, None if responses is None else Path(responses)
            )
    except PwcmoeError as error:
        raise PwcmoeError(str(error).replace(str(bundle.path), str(source.path))) from None
    with exclusive(out, out / ".pwcmoe-lock"):
        last = max(_check_replaces(path, bundle) for path in paths.values())
        serial = max(int(time.time()), last + 1) if serial is None else serial
        if not last < serial <= MAX_SERIAL:
            raise PwcmoeError(f"the serial must be above {last}, and at most {MAX_SERIAL}")
        headers = {
            k: Header.of(b, k, channel, serial, bundle.fingerprint) for k, b in bodies.items()
        }
        for kind, header in headers.items():
            write_whole(paths[kind], signed(header, bodies[kind], signer))
    if target == "python" and paths["model"].exists():
        log.warning("C and web devices stay at the earlier %s", paths["model"])
    return serial


def _check_replaces(path: Path, new: Bundle) -> int:
    """The serial of what is there, or 0. Its key may have been retired, so that is not checked."""
    if not path.exists():
        return 0
    try:
        header = Header.parse(update := path.read_bytes())
        body = header.body(update)
    except UpdateError as error:
        raise PwcmoeError(f"{path} would be replaced, but {error}; move it") from None
    if header.target == TARGETS["python"] and (ways := loosened(Unpacked(body), new)):
        raise PwcmoeError(
            f"devices that took {path} would refuse this edge, since it {' and '.join(ways)}; "
            "give their policy with --policy, or publish to a new channel"
        )
    return header.serial


def _device_files(bundle: Bundle, given: Policy | None) -> Files:
    files = bundle.device_files()
    if given is None:
        return files
    if bundle.contract.format_version == 1:
        raise PwcmoeError(f"{bundle.path} has format 1, which stores no policy; train it again")
    own = {name: files.pop(name) for name in bundle.edge.checksums}
    if given.replaces or (stored := stored_policy(bundle)) is None:
        policy = given.sealed()
        own = {name: data for name, data in own.items() if not name.startswith(f"{OWN_NER}/")}
        if (folder := given.ner_folder) is not None:
            names = ner_files(Path(folder))
            own |= {f"{OWN_NER}/{name}": Path(folder, name).read_bytes() for name in names}
    else:
        policy = _tightened(stored.sealed(), given.sealed())
    part = bundle.edge.model_copy(update={"policy": policy.model_dump(mode="json")})
    return files | own | part_file(EDGE, part, bundle.contract.fingerprint, own)


def _tightened(stored: Policy, added: Policy) -> Policy:
    """One policy that hides all that the two would."""
    types = stored.switches | {kind: True for kind, on in added.switches.items() if on}
    patterns = {k: pattern for k, pattern in added.patterns.items() if k not in added.types_off}
    for kind, pattern in patterns.items():
        if stored.patterns.get(kind, pattern) != pattern or not types.get(kind, True):
            raise PwcmoeError(f"the bundle's policy has another {kind}; rename that pattern")
    if "ner" in added.model_fields_set and added.ner not in ("none", stored.ner):
        raise PwcmoeError("an update has one NER; to change the bundle's, add --replace-policy")
    return stored.model_copy(
        update={
            "private_digests": tuple(sorted({*stored.private_digests, *added.private_digests})),
            "patterns": stored.patterns | patterns,
            "types": types,
        }
    )
