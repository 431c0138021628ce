"""The alerts that hold a model's scores against their own past, and so wait for no label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from monitor.alerts.alarms import Held, Test
from monitor.alerts.baseline import Baseline
from monitor.alerts.estimate import estimated_auc
from monitor.alerts.kinds import Finding, Kind, in_scope
from monitor.alerts.scan import Scan
from monitor.alerts.sums import MOST_SCOPES, VOLUME, Sums, largest, membership, zero_if_undefined
from monitor.alerts.ties import FEWEST_ROWS, TIES, Ties
from monitor.alerts.track import Track
from monitor.columns.compiled import Floats
from monitor.config.monitors import Monitor
from monitor.measures.sketch import PaneScores, Sketch
from monitor.windows.rows import ALL_TRAFFIC, OVERALL

LOGIT_VARIANCE, SCORE_VARIANCE = TIES + 1, TIES + 2

_RISE = 4  # a better model has a wider spread, so a rise must be this much larger than a fall
_KEPT_SCORES = 256
_UNUSUAL_PSI = 3  # times its usual high


@np.errstate(all="ignore")
def score_sums(pane: PaneScores) -> Sums:
    rows, pairs, tied = pane.counts.T.astype(np.float64)
    variances = (pane.moments.T[1::2] - pane.moments.T[::2] ** 2 / rows) / (rows - 1)
    weights = np.array([rows, pairs, rows - 1, rows - 1])
    means = np.array([np.zeros_like(rows), tied / pairs, *variances])
    errors = means * np.sqrt(2 / weights) * [[0], [0], [1], [1]]  # as for a normal distribution
    whole = Sums.of(tuple(pane.scopes), weights, means, errors)
    scopes = largest([(whole.scopes, rows)], MOST_SCOPES)
    return Sums(scopes, whole.on(scopes))


class UsualScores:
    """The baseline's distribution of scores."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        sketches = [sketch for one in baseline.data for sketch in one.sketches]
        self.sketch = Sketch.merge(sketches)
        self._edges = self.sketch.deciles()
        self._shares = self.sketch.shares(self._edges).clip(min=1e-3)
        self.high_psi = float(np.quantile([self.psi(sketch) for sketch in sketches], 0.95))
        self.are_chances = bool(self.sketch.scores[0] >= 0 and self.sketch.scores[-1] <= 1)

    def psi(self, sketch: Sketch) -> float:
        """The population stability index. An empty bin counts as 0.1% full."""
        shares = sketch.shares(self._edges).clip(min=1e-3)
        return float((shares - self._shares) @ np.log(shares / self._shares))


