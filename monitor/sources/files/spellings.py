"""Numbers and dates as spreadsheets spell them, respelled where they have only one reading."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain

import polars as pl

from monitor.errors import UserError
from monitor.sources.files.header import Header

_DECIMAL_COMMA = re.compile(r"^[+-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?$")
_PERHAPS_THOUSANDS = re.compile(r"^[+-]?[1-9][0-9]{0,2},[0-9]{3}$")
_GROUPED = re.compile(r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3}){1,2}(,[0-9]+)?$")
_HUNDREDS = re.compile(r"[0-9]{2,3}$")

_LIKE_A_DATE = re.compile(
    r"\d{1,4}([./-]\d\d?[./-]|[ -][A-Za-z]{3,9}[ -])\d|[A-Za-z]{3,9} \d\d?, \d"
)
_FULL_YEAR = re.compile(r"\d{4}/|.{3,14}\b\d{4}\b")
_DAYS = (
    *("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),
)
_CLOCKS = (
    *("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p"),
    *("T%H:%M:%S%.f", "T%H:%M:%S%.f%#z"),
)


class Spellings:
    """Learned from a file's first values, so that they are the same in every chunk.

    Only the columns at `places` are heeded: 12,34 in another may be a list.
    """

    def __init__(self, header: Header, places: Mapping[str, int]) -> None:
        samples = {
            name: [cell for row in header.sample if row[at:] and (cell := row[at])]
            for name, at in places.items()
        }
        # With semicolons between the fields, even 1,234 shows that commas are decimal.
        shown = {name for name, of in samples.items() if _shows_decimals(of, header.separator)}
        continental = bool(shown) and header.separator != ","
        self._decimal = set(samples) if continental else shown
        self._grouped = {
            name
            for name, cells in samples.items()
            if continental and all(_GROUPED.match(cell) for cell in cells if "." in cell)
        }
        self._days = {name: _only_day_format(cells) for name, cells in samples.items()}
        for name, cells in () if continental else samples.items():
            _refuse_points_in_doubt(name, cells, header)

    def respelled(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(self._respelled(table[name]) for name in self._days)

    def _respelled(self, column: pl.Series) -> pl.Series:
        """What could mean two things, as 1,234 and 01/02/2026 can, is left to be refused."""
        if day := self._days[name := column.name]:
            column = _times(column, day).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ").fill_null(column)
        if name in self._grouped:
            grouped = column.str.contains(_GROUPED.pattern)
            column = column.str.replace_all(".", "", literal=True).zip_with(grouped, column)
        if column.str.contains(",", literal=True).any():
            decimal = column.str.contains(_DECIMAL_COMMA.pattern)
            if name not in self._decimal:
                decimal &= ~column.str.contains(_PERHAPS_THOUSANDS.pattern)
            column = column.str.replace(",", ".", literal=True).zip_with(decimal, column)
        return column.alias(name)


def _shows_decimals(cells: Iterable[str], separator: str) -> bool:
    commas = filter(_DECIMAL_COMMA.match, cells)
    return any(separator == ";" or not _PERHAPS_THOUSANDS.match(cell) for cell in commas)


def _refuse_points_in_doubt(name: str, cells: list[str], header: Header) -> None:
    """A column of 987 and 1.234, in a file whose other columns may have decimal commas."""
    points = [cell for cell in cells if "." in cell]
    mixed = points and all(map(_GROUPED.match, points)) and any(map(_HUNDREDS.match, cells))
    if mixed and _shows_decimals(chain(*header.sample), header.separator):
        raise UserError(
            f"{points[0]} in {name!r} may have a point between thousands; save it without"
        )


def _only_day_format(cells: list[str]) -> str | None:
    dates = [cell for cell in cells if _LIKE_A_DATE.match(cell) and _FULL_YEAR.match(cell)]
    if 2 * len(dates) <= len(cells):
        return None
    sample = pl.Series(dates)
    fitting = [day for day in _DAYS if not _times(sample, day).has_nulls()]
    return fitting[0] if len(fitting) == 1 else None


def _times(column: pl.Series, day: str) -> pl.Series:
    """In UTC, null where unreadable."""
    read = pl.Series(dtype=pl.Datetime("ms")).clear(len(column))
    for clock in _CLOCKS:
        if read.null_count() > column.null_count():
            times = column.str.to_datetime(day + clock, strict=False, time_unit="ms")
            read = read.fill_null(times.dt.replace_time_zone(None))
    return read
