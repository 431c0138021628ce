"""Finding features in records by path or pattern, and reading their values as cells."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from monitor.columns.compiled import Floats, Ints, Keys
from monitor.columns.sample import (
    NULL,
    cell_of_text,
    cells_of_numbers,
    cells_of_texts,
)
from monitor.columns.text import Coded
from monitor.config.features import MOST_FEATURES, FeatureNames
from monitor.config.paths import Having, Step, parse_path, spell_path
from monitor.decode import untyped, values
from monitor.decode.layout import Layout
from monitor.decode.unparsed import Kind, Known, Unparsed

log = logging.getLogger(__name__)

Column = pl.Series | Floats | Sequence[Any]  # of a table, or of records as Python holds JSON
Top = Mapping[str, Column] | Unparsed  # some records, as their top-level fields or as JSON

_MOST_DEPTH, _LONGEST_NAME, _MOST_KEYS = 8, 249, 4 * MOST_FEATURES
_NOTHING: dict[str, Any] = {}
_NO_KEYS = Known({})


class FeatureFinder:
    """`names` are the features that it has met, which are MOST_FEATURES at most."""

    def __init__(self, layout: Layout) -> None:
        own = [one for one in layout.features if one.field not in layout.computed_features]
        self._exact = {one.field: one.name for one in own if not one.is_pattern}
        self._patterns = FeatureNames([one for one in own if one.is_pattern], layout.not_features)
        self._stems = {one.field.partition("*")[0] for one in own if one.is_pattern}
        self._parents = {
            path[:at] for path in (*self._exact, *self._stems) for at in _dots(path)
        } | {one.field for one in own if not one.is_pattern}
        # What is in a list, or has a quoted name, is not reached by the fields' plain names.
        stems = {*self._exact, *(stem.rpartition(".")[0] for stem in self._stems)}
        self._by_steps = [parse_path(stem) for stem in sorted(stems) if "[" in stem]
        self._lists = {spell_path(parse_path(name)) for name in layout.explode}
        self.names = dict.fromkeys(one.name for one in layout.features if not one.is_pattern)
        self._is_full = False
        self._keys: dict[str, Known] = {}  # of JSON objects, by their path

    def may_hold(self, column: str) -> bool:
        """Whether a top-level field may be a feature, or have one in it."""
        return self._leads_on(column) or any(steps[0] == column for steps in self._by_steps)

    def find(self, records: Top, places: Ints) -> Iterator[tuple[str, Column]]:
        """Each feature with its values. `places` are the rows' positions in the exploded lists.

        One comes twice if some records nest it and others have its whole path as a key.
        """
        top = self._fields("", records) if isinstance(records, Unparsed) else records
        for name, column in top.items():
            yield from self._within(name, column, places, 0)
        for steps in self._by_steps:
            if (first := str(steps[0])) in top:
                values = _as_list(top[first])
                for done in range(1, len(steps)):
                    values = self._exploded(spell_path(steps[:done]), values, places)
                    values = [_follow(value, steps[done]) for value in values]
                yield from self._within(spell_path(steps), values, places, 0)

    def _fields(self, prefix: str, objects: Unparsed) -> Mapping[str, Column | Unparsed]:
        """Their keys are remembered, as the next objects will have the same."""
        known = self._keys.get(prefix, _NO_KEYS)
        if (quickly := objects.fields(known)) is not None:
            return quickly
        fields = fields_of(objects.values())
        if len(known.kinds) < _MOST_KEYS and len(self._keys) < MOST_FEATURES:
            kinds = dict(known.kinds)
            for key, column in fields.items():
                is_read = self._leads_on(prefix + key)
                kinds[key] = _kind_of(column, kinds.get(key)) if is_read else "unparsed"
            self._keys[prefix] = known if kinds == known.kinds else Known(kinds)
        return fields

    def _leads_on(self, path: str) -> bool:
        return path in self._parents or path.startswith(tuple(self._stems))

    def _exploded(self, path: str, column: Sequence[Any], places: Ints) -> Sequence[Any]:
        if path not in self._lists:
            return column
        return [_follow(value, at) for value, at in zip(column, places.tolist(), strict=True)]

    def _within(
        self, path: str, column: Column | Unparsed, places: Ints, depth: int
    ) -> Iterator[tuple[str, Column]]:
        if not self._leads_on(path) or depth > _MOST_DEPTH:
            return
        if isinstance(column, pl.Series) and column.dtype.is_nested():
            column = column.to_list()
        if path in self._lists:
            elements = isinstance(column, Unparsed) and column.elements(places.tolist())
            column = elements or self._exploded(path, _as_list(column), places)
        if path not in self._exact and (fields := self._fields_within(path, column)) is not None:
            for key, inner in fields.items():
                yield from self._within(f"{path}.{key}", inner, places, depth + 1)
            return
        column = column.values() if isinstance(column, Unparsed) else column
        if path in self._exact:
            yield self._exact[path], column
        elif path in self.names or (path in self._patterns and self._admit(path, column)):
            yield path, column

    def _fields_within(
        self, path: str, column: Column | Unparsed
    ) -> Mapping[str, Column | Unparsed] | None:
        """None unless the first value is an object."""
        if isinstance(column, pl.Series | np.ndarray):
            return None
        if isinstance(column, Unparsed) and bytes(column.texts[0]).startswith(b"{"):
            return self._fields(f"{path}.", column)
        values = _as_list(column)
        return None if _as_object(_first(values)) is _NOTHING else fields_of(values)

    def _admit(self, name: str, column: Column) -> bool:
        if not isinstance(column, pl.Series) and _first(_as_list(column)) in (None, []):
            return False  # it may yet prove to be an object
        if len(name) > _LONGEST_NAME or not name.isprintable():
            return False
        if len(self.names) < MOST_FEATURES:
            self.names[name] = None
        elif not self._is_full:
            self._is_full = True
            # Without its name, since a key of a map may be personal.
            log.warning("features: some are left out, as %d is the most", MOST_FEATURES)
        return name in self.names


def _dots(path: str) -> list[int]:
    return [at for at, letter in enumerate(path) if letter == "."]


def _kind_of(column: Column, before: Kind | None) -> Kind:
    """How to read the next values. One that has had other values than numbers may again."""
    if isinstance(_first(column), dict | list):
        return "unparsed"
    are_numbers = set(map(type, column)) <= {int, float, type(None)}
    return (before or "number") if are_numbers else "value"


def _first(column: Column) -> object:
    return next((value for value in column if value is not None), None)


def _as_list(column: Column | Unparsed) -> Sequence[Any]:
    if isinstance(column, Unparsed):
        return column.values()
    if isinstance(column, np.ndarray):
        column = pl.Series(column, nan_to_null=True)
    return column.to_list() if isinstance(column, pl.Series) else column


def _as_object(value: object) -> dict[str, Any]:
    """A map may come as the list of its entries."""
    if type(value) is dict:
        return value
    if type(value) is list and value and all(map(_is_entry, value)):
        return {str(entry["key"]): entry["value"] for entry in value}
    return _NOTHING


def _is_entry(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"key", "value"}


def _follow(value: object, step: Step) -> object:
    if isinstance(step, str):
        return _as_object(value).get(step)
    if isinstance(value, dict):
        value = [{"key": key, "value": inner} for key, inner in value.items()]
    if not isinstance(value, list):
        return None
    if isinstance(step, Having):
        return next(
            (of for of in value if _text(_as_object(of).get(step.field)) == step.text), None
        )
    return value[step] if -len(value) <= step < len(value) else None


def fields_of(records: Sequence[Any]) -> dict[str, Column]:
    """From objects to a column for each key that any of them has."""
    objects = list(map(_as_object, records))
    keys = list(objects[0]) if objects else []
    if len(keys) > 1 and set(map(len, objects)) == {len(keys)}:
        try:
            rows = list(map(itemgetter(*keys), objects))
        except KeyError:
            pass
        else:
            return dict(zip(keys, zip(*rows, strict=True), strict=True))
    keys = list(dict.fromkeys(key for one in objects for key in one))[:_MOST_KEYS]
    return {key: [one.get(key) for one in objects] for key in keys}


def cells_of(column: Column, words: dict[int, str], *, typed: bool = True) -> Keys:
    """In a column that is not `typed`, text that spells a number or a null is that."""
    if isinstance(column, np.ndarray):
        return cells_of_numbers(column)
    if isinstance(column, pl.Series):
        if column.dtype.is_numeric():
            return cells_of_numbers(values.numbers(column))
        cells = np.full(len(column), NULL) if typed else cells_of_numbers(values.numbers(column))
        rows = np.flatnonzero(cells == NULL)
        texts = Coded.of(values.texts(column.gather(rows)))
        texts = (
            texts
            if typed
            else texts.renamed(["" if of in untyped.NULLS else of for of in texts.names])
        )
        cells[rows] = cells_of_texts(texts, words)
        return cells
    kinds = set(map(type, column)) - {type(None)}
    if kinds <= {str}:
        known = {text: cell_of_text(text, words) for text in set(column)}
        return np.fromiter(map(known.__getitem__, column), np.uint64, len(column))
    try:
        if kinds <= {int, float}:
            return cells_of_numbers(np.array(column, np.float64))
    except OverflowError:
        pass
    cells = cells_of_numbers(np.array(list(map(_number, column))))
    for row in np.flatnonzero(cells == NULL).tolist():
        cells[row] = cell_of_text(_text(column[row]), words)
    return cells


def _number(value: Any) -> float:
    is_number = type(value) in (float, Decimal) or (type(value) is int and abs(value) < 1e300)
    return float(value) if is_number else np.nan


def _text(value: object) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, list | dict):
        return ("(list)" if isinstance(value, list) else "(object)") if value else None
    if isinstance(value, bytes):
        return values.text_of_bytes(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
