"""The JSON that is served."""

from collections.abc import Mapping

from monitor.engine.incidents import incidents
from monitor.engine.results import Result
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.measures.measured import Document
from monitor.times import format_time
from monitor.windows.rows import Scope

_IDS = ("id", "user")


def matching(snapshot: Snapshot, query: Mapping[str, str]) -> list[Result]:
    """The newest results, of the `monitor`, `model`, `window` and `wait` that are named."""
    named = query.keys() & {"monitor", "model", "window", "wait"}
    return [of for of in snapshot.results if all(getattr(of, key) == query[key] for key in named)]


def horizons(snapshot: Snapshot, query: Mapping[str, str]) -> list[MonitorSnapshot]:
    """The snapshots that match the `monitor` and `wait` in the query, where it has them."""
    return [
        one
        for one in snapshot.horizons
        if query.get("monitor", one.monitor.name) == one.monitor.name
        if query.get("wait", one.monitor.wait_name) == one.monitor.wait_name
    ]


def results(snapshot: Snapshot, query: Mapping[str, str], trusted: bool) -> list[Document]:
    """Impression and user ids are given only to a trusted client."""
    found = [result.json for result in matching(snapshot, query)]
    for result in found:
        if "worst_pairs" in result and not trusted:
            result["worst_pairs"] = _without_ids(result["worst_pairs"])
    return found


def alerts(snapshot: Snapshot) -> list[Document]:
    """The alerts firing now. Those that need no labels appear here before they reach a result."""
    return [
        {"monitor": one.monitor.name, "model": now.model, "window": now.window}
        | {"wait": one.monitor.wait_name, **alert.json}
        for one in snapshot.horizons
        for now in one.statuses
        for alert in now.alerts
    ]


def history(snapshot: Snapshot, query: Mapping[str, str]) -> list[Document]:
    """For each monitor and wait, or those named; of all traffic, or of the segment named."""
    scope = Scope(query.get("dimension"), query.get("segment"))
    return [
        {"monitor": one.monitor.name, "wait": one.monitor.wait_name}
        | {**scope._asdict(), **one.history.json(scope)}
        | {"versions": one.releases.versions.json}
        | {"incidents": [of.json for of in incidents(one.history.episodes(), one.monitor)]}
        for one in horizons(snapshot, query)
    ]


def rejects(snapshot: Snapshot) -> list[Document]:
    return [
        {
            "monitor": one.monitor.name,
            "stream": stream.value,
            "time": format_time(time),
            "place": place,
            "reason": reason.name.lower(),
            "explanation": reason.explanation,
        }
        for one in snapshot.monitors
        for stream, latest in one.latest_rejects.items()
        for time, place, reason in latest
    ]


def _without_ids(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_ids(inner) for key, inner in value.items() if key not in _IDS}
    return [_without_ids(inner) for inner in value] if isinstance(value, list) else value
