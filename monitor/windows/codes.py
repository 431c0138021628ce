"""Small integer codes for the keys that a window holds."""

import numpy as np
from numpy.typing import NDArray

from monitor.columns.compiled import Keys
from monitor.columns.keys import NO_KEY, KeyIndex
from monitor.windows.rows import NOBODY

_NEVER = np.iinfo(np.int64).min


class Codes:
    """A key keeps its code while any pane has it; after that the code is used again.

    NO_KEY is always NOBODY. Memory is 16 bytes a code, and follows the keys in the window.
    """

    def __init__(self) -> None:
        self._keys = np.full(1, NO_KEY)
        self._last_pane = np.full(1, _NEVER)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> Keys:
        """By code. A key may outstay its rows, until its code is needed again."""
        return self._keys

    def unused(self, oldest_pane: int) -> int:
        return int(np.count_nonzero(self._last_pane < oldest_pane))

    def assign(self, keys: Keys, pane: int, oldest_pane: int) -> NDArray[np.uint32]:
        """The code of each key of a pane. Panes before `oldest_pane` have left."""
        index = KeyIndex(keys)
        found = index.find(self._keys)
        known = np.flatnonzero(found >= 0)
        codes = np.full(len(index), -1)
        codes[found[known]] = known
        known = np.append(known, NOBODY)
        self._last_pane[known] = np.maximum(self._last_pane[known], pane)

        new = np.flatnonzero(codes < 0)
        free = np.flatnonzero(self._last_pane < oldest_pane)[: len(new)]
        codes[new] = np.concatenate([free, len(self) + np.arange(len(new) - len(free))])
        if growth := len(new) - len(free):
            self._keys = np.concatenate([self._keys, np.empty(growth, np.uint64)])
            self._last_pane = np.concatenate([self._last_pane, np.empty(growth, np.int64)])
        self._keys[codes[new]], self._last_pane[codes[new]] = index.distinct[new], pane
        return codes.astype(np.uint32).take(index.numbers)
