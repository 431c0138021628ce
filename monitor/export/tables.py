"""Results as text for a terminal."""

from collections.abc import Sequence

from monitor.errors import printable
from monitor.measures.catalog import COUNTS, RANKING
from monitor.measures.measured import MeasureTable, Value

# The columns of a table that has little room.
HEADLINE = tuple(dict.fromkeys([*COUNTS, "auc", "auc_ci", *RANKING]))
# A spreadsheet runs a cell that starts with one of these, or their full-width forms, as a formula.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return " to ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def line(cells: Sequence[str], widths: Sequence[int], *, names: int = 1) -> str:
    """The first `names` cells are set left, and the rest right."""
    return "  ".join(
        text.ljust(width) if at < names else text.rjust(width)
        for at, (text, width) in enumerate(zip(cells, widths, strict=True))
    ).rstrip()


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, names: int = 1) -> str:
    lines = [[*map(printable, header)], *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(line(cells, widths, names=names) for cells in lines)


def scope_table(measures: MeasureTable, keys: Sequence[str]) -> str:
    """A line for all traffic, and one for each segment."""
    rows = [[str(scope), *map(flat(entry).get, keys)] for scope, entry in measures.entries()]
    return table(["", *keys], rows)


def flat(entry: dict[str, Value]) -> dict[str, Value]:
    """With `precision@0.5` and the like in place of the measures that are mappings."""
    flattened: dict[str, Value] = {}
    for key, value in entry.items():
        if isinstance(value, dict):
            flattened |= {f"{key}@{name}": part for name, part in value.items()}
        else:
            flattened[key] = value
    return flattened


def inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run."""
    dangerous = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if dangerous else text
