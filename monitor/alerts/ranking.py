"""The alerts that hold a model's labelled panes against its own past."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

import numpy as np

from monitor.alerts import summaries
from monitor.alerts.alarms import Alarms, Test
from monitor.alerts.baseline import Baseline, Period, PeriodSums
from monitor.alerts.drops import DROPS, bars_for, large_loss, size_of_drop, small_loss
from monitor.alerts.estimate import Calibrator
from monitor.alerts.kinds import Finding, Kind
from monitor.alerts.observation import (
    AUC,
    CALIBRATION,
    GAUC,
    KEYS,
    REPEATS,
    Observation,
    has_enough,
)
from monitor.alerts.scan import Scan
from monitor.alerts.sequential import USUAL_INTERVAL, ExponentialHistogram
from monitor.alerts.standardization import mix_effect, mix_of
from monitor.alerts.sums import EXCUSED, MIX, WEIGHT, zero_if_undefined
from monitor.alerts.track import FEWEST_PERIODS, Track
from monitor.alerts.traffic import excusable, follow_traffic
from monitor.columns.compiled import Floats
from monitor.config.alerts import AlertSettings, DropRule
from monitor.config.monitors import Monitor
from monitor.measures.measured import Measured
from monitor.measures.sketch import Classes
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope

_NORMAL_ERROR = 0.06  # a mean of values in [0, 1] with a larger error rests on too few of them
_OWN_PERIODS = 24  # after which a new model is compared with its predecessors
_BETTER_CALIBRATED = 0.1  # nearer to 1, by the log of the ratio


@dataclass
class RankingTrack(Track):
    """The `anchor` is an earlier baseline, which a slow decay cannot drag along."""

    # A ranking measure is expected to wander by about 0.003, and the rates by 4%.
    PRIOR: ClassVar[Floats] = np.where(np.isin(range(len(KEYS)), [*DROPS.values()]), 0.004, 0.04)

    anchor: list[Period] = field(default_factory=list)
    floors: Alarms = field(default_factory=Alarms)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._anchored: tuple[Baseline, Floats] | None = None
        self._calibrated: tuple[object, Calibrator | None] = None, None

    def judge(
        self,
        end: int,
        monitor: Monitor,
        pane: Observation,
        onsets: Mapping[Scope, int],
        finish: Callable[[PeriodSums], PeriodSums],
    ) -> Scan:
        """Test a pane, and then learn it. `onsets` are when the model was seen to break."""
        baseline, scopes = self.baseline(monitor), pane.sums.scopes
        sums, kept = pane.sums.values, np.ones_like(pane.sums.values[WEIGHT])
        if baseline:
            usual, effect, kept, dimension = mix_of(baseline, pane)
            kept[: REPEATS + 1] = 1
            sums[MIX], sums[EXCUSED] = sums[WEIGHT] * effect, sums[WEIGHT] * (1 - usual)
        # A surge is other traffic than the baseline knew, so its rows are no evidence.
        evidence = np.concatenate([sums, pane.shifts * sums[WEIGHT]]) * kept
        scan = self.scan(end, monitor, scopes, evidence, borrows=np.arange(len(KEYS)) <= AUC)

        follow = partial(
            self.alarms.follow, scan=scan, settings=monitor.alerts, window=monitor.shortest
        )
        follow(self._inversion(scan, monitor.alerts))
        inverted = self.alarms.scopes(Kind.AUC_INVERTED)
        for kind, scope in list(self.alarms.on):
            if kind is not Kind.AUC_INVERTED and {scope, OVERALL} & {*inverted}:
                del self.alarms.on[kind, scope]
        if baseline and OVERALL not in inverted:
            for kind in DROPS:
                follow(self._drop(kind, scan, onsets, monitor.alerts))
            follow(self._calibration(scan, monitor.alerts))
            self._follow_divergence(scan, monitor)
            follow_traffic(self.alarms, scan, effect[AUC, 0], dimension, monitor)
        if baseline:  # periods are compared with each other, so their mixes need one origin
            sums[MIX] += sums[WEIGHT] * baseline.on(baseline.mix, scopes, 0)
        self.learn(end, monitor, pane.sums, pane.table, finish)
        if not self.current:
            self._review_the_baseline(monitor)
        return scan

    def follow_floors(self, end: int, monitor: Monitor, window: Measured) -> None:
        """A floor needs no baseline, and is for a whole window."""
        settings = monitor.alerts
        for kind, measure in DROPS.items():
            rule, estimate = settings.rule(kind), window.estimates.get(KEYS[measure])
            floor, finding = rule.floor if isinstance(rule, DropRule) else None, None
            value, error = (estimate.value[0], estimate.error[0]) if estimate else (np.nan, np.nan)
            if floor and value + 2 * error < floor and has_enough(window, settings):
                text = f"{KEYS[measure].upper()} is {value:.3f}, below the floor of {floor:g}"
                finding = Finding(kind, OVERALL, float(value), floor, end - monitor.shortest, text)
            self.floors.latch(
                (kind, OVERALL), end, settings, finding, good=not floor or value >= floor
            )

    def calibrator(self) -> Calibrator | None:
        """From the model's own healthy periods, as another's scores may be on another scale."""
        own = [one.data for one in self.periods if one.healthy and one.model == self.model]
        if len(own) >= FEWEST_PERIODS and own != self._calibrated[0]:
            classes = [Classes(*sketches) for one in own if (sketches := one.value.sketches)]
            self._calibrated = own, Calibrator(classes) if classes else None
        return self._calibrated[1]

    def accept(self, now: int) -> None:
        super().accept(now)
        self.anchor, self.floors = [], Alarms()

    def centre(self, baseline: Baseline) -> Floats:
        """With the AUC that all traffic has lost since the anchor put back."""
        if not self._anchored or self._anchored[0] is not baseline:
            centre = baseline.centre.copy()
            centre[AUC, ALL_TRAFFIC] += max(0, self._decay(baseline))
            self._anchored = baseline, centre
        return self._anchored[1]

    def _decay(self, baseline: Baseline) -> float:
        if not self.anchor or self.anchor == baseline.periods:
            return 0
        anchor = Baseline(self.anchor, self.PRIOR)
        usual = np.isfinite(anchor.on(anchor.centre[AUC], baseline.table.scopes))
        mix = mix_effect(anchor.table, baseline.table, usual.astype(np.float64)).effect
        lost = anchor.centre[AUC, 0] + mix[AUC, 0] - baseline.centre[AUC, 0]
        return float(zero_if_undefined(lost))

    def _review_the_baseline(self, monitor: Monitor) -> None:
        """The anchor is the first week, until a later one is clearly better. Likewise a model keeps
        its predecessors' periods, or retraining would hide a decay, until it is clearly better.
        """
        if not (baseline := self.baseline(monitor)):
            return
        small = float(small_loss(baseline.centre[AUC, ALL_TRAFFIC]))
        own = [one for one in self.periods if one.model == self.model and one.healthy]
        if len(own) == _OWN_PERIODS and baseline.periods[0].model != self.model:
            ours, theirs = (of[:, 0] for of in (Baseline(own, self.PRIOR).centre, baseline.centre))
            nearer = abs(np.log(theirs[CALIBRATION])) - abs(np.log(ours[CALIBRATION]))
            gain = ours[AUC] - theirs[AUC]
            if gain > 2 * small or (nearer > _BETTER_CALIBRATED and gain > -small):
                self.periods, self.anchor, self.recent = own, [], ExponentialHistogram()
                return
        is_growing = not self.anchor or self.anchor[0].start == baseline.periods[0].start
        is_held = len(self.anchor) >= _OWN_PERIODS and (Kind.AUC_DROP, OVERALL) in self.alarms.on
        if (is_growing and not is_held) or self._decay(baseline) < -small:
            self.anchor, self._anchored = list(baseline.periods), None

    def _inversion(self, scan: Scan, settings: AlertSettings) -> Test:
        """It needs no baseline: without skill, AUC's variance is 1 / (12 x its weight)."""
        kind, weight = Kind.AUC_INVERTED, scan.weight[:, AUC]
        drop = np.where(weight >= settings.min_positives, 0.5 - scan.value[:, AUC], np.nan)
        error = np.sqrt(np.maximum(scan.jackknife[:, AUC], 1 / (12 * weight)))

        def vetoed(span: int, at: int) -> bool:
            """Flipped segments are named in one dimension, and only if not all traffic is."""
            flipped = self.alarms.scopes(kind)
            return any(scope.dimension != scan.scopes[at].dimension for scope in flipped)

        least, sure = settings.min_size(kind, 0.05), scan.thresholds(AUC) * error
        return Test(kind, AUC, drop, error, least, sure, partial(summaries.inverted, scan), vetoed)

    def _drop(
        self, kind: Kind, scan: Scan, onsets: Mapping[Scope, int], settings: AlertSettings
    ) -> Test:
        measure = DROPS[kind]
        least, sure, urgent = bars_for(measure, settings.rule(kind), scan, onsets)
        enough = scan.weight[:, measure] >= settings.min_positives
        enough &= scan.sampling[:, measure] < _NORMAL_ERROR
        drop = np.where(enough, -scan.residual[:, measure] - excusable(scan, measure), np.nan)
        describe = partial(summaries.dropped, kind, measure, scan)
        vetoed = partial(self.is_accounted_for, kind, measure, scan, sure)
        size = partial(size_of_drop, measure, scan, drop > urgent)
        error, large = scan.error[:, measure], large_loss(measure, scan.centre[:, measure])
        return Test(kind, measure, drop, error, least, sure, describe, vetoed, size, large)

    def _calibration(self, scan: Scan, settings: AlertSettings) -> Test:
        kind, value = Kind.CALIBRATION_DRIFT, scan.value[:, CALIBRATION]
        expected = value - scan.residual[:, CALIBRATION]
        drop = np.abs(np.log(value / expected))
        if scan.baseline.periods[0].model != self.model:  # a successor may be nearer to 1
            allowed = np.abs(np.log(expected)) * ((value > 1) == (expected > 1))
            drop = np.minimum(drop, np.abs(np.log(value)) - allowed)
        drop[(scan.weight[:, AUC] < settings.min_positives) | np.isinf(drop)] = np.nan
        z = scan.thresholds(CALIBRATION, 2 * USUAL_INTERVAL)  # it has two sides
        least, error = math.log1p(settings.min_size(kind, 0.15)), scan.error[:, CALIBRATION]
        vetoed = partial(self.is_accounted_for, kind, CALIBRATION, scan, z * error)
        error, describe = error / np.fmin(value, expected), partial(summaries.miscalibrated, scan)
        return Test(kind, CALIBRATION, drop, error, least, z * error, describe, vetoed)

    def _follow_divergence(self, scan: Scan, monitor: Monitor) -> None:
        """A drop in GAUC that AUC does not share."""
        kind, finding, good = Kind.GAUC_DIVERGENCE, None, True
        if alarm := self.alarms.on.get((Kind.GAUC_DROP, OVERALL)):
            span = scan.covering(alarm.finding.since, monitor.shortest, GAUC, 0, alarm.weight)
            auc, gauc = -scan.residual[span, [AUC, GAUC], ALL_TRAFFIC]
            errors, least = scan.error[span, [AUC, GAUC], 0], monitor.alerts.min_size(kind, 0)
            # AUC must be surely better than an ordinary drop would leave it.
            holds = auc < min(errors[0], gauc / 2 - 2 * errors[0])
            if holds and gauc > max(least, 3 * errors[1]):
                finding = summaries.diverged(scan, span)
            good = auc > max(3 * errors[0], gauc / 2)
        self.alarms.latch((kind, OVERALL), scan.end, monitor.alerts, finding, good=bool(good))
