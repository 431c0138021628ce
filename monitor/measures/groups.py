"""Each user's or request's rows, in score order."""

from typing import Any, NamedTuple

import numpy as np

from monitor.columns.compiled import Array, Floats, Ints, compiled, inlined, prefetch
from monitor.windows.rows import NOBODY, Ranked

_HAS_A_POSITIVE = 1 << 31
_LOOK_AHEAD = 16
_SPARE = 0  # the place of all rows that are in no group, which saves the loop a branch


class Groups(NamedTuple):
    """Group i is the rows `members[bounds[i] : bounds[i + 1]]`, in ascending order of score."""

    bounds: Ints
    members: Array

    @property
    def sizes(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def means(self, column: Floats) -> Floats:
        """Each group's mean of a column that has an entry for every row."""
        totals = np.add.reduceat(column[self.members], self.bounds[:-1])
        means: Floats = totals / self.sizes
        return means


def groups_with_a_positive(ranked: Ranked) -> tuple[Groups, Groups]:
    """The users and the requests that also have at least two rows.

    A counting sort, which keeps the order of the rows. Both share its two passes over them.
    """
    users, requests = np.zeros(ranked.users, np.uint32), np.zeros(ranked.requests, np.uint32)
    _count(ranked.rows, users, requests)
    by_user, by_request = _empty_groups(users), _empty_groups(requests)
    _place(ranked.rows, users, by_user.members, requests, by_request.members)
    return by_user, by_request


def _empty_groups(counts: Array) -> Groups:
    """Turns each count into the place of the group's first row."""
    bounds = np.empty(len(counts) + 1, np.int64)
    bounds = bounds[: _allot(counts, bounds) + 1]
    members = np.empty(bounds[-1], np.uint32)
    members[_SPARE] = 0
    return Groups(bounds, members)


@compiled
def _count(rows: Array, users: Array, requests: Array) -> None:
    for at in range(len(rows)):
        row, upcoming = rows[at], _ahead(rows, at, 2)
        flag = row["positive"] * _HAS_A_POSITIVE
        prefetch(rows, at + 8 * _LOOK_AHEAD)
        if len(users):
            prefetch(users, upcoming["user"])
            users[row["user"]] = (users[row["user"]] + 1) | flag
        if len(requests):
            prefetch(requests, upcoming["request"])
            requests[row["request"]] = (requests[row["request"]] + 1) | flag


@compiled
def _allot(counts: Array, bounds: Ints) -> int:
    groups, end = 0, _SPARE + 1
    for code in range(len(counts)):
        size = counts[code] - _HAS_A_POSITIVE
        wanted = (size >= 2) & (code != NOBODY)
        bounds[np.uint64(groups)], counts[code] = end, wanted * end
        groups, end = groups + wanted, end + wanted * size
    bounds[groups] = end
    return groups


@compiled
def _place(rows: Array, users: Array, of_users: Array, requests: Array, of_requests: Array) -> None:
    for at in range(len(rows)):
        row, near, far = rows[at], _ahead(rows, at, 1), _ahead(rows, at, 2)
        prefetch(rows, at + 8 * _LOOK_AHEAD)
        if len(users):
            _append(at, users, of_users, row["user"], near["user"], far["user"])
        if len(requests):
            _append(at, requests, of_requests, row["request"], near["request"], far["request"])


@inlined
def _append(row: int, places: Array, members: Array, group: int, near: int, far: int) -> None:
    """`near` and `far` are the groups of rows to come."""
    prefetch(places, far)
    prefetch(members, places[near])
    place = places[group]
    members[place], places[group] = row, place + (place != _SPARE)


@inlined
def _ahead(rows: Array, at: int, steps: int) -> Any:
    """Past the end, the last row."""
    return rows[np.uint64(min(at + steps * _LOOK_AHEAD, len(rows) - 1))]
