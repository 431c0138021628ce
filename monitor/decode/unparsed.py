"""Columns of JSON values that are parsed only as far as they are looked into."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import msgspec
import numpy as np

from monitor.columns.compiled import Floats

Kind = Literal["number", "value", "unparsed"]

_TYPES: dict[Kind, tuple[Any, Any]] = {  # with what stands for an absent field
    "number": (float | None, None),
    "value": (Any, None),
    "unparsed": (msgspec.Raw, msgspec.Raw(b"null")),
}
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True)
class Known:
    """The keys that some objects may have, and how to read each."""

    kinds: Mapping[str, Kind]

    @cached_property
    def decode(self) -> Callable[[Any], tuple[Floats, tuple[Any, ...]]]:
        """From an object to its numbers and its other values. No key may need escapes."""
        keys = {f"field_{number}": key for number, key in enumerate(self.kinds)}
        fields = [(field, *_TYPES[self.kinds[key]]) for field, key in keys.items()]
        kind = msgspec.defstruct("Known", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        parse = msgspec.json.Decoder(kind).decode
        are_numbers = [of == "number" for of in self.kinds.values()]
        are_others, count = [not is_number for is_number in are_numbers], sum(are_numbers)

        def decode(text: Any) -> tuple[Floats, tuple[Any, ...]]:
            values = msgspec.structs.astuple(parse(text))
            numbers = np.fromiter(compress(values, are_numbers), np.float64, count)
            return numbers, tuple(compress(values, are_others))

        return decode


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

    def fields(self, known: Known) -> dict[str, Any] | None:
        """Of objects with no other keys, and with numbers where `known` says.

        A column is an array of numbers, a sequence of values, or unparsed. Known keys and types
        are read several times as fast.
        """
        try:
            numbers, others = zip(*self._each(known.decode), strict=True)
        except (ValueError, RecursionError):
            return None
        arrays, rest = iter(np.array(numbers).T), zip(*others, strict=True)
        columns: dict[Kind, Iterator[Any]]
        columns = {"number": arrays, "value": rest, "unparsed": map(Unparsed, rest)}
        return {key: next(columns[kind]) for key, kind in known.kinds.items()}

    def _each(self, parse: Callable[[Any], Any]) -> list[Any]:
        distinct = dict(zip(map(id, self.texts), self.texts, strict=True))
        parsed = dict(zip(distinct, map(parse, distinct.values()), strict=True))
        return list(map(parsed.__getitem__, map(id, self.texts)))


def _parsed(text: Any) -> object:
    """As Python's parser has it where a strict one fails, which is at NaN."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        try:
            return json.loads(bytes(text).decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return None
