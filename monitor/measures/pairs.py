"""AUC and ties for every scope, from one sweep up the scores."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats
from monitor.measures.estimates import TOTAL, WEIGHT, Tally
from monitor.measures.sweep import Sweep, sweep_up
from monitor.measures.worker_thread import BackgroundJob, is_worth_a_thread
from monitor.windows.rows import BUCKETS, Ranked

NEGATIVE, POSITIVE = 0, 1
_ROWS_A_CELL_TO_HALVE = 100
ROUNDING = 1e-12


@dataclass(frozen=True)
class Pairs:
    """A row's placement is the share of its pairs that are in the right order.

    AUC is the mean placement of either class.
    """

    negatives: Tally
    positives: Tally
    repeated_scores: Floats
    tied_pair_ratio: Floats
    weights: Floats  # [scope, class]
    _moments: Floats

    @property
    def pair_weight(self) -> Floats:
        """How many positive-negative pairs each scope has, by weight."""
        product: Floats = self.weights.prod(1)
        return product

    @property
    def effective_rows(self) -> Floats:
        """Kish's number, by [scope, class]. It needs the sums for DeLong's error."""
        return self.weights**2 / self._moments[..., 0]

    def class_weights(self, scope: int) -> tuple[float, float]:
        """Of the positives, and of the negatives."""
        return float(self.weights[scope, POSITIVE]), float(self.weights[scope, NEGATIVE])

    def delong_error(self, rows: Floats) -> Floats:
        """`rows[scope, class]` are the counts. Weights are taken for sampling weights."""
        auc = self.positives.mean
        opposite = self.weights[:, ::-1]
        mean = np.column_stack([1 - auc, auc]) * opposite
        squares = self._moments[..., 2] - 2 * mean * self._moments[..., 1]
        squares += mean**2 * self._moments[..., 0]
        # Where all the placements are equal, the root would magnify what rounding leaves.
        squares[squares < ROUNDING * self._moments[..., 2]] = 0
        variance = squares / (opposite * self.weights) ** 2 * rows / (rows - 1)
        error: Floats = np.sqrt(np.where(rows > 1, variance, np.nan).sum(1))
        return error


class RankSums(NamedTuple):
    """The sums of a `Sweep`. Those of two ranges of score are combined by `on_top_of`."""

    repeats: Floats
    tied_pairs: Floats
    by_bucket: Floats
    by_cell: Floats
    moments: Floats

    @property
    def weights(self) -> Floats:
        """[class, scope]"""
        weights: Floats = self.by_bucket[..., WEIGHT].sum(2)
        return weights

    def plus(self, other: "RankSums") -> "RankSums":
        return RankSums(*map(np.add, self, other))

    def lifted(self, below: Floats, cells: Array) -> "RankSums":
        """With the further weight `below[class, scope]` under every row."""
        rise = below[::-1]
        by_bucket, by_cell, moments = (
            self.by_bucket.copy(),
            self.by_cell.copy(),
            self.moments.copy(),
        )
        by_bucket[..., TOTAL] += by_bucket[..., WEIGHT] * rise[..., None]
        by_cell[..., TOTAL] += by_cell[..., WEIGHT] * rise[:, cells[:, : by_cell.shape[2]]]
        if len(moments):
            moments[..., 2] += rise.T * (2 * moments[..., 1] + rise.T * moments[..., 0])
            moments[..., 1] += rise.T * moments[..., 0]
        return self._replace(by_bucket=by_bucket, by_cell=by_cell, moments=moments)

    def on_top_of(self, lower: "RankSums", cells: Array) -> "RankSums":
        """Every score here is above every score of `lower`."""
        return self.lifted(lower.weights, cells).plus(lower)

    def finish(self, cells: Array) -> Pairs:
        """Turns the ranks into placements, in place."""
        weights = self.weights.T
        for sums, scope in (
            (self.by_bucket, np.arange(len(weights))[:, None]),
            (self.by_cell, cells[:, : self.by_cell.shape[2]]),
        ):
            sums[POSITIVE, ..., TOTAL] /= weights[scope, NEGATIVE]
            sums[NEGATIVE, ..., TOTAL] /= -weights[scope, POSITIVE]
            sums[NEGATIVE, ..., TOTAL] += sums[NEGATIVE, ..., WEIGHT]
        negatives, positives = map(Tally, self.by_bucket, self.by_cell)
        tied_pair_ratio = self.tied_pairs / weights.prod(1)
        return Pairs(negatives, positives, self.repeats, tied_pair_ratio, weights, self.moments)


def count_pairs(ranked: Ranked, *, delong: bool) -> Pairs:
    """Exact, in time proportional to rows times (dimensions + 1)."""
    rows, cells = len(ranked.rows), ranked.cells
    if not is_worth_a_thread(ranked) or rows < _ROWS_A_CELL_TO_HALVE * len(cells):
        return sum_ranks(ranked, delong=delong).finish(cells)
    scores = ranked.rows["score"]
    middle = bisect_left(scores, scores[rows // 2])
    higher = BackgroundJob(sum_ranks, ranked.between(middle, rows), delong=delong)
    lower = sum_ranks(ranked.between(0, middle), delong=delong)
    return higher.result().on_top_of(lower, cells).finish(cells)


def sum_ranks(ranked: Ranked, *, delong: bool) -> RankSums:
    scopes = len(ranked.scopes)
    sweep = Sweep(
        below=np.zeros((2, scopes)),
        tied=np.zeros((scopes, 2)),
        last_tie=np.full(scopes, np.nan),
        repeats=np.zeros(scopes),
        tied_pairs=np.zeros(scopes),
        by_bucket=np.zeros((2, scopes, BUCKETS, 2)),
        by_cell=np.zeros((2, len(ranked.cells), ranked.tallied_levels, 2)),
        moments=np.zeros((scopes if delong else 0, 2, 3)),
    )
    sweep_up(ranked.rows, ranked.side, ranked.side_column("weight"), ranked.cells, sweep)
    return RankSums(sweep.repeats, sweep.tied_pairs, sweep.by_bucket, sweep.by_cell, sweep.moments)
