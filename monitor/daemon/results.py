"""The results that are served: the newest, or those of a past time."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus

from monitor.engine.incidents import incidents
from monitor.engine.past import NOT_KEPT, past_result
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.export import json_api
from monitor.export.http import Refused, Request
from monitor.measures.measured import Document
from monitor.page.verdict import of_result
from monitor.times import format_time


def served_results(snapshot: Snapshot, request: Request) -> list[Document]:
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
