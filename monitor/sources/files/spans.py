"""The times that files cover."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitor.columns.bins import bin_counts, bins_of_strays
from monitor.columns.compiled import Ints
from monitor.decode.extract import Layout, extract
from monitor.sources.files.chunks import Chunk, Source, Wanted
from monitor.times import FAR_AHEAD, LONG_AGO, MINUTE

_MOST_MINUTES = 5000


class Span(NamedTuple):
    rows: int
    first: int
    last: int

    @classmethod
    def of(cls, times: Ints) -> "Span":
        return cls(len(times), int(times.min(initial=FAR_AHEAD)), int(times.max(initial=LONG_AGO)))

    @classmethod
    def merge(cls, parts: Sequence["Span"]) -> "Span":
        rows, firsts, lasts = zip(cls(0, FAR_AHEAD, LONG_AGO), *parts, strict=True)
        return cls(sum(rows), min(firsts), max(lasts))


class Tail:
    """The rows of each of a file's last minutes, which do not depend on the rows' order."""

    def __init__(self) -> None:
        self._minutes, self._rows = np.empty((2, 0), np.int64)

    def add(self, times: Ints) -> None:
        minutes, rows = bin_counts(times, MINUTE)
        minutes, places = np.unique(np.append(self._minutes, minutes), return_inverse=True)
        rows = np.bincount(places, np.append(self._rows, rows)).astype(np.int64)
        self._minutes, self._rows = minutes[-_MOST_MINUTES:], rows[-_MOST_MINUTES:]

    def strays(self) -> range:
        """The times from the end of the traffic to the end of the strays after it, if any."""
        backwards, rows, last = -self._minutes[::-1], self._rows[::-1], 0
        while len(rows) and (more := bins_of_strays(backwards[last:], rows[last:])):
            last += more
        if not last:
            return range(FAR_AHEAD, FAR_AHEAD)
        return range((1 - int(backwards[last])) * MINUTE, (1 - int(backwards[0])) * MINUTE)


def times_of_chunks(source: Source, layout: Layout, now: int) -> Iterator[tuple[Ints, Chunk]]:
    """Only the times are read."""
    times_alone = layout.times_alone()
    for chunk in source.chunks(Wanted.of(times_alone)):
        yield extract(chunk.table, times_alone, now=now).events["time"], chunk
