"""Holes in label time: stretches in which impressions went on, and next to no label was stamped."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Floats, Ints
from monitor.config.monitors import Monitor
from monitor.join.delays import Delays
from monitor.labels.counting import bin_width
from monitor.labels.cusum import DISPERSION, YEAR, Count, Cusum, Design, Excursion
from monitor.labels.rates import MovingSums
from monitor.times import DAY, FAR_AHEAD, LONG_AGO, WEEK

_TRICKLE = 0.1  # of the expected labels; slower labels or a sale's end leave more
_MOST_SURGE = 10  # beyond so many times the recent traffic, more labels are expected after all
_FEWEST_BINS = _FEWEST_LABELS = 30  # for a rate to rest on
_DOUBTFUL_SILENCE = 10  # expected labels, which all fail to come once in 150 times
_TELLING_ROWS = 1000  # without any label, while no rate is known
_HABIT_HOLES, _HABIT_SHARE = 3, 0.2  # of the time: weekends alone take 0.29


class Hole(NamedTuple):
    """Labels with `start <= time < end` are missing. `expected` is 0 where no rate is known.

    One that is not `significant` is enough to keep rows back, but not to raise an alert.
    """

    start: int
    end: int
    expected: float
    observed: float
    significant: bool = True


@dataclass
class Histogram:
    """The bins that have events, in order, and their counts."""

    numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def add(self, more: Mapping[int, int]) -> None:
        if more:
            self.numbers, places = np.unique(np.append(self.numbers, [*more]), return_inverse=True)
            self.counts = np.bincount(places, np.append(self.counts, [*more.values()])).astype(
                np.int64
            )

    def between(self, first: int = LONG_AGO, until: int = FAR_AHEAD) -> "Histogram":
        part = slice(*self.numbers.searchsorted((first, until)))
        return Histogram(self.numbers[part], self.counts[part])

    def as_dict(self) -> dict[int, int]:
        return dict(zip(self.numbers.tolist(), self.counts.tolist(), strict=True))


@dataclass
class LabelFlow:
    """Holds each bin's labels against the recent ratio of labels to impressions.

    Both are counted as they arrive, with repeats and orphans. `labels` has the bins from
    `judged_until` on, and `impressions` also those of a wait before. `lead` counts the rows before
    the first label, as `expected`, and `first_label` is that label's bin.
    """

    impressions: Histogram = field(default_factory=Histogram)
    labels: Histogram = field(default_factory=Histogram)
    judged_until: int = LONG_AGO
    lead: Count | None = None
    first_label: int | None = None
    recent: MovingSums = field(default_factory=MovingSums)
    cusum: Cusum = field(default_factory=Cusum)

    def advance(self, until: int, oldest: int, delays: Delays, monitor: Monitor) -> None:
        """Judge the bins that end by the time `until`. Labels before `oldest` no longer matter."""
        width, design = bin_width(monitor), _design(monitor)
        self._backfill(design)
        until = max(self.judged_until, until // width)
        stamped = self.labels.between(until=until).as_dict()
        for number, rows in self._exposure(self.judged_until, until, delays, width).items():
            labels = stamped.get(number, 0)
            self.lead = self.lead or Count(number, 0, 0)
            if self.first_label is None and not labels:
                self.lead = self.lead.plus(Count(number, rows, 0))
                continue
            self.first_label = number if self.first_label is None else self.first_label
            expected = self.recent.ratio * _without_surge(rows, self.recent)
            self.cusum.add(number, Count(number, expected, labels), design)
            if not self.cusum.is_alarmed(design):
                self.recent.add(labels, rows, _FEWEST_BINS)
        self.judged_until, self.labels = until, self.labels.between(until)
        self.impressions = self.impressions.between(until - monitor.wait // width - 1)
        # Old holes are kept to show a habit.
        self.cusum.forget(
            ended_before=(oldest - 3 * WEEK) // width, final_before=oldest // width - 1
        )

    def holes(self, monitor: Monitor, *, likely: bool = False) -> list[Hole]:
        """Those in the bins that have been judged, but for the pauses that are usual."""
        width, design = bin_width(monitor), _design(monitor)
        if not (lead := self.lead):
            return []
        falls = self.cusum.reaching(design.likely if likely else design.limit)
        found = [_hole(one, width) for one in falls]
        if self._starts_late(lead, monitor):
            end = self.judged_until if self.first_label is None else self.first_label
            found.append(
                Hole(lead.first * width, end * width, lead.expected * self.recent.ratio, 0)
            )
        watched = min(max((self.judged_until - lead.first) * width, DAY), 3 * WEEK)
        silent = sum(hole.end - hole.start for hole in found)
        if len(found) >= _HABIT_HOLES and silent > _HABIT_SHARE * watched:
            return []
        pause = monitor.labels.expected_every if monitor.labels else 0
        return [hole for hole in found if hole.end - hole.start > pause]

    def likely_missing(self, start: int, end: int, monitor: Monitor) -> float:
        """The labels that should have been stamped between these times, in likely holes."""
        return sum(
            (hole.expected - hole.observed) * overlap / (hole.end - hole.start)
            for hole in (self.holes(monitor, likely=True) if self.cusum else ())
            if (overlap := min(hole.end, end) - max(hole.start, start)) > 0
        )

    def stall(self, until: int, delays: Delays, monitor: Monitor) -> Hole | None:
        """The silence from the newest label to the time `until`, unless known to be usual."""
        width, recent = bin_width(monitor), self.recent
        stamped = self.labels.between(until=until // width)
        first = int(stamped.numbers.max(initial=self.judged_until - 1)) + 1
        if not (exposure := self._exposure(first, until // width, delays, width)):
            return None
        if not recent.labels:  # none has been judged yet
            before = self._exposure(self.judged_until, first, delays, width)
            labels = int(stamped.counts[np.isin(stamped.numbers, [*before])].sum())
            recent = MovingSums(labels, sum(before.values()), len(before))
        rows = sum(_without_surge(one, recent) for one in exposure.values())
        expected = rows * recent.ratio
        if recent.ratio and expected < _DOUBTFUL_SILENCE:
            return None
        significant = _is_telling(rows, recent, monitor) if recent.ratio else rows >= _TELLING_ROWS
        return Hole(min(exposure) * width, until, expected, 0, significant)

    def rows_since(self, time: int, monitor: Monitor) -> int:
        return int(self.impressions.between(time // bin_width(monitor)).counts.sum())

    def share_without_impressions(self, pane: int, monitor: Monitor) -> float:
        """Of the bins within a pane that is about to be judged."""
        width = bin_width(monitor)
        first, until = -(-pane * monitor.step // width), (pane + 1) * monitor.step // width
        bins = until - first
        return 1 - len(self.impressions.between(first, until).counts) / bins if bins > 0 else 0.0

    def adopt(self, monitor: Monitor) -> None:
        """Take the newest hole to be none, and learn the ratio afresh."""
        if self.cusum.current:
            self.cusum.current, self.recent = None, MovingSums()
        else:
            self.cusum.ended = self.cusum.alarms(_design(monitor))[:-1]

    def _starts_late(self, lead: Count, monitor: Monitor) -> bool:
        """Whether the first label came over a wait after the first impression, and not by chance.

        Until enough labels have been judged, it goes by how densely they follow in time.
        """
        known = [at for at in (self.first_label, *self.labels.numbers[:1]) if at is not None]
        silent = min(known, default=self.judged_until) - lead.first
        if silent * bin_width(monitor) <= monitor.wait:
            return False
        if self.recent.labels >= _FEWEST_LABELS:
            return _is_telling(lead.expected, self.recent, monitor)
        if (later := self.recent.labels + int(self.labels.counts.sum()) - 1) < 1:
            return self.first_label is None and lead.expected >= _TELLING_ROWS
        span = int(self.labels.numbers.max(initial=self.judged_until)) - min(known) + 1
        is_dense = _is_telling(silent, MovingSums(later, span), monitor)
        return is_dense and lead.expected >= _FEWEST_LABELS

    def _backfill(self, design: Design) -> None:
        if len(self.labels.numbers) and self.labels.numbers[0] < self.judged_until:
            late = self.labels.between(until=self.judged_until).as_dict()
            counts = self.cusum.counts()
            corrected = {
                at: counts[at].plus(Count(at, 0, late[at])) for at in late.keys() & counts.keys()
            }
            self.cusum.correct(corrected, design)
            if self.lead and (filled := [at for at in late if at >= self.lead.first]):
                self.first_label = min(*filled, self.first_label or FAR_AHEAD)

    def _exposure(self, first: int, until: int, delays: Delays, width: int) -> dict[int, float]:
        """By bin, the impressions whose labels are due in it: their convolution with the delays.

        It is at most the bin's own impressions, because a site that is down gets no clicks either.
        """
        known = self.impressions.between(until=until)
        wanted = known.between(first)
        if not len(wanted.numbers):
            return {}
        # The impressions so far, as a function of the time in bins.
        edges = (known.numbers[:, None] - known.numbers[-1] + (0, 1)).ravel()
        totals = (known.counts[:, None] * (0, 1)).cumsum()
        bounds, shares = distribution(delays)
        middles = wanted.numbers[:, None] - known.numbers[-1] + 0.5
        shown = np.interp(middles - bounds / width, edges, totals)
        density = (shares[1:] - shares[:-1]) * width / (bounds[1:] - bounds[:-1])
        due = (shown[:, :-1] - shown[:, 1:]) @ density
        exposure = np.minimum(due, wanted.counts)
        return dict(zip(wanted.numbers.tolist(), exposure.tolist(), strict=True))


def _without_surge(rows: float, recent: MovingSums) -> float:
    lately = recent.rows / recent.periods if recent.periods else rows
    return min(rows, max(lately, rows / _MOST_SURGE))


def _is_telling(rows: float, known: MovingSums, monitor: Monitor) -> bool:
    """Whether so many rows cannot all go without labels by chance.

    The logarithm makes it the exact binomial test, which allows for a rate from few labels.
    """
    design, expected = _design(monitor), known.labels * math.log1p(rows / max(known.rows, 1))
    return design.evidence(expected, 0) >= design.limit


def lost_shares(start: int, end: int, panes: Ints, delays: Delays, step: int) -> Floats:
    """The share of each pane's labels that were due between these times."""
    times, spread = (panes[:, None] + np.linspace(0.025, 0.975, 20)) * step, distribution(delays)
    lost: Floats = (np.interp(end - times, *spread) - np.interp(start - times, *spread)).mean(1)
    return lost


def _design(monitor: Monitor) -> Design:
    return Design.of(_TRICKLE, bin_width(monitor), YEAR)


def distribution(delays: Delays) -> tuple[Floats, Floats]:
    """Delays, and the share of labels that take no longer. One more label is spread over all."""
    bounds = np.array([0, *delays.bounds]) + np.arange(len(delays.bounds) + 1) / 1000  # distinct
    taken = np.array([0, *delays.counts]).cumsum()
    return bounds, (taken + bounds / bounds[-1]) / (taken[-1] + 1)


def _hole(excursion: Excursion, width: int) -> Hole:
    """It reaches into the next bin, if that is two standard deviations short."""
    fall, end = excursion.fall, excursion.last + 1
    after = excursion.counts.get(end)
    if after and after.expected - after.observed > 2 * math.sqrt(DISPERSION * after.expected):
        end += 1
    return Hole(fall.first * width, end * width, fall.expected, fall.observed)
