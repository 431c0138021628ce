"""A beam search for the slice, of one or two fields, where some evidence is strongest."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from monitor.causes.fields import FEWEST_USERS, Slice, Table
from monitor.columns.compiled import Flags, Floats, Ints

# From sums[slice, group, column] to each slice's log likelihood ratio.
Evidence = Callable[[Floats], Floats]

_BEAM, _NARROWEST = 12, 4
_VERIFIED, _AS_GOOD = 4, 0.7
_MOST_JOINED = 16  # values in one condition


class Found(NamedTuple):
    """`penalty` is the logarithm of the number of slices like it, which is what luck may give the
    best of them.
    """

    where: Slice
    evidence: float
    penalty: float

    @property
    def merit(self) -> float:
        return self.evidence - self.penalty


class Search:
    """Each row is in one of `groups`, and has `values`, whose sums the evidence rests on.

    Only the `usable` levels make conditions. Of equal slices, that of the earlier field wins.
    """

    def __init__(
        self,
        table: Table,
        groups: Ints,
        values: Floats,
        evidence: Evidence,
        usable: Flags | bool = True,
    ) -> None:
        self._table, self._groups, self._values, self._evidence = table, groups, values, evidence
        self._usable = table.is_shared[table.owners] & usable
        self._usable[table.starts[:-1]] = False
        spans = []
        for field, start in zip(table.fields, table.starts.tolist(), strict=False):
            first, end = start + field.first_range, start + field.levels
            spans += [(at, at + 1) for at in range(start + 1, first)]
            spans += [of for of in combinations(range(first, end + 1), 2) if of != (first, end)]
        self._spans = np.array([of for of in spans if self._usable[of[0]]], np.int64).reshape(-1, 2)
        self._owners = table.owners[self._spans[:, 0]]
        self._choices = np.bincount(self._owners, minlength=len(table.fields))
        self._penalties = np.log(np.maximum(1, np.count_nonzero(self._choices) * self._choices))

    @np.errstate(all="ignore")
    def best(self) -> list[Found]:
        """The best first. None is below luck, or has too few users to be named."""
        table = self._table
        sums = table.sums(self._groups, self._values)
        whole = Found((), float(self._evidence(sums[: table.starts[1]].sum(0)[None])[0]), 0.0)
        beam = min(max(len(table.fields) // 8, _NARROWEST), _BEAM)
        found = [whole, *self._narrowed(whole, sums, beam)]
        for one in found[1:]:
            sums = table.sums(self._groups, self._values, table.rows(one.where))
            found += self._narrowed(one, sums, 1)
        found.sort(key=lambda one: -round(one.merit, 6) if np.isfinite(one.merit) else np.inf)
        found = [one for one in found if one.merit > 0 or not one.where][:_BEAM]
        named = [one for one in found if table.users(table.rows(one.where)) >= FEWEST_USERS]
        return named or [whole]

    def _narrowed(self, parent: Found, sums: Floats, count: int) -> list[Found]:
        """With one more condition: the best of each of the `count` best fields."""
        running = np.concatenate([np.zeros_like(sums[:1]), sums.cumsum(0)])
        evidence = self._evidence(running[self._spans[:, 1]] - running[self._spans[:, 0]])
        merit = np.nan_to_num(evidence, nan=-np.inf) - self._penalties[self._owners]
        merit[np.isin(self._owners, [field for field, _ in parent.where])] = -np.inf
        merit, found = merit.round(6), []
        firsts = np.flatnonzero(np.diff(self._owners, prepend=-1))
        ranking = np.argsort(-np.maximum.reduceat(merit, firsts), kind="stable")
        for first in firsts[ranking[:count]].tolist():
            at = first + int(merit[first : first + self._choices[self._owners[first]]].argmax())
            if evidence[at] > 0 and np.isfinite(merit[at]):
                field = int(self._owners[at])
                levels = tuple(range(*(self._spans[at] - self._table.starts[field])))
                penalty = parent.penalty + float(self._penalties[field])
                one = Found((*parent.where, (field, levels)), float(evidence[at]), penalty)
                found.append(self._widened(one, sums))
        return found

    def _widened(self, found: Found, sums: Floats) -> Found:
        """With further values of the last field, for as long as each pays for being chosen."""
        *others, (field, levels) = found.where
        start, count = self._table.starts[field], self._table.fields[field].first_range
        sums, free = sums[start : start + count], self._usable[start : start + count].copy()
        cost = float(np.log(self._choices[field])) + 1
        while levels[0] < count and len(levels) < _MOST_JOINED:
            free[list(levels)] = False
            evidence = np.nan_to_num(self._evidence(sums + sums[list(levels)].sum(0))) * free
            if evidence[best := int(evidence.argmax())] <= found.evidence + cost:
                break
            levels = (*levels, best)
            found = Found((*others, (field, levels)), float(evidence[best]), found.penalty + cost)
        return found


def steady_first(found: list[Found], moved: Flags) -> list[Found]:
    """The few that are worth a closer look. The local hour may single out a country, and then the
    country is the better name: so fields that have `moved` give way to others that do as well.
    """

    def merit(one: Found) -> float:
        return one.merit * (_AS_GOOD if any(moved[field] for field, _ in one.where) else 1)

    return sorted((one for one in found if one.where), key=merit, reverse=True)[:_VERIFIED]
