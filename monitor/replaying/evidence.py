"""What the sample shows of each incident's cause, for a replay's page, which can ask no daemon."""

from http import HTTPStatus

import msgspec

from monitor.decode.layout import plan_of
from monitor.engine.incidents import Incident, incidents
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.export.http import Request
from monitor.export.sample_api import sample_routes
from monitor.measures.measured import Document
from monitor.times import format_time

_MOST_INCIDENTS, _MOST_FIELDS = 12, 24


def evidence(one: MonitorSnapshot) -> list[Document]:
    """The API's answers at the worst moment of the most urgent incidents. It holds no rows."""
    monitor, archive = one.monitor, one.features.archive
    found = incidents(one.history.episodes(), monitor) if monitor.features else []
    kept = [of for of in found if of.lead.worst.finding.causes and archive.count(of.start, of.last)]
    kept.sort(key=lambda of: (of.lead.alert.severity != "critical", -of.start))
    return [_evidence(of, one) for of in kept[:_MOST_INCIDENTS]]


def _evidence(incident: Incident, one: MonitorSnapshot) -> Document:
    monitor, finding = one.monitor, incident.lead.worst.finding
    cause, step = finding.causes[0], monitor.step
    since = cause.since or finding.since
    end = max(incident.worst.worst_at, since + step)
    routes = sample_routes(lambda: Snapshot((one,)))

    def ask(path: str, where: object, times: dict[str, int], **more: str | None) -> object:
        query = {key: format_time(time) for key, time in times.items()} | more
        query |= {"wait": monitor.wait_name, "where": msgspec.json.encode(where).decode()}
        given = {key: value for key, value in query.items() if value}
        reply = routes[f"/api/{path}"](Request(given, trusted=False))
        return msgspec.json.decode(reply.body) if reply.status is HTTPStatus.OK else None

    periods = {"start": max(since, end - monitor.shortest), "end": end, "before_end": since}
    around = {"start": since - 24 * step, "end": incident.last + 12 * step}
    samples = one.features.archive.samples(periods["start"], end, plan_of(monitor))
    names = (*cause.where, cause.feature, *next((of.names for of in samples), ()))
    public = one.features.public_names(monitor)
    fields = [name for name in dict.fromkeys(names) if name and name in public][:_MOST_FIELDS]
    rest = {name: value for name, value in cause.where.items() if name != cause.feature}
    return {
        "cause": {"feature": cause.feature, "since": format_time(since)},
        "distribution": cause.feature and ask("slices", rest, periods, by=cause.feature),
        "course": ask("timeline", cause.where, around, feature=cause.feature),
        "slices": [*filter(None, (ask("slices", {}, periods, by=name) for name in fields))],
    }
