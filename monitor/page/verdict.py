"""Whether a model is healthy, and if not, why. Health needs fresh results and active alerting."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from monitor.alerts.assessment import AlertingState
from monitor.alerts.kinds import Alert
from monitor.columns.fates import Outcome, Stream
from monitor.config.alerts import Severity
from monitor.engine.incidents import Incident, cause_first, incident_of, incidents, leading
from monitor.engine.model_status import ModelStatus
from monitor.engine.results import Result
from monitor.engine.snapshot import MonitorSnapshot
from monitor.measures.catalog import title
from monitor.measures.measured import Document
from monitor.times import DAY, HOUR, MINUTE, SECOND
from monitor.windows.rows import ALL_TRAFFIC

_LEAST_GRACE = 2 * MINUTE
_MOST_GRACE = 10 * MINUTE  # so that the page is stale by the time AucmonStale fires
_NOTABLE_MIX = 0.005  # of AUC: the least loss that is worth a warning at high volume
# A lead is sure beyond this many half-widths of its 95% interval: by luck, one window in 1,000.
_SURE = 3.09 / 1.96

_Unknown = Literal[
    "stale", "no_input", "warming_up", "learning", "too_few_labels", "labels_missing"
]


@dataclass(frozen=True)
class Verdict:
    """`alert` is the one that `summary` is taken from, if any."""

    state: Literal["healthy", "behind"] | Severity | _Unknown
    summary: str
    detail: str
    alert: Alert | None = None

    @property
    def json(self) -> Document:
        of = self.alert and self.alert.finding
        alert = of and {"kind": of.kind.value, **of.scope._asdict()}
        return {"state": self.state, "summary": self.summary, "detail": self.detail, "alert": alert}


@dataclass(frozen=True)
class Health:
    """Of one monitor at `now`. `problem` says why Kafka cannot be read."""

    monitor: MonitorSnapshot
    now: int
    turning: bool
    problem: str | None

    @property
    def is_stale(self) -> bool:
        """By the clock alone: event time may be far behind it while all is well."""
        interval = self.monitor.publish_interval
        overdue = self.now - self.monitor.published_at - interval
        return not self.turning or overdue > min(interval + _LEAST_GRACE, _MOST_GRACE)

    def of_monitor(self) -> Verdict | None:
        """The verdict that applies to all models, such as stale; None if each has its own."""
        if self.problem:
            return self._no_input([])
        if self.is_stale:
            return self._stale([])
        return None if self.monitor.statuses else self._warming_up()

    def of_model(self, status: ModelStatus) -> Verdict:
        result, alert = status.result, leading(status.alerts)
        if self.problem:
            return self._no_input(status.alerts)
        if self.is_stale:
            return self._stale(status.alerts)
        if not result:
            is_urgent = alert and alert.severity != "info"
            return (
                _of_alert(alert, status.model, self._incidents)
                if alert and is_urgent
                else self._warming_up()
            )
        now = replace(
            result,
            alerts=status.alerts,
            assessment=replace(result.assessment, alerting=status.state),
        )
        age = f"The newest window ended {_duration(self.now - result.end)} ago."
        return of_result(now, self._incidents if alert else [], age)

    @cached_property
    def _incidents(self) -> list[Incident]:
        return incidents(self.monitor.history.episodes(), self.monitor.monitor)

    @property
    def _silence(self) -> str:
        return f"No window has been published for {_duration(self.now - self.monitor.published_at)}"

    def _no_input(self, alerts: list[Alert]) -> Verdict:
        detail = f"Kafka: {self.problem}."
        detail += f" {self._silence}." if self.is_stale else ""
        detail += " The alerts below were on when it was last read." if alerts else ""
        return Verdict(
            "no_input", "Kafka cannot be read, so nothing new is being measured.", detail
        )

    def _stale(self, alerts: list[Alert]) -> Verdict:
        summary = f"{self._silence}, so the model's health is unknown."
        for alert in alerts:
            if alert.finding.kind.traits.is_outage:
                return Verdict(alert.severity, f"{alert.finding.summary}.", summary, alert)
        due = _duration(self.monitor.publish_interval)
        return Verdict(
            "stale", summary, f"One is due every {due}. See what the pipeline is waiting for."
        )

    def _warming_up(self) -> Verdict:
        one, stream = self.monitor, Stream.IMPRESSIONS
        read = _plural(one.pending[stream] + one.fates[stream, Outcome.ACCEPTED], "impression")
        step, wait = _duration(one.monitor.step), one.monitor.wait
        more = f", and {_duration(wait)} more for its labels" if wait else ""
        detail = f"{read} read. A window needs a step of {step}{more}."
        return Verdict("warming_up", "Waiting for the first window.", detail)


def of_result(result: Result, known: list[Incident], age: str = "") -> Verdict:
    """The verdict on one window and its alerts, ignoring anything that happened later."""
    alert = leading(result.alerts)
    if alert and alert.severity != "info":
        return _of_alert(alert, result.model, known)
    if verdict := _of_challenger(result) or _unjudged(result):
        return verdict
    if alert:
        return _of_alert(alert, result.model, known)
    baseline = result.assessment.baseline and result.assessment.baseline.overall("auc")
    against = "" if baseline is None else f", against a baseline of {baseline:.3f}"
    change = result.assessment.auc_change
    if change and abs(change.mix) >= _NOTABLE_MIX:
        against += f"; the traffic mix accounts for {change.mix:+.3f}"
    detail = ["No alert is firing, in any segment.", age]
    if result.incomplete:
        detail += [
            "It is incomplete." if age else "The window is incomplete.",
            *(f"{of.text}." for of in result.incomplete),
        ]
    summary = f"{result.model} is healthy: AUC is {_auc(result)}{against}."
    return Verdict("healthy", summary, " ".join(filter(None, detail)))


def _of_challenger(result: Result) -> Verdict | None:
    """Judged against the incumbent in the same window, as its baseline is only inherited."""
    comparison, state = result.assessment.comparison, result.assessment.alerting
    if not comparison or state not in (AlertingState.ACTIVE, AlertingState.LEARNING):
        return None
    lead, other = comparison.differences.overall("auc"), comparison.incumbent
    low, high = comparison.differences.values["auc_ci"][ALL_TRAFFIC]
    if lead is None or not low <= high:
        return None
    detail = f"That is in the same window, with a 95% interval of {low:+.4f} to {high:+.4f}."
    is_sure = abs(lead) > _SURE * (high - low) / 2
    if is_sure and lead < 0:
        summary = f"{result.model} is worse than {other} by {-lead:.4f} in AUC."
        return Verdict("behind", summary, f"{detail} It has raised no alert.")
    if state is AlertingState.LEARNING or result.alerts:
        return None
    how = f"better than {other} by {lead:.4f}" if is_sure else f"level with {other}"
    if not (is_sure or low <= 0 <= high):
        how = f"{abs(lead):.4f} {'above' if lead > 0 else 'below'} {other}"
        detail += " One window cannot tell that from luck."
    return Verdict("healthy", f"{result.model} is {how} in AUC.", f"{detail} No alert is firing.")


def _unjudged(result: Result) -> Verdict | None:
    """The reason that a drop would raise no alert now; None if alerting is active."""
    state = result.assessment.alerting
    if state is AlertingState.LEARNING:
        return Verdict(
            "learning",
            f"AUC is {_auc(result)}, with no baseline to judge it by yet.",
            "A drop cannot raise an alert until a baseline is learned from complete windows.",
        )
    if state is AlertingState.TOO_FEW_POSITIVES:
        rows, positives = map(result.measures.count, ("impressions", "positives"))
        classes = f"{_plural(positives, 'positive')} and {_plural(rows - positives, 'negative')}"
        return Verdict(
            "too_few_labels",
            f"There is too little to judge {result.model} by.",
            f"The window has {classes}. A longer one would hold more.",
        )
    if state is AlertingState.LABELS_MISSING:
        return Verdict(
            "labels_missing",
            "Labels are missing, so the model's health is unknown.",
            "The alerts that depend on labels are held back until whole windows have them again.",
        )
    return None


def _of_alert(alert: Alert, model: str, known: list[Incident]) -> Verdict:
    """The verdict gives the start of the alert's incident, to agree with the list of incidents."""
    incident = incident_of(alert, model, known)
    start = incident.start if incident else alert.finding.since
    since = datetime.fromtimestamp(start / SECOND, UTC)
    headline, rest = cause_first(alert.finding)
    when = f"{title(alert.finding.kind)}, since {since.day} {since:%b %Y, %H:%M} UTC."
    return Verdict(alert.severity, headline, f"{rest} {when}".lstrip(), alert)


def _auc(result: Result) -> str:
    auc = result.measures.overall("auc")
    return "undefined" if auc is None else f"{auc:.3f}"


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _duration(span: int) -> str:
    """Rounded to the largest unit of which the span has at least two: 90 min, but 2 h."""
    units = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}
    unit = next((unit for unit, size in units.items() if span >= 2 * size), "s")
    return f"{round(max(0, span) / units[unit])} {unit}"
