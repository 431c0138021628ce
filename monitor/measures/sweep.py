"""The compiled sweep up the scores, which ranks every row in each of its scopes."""

from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, add_at, compiled, inlined, prefetch
from monitor.windows.rows import BUCKETS

_LOOK_AHEAD = 32
_CACHED_CELLS = 1000


class Sweep(NamedTuple):
    """A row's `rank` is the weight of the other class below it in a scope, ties counting half."""

    below: Floats  # [class, scope]
    tied: Floats  # [scope, class], at the current score
    last_tie: Floats  # [scope]: the last score that several rows had
    repeats: Floats  # [scope]: rows with the score of an earlier one
    tied_pairs: Floats  # [scope]
    by_bucket: Floats  # [class, scope, bucket, (weight, weight * rank)]
    by_cell: Floats  # [class, cell, level, (weight, weight * rank)]
    moments: Floats  # [scope, class, n]: the sum of weight**2 * rank**n; empty if not wanted


@compiled
def sweep_up(rows: Array, side: Floats, weights: int, cells: Array, sweep: Sweep) -> None:
    start, end, both_classes, last = 0, 0, False, len(rows) - 1  # of the latest tie
    for at in range(len(rows)):
        row = rows[at]
        if at >= end and at < last and rows[np.uint64(at + 1)]["score"] == row["score"]:
            start, end, both_classes = at, at + 1, False
            while end <= last and rows[np.uint64(end)]["score"] == row["score"]:
                both_classes |= rows[np.uint64(end)]["positive"] != row["positive"]
                end += 1
            _count_repeats(rows, cells, start, end, sweep)
            # Where the classes tie, half of each row's weight goes below the others before the
            # ranks are read, and half after.
            if both_classes:
                _raise_by_half(rows, side, weights, cells, start, end, True, sweep)
        prefetch(rows, at + 4 * _LOOK_AHEAD)
        _prefetch(rows, at, cells, sweep)
        weight = side[at, weights] if weights >= 0 else 1.0
        _rank(row, weight, 0.0 if both_classes else weight, cells, sweep)
        if both_classes and at + 1 == end:
            _raise_by_half(rows, side, weights, cells, start, end, False, sweep)
            both_classes = False


@inlined
def _prefetch(rows: Array, at: int, cells: Array, sweep: Sweep) -> None:
    if len(cells) > _CACHED_CELLS:
        row, tallied = rows[np.uint64(min(at + _LOOK_AHEAD, len(rows) - 1))], sweep.by_cell.shape[2]
        prefetch(cells, cells.shape[1] * row["cell"])
        prefetch(sweep.by_cell, 2 * tallied * (row["positive"] * len(cells) + row["cell"]))


@inlined
def _rank(row: Array, weight: float, rise: float, cells: Array, sweep: Sweep) -> None:
    cell, own, levels, scopes = row["cell"], row["positive"], cells.shape[1], len(sweep.repeats)
    other_below, tallied = sweep.below[np.uint8(1 - own)], sweep.by_cell.shape[2]
    in_cells = (own * len(cells) + cell) * tallied
    in_buckets = own * scopes * BUCKETS + row["bucket"]
    for level in range(levels):
        scope = cells[cell, level]
        sums = weight, weight * other_below[scope]
        add_at(sweep.below, own * scopes + scope, (rise,))
        add_at(sweep.by_bucket, 2 * (in_buckets + scope * BUCKETS), sums)
        if level < tallied:
            add_at(sweep.by_cell, 2 * (in_cells + level), sums)
    for level in range(levels if len(sweep.moments) else 0):
        scope = cells[cell, level]
        ranked = weight * other_below[scope]
        add_at(sweep.moments, 3 * (2 * scope + own), (weight**2, weight * ranked, ranked**2))


@inlined
def _count_repeats(rows: Array, cells: Array, start: int, end: int, sweep: Sweep) -> None:
    score = rows[start]["score"]
    for row in range(start, end):
        cell = rows[np.uint64(row)]["cell"]
        for level in range(cells.shape[1]):
            scope = cells[cell, level]
            sweep.repeats[scope] += score == sweep.last_tie[scope]
            sweep.last_tie[scope] = score


@inlined
def _raise_by_half(
    rows: Array,
    side: Floats,
    weights: int,
    cells: Array,
    start: int,
    end: int,
    first_half: bool,
    sweep: Sweep,
) -> None:
    for row in range(start, end):
        weight = side[row, weights] if weights >= 0 else 1.0
        own = rows[row]["positive"]
        for level in range(cells.shape[1]):
            scope = cells[rows[row]["cell"], level]
            sweep.below[own, scope] += weight / 2
            if first_half:
                sweep.tied_pairs[scope] += weight * sweep.tied[scope, np.uint8(1 - own)]
                sweep.tied[scope, own] += weight
            else:
                sweep.tied[scope, own] = 0.0
