"""A sample's fields as levels: the values that many users share, and ranges of numbers."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from monitor.alerts.cause import Where
from monitor.columns.compiled import Array, Bytes, Flags, Floats, Ints, Keys, compiled
from monitor.columns.events import OTHER
from monitor.columns.keys import KeyIndex
from monitor.columns.sample import (
    NULL,
    Sample,
    cell_of_text,
    cells_of_numbers,
    numbers_of,
    spell_number,
)

FEWEST_USERS = 20  # a value that fewer share is personal, and is never named
MOST_VALUES = 64  # a field with more numbers than this is cut into ranges

# Finer at the ends, where a slice of 2% may lie.
_QUANTILES = np.array([0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.85, 0.94, 0.98])
_MOST_LEVELS, _MOST_COLUMNS = 256, 4
_MOVED = 0.3  # a distance in total variation


@dataclass(frozen=True)
class Field:
    """Level 0 is every value that is not named. Then come the `values`, and then the ranges
    between the `edges`, if there are any. Unless it `is_shared`, too few users have it at all.
    """

    name: str
    values: Keys
    edges: Floats
    is_shared: bool

    @classmethod
    def of(cls, name: str, cells: Keys) -> "Field":
        """`cells` has one row for each user."""
        (values, counts), edges = runs(np.sort(cells)), np.empty(0)
        is_number = ~np.isnan(numbers_of(values))
        named = counts >= FEWEST_USERS
        if is_number.sum() > MOST_VALUES:
            numbers = numbers_of(cells)
            ordered = np.sort(numbers[np.isfinite(numbers)])
            places = (_QUANTILES * len(ordered)).astype(np.int64)
            places = places[np.minimum(places, len(ordered) - places) >= FEWEST_USERS]
            edges, named = _rounded(ordered[places]), named & ~is_number
        commonest = np.argsort(-counts[named], kind="stable")[: _MOST_LEVELS - len(edges) - 2]
        is_shared = counts[values != NULL].sum() >= FEWEST_USERS
        return cls(name, np.sort(values[named][commonest]), edges, is_shared)

    @property
    def first_range(self) -> int:
        return 1 + len(self.values)

    @property
    def levels(self) -> int:
        return self.first_range + (len(self.edges) + 1 if len(self.edges) else 0)

    def codes(self, cells: Keys) -> Bytes:
        codes = np.zeros(len(cells), np.uint8)
        _code(cells, numbers_of(cells), self.values, self.edges, codes)
        return codes

    def spell(self, levels: Sequence[int], sample: Sample) -> str | list[str]:
        """Of some values, or of ranges that adjoin."""
        if levels[0] < self.first_range:
            names = [sample.spell(self.values[at - 1]) if at else OTHER for at in levels]
            return sorted(names) if names[1:] else names[0]
        ends = [None, *map(spell_number, self.edges.tolist()), None]
        low, high = ends[levels[0] - self.first_range], ends[levels[-1] - self.first_range + 1]
        return f"[{low}, {high})" if low and high else f"<{high}" if high else f">={low or '-inf'}"

    def nearest(self, text: str, sample: Sample) -> list[str]:
        """A range as whole levels: from and to the nearest edges, or else the values in it."""
        if not (ends := range_of(text)):
            return [text]
        if not len(self.edges):
            numbers = numbers_of(self.values)
            return [*map(sample.spell, self.values[(numbers >= ends[0]) & (numbers < ends[1])])]
        middles = [np.finfo(float).min, *(self.edges[1:] / 2 + self.edges[:-1] / 2), np.inf]
        first, end = np.searchsorted(middles, ends, "right").tolist()
        first = min(first, len(self.edges))
        levels = [self.first_range + at for at in (first, max(first, end - 1))]
        return [str(self.spell(levels, sample))]


def runs(ordered: Keys) -> tuple[Keys, Ints]:
    """The distinct values, and their counts."""
    starts = np.ones(len(ordered) + 1, np.bool_)
    starts[1:-1] = ordered[1:] != ordered[:-1]
    (places,) = starts.nonzero()
    return ordered[places[:-1]], places[1:] - places[:-1]


def _rounded(edges: Floats) -> Floats:
    """To a third of the gap beside each at most, so that an edge is short, and nobody's value."""
    if len(edges := np.unique(edges)) < 2:
        return np.array([float(f"{edge:.2g}") for edge in edges])
    gaps = np.diff(edges).clip(max=1e300)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)).tolist()
    digits = [-math.floor(math.log10(gap) - 0.2) for gap in nearest]
    return np.unique(
        [round(edge, of) + 0.0 for edge, of in zip(edges.tolist(), digits, strict=True)]
    )


@compiled
def _code(cells: Keys, numbers: Floats, values: Keys, edges: Floats, codes: Bytes) -> None:
    """In passes without a branch, which take many rows at a time. No value is in a range."""
    for at, value in enumerate(values):
        for row in range(len(cells)):
            codes[row] += (cells[row] == value) * (at + 1)
    for at in range(len(edges) and len(edges) + 1):
        edge, step = (edges[at - 1], 1) if at else (-np.inf, 1 + len(values))
        for row in range(len(cells)):
            codes[row] += (numbers[row] >= edge) * step


# A field's number, and some of its levels. A slice is the rows that meet all of its conditions.
Condition = tuple[int, tuple[int, ...]]
Slice = tuple[Condition, ...]


