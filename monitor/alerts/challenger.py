"""Which model is the incumbent, and each challenger's and new version's trial."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from monitor.alerts.alarms import Alarms
from monitor.alerts.gate import verdict_of
from monitor.alerts.kinds import Finding, Kind
from monitor.alerts.observation import KEYS
from monitor.alerts.summaries import measure_name, mix_clause
from monitor.alerts.trial import Reading, Sample, Trial
from monitor.config.gate import MARGINS
from monitor.config.monitors import Monitor
from monitor.measures.bars import PASS
from monitor.measures.measured import Measured
from monitor.times import DAY, LONG_AGO, format_time
from monitor.windows.rows import OVERALL, Scope
from monitor.windows.versions import Release

MOST_VERSION_TRIALS = 16  # beside those of the versions that are serving, and their baselines
_CLEAR_HANDOVER = 20  # rows, with none of the incumbent's among them


@dataclass
class Incumbency:
    """`rows` are the incumbent's in its last two panes, the newer of which ends at `seen`."""

    model: str | None = None
    rows: tuple[float, float] = (0, 0)
    seen: int = LONG_AGO

    def follow(
        self,
        end: int,
        monitor: Monitor,
        rows: Mapping[str, float],
        order: list[str],
        failed: set[str],
    ) -> None:
        """The role passes to the model that takes over the traffic, and not to the oldest.

        `rows` are the pane's, by model. Among models of one size the first in `order` is taken.
        """
        if monitor.alerts.incumbent in rows:
            self.model = monitor.alerts.incumbent
        elif rows and self.model not in rows:
            largest, away = max(rows.values()), end - self.seen
            heir = min(
                (one for one in order if rows[one] >= 0.8 * largest), key=failed.__contains__
            )
            is_clear = largest >= _CLEAR_HANDOVER and heir not in failed
            takes_over = largest >= max(self.rows) / 2 and (is_clear or away >= monitor.shortest)
            if takes_over or away >= max(DAY, monitor.shortest):
                self.model = heir
        if self.model is not None and self.model in rows:
            self.rows, self.seen = (self.rows[1], rows[self.model]), end


@dataclass
class Challengers:
    """`leader` is the incumbent's largest version. `trials` is replaced, and never changed.

    The `failed` are worse than their baselines by more than the default margins. The `blind` models
    lacked records in the newest pane. `alarms` are by model.
    """

    incumbency: Incumbency = field(default_factory=Incumbency)
    leader: Release | None = None
    trials: dict[Release, Trial] = field(default_factory=dict)
    failed: list[Release] = field(default_factory=list)
    blind: list[str] = field(default_factory=list)
    alarms: dict[str, Alarms] = field(default_factory=dict)

    @property
    def incumbent(self) -> str | None:
        return self.incumbency.model

    @property
    def models(self) -> set[str]:
        return {release.model for release in self.trials} | {*filter(None, [self.incumbent])}

    @property
    def failed_canaries(self) -> list[Release]:
        """Those that failed beside their baselines, so that time does not explain it."""
        return [release for release in self.failed if self.trials[release].before < 0.5]

    def judge(
        self,
        end: int,
        monitor: Monitor,
        pane: Mapping[Release, Measured],
        lacking: Mapping[str, set[Scope]],
        live: Collection[str],
    ) -> None:
        """`pane` has each model, and each of its versions. `live` are in the shortest window.

        `lacking` has, for each model that lacks records in the pane, the scopes that do.
        """
        blind = {model for model, scopes in lacking.items() if OVERALL in scopes}
        rows = {release: float(of.count("impressions")) for release, of in pane.items()}
        models = {
            release.model: count for release, count in rows.items() if release.version is None
        }
        failed, self.blind = set(self.failed), sorted(lacking)
        launches = {of.model: one.since for of, one in self.trials.items() if of.version is None}
        order = sorted(models, key=lambda of: (-launches.get(of, end), -models[of], of))
        bad_models = {of.model for of in failed if of.version is None or of in pane}
        if self.incumbent not in blind:  # its rows may only be withheld
            self.incumbency.follow(end, monitor, models, order, bad_models)

        incumbent, trials = Release(str(self.incumbent)), dict(self.trials)
        candidates = [of for of in pane if of != incumbent and of.model not in blind]
        needed = [of for of in pane if candidates and of.model not in blind]
        samples = {release: Sample.of(pane[release]) for release in needed}
        versions = [of for of in candidates if of.model == incumbent.model]
        leader = min(versions, key=lambda of: (-rows[of], of), default=None)
        for release in candidates:
            trial = trials.get(release) or Trial(end - monitor.step, end)
            if release.model != incumbent.model and trial.against and trial.against.version:
                trial = Trial(end - monitor.step, end, own=trial.own)  # its model has lost the role
            against = self._baseline(release, trial, leader, samples, failed)
            trial = replace(trial, until=end, against=against, led=trial.led or release == leader)
            trials[release] = self._advanced(release, trial, samples, monitor)
        for release in candidates:  # a version that passes ends the failure of its model
            whole = Release(release.model)
            was_failed = release != whole and whole in failed
            if was_failed and verdict_of(trials[release], monitor) == PASS:
                trials[whole] = replace(trials[release], own=None)
        self.leader = leader or self.leader
        self.trials = _kept(trials, end, live)
        self.failed = [of for of, trial in self.trials.items() if _loss(trial, monitor)]
        self._follow_alarms(end, monitor, models.keys() - blind, live)

    def _baseline(
        self,
        release: Release,
        trial: Trial,
        leader: Release | None,
        samples: Mapping[Release, Sample],
        failed: set[Release],
    ) -> Release | None:
        """A challenger's is the incumbent. A new version's is the version that it is to replace."""
        if release.model != self.incumbent:
            return Release(str(self.incumbent))
        against = trial.against
        if release not in self.trials and (against := self.leader) in failed:
            against = self.trials[against].against
        is_canary = release != leader and not trial.led
        if is_canary and against not in samples and leader not in failed:
            return leader  # production was retrained meanwhile
        return None if against == release else against

    def _advanced(
        self, release: Release, trial: Trial, samples: Mapping[Release, Sample], monitor: Monitor
    ) -> Trial:
        own, against = samples[release], trial.against
        if release.version is not None:
            trial = replace(trial, own=trial.own.plus(own) if trial.own else own)
        if against and against in samples:
            return trial.plus(own, samples[against], monitor, before=False)
        past = self.trials[against].own if against in self.trials else None
        # After a day or so, time explains more than the version does.
        is_new = trial.until - trial.since <= max(DAY, monitor.longest)
        if past and is_new and verdict_of(trial, monitor) != PASS:
            return trial.plus(own, past, monitor, before=True)
        return trial

    def _follow_alarms(
        self, end: int, monitor: Monitor, judged: set[str], live: Collection[str]
    ) -> None:
        """Only while both sides serve. Against its own past, a model has the alerts on drops."""
        for model in judged:
            current = {
                release: trial
                for release, trial in self.trials.items()
                if release.model == model
                and self._is_beside_its_baseline(release, end, monitor.step)
            }
            findings = (_finding(release, trial, monitor) for release, trial in current.items())
            good = not any(_behind(trial, monitor, 0.5) for trial in current.values())
            if current or model in self.alarms:
                key, finding = (Kind.CHALLENGER_WORSE, OVERALL), next(filter(None, findings), None)
                alarms = self.alarms.setdefault(model, Alarms())
                alarms.latch(key, end, monitor.alerts, finding, good=good)
        self.alarms = {of: on for of, on in self.alarms.items() if on and (of in live or not live)}

    def _is_beside_its_baseline(self, release: Release, end: int, step: int) -> bool:
        trial = self.trials[release]
        if release.model != self.incumbent:  # two models also share the pane of a handover
            return trial.until == self.incumbency.seen == end > trial.since + step
        other = self.trials.get(trial.against) if trial.against else None
        both_serve = other is not None and other.until == trial.until == end
        return release.version is not None and both_serve

    def forget_versions(self) -> None:
        self.trials = {of: trial for of, trial in self.trials.items() if of.version is None}
        self.leader, self.failed = None, [of for of in self.failed if of.version is None]

    def accept(self, model: str | None) -> None:
        """Its trials start again, from the version that leads. A named model is the incumbent."""
        self.alarms = {of: on for of, on in self.alarms.items() if model not in (None, of)}
        self.trials = {of: one for of, one in self.trials.items() if model not in (None, of.model)}
        if model in (None, self.incumbent):
            self.leader = None
        elif model:
            self.incumbency, self.leader = Incumbency(model, (0, 0), self.incumbency.seen), None
            self.trials, self.alarms = {}, {}
        self.failed = [release for release in self.failed if release in self.trials]


