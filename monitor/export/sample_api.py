"""The JSON that is served from the sample of rows: features, slices, examples and causes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from http import HTTPStatus

import msgspec
import numpy as np

from monitor.alerts.cause import Where
from monitor.causes import views
from monitor.causes.archive import gathered
from monitor.causes.fields import FEWEST_USERS, range_of, rows_where
from monitor.causes.periods import causes_between
from monitor.causes.views import Figures
from monitor.columns.compiled import Flags
from monitor.columns.sample import Sample, cell_of_text
from monitor.decode.layout import plan_of
from monitor.engine.snapshot import Snapshot
from monitor.errors import UserError, did_you_mean
from monitor.export.http import Refused, Request, Route, Routes, json_route
from monitor.export.json_api import horizons
from monitor.measures.measured import Document
from monitor.times import DAY, format_time

_SHARED = "monitor", "wait", "model", "where", "start", "end"
_BEFORE = "before_start", "before_end"
_MOST_ROWS, _MOST_POINTS, _MOST_CONDITIONS, _MOST_VALUES = 100, 200, 8, 64
_MOST_VIEWED = 200_000  # rows, where only a few fields are wanted
_PATIENCE_SECONDS = 8


class _Question:
    """A monitor, a slice and a period, which is the newest shortest window by default."""

    def __init__(self, snapshot: Snapshot, request: Request) -> None:
        self.query, self.trusted = query, _ = request.query, request.trusted
        if not snapshot.monitors:
            raise Refused("starting; ask again", HTTPStatus.SERVICE_UNAVAILABLE)
        found = [one for one in horizons(snapshot, query) if one.monitor.features]
        if len({one.monitor.name for one in found}) > 1:
            raise Refused("name one monitor")
        if not found:
            raise Refused("no such monitor has `features`", HTTPStatus.NOT_FOUND)
        self.monitor, self.archive = found[0].monitor, found[0].features.archive
        self.plan, where = plan_of(self.monitor), _where(query.get("where", "{}"))
        self._known = {"model"}  # the fields of the panes that have been read
        self._public = None if self.trusted else found[0].features.public_names(self.monitor)
        sealed = self.archive.sealed
        self.end = request.time("end", sealed[-1].end if sealed else found[0].features.judged_until)
        self.start = request.time("start", self.end - self.monitor.shortest)
        before_end = request.time("before_end", self.start)
        length = max(self.end - self.start, self.monitor.shortest)
        self.earlier = request.time("before_start", before_end - length), before_end
        if self.start >= self.end or self.earlier[0] >= before_end:
            raise Refused("a period should end after it starts")
        self.where: Where = {}
        for name, wanted in where.items():
            choices = [wanted] if isinstance(wanted, str) else wanted
            if not self.trusted and any(map(range_of, choices)):
                where[name] = views.as_levels(name, choices, [*filter(None, self.periods(name))])
        self.where = where

    def limit(self, default: int) -> int:
        given = self.query.get("limit", str(default))
        if not (
            given.isascii() and given.isdigit() and len(given) < 9 and 1 <= int(given) <= _MOST_ROWS
        ):
            raise Refused(f"limit: should be from 1 to {_MOST_ROWS}")
        return int(given)

    def panes(self, start: int, end: int) -> Iterator[Sample]:
        for sample in self.archive.samples(start, end, self.plan):
            if model := self.query.get("model"):
                sample = sample.where(sample["model"] == cell_of_text(model, {}))
            if self._public is not None:
                sample = sample.with_fields(of for of in sample.names if of in self._public)
            self._known.update(sample.names)
            yield sample

    def require(self, names: Iterable[str]) -> None:
        """Once the panes have been read."""
        for name in names if len(self._known) > 1 else ():
            if name not in self._known and name not in self.monitor.feature_names:
                hint = did_you_mean(name, sorted(self._known))
                raise Refused(f"no feature or dimension {name!r}{hint}", HTTPStatus.NOT_FOUND)

    def sample(self, start: int, end: int, fields: list[str] | None = None) -> Sample | None:
        """Of the slice, and with just these fields if any are named. None if it is personal."""

        def slices() -> Iterator[Sample]:
            for one in self.panes(start, end):
                one = one.where(rows_where(one, self.where))
                yield one.with_fields({*fields, *self.where} & {*one.names}) if fields else one

        count = self.archive.count(start, end)
        found = gathered(slices(), count, None if fields is None else _MOST_VIEWED)
        self.require([*self.where, *(fields or ())])
        found = found and found.where(self.inside(found))
        return found if found and (self.trusted or views.is_shared(found)) else None

    def periods(self, field: str) -> list[Sample | None]:
        """Before, and now."""
        return [self.sample(*of, [field]) for of in (self.earlier, (self.start, self.end))]

    def inside(self, sample: Sample) -> Flags:
        return (rows_where if self.trusted else views.shared_rows)(sample, self.where)

    @cached_property
    def now(self) -> Sample | None:
        return self.sample(self.start, self.end)

    def head(self, *, before: bool = False) -> Document:
        times = {"start": self.start, "end": self.end}
        times |= dict(zip(_BEFORE, self.earlier, strict=True)) if before else {}
        named = {"monitor": self.monitor.name, "where": self.where, "sampled": True}
        return {**named, "fewest_users": FEWEST_USERS} | {
            key: format_time(at) for key, at in times.items()
        }


def _where(text: str) -> Where:
    try:
        where = msgspec.json.decode(text, type=Where)
    except (msgspec.MsgspecError, RecursionError):
        raise Refused('where: should be JSON such as {"host": "h8", "age": ">=65"}') from None
    sizes = [len(value) for value in where.values() if isinstance(value, list)]
    if len(where) > _MOST_CONDITIONS or not all(0 < size <= _MOST_VALUES for size in sizes):
        raise Refused(
            f"where: at most {_MOST_CONDITIONS} fields, each with 1 to {_MOST_VALUES} values"
        )
    return where


def _features(ask: _Question) -> Document:
    before, names = ask.sample(*ask.earlier), ask.monitor.feature_names
    found = list(views.summaries(before, ask.now, names)) if ask.now else []
    return ask.head(before=True) | {"features": found, "dimensions": ask.monitor.dimensions}


def _slices(ask: _Question) -> Document:
    if not (name := ask.query.get("by")):
        raise Refused("by: required; it names a feature or a dimension")
    before, now = ask.periods(name)
    return ask.head(before=True) | {
        "by": name,
        "slices": views.levels(name, before, now) if now else [],
    }


def _timeline(ask: _Question) -> Document:
    """By default it is of a day, with the panes that have no labels yet."""
    if "end" not in ask.query:
        ask.end = max([ask.end, *((pane + 1) * ask.plan.step for pane in ask.archive.waiting)])
    if "start" not in ask.query:
        ask.start = ask.end - max(DAY, ask.monitor.longest)
    name, points = ask.query.get("feature"), []
    fields = [*ask.where, *filter(None, [name])]
    for start, end in ask.archive.spans(ask.start, ask.end, _MOST_POINTS):
        panes = (one.with_fields({*fields} & {*one.names}) for one in ask.panes(start, end))
        if not (sample := gathered(panes, ask.archive.count(start, end), _MOST_VIEWED)):
            continue
        inside = ask.inside(sample)
        point: Document = {"start": format_time(start), "end": format_time(end)}
        figures = Figures.of(sample, inside)
        # The rest of a personal slice would give it away.
        rest = Figures.of(sample, ~inside) if figures.sampled_rows else figures
        point |= {"slice": figures, "rest": rest}
        if name:
            own = sample.where(inside).with_fields([name])
            point["feature"] = (
                next(views.summaries(None, own, [name])) if views.is_shared(own) else None
            )
        points.append(point)
    ask.require(fields)
    return ask.head() | {"points": points}


def _causes(ask: _Question) -> Document:
    before, names = ask.sample(*ask.earlier), ask.monitor.feature_names
    found = causes_between(before, ask.now, names, ask.plan.step) if before and ask.now else []
    return ask.head(before=True) | {"causes": [cause.json for cause in found]}


def _examples(ask: _Question) -> Document:
    count = ask.limit(20)
    rows = views.examples(ask.now, np.argsort(ask.now["key"])[:count].tolist()) if ask.now else []
    return ask.head() | {"examples": rows}


def _pairs(ask: _Question) -> Document:
    """Scores are never compared across models, so by default they are of the largest."""
    count, sealed, pairs = ask.limit(10), ask.archive.sealed, []
    ask.end = min(ask.end, sealed[-1].end if sealed else ask.start)
    if ask.now:
        models, rows = np.unique(ask.now["model"], return_counts=True)
        own = (ask.now["model"] == models[rows.argmax()]) & (ask.now["weight"] > 0)
        pairs = views.worst_pairs(ask.now.where(own), count)
    return ask.head() | {"pairs": pairs}


def sample_routes(snapshot: Callable[[], Snapshot]) -> Routes:
    """They read the disk on the listener's threads, one at a time, and never wait for an engine."""
    turn = threading.Lock()

    def route(answer: Callable[[_Question], Document], *own: str) -> Route:
        return json_route(partial(serve, answer), *_SHARED, *own)

    def serve(answer: Callable[[_Question], Document], request: Request) -> Document:
        if answer in (_examples, _pairs) and not request.trusted:
            text = "rows need authentication: `aucmon link` prints an address that has it"
            raise Refused(text, HTTPStatus.FORBIDDEN)
        if not turn.acquire(timeout=_PATIENCE_SECONDS):
            raise Refused("busy; ask again", HTTPStatus.SERVICE_UNAVAILABLE)
        try:
            return answer(_Question(snapshot(), request))
        except Refused:
            raise
        except UserError:  # a checkpoint has removed a block that the snapshot still named
            text = "the sample has moved on; ask again"
            raise Refused(text, HTTPStatus.SERVICE_UNAVAILABLE) from None
        finally:
            turn.release()

    return {
        "/api/features": route(_features, *_BEFORE),
        "/api/slices": route(_slices, "by", *_BEFORE),
        "/api/timeline": route(_timeline, "feature"),
        "/api/causes": route(_causes, *_BEFORE),
        "/api/examples": route(_examples, "limit"),
        "/api/pairs": route(_pairs, "limit"),
    }
