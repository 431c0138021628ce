"""64-bit keys, which stand for ids, and a hash table over them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from monitor.columns.compiled import Bytes, Keys, compiled, inlined, prefetch

NO_KEY = np.uint64(0)
Positions = NDArray[np.int32]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOOK_AHEAD = 16


def mix(keys: Keys, others: Keys) -> Keys:
    """A key for each ordered pair. It is stored in checkpoints, so it must never change."""
    mixed = keys * _ODD + others
    mixed ^= mixed >> np.uint64(32)
    mixed *= _ODD
    mixed ^= mixed >> np.uint64(29)
    return mixed


class KeyIndex:
    """Numbers the distinct keys from 0, in order of first appearance.

    The keys must be hashes: their low bits choose the slot.

    >>> index = KeyIndex(np.array([7, 9, 7], np.uint64))
    >>> index.numbers.tolist(), index.find(np.array([9, 8], np.uint64)).tolist()
    ([0, 1, 0], [1, -1])
    """

    def __init__(self, keys: Keys) -> None:
        keys = _plain(keys)
        self._slots = np.full(1 << (3 * len(keys)).bit_length(), -1, np.int32)
        self.numbers: Positions = np.empty(len(keys), np.int32)
        first, distinct = np.empty(len(keys), np.int32), np.empty(len(keys), np.uint64)
        count = _insert(keys, self._slots, distinct, self.numbers, first)
        self.first: Positions = first[:count]
        self.distinct: Keys = distinct[:count]

    def __len__(self) -> int:
        return len(self.distinct)

    def find(self, keys: Keys) -> Positions:
        """The number of each key, or -1."""
        numbers = np.empty(len(keys), np.int32)
        _find(_plain(keys), self._filter, self._slots, self.distinct, numbers)
        return numbers

    @cached_property
    def _filter(self) -> Bytes:
        """A Bloom filter of one hash. Most keys sought are absent, and this fits the cache."""
        bits = np.zeros(4 << len(self).bit_length(), np.uint8)
        _set_bits(self.distinct, bits)
        return bits


def _plain(keys: Keys) -> Keys:
    """Numba compiles again for each layout, and for read-only arrays: give it only one kind."""
    view = np.ascontiguousarray(keys).view()
    view.flags.writeable = False
    return view


@compiled
def _insert(
    keys: Keys, slots: Positions, distinct: Keys, numbers: Positions, first: Positions
) -> int:
    mask, count = np.uint64(len(slots) - 1), 0
    for row in range(len(keys)):
        prefetch(slots, keys[np.uint64(min(row + _LOOK_AHEAD, len(keys) - 1))] & mask)
        slot = _slot_of(keys[row], slots, distinct)
        if slots[slot] < 0:
            slots[slot], distinct[count], first[count] = count, keys[row], row
            count += 1
        numbers[row] = slots[slot]
    return count


@compiled
def _set_bits(keys: Keys, bits: Bytes) -> None:
    for row in range(len(keys)):
        byte, bit = _bit_of(keys[row], bits)
        bits[byte] |= bit


@compiled
def _find(keys: Keys, bits: Bytes, slots: Positions, distinct: Keys, numbers: Positions) -> None:
    for row in range(len(keys)):
        byte, bit = _bit_of(keys[row], bits)
        numbers[row] = slots[_slot_of(keys[row], slots, distinct)] if bits[byte] & bit else -1


@inlined
def _bit_of(key: np.uint64, bits: Bytes) -> tuple[np.uint64, np.uint64]:
    return key >> np.uint64(3) & np.uint64(len(bits) - 1), np.uint64(1) << (key & np.uint64(7))


@inlined
def _slot_of(key: np.uint64, slots: Positions, distinct: Keys) -> np.uint64:
    """Its own, or else the free one that it would take."""
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot] >= 0 and distinct[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot
