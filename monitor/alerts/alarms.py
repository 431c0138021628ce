"""Turning the tests' verdicts into alerts that neither blink nor linger."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from monitor.alerts.kinds import Alert, Finding, Kind, Size, alert_for
from monitor.alerts.scan import Scan
from monitor.columns.compiled import Flags, Floats
from monitor.columns.events import OTHER
from monitor.config.alerts import AlertSettings
from monitor.times import DAY, LONG_AGO, WEEK
from monitor.windows.rows import ALL_TRAFFIC, OVERALL, Scope

Key = tuple[Kind, Scope]

_BROKEN = Kind.AUC_DROP, Kind.AUC_INVERTED, Kind.SCORE_TIES, Kind.SCORE_SPREAD
_CALM_PANES = 3  # healthy ones, that it takes to end an alarm
_SURE, _RECOVERED = 4, 3  # standard deviations: to a drop's lower bound, and on to recovery


class Held(NamedTuple):
    """While an alarm is on, its measure is not learned, and is held against this `centre`."""

    measure: int
    centre: float


@dataclass
class Alarm:
    """`finding` is the last one that showed the trouble. `detected` and `checked` are the ends
    of the first pane that showed it, and of the last one that had rows to tell. It is `firing`
    once it has lasted for its rule's `for`. `at_least` is the highest lower bound that the drop
    has had, and `weight` the evidence that it took to raise it.
    """

    finding: Finding
    detected: int
    checked: int
    size: Size = Size.USUAL
    held: Held | None = None
    firing: bool = False
    calm: int = 0
    at_least: float = 0.0
    weight: float = 0.0

    @property
    def stops_learning(self) -> bool:
        """A model that is broken for all traffic shows nothing that is usual."""
        return self.finding.kind in _BROKEN and self.finding.scope == OVERALL


class Test(NamedTuple):
    """A scan for one kind of alert, in arrays by [span, scope].

    `drop` is positive for worse, and NaN where there is too little to judge. It matters above
    `least`, and is beyond chance above `sure`. `describe` gets a span and a scope, and `vetoed`
    may rule out raising an alarm there. A drop above `large` is not learned, even while its alarm
    is still small.
    """

    kind: Kind
    measure: int
    drop: Floats
    error: Floats
    least: Floats | float
    sure: Floats
    describe: Callable[[int, int], Finding]
    vetoed: Callable[[int, int], bool]
    size: Callable[[int, int], Size] = lambda span, at: Size.USUAL
    large: Floats | float = np.inf


@dataclass
class Alarms:
    """Panes before `spent_until[kind, scope]` belong to trouble that is over, or was expected.
    An entry for all traffic holds for the segments too.
    """

    on: dict[Key, Alarm] = field(default_factory=dict)
    spent_until: dict[Key, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.on)

    def values(self) -> Iterable[Alarm]:
        return self.on.values()

    def scopes(self, kind: Kind) -> list[Scope]:
        return [scope for of, scope in self.on if of is kind]

    def alerts(self, settings: AlertSettings) -> list[Alert]:
        firing = [alarm for alarm in self.on.values() if alarm.firing]
        enabled = [alarm for alarm in firing if settings.rule(alarm.finding.kind).enabled]
        return [alert_for(alarm.finding, settings, alarm.size) for alarm in enabled]

    def forget(self, start: int, end: int) -> None:
        """An alarm that was raised on these panes may be false."""
        self.on = {
            key: alarm
            for key, alarm in self.on.items()
            if alarm.detected <= start or alarm.finding.since >= end
        }

    def latch(
        self, key: Key, end: int, settings: AlertSettings, finding: Finding | None, *, good: bool
    ) -> None:
        """A threshold with hysteresis: on with a `finding`, and off after a few `good` panes."""
        alarm = self.on.get(key)
        if finding and settings.is_followed(key[0]):
            self._confirm(finding, end, settings).calm = 0
        elif alarm:
            alarm.calm = alarm.calm + 1 if good else 0
            if alarm.calm >= _CALM_PANES or not alarm.firing or not settings.is_followed(key[0]):
                del self.on[key]

    def follow(self, test: Test, scan: Scan, settings: AlertSettings, window: int) -> None:
        """Raise, refresh and end the alarms of one kind. A finding covers about a `window`."""
        kind = test.kind
        if not settings.is_followed(kind):
            self.on = {key: alarm for key, alarm in self.on.items() if key[0] is not kind}
            return
        sure = test.drop > np.maximum(test.least, test.sure)
        for scope in sorted(self.scopes(kind), key=OVERALL.__ne__):
            self._end_if_over(test, scan, scope, sure)
        likelihood = test.drop * np.sqrt(scan.weight[:, test.measure])
        suspects = set(np.flatnonzero(sure.any(0)).tolist())
        suspects |= {scan.scopes.index(scope) for scope in self.scopes(kind)}
        # All traffic, then the strongest segment first, as one alarm may account for another.
        strength = np.where(sure, likelihood, 0).max(0)
        for at in sorted(suspects, key=lambda at: (at != ALL_TRAFFIC, -strength[at], at)):
            scope = scan.scopes[at]
            spans = np.flatnonzero(sure[:, at] & self._unspent(kind, scope, scan))
            likeliest: list[int] = spans[np.argsort(-likelihood[spans, at])].tolist()
            if alarm := self.on.get((kind, scope)):
                self._refresh(alarm, test, scan, at, settings, window)
            elif likeliest and scope.segment != OTHER and not test.vetoed(likeliest[0], at):
                alarm = self._confirm(test.describe(likeliest[0], at), scan.end, settings)
                alarm.size = Size.SMALL
                alarm.weight = float(scan.weight[likeliest[0], test.measure, at])
            else:
                continue
            for span in likeliest:
                self._escalate(alarm, test, scan, span, at, settings)

    def spend(self, key: Key, until: int) -> None:
        """Keep the panes before `until` from raising this alarm."""
        recent = {of: time for of, time in self.spent_until.items() if time > until - 4 * WEEK}
        self.spent_until = recent | {key: max(until, recent.get(key, until))}

    def _unspent(self, kind: Kind, scope: Scope, scan: Scan) -> Flags:
        spent = max(self.spent_until.get((kind, of), LONG_AGO) for of in (scope, OVERALL))
        return scan.starts >= spent

    def _confirm(self, finding: Finding, end: int, settings: AlertSettings) -> Alarm:
        alarm = self.on.setdefault((finding.kind, finding.scope), Alarm(finding, end, end))
        alarm.finding = replace(finding, since=alarm.finding.since)
        alarm.firing |= end - alarm.detected >= (settings.rule(finding.kind).duration or 0)
        return alarm

    def _escalate(
        self, alarm: Alarm, test: Test, scan: Scan, span: int, at: int, settings: AlertSettings
    ) -> None:
        """An alarm grows with any span that surely shows its trouble, and never shrinks."""
        bound = test.drop[span, at] - _SURE * test.error[span, at]
        alarm.at_least = max(alarm.at_least, float(bound))
        size = test.size(span, at)
        is_large = (test.drop > test.large)[span, at]
        if not alarm.held and (is_large or size > Size.SMALL):
            alarm.held = Held(test.measure, float(scan.centre[span, test.measure, at]))
        if size > alarm.size:
            alarm.size = size
            self._confirm(test.describe(span, at), scan.end, settings)

    def _refresh(
        self, alarm: Alarm, test: Test, scan: Scan, at: int, settings: AlertSettings, window: int
    ) -> None:
        """The words change only while the trouble shows, so a fading alert says nothing false."""
        span = scan.covering(alarm.finding.since, window, test.measure, at, alarm.weight)
        if (test.drop > test.least / 2)[span, at]:
            self._confirm(test.describe(span, at), scan.end, settings)

    def _end_if_over(self, test: Test, scan: Scan, scope: Scope, sure: Flags) -> None:
        """It is over once the panes since some time look healthy, and are surely better than the
        drop was at least. With twice the evidence that raised it, they need only be surely better
        than a drop that is still `sure`. A quiet night says nothing. A segment's recovery also ends
        the alarm on all traffic that it was blamed for.
        """
        alarm, at = self.on[test.kind, scope], scan.scopes.index(scope)
        if scan.share[0, at] > 0:
            alarm.checked = scan.end
        drop, weight = test.drop[:, at], scan.weight[:, test.measure, at]
        healthy = np.maximum(test.least / 2, np.minimum(2 * test.error, alarm.at_least / 4))[:, at]
        over = (scan.starts >= alarm.detected) & (scan.lengths >= _CALM_PANES * scan.step)
        over &= drop < healthy
        shown = sure[:, at] & self._unspent(test.kind, scope, scan)
        likeliest = drop[np.where(shown, drop**2 * weight, 0).argmax()] if shown.any() else np.inf
        level = np.where(weight >= 2 * alarm.weight, likeliest, 0)
        # Panes that beat the baseline are lucky, and no better evidence than healthy ones.
        most = np.maximum(drop, 0) + _RECOVERED * test.error[:, at]
        over &= most < np.maximum(level, alarm.at_least)
        if over.any() or scan.end - alarm.checked > max(DAY, _CALM_PANES * scan.step):
            del self.on[test.kind, scope]
            if (whole := self.on.get((test.kind, OVERALL))) and whole.finding.blame == scope:
                del self.on[test.kind, OVERALL]
            # The trouble showed in other scopes too, and an inversion in other kinds.
            for kind in Kind if test.kind is Kind.AUC_INVERTED else [test.kind]:
                self.spend((kind, OVERALL), scan.end)
