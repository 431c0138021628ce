"""Taking the shards' steps on the driver, where their rows are so few that messages cost more."""

from collections.abc import Callable, Mapping, Sequence, Sized
from functools import partial
from typing import Any, TypeVar

from monitor.cluster.actors import ActorGroup, Found, Held, Part
from monitor.cluster.worker import Scatter

MOST_ROWS = 100_000  # of all shards, which the driver measures in the time of a few messages

_Rows = TypeVar("_Rows", bound=Sized)


def opened(
    group: ActorGroup[Held], job: Callable[[Held], Found], find: Callable[[Held], _Rows]
) -> tuple[list[Found], ActorGroup[_Rows]]:
    """What each shard's `job` gives, and the group of the rows that `find` then finds there."""
    replies = group.each(partial(_open, job, find, MOST_ROWS // len(group)))
    small = [rows for _, rows in replies if rows is not None]
    is_here = len(small) == len(group)
    return [found for found, _ in replies], _Gathered(small) if is_here else group.part(find)


def _open(
    job: Callable[[Held], Found], find: Callable[[Held], _Rows], most: int, held: Held
) -> tuple[Found, _Rows | None]:
    return job(held), rows if len(rows := find(held)) < most else None


class _Gathered(ActorGroup[Held]):
    """Copies of the workers' objects."""

    def __init__(self, held: Sequence[Held]) -> None:
        self._held = held

    def __len__(self) -> int:
        return len(self._held)

    def part(self, find: Callable[[Held], Part]) -> ActorGroup[Part]:
        return _Gathered([*map(find, self._held)])

    def each(self, job: Callable[[Held], Found]) -> list[Found]:
        return [*map(job, self._held)]

    def apart(self, jobs: Mapping[int, Callable[[Held], Found]]) -> list[Found]:
        return [job(self._held[at]) for at, job in jobs.items()]

    def exchange(
        self, send: Callable[[Held], Scatter], job: Callable[[Held, list[Any]], Found]
    ) -> list[Found]:
        dealt = [parts for _, parts in self.each(send)]
        return [job(held, [of[at] for of in dealt]) for at, held in enumerate(self._held)]
