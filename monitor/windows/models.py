"""Every model's store, under the limit on memory."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from monitor.blocks import Block, OnDisk
from monitor.columns.compiled import Flags
from monitor.columns.events import Events
from monitor.columns.keys import KeyIndex, mix
from monitor.columns.text import Coded
from monitor.config.monitors import Monitor
from monitor.threads import read_ahead
from monitor.windows.encoder import cluster_keys, row_keys
from monitor.windows.rows import MODEL, OVERALL, Ranked, Scope, Withheld
from monitor.windows.store import Store

_MOST_HALVINGS = 20
_SMALL_BLOCK = 1 << 15  # rows
_OFFSET = "offset"  # a column: the time since the pane's start
_ROOM_TO_DOUBLE = 0.475  # under a half, or it would swing back and forth
_LARGEST_SHARE, _LARGEST_USER = 0.05, 5000  # of a pane's rows


@dataclass(frozen=True)
class Sealed:
    """Rows of one model and pane, as they were added. `joined` is None if nobody will need it.

    `recalled` lists each `row` of it that has been taken out since, so that it is written once.
    """

    pane: int
    rows: int
    joined: OnDisk[Events] | None
    recalled: OnDisk[Events] | None = None

    def read(self) -> Events:
        assert self.joined
        events = self.joined.value
        return events.where(self._remaining(len(events))) if self.recalled else events

    def recall(self, ids: KeyIndex) -> tuple["Sealed", Events]:
        """What is left, and the rows with these ids."""
        assert self.joined
        events = self.joined.value
        remaining = self._remaining(len(events))
        wanted = remaining & (ids.find(events["id"]) >= 0)
        if not len(found := events.where(wanted)):
            return self, found
        gone = Events({"row": np.flatnonzero(wanted | ~remaining).astype(np.uint32)})
        return replace(self, rows=self.rows - len(found), recalled=Block(gone)), found

    def _remaining(self, rows: int) -> Flags:
        remaining = np.ones(rows, np.bool_)
        if self.recalled:
            remaining[self.recalled.value["row"]] = False
        return remaining


class ModelWindows:
    """Past the bytes allowed, the stores hold a sample: the users whose hash has `halvings` zeros.

    The sealed panes keep every row, so the whole window is sampled alike, and is exact again as
    soon as it fits. Without `keep_panes` there is no sampling, and nothing to checkpoint.
    """

    def __init__(self, monitor: Monitor, *, keep_panes: bool) -> None:
        self._monitor, self._keep_panes = monitor, keep_panes
        self._panes = monitor.longest // monitor.step
        self._newest = 0
        self.stores: dict[str, Store] = {}
        self.sealed: dict[str, list[Sealed]] = {}
        self.halvings = 0

    @property
    def newest_rows(self) -> int:
        newest = (
            takewhile(lambda one: one.pane == self._newest, reversed(of))
            for of in self.sealed.values()
        )
        return sum(one.rows for of_model in newest for one in of_model)

    @property
    def rows(self) -> int:
        """About as many as the sealed panes have."""
        return sum(map(len, self.stores.values())) << self.halvings

    @property
    def bytes(self) -> int:
        return self.bytes_at(1)

    def bytes_at(self, growth: float) -> int:
        """As a store's, with the copy that a shorter window is."""
        longest, *shorter = self._monitor.lengths.values()
        copies = 1 + max(shorter, default=0) / longest
        return round(copies * sum(store.bytes_at(growth) for store in self.stores.values()))

    def slide_to(self, pane: int) -> None:
        self._newest = pane
        for model, store in list(self.stores.items()):
            store.slide_to(pane)
            self.sealed[model] = [
                one for one in self.sealed[model] if one.pane > pane - self._panes
            ]
            if not self._keep_panes:
                self.sealed[model] = [
                    replace(one, joined=None) if one.joined and one.pane < pane else one
                    for one in self.sealed[model]
                ]
            if not self.sealed[model]:
                del self.sealed[model], self.stores[model]

    def residents(self) -> dict[str, dict[str, list[str]]]:
        """The segments that hold a place, by model and dimension."""
        return {model: store.residents() for model, store in self.stores.items()}

    def newest_panes(self) -> dict[str, int]:
        """The last that each model has rows in, by name."""
        return {model: self.sealed[model][-1].pane for model in sorted(self.sealed)}

    def add(self, model: str, pane: int, joined: Events, most_bytes: int) -> None:
        """Add rows, whose model and segments have a place, to a pane of the longest window."""
        if model not in self.stores:
            self.stores[model] = self._new_store()
        sealed = self.sealed.setdefault(model, [])
        at = bisect_right(sealed, pane, key=lambda one: one.pane)
        if self._keep_panes or "version" in joined.texts:  # for `store`
            kept = self._slimmed(joined, pane)
            # Mending adds a few rows at a time, which must not become as many files.
            if at and sealed[at - 1].pane == pane and sealed[at - 1].rows <= _SMALL_BLOCK:
                at -= 1
                kept = Events.concat([kept, sealed.pop(at).read()])
            sealed.insert(at, Sealed(pane, len(kept), Block(kept)))
        else:
            sealed.insert(at, Sealed(pane, len(joined), None))
        self.stores[model].add(self._sample(joined), pane)
        if self._is_over(most_bytes):
            self.load(self._newest, self.halvings + 1, most_bytes)

    def recall(self, pane: int, ids: KeyIndex) -> Iterator[Events]:
        """Take the rows with these ids out of a pane, and give them as they came."""
        for model, sealed in self.sealed.items():
            for at in (at for at, one in enumerate(sealed) if one.pane == pane):
                sealed[at], found = sealed[at].recall(ids)
                if len(found):
                    self.stores[model].remove(found, pane)
                    times = found[_OFFSET].astype(np.int64) + pane * self._monitor.step
                    yield _of_model(model, found.without(_OFFSET).with_numbers(time=times))

    def rows_in(self, pane: int) -> Iterator[Events]:
        for model, sealed in self.sealed.items():
            yield from (_of_model(model, one.read()) for one in sealed if one.pane == pane)

    def drop(self, models: Iterable[str]) -> None:
        for model in self.sealed.keys() & models:
            del self.sealed[model], self.stores[model]

    def fewest_halvings(self, most_bytes: int) -> int:
        """With which the windows would fit, and have room to spare."""
        if not self.halvings:
            return 0
        used = self.bytes - sum(store.spare_bytes for store in self.stores.values())
        rows = sum(one.rows for sealed in self.sealed.values() for one in sealed)
        held = sum(map(len, self.stores.values()))
        # A sample that happens to miss a huge user says too little about the whole.
        needed = used * max(1, rows * 0.5**self.halvings / max(held, 1))
        halvings = self.halvings
        while halvings and needed < _ROOM_TO_DOUBLE * most_bytes:
            halvings, needed = halvings - 1, 2 * needed
        return halvings

    def resample(self, halvings: int, most_bytes: int) -> None:
        if halvings != self.halvings:
            self.load(self._newest, halvings, most_bytes)

    def load(self, newest: int, halvings: int, most_bytes: int) -> None:
        """Build the stores from the sealed panes, sampling further if they do not fit."""
        self._newest = newest
        self.halvings, self.stores = halvings, {}
        while not all(self._load(model, most_bytes) for model in self.sealed):
            self.halvings, self.stores = self.halvings + 1, {}
        self.slide_to(newest)

    def store(self, model: str, version: str | None = None) -> Store:
        """The model's own, or a new one with a version's rows of the newest pane.

        Versions have no part in the windows, which so cost the same however many they span.
        """
        if version is None:
            return self.stores[model]
        store = self._new_store()
        for one in takewhile(lambda one: one.pane == self._newest, reversed(self.sealed[model])):
            rows = self._sample(one.read())
            store.add(rows.where(rows.texts["version"].is_in({version})), one.pane)
        return store

    def window(
        self, model: str, length: int, withheld: Withheld, store: Store | None = None
    ) -> Ranked:
        """Of the model's own store, or this one. It may be empty, and lasts until a change."""
        whole = frozenset([OVERALL])
        own = {at: whole if Scope(MODEL, model) in of else of for at, of in withheld.items()}
        return (self.stores[model] if store is None else store).window(
            length // self._monitor.step, own
        )

    def _slimmed(self, joined: Events, pane: int) -> Events:
        """In fewer bytes, with all that a store and mending need of it."""
        step = self._monitor.step
        if "id" in joined:
            if self._monitor.window_by == "impression_time":
                offsets = (joined["time"] - pane * step).astype(np.min_scalar_type(step))
                joined = joined.with_numbers(**{_OFFSET: offsets})
            joined = joined.without("time")
        return joined.with_narrow_labels()

    def _load(self, model: str, most_bytes: int) -> bool:
        store = self.stores[model] = self._new_store()
        held = [one for one in self.sealed[model] if one.pane > self._newest - self._panes]
        for pane, rows in read_ahead((one.pane, self._sample(one.read())) for one in held):
            store.add(rows, pane)
            if self._is_over(most_bytes):
                return False
        return True

    def _is_over(self, most_bytes: int) -> bool:
        return self._keep_panes and self.bytes > most_bytes and self.halvings < _MOST_HALVINGS

    def _new_store(self) -> Store:
        store = Store(self._panes, self._monitor.dimensions, self._monitor.limits.segments)
        store.slide_to(self._newest)
        return store

    def _sample(self, joined: Events) -> Events:
        if not self.halvings:
            return joined
        keys = cluster_keys(joined)
        # A placeholder or a crawler would be all or nothing, so its rows are sampled one by one.
        distinct, counts = np.unique(keys, return_counts=True)
        huge = np.isin(keys, distinct[counts > max(_LARGEST_SHARE * len(keys), _LARGEST_USER)])
        keys = np.where(huge, mix(keys, row_keys(joined)), keys) if huge.any() else keys
        # Bits that neither the buckets nor the hash tables use.
        return joined.where(keys >> np.uint64(64 - self.halvings) == 0)


def _of_model(model: str, rows: Events) -> Events:
    return replace(rows, texts={**rows.texts, "model": Coded.constant(model, len(rows))})
