"""One model's evidence, baseline and alarms, and how these pass to the model that follows it."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from monitor.alerts.alarms import Alarms
from monitor.alerts.baseline import Baseline, Period, PeriodSums, period_length, seasonal_dip
from monitor.alerts.kinds import Kind
from monitor.alerts.observation import CrossTable
from monitor.alerts.scan import Scan
from monitor.alerts.sequential import ExponentialHistogram
from monitor.alerts.sums import CENTRE, WEIGHT, Scopes, Sums, zero_if_undefined
from monitor.blocks import Block
from monitor.columns.compiled import Flags, Floats
from monitor.config.monitors import Monitor
from monitor.times import DAY, FAR_AHEAD, LONG_AGO, WEEK
from monitor.windows.rows import ALL_TRAFFIC

FEWEST_PERIODS, _FEWEST_PANES = 3, 8
_MOST_PERIODS, _RESTING = 168, 24  # a week of hours, without the newest day
_SEASONS = 2.5 * WEEK + DAY  # as far back as `seasonal_dip` looks
_MOST_RETIRED = 16
_FIRST_PERIODS = 4  # windows at most, so that a monitor with short ones is soon watching


def learning_time(monitor: Monitor) -> int:
    """How much healthy traffic the first baseline takes."""
    period = min(period_length(monitor.step), _FIRST_PERIODS * monitor.shortest)
    return max(FEWEST_PERIODS, math.ceil(_FEWEST_PANES * monitor.step / period)) * period


@dataclass
class Track:
    """`periods` are oldest first, and `current` is still being filled. Once a change has been
    accepted, only periods from `accepted_at` on count. `parent` is the model that this one
    inherited from.
    """

    PRIOR: ClassVar[Floats]

    model: str
    parent: str | None = None
    last_seen: int = 0
    accepted_at: int | None = None
    periods: list[Period] = field(default_factory=list)
    current: Period | None = None
    recent: ExponentialHistogram = field(default_factory=ExponentialHistogram)
    alarms: Alarms = field(default_factory=Alarms)

    def __post_init__(self) -> None:
        self._baseline: Baseline | None = None
        self._baseline_of: object = None

    def baseline(self, monitor: Monitor) -> Baseline | None:
        """None while it is learning."""
        pinned = monitor.alerts.baseline
        given = self.periods, self.accepted_at, pinned, pinned and self.last_seen > pinned.end
        if given != self._baseline_of:
            self._baseline_of, basis = given, self._basis(monitor)
            if not self._baseline or self._baseline.periods != basis:
                self._baseline = Baseline(basis, self.PRIOR) if basis else None
        return self._baseline

    def scan(
        self, end: int, monitor: Monitor, scopes: Scopes, evidence: Floats, borrows: Flags
    ) -> Scan:
        """Add a pane's `evidence`, which this fills in with the baseline's centres. Where a scope
        has none, a measure that `borrows` takes that of all traffic, and any other is left out.
        """
        baseline = self.baseline(monitor)
        if baseline:
            centre = baseline.on(self.centre(baseline), scopes)
            centre = np.where(np.isnan(centre) & borrows[:, None], centre[:, :1], centre)
            for (_, scope), alarm in self.alarms.on.items():
                if alarm.held and alarm.held.centre and scope in scopes:
                    centre[alarm.held.measure, scopes.index(scope)] = alarm.held.centre
            evidence = evidence * np.isfinite(centre)
            evidence[CENTRE] = evidence[WEIGHT] * zero_if_undefined(centre)
        buckets = self.recent.buckets
        if buckets and buckets[-1].sums.value.values[CENTRE].any() != bool(baseline):
            self.recent = ExponentialHistogram()  # panes from before there was a baseline
        self.recent.add(end - monitor.step, end, Sums(scopes, evidence))
        others = (*(scope for _, scope in self.alarms.on), *(baseline.scopes if baseline else ()))
        scopes = tuple(dict.fromkeys((*scopes, *others)))
        return Scan(self.recent, scopes, baseline, monitor.step)

    def centre(self, baseline: Baseline) -> Floats:
        return baseline.centre

    def is_accounted_for(
        self, kind: Kind, measure: int, scan: Scan, sure: Floats, span: int, at: int
    ) -> bool:
        """One cause, one alert: a segment must stand out, and not through another's rows."""
        scope, change = scan.scopes[at], scan.residual[span, measure, at]
        if scope in self.alarms.scopes(Kind.AUC_INVERTED):
            return True
        if at != ALL_TRAFFIC:
            firing = {*self.alarms.scopes(kind), *self.alarms.scopes(Kind.AUC_INVERTED)}
            carried = sum(
                scan.baseline.overlap(scope, other) * scan.residual[span, measure, place]
                for place, other in enumerate(scan.scopes)
                if other in firing and other.dimension not in (None, scope.dimension)
            )
            stands_out = scan.stands_out(measure, span, at, sure[span, at])
            if carried / change > 1 / 2 or not stands_out:
                return True
        return self.is_seasonal(kind, measure, scan, span, at)

    def is_seasonal(self, kind: Kind, measure: int, scan: Scan, span: int, at: int) -> bool:
        """Whether at least half of this change comes at this time every day or week."""
        change, scope = scan.residual[span, measure, at], scan.scopes[at]
        start, sign = int(scan.starts[span]), -float(np.sign(change))
        if seasonal_dip(self.periods, measure, scope, sign, start, scan.end) < abs(change) / 2:
            return False
        self.alarms.spend((kind, scope), scan.end)
        return True

    def learn(
        self,
        end: int,
        monitor: Monitor,
        pane: Sums,
        table: CrossTable | None,
        finish: Callable[[PeriodSums], PeriodSums],
    ) -> None:
        """Add a pane to its period. `finish` adds what is known only at a period's end."""
        step, length, pinned = monitor.step, period_length(monitor.step), monitor.alerts.baseline
        known = (one.start >= (self.accepted_at or LONG_AGO) for one in self.periods)
        if sum(known) < FEWEST_PERIODS:
            length = min(length, _FIRST_PERIODS * monitor.shortest)
        if self.current and self.current.start // length != (end - step) // length:
            self._close(monitor)
        data, start, panes = PeriodSums(pane, table, {}, []), end - step, 1
        if old := self.current:
            before, start, panes = old.data.value, old.start, old.panes + 1
            table = CrossTable.pool([before.table, table]) if before.table and table else None
            data = PeriodSums(Sums.pool([before.sums, pane]), table, {}, [])
        bounds = (pinned.start + step - 1, pinned.end) if pinned else ()
        is_last = end % length == 0 or end // step in (bound // step for bound in bounds)
        healthy, alerting = (old.healthy, old.alerting) if old else (True, ())
        block = Block(finish(data) if is_last else data)
        self.current = Period(start, end, self.model, panes, healthy, alerting, block)
        self._mark_alarms()
        if is_last:
            self._close(monitor)

    def forget(self, start: int, end: int) -> None:
        self.recent.drop(start, end)
        self.alarms.forget(start, end)
        self.periods = [one for one in self.periods if one.end <= start or one.start >= end]
        if self.current and self.current.start < end and start < self.current.end:
            self.current = None

    def distrust(self, start: int, end: int) -> None:
        self.periods = [
            replace(one, healthy=False) if one.start < end and start < one.end else one
            for one in self.periods
        ]

    def accept(self, now: int) -> None:
        """The baseline starts again with the periods since the change, or else since `now`."""
        since = min((one.finding.since for one in self.alarms.values()), default=now)
        self.periods = [
            replace(one, healthy=one.start >= since, alerting=()) for one in self.periods
        ]
        self.accepted_at, self.current = since, None
        self.recent, self.alarms = ExponentialHistogram(), Alarms()

    def successor(self, model: str) -> Self:
        """Blocks never change, so the two share them."""
        alarms: dict[str, Any] = {
            name: copy.deepcopy(of) for name, of in vars(self).items() if isinstance(of, Alarms)
        }
        return replace(
            self, model=model, parent=self.model, recent=copy.copy(self.recent), **alarms
        )

    def _mark_alarms(self) -> None:
        """What has an alarm is not learned, back to the alarm's onset."""
        for alarm in self.alarms.values():
            if alarm.held and self.current:
                key, stops_all = (alarm.held.measure, alarm.finding.scope), alarm.stops_learning
                *self.periods, self.current = (
                    replace(
                        one, healthy=one.healthy and not stops_all, alerting=(*one.alerting, key)
                    )
                    if one.end > alarm.finding.since and key not in one.alerting
                    else one
                    for one in (*self.periods, self.current)
                )

    def _close(self, monitor: Monitor) -> None:
        assert self.current
        periods, self.current = [*self.periods, self.current], None
        usable = self._usable(periods, monitor)[-_MOST_PERIODS - _RESTING :]
        needed, oldest = {one.start for one in usable}, periods[-1].end - _SEASONS
        self.periods = [one for one in periods if one.start in needed or one.end > oldest]

    def _usable(self, periods: list[Period], monitor: Monitor) -> list[Period]:
        start, end = LONG_AGO, FAR_AHEAD
        if self.accepted_at is not None:
            start = self.accepted_at
        elif pinned := monitor.alerts.baseline:
            start, end = pinned.start, pinned.end
        return [one for one in periods if one.healthy and start <= one.start and one.end <= end]

    def _basis(self, monitor: Monitor) -> list[Period]:
        """The newest periods rest, so that a drop is judged before it can be learned."""
        usable, pinned = self._usable(self.periods, monitor), monitor.alerts.baseline
        if self.accepted_at is None:
            if pinned:
                return usable if self.last_seen > pinned.end else []
            if len(usable) < FEWEST_PERIODS or sum(one.panes for one in usable) < _FEWEST_PANES:
                return []
        resting = min(_RESTING, len(usable) // 4)
        return usable[: len(usable) - resting][-_MOST_PERIODS:]


Kept = TypeVar("Kept", bound=Track)


@dataclass
class Lineage(Generic[Kept]):
    """A new model inherits from the one that served last. One back within a week keeps its own."""

    tracks: dict[str, Kept] = field(default_factory=dict)

    def advance(
        self, rows: Mapping[str, float], end: int, monitor: Monitor, new: Callable[[str], Kept]
    ) -> list[Kept]:
        """The tracks of the models that have `rows` in the pane, largest first."""
        away = max(WEEK, 2 * monitor.longest)
        models = sorted(rows, key=lambda model: (-rows[model], model))
        last = max(
            self.tracks.values(),
            key=lambda one: (bool(one.periods), one.last_seen, rows.get(one.model, 0), one.model),
            default=None,
        )
        for model in models:
            known = self.tracks.get(model)
            if not known or (end - known.last_seen > away and known is not last):
                self.tracks[model] = last.successor(model) if last else new(model)
        live = [self.tracks[model] for model in models]
        for track in live:
            track.last_seen = end
        retired = [track for track in self.tracks.values() if rows and track.model not in rows]
        retired.sort(key=lambda track: (-track.last_seen, track.model))
        parents = {track.parent for track in live}
        for track in retired:
            has_handed_over = track.model in parents and track.alarms
            if has_handed_over or end - track.last_seen >= monitor.shortest:
                track.recent, track.alarms = ExponentialHistogram(), Alarms()
                track._baseline = track._baseline_of = None
        for track in retired[_MOST_RETIRED:]:
            del self.tracks[track.model]
        return live

    def of(self, model: str | None) -> Iterable[Kept]:
        """One model's track, or every one."""
        return [track for name, track in self.tracks.items() if model in (None, name)]