def public_names(samples: Iterable[Sample], listed: Iterable[str]) -> set[str]:
    """Those `listed`, and the fields that enough users have. A key of a map may be personal."""
    found = set(listed)
    for sample in samples:
        users = (sample.cells != NULL).take(KeyIndex(sample["cluster"]).first, 1).sum(1)
        found.update(compress(sample.names, users >= FEWEST_USERS))
    return found


def columns_of(sample: Sample) -> dict[str, Keys]:
    """Its own fields, and then `model`."""
    columns = dict(zip(sample.names, sample.cells, strict=True))
    return columns | {"model": columns.get("model", sample["model"])}


class Table:
    """A sample in levels. The levels of all fields are numbered on from `starts[field]`."""

    def __init__(self, sample: Sample, names: Iterable[str] | None = None) -> None:
        self.sample = sample
        columns, index = columns_of(sample), KeyIndex(sample["cluster"])
        self.firsts, self.clusters = index.first.astype(np.int64), index.numbers.astype(np.int64)
        self.fields = [Field.of(name, columns[name][self.firsts]) for name in names or columns]
        self.codes = np.array([field.codes(columns[field.name]) for field in self.fields])
        self.starts = np.cumsum([0, *(field.levels for field in self.fields)])
        self.is_shared = np.array([field.is_shared for field in self.fields])

    def __len__(self) -> int:
        return len(self.sample)

    @cached_property
    def owners(self) -> Ints:
        """The field of each level."""
        return np.repeat(np.arange(len(self.fields)), np.diff(self.starts))

    def sums(self, groups: Ints, values: Floats, among: Flags | None = None) -> Floats:
        """[level, group, column]: the sums of `values[row, column]`. Groups count from 0."""
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        sums = np.zeros((self.starts[-1], groups.max() + 1, values.shape[1]))
        # One set of types, so that the loop is compiled once.
        addends = np.ascontiguousarray(values.take(rows, 0), np.float64)
        assert addends.shape[1] <= _MOST_COLUMNS
        _add(self.codes, self.starts, rows, groups[rows].astype(np.int64), addends, sums)
        return sums

    def by_field(self, of_levels: Array) -> Floats:
        """The sum over each field's levels."""
        sums: Floats = np.add.reduceat(of_levels, self.starts[:-1])
        return sums

    def moved(self, is_now: Flags, weights: Floats) -> Flags:
        """The fields whose values are largely others now, as a clock's are."""
        sums = self.sums(is_now.astype(np.int64), weights[:, None])[:, :, 0]
        before, now = (sums / sums[: self.starts[1]].sum(0)).T
        return self.by_field(np.abs(now - before)) / 2 > _MOVED

    def rows(self, where: Slice) -> Flags:
        found = np.ones(len(self), np.bool_)
        for field, levels in where:
            wanted = np.zeros(_MOST_LEVELS, np.bool_)
            wanted[list(levels)] = True
            found &= wanted.take(self.codes[field])
        return found

    def users(self, rows: Flags) -> int:
        return int(np.count_nonzero(np.bincount(self.clusters[rows])))

    def spell(self, where: Slice) -> Where:
        named = ((self.fields[field], levels) for field, levels in sorted(where))
        return {field.name: field.spell(levels, self.sample) for field, levels in named}


@compiled
def _add(
    codes: Bytes, starts: Ints, rows: Ints, groups: Ints, values: Floats, sums: Floats
) -> None:
    for field in range(len(codes)):
        own, levels = sums[starts[field] :], codes[field]
        for at in range(len(rows)):
            # Unsigned places and a fixed count of columns leave the loop without a branch to take.
            level, group = levels[np.uint64(rows[at])], np.uint64(groups[at])
            for column in range(_MOST_COLUMNS):
                if column < values.shape[1]:
                    own[level, group, column] += values[at, column]


def rows_where(sample: Sample, where: Where) -> Flags:
    """The rows of a slice as `Table.spell` gives it."""
    found = np.ones(len(sample), np.bool_)
    for name, wanted in where.items():
        is_model = name == "model" and name not in sample.names
        cells = sample["model"] if is_model else sample.field(name)
        choices = [wanted] if isinstance(wanted, str) else wanted
        met = np.isin(cells, np.array([of for text in choices for of in _cells_spelled(text)]))
        for low, high in filter(None, map(range_of, choices)):
            met |= (numbers_of(cells) >= low) & (numbers_of(cells) < high)
        found &= met
    return found


def _cells_spelled(text: str) -> Keys:
    """As text, and as a number of either precision."""
    cells = np.array([cell_of_text(text, {})], np.uint64)
    with suppress(ValueError), np.errstate(over="ignore"):
        numbers = np.array([float(text), np.float32(text)])
        return np.append(cells, cells_of_numbers(numbers[~np.isnan(numbers)]))
    return cells


def range_of(text: str) -> tuple[float, float] | None:
    """
    >>> range_of("[1, 2.5)"), range_of("<0"), range_of(">=7"), range_of("<none>")
    ((1.0, 2.5), (-inf, 0.0), (7.0, inf), None)
    """
    try:
        if text.startswith("[") and text.endswith(")"):
            low, high = text[1:-1].split(",")
            return float(low), float(high)
        if text.startswith(">="):
            return float(text[2:]), math.inf
        return (-math.inf, float(text[1:])) if text.startswith("<") else None
    except ValueError:
        return None
