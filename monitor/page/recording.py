"""What the page of a replay holds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from monitor.alerts.kinds import Alert
from monitor.blocks import Block
from monitor.columns.fates import Outcome, Stream
from monitor.engine.engine import Engine
from monitor.engine.history import PAGE_SIZE, History, Point
from monitor.engine.incidents import incidents
from monitor.engine.past import past_result
from monitor.engine.results import Result
from monitor.engine.snapshot import MonitorSnapshot
from monitor.measures.measured import Document
from monitor.page.status_json import monitor_status
from monitor.page.verdict import of_result
from monitor.times import format_time
from monitor.windows.rows import Scope

MOST_RECORDED = 8192  # for each window length: four weeks in steps of five minutes
_DIGITS = 6
_LEFT_OUT = Outcome.INVALID, Outcome.FUTURE, Outcome.LATE, Outcome.OVER_LIMIT, Outcome.UNLABELLED


class Recording:
    """Follows one engine, and ends with the last window that gained rows.

    Later windows only lose rows, and would present a sliver of the data as the outcome.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._accepted = engine, 0
        self._pages: dict[str, dict[tuple[int, str], Block[list[Point]]]] = defaultdict(dict)
        self._results: list[Result] = []
        self._detailed: list[Document] | None = None

    def note(self, results: list[Result]) -> None:
        """Call it as each pane is sealed, while the engine still holds those windows."""
        engine, before = self._engine, self._accepted
        self._accepted = engine.fates[Stream.IMPRESSIONS, Outcome.ACCEPTED]
        gained = self._accepted > before
        # By their first point: the engine replaces a page as it grows, or as a window proves short.
        for window, pages in engine.history.pages.items():
            kept = self._pages[window]
            kept |= {(page.value[0].end, page.value[0].model): page for page in pages}
            if len(kept) > MOST_RECORDED // PAGE_SIZE + 1:
                del kept[next(iter(kept))]
        if results and (gained or not self._detailed):
            more_follows = engine.rows.status.next_pane == results[0].end // engine.monitor.step
            self._results = results
            self._detailed = None if gained and more_follows else self._with_details()

    def contents(self, snapshot: MonitorSnapshot) -> Document:
        """`snapshot` must be that of this recording's wait."""
        history = self._history()
        return {
            "status": monitor_status(snapshot),
            "results": self._detailed or self._with_details(),
            "models": list(history.model_means()),
            "kept": {window: [*map(format_time, ends)] for window, ends in history.kept.items()},
            "left_out": list(_left_out(snapshot)),
            "versions": snapshot.releases.versions.json,
            "gates": [gate.json(snapshot.monitor) for gate in snapshot.releases.gates({})],
            "tables": _tables(history),
            **_moments(history, snapshot),
        }

    def _history(self) -> History:
        last = max((result.end for result in self._results), default=0)
        points = {
            window: [one for page in pages.values() for one in page.value if one.end <= last]
            for window, pages in self._pages.items()
        }
        return History(
            {window: [Block(of[-MOST_RECORDED:])] for window, of in points.items() if of}
        )

    def _with_details(self) -> list[Document]:
        return [self._described(result) for result in self._results]

    def _described(self, result: Result) -> Document:
        measures = self._engine.details(result.model, result.window) or result.measures
        return replace(result, measures=measures).json


def replay_contents(source: str, recorded: list[Document]) -> Document:
    """`recorded` has the contents of each recording: one for each monitor and wait."""
    return {"kind": "replay", "source": source, "monitors": recorded}


def _tables(history: History) -> list[Document]:
    """The `results` of `History.json` for every scope, in one pass and with each key once."""
    rows: dict[tuple[str, str, Scope], list[list[object]]] = defaultdict(list)
    keys: list[str] = []
    for window, pages in history.pages.items():
        for point in (point for page in pages for point in page.value):
            end = format_time(point.end)
            for scope in point.scopes:
                entry = point.entry(scope)
                keys = ["end", "incomplete", *entry]
                values = map(_rounded, entry.values())
                rows[point.model, window, scope].append([end, point.incomplete, *values])
    return [
        {"model": model, "window": window, **scope._asdict(), "keys": keys, "rows": table}
        for (model, window, scope), table in rows.items()
    ]


def _moments(history: History, snapshot: MonitorSnapshot) -> Document:
    """What `/api/results?end=` has beyond the tables. A moment gives its `alerts` by number."""
    monitor, episodes = snapshot.monitor, snapshot.history.episodes()
    known, moments = incidents(episodes, monitor), []
    alerts: dict[int, tuple[int, Alert]] = {}
    for window, pages in history.pages.items():
        for point in (point for page in pages for point in page.value):
            result = past_result(point, window, monitor, episodes)
            numbers = [alerts.setdefault(id(one), (len(alerts), one))[0] for one in result.alerts]
            moments.append(
                {"model": point.model, "window": window, "end": format_time(point.end)}
                | {"alerts": numbers, "verdict": of_result(result, known).json}
                | {key: _rounded(value) for key, value in point.assessment.json.items()}
            )
    return {
        "incidents": [one.json for one in known],
        "moments": moments,
        "alerts": [_rounded(one.json) for _, one in alerts.values()],
    }


def _left_out(snapshot: MonitorSnapshot) -> Iterator[Document]:
    """Of each stream, the records that should have counted and did not."""
    for stream in snapshot.streams:
        counts = {outcome: snapshot.fates[stream, outcome] for outcome in _LEFT_OUT}
        if lost := sum(counts.values()):
            kept = snapshot.fates[stream, Outcome.ACCEPTED] + snapshot.pending[stream]
            share = lost / (lost + kept)
            why = ", ".join(f"{n:,} {of.replace('_', ' ')}" for of, n in counts.items() if n)
            part = f"{share:.1%}" if share >= 0.001 else "Under 0.1%"
            yield {"share": share, "text": f"{part} of the {stream.noun}s were left out: {why}."}


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_rounded, value)]
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value
