"""Which segments a window has, under the cap on values a dimension."""

import heapq
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.columns.events import MISSING, OTHER
from monitor.columns.keys import mix
from monitor.columns.text import Coded
from monitor.windows.codes import Codes
from monitor.windows.rows import OVERALL, Scope


def admit(counts: Mapping[str, int], residents: Sequence[str], cap: int) -> set[str]:
    """The residents, and as many of the largest newcomers in `counts` as fit under `cap`."""
    admitted = set(residents)
    if len(everyone := admitted | counts.keys()) <= cap:
        return everyone
    newcomers = ((-count, name) for name, count in counts.items() if name not in admitted)
    return admitted | {name for _, name in heapq.nsmallest(cap - len(admitted), newcomers)}


def admit_segments(counts: Mapping[str, int], residents: Iterable[str], cap: int) -> set[str]:
    """(missing) and (other) take no place."""
    always = {MISSING, OTHER}
    return always | admit(
        {name: count for name, count in counts.items() if name not in always},
        [name for name in residents if name not in always],
        cap,
    )


def only(admitted: Container[str], column: Coded) -> Coded:
    """With OTHER for the other values."""
    return column.renamed([name if name in admitted else OTHER for name in column.names])


class Segments:
    """Numbers scopes, and cells: the combinations of scopes that rows are in."""

    def __init__(self, dimensions: Sequence[str], cap: int) -> None:
        self.dimensions = tuple(dimensions)
        self.scopes = [OVERALL]
        self.cells = np.zeros((1, 1 + len(dimensions)), np.uint32)
        self._cap = cap
        self._numbers: dict[Scope, int] = {}
        self._last_pane: dict[Scope, int] = {}
        self._free: list[int] = []
        self._cell_codes = Codes()

    def release(self, oldest_pane: int) -> None:
        """Free the places of segments that only panes before `oldest_pane` had."""
        for scope in [scope for scope, last in self._last_pane.items() if last < oldest_pane]:
            del self._last_pane[scope]
            self._free.append(self._numbers.pop(scope))

    def capped(self, dimension: str, column: Coded) -> Coded:
        """With OTHER for the values that there is no place for."""
        if len(self._numbers) + len(column.names) <= self._cap:
            return column
        return only(admit_segments(column.counts(), self.residents(dimension), self._cap), column)

    def residents(self, dimension: str) -> list[str]:
        return [name for of, name in self._numbers if of == dimension and name is not None]

    def assign(
        self, columns: Mapping[str, Coded], rows: int, pane: int, oldest_pane: int
    ) -> NDArray[np.uint32]:
        """The cell of each row of a pane, whose `columns` are capped."""
        tables = [self._number(name, columns[name], pane) for name in self.dimensions]
        keys = np.zeros(rows, np.uint64)
        for dimension, table in zip(self.dimensions, tables, strict=True):
            keys = mix(keys, table.take(columns[dimension].codes))
        cells = self._cell_codes.assign(keys, pane, oldest_pane)

        added = np.zeros((len(self._cell_codes) - len(self.cells), self.cells.shape[1]), np.uint32)
        self.cells = np.concatenate([self.cells, added])
        example = np.full(len(self.cells), -1)
        example[cells] = np.arange(rows)
        used = np.flatnonzero(example >= 0)
        for level, (dimension, table) in enumerate(zip(self.dimensions, tables, strict=True), 1):
            self.cells[used, level] = table[columns[dimension].codes[example[used]]]
        return cells

    def _number(self, dimension: str, column: Coded, pane: int) -> NDArray[np.uint64]:
        """The scope's number for each code of `column`."""
        present = column.counts()
        for scope in (Scope(dimension, name) for name in present):
            if scope not in self._numbers:
                number = self._free.pop() if self._free else len(self.scopes)
                self.scopes[number : number + 1] = [scope]
                self._numbers[scope] = number
            self._last_pane[scope] = max(pane, self._last_pane.get(scope, pane))
        numbers = [self._numbers.get(Scope(dimension, name), 0) for name in column.names]
        return np.array(numbers, np.uint64)
