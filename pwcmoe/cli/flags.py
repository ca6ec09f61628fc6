"""The arguments and flags that several commands share."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from datetime import datetime

    from pwcmoe.channel.profile import LinkProfile
    from pwcmoe.data.records import FileFormat
    from pwcmoe.edge.options import Send as _Send
    from pwcmoe.mask.policy import Policy
    from pwcmoe.replies.station.writer_options import WriterOptions
    from pwcmoe.wire.security import Security
else:
    # `Options` checks it.
    _Send = str

_FILES, _LINK, _STATION = "Reading files", "Budget", "Reaching a station"

Text = Annotated[str | None, Argument(help="One query.")]
Data = Annotated[
    str | None,
    Argument(help="banking77, clinc150 or a file; by default the set that trained the model."),
]
Input = Annotated[
    Path | None,
    Option(
        "--input",
        help="Queries in CSV, TSV, xlsx, Parquet, JSON, JSON Lines, Rasa YAML, fastText or plain "
        "text; - reads stdin.",
    ),
]
Audio = Annotated[
    Path | None,
    Option(help="A spoken query in WAV, FLAC, Ogg, MP3, m4a or WebM, of up to 30 seconds."),
]
SpeechModel = Annotated[
    str | None,
    Option(help="What transcribes --audio: a Hugging Face model, or one from --task speech."),
]
Model = Annotated[
    Path | None,
    Option(help="A bundle's folder; by default the built-in one.", envvar="PWCMOE_MODEL"),
]
Models = Annotated[
    list[Path] | None,
    Option(
        "--model",
        help="A bundle's folder, once for each; by default the built-in one.",
        envvar="PWCMOE_MODEL",
    ),
]
PolicyFile = Annotated[
    Path | None,
    Option("--policy", help="A TOML file of what else to mask.", envvar="PWCMOE_POLICY"),
]
ReplacePolicy = Annotated[
    bool,
    Option(
        "--replace-policy", help="Drop the policy that the bundle stores, for --policy or none."
    ),
]
UpdatesFile = Annotated[
    Path | None,
    Option(
        "--updates",
        help="A TOML file of where signed updates come from. The newest stands in for --model.",
        envvar="PWCMOE_UPDATES",
    ),
]
LanguageModel = Annotated[
    str | None, Option(help="A Hugging Face model, by name or folder, that writes replies.")
]


def with_variable(name: str, text: str, panel: str | None = None) -> Any:
    """A flag that is also an environment variable: `--max-batch` is `PWCMOE_MAX_BATCH`."""
    variable = f"PWCMOE_{name.partition('/')[0].upper().replace('-', '_')}"
    return Option(f"--{name}", help=text, envvar=variable, rich_help_panel=panel)


_writing = partial(with_variable, panel="Writing replies")
LlmUrl = Annotated[
    str | None, _writing("llm-url", "An OpenAI-compatible server that has the --language-model.")
]
LlmKeyFile = Annotated[
    Path | None, _writing("llm-key-file", "A file with that server's key; or set PWCMOE_LLM_KEY.")
]
LlmTimeoutS = Annotated[float, _writing("llm-timeout-s", "How long that server may be silent.")]
SystemPrompt = Annotated[
    Path | None, _writing("system-prompt", "A file of your own instructions for the model.")
]
MaxReplyTokens = Annotated[
    int | None, _writing("max-reply-tokens", "256 by default, or 64 where a reply is one line.")
]
Temperature = Annotated[float, _writing("temperature", "0 takes the likeliest token each time.")]
Public = Annotated[
    str | None,
    Option(
        help="Public text: clinc150 or a file. Private and PAC training take their codebook from "
        "it, and clinc150 by default. Ordinary training learns from it what is out of scope."
    ),
]
Now = Annotated[
    str | None,
    Option(help='What "tomorrow" counts from, as 2026-03-11T10:00+00:00; by default the clock.'),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, help="Seeds everything that is random.")]
Out = Annotated[Path | None, Option(help="Write CSV files and an HTML report to this folder.")]
Sample = Annotated[int | None, Option("--queries", min=1, help="Use a sample of this many rows.")]
DetectorsOnly = Annotated[
    bool, Option("--detectors-only", help="For experiments: mask without the codebook.")
]
Training = Annotated[
    Path | None, Option(help="The model's training file, for the baseline to learn from.")
]

TextColumn = Annotated[
    str | None,
    Option(help="The column of queries: its name, or its number from 1.", rich_help_panel=_FILES),
]
LabelColumn = Annotated[
    str | None, Option(help="The column of labels: its name or number.", rich_help_panel=_FILES)
]
ReplyColumn = Annotated[
    str | None, Option(help="The column of replies: its name or number.", rich_help_panel=_FILES)
]
UserColumn = Annotated[
    str | None,
    Option(
        help="The column of users: a guarantee covers all of one's rows.", rich_help_panel=_FILES
    ),
]
Encoding = Annotated[
    str | None,
    Option(help="The file's encoding, such as cp1250 or mac_roman.", rich_help_panel=_FILES),
]

Send = Annotated[
    _Send,
    Option(
        help="needed calls only in doubt, with the task's words; all sends every public word.",
        rich_help_panel=_LINK,
    ),
]
Select = Annotated[str, Option(help="importance, random or FILE.py:NAME.", rich_help_panel=_LINK)]
MaxTokens = Annotated[int | None, Option(help="Send at most this many.", rich_help_panel=_LINK)]
MaxBytes = Annotated[int | None, Option(help="The largest payload.", rich_help_panel=_LINK)]
SnrDb = Annotated[float | None, Option(help="The measured SNR.", rich_help_panel=_LINK)]
Link = Annotated[
    str | None,
    Option(
        help="paper, cell-10mhz, nb-iot, lorawan-eu868, lorawan-us915, lora or a TOML file.",
        rich_help_panel=_LINK,
    ),
]
SkipAbove = Annotated[
    float | None,
    Option(help="Send nothing if the public words give this confidence.", rich_help_panel=_LINK),
]
DeadlineMs = Annotated[
    float | None,
    Option(
        help="How long to wait for the station: 2,000, or 10,000 on LoRaWAN.", rich_help_panel=_LINK
    ),
]

Station = Annotated[
    str | None,
    Option(
        help="HOST:PORT, or several with commas.", envvar="PWCMOE_STATION", rich_help_panel=_STATION
    ),
]
Tls = Annotated[
    bool, Option("--tls", help="Use TLS.", envvar="PWCMOE_TLS", rich_help_panel=_STATION)
]
AllowPlaintext = Annotated[
    bool,
    with_variable(
        "allow-plaintext", "Connect or listen beyond loopback without TLS.", panel="Security"
    ),
]
Token = Annotated[
    str | None,
    Option(help="The shared bearer token.", envvar="PWCMOE_TOKEN", rich_help_panel="Security"),
]
TokenFile = Annotated[
    Path | None,
    Option(help="A file that holds it.", envvar="PWCMOE_TOKEN_FILE", rich_help_panel="Security"),
]
TlsCert = Annotated[
    Path | None,
    Option(
        help="This end's PEM certificate.", envvar="PWCMOE_TLS_CERT", rich_help_panel="Security"
    ),
]
TlsKey = Annotated[
    Path | None,
    Option(help="Its private key.", envvar="PWCMOE_TLS_KEY", rich_help_panel="Security"),
]
TlsCa = Annotated[
    Path | None,
    Option(
        help="The authority that signed the other end's certificate.",
        envvar="PWCMOE_TLS_CA",
        rich_help_panel="Security",
    ),
]


def file_format(
    text: str | None,
    label: str | None,
    encoding: str | None,
    *,
    reply: str | None = None,
    user: str | None = None,
) -> "FileFormat":
    from pwcmoe.data.records import FileFormat

    return FileFormat(
        text_column=text,
        label_column=label,
        reply_column=reply,
        user_column=user,
        encoding=encoding,
    )


def now(text: str | None) -> "datetime | None":
    from datetime import datetime

    from pwcmoe.errors import PwcmoeError

    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise PwcmoeError(
            f"--now '{text}' is no date or time; write it as 2026-03-11T10:00:00+00:00"
        ) from None


def policy(path: Path | None, replace: bool = False) -> "Policy | None":
    from pwcmoe.mask.policy import Policy

    given = None if path is None else Policy.load(path)
    return (given or Policy()).replacing() if replace else given


def security(
    token: str | None, token_file: Path | None, cert: Path | None, key: Path | None, ca: Path | None
) -> "Security":
    from pwcmoe.errors import PwcmoeError
    from pwcmoe.wire.security import Security

    if token_file is not None:
        if token is not None:
            raise PwcmoeError("give --token or --token-file, not both")
        token = token_file.read_text("utf-8-sig", "replace").strip()
    return Security(token=token, tls_cert=cert, tls_key=key, tls_ca=ca)


def writer(
    url: str | None,
    key_file: Path | None,
    timeout_s: float,
    system_prompt: Path | None,
    max_tokens: int | None,
    temperature: float,
    allow_plaintext: bool,
) -> "WriterOptions | None":
    if not (url or key_file or system_prompt or temperature) and max_tokens is None:
        return None
    from pwcmoe import WriterOptions

    return WriterOptions(
        system_prompt="" if system_prompt is None else _text_of(system_prompt),
        max_reply_tokens=max_tokens,
        temperature=temperature,
        llm_url=url or None,
        llm_key=llm_key(url, key_file),
        llm_timeout_s=timeout_s,
        allow_plaintext=allow_plaintext,
    )


def llm_key(url: str | None, key_file: Path | None) -> str | None:
    from pwcmoe.errors import PwcmoeError

    if key_file is None:
        return os.environ.get("PWCMOE_LLM_KEY") if url else None
    if not url:
        raise PwcmoeError("--llm-key-file needs --llm-url")
    return _text_of(key_file)


def deadline_ms(given: float | None, link: "LinkProfile | None") -> float:
    from pwcmoe import LinkProfile

    return (link or LinkProfile()).deadline_ms if given is None else given


def chat_budget(max_bytes: int | None, link: str | None) -> int | None:
    """A chat has no deadline of its own, so the link's whole window counts."""
    from pwcmoe import LinkProfile, Options

    profile = None if link is None else LinkProfile.load(link)
    return Options(max_bytes=max_bytes, link=profile, deadline_ms=600_000).budget_bytes


def _text_of(path: Path) -> str:
    from pwcmoe.data.files import open_text
    from pwcmoe.errors import PwcmoeError

    with open_text(path, None) as file:
        text = "\n".join(line.rstrip("\r\n") for line in file).strip()
    if not text:
        raise PwcmoeError(f"{path} is empty")
    return text
