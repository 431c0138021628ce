"""The ways in which a feature breaks, and a quick screen of all features for them."""

from collections.abc import Container, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from monitor.causes.fields import MOST_VALUES, Table, columns_of, runs
from monitor.columns.compiled import Array, Flags, Floats, Ints, Keys
from monitor.columns.sample import NULL, Sample, is_text, numbers_of

FEWEST_ROWS = 8
_LEAST_RISE = 1.5  # standard errors in all traffic: a slice of 2% moves it little
_MOST_SCREENED, _MOST_SLICED_BY = 128, 48
_SUSPICIOUS = 10  # a log likelihood ratio; raising an alert takes about twice as much
_ONE_KIND = 0.98
_DEFAULT_NUMBERS = {0, -1, -9, -99, -999, -9999, 999, 9999, np.inf, -np.inf}
_DEFAULT_WORDS = {"unknown", "unk", "none", "null", "n/a", "na", "undefined", "default"}


class Fault(StrEnum):
    """Of two that fit equally well, the earlier is named."""

    MISSING = "missing"
    TEXT = "text"  # where there were numbers
    NUMBER = "number"  # where there was text
    STUCK = "stuck"
    LARGER = "larger"
    SMALLER = "smaller"
    CODES = "codes"


class Symptom(NamedTuple):
    """`cells` are the value that it is stuck at, the bound on its size, or the usual codes,
    in order.
    """

    feature: str
    fault: Fault
    cells: tuple[int, ...] = ()

    def shown_by(self, cells: Keys) -> Flags:
        own = np.array(self.cells, np.uint64)
        found: Flags
        match self.fault:
            case Fault.MISSING:
                found = cells == NULL
            case Fault.TEXT:
                found = is_text(cells)
            case Fault.NUMBER:
                found = ~is_text(cells) & (cells != NULL)
            case Fault.STUCK:
                found = cells == own[0]
            case Fault.LARGER:
                found = np.abs(numbers_of(cells)) > own.view(np.float64)[0]
            case Fault.SMALLER:
                sizes = np.abs(numbers_of(cells))
                found = (sizes > 0) & (sizes < own.view(np.float64)[0])
            case Fault.CODES:
                found = (cells != NULL) & (own.take(own.searchsorted(cells), mode="clip") != cells)
        return found


def is_default(value: str | float | None) -> bool:
    """Whether programs commonly put it where they have no value."""
    try:
        return float(value or 0) in _DEFAULT_NUMBERS or str(value).lower() == "nan"
    except ValueError:
        return str(value).lower() in _DEFAULT_WORDS


def divergence(share: Floats, usual: Floats) -> Floats:
    """Kullback and Leibler's, of one coin from another."""
    ones, zeros = share.clip(1e-12), (1 - share).clip(1e-12)
    found: Floats = ones * np.log(ones / usual) + zeros * np.log(zeros / (1 - usual))
    return found


def rise(shown: Array, rows: Array, shown_before: Array, rows_before: Array) -> Floats:
    """The log likelihood ratio of a share's having risen: half the G statistic of two samples."""
    now, before = shown / np.maximum(rows, 1), shown_before / np.maximum(rows_before, 1)
    both = ((shown + shown_before) / np.maximum(rows + rows_before, 1)).clip(1e-9, 1 - 1e-9)
    return (now > before) * (rows * divergence(now, both) + rows_before * divergence(before, both))


def agreement(cells: Keys, groups: Ints) -> float:
    """The chance that two rows of one group have the same value. NaN if no group has two."""
    keys = cells + groups.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    same, every = (np.unique(of, return_counts=True)[1] for of in (keys, groups))
    return float(same @ (same - 1) / pairs) if (pairs := every @ (every - 1)) else np.nan


