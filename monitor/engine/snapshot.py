"""Everything that is served, copied at one moment, so that it can be read while the engine runs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from monitor.alerts.gate import Gate, judge
from monitor.alerts.trial import Trial
from monitor.alerts.versions import Versions
from monitor.causes.investigator import FeatureStatus
from monitor.columns.fates import Fates, Stream
from monitor.columns.progress import Watermarks
from monitor.config.file import SEGMENT_SERIES_LIMIT
from monitor.config.monitors import Monitor
from monitor.decode.reasons import Reason
from monitor.decode.rejects import Reject
from monitor.engine.engine import Engine
from monitor.engine.funnel import Funnel
from monitor.engine.history import History
from monitor.engine.model_status import ModelStatus, model_statuses, with_given
from monitor.engine.results import Result
from monitor.join.delays import Delays
from monitor.measures.bars import PASS, UNDECIDED
from monitor.sources.feed import FeedStatus
from monitor.times import LONG_AGO
from monitor.windows.versions import Release


@dataclass(frozen=True)
class Releases:
    """The `blind` models lacked records in the newest pane."""

    monitor: Monitor
    versions: Versions
    incumbent: str | None
    trials: Mapping[Release, Trial]
    blind: list[str]

    @classmethod
    def of(cls, engine: Engine) -> "Releases":
        versions, of = engine.detector.versions, engine.detector.challengers
        return cls(engine.monitor, versions, of.incumbent, of.trials, of.blind)

    def gates(self, changes: Mapping[str, float | None]) -> list[Gate]:
        """The newest first. `changes` replace the config's bars."""
        wait, deciding = self.monitor.wait_name, self.monitor.gate.wait
        found = [
            Gate(*release, UNDECIDED, "It is serving, and its first rows wait for their labels.")
            for release in self.versions.serving
            if release not in self.trials
        ]
        for release, trial in sorted(
            self.trials.items(), key=lambda of: (-of[1].since, str(of[0]))
        ):
            gate = judge(release, trial, self.monitor, changes)
            if release.model in self.blind or (trial.against and trial.against.model in self.blind):
                gate = gate.withheld("The newest step lacks impressions or labels.")
            elif gate.verdict == PASS and deciding not in (None, wait):
                why = f"But only the wait of {deciding} can pass it (gate.wait)."
                gate = gate.withheld(f"{gate.reason} {why}")
            found.append(gate)
        return found


@dataclass(frozen=True)
class MonitorSnapshot:
    """`published_at` is by the clock: when a window last came out, or the monitor first ran.

    With several waits it has the first one's windows, and `later` has the others'.
    """

    monitor: Monitor
    results: list[Result]
    statuses: list[ModelStatus]
    history: History
    published_at: int
    fates: Fates
    rejected: Counter[tuple[Stream, Reason]]
    latest_rejects: Mapping[Stream, Sequence[Reject]]
    pending: dict[Stream, int]
    watermarks: Watermarks
    delays: Delays
    window_bytes: int
    releases: Releases
    features: FeatureStatus
    later: tuple["MonitorSnapshot", ...] = ()

    @classmethod
    def of(
        cls, engine: Engine, published_at: int, latest_rejects: Mapping[Stream, Sequence[Reject]]
    ) -> "MonitorSnapshot":
        status = engine.rows.status
        return cls(
            engine.monitor,
            engine.latest,
            model_statuses(engine),
            engine.history,
            published_at,
            engine.fates,
            engine.rejected.copy(),
            latest_rejects,
            status.pending,
            engine.watermarks,
            engine.delays,
            sum(status.bytes),
            Releases.of(engine),
            engine.investigator.status(engine.detector.previews.closed_until),
        )

    @classmethod
    def of_funnel(
        cls, funnel: Funnel, published_at: int, latest_rejects: Mapping[Stream, Sequence[Reject]]
    ) -> "MonitorSnapshot":
        first, *later = (cls.of(one, published_at, latest_rejects) for one in funnel.horizons)
        if len(funnel.engines) == 1:
            return first
        if given := funnel.given:
            ours, theirs = first.history, given.history
            ended, firing = [*ours.ended, *theirs.ended], [*ours.firing, *theirs.firing]
            history = replace(ours, ended=ended, firing=firing)
            first = replace(first, statuses=with_given(first.statuses, given), history=history)
        whole = partial(
            replace,
            fates=funnel.fates,
            rejected=funnel.rejected,
            pending=funnel.pending,
            watermarks=funnel.watermarks,
            delays=funnel.horizons[-1].delays,
            window_bytes=sum(sum(one.rows.status.bytes) for one in funnel.engines),
        )
        return whole(first, later=tuple(map(whole, later)))

    @property
    def horizons(self) -> list["MonitorSnapshot"]:
        return [self, *self.later]

    @property
    def publish_interval(self) -> int:
        """The longest that a healthy monitor goes unpublished. Its first window waits too."""
        monitor = self.monitor
        interval = monitor.step + (monitor.labels.expected_every if monitor.labels else 0)
        lateness = max(map(self.lateness, self.streams))
        if self.history.pages:  # windows pause while the lateness rises
            return interval + lateness - monitor.least_lateness
        return interval + monitor.seal_delay + lateness

    def lateness(self, stream: Stream) -> int:
        return max(self.watermarks[stream].lateness, self.monitor.least_lateness)

    def watermark_seconds(self, stream: Stream) -> float | None:
        time = self.watermarks[stream].time
        return time / 1000 if time > LONG_AGO else None

    @property
    def streams(self) -> list[Stream]:
        return list(self.monitor.streams)


@dataclass(frozen=True)
class CheckpointStatus:
    """Of the last one that this process wrote, and of those that it could not."""

    written_at: int | None = None
    seconds: float | None = None
    bytes: int | None = None
    failures: int = 0
    failing: bool = False


@dataclass(frozen=True)
class Snapshot:
    monitors: tuple[MonitorSnapshot, ...] = ()
    kafka: FeedStatus = field(default_factory=FeedStatus)
    checkpoints: CheckpointStatus = field(default_factory=CheckpointStatus)
    memory_limit: int | None = None
    reload_failed: bool = False
    segment_series_limit: int = SEGMENT_SERIES_LIMIT

    @property
    def horizons(self) -> list[MonitorSnapshot]:
        return [one for monitor in self.monitors for one in monitor.horizons]

    @property
    def results(self) -> list[Result]:
        return [result for one in self.horizons for result in one.results]
