"""One model's sealed rows, for all of a monitor's window lengths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sortedcontainers import SortedDict

from monitor.columns.compiled import Array, Flags, Floats, Keys
from monitor.columns.events import Events
from monitor.threads import threaded_map
from monitor.windows.encoder import PANE_NUMBERS, Encoder, side_columns
from monitor.windows.growing import Growing
from monitor.windows.merge import find_rows, keep_newest, merge_from_the_top, sorted_rows
from monitor.windows.rows import ROW, Ranked, Scope, Withheld

_WORKING_BYTES_A_ROW, _BYTES_A_CODE, _BYTES_A_CELL_AND_LEVEL = 10, 48, 200
_WORTH_THREADS = 250_000
_MOST_UNMERGED = 1 / 4  # of the merged rows, so that sorting them fits in the working bytes


class Store:
    """The newest `panes` panes, as one array in score order.

    Only a new pane is sorted. It is merged in, and the oldest dropped, in place: a slide costs two
    passes over the rows, and no second copy of them. A pane's number is its start over the step.
    """

    def __init__(self, panes: int, dimensions: Sequence[str], segment_cap: int) -> None:
        self._panes = panes
        self._newest = 0
        self._sizes: SortedDict[int, int] = SortedDict()
        self._rows, self._side = Growing(ROW), Growing(np.float64, 0)
        self._side_names: tuple[str, ...] = ()
        self._merged = 0  # the rows after these are in the order that they came in
        self._just_merged: tuple[Array, Floats] | None = None
        self._to_remove: list[tuple[Array, Floats]] = []
        self._encoder = Encoder(dimensions, segment_cap)
        self._segments, self._codes = self._encoder.segments, self._encoder.codes

    def __len__(self) -> int:
        return len(self._rows)

    def bytes_at(self, growth: float) -> float:
        """With the room that merging and measuring take, had it `growth` times its rows, users
        and requests.
        """
        row = ROW.itemsize + 8 * len(self._side_names) + _WORKING_BYTES_A_ROW
        codes = _BYTES_A_CODE * sum(map(len, self._codes.values()))
        cells = _BYTES_A_CELL_AND_LEVEL * self._segments.cells.size
        return growth * (len(self) * row + codes) + cells

    @property
    def _oldest(self) -> int:
        return self._newest - self._panes + 1

    @property
    def spare_bytes(self) -> int:
        """Those that a store built afresh would not need."""
        return _BYTES_A_CODE * sum(codes.unused(self._oldest) for codes in self._codes.values())

    def slide_to(self, pane: int) -> None:
        """Make `pane` the newest, and drop the rows that are then too old."""
        if leaving := list(self._sizes.irange(maximum=pane - self._panes)):
            self._merge()
        previous, self._newest = self._newest, pane
        if leaving:
            self._keep_newest(previous, max(0, previous - self._oldest + 1))
            for old in leaving:
                del self._sizes[old]
            self._segments.release(self._oldest)

    def residents(self) -> dict[str, list[str]]:
        """The segments that hold a place, by dimension."""
        return {name: self._segments.residents(name) for name in self._segments.dimensions}

    def request_keys(self) -> Keys | None:
        """By code."""
        return self._encoder.request_keys()

    def add(self, joined: Events, pane: int) -> None:
        """Add rows, whose segments all have a place, to one of the panes that it holds.

        They are merged when next needed, so that loading many panes takes few passes.
        """
        if len(joined):
            side, start = self._side_of(joined), len(self)
            self._resize(start + len(joined))
            self._encoded(joined, pane, self._rows.array[start:])
            self._side.array[start:] = side
            self._sizes[pane] = self._sizes.get(pane, 0) + len(joined)
            if len(self) - self._merged > _MOST_UNMERGED * self._merged:
                self._merge_new_rows()

    def remove(self, joined: Events, pane: int) -> None:
        """Remove rows that were added to the pane. Any that were not are passed over."""
        if len(self):
            side = self._side_of(joined)
            self._to_remove.append((self._encoded(joined, pane), side))

    def _resize(self, rows: int) -> None:
        self._just_merged = None
        self._rows.resize(rows)
        self._side.resize(rows)

    def _keep_newest(self, newest: int, panes: int) -> None:
        rows, side = self._rows.array, self._side.array
        self._merged = keep_newest(rows, side, newest, panes, rows, side)
        self._resize(self._merged)

    def _merge(self) -> None:
        self._merge_new_rows()
        if self._to_remove:
            gone, gone_side = map(np.concatenate, zip(*self._to_remove, strict=True))
            self._to_remove, rows = [], self._rows.array
            places = find_rows(rows, self._side.array, gone, gone_side)
            for age, count in enumerate(np.bincount(self._ages(rows[places])).tolist()):
                if count:
                    self._sizes[self._newest - age] -= count
            rows["pane"][places] = (self._oldest - 1) % PANE_NUMBERS
            self._keep_newest(self._newest, self._panes)

    def _ages(self, rows: Array) -> Array:
        ages: Array = np.uint16(self._newest % PANE_NUMBERS) - rows["pane"]
        return ages

    def _merge_new_rows(self) -> None:
        rows, side, start = self._rows.array, self._side.array, self._merged
        if start < len(rows):
            new = sorted_rows(rows[start:], side[start:])
            merge_from_the_top(rows, side, *new)
            self._merged, self._just_merged = len(rows), new

    def window(self, panes: int, withheld: Withheld) -> Ranked:
        """The rows of the newest `panes` panes. They are valid until the store next changes."""
        self._merge()
        rows, side = self._rows.array, self._side.array
        count = sum(self._sizes[pane] for pane in self._sizes.irange(self._newest - panes + 1))
        new, self._just_merged = self._just_merged, None
        if new and len(new[0]) == count and self._ages(new[0]).max() < panes:
            rows, side = new  # so the newest pane by itself needs no pass over the others
        elif count < len(rows):
            kept, kept_side = np.empty(count, ROW), np.empty((count, side.shape[1]))
            keep_newest(rows, side, self._newest, panes, kept, kept_side)
            rows, side = kept, kept_side
        if hidden := {at: of for at, of in withheld.items() if at > self._newest - panes}:
            shown = self._outside(rows, hidden)
            rows, side = rows[shown], side[shown]
        ranked = replace(self._encoder.ranked(rows, side, self._side_names), is_one_pane=panes == 1)
        is_sparse = 0 < len(rows) < min(len(self), len(ranked.cells))  # and so a copy
        return ranked.with_own_cells() if is_sparse else ranked

    def _outside(self, rows: Array, withheld: Withheld) -> Flags:
        """Which rows are in no withheld scope of their pane."""
        kinds = {of: at for at, of in enumerate({frozenset[Scope](), *withheld.values()})}
        kind_by_age = np.full(self._panes, kinds[frozenset()], np.uint16)
        kind_by_age[[self._newest - pane for pane in withheld]] = [
            kinds[of] for of in withheld.values()
        ]
        scopes, cells = self._segments.scopes, self._segments.cells
        shown = [np.array([one not in kind for one in scopes])[cells].all(1) for kind in kinds]
        outside: Flags = np.array(shown)[kind_by_age[self._ages(rows)], rows["cell"]]
        return outside

    def _encoded(self, joined: Events, pane: int, out: Array | None = None) -> Array:
        mapped = threaded_map if len(joined) >= _WORTH_THREADS else map
        encoded = self._encoder.encode(joined, pane, self._oldest, mapped)
        return encoded.rows(joined["score"], np.arange(len(joined), dtype=np.uint32), out)

    def _side_of(self, joined: Events) -> Floats:
        columns = side_columns(joined, with_gain="gain" in self._side_names)
        if not len(self):
            self._side_names, self._side = tuple(columns), Growing(np.float64, len(columns))
        elif "gain" in columns and "gain" not in self._side_names:
            self._merge()
            self._side_names += ("gain",)
            before, self._side = self._side.array, Growing(np.float64, len(self._side_names))
            self._resize(len(self))
            self._side.array[:, :-1], self._side.array[:, -1] = before, self._rows.array["positive"]
        side = np.empty((len(joined), len(self._side_names)))
        for column, name in enumerate(self._side_names):
            side[:, column] = columns[name]
        return side
