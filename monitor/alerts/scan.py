"""The recent panes beside their baseline, over every span that ends now."""

import numpy as np

from monitor.alerts.baseline import PERSISTENCE, Baseline, period_length
from monitor.alerts.sequential import USUAL_INTERVAL, ExponentialHistogram, scan_threshold
from monitor.alerts.sums import (
    CENTRE,
    CHANNELS,
    EXCUSED,
    MIX,
    TOTAL,
    VOLUME,
    WEIGHT,
    Scopes,
    membership,
    zero_if_undefined,
)
from monitor.columns.compiled import Floats
from monitor.times import DAY, format_duration, format_time

_CONTRAST = 4  # standard deviations between a segment and the rest
_DOUBT_OF_THE_MIX = 0.1  # it is right to first order only


class Scan:
    """Arrays by [span, measure, scope], shortest span first; NaN where a span has no weight.

    `value = centre + mix + residual`. `error` is a healthy residual's standard deviation: from
    `sampling`, the wander, and the baseline's own error. Sampling is as the baseline had it, or
    as the jackknife over users has it now, if that is more.
    """

    def __init__(
        self, recent: ExponentialHistogram, scopes: Scopes, baseline: Baseline | None, step: int
    ) -> None:
        self.scopes, self.step, self.end = scopes, step, recent.buckets[-1].end
        self.period, self._baseline = period_length(step), baseline
        self.starts, all_sums = recent.spans(scopes)
        self.lengths = self.end - self.starts
        sums, groups = all_sums[:, :CHANNELS].astype(np.float64), all_sums[:, CHANNELS:]
        self.weight: Floats = sums[:, WEIGHT]
        self.value, self.centre, self.mix, self.excused = (
            sums[:, channel] / self.weight for channel in (TOTAL, CENTRE, MIX, EXCUSED)
        )
        self.residual: Floats = self.value - self.centre - self.mix
        self.share: Floats = self.weight[:, VOLUME] / self.weight[:, VOLUME, :1]
        self.jackknife: Floats = np.einsum("sgmc,sgmc->smc", groups, groups) / self.weight**2
        self.usual = self.wander = of_centre = np.zeros_like(self.weight)
        if baseline:

            def known(values: Floats) -> Floats:
                """A scope that the baseline lacks is taken to vary as all traffic does."""
                found = baseline.on(values, scopes)
                return zero_if_undefined(np.where(np.isnan(found), values[:, :1], found))

            self.usual = known(baseline.dispersion) / self.weight
            of_centre = known(baseline.dispersion / baseline.weight)
            lasting = np.minimum(1, PERSISTENCE * self.period / self.lengths)[:, None, None]
            lasting += min(1, PERSISTENCE / len(baseline.periods))
            self.wander = known(baseline.wander) * lasting
        self.sampling: Floats = np.sqrt(np.maximum(self.jackknife, self.usual))
        self.doubt: Floats = _DOUBT_OF_THE_MIX * self.mix
        self.error: Floats = np.sqrt(self.sampling**2 + self.wander + of_centre + self.doubt**2)

    @property
    def baseline(self) -> Baseline:
        """Only the test for an inversion runs without one."""
        assert self._baseline
        return self._baseline

    def thresholds(self, measure: int, interval: int = USUAL_INTERVAL, segments: int = 0) -> Floats:
        """[span, scope], in multiples of `error`. So many `segments`, or else all of them, share
        one rate of false alarms.
        """
        tests = np.full(len(self.scopes), segments or len(self.scopes) - 1)
        tests[0], fresh = 1, (self.sampling[:, measure] / self.error[:, measure]) ** 2
        return scan_threshold(self.lengths[:, None], self.step, fresh, tests, interval)

    def within(self, length: int) -> int:
        """The longest span that is no longer than `length`, or else the shortest."""
        return max(0, int(np.searchsorted(self.lengths, length, "right")) - 1)

    def covering(self, since: int, length: int, measure: int, at: int, weight: float) -> int:
        """The span that shows how trouble that began at `since` stands now: one of about `length`,
        or as long as it takes to gather `weight`.
        """
        recent = (self.lengths <= length) | (self.weight[:, measure, at] <= weight)
        return max(0, int(np.count_nonzero(recent & (self.starts >= since))) - 1)

    def stands_out(self, measure: int, span: int, at: int, sure: float) -> bool:
        """Whether a segment moved twice as far as the rest of its dimension, and `sure` further."""
        residuals, member = self.residual[span, measure], membership(self.scopes)
        weights = member @ member[at] * self.weight[span, measure]
        weights[at] = 0
        theirs = weights @ zero_if_undefined(residuals) / weights.sum()
        size, error = abs(residuals[at]), self.error[span, measure, at]
        beyond = size - np.maximum(theirs * np.sign(residuals[at]), 0)
        contrast = error * np.sqrt(1 + self.weight[span, measure, at] / weights.sum())
        return bool(beyond > max(size / 2, sure, _CONTRAST * contrast))

    def when(self, span: int) -> str:
        """Such as "in the 25m to 14:25 UTC"."""
        time = format_time(self.end)
        end = f"{time[11:19].removesuffix(':00')} UTC" if self.step < DAY else time[:10]
        return f"in the {format_duration(int(self.lengths[span]))} to {end}"
