"""Going on from a checkpoint that has damaged blocks, when no whole one is left."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from msgspec import Struct, structs

from monitor.blocks import Block
from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.columns.progress import Gap
from monitor.config.monitors import Monitor
from monitor.rows.row_store import RowStore, SavedRows

log = logging.getLogger(__name__)

DROPPED: Block[Any] = Block(None)  # stands for a damaged block while the manifest is decoded

# A stream's events with `since <= time < until`, and perhaps others, up to the saved cursor.
ReadAgain = Callable[[Stream, int, int], Iterator[Events]]


def pruned(stored: Any) -> Any:
    """Removes each DROPPED block, together with the list item or mapping entry that holds it."""
    if isinstance(stored, list):
        return [one for one in map(pruned, stored) if one is not DROPPED]
    if isinstance(stored, dict):
        return {key: one for key, of in stored.items() if (one := pruned(of)) is not DROPPED}
    if not isinstance(stored, Struct | tuple):
        return stored
    parts = [*map(pruned, structs.astuple(stored) if isinstance(stored, Struct) else stored)]
    if any(part is DROPPED for part in parts):
        return DROPPED
    return tuple(parts) if type(stored) is tuple else type(stored)(*parts)


class LostPanes:
    """Takes the panes that have a damaged block out of `saved`, so that they can be read again."""

    def __init__(self, saved: SavedRows, damaged: Collection[str], monitor: Monitor) -> None:
        self._monitor = monitor
        self._rows: dict[Stream, Counter[int]] = defaultdict(Counter)
        self._gaps: list[Gap] = []

        def is_damaged(*blocks: Block[Events] | None) -> bool:
            return any(block.name in damaged for block in blocks if block)

        lost = {(kind, at) for kind, at, of in saved.pieces() if is_damaged(of.events, of.changed)}
        sealed = (one for panes in saved.sealed.values() for one in panes)
        lost |= {("sealed", one.pane) for one in sealed if is_damaged(one.joined, one.recalled)}
        # Only these panes can be joined again.
        first = saved.sealed_until if monitor.window_by == "label_time" else saved.open_from
        for kind, pane in sorted(lost):
            start = pane * monitor.step
            if kind in ("labels", "stale") and monitor.labels:
                self._rows[Stream.LABELS][pane] += _remove(saved, pane, "labels")
            if kind != "labels" and start >= first:
                self._rows[Stream.IMPRESSIONS][pane] += _remove(
                    saved, pane, "impressions", "sealed"
                )
                _remove(saved, pane, "set_aside", "seen")
            elif kind in ("impressions", "sealed", "waiting"):
                self._gaps.append(self._gap(Stream.IMPRESSIONS, pane))
            _remove(saved, pane, kind)

    def refill(self, store: RowStore, read_again: ReadAgain) -> list[Gap]:
        """Add their events to the restored store. Returns the gaps that remain."""
        step, gaps = self._monitor.step, list(self._gaps)
        sources = {role: stream for stream, role in self._monitor.roles.items()}
        for role, lost in self._rows.items():
            found: Counter[int] = Counter()
            stream, span = sources.get(role, role), (min(lost) * step, (max(lost) + 1) * step)
            # No source has the impressions that passed `given`.
            for events in read_again(stream, *span) if role in sources else ():
                if own := events.where(np.isin(events["time"] // step, list(lost))):
                    store.add([(stream, own)], {})
                    found.update({at: len(of) for at, of in own.split(own["time"] // step)})
            gaps += [self._gap(role, pane) for pane in lost - found]
            counts = self._monitor.name, lost.total(), stream, (lost & found).total()
            log.warning("%s: damaged blocks cost %d %s, and Kafka still had %d", *counts)
        return gaps

    def _gap(self, stream: Stream, pane: int) -> Gap:
        """The times of the rows that may be wrong because this pane's events were lost."""
        monitor = self._monitor
        start, end = pane * monitor.step, (pane + 1) * monitor.step
        if stream is Stream.LABELS:
            return Gap(start - monitor.seal_delay, end + monitor.wait, labels_lost=True)
        return Gap(start, end + monitor.wait - monitor.seal_delay)


def _remove(saved: SavedRows, pane: int, *kinds: str) -> int:
    """Returns how many rows these parts of the pane had."""
    rows = sum(piece.rows for kind in kinds for piece in saved.panes.get(kind, {}).pop(pane, []))
    for model, sealed in list(saved.sealed.items()) if "sealed" in kinds else ():
        rows += sum(one.rows for one in sealed if one.pane == pane)
        saved.sealed[model] = [one for one in sealed if one.pane != pane]
        if not saved.sealed[model]:
            del saved.sealed[model]
    return rows
