"""`gateway`: the edge as a local service."""

from contextlib import ExitStack, closing
from typing import Annotated

from typer import Option

from pwcmoe.cli import flags
from pwcmoe.cli.query import remote_station
from pwcmoe.cli.serve import until_stopped


def gateway(
    listen: Annotated[
        str, Option(help="HOST:PORT, which has no TLS.", envvar="PWCMOE_GATEWAY_LISTEN")
    ] = "127.0.0.1:5006",
    allow_host: Annotated[
        list[str] | None, flags.with_variable("allow-host", "Another name that it is reached by.")
    ] = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    unsure_below: Annotated[float | None, Option(help="Replace the bundle's threshold.")] = None,
    station: flags.Station = None,
    offline: Annotated[bool, Option("--offline", help="Answer on the device alone.")] = False,
    send: flags.Send = "needed",
    max_tokens: flags.MaxTokens = None,
    max_bytes: flags.MaxBytes = None,
    link: flags.Link = None,
    skip_above: flags.SkipAbove = None,
    deadline_ms: flags.DeadlineMs = 2000,
    tls: flags.Tls = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
    allow_plaintext: flags.AllowPlaintext = False,
) -> None:
    """Run the edge as a local service, which answers POST /model/parse as Rasa does."""
    from pwcmoe import Classifier, LinkProfile, Options
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.gateway.parse import ParseRoute
    from pwcmoe.gateway.server import Gateway
    from pwcmoe.wire.addresses import Address

    address = Address.parse(listen)
    address.check_protected(allow_plaintext, "a loopback --listen with a TLS proxy in front")
    options = Options(
        send=send,
        max_tokens=max_tokens,
        max_bytes=max_bytes,
        link=None if link is None else LinkProfile.load(link),
        skip_above=skip_above,
        unsure_below=Bundle(model).edge.unsure_below if unsure_below is None else unsure_below,
        deadline_ms=deadline_ms,
    )
    credentials = token, token_file, tls_cert, tls_key, tls_ca
    with ExitStack() as stack:
        if remote := remote_station(station, offline, credentials, tls, allow_plaintext):
            stack.callback(remote.close)
        rules = flags.policy(policy, replace_policy)
        classifier = Classifier(model, station=remote, offline=offline, policy=rules)
        # What loads on first use is loaded before the health check passes. Nothing is sent.
        classifier.prepare("hello 5", options).finish(None)
        parse = stack.enter_context(closing(ParseRoute(classifier.classify, options)))
        server = Gateway(parse.routes, address, hosts=allow_host or ())
        stack.callback(server.close)
        for _ in until_stopped(f"Listening on {server.url}"):
            pass
