"""The sequential tests, and their thresholds for a stated rate of false alarms."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.alerts.sums import Scopes, Sums
from monitor.blocks import Block
from monitor.columns.compiled import Array, Floats, Ints
from monitor.times import DAY

USUAL_INTERVAL = 365 * DAY  # the mean time between false alarms of one test

_BUCKETS_A_SIZE = 3  # so that each span is at most a third longer than the last
_DOUBLINGS = 12  # the oldest buckets hold 2,048 panes
# A moving sum crosses a high threshold z about as often as z^2 independent looks in each of its
# lengths would (Pickands, 1969), and z is about 4.
_LOOKS_A_LENGTH = 16
_LEAST_FRESH = 0.1  # the wander too is renewed in the end
_LENGTHS = 10  # what the overlapping lengths are worth as independent tests, found by simulation
_Z = np.linspace(9, 3, 61)
_LOG_TAILS = np.log([math.erfc(z / math.sqrt(2)) / 2 for z in _Z])


def scan_threshold(
    length: Ints, step: int, fresh: Floats, tests: Ints | int, interval: int
) -> Floats:
    """The z that a moving sum of `length` must pass, for one false alarm in `interval`.

    By Bonferroni's rule the rate is shared between all lengths, and between `tests` scopes.
    Only the `fresh` share of the sum's variance changes from one look to the next.
    """
    between_looks = np.maximum(step, length / _LOOKS_A_LENGTH) / np.fmax(fresh, _LEAST_FRESH)
    chance = between_looks / interval / _LENGTHS / tests
    thresholds: Floats = np.interp(np.log(chance), _LOG_TAILS, _Z)
    return thresholds


def mixture_threshold(error: float, size: float, chance: float) -> float:
    """The z of Robbins's mixture sequential probability ratio test, for effects of about `size`.

    With no effect, a running mean with this standard `error` ever passes it with about `chance`.
    """
    ratio = (size / error) ** 2
    return math.sqrt((1 + 1 / ratio) * (math.log1p(ratio) - 2 * math.log(2 * chance)))


class Bucket(NamedTuple):
    start: int
    end: int
    panes: int
    sums: Block[Sums]


@dataclass
class ExponentialHistogram:
    """The recent panes, oldest first, in buckets that double in size with age (Datar et al., 2002).

    Testing the sum back to each bucket's start is a window-limited likelihood ratio test for a
    change at an unknown time, at a cost that grows with the logarithm of the time kept.
    """

    buckets: list[Bucket] = field(default_factory=list)

    def add(self, start: int, end: int, sums: Sums) -> None:
        pane = Block(Sums(sums.scopes, sums.values.astype(np.float32)))
        buckets, size = [*self.buckets, Bucket(start, end, 1, pane)], 1
        while len(same := [at for at, one in enumerate(buckets) if one.panes == size]) > (
            _BUCKETS_A_SIZE
        ):
            older, newer = buckets[same[0] : same[0] + 2]
            size *= 2
            pooled = Block(Sums.pool([older.sums.value, newer.sums.value]))
            merged = [Bucket(older.start, newer.end, size, pooled)] if size < 2**_DOUBLINGS else []
            buckets[same[0] : same[0] + 2] = merged
        self.buckets = buckets

    def drop(self, start: int, end: int) -> None:
        """The buckets that overlap this time."""
        self.buckets = [one for one in self.buckets if one.end <= start or one.start >= end]

    def spans(self, scopes: Scopes) -> tuple[Ints, Array]:
        """The start of each span that ends with the newest pane, shortest first, and its sums."""
        newest_first = self.buckets[::-1]
        sums = np.array([one.sums.value.on(scopes) for one in newest_first])
        for at in range(1, len(sums)):  # several times faster than cumsum along the first axis
            sums[at] += sums[at - 1]
        return np.array([one.start for one in newest_first]), sums
