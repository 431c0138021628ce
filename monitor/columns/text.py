"""Columns of text: as keys where only identity matters, as codes where the name is shown."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl
import polars_hash

from monitor.columns.compiled import Array, Flags, Keys
from monitor.columns.keys import NO_KEY, KeyIndex

_FEW_NAMES = 64


def keys_of(texts: Sequence[str] | pl.Series) -> Keys:
    """The key of each text; NO_KEY for null. xxh3, unlike polars' own hash, never changes."""
    hashed = polars_hash.NonCryptographicHashingNameSpace(pl.first()).xxh3_64()
    table = pl.Series(values=texts, dtype=pl.String).to_frame()
    return (
        table.lazy()
        .select(hashed)
        .collect(engine="in-memory")
        .to_series()
        .fill_null(int(NO_KEY))
        .to_numpy()
    )


# Pane after pane has the same few models, and a polars query costs more than a small pane's join.
_remembered_keys = lru_cache(64)(keys_of)


@dataclass(frozen=True)
class Coded:
    """Dictionary encoding: row i holds `names[codes[i]]`. Names are distinct, and may be unused."""

    codes: Array
    names: tuple[str, ...]

    @classmethod
    def of(cls, text: pl.Series) -> "Coded":
        """Null is the empty text."""
        text = text.fill_null("") if text.has_nulls() else text
        index = KeyIndex(text.hash().to_numpy())
        names = tuple(text.gather(index.first).to_list())
        return cls(_narrow(index.numbers, len(index)), names)

    @classmethod
    def constant(cls, name: str, length: int) -> "Coded":
        return cls(np.zeros(length, np.uint8), (name,))

    @classmethod
    def concat(cls, parts: Sequence["Coded"]) -> "Coded":
        codes: dict[str, int] = {}
        tables = [[codes.setdefault(name, len(codes)) for name in part.names] for part in parts]
        recoded = [
            _narrow(np.array(table), len(codes)).take(part.codes)
            for table, part in zip(tables, parts, strict=True)
        ]
        return cls(np.concatenate(recoded), tuple(codes))

    def __getitem__(self, rows: Array | slice) -> "Coded":
        codes = self.codes[rows]
        if len(self.names) <= len(codes):
            return Coded(codes, self.names)
        # Without this, each small piece of a batch of ids would keep all of the batch's names.
        used, codes = np.unique(codes, return_inverse=True)
        return Coded(_narrow(codes, len(used)), tuple(self.names[code] for code in used))

    def renamed(self, names: Sequence[str]) -> "Coded":
        """With `names[code]` for each code. Codes that get the same name become one."""
        return Coded.concat([Coded(self.codes, tuple(names))])

    def counts(self, weights: Array | None = None) -> dict[str, int]:
        """Rows (or their `weights`) by name, for the names that have any."""
        counts = np.bincount(self.codes, weights, len(self.names)).tolist()
        return {name: int(count) for name, count in zip(self.names, counts, strict=True) if count}

    def is_in(self, names: Container[str]) -> Flags:
        return np.array([name in names for name in self.names], np.bool_).take(self.codes)

    def keys(self) -> Keys:
        hashed = _remembered_keys if len(self.names) <= _FEW_NAMES else keys_of
        keys: Keys = hashed(self.names).take(self.codes)
        return keys


def _narrow(codes: Array, count: int) -> Array:
    return codes.astype(np.min_scalar_type(count))
