"""`gateway`: the edge as a local service."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypeVar, cast

from typer import Option

from pwcmoe import extras
from pwcmoe.cli import flags
from pwcmoe.cli.query import remote_station
from pwcmoe.cli.serve import until_stopped

if TYPE_CHECKING:
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.updates.settings import Updates

_UPDATE_EVERY_S = 3600
_T = TypeVar("_T")


def gateway(
    listen: Annotated[
        str, Option(help="HOST:PORT, which has no TLS.", envvar="PWCMOE_GATEWAY_LISTEN")
    ] = "127.0.0.1:5006",
    allow_host: Annotated[
        list[str] | None, flags.with_variable("allow-host", "Another name that it is reached by.")
    ] = None,
    model: flags.Model = None,
    language_model: Annotated[
        str | None, flags.with_variable("language-model", "The chat model's name on its server.")
    ] = None,
    llm_url: flags.LlmUrl = None,
    llm_key_file: flags.LlmKeyFile = None,
    llm_timeout_s: flags.LlmTimeoutS = 600,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    updates: flags.UpdatesFile = None,
    unsure_below: Annotated[float | None, Option(help="Replace the bundle's threshold.")] = None,
    station: flags.Station = None,
    offline: Annotated[bool, Option("--offline", help="Answer on the device alone.")] = False,
    send: flags.Send = "needed",
    max_tokens: flags.MaxTokens = None,
    max_bytes: flags.MaxBytes = None,
    link: flags.Link = None,
    skip_above: flags.SkipAbove = None,
    deadline_ms: flags.DeadlineMs = None,
    tls: flags.Tls = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
    allow_plaintext: flags.AllowPlaintext = False,
) -> None:
    """Run the edge as a local service, for clients of OpenAI's chat completions and of Rasa."""
    from pwcmoe import Classifier, LinkProfile, Options, PwcmoeError
    from pwcmoe.api.classifier import NO_STATION_IN_UPDATES
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.gateway.chat.route import ChatRoute, no_chat_routes
    from pwcmoe.gateway.chat.upstream import Direct, ThroughStation
    from pwcmoe.gateway.chat.view import ChatMask, prompt
    from pwcmoe.gateway.parse import Parser, ParseRoute
    from pwcmoe.gateway.server import Gateway
    from pwcmoe.replies.endpoint import Endpoint
    from pwcmoe.updates.settings import load_updates
    from pwcmoe.wire.addresses import Address

    address = Address.parse(listen)
    address.check_protected(allow_plaintext, "a loopback --listen with a TLS proxy in front")
    # A station's variables may be set in the same shell.
    if offline and llm_url == os.environ.get("PWCMOE_LLM_URL"):
        llm_url = llm_key_file = None
    key = flags.llm_key(llm_url, llm_key_file)
    upstream: Direct | ThroughStation | None = None
    if llm_url:
        endpoint = Endpoint.parse(llm_url, key, llm_timeout_s, allow_plaintext)
        if not language_model:
            raise PwcmoeError("--llm-url needs --language-model, its model's name on that server")
        if offline:
            raise PwcmoeError("--offline sends nothing; leave out that or --llm-url")
        upstream = Direct(language_model, endpoint)
    elif (offline or not station) and language_model not in (
        None,
        os.environ.get("PWCMOE_LANGUAGE_MODEL"),
    ):
        raise PwcmoeError("--language-model needs --llm-url or --station")
    profile = None if link is None else LinkProfile.load(link)
    options = Options(
        send=send,
        max_tokens=max_tokens,
        max_bytes=max_bytes,
        link=profile,
        skip_above=skip_above,
        unsure_below=unsure_below,
        deadline_ms=flags.deadline_ms(deadline_ms, profile),
    )
    credentials = token, token_file, tls_cert, tls_key, tls_ca
    with ExitStack() as stack:
        if remote := remote_station(station, offline, credentials, tls, allow_plaintext):
            stack.callback(remote.close)
            upstream = upstream or ThroughStation(language_model, remote)
        rules = flags.policy(policy, replace_policy)
        # A device that has only the edge can still be the door to a chat model.
        alone = offline or bool(llm_url and remote is None and (updates or not extras.is_whole()))
        if updates and remote is None and not alone:
            raise PwcmoeError(NO_STATION_IN_UPDATES)

        def open_edge(bundle: Bundle) -> tuple[Parser, ChatMask | None]:
            classifier = Classifier(bundle.path, station=remote, offline=alone, policy=rules)
            threshold = bundle.edge.unsure_below if unsure_below is None else unsure_below
            # What loads on first use is loaded before a request needs it. Nothing is sent.
            classifier.prepare("hello 5", options).finish(None)
            mask = None
            if upstream is not None:
                mask = ChatMask(bundle, rules, flags.chat_budget(max_bytes, link))
                mask.view(prompt("hello Ana 5"), max_bytes=1000)
            return Parser(classifier.classify, replace(options, unsure_below=threshold)), mask

        settings = None if updates is None else load_updates(updates, allow_plaintext)
        newest = _newest(settings, Bundle(model), open_edge, stack)
        parse = stack.enter_context(closing(ParseRoute(lambda: newest()[0])))
        routes, on_close = no_chat_routes(), None
        if upstream is not None:
            chat = ChatRoute(lambda: cast(ChatMask, newest()[1]), upstream)
            routes, on_close = chat.routes, chat.close
        server = Gateway(
            [*parse.routes, *routes], address, hosts=allow_host or (), on_close=on_close
        )
        stack.callback(server.close)
        for _ in until_stopped(f"Listening on {server.url}"):
            pass


def _newest(
    updates: "Updates | None",
    shipped: "Bundle",
    open_edge: Callable[["Bundle"], _T],
    stack: ExitStack,
) -> Callable[[], _T]:
    if updates is None:
        edge = open_edge(shipped)
        return lambda: edge
    from pwcmoe.updates.updater import Updater

    updater = stack.enter_context(closing(Updater(updates, shipped, open_edge)))
    if updates.url is not None:
        updater.start(updates.every_s or _UPDATE_EVERY_S, first_s=0)
    return lambda: updater.current
