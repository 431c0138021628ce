"""The rows of a window in score order: what the store keeps, and what the measures read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.columns.compiled import Array, Floats

BUCKETS = 64
NOBODY = 0
ALL_TRAFFIC = 0

# 24 bytes. There is one layout only: Numba's cache cannot tell two record types apart safely.
ROW = np.dtype(
    [
        ("score", np.float64),
        ("user", np.uint32),  # a code, or NOBODY
        ("request", np.uint32),  # likewise
        ("cell", np.uint32),  # a code for the row's combination of segments
        ("pane", np.uint16),  # the pane's number, wrapped around
        ("bucket", np.uint8),  # shared by all of a user's rows; intervals treat buckets as samples
        ("positive", np.uint8),
    ],
    align=True,
)


class Scope(NamedTuple):
    """One segment, or all traffic where both are None."""

    dimension: str | None
    segment: str | None

    def __str__(self) -> str:
        return "all traffic" if self.dimension is None else f"{self.dimension}={self.segment}"


OVERALL = Scope(None, None)
MODEL = ""  # stands for the model among the dimensions, none of which can have this name

# By pane, the scopes whose rows stay out of the windows.
Withheld = Mapping[int, frozenset[Scope]]


@dataclass(frozen=True)
class Ranked:
    """Rows in ascending order of score.

    `side` has a line for each row and a column for each of `side_names`: the numbers that only
    some monitors need, such as `weight` and `gain`. `cells[row["cell"]]` numbers the scopes that a
    row is in: ALL_TRAFFIC, then one for each dimension. `scopes` names these; some have no rows.
    `users` and `requests` exceed every code in use, and are 0 where there is no such field.
    """

    rows: Array
    side: Floats
    side_names: tuple[str, ...]
    cells: NDArray[np.uint32]
    scopes: tuple[Scope, ...]
    dimensions: tuple[str, ...]
    users: int
    requests: int
    is_one_pane: bool = False

    @property
    def tallied_levels(self) -> int:
        """For how many of a cell's scopes the measures are also summed by cell. The alerts ask what
        each segment of a pane is made of, but of a window only what all traffic is.
        """
        return self.cells.shape[1] if self.is_one_pane else 1

    def side_column(self, name: str) -> int:
        """The column of `side`, or -1."""
        return self.side_names.index(name) if name in self.side_names else -1

    def between(self, start: int, end: int) -> "Ranked":
        """These places, without a copy."""
        return replace(self, rows=self.rows[start:end], side=self.side[start:end])

    def with_own_cells(self) -> "Ranked":
        """Without the cells that no row is in. The rows are changed in place."""
        used = np.zeros(len(self.cells), np.bool_)
        used[self.rows["cell"]] = True
        self.rows["cell"] = used.cumsum()[self.rows["cell"]] - 1
        return replace(self, cells=self.cells[used])

    def take(self, positions: Array) -> "Ranked":
        return replace(self, rows=self.rows.take(positions), side=self.side.take(positions, 0))