@dataclass
class ScoreTrack(Track):
    # The chance of a tie is expected to wander by a fifth, and the spread by 3% to 5%.
    PRIOR: ClassVar[Floats] = np.array([0, 0.2, 0.06, 0.1])

    def __post_init__(self) -> None:
        super().__post_init__()
        self._usual: UsualScores | None = None

    def usual(self, monitor: Monitor) -> UsualScores | None:
        baseline = self.baseline(monitor)
        if not baseline or not any(one.sketches for one in baseline.data):
            return None
        if not self._usual or self._usual.baseline is not baseline:
            self._usual = UsualScores(baseline)
        return self._usual

    def judge(
        self, end: int, monitor: Monitor, panes: Sequence[PaneScores], window: Sketch
    ) -> None:
        """`panes` are those of the shortest `window`, newest first."""
        sums = score_sums(panes[0])
        if usual := self.usual(monitor):
            borrows = np.arange(len(self.PRIOR)) == VOLUME
            scan = self.scan(end, monitor, sums.scopes, sums.values, borrows)
            self._follow_ties(scan, panes, monitor)
            spread = self._spread(scan, usual, panes, monitor)
            self.alarms.follow(spread, scan, monitor.alerts, monitor.shortest)
            self._follow_drift(end, usual, window, monitor)
        kept = partial(window.thinned, _KEPT_SCORES)
        self.learn(end, monitor, sums, None, lambda of: replace(of, sketches=[kept()]))

    def _spread(
        self, scan: Scan, usual: UsualScores, panes: Sequence[PaneScores], monitor: Monitor
    ) -> Test:
        """A feature that falls to a default takes its share of the scores' variance with it."""
        kind, logit = Kind.SCORE_SPREAD, monitor.score_type == "logit"
        measure = LOGIT_VARIANCE if usual.are_chances and not logit else SCORE_VARIANCE
        value, centre, weight = (of[:, measure] for of in (scan.value, scan.centre, scan.weight))
        has_light_tails = logit or usual.are_chances

        def change(ratio: Floats) -> Floats:
            rise = np.sqrt(ratio) - 1
            return np.where(rise < 0, -rise, has_light_tails * rise / _RISE)

        # What a change in the mix of one dimension does to all traffic is not seen within it.
        drop, member = change(value / centre), membership(scan.scopes)
        now, before = (zero_if_undefined(of * weight) @ member for of in (value, centre))
        drop[:, 0] = np.fmin.reduce(np.column_stack([drop[:, 0], change(now / before)]), 1)
        drop[(weight < FEWEST_ROWS) | ~(centre > 0)] = np.nan

        def describe(span: int, at: int) -> Finding:
            now, before = (float(np.sqrt(of[span, at])) for of in (value, centre))
            scope, what = scan.scopes[at], "logits" if measure == LOGIT_VARIANCE else "values"
            text = f"The scores' spread{in_scope(scope)} {'fell' if now < before else 'rose'} from "
            text += f"{before:.3g} to {now:.3g} {scan.when(span)} (the standard deviation of their "
            text += f"{what}), as when a feature breaks"
            if at == ALL_TRAFFIC and (count := scan.lengths[span] // scan.step) <= len(panes):
                sketches = usual.sketch, Sketch.merge([one.sketch for one in panes[:count]])
                was, newest = (estimated_auc(of, None, logit=logit) for of in sketches)
                if was and newest:
                    text += f". The AUC that they foresee went from {was:.3f} to {newest:.3f}"
            return Finding(kind, scope, now, before, int(scan.starts[span]), text)

        z, error = scan.thresholds(measure), scan.error[:, measure]
        vetoed = partial(self.is_accounted_for, kind, measure, scan, z * error)
        error, least = error / centre / 2, monitor.alerts.min_size(kind, 0.1)
        return Test(kind, measure, drop, error, least, z * error, describe, vetoed)

    def _follow_ties(self, scan: Scan, panes: Sequence[PaneScores], monitor: Monitor) -> None:
        kind, settings = Kind.SCORE_TIES, monitor.alerts
        firing = self.alarms.scopes(kind)
        ties = Ties(scan, panes, settings)
        named = ties.named(firing)
        for at in sorted({*named, *map(scan.scopes.index, firing)}):
            scope, span, finding = scan.scopes[at], int(ties.spans[at]), None
            if at in named and (
                scope in firing or not self.is_seasonal(kind, TIES, scan, span, at)
            ):
                finding = ties.finding(at)
            self.alarms.latch((kind, scope), scan.end, settings, finding, good=bool(ties.good[at]))
            if alarm := self.alarms.on.get((kind, scope)):
                alarm.held = alarm.held or Held(TIES, float(ties.usual[at]))
                self.alarms.spend((Kind.SCORE_SPREAD, OVERALL), scan.end)  # ties distort the spread

    def _follow_drift(self, end: int, usual: UsualScores, window: Sketch, monitor: Monitor) -> None:
        kind, psi, finding = Kind.SCORE_DRIFT, usual.psi(window), None
        bar = max(monitor.alerts.min_size(kind, 0.2), _UNUSUAL_PSI * usual.high_psi)
        if psi > bar and window.weights.sum() >= FEWEST_ROWS:
            text = f"The scores' distribution has changed: PSI is {psi:.2f}"
            text += f", usually under {max(usual.high_psi, 0.01):.2f}"
            finding = Finding(kind, OVERALL, psi, usual.high_psi, end - monitor.shortest, text)
        self.alarms.latch((kind, OVERALL), end, monitor.alerts, finding, good=psi < bar / 2)
