"""Further passes over a window's rows, for the extras that need more than the usual sums."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from monitor.columns.compiled import Floats, Ints
from monitor.measures.bins import Bins, sum_bins
from monitor.measures.curves import Trace
from monitor.measures.pairs import count_pairs
from monitor.measures.pointwise import RowSums, sum_rows
from monitor.measures.weights import row_weights
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Ranked

Found = TypeVar("Found")


class Band(NamedTuple):
    """All of a window's rows in one range of scores.

    `below[scope, class]` and `above` are the weights outside that range. Rows that share a score,
    a cell and a class may have been merged into one row with their total weight.
    """

    ranked: Ranked
    below: Floats
    above: Floats

    @classmethod
    def whole(cls, ranked: Ranked) -> "Band":
        return cls(ranked, *np.zeros((2, len(ranked.scopes), 2)))


class Scan(Protocol):
    """A window's rows, in this process or on shards."""

    @property
    def ranked(self) -> Ranked:
        """Read only its scopes and cells: its rows may be on shards."""

    def scores_at(self, places: Ints) -> Floats:
        """Places count from the lowest score."""

    def bins(self, cuts: Floats, *, logit: bool) -> Bins: ...

    def passing(self, threshold: float) -> RowSums:
        """The sums of the rows whose score, as sent, is at least `threshold`."""

    def traced(self, trace: Trace) -> Trace:
        """The trace, after it has followed every row from the highest score down."""

    def map_bands(self, job: Callable[[Band], Found]) -> list[Found]:
        """The job's result for each band, lowest first. The job must be picklable."""

    def auc_by(self, rescore: Callable[[Band], Floats]) -> float:
        """The AUC of all traffic if the rows had the scores that `rescore` gives them."""


@dataclass(frozen=True)
class LocalScan:
    """A Scan of rows in this process, which are a single band."""

    ranked: Ranked

    def scores_at(self, places: Ints) -> Floats:
        scores: Floats = self.ranked.rows["score"][places]
        return scores

    def bins(self, cuts: Floats, *, logit: bool) -> Bins:
        return sum_bins(self.ranked, cuts, logit=logit)

    def passing(self, threshold: float) -> RowSums:
        scores = self.ranked.rows["score"]
        first = bisect_left(scores, threshold)
        return sum_rows(self.ranked.between(first, len(scores)), logit=False)

    def traced(self, trace: Trace) -> Trace:
        trace.follow(self.ranked)
        return trace

    def map_bands(self, job: Callable[[Band], Found]) -> list[Found]:
        return [job(Band.whole(self.ranked))]

    def auc_by(self, rescore: Callable[[Band], Floats]) -> float:
        ranked = rescored(self.ranked, rescore(Band.whole(self.ranked)))
        return float(count_pairs(ranked, delong=False).positives.mean[ALL_TRAFFIC])


def rescored(ranked: Ranked, scores: Floats) -> Ranked:
    """The rows sorted by new scores, with their weights and without their segments."""
    order = np.argsort(scores)
    rows, side = ranked.rows.take(order), row_weights(ranked).take(order).reshape(-1, 1)
    rows["score"], rows["cell"] = scores.take(order), 0
    return Ranked(rows, side, ("weight",), np.zeros((1, 1), np.uint32), (OVERALL,), (), 0, 0)
