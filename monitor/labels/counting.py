"""The counts from which lost labels are found. All of them add up across parts and shards."""

from collections import Counter
from collections.abc import Iterable, Mapping
from operator import add
from typing import NamedTuple

import numpy as np

from monitor.columns.bins import bin_counts
from monitor.columns.compiled import Array, Floats, Ints, compiled
from monitor.columns.events import Events
from monitor.columns.text import Coded
from monitor.config.monitors import Monitor
from monitor.windows.rows import MODEL, OVERALL, Scope
from monitor.windows.segments import admit


class Tally(NamedTuple):
    """Sums over some rows.

    `labels` counts the positives or, under `missing: ignore`, the rows that have a label.
    `ranks` sums those rows' percentile ranks by score, from 0 to 1, within their model and pane.
    `predicted` sums the scores as probabilities: the positives that the model foresees.
    """

    rows: float = 0.0
    labels: float = 0.0
    ranks: float = 0.0
    predicted: float = 0.0


Tallies = dict[Scope, Tally]


def tally(joined: Events, monitor: Monitor) -> Tallies:
    """Of one pane's rows, without repeats. A row whose outcome is unknown has the label NaN.

    Only the largest models and segments are counted, up to the monitor's limits.
    """
    if not len(joined):
        return {}
    outcomes, scores, models = joined["label"], joined["score"], joined.texts["model"]
    labelled = np.flatnonzero(~np.isnan(outcomes) if monitor.ignores_missing else outcomes > 0)
    labelled = labelled[scores[labelled].argsort()]
    ranks = _percentile_ranks(scores, models, labelled)
    chances = (1 + np.tanh(scores / 2)) / 2 if monitor.score_type == "logit" else scores.clip(0, 1)
    found = {OVERALL: Tally(len(joined), len(labelled), float(ranks.sum()), float(chances.sum()))}
    for dimension, column in {MODEL: models, **joined.segments}.items():
        sums = np.zeros((len(column.names), len(Tally._fields)))
        if len(sums) == 1:
            sums[0] = found[OVERALL]
        else:
            _sum_by_code(column.codes.astype(np.uint32), chances, labelled, ranks, sums)
        lines = dict(zip(column.names, sums.tolist(), strict=True))
        cap = monitor.limits.models if dimension == MODEL else monitor.limits.segments
        rows = {name: int(line[0]) for name, line in lines.items() if line[0]}
        largest = admit(rows, [], cap) if len(rows) > cap else rows
        found |= {Scope(dimension, name): Tally(*lines[name]) for name in sorted(largest)}
    return found


def add_up(parts: Iterable[Mapping[Scope, Tally]]) -> Tallies:
    totals: Tallies = {}
    for part in parts:
        for scope, one in part.items():
            before = totals.get(scope)
            totals[scope] = Tally(*map(add, before, one)) if before else one
    return totals


def bin_width(monitor: Monitor) -> int:
    """A tenth of a pane, which by default is under 1% of the shortest window.

    A long wait has wider bins, so that it spans about a hundred at most.
    """
    return max(monitor.step // 10, monitor.wait // 100, 1)


def time_histogram(times: Ints, monitor: Monitor) -> Counter[int]:
    """Events by the number of their bin, which is their time over `bin_width`."""
    if not len(times):
        return Counter()
    numbers, counts = bin_counts(times, bin_width(monitor))
    return Counter(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))


@compiled
def _sum_by_code(
    codes: Array, chances: Floats, labelled: Ints, ranks: Floats, sums: Floats
) -> None:
    """A line of `sums` is a `Tally`."""
    for row in range(len(codes)):
        sums[codes[row], 0] += 1
        sums[codes[row], 3] += chances[row]
    for at in range(len(labelled)):
        sums[codes[labelled[at]], 1] += 1
        sums[codes[labelled[at]], 2] += ranks[at]


def _percentile_ranks(scores: Floats, models: Coded, wanted: Ints) -> Floats:
    """Of the `wanted` rows, which are in order of score, among their model's."""
    if len(models.names) == 1:
        return _ranks_among(scores, scores[wanted])
    ranks, codes = np.zeros(len(wanted)), models.codes[wanted]
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        own = np.flatnonzero(codes == code)
        ranks[own] = _ranks_among(scores.compress(models.codes == code), scores[wanted[own]])
    return ranks


def _ranks_among(scores: Floats, wanted: Floats) -> Floats:
    _to_ranks(np.sort(scores), wanted)
    return wanted


@compiled
def _to_ranks(ordered: Floats, wanted: Floats) -> None:
    """Both are sorted. Tied scores share the middle of their ranks."""
    below = until = 0
    for at in range(len(wanted)):
        while ordered[below] < wanted[at]:
            below += 1
        until = max(until, below)
        while until < len(ordered) and ordered[until] <= wanted[at]:
            until += 1
        wanted[at] = (below + until) / (2 * len(ordered))
