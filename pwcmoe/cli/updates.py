"""`keygen`, `publish` and `update`: get a new edge to devices."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pwcmoe.cli import flags
from pwcmoe.display import printable


def keygen(
    path: Annotated[Path, Argument(help="A new file for the private key.")],
) -> None:
    """Make a key that signs updates, and print the public key for devices to pin."""
    from pwcmoe.updates.keys import create_key

    print(create_key(path))


def publish(
    out: Annotated[Path, Option(help="The folder that a static host or a station serves.")],
    channel: Annotated[str, Option(help="The name that its devices pin, such as shop-app.")],
    key: Annotated[Path, Option(help="The file from `keygen`.", envvar="PWCMOE_SIGNING_KEY_FILE")],
    model: flags.Model = None,
    target: Annotated[str, Option(help="all, for Python, C and the web; or python.")] = "all",
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    responses: Annotated[
        Path | None, Option(help="Approved answers by label, to build into the C and web edge.")
    ] = None,
    serial: Annotated[
        int | None, Option(help="Its place in the channel's order; by default the clock's seconds.")
    ] = None,
) -> None:
    """Sign a bundle's edge as an update, with nothing that belongs to the station."""
    import pwcmoe

    serial = pwcmoe.publish(
        out,
        channel=channel,
        key=key,
        model=model,
        target=target,
        policy=flags.policy(policy, replace_policy),
        responses=responses,
        serial=serial,
    )
    from pwcmoe.updates.keys import load_key, public_key

    signer = public_key(load_key(key))
    print(printable(f"Published update {serial} of {channel} in {out}, for the key {signer}."))


def update(
    updates: Annotated[
        Path, Option(help="A TOML file of their URL, channel and keys.", envvar="PWCMOE_UPDATES")
    ],
    model: flags.Model = None,
    file: Annotated[
        Path | None, Option("--input", help="An update that came some other way than by its URL.")
    ] = None,
    allow_plaintext: flags.AllowPlaintext = False,
) -> None:
    """Fetch and check this device's update, and keep it for `classify` and `gateway`."""
    from pwcmoe import Classifier
    from pwcmoe.updates.header import HEADER_BYTES, MAX_BODY_BYTES

    given = None
    if file is not None:
        with file.open("rb") as opened:
            given = opened.read(HEADER_BYTES + MAX_BODY_BYTES + 1)
    with Classifier(model, offline=True, updates=updates, allow_plaintext=allow_plaintext) as edge:
        print(f"{'Took' if edge.update(given) else 'Already at'} update {edge.serial}.")
