"""`classify`, `reply`, `mask` and `suggest`: one query, or each row of a file."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import pwcmoe
from pwcmoe import extras
from pwcmoe.cli import flags, output
from pwcmoe.display import printable

if TYPE_CHECKING:
    from pwcmoe.data.records import FileFormat, Record
    from pwcmoe.edge.remote import RemoteStation
    from pwcmoe.mask.policy import Policy


class _UnansweredError(Exception):
    """A query was in order, and what came of it has been printed, but that is no whole answer."""


def classify(
    text: flags.Text = None,
    file: flags.Input = None,
    audio: flags.Audio = None,
    speech_model: flags.SpeechModel = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    updates: flags.UpdatesFile = None,
    as_json: flags.Json = False,
    unsure_below: Annotated[float | None, Option(help="Replace the bundle's threshold.")] = None,
    expect: Annotated[
        str | None,
        Option(help="Read the text as a slot, a type or a confirmation, with no call."),
    ] = None,
    now: flags.Now = None,
    station: flags.Station = None,
    offline: Annotated[bool, Option("--offline", help="Answer on the device alone.")] = False,
    stream: Annotated[bool, Option("--stream", help="Share one gRPC stream.")] = False,
    send: flags.Send = "needed",
    max_tokens: flags.MaxTokens = None,
    max_bytes: flags.MaxBytes = None,
    snr_db: flags.SnrDb = None,
    link: flags.Link = None,
    live: Annotated[
        bool, Option("--live", help="Play the --link in real time, with its delays and outages.")
    ] = False,
    select: flags.Select = "importance",
    seed: flags.Seed = 0,
    skip_above: flags.SkipAbove = None,
    deadline_ms: flags.DeadlineMs = None,
    tls: flags.Tls = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
    allow_plaintext: flags.AllowPlaintext = False,
    text_column: flags.TextColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Label a query. With neither --station nor --offline, a station runs in this process."""
    from pwcmoe import Classifier, LinkProfile, Options, PwcmoeError
    from pwcmoe.edge.selection import load_selector

    credentials = token, token_file, tls_cert, tls_key, tls_ca
    remote = remote_station(station, offline, credentials, tls, allow_plaintext, stream)
    rules = flags.policy(policy, replace_policy)
    text, heard = _hear(text, file, audio, speech_model, model, rules)
    rows = _rows(text, file, flags.file_format(text_column, None, encoding))
    if live and snr_db is not None:
        raise PwcmoeError("a --live link measures its own SNR; leave out --snr-db")
    profile = None if link is None else LinkProfile.load(link)
    options = Options(
        send=send,
        max_tokens=max_tokens,
        max_bytes=max_bytes,
        snr_db=snr_db,
        link=None if live else profile,
        select=load_selector(select, seed),
        skip_above=skip_above,
        unsure_below=unsure_below,
        deadline_ms=flags.deadline_ms(deadline_ms, profile),
        now=flags.now(now),
        expect=expect,
    )
    radio = pwcmoe.LiveLink(profile or LinkProfile(), seed=seed) if live else None
    classifier = Classifier(
        model,
        station=remote,
        offline=offline,
        policy=rules,
        live=radio,
        updates=updates,
        allow_plaintext=allow_plaintext,
    )

    def answer(query: str) -> None:
        result = classifier.classify(query, options)
        if as_json:
            output.print_json(result.to_json() | heard)
        else:
            lines = [output.summary(result), output.marked(query, result)]
            lines += (*output.requests(query, result), *output.slots(result))
            print(*lines, *output.key(result) if file is None else (), sep="\n  ", flush=True)

    try:
        _each(rows, file, as_json, answer)
    finally:
        classifier.close()
        if remote is not None:
            remote.close()


