"""A spreadsheet's row of totals or averages, which would pass for one very positive impression."""

from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
import polars as pl

from monitor.columns.compiled import Flags, Floats
from monitor.columns.text import Coded
from monitor.decode import values
from monitor.decode.reasons import Reason
from monitor.errors import UserError
from monitor.sources.files.chunks import Chunk, Wanted

_FEWEST_ROWS, _HIGHEST_GRADE, _MOST_SUBTOTALS = 3, 5, 100


def without_totals(chunks: Iterator[Chunk], wanted: Wanted) -> Iterator[Chunk]:
    """In any language, the label and score of a file's first or last row sum up the others.

    Past the first chunk the label alone is proof enough, so scores are not parsed twice.
    """
    sums = np.zeros((3, 1))  # the rows so far, and the sums of their labels and scores
    for chunk, ahead in pairwise(chain(chunks, [None])):
        assert chunk
        label, score = (chunk.table.get_column(str(of), default=None) for of in wanted[2:])
        if label is not None and score is not None and len(label) and label.dtype != pl.Boolean:
            is_first, rows = not sums[0], np.ones((3, len(label)))
            rows[1], rows[2] = _labels(label), values.numbers(score) if is_first else 0
            rows[~np.isfinite(rows)] = 0
            sums += rows.sum(1, keepdims=True)
            for end in [0] * is_first + [len(label) - 1] * (not ahead):
                row, others = rows[:, [end]], sums - rows[:, [end]]
                is_lone = row[1] not in (-1, 0, 1) and (rows[1] == row[1]).sum() == 1
                is_count = is_lone and row[1] == others[1] > _HIGHEST_GRADE
                is_one_click = row[1] == others[1] == 1 < row[2] and row[2] % 1 and is_first
                if is_count or ((is_lone or is_one_click) and _sums_up(row, others, is_first)):
                    chunk.reasons[end], rows[:, end] = Reason.TOTALS, 0
            if is_first:
                _refuse_subtotals(rows, chunk)
        yield chunk


def _labels(column: pl.Series) -> Floats:
    if column.dtype != pl.String:
        return values.labels(column)
    coded = Coded.of(column)
    return values.labels(pl.Series(coded.names)).take(coded.codes)


def _refuse_subtotals(rows: Floats, chunk: Chunk) -> None:
    """Graded labels make many odd rows, and few of them will match the rows in between."""
    if len(odd := np.flatnonzero((rows[1] != 0) & (abs(rows[1]) != 1))[:_MOST_SUBTOTALS]):
        sums = np.column_stack([np.zeros(3), rows.cumsum(1)])
        runs = sums[:, np.append(odd, rows.shape[1])] - sums[:, np.append(0, odd + 1)]
        found = _sums_up(rows[:, odd], runs[:, :-1]) | _sums_up(rows[:, odd], runs[:, 1:])
        if 2 * found.sum() >= len(odd):
            place = chunk.place(odd[found][0])
            raise UserError(f"{place} is a subtotal of the rows beside it; save the rows alone")


def _sums_up(rows: Floats, runs: Floats, has_scores: bool = True) -> Flags:
    """A row may have the sum or the mean of each, perhaps rounded. Labels may be counted."""
    exact = np.stack([runs, runs / np.maximum(runs[0], 1)])
    shown = np.concatenate([exact.round(decimals) for decimals in (1, 2, 3, 4, 5, 6, 12)])
    shown[:2][abs(exact) < 1] = np.nan  # one digit matches too often by chance
    _, label, score = np.isclose(rows, shown, 1e-6, 0).any(0)
    label |= (rows[1] == runs[0]) | ((runs[1] == 0) & has_scores)
    return np.asarray(label & (score | (not has_scores)) & (runs[0] >= _FEWEST_ROWS))
