"""The gates as they are served. A monitor that is stale or blind passes nothing."""

from collections.abc import Mapping

from monitor.alerts.assessment import AlertingState
from monitor.alerts.gate import Gate
from monitor.config.gate import MARGINS, parse_bar
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.errors import UserError, did_you_mean
from monitor.export.json_api import horizons
from monitor.measures.bars import requirements
from monitor.page.verdict import Health
from monitor.times import MINUTE

_BACKLOG, _BEHIND = 1000, 15 * MINUTE  # records not read yet, and how old the newest read may be


def served_gates(
    snapshot: Snapshot, query: Mapping[str, str], now: int, *, turning: bool
) -> list[tuple[MonitorSnapshot, Gate]]:
    """The gates that `query` selects, judged by any bars in it. Raises UserError on a bad query."""
    names = [one.monitor.name for one in snapshot.monitors]
    if names and (name := query.get("monitor", names[0])) not in names:
        hint = did_you_mean(name, names) or f"; the daemon has {', '.join(dict.fromkeys(names))}"
        raise UserError(f"no monitor is named {name!r}{hint}")
    found, changes = [], _bars(query)
    for one in horizons(snapshot, query):
        requirements(MARGINS, one.monitor.gate.changes | changes, one.monitor)
        first = snapshot.monitors[names.index(one.monitor.name)]  # which knows of every outage
        why = _blindness(Health(first, now, turning, snapshot.kafka.problem), snapshot.kafka.lag)
        found += [
            (one, gate.withheld(why) if why else gate)
            for gate in one.releases.gates(changes)
            if all(getattr(gate, key) == query[key] for key in query.keys() & {"model", "version"})
        ]
    return found


def _bars(query: Mapping[str, str]) -> dict[str, float | None]:
    bars = {}
    for key in query.keys() - {"monitor", "wait", "model", "version"}:
        if key.partition("@")[0] not in MARGINS:
            raise UserError(f"the gate checks {', '.join(MARGINS)}, not {key!r}")
        try:
            bars[key] = parse_bar(query[key])
        except ValueError as error:
            raise UserError(f"the gate on {key} {error}") from None
    return bars


def _blindness(health: Health, lag: Mapping[str, int]) -> str | None:
    one = health.monitor
    if health.problem:
        return f"The monitor cannot read Kafka: {health.problem}."
    newest = [*one.monitor.lengths][-1]  # a long window remembers an outage that is over
    if {now.state for now in one.statuses if now.window == newest} == {
        AlertingState.LABELS_MISSING
    }:
        return "Labels are missing."
    if health.is_stale:
        return "The monitor is stale: its next window is overdue."
    for stream, section in one.monitor.streams.items():
        backlog = sum(lag.get(topic, 0) for topic in section.topics)
        if backlog > _BACKLOG and health.now - one.watermarks[stream].time > _BEHIND:
            return "The monitor is still reading a backlog."
    return None
