"""Lines of JSON to a table, by the quickest of polars' readers that gives the same values."""

from collections.abc import Collection, Iterable, Sequence

import msgspec
import numpy as np
import polars as pl

from monitor.columns.compiled import Flags, Ints
from monitor.decode.batch import spread
from monitor.decode.lines import joined
from monitor.decode.messages import Messages
from monitor.decode.paths import Columns, elements_of, fields_of

# Read at a time, so that memory is reused and stays in the cache. An array is parsed whole.
_PIECE_BYTES, _ARRAY_BYTES = 4 << 20, 1 << 20
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class LineReader:
    """`piece_bytes` is how much it should be given at a time."""

    def __init__(self, columns: Columns, numbers: Collection[str], times: Collection[str]) -> None:
        self._schema = dict(columns)
        kinds = dict.fromkeys(times, pl.Int64()) | dict.fromkeys(numbers, pl.Float64())
        self._numeric = {name: of for name, of in kinds.items() if columns.get(name) == pl.String}
        self._has_lists = any(map(_has_lists, columns.values()))
        self.piece_bytes = _ARRAY_BYTES if self._has_lists else _PIECE_BYTES

    def read_plainly(self, lines: Messages) -> pl.DataFrame | None:
        """None if any has a value that polars refuses."""
        return _parsed(lines, self._schema)

    def read(self, lines: Messages) -> pl.DataFrame | None:
        """By a shortcut that suits a sample. The rows that it leaves in doubt are read again."""
        table, doubtful = self._as_array(lines) if self._has_lists else self._as_numbers(lines)
        if table is None or not doubtful.any():
            return table
        if (again := self.read_plainly(lines.take(doubtful))) is None:
            return None
        if again.equals(table.filter(doubtful).cast(again.schema)):
            return table
        sure = table.filter(~doubtful), np.flatnonzero(~doubtful)
        return combined([sure, (again, np.flatnonzero(doubtful))], len(lines))

    def _as_numbers(self, lines: Messages) -> tuple[pl.DataFrame | None, Flags]:
        """What is no number becomes null, so a null is in doubt."""
        found = list(filter(None, lines.sample().through(_FIELDS)))
        names = [name for name in self._numeric if _are_numbers(one.get(name) for one in found)]
        table = _parsed(lines, self._schema | {name: self._numeric[name] for name in names})
        doubtful = np.zeros(len(lines), np.bool_)
        for column in () if table is None else (table[name] for name in names):
            if column.has_nulls():
                doubtful |= column.is_null().to_numpy()
        return table, doubtful

    def _as_array(self, lines: Messages) -> tuple[pl.DataFrame | None, Flags]:
        """Lists take half the time so, but every value must have the expected shape."""
        for some in lines.sample(), lines:
            table = _parsed(some, self._schema, as_array=True)
            if table is None or 2 * (doubtful := _lone_values(table, len(some))).sum() > len(some):
                return self.read_plainly(lines), np.zeros(len(lines), np.bool_)
        return table, doubtful


def _parsed(lines: Messages, schema: Columns, as_array: bool = False) -> pl.DataFrame | None:
    try:
        if not len(lines):
            return pl.DataFrame(schema=schema)
        if as_array:
            table = pl.read_json(b"[%b]" % joined(lines, b","), schema=schema)
        else:
            table = pl.read_ndjson(joined(lines, b"\n"), schema=schema, ignore_errors=True)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    return table if table.height == len(lines) else None


def _are_numbers(values: Iterable[msgspec.Raw | None]) -> bool:
    """Whether more of them are numbers than strings."""
    firsts = [bytes(value)[:1] for value in values if value]
    return sum(map(bytes.isdigit, firsts)) + firsts.count(b"-") > firsts.count(b'"')


def combined(parts: Sequence[tuple[pl.DataFrame, Ints]], height: int) -> pl.DataFrame:
    """Each part is a table, and the places of its rows."""
    first, *others = [table for table, rows in parts if len(rows)] or [parts[0][0]]
    if any(table.schema != first.schema for table in others):  # numbers beside text become text
        table = pl.concat([first, *others], how="vertical_relaxed")
    else:
        table = pl.concat([first, *others], rechunk=False)
    return spread(table, np.concatenate([rows for _, rows in parts]), height)


def _has_lists(kind: object) -> bool:
    return isinstance(kind, pl.List) or any(map(_has_lists, fields_of(kind).values()))


def _lone_values(columns: Iterable[pl.Series], rows: int) -> Flags:
    """The rows with a list of one text, which may be a lone value that polars has wrapped."""
    found = np.zeros(rows, np.bool_)
    for column in columns:
        if isinstance(column.dtype, pl.Struct):
            found |= _lone_values(column.struct.unnest(), rows)
        elif isinstance(column.dtype, pl.List):
            lengths = column.list.len().fill_null(0).to_numpy()
            if column.dtype.inner == pl.String:
                found |= lengths == 1
            elif _has_lists(column.dtype.inner):
                elements = _lone_values([elements_of(column)], lengths.sum())
                found[np.repeat(np.arange(rows), lengths)[elements]] = True
    return found
