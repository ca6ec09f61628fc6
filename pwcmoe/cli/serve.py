"""`serve` and `ui`: the two long-running nodes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from pwcmoe.cli import flags
from pwcmoe.cli.flags import with_variable as _option

if TYPE_CHECKING:
    from pwcmoe import Station


def serve(
    context: Context,
    models: flags.Models = None,
    listen: Annotated[str, _option("listen", "HOST:PORT; port 0 picks one.")] = "127.0.0.1:50051",
    http: Annotated[
        str | None, _option("http", "HOST:PORT that takes the same requests by POST.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _option("allow-origin", "A web page's origin that may call --http.")
    ] = None,
    published: Annotated[
        Path | None, _option("published", "A folder from `publish`, to serve at --http.")
    ] = None,
    device: Annotated[str, _option("device", "auto, cpu, cuda or torch-cpu.")] = "auto",
    threads: Annotated[int, _option("threads", "Compute threads on a CPU.")] = 1,
    max_batch: Annotated[int, _option("max-batch", "The most requests in a batch.")] = 32,
    max_queue: Annotated[int, _option("max-queue", "Shed load past this many waiting.")] = 256,
    language_model: Annotated[
        str | None, _option("language-model", "A Hugging Face model, or one at --llm-url.")
    ] = None,
    llm_url: flags.LlmUrl = None,
    llm_key_file: flags.LlmKeyFile = None,
    llm_timeout_s: flags.LlmTimeoutS = 30,
    system_prompt: flags.SystemPrompt = None,
    max_reply_tokens: flags.MaxReplyTokens = None,
    temperature: flags.Temperature = 0,
    max_replies: Annotated[
        int, _option("max-replies", "The most replies in hand; 256 by default with --llm-url.")
    ] = 8,
    chat: Annotated[
        bool | None,
        _option(
            "chat/--no-chat",
            "Pass gateways' chat completions to --llm-url; by default only on loopback.",
        ),
    ] = None,
    ledger: Annotated[Path | None, _option("ledger", "The file of a PAC bundle's budget.")] = None,
    nats_per_answer: Annotated[
        str | None, _option("nats-per-answer", "A new ledger's b, such as 2^-32, the default.")
    ] = None,
    answers: Annotated[
        int | None, _option("answers", "A new ledger's labels or tokens; a million by default.")
    ] = None,
    rate_limit_per_s: Annotated[
        float | None, _option("rate-limit-per-s", "Requests a second for each client.")
    ] = None,
    metrics: Annotated[str | None, _option("metrics", "HOST:PORT for Prometheus.")] = None,
    grace_s: Annotated[float, _option("grace-s", "Time to finish calls on SIGTERM.")] = 5,
    max_connection_age_s: Annotated[
        float, _option("max-connection-age-s", "Edges reconnect this often, to find new replicas.")
    ] = 30,
    allow_plaintext: flags.AllowPlaintext = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    create_token: Annotated[
        bool, _option("create-token", "Write a random token if --token-file does not exist.")
    ] = False,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
) -> None:
    """Run a base station. It prints its address once it is ready, and reloads on SIGHUP."""
    hung_up = threading.Event()
    if hasattr(signal, "SIGHUP"):
        # Set first, since a signal during the start would end the process.
        signal.signal(signal.SIGHUP, lambda *_: hung_up.set())
    from pwcmoe import Ledger, PwcmoeError, Server, ServerOptions, Station
    from pwcmoe.basestation.limits import raise_file_limit
    from pwcmoe.progress import log
    from pwcmoe.wire.security import create_token_file

    if create_token:
        if token_file is None:
            raise PwcmoeError("--create-token needs --token-file")
        create_token_file(token_file)
    source = context.get_parameter_source("max_replies")
    if llm_url and source is not None and source.name == "DEFAULT":
        max_replies = 256
    options = ServerOptions(
        listen=listen,
        security=flags.security(token, token_file, tls_cert, tls_key, tls_ca),
        allow_plaintext=allow_plaintext,
        rate_limit_per_s=rate_limit_per_s,
        max_batch=max_batch,
        max_queue=max_queue,
        max_replies=max_replies,
        chat=chat,
        metrics=metrics,
        grace_s=grace_s,
        max_connection_age_s=max_connection_age_s,
        http=http,
        allow_origins=allow_origin or (),
        published=published,
    )
    writer = flags.writer(
        llm_url,
        llm_key_file,
        llm_timeout_s,
        system_prompt,
        max_reply_tokens,
        temperature,
        allow_plaintext,
    )
    if ledger is None and (nats_per_answer is not None or answers is not None):
        raise PwcmoeError("--nats-per-answer and --answers need --ledger")
    budget = None if ledger is None else Ledger(ledger, _nats(nats_per_answer), answers)
    station = Station(
        *models or (),
        device=device,
        threads=threads,
        language_model=language_model,
        ledger=budget,
        writer=writer,
    )
    raise_file_limit()
    with closing(station), Server(station, options) as server:
        _say_hosted(station)
        if station.account is not None:
            log.info("Ledger: %s", station.account)
        if server.http_url:
            log.info("HTTP at %s", server.http_url)
        if server.metrics_url:
            log.info("Metrics at %s", server.metrics_url)
        for _ in until_stopped(f"Listening on {server.address}"):
            if hung_up.is_set():
                hung_up.clear()
                try:
                    station.reload()
                except PwcmoeError as error:
                    log.error("nothing was reloaded: %s", error)
                _say_hosted(station)


def ui(
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    listen: Annotated[
        str, Option(help="HOST:PORT of the page, which has no TLS.", envvar="PWCMOE_UI_LISTEN")
    ] = "127.0.0.1:8080",
    station: flags.Station = None,
    tls: flags.Tls = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
    allow_plaintext: flags.AllowPlaintext = False,
) -> None:
    """Serve a page that shows what leaves the device. With no --station, it starts one."""
    from pwcmoe import RemoteStation
    from pwcmoe.ui.server import PageServer
    from pwcmoe.ui.session import Session
    from pwcmoe.wire.addresses import Address

    address = Address.parse(listen)
    address.check_protected(allow_plaintext, "a loopback --listen with a TLS proxy in front")
    with ExitStack() as stack:
        if station is None:
            from pwcmoe import Server, ServerOptions, Station

            own = Station(*[model] if model else [])
            remote = RemoteStation(
                stack.enter_context(Server(own, ServerOptions(listen="127.0.0.1:0"))).address
            )
        else:
            security = flags.security(token, token_file, tls_cert, tls_key, tls_ca)
            remote = RemoteStation(
                station, security=security, tls=tls, allow_plaintext=allow_plaintext
            )
        session = Session(
            model, flags.policy(policy, replace_policy), stack.enter_context(closing(remote))
        )
        page = stack.enter_context(closing(PageServer(session, address)))
        for _ in until_stopped(f"Open http://{page.address}"):
            pass


def _nats(text: str | None) -> float | None:
    from pwcmoe.errors import PwcmoeError

    if text is None:
        return None
    try:
        return 2 ** float(text[2:]) if text.startswith("2^") else float(text)
    except (ValueError, OverflowError):
        raise PwcmoeError("--nats-per-answer must be a number, such as 2^-32 or 1e-6") from None


def _say_hosted(station: "Station") -> None:
    from pwcmoe.progress import log

    for bundle in station.bundles:
        fingerprint, revision = bundle.contract.fingerprint, bundle.station.revision
        log.info("Hosting %s as %s, revision %s", bundle.path, fingerprint, revision)


def until_stopped(line: str) -> Iterator[None]:
    """Print that the node is ready, and then yield five times a second."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    print(line, flush=True)
    # A signal that lands on one of gRPC's threads does not wake this one.
    while not stop.wait(0.2):
        yield
