"""Counts, losses and calibration: the measures that are sums over single rows."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, compiled, prefetch
from monitor.measures.estimates import TOTAL, WEIGHT, Tally
from monitor.windows.rows import BUCKETS, Ranked

ScoreType = Literal["probability", "logit"]

CLIP = 1e-15
_ROWS, _POSITIVES, _WEIGHT, _POSITIVE_WEIGHT, _PREDICTED, _SCORE, _LOG_LOSS, _SQUARED = range(8)
_LIKELIHOOD, _SUMS = 8, 9
_TINY = 1e-280
_LOOK_AHEAD = 16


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
        sums = np.zeros((_LIKELIHOOD, len(self.by_bucket)))
        _add_cells(self.by_cell, cells, sums)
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


def sum_rows(ranked: Ranked, *, logit: bool) -> RowSums:
    by_cell = np.zeros((len(ranked.cells), _SUMS))
    by_cell[:, _LIKELIHOOD] = 1
    by_bucket = np.zeros((len(ranked.scopes), BUCKETS, 2))
    weights = ranked.side_column("weight")
    _add_rows(ranked.rows, ranked.side, weights, ranked.cells, logit, by_cell, by_bucket)
    by_cell[:, _LOG_LOSS] -= np.log(by_cell[:, _LIKELIHOOD])
    return RowSums(by_cell[:, :_LIKELIHOOD].copy(), by_bucket)


@compiled
def _add_cells(by_cell: Floats, cells: Array, by_scope: Floats) -> None:
    for cell in range(len(cells)):
        for level in range(cells.shape[1]):
            for column in range(len(by_scope)):
                by_scope[column, cells[cell, level]] += by_cell[cell, column]


@compiled
def _add_rows(
    rows: Array,
    side: Floats,
    weights: int,
    cells: Array,
    logit: bool,
    by_cell: Floats,
    by_bucket: Floats,
) -> None:
    for row in range(len(rows)):
        upcoming = rows[min(row + _LOOK_AHEAD, len(rows) - 1)]["cell"]
        prefetch(by_cell, upcoming * _SUMS)
        prefetch(by_cell, upcoming * _SUMS + _LIKELIHOOD)
        prefetch(cells, upcoming * cells.shape[1])
        score, positive = rows[row]["score"], rows[row]["positive"]
        cell, bucket = rows[row]["cell"], rows[row]["bucket"]
        weight = side[row, weights] if weights >= 0 else 1.0
        chance = 1 / (1 + math.exp(-score)) if logit else score
        clipped = min(max(chance, CLIP), 1 - CLIP)
        likelihood = clipped if positive else 1 - clipped
        if not 0 <= chance <= 1:
            chance = likelihood = math.nan
        sums = by_cell[cell]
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
        for level in range(cells.shape[1]):
            by_bucket[cells[cell, level], bucket, TOTAL] += weight * chance
        if positive:
            sums[_POSITIVES] += 1
            sums[_POSITIVE_WEIGHT] += weight
            for level in range(cells.shape[1]):
                by_bucket[cells[cell, level], bucket, WEIGHT] += weight
