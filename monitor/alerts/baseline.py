"""What is usual for a model: a random-effects model of its healthy hours, and their seasonality."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.alerts.observation import GAUC, CrossTable
from monitor.alerts.sums import (
    CHANNELS,
    COUNT,
    MIX,
    SQUARES,
    TOTAL,
    VARIANCE,
    VOLUME,
    WEIGHT,
    Scopes,
    Sums,
    aligned,
    zero_if_undefined,
)
from monitor.blocks import Block
from monitor.columns.compiled import Floats
from monitor.measures.sketch import Sketch
from monitor.times import DAY, HOUR, WEEK
from monitor.windows.rows import OVERALL, Scope

PERSISTENCE = 4  # periods, for which a healthy measure is taken to stay as high or low as it is
_PRIOR_PERIODS = 3  # what the prior on the wander is worth
_OUTLIER = 3  # standard deviations
_MEDIAN_SQUARE = 0.455  # of a standard normal variable
_FIRST_DIP = 2 / 3  # what a dip counts for that has come only once
_HIGH = 0.9  # the quantile of the periods that counts as a usual high


def period_length(step: int) -> int:
    return math.ceil(HOUR / step) * step


@dataclass(frozen=True)
class PeriodSums:
    """Of a period's panes. `windows`, by length, and `sketches` are of windows that end with it."""

    sums: Sums
    table: CrossTable | None
    windows: dict[int, Sums]
    sketches: list[Sketch]


@dataclass(frozen=True)
class Period:
    """An hour, or a pane if that is longer. `alerting` has the measures and scopes that had an
    alert in it; if the period is not `healthy`, nothing is learned from it.
    """

    start: int
    end: int
    model: str
    panes: int
    healthy: bool
    alerting: tuple[tuple[int, Scope], ...]
    data: Block[PeriodSums]


class Baseline:
    """Arrays by [measure, scope], NaN where nothing is known.

    A mean of weight w varies around `centre` by `dispersion / w`, from sampling, and by `wander`,
    the variance between periods (DerSimonian and Laird's estimate, winsorized). `prior` is each
    measure's wander until the periods say otherwise: a standard deviation over its centre.
    `mix` is what the periods' own mix adds to the centre, beside that of the first baseline.
    """

    @np.errstate(all="ignore")
    def __init__(self, periods: Sequence[Period], prior: Floats) -> None:
        self.periods, self.data = periods, [period.data.value for period in periods]
        self.scopes = Sums.pool([one.sums for one in self.data]).scopes
        self._windows: dict[int, Floats] = {}
        sums = np.array([self._without_alerts(one, one.data.value.sums) for one in periods])
        total, weights = sums.sum(0), sums[:, WEIGHT]
        self.weight: Floats = total[WEIGHT]
        self.centre: Floats = total[TOTAL] / self.weight
        self.mix: Floats = zero_if_undefined(total[MIX] / self.weight)

        scatter = total[SQUARES] - zero_if_undefined(sums[:, TOTAL] ** 2 / weights).sum(0)
        counts = np.count_nonzero(weights, 0)
        within = zero_if_undefined(scatter / (total[COUNT] - counts))
        self.dispersion: Floats = np.maximum(within, total[VARIANCE] / total[COUNT])
        deviations = (sums[:, TOTAL] - sums[:, MIX]) / weights
        deviations -= self.centre - self.mix
        guess = (prior[:, None] * self.centre) ** 2
        sampling = self.dispersion / weights
        seen = _between(deviations**2 * counts / (counts - 1), sampling, guess)
        # A period tells of the wander only so far as its sampling error does not drown that.
        told = zero_if_undefined((1 + sampling / np.fmax(seen, guess)) ** -2).sum(0)
        self.wander: Floats = (seen * told + guess * _PRIOR_PERIODS) / (told + _PRIOR_PERIODS)

        rows, high = weights[:, VOLUME], math.ceil(_HIGH * (len(periods) - 1))
        self.share: Floats = self.weight[VOLUME] / self.weight[VOLUME, 0]
        self.high_share: Floats = np.sort(rows / rows[:, :1], 0)[high]
        self.high_rows = float(np.sort(rows[:, 0] / [one.panes for one in periods])[high])
        mixes = sums[:, MIX, :, 0] / weights[..., 0]
        self.typical_mix: Floats = _median(np.abs(mixes - _median(mixes)))

    @cached_property
    def table(self) -> CrossTable:
        return CrossTable.pool([one.table for one in self.data if one.table])

    def of_windows(self, length: int, step: int) -> Floats:
        """The centres for whole windows. GAUC depends on their length, and AUC a little."""
        if length not in self._windows:
            sums = [
                self._without_alerts(period, one.windows[length])
                for period, one in zip(self.periods, self.data, strict=True)
                if length in one.windows
            ]
            centre = self.centre.copy()
            centre[GAUC] = centre[GAUC] if length == step else np.nan
            if sums:
                found = np.divide(*np.sum(sums, 0)[[TOTAL, WEIGHT]])
                centre = np.where(np.isnan(found), centre, found)
            self._windows[length] = centre
        return self._windows[length].copy()

    def overlap(self, scope: Scope, other: Scope) -> float:
        """The share of a scope's rows that are in another. Without tables, at most."""
        if not self.data[-1].table:
            own, theirs = self.on(self.share, (scope, other), 0)
            return float(min(1, theirs / own))
        rows = self.table.on((OVERALL, scope, other))[VOLUME, 0, 1]
        return float(zero_if_undefined(rows[2] / rows[0]))

    def on(self, values: Floats, scopes: Scopes, fill: float = np.nan) -> Floats:
        return aligned(values, self.scopes, scopes, fill)

    def _without_alerts(self, period: Period, sums: Sums) -> Floats:
        values = sums.on(self.scopes).copy()
        for measure, scope in period.alerting:
            values[:, measure, [scope in (OVERALL, one) for one in self.scopes]] = 0
        return values


