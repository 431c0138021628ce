"""Results as CSV, with a line for each scope."""

from collections.abc import Mapping, Sequence

from msgspec.structs import asdict

from monitor.evaluation.compare import Compared
from monitor.evaluation.evaluate import Evaluation
from monitor.export.tables import flat, inert
from monitor.measures.catalog import MEASURES
from monitor.measures.measured import Value


def evaluation_csv(results: Sequence[Evaluation]) -> str:
    return _csv(
        [
            {"model": result.model, **scope._asdict(), **_with_ends(flat(entry))}
            for result in results
            for scope, entry in result.measures.entries()
        ]
    )


def comparison_csv(results: Sequence[Compared]) -> str:
    """A line for each scope and measure."""
    return _csv(
        [
            {**scope._asdict(), "measure": key, **_with_ends(asdict(change))}
            for result in results
            for scope, entry in result.difference.entries()
            for key, change in entry.items()
        ]
    )


def _with_ends(entry: Mapping[str, Value]) -> dict[str, Value]:
    cells: dict[str, Value] = {}
    for key, value in entry.items():
        if key == "ci" or (key in MEASURES and MEASURES[key].interval):
            ends = value if isinstance(value, list) else (None, None)
            cells[f"{key}_low"], cells[f"{key}_high"] = ends
        else:
            cells[key] = value
    return cells


def _csv(rows: Sequence[Mapping[str, object]]) -> str:
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[Sequence[object]] = [header, *([row.get(key) for key in header] for row in rows)]
    return "".join(",".join(map(_cell, cells)) + "\n" for cells in lines)


def _cell(value: object) -> str:
    """All text is quoted, so that a spreadsheet cannot split it at a semicolon either.

    The csv module would then quote what is undefined too, which makes text of a column of numbers.
    """
    if isinstance(value, str):
        return '"' + inert(value).replace('"', '""') + '"'
    return "" if value is None else repr(value)
