"""Choosing the rows that may enter a pane's sample, and decoding the features of those alone."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.columns.compiled import Array, Flags, Floats, Ints, Keys
from monitor.columns.events import Events
from monitor.columns.keys import NO_KEY
from monitor.columns.sample import NULL, Sample, Size, as_share, cells_of_texts, sample_keys
from monitor.config.paths import SQL
from monitor.decode import values
from monitor.decode.features import FeatureFinder, Top, cells_of
from monitor.decode.layout import RECORD, Layout
from monitor.decode.rows import Rows
from monitor.decode.unparsed import Unparsed

# From some records' numbers to those records, and whether their fields have types.
Records = Callable[[Ints], tuple[Top, bool]]

_PEEKED_ROWS = 32
# At a time. A cell takes 8 bytes in a sample, and some 50 as one of Python's objects.
_SAMPLED_CELLS, _PARSED_CELLS = 1 << 21, 1 << 19
_LEAST_WIDTH = 128
_REMEMBERED_PANES = 16
_ID_BYTES = 128


class _Kept(NamedTuple):
    keys: Keys
    chances: Floats
    rate: float


class Sampler:
    """It gives every row that belongs to its pane's sample, and few that do not.

    What it remembers only saves work: a new one, or one for each partition, gives more rows, from
    which the same sample is taken.
    """

    def __init__(self, layout: Layout) -> None:
        assert layout.plan
        self._layout, self._plan, self.finder = layout, layout.plan, FeatureFinder(layout)
        self._kept: dict[int, _Kept] = {}
        self._has_looked, self._drawing = False, threading.Lock()

    def draw(self, records: Records, events: Events, rows: Rows, good: Flags) -> list[Sample]:
        """`events` are the `good` ones of the `rows`."""
        if not len(events):
            return []
        read = partial(self.read, records, events, rows, good)
        keys = sample_keys(events)
        with self._drawing:
            rates = self._rates(events, keys, self._plan.size(self.width(read, events)))
            return read(np.flatnonzero(as_share(keys) < rates), rates)

    def width(self, read: Callable[[Ints], object], events: Events) -> int:
        """The number of fields, which decides that of the rows. At first it has a look."""
        if not self._has_looked:
            self._has_looked = True
            read(np.arange(min(len(events), _PEEKED_ROWS)))
        return len({*self.finder.names, *events.segments})

    def read(
        self,
        records: Records,
        events: Events,
        rows: Rows,
        good: Flags,
        at: Ints,
        rates: Floats | None = None,
    ) -> list[Sample]:
        """The events `at` these places, in pieces. `rates` are those of all the events."""
        size = _SAMPLED_CELLS // self._cells_a_row
        places, rates = np.flatnonzero(good), np.ones(len(events)) if rates is None else rates
        return [
            self._read(records, events, rows, places, piece).with_columns(rate=rates[piece])
            for piece in (at[start : start + size] for start in range(0, len(at), size))
        ]

    @property
    def _cells_a_row(self) -> int:
        return max(len(self.finder.names), _LEAST_WIDTH)

    def _rates(self, events: Events, keys: Keys, size: Size) -> Floats:
        rates = np.empty(len(events))
        rows = Events({"row": np.arange(len(events)), "chance": self._plan.chances(events)})
        for pane, own in rows.with_numbers(key=keys).split(events["time"] // self._plan.step):
            old = self._kept.pop(pane, _Kept(keys[:0], rates[:0], 1.0))
            new = own.where(as_share(own["key"]) < old.rate)
            both, first = np.unique(np.append(old.keys, new["key"]), return_index=True)
            chances = np.append(old.chances, new["chance"])[first]
            rates[own["row"]] = rate = min(old.rate, size.rate(both, chances))
            kept = as_share(both) < rate
            self._kept[pane] = _Kept(both[kept], chances[kept], rate)
        self._kept = dict(list(self._kept.items())[-_REMEMBERED_PANES:])
        return rates

    def _read(self, records: Records, events: Events, rows: Rows, good: Ints, at: Ints) -> Sample:
        layout, words, picked = self._layout, dict[int, str](), good[at]
        texts = {of: events.texts[of] for of in events.texts.keys() & {"version"}}
        texts = {**events.segments, **texts}
        cells = {name: cells_of_texts(of[at], words) for name, of in texts.items()}
        features = self._parsed(records, rows.records, picked, words)
        for one in layout.features:
            if one.field in layout.computed_features:
                column = rows.read(one.field, lambda same: same).gather(picked)
                features[one.name] = cells_of(column, words, typed=one.field.startswith(SQL))
        absent = np.full(len(at), NULL)
        cells |= {name: features.get(name, absent) for name in self.finder.names}

        def spelled(*fields: str) -> Array:
            parts = [values.texts(rows.read(of, lambda same: same).gather(picked)) for of in fields]
            joined = pl.select(pl.concat_str(parts, separator=" \N{MULTIPLICATION SIGN} "))
            short = joined.to_series().fill_null("").cast(pl.Binary).bin.slice(0, _ID_BYTES)
            return np.array(short.to_list(), np.bytes_)

        columns = _columns(events.take(at), words)
        columns["id"] = spelled(*layout.id_parts) if layout.id_parts else np.zeros(len(at), "S1")
        user = layout.fields.get("user")
        columns["user"] = spelled(user) if user else np.zeros(len(at), "S1")
        table = np.array(list(cells.values()), np.uint64).reshape(len(cells), len(at))
        return Sample(columns, tuple(cells), table, words)

    def _parsed(
        self, records: Records, owners: Ints, picked: Ints, words: dict[int, str]
    ) -> dict[str, Keys]:
        """The features of the `picked` rows. `owners` has every row's record."""
        # A row's whole record is parsed, with its other elements and the fields that are not read.
        elements = len(owners) / (1 + np.count_nonzero(np.diff(owners)))
        size = max(1, int(_PARSED_CELLS / self._cells_a_row / elements))
        features = defaultdict[str, Keys](lambda: np.full(len(picked), NULL))
        for start in range(0, len(picked), size):
            piece = picked[start : start + size]
            top, typed = records(owners[piece])
            for name, found in self.finder.find(top, piece - owners.searchsorted(owners[piece])):
                cells = features[name][start : start + size]
                np.copyto(cells, cells_of(found, words, typed=typed), where=cells == NULL)
        return features


def _columns(events: Events, words: dict[int, str]) -> dict[str, Array]:
    cluster = keys = sample_keys(events)
    for role in "request", "user":
        if role in events:
            cluster = np.where(events[role] == NO_KEY, cluster, events[role])
    columns = {name: events[name] for name in ("time", "score", "label") if name in events}
    return columns | {
        "key": keys,
        "cluster": cluster,
        "model": cells_of_texts(events.texts["model"], words),
        "weight": events["weight"] if "weight" in events else np.ones(len(events)),
    }


def records_in(table: pl.DataFrame, rows: Ints, *, typed: bool = True) -> tuple[Top, bool]:
    """Of a table that has the features' columns, or each whole RECORD as JSON."""
    if RECORD in table.columns:
        distinct, places = np.unique(rows, return_inverse=True)
        records = table[RECORD].gather(distinct).fill_null(b"").to_list()
        return Unparsed([records[at] for at in places.tolist()]), True
    return dict(table[rows].to_dict()), typed