def _between(squares: Floats, sampling: Floats, guess: Floats) -> Floats:
    """The variance that squared deviations by [period, ...] have beyond their sampling."""
    expected = sampling + guess
    scale = np.fmax(1, _median(squares / expected) / _MEDIAN_SQUARE)
    excess = np.minimum(squares, _OUTLIER**2 * scale * expected) - sampling
    weights = zero_if_undefined(excess * 0 + expected**-2)
    mean = (weights * zero_if_undefined(excess)).sum(0) / weights.sum(0)
    return zero_if_undefined(mean).clip(min=0)


def _median(values: Floats) -> Floats:
    """Along the first axis, without NaN. NumPy's own is slow on many short columns."""
    middle = np.count_nonzero(~np.isnan(values), 0) // 2
    found: Floats = np.take_along_axis(np.sort(values, 0), middle[None], 0)[0]
    return found


def seasonal_dip(
    periods: Sequence[Period], measure: int, scope: Scope, sign: float, start: int, end: int
) -> float:
    """How far `sign` times a measure fell at this time on both of the last two days, or weeks.

    A dip is measured against half a cycle away, so that a lasting drop is never one. In the
    first cycle there is only one to go by, which counts in part if it raised no alert.
    """

    def during(start: int, end: int) -> list[Period]:
        return [one for one in periods if one.start < end and start < one.end]

    def level(start: int, end: int) -> float:
        parts = [one.data.value.sums.on((OVERALL, scope)) for one in during(start, end)]
        sums = sum((part[:, measure, 1] for part in parts), np.zeros(CHANNELS))
        return float(sign * (sums[TOTAL] - sums[MIX]) / sums[WEIGHT])

    def dip(cycle: int, lag: int) -> float:
        at, until = start - lag, end - lag
        away = -cycle // 2 if at - cycle // 2 >= periods[0].start else cycle // 2
        return level(at + away, until + away) - level(at, until)

    def repeated_dip(cycle: int, lag: int) -> float:
        is_first = end - lag - cycle <= periods[0].start
        if is_first and not any(one.alerting for one in during(start - lag, end - lag)):
            return _FIRST_DIP * dip(cycle, lag)
        return float(np.min([dip(cycle, lag), dip(cycle, lag + cycle)]))

    # A dip that has only just begun filled little of its period, so the next one is tried too.
    period = periods[-1].end - periods[-1].start
    cycles = [cycle for cycle in (DAY, WEEK) if end - start <= cycle // 2]
    dips = [repeated_dip(cycle, cycle - by) for cycle in cycles for by in (0, period)]
    return float(zero_if_undefined(np.array(dips)).max(initial=0))
