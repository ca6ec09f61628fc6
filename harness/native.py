"""Build an exported C folder, and call it from Python."""

import ctypes
import subprocess
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).parent / "c"
REASONS = (None, "skipped", "budget", "deadline", "unavailable", "refused")
FATES = ("private", "sent", "kept")
WHYS = (None, "not_needed", "over_budget")
SKIPS = (None, "sure", "no_request", "all_private")
SENDS = ("needed", "all")


def build(folder, out, *arguments, compiler="cc"):
    """The runtime's sources with further flags and files."""
    sources = sorted((folder / "src").glob("*.c"))
    command = [compiler, "-std=c99", f"-I{folder / 'src'}", *arguments, *sources, "-o", out]
    subprocess.run(command, check=True)
    return out


def on_the_board(folder, texts, *settings):
    """What the Cortex-M4 example prints under QEMU."""
    (folder / "queries.txt").write_bytes("".join(f"{text}\n" for text in texts).encode())
    command = ["make", "--silent", "--always-make", "-C", folder, "qemu", *settings]
    return subprocess.check_output(command, text=True, timeout=300).splitlines()


def _struct(**fields):
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


_Options = _struct(
    max_tokens=c_size_t, max_bytes=c_size_t, skip_above=c_double, unsure_below=c_double, send=c_int
)
_Request = _struct(bytes=c_void_p, size=c_size_t, uplink=c_void_p, uplink_size=c_size_t)
_Answer = _struct(label=c_char_p, confidence=c_float, unsure=c_bool, edge_reason=c_int, skip=c_int)
_Token = _struct(start=c_size_t, end=c_size_t, fate=c_int, why=c_int)
_Ranked = _struct(label=c_char_p, confidence=c_float)
_Asked = _struct(label=c_char_p, confidence=c_float, start=c_size_t, end=c_size_t)
_Reply = _struct(
    label=c_char_p, size=c_size_t, unfilled=c_char_p * 16, count=c_size_t, credential=c_bool
)
_Slot = _struct(start=c_size_t, end=c_size_t, name=c_char_p, role=c_char_p, credential=c_bool)
_SIGNATURES = {
    "memory_bytes": (c_size_t, c_char_p, c_size_t, c_size_t),
    "open": (c_int, c_char_p, c_size_t, c_size_t, c_void_p, c_size_t, POINTER(c_void_p)),
    "default_options": (_Options, c_void_p),
    "prepare": (c_int, c_void_p, c_char_p, c_size_t, POINTER(_Options), POINTER(_Request)),
    "prepare_frame": (
        *(c_int, c_void_p, c_char_p, c_size_t),
        *(POINTER(_Options), c_size_t, POINTER(_Request)),
    ),
    "is_answer": (c_bool, c_void_p, c_char_p, c_size_t),
    "finish": (c_int, c_void_p, c_char_p, c_size_t, POINTER(_Answer)),
    "approved_reply": (c_int, c_void_p, c_char_p, c_size_t, POINTER(_Reply)),
    "explain": (c_char_p, c_int),
}


class NativeError(Exception):
    pass


class Native:
    """An edge of a shared library, in memory that starts at an odd address and holds rubbish."""

    def __init__(self, library, model, max_characters=10_000, short_by=0):
        self._library, self._model = ctypes.CDLL(str(library)), model
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self._library, f"pwcmoe_{name}")
            function.restype, function.argtypes = result, arguments
        given = model, len(model), max_characters
        size = max(self._library.pwcmoe_memory_bytes(*given) - short_by, 0)
        self._memory, self._edge = ctypes.create_string_buffer(b"\xa5" * size), c_void_p()
        self._check(self._library.pwcmoe_open(*given, byref(self._memory, 1), size, self._edge))

    def prepare(self, text, frame_bytes=None, **options):
        """Gives the request's bytes, or None. With `frame_bytes` they are a compact frame."""
        self._text = text if isinstance(text, bytes) else text.encode()
        settings, self.request = self._library.pwcmoe_default_options(self._edge), _Request(size=9)
        for name, value in options.items():
            setattr(settings, name, SENDS.index(value) if name == "send" else value)
        given = self._edge, self._text, len(self._text), settings
        if frame_bytes is None:
            self._check(self._library.pwcmoe_prepare(*given, self.request))
        else:
            self._check(self._library.pwcmoe_prepare_frame(*given, frame_bytes, self.request))
        return ctypes.string_at(self.request.bytes, self.request.size) or None

    def is_answer(self, frame):
        return self._library.pwcmoe_is_answer(self._edge, frame, len(frame))

    def finish(self, response=None):
        answer = _Answer()
        self._check(self._library.pwcmoe_finish(self._edge, response, len(response or ""), answer))
        return SimpleNamespace(
            label=answer.label.decode(),
            confidence=answer.confidence,
            unsure=answer.unsure,
            edge_reason=REASONS[answer.edge_reason],
            tokens=[(*self._span(t), FATES[t.fate]) for t in self._all("token", _Token())],
            whys=[WHYS[t.why] for t in self._all("token", _Token())],
            skipped_because=SKIPS[answer.skip],
            ranking=[(r.label.decode(), r.confidence) for r in self._all("ranked", _Ranked())],
            requests=[
                (r.label.decode(), *self._span(r), r.confidence)
                for r in self._all("user_request", _Asked())
            ],
            slots=[
                (*self._span(s), s.name.decode(), s.role and s.role.decode(), s.credential)
                for s in self._all("slot", _Slot())
            ],
        )

    def reply(self, room=50_000):
        """Its label, its text, what is unfilled, and whether it holds a credential; or None."""
        text, reply = ctypes.create_string_buffer(room), _Reply()
        self._check(self._library.pwcmoe_approved_reply(self._edge, text, room, reply))
        unfilled = [name.decode() for name in reply.unfilled[: reply.count]]
        return reply.label and (
            reply.label.decode(),
            text.raw[: reply.size].decode(),
            unfilled,
            reply.credential,
        )

    def _all(self, name, item):
        cursor, following = c_size_t(0), getattr(self._library, f"pwcmoe_next_{name}")
        following.restype = c_bool
        while following(self._edge, byref(cursor), byref(item)):
            yield item

    def _span(self, item):
        return len(self._text[: item.start].decode()), len(self._text[: item.end].decode())

    def _check(self, status):
        if status:
            raise NativeError(self._library.pwcmoe_explain(status).decode())
