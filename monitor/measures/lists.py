"""Measures of one user's or request's list, averaged over the lists in each scope."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, compiled, inlined, prefetch
from monitor.measures.estimates import TOTAL, WEIGHT, Tally
from monitor.measures.groups import Groups
from monitor.windows.rows import Ranked

_LOOK_AHEAD = 48
AUC, NDCG, RECIPROCAL_RANK, AVERAGE_PRECISION = range(4)
_LARGEST_EXPONENT = 960.0  # sums of such gains still fit a float


class ListMeasure(NamedTuple):
    """What to compute for a list. Only AUC uses row weights, and weighs a list by its rows."""

    kind: int
    k: int = 1
    exponential_gain: bool = False
    min_positives: int = 1
    min_negatives: int = 1


def measure_lists(ranked: Ranked, groups: Groups, rule: ListMeasure) -> tuple[Tally, Floats]:
    """The mean in every scope, and a line for each group: the whole list's value or NaN, its
    weight, and its positives' weight.

    A segment's list is the part of a group that is in that segment. In `Tally.by_cell`, a list is
    shared equally between the cells of its positives. Once a list is gathered, its value costs
    only its positives.
    """
    tally, found = Tally.zeros(ranked), np.empty((len(groups.bounds) - 1, 3))
    scratch = _Scratch.of(int(groups.sizes.max(initial=0)), len(ranked.scopes), rule.k)
    weights = ranked.side_column("weight") if rule.kind == AUC else -1
    gains = ranked.side_column("gain") if rule.kind == NDCG else -1
    _measure_groups(
        ranked.rows, ranked.side, weights, gains, ranked.cells, groups, rule, scratch, tally, found
    )
    return tally, found


class _List(NamedTuple):
    """Rows in ascending order of score. `positives` has the places of the positive ones."""

    score: Floats
    weight: Floats
    gain: Floats
    cell: Array
    negatives_below: Floats  # their weight; one longer than the list
    positives: Array


class _Scratch(NamedTuple):
    """For a whole group, and for its part in one scope."""

    whole: _List
    part: _List
    following: Array  # the group's next row in the same scope, or -1
    first: Array  # [scope]
    best_gains: Floats
    discounts: Floats  # [n]: the sum of the first n, at most k

    @classmethod
    def of(cls, longest: int, scopes: int, k: int) -> "_Scratch":
        kinds: tuple[Any, ...] = np.float64, np.float64, np.float64, np.uint32, np.float64, np.int64
        whole, part = (_List(*(np.zeros(longest + 1, kind) for kind in kinds)) for _ in range(2))
        following, first = np.empty(longest, np.int32), np.full(scopes, -1, np.int32)
        return cls(whole, part, following, first, np.empty(k + 1), _discounts(k))


@cache
def _discounts(k: int) -> Floats:
    return np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))


@compiled
def _measure_groups(
    rows: Array,
    side: Floats,
    weights: int,
    gains: int,
    cells: Array,
    groups: Groups,
    rule: ListMeasure,
    scratch: _Scratch,
    tally: Tally,
    found: Floats,
) -> None:
    whole, last = scratch.whole, len(groups.members) - 1
    for number in range(len(found)):
        start = groups.bounds[number]
        size, positives = groups.bounds[number + 1] - start, 0
        bucket, one_cell, total, negatives = 0, True, 0.0, 0.0
        for at in range(size):
            upcoming = groups.members[np.uint64(min(start + at + _LOOK_AHEAD, last))]
            prefetch(rows, upcoming)
            prefetch(rows, upcoming + 1)  # a row may end in the next line of the cache
            row = groups.members[np.uint64(start + at)]
            weight = side[row, weights] if weights >= 0 else 1.0
            gain = side[row, gains] if gains >= 0 else float(rows[row]["positive"])
            positives, negatives = _put(
                whole, at, positives, negatives, rows[row]["score"], weight, gain, rows[row]["cell"]
            )
            prefetch(cells, rows[row]["cell"] * cells.shape[1])
            bucket, total = max(bucket, rows[row]["bucket"]), total + weight
            one_cell &= rows[row]["cell"] == whole.cell[0]
        value = _measure(whole, size, positives, rule, scratch)
        found[number, 0], found[number, 1], found[number, 2] = value, total, total - negatives
        if math.isnan(value):
            continue  # then no part of it counts either
        for level in range(cells.shape[1]):
            if one_cell or level == 0 or _is_in_one_scope(whole, size, cells, level):
                share = total if rule.kind == AUC else 1.0
                _credit(tally, cells, level, bucket, whole, positives, share, value)
            else:
                _measure_parts(scratch, size, positives, rule, cells, level, bucket, tally)


@inlined
def _put(
    into: _List,
    at: int,
    positives: int,
    negatives: float,
    score: float,
    weight: float,
    gain: float,
    cell: int,
) -> tuple[int, float]:
    """Append a row. Returns the positives, and the negatives' weight, with it."""
    into.score[at], into.weight[at], into.gain[at], into.cell[at] = score, weight, gain, cell
    into.positives[np.uint64(positives)] = at
    negatives += weight * (gain <= 0)
    into.negatives_below[np.uint64(at + 1)] = negatives
    return positives + (gain > 0), negatives


@inlined
def _is_in_one_scope(whole: _List, size: int, cells: Array, level: int) -> bool:
    scope, at = cells[whole.cell[0], level], 1
    while at < size and cells[whole.cell[np.uint64(at)], level] == scope:
        at += 1
    return at == size


