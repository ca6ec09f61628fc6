"""Check a document against the shape that its platform writes."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from pwcmoe.data.assistants.tree import Document
from pwcmoe.errors import PwcmoeError

_T = TypeVar("_T")


class Shape(BaseModel):
    """A key may be in camel case or in snake case, and one that is null counts as absent."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        is_object = isinstance(value, dict)
        return {k: v for k, v in value.items() if v is not None} if is_object else value


class Named(Shape):
    name: str


class Entry(Shape):
    value: str
    synonyms: list[str] = []


def shaped(document: Document, shape: type[_T]) -> _T:
    try:
        return TypeAdapter(shape).validate_python(document.value)
    except ValidationError as error:
        first = error.errors()[0]
        place = ", ".join(f"item {k + 1}" if isinstance(k, int) else f"'{k}'" for k in first["loc"])
        problem = "is missing" if first["type"] == "missing" else "is not as its platform writes it"
        raise PwcmoeError(f"{document.path}: {place or 'it'} {problem}") from None
