"""The measures of one model's rows, as a column for each measure and a line for each scope."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from monitor.columns.compiled import Array, Floats
from monitor.measures.catalog import COUNTS, MEASURES, Measure
from monitor.measures.curves import Curves
from monitor.measures.estimates import Estimate
from monitor.measures.sketch import Classes
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope

# JSON on its way out. The program never reads one back, so its values need no type.
Document = dict[str, object]

# A number, an interval as [low, high], or numbers by name. None is undefined.
Value = float | list[float] | dict[str, float | None] | None


@dataclass(frozen=True, eq=False)
class MeasureTable:
    """`scopes` start with all traffic. NaN is undefined.

    `values[key]` has an entry for each scope, or just one where the measure is not per segment.
    `keyed[key][name]` is like `values[key]`, for measures such as NDCG at several k. A measure
    that must be turned on is in neither until it is.
    """

    scopes: tuple[Scope, ...]
    dimensions: tuple[str, ...]
    values: dict[str, Floats]
    keyed: dict[str, dict[str, Floats]] = field(default_factory=dict)
    curves: Curves | None = None

    @classmethod
    def of_no_rows(cls, dimensions: Sequence[str]) -> "MeasureTable":
        values = {
            key: np.full((1, 2) if one.interval else 1, 0.0 if key in COUNTS else np.nan)
            for key, one in MEASURES.items()
            if not one.needs
        }
        return MeasureTable((OVERALL,), tuple(dimensions), values)

    def overall(self, key: str) -> float | None:
        """A measure of all traffic."""
        return finite(self.values[key][ALL_TRAFFIC]) if key in self.values else None

    def count(self, key: str) -> int:
        return int(self.values[key][ALL_TRAFFIC])

    def column(self, measure: Measure, lines: slice = slice(None)) -> Sequence[Value]:
        """In the order of `scopes`. It is empty if the table lacks the measure."""
        if measure.key in self.keyed:
            named = {
                name: _numbers(of[lines], measure) for name, of in self.keyed[measure.key].items()
            }
            places = range(len(self.scopes) if measure.per_segment else 1)[lines]
            return [
                {name: numbers[at] for name, numbers in named.items()} for at in range(len(places))
            ]
        if measure.key not in self.values:
            return []
        column = self.values[measure.key][lines]
        if measure.interval:
            return [ends if math.isfinite(sum(ends)) else None for ends in column.tolist()]
        return _numbers(column, measure)

    def entries(self) -> Iterator[tuple[Scope, dict[str, Value]]]:
        """Each scope with its measures, in the catalog's order."""
        entries: list[dict[str, Value]] = [{} for _ in self.scopes]
        for key, measure in MEASURES.items():
            for entry, value in zip(entries, self.column(measure), strict=False):
                entry[key] = value
        return zip(self.scopes, entries, strict=True)

    def without(self, extras: set[str]) -> Self:
        """As it would be if these extras had not been asked for."""
        kept = {key for key, measure in MEASURES.items() if measure.needs not in extras}
        return replace(
            self,
            values={key: column for key, column in self.values.items() if key in kept},
            keyed={key: columns for key, columns in self.keyed.items() if key in kept},
            curves=None if "curves" in extras else self.curves,
        )

    @property
    def json(self) -> Document:
        """`overall`, `segments` and any `curves`."""
        curves = {"curves": msgspec.to_builtins(self.curves)} if self.curves else {}
        return by_scope(self.dimensions, self.entries()) | curves


@dataclass(frozen=True, eq=False, kw_only=True)
class Measured(MeasureTable):
    """With what the alerts need besides. Only scopes with rows are there, segments by name.

    `estimates` has the measures that come with errors. `makeup[key]` has the `Tally.by_cell` of
    each of an estimate's tallies. The cells' scopes are in `cells`; a cell without weight adds
    nothing, and has the scopes of another.
    """

    estimates: dict[str, Estimate]
    cells: Array
    makeup: dict[str, list[Floats]]

    def table(self) -> MeasureTable:
        """Only what is published."""
        return MeasureTable(self.scopes, self.dimensions, self.values, self.keyed, self.curves)


def by_scope(dimensions: Sequence[str], entries: Iterable[tuple[Scope, object]]) -> Document:
    """As `overall` and `segments`."""
    overall = None
    segments: dict[str, dict[str | None, object]] = {dimension: {} for dimension in dimensions}
    for (dimension, segment), entry in entries:
        if dimension is None:
            overall = entry
        else:
            segments[dimension][segment] = entry
    return {"overall": overall, "segments": segments}


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _numbers(column: Floats, measure: Measure) -> list[float | None]:
    numbers = [number if math.isfinite(number) else None for number in column.tolist()]
    if measure.format == "count":  # weighted counts need not be whole
        return [int(one) if one is not None and one.is_integer() else one for one in numbers]
    return numbers


class MeasuredWindow(NamedTuple):
    """Call `classes` only if the window has both, and before the store next changes."""

    measured: Measured
    classes: Callable[[], Classes]
