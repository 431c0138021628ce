"""What each path serves. All are read-only."""

from collections.abc import Iterator, Mapping
from functools import partial
from http import HTTPStatus
from typing import Protocol

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from monitor.daemon.gates import served_gates
from monitor.engine.incidents import incidents
from monitor.engine.past import NOT_KEPT, past_result
from monitor.engine.results import Result
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.errors import UserError
from monitor.export import json_api
from monitor.export.http import Refused, Reply, Request, Route, Routes, json_route
from monitor.export.release_metrics import release_metrics
from monitor.export.sample_api import sample_routes
from monitor.export.scrape import Scraper
from monitor.measures.measured import Document, MeasureTable
from monitor.page import document
from monitor.page.status_json import daemon_status
from monitor.page.verdict import of_result
from monitor.times import format_time, now_ms

_SERIES = "monitor", "model", "window", "wait"
_HISTORY = "monitor", "wait", "dimension", "segment"


class Served(Protocol):
    @property
    def snapshot(self) -> Snapshot: ...

    def is_turning(self) -> bool: ...

    def details(self, result: Result) -> MeasureTable | None:
        """The result's measures with curves and per-user extras; None if it takes too long."""


def routes(daemon: Served) -> Routes:
    scraper = Scraper()
    return {
        **_page_routes(),
        **sample_routes(lambda: daemon.snapshot),
        "/metrics": lambda _: _metrics(daemon, scraper),
        "/api/results": json_route(lambda of: _results(daemon.snapshot, of), *_SERIES, "end"),
        "/api/details": json_route(partial(_details, daemon), *_SERIES),
        "/api/status": json_route(
            lambda _: daemon_status(daemon.snapshot, now_ms(), turning=daemon.is_turning())
        ),
        "/api/alerts": json_route(lambda _: json_api.alerts(daemon.snapshot)),
        "/api/history": json_route(
            lambda request: json_api.history(daemon.snapshot, request.query), *_HISTORY
        ),
        "/api/gates": json_route(partial(_gates, daemon)),
        "/api/rejects": json_route(lambda _: json_api.rejects(daemon.snapshot)),
        "/-/healthy": lambda _: _probe(None if daemon.is_turning() else "the loop has stopped"),
        "/-/ready": lambda _: _probe(daemon.snapshot.kafka.problem),
    }


def _page_routes() -> Routes:
    headers = ("Content-Security-Policy", document.LIVE_POLICY), ("Cache-Control", "no-cache")

    def fixed(body: bytes, content_type: str) -> Route:
        return lambda _: Reply(body, content_type, headers=headers)

    return {"/": fixed(document.live_page(), "text/html; charset=utf-8")} | {
        f"/assets/{name}": fixed(text.encode(), document.MEDIA_TYPES[name.rpartition(".")[2]])
        for name, text in document.assets().items()
    }


def _metrics(daemon: Served, scraper: Scraper) -> Reply:
    snapshot = daemon.snapshot
    gates = served_gates(snapshot, {}, now_ms(), turning=daemon.is_turning())
    text = scraper.scrape(snapshot, release_metrics(snapshot.monitors, gates))
    return Reply(text, CONTENT_TYPE_PLAIN_0_0_4)


def _gates(daemon: Served, request: Request) -> list[Document]:
    try:
        gates = served_gates(daemon.snapshot, request.query, now_ms(), turning=daemon.is_turning())
    except UserError as error:
        raise Refused(str(error)) from None
    return [gate.json(one.monitor) for one, gate in gates]


def _details(daemon: Served, request: Request) -> Document:
    if not (found := json_api.matching(daemon.snapshot, request.query)):
        raise Refused("no such result", HTTPStatus.NOT_FOUND)
    if len(found) > 1:
        raise Refused("name one monitor, model, window and wait")
    measures = found[0].measures  # without rows there is nothing more to measure
    if not (details := daemon.details(found[0]) if measures.count("impressions") else measures):
        raise Refused("the engine is busy; ask again", HTTPStatus.SERVICE_UNAVAILABLE)
    _, overall = next(details.entries())
    return {"overall": overall, "curves": details.curves}


def _probe(problem: str | None) -> Reply:
    if problem:
        return Reply(f"{problem}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE)
    return Reply(b"ok\n")


def _results(snapshot: Snapshot, request: Request) -> list[Document]:
    query, end = request.query, request.time("end")
    if "end" not in query:
        return json_api.results(snapshot, query, request.trusted)
    asked = [
        (one, window, kept)
        for one in json_api.horizons(snapshot, query)
        for window, kept in one.history.kept.items()
        if query.get("window", window) == window
    ]
    if asked and end < (oldest := min(kept[0] for *_, kept in asked)):
        text = f"that time is not kept: the history begins at {format_time(oldest)}"
        raise Refused(text, HTTPStatus.GONE)
    if asked and all(end >= kept[1] + one.monitor.step for one, _, kept in asked):
        newest = format_time(max(kept[1] for *_, kept in asked))
        text = f"no window has ended at that time yet: the newest ends at {newest}"
        raise Refused(text, HTTPStatus.NOT_FOUND)
    return [found for one, window, _ in asked for found in _at(one, window, end, query)]


def _at(
    one: MonitorSnapshot, window: str, time: int, query: Mapping[str, str]
) -> Iterator[Document]:
    """The results of the last window that ended at or before `time`."""
    monitor, episodes = one.monitor, one.history.episodes()
    known = incidents(episodes, monitor)
    for point in one.history.ending(window, time // monitor.step * monitor.step):
        if query.get("model", point.model) == point.model:
            result = past_result(point, window, monitor, episodes)
            kept = {key: value for key, value in result.json.items() if key not in NOT_KEPT}
            yield kept | {"verdict": of_result(result, known).json}
