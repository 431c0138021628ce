"""Measures of one user's or request's list, averaged over the lists in each scope."""

from dataclasses import dataclass

import numpy as np

from monitor.columns.compiled import Floats, Ints
from monitor.measures.estimates import Tally
from monitor.measures.groups import Groups
from monitor.measures.list_loops import (
    AUC,
    AVERAGE_PRECISION,
    NDCG,
    RECIPROCAL_RANK,
    ListMeasure,
    Scratch,
    measure_groups,
)
from monitor.windows.rows import Ranked

__all__ = [
    "AUC",
    "AVERAGE_PRECISION",
    "NDCG",
    "RECIPROCAL_RANK",
    "ListMeasure",
    "Lists",
    "measure_lists",
]


@dataclass(frozen=True)
class Lists:
    """`tally` has the mean in every scope. The rest has an entry for each whole list that counts.

    `group` is the list's number in its `Groups`.
    """

    tally: Tally
    value: Floats
    weight: Floats
    positive_weight: Floats
    rows: Ints
    group: Ints


def measure_lists(ranked: Ranked, groups: Groups, rule: ListMeasure) -> Lists:
    """A segment's list is the part of a group that is in that segment.

    In `Tally.by_cell`, a list is shared equally between the cells of its positives.
    """
    sizes = groups.bounds[1:] - groups.bounds[:-1]
    tally, found = Tally.zeros(ranked), np.empty((len(sizes), 3))
    scratch = Scratch.of(int(sizes.max(initial=0)), len(ranked.scopes), rule.k)
    weights = ranked.side_column("weight") if rule.kind == AUC else -1
    gains = ranked.side_column("gain") if rule.kind == NDCG else -1
    measure_groups(
        ranked.rows, ranked.side, weights, gains, ranked.cells, groups, rule, scratch, tally, found
    )
    counted = np.flatnonzero(~np.isnan(found[:, 0]))
    value, weight, positive_weight = found.take(counted, 0).T
    return Lists(tally, value, weight, positive_weight, sizes[counted], counted)
