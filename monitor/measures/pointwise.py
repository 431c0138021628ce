"""Counts, losses and calibration: the measures that are sums over single rows."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, compiled, inlined, prefetch
from monitor.measures.estimates import TOTAL, WEIGHT, Tally
from monitor.windows.rows import BUCKETS, Ranked

ScoreType = Literal["probability", "logit"]

CLIP = 1e-15
_ROWS, _POSITIVES, _WEIGHT, _POSITIVE_WEIGHT, _PREDICTED, _SCORE, _LOG_LOSS, _SQUARED = range(8)
_LIKELIHOOD, _SUMS = 8, 9
_TINY = 1e-280
_LOOK_AHEAD = 16
_FEW_CELLS = 512  # their buckets take 512 kB, and so stay in the cache


@dataclass(frozen=True)
class Pointwise:
    """An entry for each scope. A score outside [0, 1] makes its scopes' probabilities NaN."""

    rows: Floats
    positives: Floats
    weight: Floats
    positive_rate: Floats
    mean_score: Floats
    log_loss: Floats
    brier: Floats
    calibration: Tally

    @property
    def class_rows(self) -> Floats:
        """[scope, class]"""
        return np.column_stack([self.rows - self.positives, self.positives])

    @property
    def positive_weight(self) -> Floats:
        total: Floats = self.calibration.by_bucket[..., WEIGHT].sum(1)
        return total


class RowSums(NamedTuple):
    """The sums of two sets of rows can be added to give those of both."""

    by_cell: Floats
    by_bucket: Floats

    def finish(self, cells: Array) -> Pointwise:
        sums = _by_scope(self.by_cell, cells, len(self.by_bucket)).T
        with np.errstate(all="ignore"):
            means = sums / sums[_WEIGHT]
        calibration = self.by_cell[:, None, _POSITIVE_WEIGHT : _PREDICTED + 1]
        return Pointwise(
            rows=sums[_ROWS],
            positives=sums[_POSITIVES],
            weight=sums[_WEIGHT],
            positive_rate=means[_POSITIVE_WEIGHT],
            mean_score=means[_SCORE],
            log_loss=means[_LOG_LOSS],
            brier=means[_SQUARED],
            calibration=Tally(self.by_bucket, calibration.repeat(cells.shape[1], 1)),
        )


class _Tables(NamedTuple):
    """`by_bucket` has a line for each scope, or for each cell if `scopes[cell]` is empty."""

    by_cell: Floats
    by_bucket: Floats
    scopes: Array


def sum_rows(ranked: Ranked, *, logit: bool) -> RowSums:
    cells, scopes = ranked.cells, len(ranked.scopes)
    by_cell = np.zeros((len(cells), _SUMS))
    by_cell[:, _LIKELIHOOD] = 1
    # Where cells are few, a row is added to its cell's bucket alone, not to each of its scopes'.
    few = len(cells) <= min(_FEW_CELLS, len(ranked.rows) // BUCKETS)
    by_bucket = np.zeros((len(cells) if few else scopes, BUCKETS, 2))
    tables = _Tables(by_cell, by_bucket, cells[:0] if few else cells)
    _add_rows(ranked.rows, ranked.side, ranked.side_column("weight"), logit, tables)
    if few:
        by_bucket = _by_scope(by_bucket, cells, scopes)
    by_cell[:, _LOG_LOSS] -= np.log(by_cell[:, _LIKELIHOOD])
    return RowSums(by_cell[:, :_LIKELIHOOD].copy(), by_bucket)


def _by_scope(by_cell: Floats, cells: Array, scopes: int) -> Floats:
    sums = np.zeros((scopes, *by_cell.shape[1:]))
    _add_cells(by_cell.reshape(len(cells), -1), cells, sums.reshape(scopes, -1))
    return sums


@compiled
def _add_cells(by_cell: Floats, cells: Array, by_scope: Floats) -> None:
    for cell in range(len(cells)):
        for level in range(cells.shape[1]):
            for column in range(by_cell.shape[1]):
                by_scope[cells[cell, level], column] += by_cell[cell, column]


@compiled
def _add_rows(rows: Array, side: Floats, weights: int, logit: bool, into: _Tables) -> None:
    if weights < 0 and not logit and not len(into.scopes):
        # The same loop, but faster: the compiler drops what these constants rule out.
        for row in range(len(rows)):
            _add_row(rows, row, 1.0, rows[row]["score"], into, False)
        return
    for row in range(len(rows)):
        weight, score = side[row, weights] if weights >= 0 else 1.0, rows[row]["score"]
        upcoming = rows[min(row + _LOOK_AHEAD, len(rows) - 1)]["cell"]
        prefetch(into.by_cell, upcoming * _SUMS)
        prefetch(into.by_cell, upcoming * _SUMS + _LIKELIHOOD)
        prefetch(into.scopes, upcoming * into.scopes.shape[1])
        chance = 1 / (1 + math.exp(-score)) if logit else score
        _add_row(rows, row, weight, chance, into, len(into.scopes) > 0)


@inlined
def _add_row(
    rows: Array, row: int, weight: float, chance: float, into: _Tables, by_scope: bool
) -> None:
    prefetch(rows, row + 8 * _LOOK_AHEAD)
    score, positive = rows[row]["score"], rows[row]["positive"]
    cell, bucket = rows[row]["cell"], rows[row]["bucket"]
    likelihood = abs(1.0 - positive - min(max(chance, CLIP), 1 - CLIP))
    if not 0 <= chance <= 1:
        chance = likelihood = math.nan
    sums = into.by_cell[cell]
    sums[_ROWS] += 1
    sums[_WEIGHT] += weight
    sums[_PREDICTED] += weight * chance
    sums[_SCORE] += weight * score
    sums[_SQUARED] += weight * (chance - positive) ** 2
    # Multiplying is far cheaper than a logarithm, so one is taken only to avoid underflow.
    if weight == 1:
        sums[_LIKELIHOOD] *= likelihood
    else:
        sums[_LOG_LOSS] -= weight * math.log(likelihood)
    if sums[_LIKELIHOOD] <= _TINY:
        sums[_LOG_LOSS] -= math.log(sums[_LIKELIHOOD])
        sums[_LIKELIHOOD] = 1
    levels = into.scopes.shape[1] if by_scope else 1
    for level in range(levels):
        line = into.scopes[cell, level] if by_scope else cell
        into.by_bucket[line, bucket, TOTAL] += weight * chance
    if positive:
        sums[_POSITIVES] += 1
        sums[_POSITIVE_WEIGHT] += weight
        for level in range(levels):
            line = into.scopes[cell, level] if by_scope else cell
            into.by_bucket[line, bucket, WEIGHT] += weight