def reply(
    text: flags.Text = None,
    file: flags.Input = None,
    audio: flags.Audio = None,
    speech_model: flags.SpeechModel = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    as_json: flags.Json = False,
    conversation: Annotated[
        bool, Option("--conversation", help="The rows of --input are one user's turns, in order.")
    ] = False,
    responses: Annotated[
        Path | None, Option(help="Approved answers by intent, in Rasa's form or a table.")
    ] = None,
    language_model: flags.LanguageModel = None,
    llm_url: flags.LlmUrl = None,
    llm_key_file: flags.LlmKeyFile = None,
    llm_timeout_s: flags.LlmTimeoutS = 30,
    system_prompt: flags.SystemPrompt = None,
    max_reply_tokens: flags.MaxReplyTokens = None,
    temperature: flags.Temperature = 0,
    station: flags.Station = None,
    offline: Annotated[
        bool, Option("--offline", help="Send nothing; only --responses can answer.")
    ] = False,
    send: flags.Send = "needed",
    max_tokens: flags.MaxTokens = None,
    max_bytes: flags.MaxBytes = None,
    snr_db: flags.SnrDb = None,
    link: flags.Link = None,
    select: flags.Select = "importance",
    seed: flags.Seed = 0,
    skip_above: Annotated[
        float | None, Option(help="The public words' confidence that --responses needs.")
    ] = None,
    deadline_ms: Annotated[float, Option(help="How long to wait for each piece.")] = 10_000,
    tls: flags.Tls = False,
    token: flags.Token = None,
    token_file: flags.TokenFile = None,
    tls_cert: flags.TlsCert = None,
    tls_key: flags.TlsKey = None,
    tls_ca: flags.TlsCa = None,
    allow_plaintext: flags.AllowPlaintext = False,
    text_column: flags.TextColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Give an approved answer or have a station write one, and fill in the private values here.

    The exit status is 1 if a query gets no reply, or its reply breaks off.
    """
    from pwcmoe import LinkProfile, Options, Replier
    from pwcmoe.edge.selection import load_selector

    credentials = token, token_file, tls_cert, tls_key, tls_ca
    remote = remote_station(station, offline, credentials, tls, allow_plaintext)
    writer = flags.writer(
        llm_url,
        llm_key_file,
        llm_timeout_s,
        system_prompt,
        max_reply_tokens,
        temperature,
        allow_plaintext,
    )
    rules = flags.policy(policy, replace_policy)
    text, heard = _hear(text, file, audio, speech_model, model, rules)
    rows = _rows(text, file, flags.file_format(text_column, None, encoding))
    options = Options(
        send=send,
        max_tokens=max_tokens,
        max_bytes=max_bytes,
        snr_db=snr_db,
        link=None if link is None else LinkProfile.load(link),
        select=load_selector(select, seed),
        skip_above=skip_above,
        deadline_ms=deadline_ms,
    )
    replier = Replier(
        model,
        station=remote,
        offline=offline,
        policy=rules,
        language_model=language_model,
        writer=writer,
        responses=responses,
    )
    chat = replier.conversation()

    def answer(query: str) -> None:
        turns = chat if conversation else replier.conversation()
        result = turns.say(query, options, None if as_json else output.print_piece)
        if as_json:
            output.print_json(result.to_json() | heard)
        else:
            print(f"{output.remarks(result)}\n  {output.marked(query, result)}", flush=True)
        # One that only reached its limit of tokens is what was asked for.
        if not result.complete and (not result.reply or result.edge_reason is not None):
            state = "the reply broke off" if result.reply else "no reply"
            raise _UnansweredError(f"{state}: {result.edge_detail or result.edge_reason}")

    try:
        _each(rows, file, as_json, answer)
    finally:
        if remote is not None:
            remote.close()


def mask(
    text: flags.Text = None,
    file: flags.Input = None,
    audio: flags.Audio = None,
    speech_model: flags.SpeechModel = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    as_json: flags.Json = False,
    detectors_only: flags.DetectorsOnly = False,
    chat: Annotated[
        bool,
        Option("--chat", help="Show what a chat model sees of a prompt or of a request's JSON."),
    ] = False,
    max_bytes: flags.MaxBytes = None,
    link: flags.Link = None,
    text_column: flags.TextColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Show which words stay on the device, and why."""
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.edge.masking import device_mask

    rules = flags.policy(policy, replace_policy)
    text, heard = _hear(text, file, audio, speech_model, model, rules)
    form = flags.file_format(text_column, None, encoding)
    if chat:
        from pwcmoe.cli import chat as chats
        from pwcmoe.gateway.chat.view import ChatMask

        if detectors_only:
            raise pwcmoe.PwcmoeError("--chat shows what the gateway sends; drop --detectors-only")
        if text is None and (request := chats.request_in(file, encoding)):
            text, file = request, None
        rows = _rows(text, file, form)
        chat_mask = ChatMask(Bundle(model), rules, flags.chat_budget(max_bytes, link))
        return _each(rows, file, as_json, partial(chats.show, chat_mask, as_json, heard))
    if max_bytes is not None or link is not None:
        raise pwcmoe.PwcmoeError("--max-bytes and --link need --chat")
    rows = _rows(text, file, form)
    masker = device_mask(Bundle(model), rules, detectors_only=detectors_only)

    def show(query: str) -> None:
        masked = masker.explain(query)
        if as_json:
            spans = [
                {"start": span.start, "end": span.end, "type": span.type, "reason": span.reason}
                for span in masked.spans
            ]
            output.print_json({"spans": spans, "redacted": masked.redacted} | heard)
            return
        print(printable(masked.redacted))
        for span in masked.spans:
            print(printable(f"  {query[span.start : span.end]}: {span.reason}"))
        sys.stdout.flush()

    _each(rows, file, as_json, show)


def suggest(
    model: Annotated[Path, Option(help="A folder from `train --task suggest`.")],
    text: Annotated[str | None, Argument(help="What has been typed so far.")] = None,
    file: flags.Input = None,
    as_json: flags.Json = False,
    text_column: flags.TextColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Give three next words after a space, and otherwise three completions of the last word."""
    rows = _rows(text, file, flags.file_format(text_column, None, encoding))
    suggester = pwcmoe.Suggester(model)

    def show(typed: str) -> None:
        words = suggester.suggest(typed)
        if as_json:
            output.print_json({"words": words})
        else:
            print(printable(" ".join(words)), flush=True)

    _each(rows, file, as_json, show)


def _hear(
    text: str | None,
    file: Path | None,
    audio: Path | None,
    name: str | None,
    model: Path | None,
    rules: "Policy | None",
) -> tuple[str | None, dict[str, str]]:
    """The query, and what its JSON gains. It is written before any link is measured, so that how
    long a secret takes to say cannot choose the budget."""
    if audio is None:
        if name is not None:
            raise pwcmoe.PwcmoeError("--speech-model needs --audio")
        return text, {}
    if text is not None or file is not None:
        raise pwcmoe.PwcmoeError("give one query, --input FILE or --audio FILE")
    extras.require("speech", "--audio")
    from pwcmoe.bundle.store import Bundle
    from pwcmoe.edge.credentials import without_credentials
    from pwcmoe.edge.masking import device_mask
    from pwcmoe.ondevice.audio import audio_bytes, read_audio

    # A model may take minutes to fetch, so the clip is tried first. A pipe can be read only once.
    read_audio(recording := audio_bytes(audio))
    masker = device_mask(bundle := Bundle(model), rules)
    text = pwcmoe.Transcriber(name, language=bundle.contract.language).transcribe(recording)
    return text, {"transcript": without_credentials(masker, text)}


def remote_station(
    station: str | None,
    offline: bool,
    credentials: tuple[str | None, Path | None, Path | None, Path | None, Path | None],
    tls: bool,
    allow_plaintext: bool,
    stream: bool = False,
) -> "RemoteStation | None":
    if station is None or (offline and station == os.environ.get("PWCMOE_STATION")):
        return None
    from pwcmoe import RemoteStation

    security = flags.security(*credentials)
    return RemoteStation(
        station, security=security, tls=tls, stream=stream, allow_plaintext=allow_plaintext
    )


def _rows(text: str | None, file: Path | None, form: "FileFormat") -> Iterable["Record"]:
    from pwcmoe.data.records import Record, read_queries
    from pwcmoe.errors import PwcmoeError

    if (text is None) == (file is None):
        raise PwcmoeError("give one query, or --input FILE")
    return read_queries(file, form) if file else [Record(0, (text or "",))]


def _each(
    rows: Iterable["Record"],
    file: Path | None,
    as_json: bool,
    handle: Callable[[str], None],
) -> None:
    """A row that is bad or gets no answer is reported in its place, and the rest go on."""
    from pwcmoe.errors import QueryError

    status = 0
    for record in rows:
        try:
            if record.problem:
                raise QueryError(record.problem)
            handle(record.fields[0])
        except (QueryError, _UnansweredError) as error:
            bad, message = (
                isinstance(error, QueryError),
                f"row {record.row}: {error}" if file else str(error),
            )
            status = max(status, 2 if bad else 1)
            if as_json and bad:
                output.print_json({"error": message})
            print(f"error: {printable(message)}", file=sys.stderr)
    if status:
        raise Exit(status)
