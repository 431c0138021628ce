"""An array that grows without ever being in memory twice."""

import math
import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from monitor.columns.compiled import Array

_HUGE_PAGE = 2 << 20


class Growing:
    """`array` is the start of a stretch of addresses, whose unwritten pages take no memory.

    NumPy's `resize` would leave a large array on small pages, which are slow to fault in and to
    read at random.
    """

    def __init__(self, dtype: DTypeLike, *line: int) -> None:
        self._whole: Array = np.empty((0, *line), dtype)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    @property
    def array(self) -> Array:
        return self._whole[: self._length]

    def resize(self, length: int) -> None:
        """The entries that it gains are undefined, and so are earlier views of `array`."""
        if not length <= len(self._whole) <= 4 * length:
            self._move(2 * length, self.array[:length])
        self._length = length
        # A window that slides gives up a pane's pages only to need them again.
        self._release(self.array.nbytes * 9 // 8)

    def _move(self, capacity: int, kept: Array) -> None:
        shape, pages = (capacity, *kept.shape[1:]), None
        if (size := kept.itemsize * math.prod(shape)) >= 4 * _HUGE_PAGE:
            pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            with suppress(AttributeError, OSError):  # only Linux has them, and not every build
                pages.madvise(mmap.MADV_HUGEPAGE)
        whole: Array = np.ndarray(shape, kept.dtype, pages)
        old, new = (of.reshape(-1).view(np.uint8) for of in (kept, whole[: len(kept)]))
        for start in reversed(range(0, len(old), _HUGE_PAGE)):
            new[start : start + _HUGE_PAGE] = old[start : start + _HUGE_PAGE]
            self._release(start)
        self._whole = whole

    def _release(self, start: int) -> None:
        """Give back the memory from this byte on."""
        start += -start % _HUGE_PAGE
        if isinstance(pages := self._whole.base, mmap.mmap) and start < len(pages):
            pages.madvise(mmap.MADV_DONTNEED, start)
