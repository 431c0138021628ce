"""Counts, losses and calibration: the measures that are sums over single rows."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, add_at, compiled, inlined, prefetch
from monitor.measures.estimates import WEIGHT, Tally
from monitor.windows.rows import BUCKETS, Ranked

ScoreType = Literal["probability", "logit"]

CLIP = 1e-15
_ROWS, _POSITIVES, _WEIGHT, _POSITIVE_WEIGHT, _PREDICTED, _SCORE, _LOG_LOSS, _SQUARED = range(8)
_SUMS = 8
_TINY = 1e-280
_LOOK_AHEAD = 32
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
    """The sums of two sets of rows can be added to give those of both. The last two are those of
    the calibration's `Tally`.
    """

    by_scope: Floats
    by_bucket: Floats
    by_cell: Floats

    def finish(self) -> Pointwise:
        sums = self.by_scope.T
        with np.errstate(all="ignore"):
            means = sums / sums[_WEIGHT]
        return Pointwise(
            rows=sums[_ROWS],
            positives=sums[_POSITIVES],
            weight=sums[_WEIGHT],
            positive_rate=means[_POSITIVE_WEIGHT],
            mean_score=means[_SCORE],
            log_loss=means[_LOG_LOSS],
            brier=means[_SQUARED],
            calibration=Tally(self.by_bucket, self.by_cell),
        )


class _Tables(NamedTuple):
    """The first three have a line for each scope, or for each cell if `scopes[cell]` is empty."""

    sums: Floats
    likelihoods: Floats
    by_bucket: Floats
    by_cell: Floats
    scopes: Array


def sum_rows(ranked: Ranked, *, logit: bool) -> RowSums:
    cells, scopes = ranked.cells, len(ranked.scopes)
    # Where cells are few, a row is added to its cell alone, not to each of its scopes.
    few = len(cells) <= min(_FEW_CELLS, len(ranked.rows) // BUCKETS)
    lines = len(cells) if few else scopes
    sums, by_bucket = np.zeros((lines, _SUMS)), np.zeros((lines, BUCKETS, 2))
    likelihoods, by_cell = np.ones(lines), np.zeros((len(cells), 1, 2))
    tables = _Tables(sums, likelihoods, by_bucket, by_cell, cells[:0] if few else cells)
    _add_rows(ranked.rows, ranked.side, ranked.side_column("weight"), logit, tables)
    sums[:, _LOG_LOSS] -= np.log(likelihoods)
    if few:
        sums, by_bucket = _by_scope(sums, cells, scopes), _by_scope(by_bucket, cells, scopes)
    return RowSums(sums, by_bucket, by_cell)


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
        upcoming = rows[np.uint64(min(row + _LOOK_AHEAD, len(rows) - 1))]["cell"]
        prefetch(into.by_cell, upcoming * 2)
        prefetch(into.scopes, upcoming * into.scopes.shape[1])
        chance = 1 / (1 + math.exp(-score)) if logit else score
        _add_row(rows, row, weight, chance, into, len(into.scopes) > 0)


@inlined
def _add_row(
    rows: Array, row: int, weight: float, chance: float, into: _Tables, by_scope: bool
) -> None:
    prefetch(rows, row + 4 * _LOOK_AHEAD)
    score, positive = rows[row]["score"], rows[row]["positive"]
    cell, bucket = rows[row]["cell"], rows[row]["bucket"]
    likelihood = abs(1.0 - positive - min(max(chance, CLIP), 1 - CLIP))
    if not 0 <= chance <= 1:
        chance = likelihood = math.nan
    # Multiplying is far cheaper than a logarithm, so one is taken only to avoid underflow.
    factor, loss = (likelihood, 0.0) if weight == 1 else (1.0, -weight * math.log(likelihood))
    calibration = weight * positive, weight * chance
    squared = weight * (chance - positive) ** 2
    sums = (1.0, float(positive), weight, *calibration, weight * score, loss, squared)
    add_at(into.by_cell, 2 * cell, calibration)
    for level in range(into.scopes.shape[1] if by_scope else 1):
        line = into.scopes[cell, level] if by_scope else cell
        add_at(into.sums, _SUMS * line, sums)
        add_at(into.by_bucket, 2 * (line * BUCKETS + bucket), calibration)
        into.likelihoods[line] *= factor
        if into.likelihoods[line] <= _TINY:
            into.sums[line, _LOG_LOSS] -= math.log(into.likelihoods[line])
            into.likelihoods[line] = 1