def _kept(trials: dict[Release, Trial], end: int, live: Collection[str]) -> dict[Release, Trial]:
    """A model's name may be used again for another model, so its trial ends when it leaves."""
    current = {of for of, trial in trials.items() if trial.until == end}
    needed = current | {trials[of].against for of in current}
    retired = [of for of in trials if of.version is not None and of not in needed]
    retired.sort(key=lambda of: (-trials[of].until, -trials[of].impressions, of))
    gone = {of for of in trials if of.version is None and live and of.model not in live}
    gone.update(retired[MOST_VERSION_TRIALS:])
    return {release: trial for release, trial in trials.items() if release not in gone}


def _margin(reading: Reading, monitor: Monitor) -> float:
    default = -MARGINS[reading.measure] * reading.baseline
    return monitor.alerts.min_size(Kind.CHALLENGER_WORSE, default)


def _behind(trial: Trial, monitor: Monitor, share: float, *, surely: bool = False) -> list[str]:
    """The measures that are behind by this `share` of their margins."""
    found = []
    for key, reading in trial.readings(monitor).items():
        most = reading.interval(monitor.horizons)[1] if surely else reading.difference
        if most < -share * _margin(reading, monitor) and (key == "auc" or key in trial.worse):
            found.append(key)
    return found


def _loss(trial: Trial, monitor: Monitor, *, surely: bool = False) -> str | None:
    """The first measure that has been surely worse, and is beyond its margin."""
    behind = _behind(trial, monitor, 1, surely=surely) if trial.worse else []
    return next((key for key in behind if key in trial.worse), None)


def _finding(release: Release, trial: Trial, monitor: Monitor) -> Finding | None:
    """Versions may come every hour, so one of them must be surely beyond the margin. A model is
    launched seldom, so it is worth a warning while the gate is still in doubt.
    """
    readings, is_version = trial.readings(monitor), release.version is not None
    key, auc = _loss(trial, monitor, surely=is_version), readings.get("auc")
    if not (key or is_version) and auc and auc.is_likely_worse(_margin(auc, monitor)):
        key = "auc"
    if not key:
        return None
    _, own, theirs, difference, mix, *_ = readings[key]
    text = measure_name(KEYS.index(key), monitor.step)
    text += f" of version {release.version}" if is_version else ""
    # The trial pools every baseline that it has had, and `against` is only the newest.
    text += f" is {own:.3f} since {format_time(trial.since)}, against {theirs:.3f} "
    text += f"for its baseline, now {trial.against}{mix_clause(mix, difference)}"
    finding = Finding(Kind.CHALLENGER_WORSE, OVERALL, own, theirs, trial.since, text)
    return replace(finding, version=release.version)