@inlined
def _measure_parts(
    scratch: _Scratch,
    size: int,
    whole_positives: int,
    rule: ListMeasure,
    cells: Array,
    level: int,
    bucket: int,
    tally: Tally,
) -> None:
    """Chain the rows of each scope that has a positive, and measure each chain as a list."""
    whole, part = scratch.whole, scratch.part
    for number in range(whole_positives):
        scratch.first[cells[whole.cell[whole.positives[number]], level]] = -1
    for at in range(size - 1, -1, -1):
        scope = cells[whole.cell[np.uint64(at)], level]
        scratch.following[np.uint64(at)], scratch.first[scope] = scratch.first[scope], at
    for number in range(whole_positives):
        scope = cells[whole.cell[whole.positives[number]], level]
        at, scratch.first[scope] = scratch.first[scope], -1
        count, positives, total, negatives = 0, 0, 0.0, 0.0
        while at >= 0:
            row = np.uint64(at)
            score, weight, gain = whole.score[row], whole.weight[row], whole.gain[row]
            positives, negatives = _put(
                part, count, positives, negatives, score, weight, gain, whole.cell[row]
            )
            count, total, at = count + 1, total + weight, scratch.following[row]
        value = _measure(part, count, positives, rule, scratch)
        if not math.isnan(value):
            share = total if rule.kind == AUC else 1.0
            _credit(tally, cells, level, bucket, part, positives, share, value)


@inlined
def _credit(
    tally: Tally,
    cells: Array,
    level: int,
    bucket: int,
    rows: _List,
    positives: int,
    share: float,
    value: float,
) -> None:
    scope, each = cells[rows.cell[0], level], share / positives
    tally.by_bucket[scope, np.uint64(bucket), WEIGHT] += share
    tally.by_bucket[scope, np.uint64(bucket), TOTAL] += share * value
    for number in range(positives if level < tally.by_cell.shape[1] else 0):
        cell = rows.cell[rows.positives[number]]
        tally.by_cell[cell, level, WEIGHT] += each
        tally.by_cell[cell, level, TOTAL] += each * value


@inlined
def _measure(rows: _List, size: int, positives: int, rule: ListMeasure, scratch: _Scratch) -> float:
    """Goes down the scores that positives have. NaN if the list does not count."""
    enough_negatives = size - positives >= rule.min_negatives or rule.kind != AUC
    if size < 2 or positives < rule.min_positives or not enough_negatives:
        return math.nan
    total, weights, left = 0.0, 0.0, positives
    while left:
        low = high = rows.positives[left - 1]
        score = rows.score[low]
        while low > 0 and rows.score[low - 1] == score:
            low -= 1
        while high < size and rows.score[high] == score:
            high += 1
        above, tied, found, weight = size - high, high - low, positives - left, 0.0
        while left and rows.positives[left - 1] >= low:
            left -= 1
            at = rows.positives[left]
            weight += rows.weight[at] if rule.kind == AUC else _gain(rows, at, rule)
        weights += weight
        if rule.kind == AUC:
            total += weight * (rows.negatives_below[low] + rows.negatives_below[high]) / 2
        elif rule.kind == NDCG:
            first, last = min(above, rule.k), min(above + tied, rule.k)
            total += weight / tied * (scratch.discounts[last] - scratch.discounts[first])
        elif rule.kind == RECIPROCAL_RANK:
            return _reciprocal_rank(above, tied, positives - left)
        else:
            total += _precisions(above, tied, found, positives - left - found)
    if rule.kind == AUC:
        return float(total / (weights * rows.negatives_below[size]))
    return total / (_ideal_dcg(rows, positives, rule, scratch) if rule.kind == NDCG else positives)


@inlined
def _gain(rows: _List, at: int, rule: ListMeasure) -> float:
    gain: float = rows.gain[at]
    return math.expm1(min(gain, _LARGEST_EXPONENT) * math.log(2)) if rule.exponential_gain else gain


@inlined
def _ideal_dcg(rows: _List, positives: int, rule: ListMeasure, scratch: _Scratch) -> float:
    best, kept = scratch.best_gains, 0
    for number in range(positives):
        gain, rank = _gain(rows, rows.positives[number], rule), kept
        while rank > 0 and best[rank - 1] < gain:
            best[rank] = best[rank - 1]
            rank -= 1
        best[rank], kept = gain, min(kept + 1, rule.k)
    ideal = 0.0
    for rank in range(kept):
        ideal += best[rank] * (scratch.discounts[rank + 1] - scratch.discounts[rank])
    return ideal


@inlined
def _reciprocal_rank(above: int, tied: int, positives: int) -> float:
    """Of the first of `positives` among `tied` rows, over all their orders."""
    total, none_yet = 0.0, 1.0
    for before in range(tied):
        chance = none_yet * positives / (tied - before)
        total, none_yet = total + chance / (above + before + 1), none_yet - chance
    return total


@inlined
def _precisions(above: int, tied: int, found: int, positives: int) -> float:
    """The sum of the precisions at `positives` among `tied` rows, over all their orders."""
    total = 0.0
    for before in range(tied):
        hits = found + 1 + before * (positives - 1) / max(tied - 1, 1)
        total += positives / tied * hits / (above + before + 1)
    return total
