"""A batch of impressions, labels or joined rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import numpy as np

from monitor.columns.compiled import Array
from monitor.columns.text import Coded

DEFAULT_MODEL = "default"
MISSING = "(missing)"
OTHER = "(other)"


class Batch(Protocol):
    """Events as a source hands them over: here, or already on their way to a cluster's shards."""

    def __len__(self) -> int: ...

    @property
    def newest(self) -> int:
        """The greatest time."""


@dataclass(frozen=True)
class Events:
    """Columns of equal length, which nothing changes once they are made.

    `numbers` holds whichever of these columns the stream has:
    `time` (int64, epoch milliseconds); `id`, `user`, `request` (keys); `score`, `label`, `weight`
    (float64). `texts` holds an impression's `model`, and on request its `id` and `user`.
    `segments` has a column for each dimension.
    """

    numbers: Mapping[str, Array]
    texts: Mapping[str, Coded] = field(default_factory=dict)
    segments: Mapping[str, Coded] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.numbers.values())))

    def __getitem__(self, name: str) -> Array:
        return self.numbers[name]

    def __contains__(self, name: str) -> bool:
        return name in self.numbers

    @property
    def newest(self) -> int:
        return int(self["time"].max())

    @classmethod
    def concat(cls, parts: Sequence["Events"]) -> "Events":
        """`parts` is not empty, and all have the same columns."""
        first = parts[0]
        if len(parts) == 1:
            return first
        return cls(
            {name: np.concatenate([part[name] for part in parts]) for name in first.numbers},
            {name: Coded.concat([part.texts[name] for part in parts]) for name in first.texts},
            {name: Coded.concat([p.segments[name] for p in parts]) for name in first.segments},
        )

    def take(self, rows: Array | slice) -> "Events":
        return Events(
            {name: column[rows] for name, column in self.numbers.items()},
            {name: column[rows] for name, column in self.texts.items()},
            {name: column[rows] for name, column in self.segments.items()},
        )

    def where(self, kept: Array) -> "Events":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def with_numbers(self, **columns: Array) -> "Events":
        return Events({**self.numbers, **columns}, self.texts, self.segments)

    def with_narrow_labels(self) -> "Events":
        """With each label as one byte, if that loses nothing."""
        narrow = self["label"].clip(-1, 100).astype(np.int8)
        return self.with_numbers(label=narrow) if (narrow == self["label"]).all() else self

    def without(self, name: str) -> "Events":
        numbers = {key: of for key, of in self.numbers.items() if key != name}
        return Events(numbers, self.texts, self.segments)

    def split(self, groups: Array) -> Iterator[tuple[int, "Events"]]:
        """Each distinct integer in `groups`, in order, with its rows."""
        if not len(groups):
            return
        least = int(groups.min())
        if not (span := int(groups.max()) - least):
            yield least, self
            return
        # NumPy sorts 8- and 16-bit integers by radix.
        order = np.argsort((groups - least).astype(np.min_scalar_type(span)), kind="stable")
        ordered = groups[order]
        starts = (np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist()
        for start, end in pairwise([0, *starts, len(order)]):
            yield int(ordered[start]), self.take(order[start:end])

    def by_model(self) -> dict[str, "Events"]:
        models = self.texts["model"]
        return {models.names[code]: rows for code, rows in self.split(models.codes)}
