"""`evaluate` on shards."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from monitor.cluster.actors import Cluster, WorkerPool
from monitor.cluster.measuring import measure_shards
from monitor.cluster.partitioning import by_user
from monitor.cluster.readers import Original
from monitor.cluster.shard_window import Outline, Window
from monitor.cluster.worker import Scatter
from monitor.columns.events import Events
from monitor.config.monitors import Monitor
from monitor.evaluation.evaluate import Evaluation, result_of
from monitor.evaluation.load import (
    Loaded,
    Piece,
    Progress,
    Reading,
    Summary,
    notes_on,
    refuse_too_many,
)
from monitor.evaluation.ranking import RandomIds, Ranker
from monitor.measures.worst import extremes
from monitor.rows.census import Admitted, Census, capped, whole_census
from monitor.sources.files.chunks import Source
from monitor.times import FAR_AHEAD


class _Note(NamedTuple):
    summary: Summary
    worst: dict[str, Events]


class _Reader:
    def __init__(self, file: Original, monitor: Monitor, shards: int) -> None:
        self._pieces = Reading(file.here(), monitor).pieces()
        self._pairs, self._shards, self._rows = monitor.measures.worst_pairs, shards, 0
        self._ids: dict[str, RandomIds] = defaultdict(RandomIds)

    def read(self) -> Scatter:
        """At the file's end there is no note."""
        parts: list[dict[str, Events]] = [{} for _ in range(self._shards)]
        if not (piece := next(self._pieces, None)):
            return Scatter(None, list(parts))
        refuse_too_many(piece.events.texts["model"].names)
        for model, own in piece.events.by_model().items():
            dealt = by_user(self._ids[model].filled(replace(own, texts={})), self._shards)
            for part, rows in zip(parts, dealt, strict=True):
                part |= {model: rows} if rows else {}
        return Scatter(_Note(piece.summary, self._worst(piece) if self._pairs else {}), list(parts))

    def _worst(self, piece: Piece) -> dict[str, Events]:
        events = piece.events.with_numbers(row=np.arange(len(piece.events)))
        loaded, before = Loaded(events, [], piece.identities), self._rows
        self._rows += len(events)
        found = (
            (model, loaded.identified(extremes(own, self._pairs)))
            for model, own in events.by_model().items()
        )
        return {model: rows.with_numbers(row=rows["row"] + before) for model, rows in found}


class _Share:
    """One shard's rows, by model."""

    def __init__(self, monitor: Monitor) -> None:
        self._settings = monitor.measures
        self._parts: dict[str, list[Events]] = defaultdict(list)
        self.window: Window | None = None

    def add(self, parts: Sequence[Mapping[str, Events]]) -> None:
        for model, rows in parts[0].items():
            self._parts[model].append(rows)

    def census(self) -> dict[str, Census]:
        return whole_census(
            {model: Census.of(rows)} for model, parts in self._parts.items() for rows in parts
        )

    def open_window(self, model: str, admitted: Admitted) -> Outline | None:
        self.window = Window(None, None, self._settings)
        if model in self._parts:
            events = capped(Events.concat(self._parts.pop(model)), admitted)
            ranker = Ranker(events, FAR_AHEAD)
            ranked, _ = ranker.rank(events["score"])
            self.window = Window(ranked, ranker.request_keys(), self._settings)
        return self.window.outline()


def evaluate_file(
    cluster: Cluster, source: Source, monitor: Monitor, progress: Progress
) -> list[Evaluation]:
    """What `evaluate_source` gives. Every node has the file at the same path."""
    pool = WorkerPool(cluster)
    return pool.retrying(partial(_evaluate, source, monitor, progress, pool))


def _evaluate(
    source: Source, monitor: Monitor, progress: Progress, pool: WorkerPool
) -> list[Evaluation]:
    shards = pool.cluster.shards
    group = pool.shards(partial(_Share, monitor))
    reader = pool.readers(1, partial(_Reader, Original.of(source), monitor, shards))
    notes: list[_Note] = []
    ahead = reader.start_scatter(0, _Reader.read, shards)
    while note := reader.wait([ahead[0]])[0]:
        parts, ahead = ahead[1], reader.start_scatter(0, _Reader.read, shards)
        group.take([parts], _Share.add)
        notes.append(note)
        progress(note.summary.done)
    summaries = [note.summary for note in notes]
    left_out = Reading(source, monitor).check(summaries)
    censuses = whole_census(group.each(_Share.census))
    refuse_too_many(censuses)

    results, windows = [], group.part(attrgetter("window"))
    for model, census in sorted(censuses.items()):
        admitted = census.admitted(monitor.limits.segments, {})
        found = group.each(partial(_Share.open_window, model=model, admitted=admitted))
        outlines = [outline for outline in found if outline]
        measured, _ = measure_shards(windows, outlines, monitor.measures, monitor.score_type)
        worst = [note.worst[model] for note in notes if model in note.worst]
        contenders = Events.concat(worst) if worst else None
        results.append(
            result_of(model, measured, contenders, left_out, notes_on(summaries), monitor)
        )
    return results
