"""Moving a pane into and out of score-sorted rows, in place."""

import numpy as np

from monitor.columns.compiled import Array, Floats, Ints, Keys, compiled, prefetch
from monitor.columns.keys import KeyIndex, mix

_CHUNK = 1 << 20
_LOOK_AHEAD = 24
_MAGNITUDE = (1 << 63) - 1


def sorted_rows(rows: Array, side: Floats) -> tuple[Array, Floats]:
    """A copy, in order of score."""
    order, copy = score_order(rows["score"]), np.empty_like(rows)
    _gather(rows, order, copy)
    return copy, side.take(order, 0) if side.size else side


@compiled
def _gather(rows: Array, order: Ints, into: Array) -> None:
    for at in range(len(order)):
        upcoming = order[np.uint64(min(at + _LOOK_AHEAD, len(order) - 1))]
        prefetch(rows, upcoming)
        prefetch(rows, upcoming + 1)  # a row may end in the next line of the cache
        into[at] = rows[np.uint64(order[at])]


def score_order(scores: Floats) -> Ints:
    """As `np.argsort`, of finite scores. NumPy sorts values several times faster than places, so
    each score's last bits make way for its place.
    """
    places = (1 << len(scores).bit_length()) - 1
    order = scores.copy().view(np.int64)
    lost = _put_places(order, places)
    order.sort()
    order &= places
    return order.take(np.argsort(scores[order], kind="stable")) if lost else order


@compiled
def _put_places(bits: Ints, places: int) -> int:
    """Make floats' bits compare as the floats do, and put each one's place in the bits of the mask
    `places`. Returns the bits that this lost. Scores that were 32-bit floats lose none.
    """
    lost = 0
    for at in range(len(bits)):
        lost |= bits[at] & places
        bits[at] = (bits[at] ^ (bits[at] >> 63 & _MAGNITUDE)) & ~places | at
    return lost


@compiled
def keep_newest(
    rows: Array, side: Floats, newest_pane: int, panes: int, kept: Array, kept_side: Floats
) -> int:
    """Copy the rows of the newest `panes` panes to the front of `kept`, which may be `rows`."""
    count = np.uint64(0)  # an unsigned index needs no check for counting from the end
    for row in range(len(rows)):
        if count == len(kept):
            break
        age = np.uint16(newest_pane - rows[row]["pane"])
        kept[count] = rows[row]
        for column in range(side.shape[1]):
            kept_side[count, column] = side[row, column]
        count += np.uint64(age < panes)
    return int(np.int64(count))


@compiled
def merge_from_the_top(rows: Array, side: Floats, new: Array, new_side: Floats) -> None:
    """Merge sorted `new` into sorted `rows`, whose last `len(new)` places are vacant."""
    old = len(rows) - len(new) - 1
    for row in range(len(new) - 1, -1, -1):
        score = new[row]["score"]
        while old >= 0 and rows[np.uint64(old)]["score"] > score:
            rows[np.uint64(old + row + 1)] = rows[np.uint64(old)]
            for column in range(side.shape[1]):
                side[old + row + 1, column] = side[old, column]
            old -= 1
        rows[old + row + 1] = new[row]
        for column in range(side.shape[1]):
            side[old + row + 1, column] = new_side[row, column]


def find_rows(rows: Array, side: Floats, wanted: Array, wanted_side: Floats) -> Ints:
    """The places in sorted `rows` of the `wanted` ones: as many of equal rows as are wanted."""
    scores = np.unique(wanted["score"])
    first, until = (np.searchsorted(rows["score"], scores, end) for end in ("left", "right"))
    sizes = until - first
    tying = np.repeat(first - (np.cumsum(sizes) - sizes), sizes)
    tying += np.arange(len(tying))
    index = KeyIndex(_keys(wanted, wanted_side))
    chunks = np.array_split(tying, len(tying) // _CHUNK + 1)  # ties can span the whole window
    numbers = np.concatenate([index.find(_keys(rows[at], side[at])) for at in chunks])
    equal = np.flatnonzero(numbers >= 0)
    equal = equal[np.argsort(numbers[equal], kind="stable")]
    earlier = np.arange(len(equal)) - np.searchsorted(numbers[equal], numbers[equal])
    places: Ints = tying[equal[earlier < np.bincount(index.numbers)[numbers[equal]]]]
    return places


def _keys(rows: Array, side: Floats) -> Keys:
    words = rows.view(np.uint64).reshape(len(rows), rows.itemsize // 8)
    keys = np.ones(len(rows), np.uint64)
    for column in *words.T, *side.view(np.uint64).T:
        keys = mix(keys, column)
    return keys
