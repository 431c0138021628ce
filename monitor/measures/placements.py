"""Measures that need each row's rank in its scope: standard errors, and AUC within segments."""

from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, Ints, compiled
from monitor.measures.pairs import ROUNDING, Pairs
from monitor.measures.weights import row_weights
from monitor.measures.window_scan import Band, Scan
from monitor.windows.rows import Ranked


class Standing(NamedTuple):
    """For each row, the shares of the weight compared with it that are below it and tied with it.

    `below` counts ties as half. `group` is the row's scope times 2, plus its class.
    """

    group: Ints
    weight: Floats
    below: Floats
    tied: Floats

    def sums(self, column: Floats | None, scopes: int) -> Floats:
        """By [scope, class]. Without a column, it counts the rows."""
        return np.bincount(self.group, column, 2 * scopes).astype(np.float64).reshape(scopes, 2)

    def means(self, column: Floats, scopes: int) -> Floats:
        return self.sums(self.weight * column, scopes) / self.sums(self.weight, scopes)

    @property
    def placement(self) -> Floats:
        """Against the other class: the share of a row's pairs that are in the right order."""
        return np.where(self.group & 1, self.below, 1 - self.below)


def standing(band: Band, level: int, *, against_other_class: bool) -> Standing:
    """Compares each row with those of its scope at one level of the cells."""
    ranked, below, above = band
    scope = ranked.cells[:, level].astype(np.int64).take(ranked.rows["cell"])
    group = 2 * scope + ranked.rows["positive"]
    counted_in, compared_with = (group, group ^ 1) if against_other_class else (scope, scope)
    totals, higher = (of.flatten() if against_other_class else of.sum(1) for of in (below, above))
    weight, under, through = row_weights(ranked), np.empty(len(group)), np.empty(len(group))
    _accumulate(ranked.rows, weight, counted_in, compared_with, totals, under, through)
    total = (totals + higher).take(compared_with)
    return Standing(group, weight, (under + through) / (2 * total), (through - under) / total)


@compiled
def _accumulate(
    rows: Array,
    weight: Floats,
    counted_in: Ints,
    compared_with: Ints,
    totals: Floats,
    under: Floats,
    through: Floats,
) -> None:
    start = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or rows[end]["score"] != rows[start]["score"]:
            for row in range(start, end):
                under[row] = totals[compared_with[row]]
            for row in range(start, end):
                totals[counted_in[row]] += weight[row]
            for row in range(start, end):
                through[row] = totals[compared_with[row]]
            start = end


def hanley_mcneil_error(scan: Scan, pairs: Pairs) -> Floats:
    """For every scope, with Q1 and Q2 counted from the rows as in table II of their 1982 paper.

    With weights, a class counts for Kish's effective number of rows.
    """
    auc, count = pairs.positives.mean, pairs.effective_rows
    excess = sum(scan.map_bands(partial(_excess_of_q, auc=auc))) / pairs.weights
    # Where AUC is 0 or 1, the root would magnify what rounding leaves.
    variance = np.where(auc * (1 - auc) < ROUNDING, 0, auc * (1 - auc))
    variance += ((count[:, ::-1] - 1) * excess).sum(1)
    error: Floats = np.sqrt(variance.clip(min=0) / count.prod(1))
    return error


def _excess_of_q(band: Band, auc: Floats) -> Floats:
    """Each row's term of Q - AUC**2, summed with its weight by [scope, class]."""
    sums = np.zeros_like(band.below)
    for level in range(band.ranked.cells.shape[1]):
        rows = standing(band, level, against_other_class=True)
        squares = (rows.placement - auc.take(rows.group // 2)) ** 2 + rows.tied**2 / 12
        sums += rows.sums(rows.weight * squares, len(sums))
    return sums


def paired_delong_error(candidate: Ranked, baseline: Ranked, positions: Array) -> Floats:
    """Of the difference in AUC, for every scope, where the two have the same rows and cells.

    The candidate's row i is the baseline's row `positions[i]`.
    """
    scopes = len(candidate.scopes)
    error = np.full(scopes, np.nan)
    for level in range(candidate.cells.shape[1]):
        rows = standing(Band.whole(candidate), level, against_other_class=True)
        old = standing(Band.whole(baseline), level, against_other_class=True).placement
        change = rows.placement - old.take(positions)
        change -= rows.means(change, scopes).take(rows.group)
        squares = rows.sums((rows.weight * change) ** 2, scopes)
        count = rows.sums(None, scopes)
        variance = squares / rows.sums(rows.weight, scopes) ** 2 * count / (count - 1)
        error = np.fmax(error, np.sqrt(np.where(count > 1, variance, np.nan).sum(1)))
    return error


def within_segments(scan: Scan, pairs: Pairs) -> dict[str, dict[str, Floats]]:
    """AUC without the differences between segments. Each dimension costs a sort of the rows."""
    same, reranked = {}, {}
    right = np.nan_to_num(pairs.positives.mean) * pairs.pair_weight
    for level, dimension in enumerate(scan.ranked.dimensions, 1):
        own = np.array([scope.dimension == dimension for scope in scan.ranked.scopes])
        same[dimension] = right[own].sum(keepdims=True) / pairs.pair_weight[own].sum()
        reranked[dimension] = np.array([scan.auc_by(partial(_percentiles, level=level))])
    return {"auc_same_segment": same, "auc_segment_ranked": reranked}


def _percentiles(band: Band, level: int) -> Floats:
    """Rounded, so that equal percentiles tie in whatever order their weights were added."""
    return np.nan_to_num(standing(band, level, against_other_class=False).below).round(12)
