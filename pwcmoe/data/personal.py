"""What people said or typed, with who did: clips and their transcripts, or messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pwcmoe.data.columns import TEXT_NAMES
from pwcmoe.data.records import Column, FileFormat, read_columns, text_column
from pwcmoe.errors import PwcmoeError

_USER_NAMES = ("user", "speaker", "author", "userid", "speakerid", "clientid", "username")
_AUDIO_NAMES = ("audio", "path", "file", "filename", "wav", "audiopath", "audiofilepath")
_TRANSCRIPT_NAMES = ("text", "transcript", "transcription", *TEXT_NAMES[1:])


@dataclass(frozen=True, slots=True)
class Clip:
    row: int
    audio: Path
    text: str


def load_clips(path: Path, form: FileFormat, *, by_user: bool) -> list[list[Clip]]:
    """Each speaker's, or all in one list. A clip's path starts from the table's folder."""
    columns = [
        Column("text", form.text_column, _TRANSCRIPT_NAMES),
        Column("audio", None, _AUDIO_NAMES, flag=False),
    ]
    speakers: dict[str, list[Clip]] = {}
    for row, user, (text, audio) in _rows(path, form, columns, by_user):
        if not text or not audio:
            lacking = "a clip with no text" if audio else "a text with no audio"
            raise PwcmoeError(f"{path}, row {row}: {lacking}")
        clip = Clip(row, path.parent / audio.replace("\\", "/"), " ".join(text.split()))
        speakers.setdefault(user, []).append(clip)
    if not speakers:
        raise PwcmoeError(f"{path} has no clips")
    return list(speakers.values())


def load_messages(path: Path, form: FileFormat, *, by_user: bool) -> list[list[str]]:
    """Each user's, or all in one list."""
    users: dict[str, list[str]] = {}
    for _, user, (text,) in _rows(path, form, [text_column(form)], by_user):
        if text:
            users.setdefault(user, []).append(text)
    if not users:
        raise PwcmoeError(f"{path} has no messages")
    return list(users.values())


def _rows(
    path: Path, form: FileFormat, columns: Sequence[Column], by_user: bool
) -> Iterator[tuple[int, str, list[str]]]:
    if not path.is_file():
        raise PwcmoeError(f"{path} is not a file")
    asked = [*columns, *([Column("user", form.user_column, _USER_NAMES)] if by_user else [])]
    plain_text = len(asked) == 1 and form.text_column is None
    for record in read_columns(path, asked, form.encoding, plain_text=plain_text):
        if record.problem:
            raise PwcmoeError(f"{path}, row {record.row}: {record.problem}")
        fields = [field.strip() for field in record.fields]
        user = fields.pop() if by_user else ""
        if by_user and not user:
            raise PwcmoeError(f"{path}, row {record.row}: a text with no user")
        yield record.row, user, fields
