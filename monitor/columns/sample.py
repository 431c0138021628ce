"""Whole rows with their features, and which rows of a pane are kept so."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Flags, Floats, Keys
from monitor.columns.events import MISSING, Events
from monitor.columns.keys import KeyIndex, mix
from monitor.columns.text import Coded
from monitor.times import MINUTE

# A cell is the bits of a float64, so two are equal just where their values are, and samples stack
# without recoding. The last bit is set for text. Text is a NaN that carries its hash; if it spells
# a number it is that number, with its count of decimals in the last bits: "8.10" is not "8.1".
NULL = np.uint64(0x7FF8 << 48)
_SPELLING, _ANY_DECIMALS = 0b11111, 15
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,12})(?:\.([0-9]+))?([eE][-+]?[0-9]{1,2})?")
_MOST_LETTERS, _READ_LETTERS = 128, 512  # after composing accents, and before
_SEED = np.uint64(0x5A17C0DE5EED0001)  # checkpoints depend on it

_USUAL_STEP = 5 * MINUTE
_CELLS, _MOST_CELLS = 1 << 17, 1 << 23
_FEWEST_ROWS, _MOST_ROWS = 1024, 8192
_ROWS_A_POSITIVE = 16
_GROWTH = 24  # enough for a positive rate of 1 / (16 * 24), or 0.26%
_WAITING_PANES = 48


def cells_of_numbers(numbers: Floats) -> Keys:
    return np.where(np.isnan(numbers), NULL, (numbers + 0.0).view(np.uint64) & ~np.uint64(1))


def cell_of_text(text: str | None, words: dict[int, str]) -> int:
    """Adds to `words` what is needed to spell it again."""
    cell, word = _cell_and_word(text[:_READ_LETTERS] if text else MISSING)
    if word:
        words[cell] = word
    return cell


@lru_cache(1 << 13)
def _cell_and_word(text: str) -> tuple[int, str | None]:
    if text == MISSING:
        return int(NULL), None
    if number := _NUMBER.fullmatch(text):
        decimals = _ANY_DECIMALS if number[2] else min(len(number[1] or ""), _ANY_DECIMALS)
        return int(np.float64(text).view(np.uint64)) & ~_SPELLING | decimals << 1 | 1, None
    text = unicodedata.normalize("NFC", text).encode(errors="replace").decode()[:_MOST_LETTERS]
    digest = int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
    return int(NULL) | digest >> 13 | 1, text


def cells_of_texts(texts: Coded, words: dict[int, str]) -> Keys:
    cells = np.array([cell_of_text(name, words) for name in texts.names], np.uint64)
    return cells.take(texts.codes)


def is_text(cells: Keys) -> Flags:
    return (cells & np.uint64(1)).astype(np.bool_)


def numbers_of(cells: Keys) -> Floats:
    """Also of text that spells one. NaN for any other."""
    return (cells & ~((cells & 1) * _SPELLING)).view(np.float64)


def sample_keys(impressions: Events) -> Keys:
    """A seeded hash of each row's id and model. The rows with the least keys are the sample.

    Without ids, rows of one time, score and class have one key.
    """
    if "id" in impressions:
        ids = impressions["id"]
    else:
        times = 2 * impressions["time"] + (impressions.numbers.get("label", 0) > 0)
        ids = mix(times.astype(np.uint64), impressions["score"].view(np.uint64))
    return mix(ids, impressions.texts["model"].keys() ^ _SEED)


def as_share(keys: Keys) -> Floats:
    """The share of all rows whose key is less."""
    return (keys >> np.uint64(11)) * 2.0**-53


class Size(NamedTuple):
    """A pane's sample is its rows in order of key, until there are `rows` of them and `positives`
    are expected among them, and `most` at most.
    """

    rows: int
    positives: int
    most: int

    def rate(self, keys: Keys, chances: Floats) -> float:
        """The sample is the rows whose key `as_share` is below it. More rows never raise it."""
        if len(keys) <= self.rows:
            return 1.0
        order = np.argsort(keys)
        enough = int(np.searchsorted(np.cumsum(chances[order]), self.positives)) + 1
        count = min(max(self.rows, enough), self.most)
        return float(as_share(keys[order[count]])) if count < len(keys) else 1.0


class Plan(NamedTuple):
    """How a monitor samples. `rows` is a pane's, where the config gives it.

    In a `funnel` few impressions are measured at all, so the scores do not tell what is enough.
    """

    step: int
    wait: int = 0
    rows: int | None = None
    logit: bool = False
    funnel: bool = False

    def size(self, features: int) -> Size:
        """Wide rows are fewer, as are those of short panes, and the extra ones of a long wait."""
        width = 1 << max(features - 1, 0).bit_length()
        scale = min(max(self.step / _USUAL_STEP, 1 / 8), 4)
        rows = self.rows or round(scale * min(max(_CELLS // width, _FEWEST_ROWS), _MOST_ROWS))
        most = min(_GROWTH * rows, round(scale * _MOST_CELLS / width))
        most = most * _WAITING_PANES // max(_WAITING_PANES, self.wait // self.step)
        return Size(rows, rows // _ROWS_A_POSITIVE, max(rows, most))

    def chances(self, rows: Events | Mapping[str, Array]) -> Floats:
        """Of being a positive, before the label is known. 0 where the score is no probability."""
        if "label" in rows:
            return (rows["label"] > 0).astype(np.float64)
        scores = (1 + np.tanh(rows["score"] / 2)) / 2 if self.logit else rows["score"]
        return np.where((scores >= 0) & (scores <= 1) & (not self.funnel), scores, 0)


@dataclass(frozen=True)
class Sample:
    """`cells[field, row]` has a line for each of `names`, and `words` spells the texts in it.

    `rows` has: `key`; `time`; `score`; `model`, as a cell; `cluster`, the key of the user, or else
    of the request or the row; `rate`, the share of such rows that the sample holds; `weight`; `id`
    and `user`, as bytes; and `label`, once that is known.
    """

    rows: dict[str, Array]
    names: tuple[str, ...]
    cells: Array
    words: dict[int, str]

    def __len__(self) -> int:
        return len(self.rows["key"])

    def __getitem__(self, column: str) -> Array:
        return self.rows[column]

    @classmethod
    def concat(cls, parts: Sequence["Sample"]) -> "Sample":
        """A field that a part lacks is missing in its rows, and a column is left out."""
        if len(parts) == 1:
            return parts[0]
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))
        shared = [name for name in parts[0].rows if all(name in part.rows for part in parts)]
        return cls(
            {name: np.concatenate([part[name] for part in parts]) for name in shared},
            names,
            np.concatenate([part.with_fields(names).cells for part in parts], axis=1),
            {cell: word for part in parts for cell, word in part.words.items()},
        )

    def take(self, rows: Array) -> "Sample":
        columns = {name: column.take(rows) for name, column in self.rows.items()}
        return Sample(columns, self.names, self.cells.take(rows, 1), self.words)

    def where(self, kept: Flags) -> "Sample":
        return self if kept.all() else self.take(kept.nonzero()[0])

    def with_columns(self, **columns: Array) -> "Sample":
        return Sample(self.rows | columns, self.names, self.cells, self.words)

    def with_fields(self, names: Iterable[str]) -> "Sample":
        if (names := tuple(names)) == self.names:
            return self
        places = {name: at for at, name in enumerate(self.names)}
        cells = np.full((len(names), len(self)), NULL)
        for at, name in enumerate(names):
            if name in places:
                cells[at] = self.cells[places[name]]
        return replace(self, names=names, cells=cells)

    def field(self, name: str) -> Keys:
        return (
            self.cells[self.names.index(name)] if name in self.names else np.full(len(self), NULL)
        )

    def thinned(self, rate: Floats | float) -> "Sample":
        """With at most this share of the traffic, which may differ from row to row."""
        rate = np.minimum(self["rate"], rate)
        return self.with_columns(rate=rate).where(as_share(self["key"]) < rate)

    def balanced(self, positives: int, negatives: int) -> "Sample":
        """With at most so many of each class. Rows without labels count as negatives."""
        is_positive, rates = self.rows.get("label", np.zeros(len(self))) > 0, []
        for among, most in (is_positive, positives), (~is_positive, negatives):
            keys = self["key"].compress(among)
            rates.append(as_share(np.partition(keys, most)[most]) if len(keys) > most else 1.0)
        return self.thinned(np.where(is_positive, *rates))

    def one_a_cluster(self) -> "Sample":
        """Each cluster's row of least key, in order of cluster. These rows are independent."""
        order = np.argsort(self["key"], kind="stable")  # the quickest where they are in order
        clusters = KeyIndex(self["cluster"][order])
        return self.take(order[clusters.first[np.argsort(clusters.distinct)]])

    def compact(self) -> "Sample":
        """Without the words that no row has."""
        known = np.fromiter(self.words, np.uint64, len(self.words))
        if len(known) < len(self) // 4:
            return self
        used = np.append(self.cells[is_text(self.cells)], self["model"])
        kept = known[np.isin(known, used)].tolist()
        return replace(self, words={cell: self.words[cell] for cell in kept})

    def value(self, cell: int) -> str | float | None:
        if cell == NULL:
            return None
        cell, number = int(cell), float(numbers_of(np.array([cell], np.uint64))[0])
        if not cell & 1:
            return float(spell_number(number))
        if np.isnan(number):
            return self.words[cell]
        decimals = (cell & _SPELLING) >> 1
        return f"{number:.13g}" if decimals == _ANY_DECIMALS else f"{number:.{decimals}f}"

    def values(self, row: int) -> dict[str, str | float | None]:
        """JSON has no infinity, so that is spelled."""
        found = zip(self.names, map(self.value, self.cells[:, row].tolist()), strict=True)
        return {name: str(of) if of in (np.inf, -np.inf) else of for name, of in found}

    def spell(self, cell: int) -> str:
        value = self.value(cell)
        return spell_number(value) if isinstance(value, float) else value or MISSING


def spell_number(number: float) -> str:
    """
    >>> spell_number(3.0), spell_number(float(np.float32(0.1))), spell_number(16_777_217.0)
    ('3', '0.1', '16777217')
    """
    is_single = abs(number) < 1e5 and float(np.float32(number)) == number
    return str(np.float32(number)).removesuffix(".0") if is_single else f"{number:.15g}"
