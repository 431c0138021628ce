"""Columns of JSON values that are parsed only as far as they are looked into."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

_NULL = msgspec.Raw(b"null")
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True)
class Unparsed:
    """The rows of one record share one text, which is parsed once.

    `elements` and `fields` give None unless every value has the shape that they expect.
    """

    texts: Sequence[Any]

    def values(self) -> list[Any]:
        """None where a text is not JSON."""
        return self._each(_parsed)

    def elements(self, places: Sequence[int]) -> "Unparsed | None":
        """One of each list."""
        try:
            return Unparsed([of[at] for of, at in zip(self._each(_ELEMENTS), places, strict=True)])
        except (ValueError, RecursionError, IndexError):
            return None

    def fields(self, is_parsed: Mapping[str, bool]) -> dict[str, "Unparsed | Sequence[Any]"] | None:
        """Of objects with no other keys than these. Known keys are read three times as fast."""
        try:
            objects = self._each(_decoder(tuple(is_parsed.items())))
        except (ValueError, RecursionError):
            return None
        columns = zip(*map(msgspec.structs.astuple, objects), strict=True)
        return {
            key: column if parsed else Unparsed(column)
            for (key, parsed), column in zip(is_parsed.items(), columns, strict=False)
        }

    def _each(self, parse: Callable[[Any], Any]) -> list[Any]:
        distinct = dict(zip(map(id, self.texts), self.texts, strict=True))
        parsed = dict(zip(distinct, map(parse, distinct.values()), strict=True))
        return list(map(parsed.__getitem__, map(id, self.texts)))


@lru_cache
def _decoder(is_parsed: Sequence[tuple[str, bool]]) -> Callable[[Any], Any]:
    """Raises ValueError for a key that JSON would have to escape."""
    keys = {f"field_{number}": key for number, (key, _) in enumerate(is_parsed)}
    fields: list[Any] = [
        (field, Any, None) if parsed else (field, msgspec.Raw, _NULL)
        for field, (_, parsed) in zip(keys, is_parsed, strict=True)
    ]
    known = msgspec.defstruct("Known", fields, rename=keys, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(known).decode


def _parsed(text: Any) -> object:
    """As Python's parser has it where a strict one fails, which is at NaN."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        try:
            return json.loads(bytes(text).decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None
