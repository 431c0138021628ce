"""Workers as the driver sees them."""

import itertools
import logging
import pickle
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar, cast

from monitor.cluster.worker import Reply, Scatter, pack
from monitor.rows.row_store import RowsLost

Held = TypeVar("Held")
Found = TypeVar("Found")
Part = TypeVar("Part")
Worker = Any
ObjectRef = Any  # of bytes, which stay where they were made until a worker or the driver needs them

log = logging.getLogger(__name__)

_NAMES = itertools.count()
_ATTEMPTS = 3


class WorkerLost(RowsLost):
    """A worker is gone, with all that it held."""


class NoCapacity(WorkerLost):
    """The cluster did not find room for the workers in time."""


@contextmanager
def like_ctrl_c(numbers: Iterable[signal.Signals]) -> Iterator[None]:
    """Makes these signals raise KeyboardInterrupt, which ends a wait on Ray. Main thread only."""
    with ExitStack() as undo:
        for number in numbers:
            undo.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


class Runtime(Protocol):
    """What is needed of Ray."""

    def start(self, count: int) -> list[Worker]:
        """Each is a `ShardActor`. Raises NoCapacity, or WorkerLost."""

    def stop(self, workers: Sequence[Worker]) -> None: ...

    def call(self, worker: Worker, method: str, results: int, *arguments: Any) -> list[ObjectRef]:
        """Does not wait. The worker is given the value of any reference among the arguments."""

    def ready(self, refs: Sequence[ObjectRef], seconds: float) -> list[ObjectRef]:
        """Waits until all have a value or the time is up, and returns those that have one."""

    def values(self, refs: Sequence[ObjectRef]) -> list[bytes]:
        """Raises what the job raised, or WorkerLost."""


class ActorGroup(Generic[Held]):
    """An object on each of some workers.

    Jobs must be importable functions, or partials of them.
    """

    def __init__(
        self, runtime: Runtime, workers: Sequence[Worker], make: Callable[[], Held]
    ) -> None:
        self.runtime, self._workers, self._name = runtime, workers, next(_NAMES)
        self._path: tuple[Callable[[Any], Any], ...] = ()
        self.wait([self._call(at, "hold", pack(make)) for at in range(len(self))])

    def __len__(self) -> int:
        return len(self._workers)

    def part(self, find: Callable[[Held], Part]) -> "ActorGroup[Part]":
        """A group whose jobs run on `find(object)` instead, such as one of its attributes."""
        group: Any = copy(self)
        group._path = (*self._path, find)
        return cast(ActorGroup[Part], group)

    def each(self, job: Callable[[Held], Found]) -> list[Found]:
        packed = self._pack(job)
        return self.wait([self._call(at, "do", packed) for at in range(len(self))])

    def apart(self, jobs: Mapping[int, Callable[[Held], Found]]) -> list[Found]:
        """Run a different job on each of some workers. `jobs` is keyed by their numbers."""
        return self.wait([self._call(at, "do", self._pack(job)) for at, job in jobs.items()])

    def one(self, number: int, job: Callable[[Held], Found]) -> Found:
        return self.apart({number: job})[0]

    def start_scatter(
        self, number: int, job: Callable[[Held], Scatter], shards: int
    ) -> tuple[ObjectRef, list[ObjectRef]]:
        """Start the job on one worker. Returns references to its note and to each shard's part."""
        note, *parts = self._deal(number, self._pack(job), shards, None)
        return note, parts

    def take(
        self, dealt: Sequence[Sequence[ObjectRef]], job: Callable[[Held, list[Any]], Found]
    ) -> list[Found]:
        """Run the job on each worker with its part of each scatter. No part passes the driver."""
        packed, by_worker = self._pack(job), enumerate(zip(*dealt, strict=True))
        return self.wait([self._call(at, "do", packed, *parts) for at, parts in by_worker])

    def exchange(
        self, send: Callable[[Held], Scatter], job: Callable[[Held, list[Any]], Found]
    ) -> list[Found]:
        """An all-to-all shuffle: `send` splits the data, and `job` receives the parts."""
        packed = self._pack(send)
        dealt = [self._deal(at, packed, len(self), at) for at in range(len(self))]
        return self.take([parts for _, *parts in dealt], job)

    def stop(self) -> None:
        """Stop the workers. The parts that they have scattered can still be taken."""
        self.runtime.stop(self._workers)

    def wait(self, refs: Sequence[ObjectRef]) -> list[Any]:
        replies: list[Reply] = [pickle.loads(one) for one in self.runtime.values(refs)]
        for _, lines in replies:
            for name, level, message in lines:
                logging.getLogger(name).log(level, "%s", message)
        return [value for value, _ in replies]

    def _pack(self, job: Callable[..., Any]) -> bytes:
        return pack((self._path, job))

    def _call(self, number: int, method: str, *arguments: Any) -> ObjectRef:
        return self.runtime.call(self._workers[number], method, 1, self._name, *arguments)[0]

    def _deal(self, number: int, job: bytes, shards: int, own: int | None) -> list[ObjectRef]:
        return self.runtime.call(self._workers[number], "deal", 1 + shards, self._name, job, own)


@dataclass(frozen=True)
class Cluster:
    runtime: Runtime
    shards: int


@dataclass
class WorkerPool:
    """Every group of shards lives on the same workers. Each reader has a worker of its own."""

    cluster: Cluster
    workers: list[Worker] = field(default_factory=list)
    _shards: list[Worker] = field(default_factory=list)

    def shards(self, make: Callable[[], Held]) -> ActorGroup[Held]:
        self._shards = self._shards or self._start(self.cluster.shards)
        return ActorGroup(self.cluster.runtime, self._shards, make)

    def readers(self, count: int, make: Callable[[], Held]) -> ActorGroup[Held]:
        return ActorGroup(self.cluster.runtime, self._start(count), make)

    def close(self) -> None:
        """Stop every worker. New ones start as they are needed."""
        self.cluster.runtime.stop(self.workers)
        self.workers, self._shards = [], []

    def retrying(self, job: Callable[[], Found]) -> Found:
        """Run a job on files. If a worker is lost, run it again from the start."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return job()
            except NoCapacity:
                raise
            except WorkerLost as loss:
                log.warning("%s; starting over", loss)
            finally:
                self.close()
        return job()

    def _start(self, count: int) -> list[Worker]:
        started = self.cluster.runtime.start(count)
        self.workers += started
        return started