class Reference:
    """Healthy rows, each of another user, with what the screen needs to know of them.

    `slots` numbers the moments that they are from, the oldest first.
    """

    def __init__(self, sample: Sample, step: int, features: Container[str]) -> None:
        self.sample = sample
        self.slots: Ints = np.unique(sample["time"] // step, return_inverse=True)[1]
        self._sorted = np.sort(sample.cells, axis=1)
        self._standing: list[tuple[int, Symptom, int]] = []
        self._may_stick = np.zeros(len(sample.names))  # the least share that counts as stuck
        self._watched = [at for at, name in enumerate(sample.names) if name in features]
        few = []
        for at, name in enumerate(sample.names):
            values, counts = runs(self._sorted[at])
            if 1 < len(values) <= MOST_VALUES:
                few.append((name in features, len(values), name))
            for symptom in self._possible(at, values, counts) if name in features else ():
                before = counts @ self._held_out(at, symptom).shown_by(values)
                self._standing.append((at, symptom, int(before)))
        self._table = Table(
            sample, [name for *_, name in sorted(few)[:_MOST_SLICED_BY]] or ["model"]
        )
        self._levels = self._levels_of(sample)
        self._rows = self._count(self._levels)

    def _possible(self, at: int, values: Keys, counts: Ints) -> Iterator[Symptom]:
        """All but STUCK, whose value only the new rows can tell."""
        name, cells = self.sample.names[at], self.sample.cells[at]
        values, counts = values[values != NULL], counts[values != NULL]
        if (present := counts.sum()) < 4 * FEWEST_ROWS:
            self._may_stick[at] = np.inf
            return
        yield Symptom(name, Fault.MISSING)
        texts = counts[is_text(values)].sum() / present
        if max(texts, 1 - texts) >= _ONE_KIND:
            yield Symptom(name, Fault.NUMBER if texts > 0.5 else Fault.TEXT)
        overall = counts @ (counts - 1) / (present * (present - 1))
        within = agreement(cells[cells != NULL], self.slots[cells != NULL]) if overall > 0.02 else 0
        if within >= _ONE_KIND:  # it has one value at a time
            self._may_stick[at] = np.inf
            return
        if within > 1.2 * overall + 0.01:  # it follows the clock
            self._may_stick[at] = 0.95
            return
        sizes = np.abs(numbers_of(cells))
        if len(sizes := np.sort(sizes[sizes > 0])) >= 4 * FEWEST_ROWS:
            low, high = sizes[[len(sizes) // 20, len(sizes) * 99 // 100]].view(np.uint64).tolist()
            yield from (Symptom(name, Fault.LARGER, (high,)), Symptom(name, Fault.SMALLER, (low,)))
        if len(values) <= 4 * MOST_VALUES and (counts == 1).sum() < present / 50:
            yield Symptom(name, Fault.CODES, tuple(values.tolist()))

    def _held_out(self, at: int, symptom: Symptom) -> Symptom:
        """The symptom as the reference's own rows show it. None of them has a code that the
        reference lacks, so a code counts as new if no other row has it: the Good-Turing estimate.
        """
        if symptom.fault is not Fault.CODES:
            return symptom
        values, counts = runs(self._sorted[at])
        return symptom._replace(cells=tuple(values[counts > 1].tolist()))

    def _levels_of(self, sample: Sample) -> Ints:
        """[row, field], numbered on from 1. The first field is all traffic, and its level is 0."""
        columns, table = columns_of(sample), self._table
        codes = np.array([field.codes(columns[field.name]) for field in table.fields])
        return np.column_stack([np.zeros(len(sample), np.int64), codes.T + table.starts[:-1] + 1])

    def _count(self, levels: Ints) -> Ints:
        return np.bincount(levels.ravel(), minlength=self._table.starts[-1] + 1)

    def screen(self, now: Sample) -> list[Symptom]:
        """The symptoms that rose in all traffic or in some level, the clearest first.

        `now` has the reference's fields, and one row for each user.
        """
        distinct = {at: runs(np.sort(now.cells[at])) for at in self._watched}
        counted = [
            (at, symptom, int(distinct[at][1] @ symptom.shown_by(distinct[at][0])), before)
            for at, symptom, before in self._standing
        ]
        counted += (of for at in distinct for of in self._stuck(at, *distinct[at], len(now)))
        rows, rows_before = np.array(len(now)), np.array(len(self.sample))
        shown, before = np.array([of[2:] for of in counted]).reshape(-1, 2).T
        overall = rise(shown, rows, before, rows_before) * (shown >= FEWEST_ROWS)
        order = np.argsort(-overall, kind="stable")[:_MOST_SCREENED]
        if not (risen := [counted[at][:2] for at in order if 2 * overall[at] > _LEAST_RISE**2]):
            return []
        levels, past = self._levels_of(now), [(at, self._held_out(at, one)) for at, one in risen]
        shown, before = (
            np.array([self._count(of.compress(one.shown_by(cells[at]), 0)) for at, one in each])
            for cells, of, each in (
                (now.cells, levels, risen),
                (self.sample.cells, self._levels, past),
            )
        )
        evidence = rise(shown, rows := self._count(levels), before, self._rows)
        # A value that is no default is stuck only if it is all that a slice has.
        for line, (_, one) in enumerate(risen):
            if one.fault is Fault.STUCK and not is_default(now.value(one.cells[0])):
                evidence[line] *= shown[line] >= 0.3 * rows
        best = evidence.max(1)
        # Among hundreds of features, luck alone would start a search in every pane.
        least = max(_SUSPICIOUS, np.log(len(self._watched) * np.count_nonzero(rows)))
        return [risen[at][1] for at in np.argsort(-best, kind="stable") if best[at] > least]

    def _stuck(
        self, at: int, values: Keys, counts: Ints, rows: int
    ) -> Iterator[tuple[int, Symptom, int, int]]:
        common = (counts >= max(FEWEST_ROWS, self._may_stick[at] * rows)) & (values != NULL)
        if not common.any():
            return
        values, counts, usual = values[common], counts[common], self._sorted[at]
        before = usual.searchsorted(values, "right") - usual.searchsorted(values)
        excess = (counts - before * rows / len(usual)) / np.sqrt(counts)
        for top in np.argsort(-excess, kind="stable")[:2].tolist():
            if excess[top] > 0:
                symptom = Symptom(self.sample.names[at], Fault.STUCK, (int(values[top]),))
                yield at, symptom, int(counts[top]), int(before[top])
