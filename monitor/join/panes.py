"""Events held by the pane of their time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from sortedcontainers import SortedDict

from monitor.blocks import Block, OnDisk
from monitor.columns.compiled import Array
from monitor.columns.events import Events
from monitor.columns.keys import KeyIndex
from monitor.times import FAR_AHEAD, LONG_AGO

_SMALL_PIECE = 1 << 15
_ROW_BITS = 32


@dataclass(frozen=True)
class Piece:
    """`changed` holds the one column that is updated, so that the others are written only once."""

    rows: int
    events: OnDisk[Events]
    changed: OnDisk[Events] | None = None

    def read(self) -> Events:
        events = self.events.value
        return events.with_numbers(**self.changed.value.numbers) if self.changed else events


class Panes:
    """A pane's number is its start over the step. Its pieces may be on disk, so they are read
    one at a time.
    """

    def __init__(self, step: int) -> None:
        self._step = step
        self._pieces: SortedDict[int, list[Piece]] = SortedDict()
        self.rows = 0

    @property
    def numbers(self) -> list[int]:
        """Of the panes with events."""
        return list(self._pieces)

    def first(self, since: int = LONG_AGO) -> int | None:
        """The first pane with events, from the pane `since` on."""
        return next(iter(self._pieces.irange(since)), None)

    def add(self, events: Events) -> None:
        for pane, part in events.split(events["time"] // self._step):
            self.rows += len(part)
            pieces = self._pieces.setdefault(pane, [])
            # Small pieces merge as in a binary counter, so a trickle makes few, at little cost.
            while pieces and pieces[-1].rows <= min(2 * len(part), _SMALL_PIECE):
                part = Events.concat([pieces.pop().read(), part])
            pieces.append(Piece(len(part), Block(part)))

    def parts(self, pane: int, most_rows: int = FAR_AHEAD) -> Iterator[Events]:
        """The pane's events, in parts of about `most_rows` or fewer. An id is in one part only."""
        return _parts(self._pieces.get(pane, []), most_rows)

    def pop_parts(self, pane: int, most_rows: int = FAR_AHEAD) -> Iterator[Events]:
        return _parts(self._remove(pane), most_rows)

    def between(self, start: int, end: int = FAR_AHEAD) -> Iterator[tuple[int, Events]]:
        """The pieces of the panes that touch the times `start <= time < end`, each numbered."""
        for pane in list(self._pieces.irange(start // self._step, (end - 1) // self._step)):
            yield from enumerate(piece.read() for piece in self._pieces[pane])

    def count(self, column: str, test: Callable[[Array], Array]) -> int:
        """The events that pass a test of the column that `update` writes."""
        pieces = (piece for pieces in self._pieces.values() for piece in pieces)
        return sum(int(test((one.changed or one.events).value[column]).sum()) for one in pieces)

    def find(self, start: int, end: int, ids: KeyIndex | None = None) -> Events | None:
        """The events of the panes that touch these times, with one of `ids` if given.

        Each carries its `row` in its pane, which `update` takes until events are next added.
        """
        found = []
        for piece, events in self.between(start, end):
            if ids is None:
                rows = np.arange(len(events))
            else:
                rows = np.flatnonzero(ids.find(events["id"]) >= 0)
            if len(rows):
                found.append(events.take(rows).with_numbers(row=rows + (piece << _ROW_BITS)))
        return Events.concat(found) if found else None

    def update(self, found: Events, column: str) -> None:
        """Write back a column, always the same one, of events that came from `find`."""
        changes = Events({name: found[name] for name in ("row", column)})
        for pane, of_pane in changes.split(found["time"] // self._step):
            for piece, part in of_pane.split(of_pane["row"] >> _ROW_BITS):
                before = self._pieces[pane][piece]
                values = (before.changed or before.events).value[column].copy()
                values[part["row"] - (piece << _ROW_BITS)] = part[column]
                self._pieces[pane][piece] = Piece(
                    before.rows, before.events, Block(Events({column: values}))
                )

    def pop_before(self, time: int) -> Iterator[Events]:
        """Remove the panes that end at or before `time`, and give their pieces."""
        old = list(takewhile(lambda pane: pane < time // self._step, self._pieces))
        pieces = [piece for pane in old for piece in self._remove(pane)]
        return (piece.read() for piece in pieces)

    def save(self) -> dict[int, list[Piece]]:
        return {pane: list(pieces) for pane, pieces in self._pieces.items()}

    def restore(self, saved: Mapping[int, Sequence[Piece]]) -> None:
        self._pieces = SortedDict({pane: list(pieces) for pane, pieces in saved.items()})
        self.rows = sum(piece.rows for pieces in saved.values() for piece in pieces)

    def _remove(self, pane: int) -> list[Piece]:
        pieces = self._pieces.pop(pane, [])
        self.rows -= sum(piece.rows for piece in pieces)
        return pieces


def _parts(pieces: Sequence[Piece], most_rows: int) -> Iterator[Events]:
    count = -(-sum(piece.rows for piece in pieces) // most_rows)
    for part in range(count):
        events = Events.concat([_share(piece.read(), part, count) for piece in pieces])
        if len(events):
            yield events


def _share(events: Events, part: int, count: int) -> Events:
    if count == 1:
        return events
    if "id" not in events:
        return events.take(np.arange(part, len(events), count))
    # High bits, as the low ones choose slots in hash tables.
    return events.where((events["id"] >> np.uint64(40)) % np.uint64(count) == part)
