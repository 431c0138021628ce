"""Workers as Ray actors."""

import logging
import signal
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from monitor.cluster.actors import NoCapacity, ObjectRef, Worker, WorkerLost, like_ctrl_c
from monitor.cluster.worker import ShardActor
from monitor.errors import UserError

log = logging.getLogger(__name__)

_USUAL_START_SECONDS = 10
_PLACEMENT_SECONDS = 240  # an autoscaler may have to start machines
_MUST_MATCH = ("aucmon", "numpy", "polars")


class RayRuntime:
    """Ray never restarts an actor, as it would come back empty: the driver starts all anew."""

    def __init__(self) -> None:
        options: dict[str, Any] = {"scheduling_strategy": "SPREAD", "enable_task_events": False}
        self._host: Any = ray.remote(num_cpus=1, **options)(ShardActor)

    def start(self, count: int) -> list[Worker]:
        workers = [self._host.remote() for _ in range(count)]
        try:
            self._wait_for(workers)
        except BaseException:
            self.stop(workers)
            raise
        return workers

    def stop(self, workers: Sequence[Worker]) -> None:
        for worker in workers:
            ray.kill(worker)

    def call(self, worker: Worker, method: str, results: int, *arguments: Any) -> list[ObjectRef]:
        remote = getattr(worker, method)
        if results == 1:
            return [remote.remote(*arguments)]
        return list(remote.options(num_returns=results).remote(*arguments))

    def ready(self, refs: Sequence[ObjectRef], seconds: float) -> list[ObjectRef]:
        return ray.wait(list(refs), num_returns=len(refs), timeout=seconds)[0]

    def values(self, refs: Sequence[ObjectRef]) -> list[bytes]:
        try:
            return ray.get(list(refs))
        except RayError as error:
            cause: BaseException = error
            while isinstance(cause, RayTaskError):
                cause = cause.cause
            if isinstance(cause, RayError):
                raise WorkerLost(f"a worker was lost ({type(cause).__name__})") from None
            if isinstance(cause, UserError | OSError):
                raise cause from None
            raise

    def _wait_for(self, workers: list[Worker]) -> None:
        asked = [worker.__ray_call__.remote(_versions()) for worker in workers]
        self._wait_for_room(asked)
        try:
            found = ray.get(asked)
        except RayError as error:
            if "ModuleNotFoundError" in str(error):
                raise UserError("--cluster: aucmon is not installed on every node") from None
            raise WorkerLost("a worker was lost as it started") from None
        for versions in found:
            for theirs, ours in zip(versions, _versions()(None), strict=True):
                if theirs != ours:
                    raise UserError(f"--cluster: a node has {theirs}, and this process has {ours}")
        self.values([worker.configure.remote(Path.cwd()) for worker in workers])

    def _wait_for_room(self, asked: list[ObjectRef]) -> None:
        # The daemon only notes these signals for its next turn, but has nothing to save as yet.
        with like_ctrl_c([signal.SIGINT, signal.SIGTERM]):
            missing = len(asked) - len(self.ready(asked, _USUAL_START_SECONDS))
            if missing and not ray.available_resources().get("CPU"):
                log.warning("--cluster: no CPU is free; waiting for room for %d workers", missing)
            placed = self.ready(asked, _PLACEMENT_SECONDS - _USUAL_START_SECONDS)
        if missing := len(asked) - len(placed):
            raise NoCapacity(f"--cluster: no room came free for {missing} more workers of 1 CPU")


def _versions() -> Callable[[object], list[str]]:
    """A lambda travels whole, so that it works on a node with any version."""
    return lambda _: [f"{name} {version(name)}" for name in _MUST_MATCH]
