"""The row store of one process. On a cluster, each shard has one too."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.columns.compiled import Keys
from monitor.columns.events import MISSING, OTHER, Batch, Events
from monitor.columns.fates import Fates, Outcome, Stream
from monitor.columns.keys import KeyIndex
from monitor.columns.sample import sample_keys
from monitor.columns.text import Coded
from monitor.config.measures import MeasureSettings
from monitor.config.monitors import Monitor
from monitor.decode.layout import Layout, plan_of
from monitor.join.by_label_time import LabelTimeJoiner
from monitor.join.given import GivenJoiner
from monitor.join.joiner import Joiner
from monitor.join.repeats import COUNTED, uncounted
from monitor.labels.counting import Tallies, tally, time_histogram
from monitor.measures.compute import measure
from monitor.measures.measured import MeasuredWindow
from monitor.measures.sketch import Classes, PaneScores, sketch_pane
from monitor.measures.worst import extremes
from monitor.rows.census import Admitted, Census, PartSummary, Sealing, capped
from monitor.rows.row_store import (
    Allowance,
    Arrivals,
    SavedRows,
    SealedPane,
    Status,
)
from monitor.times import FAR_AHEAD, LONG_AGO
from monitor.windows.models import ModelWindows
from monitor.windows.rows import Withheld
from monitor.windows.versions import Release, Served, largest_served, served_in


class LocalStore:
    """A RowStore. Unless it is `durable` it keeps nothing for a checkpoint, and neither samples
    nor mends."""

    def __init__(self, monitor: Monitor, *, durable: bool = False) -> None:
        self.monitor, self.allowance = monitor, Allowance()
        self._fates: Fates = Counter()
        kind = LabelTimeJoiner if monitor.window_by == "label_time" else Joiner
        self.joiner = (GivenJoiner if monitor.awaits_given else kind)(
            monitor, self._fates, mends=durable
        )
        self.windows = ModelWindows(monitor, keep_panes=durable)
        self._parts: Iterator[Events] = iter(())
        self._part: dict[str, Events] = {}
        self._pane = 0

    @property
    def status(self) -> Status:
        joiner, windows = self.joiner, self.windows
        return Status(
            joiner.sealed_until,
            joiner.open_from,
            self._fates.copy(),
            replace(joiner.delays),
            joiner.pending,
            joiner.next_pane(),
            joiner.unsealed.numbers,
            windows.newest_panes(),
            windows.newest_rows,
            joiner.newest_labels,
            [windows.bytes],
            windows.halvings,
            windows.rows + joiner.rows,
        )

    def add(
        self, batches: Sequence[tuple[Stream, Batch]], known_until: Mapping[Stream, int]
    ) -> Arrivals:
        first, roles, monitor = FAR_AHEAD, self.monitor.roles, self.monitor
        times: dict[Stream, Counter[int]] = defaultdict(Counter)
        for stream, batch in batches:
            assert isinstance(batch, Events)
            if not (role := roles.get(stream)) and stream is not Stream.GIVEN:
                continue
            events = batch.where(batch["time"] > known_until.get(stream, LONG_AGO))
            # After `given`, labels are expected in proportion to the given events.
            times[role or Stream.IMPRESSIONS].update(time_histogram(events["time"], monitor))
            if role:
                self._fates[role, Outcome.DUPLICATE] += len(batch) - len(events)
            if role is Stream.LABELS:
                self.joiner.add_labels(events)
            elif role:
                first = min(first, self.joiner.add_impressions(events))
        return Arrivals(first, dict(times))

    def sketch(self, pane: int, size: int, residents: list[str]) -> dict[str, PaneScores]:
        parts = self.joiner.unsealed.parts(pane, self.allowance.part_rows)
        return sketch_pane(pane, parts, self.monitor.limits, size, residents)

    def versions(self, pane: int) -> dict[Release, Served]:
        start = pane * self.monitor.step
        if start < self.joiner.sealed_until:
            parts: Iterable[Events] = self.windows.rows_in(pane)
        else:
            parts = self.joiner.unsealed.parts(pane, self.allowance.part_rows)
        return largest_served(served_in(part, start) for part in parts)

    def mend(self, between_parts: Callable[[], None]) -> dict[int, SealedPane]:
        mended = {}
        for pane in self.joiner.stale_panes():
            ids = self.joiner.stale_ids(pane)
            self.joiner.take_back(pane, self.recall(pane, ids))
            if (sealing := self._join(pane, between_parts, new=False)).has_rows:
                mended[pane] = sealing.finished()._replace(tallies=self.tallies(pane), ids=ids)
        return mended

    def seal(self, pane: int, between_parts: Callable[[], None]) -> SealedPane:
        sealing = self._join(pane, between_parts, new=True)
        self.windows.drop(sealing.evicted)
        most = self.allowance.window_bytes
        self.windows.resample(self.windows.fewest_halvings(most), most)
        return sealing.finished()

    def _join(self, pane: int, between_parts: Callable[[], None], *, new: bool) -> Sealing:
        """Shards take the same steps, and exchange rows between them."""
        sealing = Sealing(self.monitor.limits, self.open_pane(pane), between_parts, new=new)
        while (part := self.join_part()).tallies:
            self.insert(self.admitted_rows(sealing.admit([part])))
        return sealing

    def recall(self, pane: int, ids: Keys) -> list[Events]:
        if not len(ids) or self.monitor.window_by == "label_time":
            return []
        return list(self.windows.recall(pane, KeyIndex(ids)))

    def open_pane(self, pane: int) -> dict[str, int]:
        """Returns the newest pane of each model that is still in the longest window."""
        self.windows.slide_to(max(pane, self.joiner.sealed_until // self.monitor.step))
        self._pane, self._parts = pane, self.joiner.seal(pane, self.allowance.part_rows)
        return self.windows.newest_panes()

    def join_part(self) -> PartSummary:
        """It has no tallies once the pane is done."""
        rows, pairs = next(self._parts, None), self.monitor.measures.worst_pairs
        if rows is None:
            self._parts = iter(())
        self._part = rows.where(~np.isnan(rows["label"])).by_model() if rows else {}
        return PartSummary(
            {model: Census.of(own) for model, own in self._part.items()},
            tally(rows, self.monitor) if rows else {},
            {
                name: extremes(of.without(COUNTED), pairs)
                for name, of in self._part.items()
                if pairs
            },
            self.windows.residents(),
            self._sampled(rows) if rows and self.monitor.features else None,
        )

    def _sampled(self, rows: Events) -> Events:
        keys, most = sample_keys(rows), plan_of(self.monitor).size(1).most
        labels = Events({"key": keys, "time": rows["time"], "label": rows["label"]})
        if len(rows) > most:
            labels = labels.take(np.argpartition(keys, most)[:most])
        return labels.where(~np.isnan(labels["label"]))

    def admitted_rows(self, admitted: Mapping[str, Admitted]) -> dict[str, Events]:
        """Of the part just joined. Both are by model."""
        part, self._part, kept = self._part, {}, {}
        for model, own in part.items():
            outcome = Outcome.ACCEPTED if model in admitted else Outcome.OVER_LIMIT
            self._fates[Stream.IMPRESSIONS, outcome] += int(uncounted(own).sum())
            if model in admitted:
                texts = {role: column for role, column in own.texts.items() if role != "model"}
                kept[model] = capped(replace(own.without(COUNTED), texts=texts), admitted[model])
        return kept

    def insert(self, by_model: Mapping[str, Events]) -> None:
        for model, rows in by_model.items():
            self.windows.add(model, self._pane, rows, self.allowance.window_bytes)

    def tallies(self, pane: int) -> Tallies:
        """Of a sealed pane as it is now."""
        parts = [
            Events({of: rows[of] for of in ("score", "label")}, rows.texts, rows.segments)
            for rows in (*self.windows.rows_in(pane), self.joiner.unlabelled_in(pane))
            if rows
        ]
        return tally(Events.concat(parts), self.monitor) if parts else {}

    def skip_to(self, time: int) -> None:
        self.joiner.pass_to(time)

    def measure(
        self,
        length: int,
        settings: MeasureSettings,
        withheld: Withheld,
        only: Release | None = None,
    ) -> dict[str, MeasuredWindow]:
        def classes(model: str) -> Classes:
            return Classes.of(
                self.windows.window(model, length, withheld), self.joiner.sealed_until // length
            )

        models = (model for model in sorted(self.windows.sealed) if not only or model == only.model)
        stores = {model: self.windows.store(model, only and only.version) for model in models}
        return {
            model: MeasuredWindow(
                measure(ranked, settings, self.monitor.window_score_type), partial(classes, model)
            )
            for model, store in stores.items()
            if len((ranked := self.windows.window(model, length, withheld, store)).rows)
        }

    def save(self) -> SavedRows:
        panes = {kind: one.save() for kind, one in self.joiner.parts.items()}
        return SavedRows(
            self.joiner.sealed_until,
            self.joiner.open_from,
            panes,
            self.windows.sealed,
            self.windows.halvings,
        )

    def restore(self, saved: SavedRows) -> None:
        self.windows.sealed, self.windows.halvings = saved.sealed, saved.halvings
        layout = Layout.of(self.monitor, Stream.IMPRESSIONS)
        texts = [role for role in ("id", "user") if layout.keep_ids and role in layout.fields]
        texts += ["version"] * self.monitor.has_versions
        conform = partial(_with_columns, ["model", *texts], self.monitor.dimensions)
        for kind, _, piece in saved.pieces():
            if kind in self.joiner.OF_IMPRESSIONS:
                piece.events.transform(conform)
        for one in (one for sealed in saved.sealed.values() for one in sealed):
            assert one.joined
            one.joined.transform(partial(_with_columns, texts, self.monitor.dimensions))
        self.joiner.restore(saved.sealed_until, saved.open_from, saved.panes)

    def load_windows(self) -> None:
        newest = self.joiner.sealed_until // self.monitor.step - 1
        self.windows.load(newest, self.windows.halvings, self.allowance.window_bytes)


def local_stores(monitor: Monitor, *, durable: bool = False) -> list[LocalStore]:
    """One for each of its stages. Add events to the last first, and seal the first first."""
    stores = [LocalStore(stage, durable=durable) for stage in monitor.stages]
    joiners = [store.joiner for store in stores]
    if isinstance(given := joiners[0], GivenJoiner):
        given.following = joiners = joiners[1:]
    for joiner in joiners:
        joiner.unsealed = joiners[-1].impressions
    return stores


def _with_columns(texts: list[str], dimensions: list[str], events: Events) -> Events:
    """Saved rows, with the text columns that the config now asks for.

    Rows from before a dimension was added are in its (other), which never alerts.
    """
    unknown, other = (Coded.constant(name, len(events)) for name in (MISSING, OTHER))
    return replace(
        events,
        texts={name: events.texts.get(name, unknown) for name in texts},
        segments={name: events.segments.get(name, other) for name in dimensions},
    )
