"""Page's CUSUM for a fall in a Poisson rate, over counts that may be corrected afterwards."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from monitor.times import DAY

YEAR = 365 * DAY
DISPERSION = 2  # variance over mean: one user's labels come together, as do a label's repeats


class Count(NamedTuple):
    """The labels of the periods from `first` on.

    `conditional` is what to expect given how all traffic fared. `rank_excess` sums how far the
    labelled rows' percentile ranks lie above their usual mean.
    """

    first: int
    expected: float
    observed: float
    conditional: float = 0.0
    rank_excess: float = 0.0

    def plus(self, later: "Count") -> "Count":
        return Count(self.first, *(a + b for a, b in zip(self[1:], later[1:], strict=True)))

    @property
    def share(self) -> float:
        return self.observed / self.expected if self.expected else 1.0


class Design(NamedTuple):
    """A test of the expected rate against less than `share` of it.

    Evidence is a quasi-likelihood ratio, in logarithms. By Lorden's bound, a CUSUM of it reaches
    `limit` by chance less than once in exp(limit) periods. From half of it on, a fall is `likely`.
    """

    share: float
    limit: float

    @classmethod
    @cache
    def of(cls, share: float, period: int, between_false_alarms: int) -> "Design":
        return cls(share, math.log(between_false_alarms / min(period, DAY)))

    @property
    def likely(self) -> float:
        return self.limit / 2

    def evidence(self, expected: float, observed: float) -> float:
        return _log_rate_ratio(self.share) * (self.share * expected - observed) / DISPERSION


@cache
def _log_rate_ratio(share: float) -> float:
    """Of the expected rate to the alternative whose likelihood equals it at `share`."""
    ratio = 1 / share
    for _ in range(1000):
        ratio = -math.expm1(-ratio) / share
    return ratio


@dataclass
class Excursion:
    """The periods since the CUSUM left zero.

    The fall is estimated to have lasted until the period `last`, where the CUSUM had its `peak`.
    `fall` sums the counts up to there, and `since_peak` those after it.
    """

    counts: dict[int, Count]
    level: float
    peak: float
    last: int
    fall: Count
    since_peak: Count | None = None

    def add(self, period: int, count: Count, evidence: float) -> None:
        self.counts[period] = count
        self.level += evidence
        self.since_peak = self.since_peak.plus(count) if self.since_peak else count
        if self.level > self.peak:
            self.peak, self.last = self.level, period
            self.fall, self.since_peak = self.fall.plus(self.since_peak), None

    def merge_before(self, oldest: int) -> None:
        """Sum up the periods that can no longer be corrected, so that a long fall stays small."""
        while len(self.counts) > 1:
            periods = iter(self.counts)
            first, second = next(periods), next(periods)
            if second >= oldest:
                return
            self.counts[second] = self.counts.pop(first).plus(self.counts[second])


@dataclass
class Cusum:
    """Keeps only the excursions that were likely falls, and the `current` one.

    An excursion ends when the CUSUM is back at zero, or the limit below its peak.
    """

    ended: list[Excursion] = field(default_factory=list)
    current: Excursion | None = None

    def __bool__(self) -> bool:
        return bool(self.ended or self.current)

    def add(self, period: int, count: Count, design: Design) -> None:
        """Periods come in order, and may be left out."""
        evidence = design.evidence(count.expected, count.observed)
        if not (current := self.current):
            if evidence > 0:
                self.current = Excursion({period: count}, evidence, evidence, period, count)
            return
        current.add(period, count, evidence)
        if current.level <= max(0, current.peak - design.limit):
            self.ended += [current] if current.peak >= design.likely else []
            self.current = None

    def is_alarmed(self, design: Design) -> bool:
        return self.current is not None and self.current.peak >= design.limit

    def alarms(self, design: Design) -> list[Excursion]:
        return self.reaching(design.limit)

    def reaching(self, evidence: float) -> list[Excursion]:
        return [one for one in (*self.ended, self.current) if one and one.peak >= evidence]

    def counts(self) -> dict[int, Count]:
        kept = filter(None, (*self.ended, self.current))
        return {period: count for one in kept for period, count in one.counts.items()}

    def correct(self, corrected: Mapping[int, Count], design: Design) -> None:
        """Run again with these counts, which have more labels than before.

        Periods that are not kept were sound, and so still are.
        """
        counts = self.counts()
        if not counts.keys().isdisjoint(corrected):
            self.ended, self.current = [], None
            for period, count in counts.items():
                self.add(period, corrected.get(period, count), design)

    def forget(self, *, ended_before: int, final_before: int) -> None:
        """Drop the falls that ended before one period. Those before the other never change."""
        self.ended = [one for one in self.ended if one.last >= ended_before]
        if self.current and self.current.last < ended_before:
            self.current = None
        for one in filter(None, (*self.ended, self.current)):
            one.merge_before(final_before)
