from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ending(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NOT_ENDED: _ClassVar[Ending]
    COMPLETE: _ClassVar[Ending]
    CUT_SHORT: _ClassVar[Ending]

class Fault(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NO_FAULT: _ClassVar[Fault]
    UNREACHABLE: _ClassVar[Fault]
    TLS_FAILED: _ClassVar[Fault]
    TIMED_OUT: _ClassVar[Fault]
    HTTP_ERROR: _ClassVar[Fault]
    QUOTA_SPENT: _ClassVar[Fault]
    NOT_A_STREAM: _ClassVar[Fault]
    ERROR_EVENT: _ClassVar[Fault]
    BROKE_OFF: _ClassVar[Fault]
    UNREADABLE: _ClassVar[Fault]
    TOO_LARGE: _ClassVar[Fault]
    EMPTY: _ClassVar[Fault]
    TOKENS_SPENT: _ClassVar[Fault]
    FILTERED: _ClassVar[Fault]
NOT_ENDED: Ending
COMPLETE: Ending
CUT_SHORT: Ending
NO_FAULT: Fault
UNREACHABLE: Fault
TLS_FAILED: Fault
TIMED_OUT: Fault
HTTP_ERROR: Fault
QUOTA_SPENT: Fault
NOT_A_STREAM: Fault
ERROR_EVENT: Fault
BROKE_OFF: Fault
UNREADABLE: Fault
TOO_LARGE: Fault
EMPTY: Fault
TOKENS_SPENT: Fault
FILTERED: Fault

class ClassifyRequest(_message.Message):
    __slots__ = ("fingerprint", "indices", "embeddings")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    EMBEDDINGS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: int
    indices: bytes
    embeddings: bytes
    def __init__(self, fingerprint: _Optional[int] = ..., indices: _Optional[bytes] = ..., embeddings: _Optional[bytes] = ...) -> None: ...

class ClassifyResponse(_message.Message):
    __slots__ = ("pooled", "scores", "label", "error", "public_model", "new_labels")
    POOLED_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_MODEL_FIELD_NUMBER: _ClassVar[int]
    NEW_LABELS_FIELD_NUMBER: _ClassVar[int]
    pooled: PooledVector
    scores: bytes
    label: int
    error: int
    public_model: bool
    new_labels: _containers.RepeatedCompositeFieldContainer[NewLabel]
    def __init__(self, pooled: _Optional[_Union[PooledVector, _Mapping]] = ..., scores: _Optional[bytes] = ..., label: _Optional[int] = ..., error: _Optional[int] = ..., public_model: bool = ..., new_labels: _Optional[_Iterable[_Union[NewLabel, _Mapping]]] = ...) -> None: ...

class NewLabel(_message.Message):
    __slots__ = ("name", "percent")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    name: str
    percent: int
    def __init__(self, name: _Optional[str] = ..., percent: _Optional[int] = ...) -> None: ...

class PooledVector(_message.Message):
    __slots__ = ("vector", "log_mass")
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    LOG_MASS_FIELD_NUMBER: _ClassVar[int]
    vector: bytes
    log_mass: float
    def __init__(self, vector: _Optional[bytes] = ..., log_mass: _Optional[float] = ...) -> None: ...

class ReplyRequest(_message.Message):
    __slots__ = ("fingerprint", "indices", "packed_history")
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    PACKED_HISTORY_FIELD_NUMBER: _ClassVar[int]
    fingerprint: int
    indices: bytes
    packed_history: bytes
    def __init__(self, fingerprint: _Optional[int] = ..., indices: _Optional[bytes] = ..., packed_history: _Optional[bytes] = ...) -> None: ...

class ReplyPiece(_message.Message):
    __slots__ = ("text", "ending", "public_model", "fault", "http_status")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_MODEL_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    HTTP_STATUS_FIELD_NUMBER: _ClassVar[int]
    text: str
    ending: Ending
    public_model: bool
    fault: Fault
    http_status: int
    def __init__(self, text: _Optional[str] = ..., ending: _Optional[_Union[Ending, str]] = ..., public_model: bool = ..., fault: _Optional[_Union[Fault, str]] = ..., http_status: _Optional[int] = ...) -> None: ...

class ChatRequest(_message.Message):
    __slots__ = ("body",)
    BODY_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    def __init__(self, body: _Optional[bytes] = ...) -> None: ...

class ChatPiece(_message.Message):
    __slots__ = ("data", "more", "fault", "http_status", "wait_s")
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    HTTP_STATUS_FIELD_NUMBER: _ClassVar[int]
    WAIT_S_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    more: bool
    fault: Fault
    http_status: int
    wait_s: float
    def __init__(self, data: _Optional[bytes] = ..., more: bool = ..., fault: _Optional[_Union[Fault, str]] = ..., http_status: _Optional[int] = ..., wait_s: _Optional[float] = ...) -> None: ...
