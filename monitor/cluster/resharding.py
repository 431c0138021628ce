"""Shards' saved rows: each writes its own blocks, and any number of shards can reopen them."""

import itertools
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from monitor.blocks import Block
from monitor.cluster.partitioning import by_id, by_user
from monitor.cluster.worker import Scatter
from monitor.columns.events import Events
from monitor.join.panes import Piece
from monitor.rows.row_store import SavedRows
from monitor.state import codec, format2
from monitor.state.folder import BlockFolder
from monitor.windows.models import Sealed

_SCHEMA = codec.schema_of(SavedRows, format2.Rows)
_MOST_UNSAVED_ROWS = 2_000_000

# Encoded SavedRows, and the checksums of the blocks that they name.
Written = tuple[bytes, dict[str, int]]


def encoded(saved: SavedRows, folder: BlockFolder) -> Written:
    """Every block of `saved` must be in the folder already."""
    checksums = {}

    def name(block: Block[Any]) -> str:
        assert block.name
        checksums[block.name] = folder.checksums[block.name]
        return block.name

    return codec.encode(_SCHEMA.dump(saved), name), checksums


def decoded(written: Written, folder: BlockFolder) -> SavedRows:
    folder.adopt(written[1])
    saved: SavedRows = _SCHEMA.load(codec.decode(written[0], format2.Rows, folder.open))
    return saved


def merged(parts: Sequence[SavedRows]) -> SavedRows:
    """A piece that several shards share is listed once."""
    whole = replace(parts[0], panes={}, sealed={}, shards=[_names(part) for part in parts])
    pieces = {one[2].events.name: one for part in parts for one in part.pieces()}
    for kind, pane, piece in pieces.values():
        whole.add_piece(kind, pane, piece)
    for model, sealed in (one for part in parts for one in part.sealed.items()):
        whole.sealed.setdefault(model, []).extend(sealed)
    return _in_order(whole)


def shares(saved: SavedRows, shards: int) -> list[tuple[SavedRows, SavedRows]]:
    """For each shard, the rows that it keeps, and those that it is to partition anew."""
    if len(saved.shards) == shards:
        return [(_only(saved, set(names)), SavedRows()) for names in saved.shards]
    # The keys of impressions seen do not tell their ids, so all share those until they expire.
    seen = set(_names(SavedRows(panes={"seen": saved.panes.get("seen", {})})))
    moving = [name for name in _names(saved) if name not in seen]
    return [(_only(saved, seen), _only(saved, set(moving[at::shards]))) for at in range(shards)]


class ShardBlocks:
    """A shard writes its own blocks. They count once the driver's manifest names them."""

    def __init__(self, path: Path) -> None:
        self.folder = BlockFolder(path)
        # Unique, so that a worker that was given up for lost can overwrite nothing.
        prefix = secrets.randbits(64)
        self._names = (f"{prefix}-{number}" for number in itertools.count())

    def write(self, saved: SavedRows) -> Written:
        data, blocks = codec.encode_with_blocks(_SCHEMA.dump(saved), self._names)
        self.folder.release(self.folder.write(blocks))
        self.folder.keep_only(blocks.keys())
        return data, self.folder.checksums


class _Place(NamedTuple):
    """Sealed rows have a model, and the others a part of the join. Older rows may lack columns."""

    pane: int
    kind: str = ""
    model: str | None = None
    columns: tuple[str, ...] = ()


class Resharding:
    """One shard's side of a restore. The methods are in the order of its steps."""

    def __init__(self, blocks: ShardBlocks, shards: int) -> None:
        self._blocks, self._shards = blocks, shards
        self._own, self._unsaved_rows = SavedRows(), 0
        self._moving: Iterator[tuple[_Place, Events]] = iter(())

    def begin(self, own: Written, moving: Written) -> int:
        """Returns how many times to call `send_next`."""
        self._own, leaving = (decoded(one, self._blocks.folder) for one in (own, moving))
        self._moving = _rows_of(leaving)
        return len(_names(leaving))

    def send_next(self) -> Scatter:
        if not (found := next(self._moving, None)):
            return Scatter(None, [None] * self._shards)
        place, events = found
        place = place._replace(columns=(*events.numbers, *events.texts, *events.segments))
        parts = (by_id if place.kind else by_user)(events, self._shards)
        return Scatter(None, [part and (place, part) for part in parts])

    def take(self, parts: Sequence[tuple[_Place, Events] | None]) -> None:
        arrived = defaultdict(list)
        for place, events in filter(None, parts):
            arrived[place].append(events)
        for (pane, kind, model, _), pieces in arrived.items():
            rows = Events.concat(pieces)
            self._unsaved_rows += len(rows)
            if model is None:
                self._own.add_piece(kind, pane, Piece(len(rows), Block(rows)))
            else:
                self._own.sealed.setdefault(model, []).append(Sealed(pane, len(rows), Block(rows)))
        if self._unsaved_rows > _MOST_UNSAVED_ROWS:
            self._blocks.write(self._own)
            self._unsaved_rows = 0

    def finish(self) -> SavedRows:
        own, self._own = self._own, SavedRows()
        return _in_order(own)


def _in_order(saved: SavedRows) -> SavedRows:
    for sealed in saved.sealed.values():
        sealed.sort(key=lambda one: one.pane)
    return saved


def _rows_of(saved: SavedRows) -> Iterator[tuple[_Place, Events]]:
    for kind, pane, piece in saved.pieces():
        yield _Place(pane, kind), piece.read()
    for model, sealed in saved.sealed.items():
        yield from ((_Place(one.pane, model=model), one.read()) for one in sealed)


def _names(saved: SavedRows) -> list[str]:
    """The names of the blocks of events, which identify the pieces and the sealed rows."""
    blocks = [piece.events for *_, piece in saved.pieces()]
    blocks += [one.joined for sealed in saved.sealed.values() for one in sealed if one.joined]
    return [str(block.name) for block in blocks]


def _only(saved: SavedRows, names: set[str]) -> SavedRows:
    kept = replace(saved, panes={}, sealed={}, shards=[])
    for kind, pane, piece in saved.pieces():
        if piece.events.name in names:
            kept.add_piece(kind, pane, piece)
    for model, sealed in saved.sealed.items():
        if own := [one for one in sealed if one.joined and one.joined.name in names]:
            kept.sealed[model] = own
    return kept
