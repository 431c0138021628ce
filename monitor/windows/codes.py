"""Small integer codes for the keys that a window holds."""

import numpy as np
from numpy.typing import NDArray

from monitor.columns.compiled import Keys
from monitor.columns.keys import NO_KEY, KeyIndex
from monitor.windows.growing import Growing
from monitor.windows.rows import NOBODY

_NEVER = np.iinfo(np.int64).min


class Codes:
    """A key keeps its code while any pane has it; after that the code is used again.

    NO_KEY is always NOBODY. Memory is 16 bytes a code, and follows the keys in the window.
    """

    def __init__(self) -> None:
        self._keys, self._last_pane = Growing(np.uint64), Growing(np.int64)
        self._grow(1)
        self.keys[NOBODY], self._last_pane.array[NOBODY] = NO_KEY, _NEVER

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> Keys:
        """By code. A key may outstay its rows, until its code is needed again."""
        return self._keys.array

    def unused(self, oldest_pane: int) -> int:
        return int(np.count_nonzero(self._last_pane.array < oldest_pane))

    def assign(self, keys: Keys, pane: int, oldest_pane: int) -> NDArray[np.uint32]:
        """The code of each key of a pane. Panes before `oldest_pane` have left."""
        index, last_pane = KeyIndex(keys), self._last_pane.array
        found = index.find(self.keys)
        known = np.flatnonzero(found >= 0)
        codes = np.full(len(index), -1)
        codes[found[known]] = known
        known = np.append(known, NOBODY)
        last_pane[known] = np.maximum(last_pane[known], pane)

        new = np.flatnonzero(codes < 0)
        free = np.flatnonzero(last_pane < oldest_pane)[: len(new)]
        codes[new] = np.concatenate([free, len(self) + np.arange(len(new) - len(free))])
        if growth := len(new) - len(free):
            self._grow(growth)
        self.keys[codes[new]], self._last_pane.array[codes[new]] = index.distinct[new], pane
        return codes.astype(np.uint32).take(index.numbers)

    def _grow(self, codes: int) -> None:
        for column in self._keys, self._last_pane:
            column.resize(len(column) + codes)
