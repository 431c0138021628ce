"""Cutting JSON messages down to the fields that are read. Helper processes import only this."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypedDict

import msgspec

_PLAIN = str | int | float | bool | None
# An escaped backslash, a surrogate pair, or in the group half of one.
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


class Shape(NamedTuple):
    """Of an object, the `fields` that are read; of a list, its `elements`; else a plain value."""

    fields: tuple[tuple[str, "Shape"], ...] | None = None
    elements: "Shape | None" = None


def narrowed(shape: Shape, messages: Sequence[memoryview | bytes]) -> list[bytes]:
    """Empty for one that is not a JSON object.

    msgspec skips a field twice as fast as polars parses it, and checks only its syntax. Of a
    repeated key it keeps the last, as Python, JavaScript and Jackson do.
    """
    return each_or(b"", map(msgspec.json.encode, map(_decoder(shape), messages)), len(messages))


def narrowed_leniently(shape: Shape, messages: Sequence[memoryview]) -> list[bytes]:
    """Also with half an emoji, which JavaScript leaves when it cuts a string."""
    texts = narrowed(shape, messages)
    failed = [row for row, text in enumerate(texts) if not text]
    again = narrowed(shape, [_without_half_pairs(messages[row]) for row in failed])
    for row, text in zip(failed, again, strict=True):
        texts[row] = text
    return texts


def each_or(failed: Any, results: Iterator[Any], count: int) -> list[Any]:
    """The `count` results of a `map`, with `failed` where it raises.

    With a function from a compiled library, no Python runs between two failures.
    """
    made: list[Any] = []
    while len(made) < count:
        with suppress(Exception):  # what decoders raise on arbitrary bytes is no closed list
            made.extend(results)
        if len(made) < count:
            made.append(failed)
    return made


def _without_half_pairs(message: memoryview) -> bytes:
    """A half becomes NUL, as it does where polars takes one."""
    return _ESCAPES.sub(lambda found: rb"\u0000" if found[1] else found[0], message)


@lru_cache
def _decoder(shape: Shape) -> Callable[[Any], Any]:
    return msgspec.json.Decoder(_object(shape)).decode


def _object(shape: Shape) -> Any:
    kinds = {name: _any_value(inner) for name, inner in shape.fields or ()}
    renamed = {f"field_{number}": name for number, name in enumerate(kinds)}
    fields = [(field, kinds[name], None) for field, name in renamed.items()]
    try:
        return msgspec.defstruct("Wanted", fields, rename=renamed, omit_defaults=True, gc=False)
    except ValueError:  # a Struct is quicker, but takes no name that JSON would have to escape
        return TypedDict("Wanted", kinds, total=False)  # type: ignore[operator]


def _any_value(shape: Shape) -> Any:
    """A value of another shape is passed on too, for polars to read as null."""
    if shape.elements:
        return list[_any_value(shape.elements)] | _object(shape) | _PLAIN  # type: ignore[misc]
    return msgspec.Raw if shape.fields is None else _object(shape) | list[msgspec.Raw] | _PLAIN
