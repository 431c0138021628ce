"""Many messages in one buffer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from monitor.columns.compiled import Array, Bytes, Ints, compiled
from monitor.decode.narrow import each_or

_SAMPLED = 8


@dataclass(frozen=True)
class Messages:
    """Message i is `data[starts[i] : ends[i]]`. A null message is an empty one."""

    data: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, messages: Sequence[bytes]) -> "Messages":
        lengths = np.fromiter(map(len, messages), np.int64, len(messages))
        return cls.end_to_end(bytearray().join(messages), lengths)

    @classmethod
    def end_to_end(cls, text: bytearray, lengths: Ints) -> "Messages":
        ends = np.cumsum(lengths)
        return cls(np.frombuffer(text, np.uint8), ends - lengths, ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[memoryview]:
        """For slow paths only."""
        return map(self.data.data.__getitem__, map(slice, self.starts.tolist(), self.ends.tolist()))

    def through(self, *steps: Callable[[Any], Any]) -> list[Any]:
        """What the steps make of each message, or None where one raises."""
        coming: Iterator[Any] = iter(self)
        for step in steps:
            coming = map(step, coming)
        return each_or(None, coming, len(self))

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def take(self, rows: Array | slice) -> "Messages":
        return Messages(self.data, self.starts[rows], self.ends[rows])

    def sample(self) -> "Messages":
        """A few, to choose the quickest way to read them all."""
        return self.take(slice(None, None, len(self) // _SAMPLED + 1))

    def pieces(self, size: int) -> list[Ints]:
        """The rows in runs; at least one. A run has under `size` bytes, beside its first row's."""
        numbers = np.cumsum(self.lengths) // size
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(numbers)) + 1)

    def packed(self, gap: int = 0, tail: int = 0, into: Bytes | None = None) -> "Messages":
        """A copy, end to end, with `gap` unset bytes after each message and `tail` after all."""
        ends = np.cumsum(self.lengths + gap) - gap
        size = int(self.lengths.sum()) + gap * len(self) + tail
        data = np.empty(size, np.uint8) if into is None else into[:size].reshape(size)
        copy = Messages(data, ends - self.lengths, ends)
        bounds = np.ascontiguousarray(self.starts), np.ascontiguousarray(self.ends)  # one signature
        _copy(self.data, *bounds, copy.data, copy.starts)
        return copy

    def column(self) -> pl.Series:
        """Of bytes, and null where a message is empty."""
        packed = self.packed()
        lengths = pl.Series(packed.lengths)
        cut = pl.lit(packed.data.tobytes()).bin.slice(pl.Series(packed.starts), lengths)
        return pl.select(pl.when(lengths > 0).then(cut)).to_series()


@compiled
def _copy(data: Bytes, starts: Ints, ends: Ints, into: Bytes, places: Ints) -> None:
    for row in range(len(starts)):
        message, copy = data[starts[row] : ends[row]], into[places[row] :]
        for at in range(len(message)):
            copy[at] = message[at]
