"""Rows read and held by a cluster's workers."""

import io
import socket
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TextIO

from monitor.backend import Found, LocalBackend
from monitor.cluster.actors import ActorGroup, Cluster, WorkerPool
from monitor.cluster.readers import RemoteFetchers, RemoteFile
from monitor.cluster.sharded_store import sharded_stores
from monitor.config.monitors import Monitor
from monitor.decode.extract import Layout
from monitor.errors import UserError
from monitor.rows.row_store import RowStore
from monitor.sources.delivery import Delivery
from monitor.sources.feed import FetcherPool, MakeFetcher
from monitor.sources.files.chunks import Source
from monitor.sources.files.replay import Readable
from monitor.state.folder import BlockFolder


class ClusterBackend:
    """A Backend whose row stores and readers run on Ray's workers."""

    def __init__(self, cluster: Cluster) -> None:
        self.pool, self.shards = WorkerPool(cluster), cluster.shards
        self._workers: ActorGroup[LocalBackend] | None = None

    def row_stores(self, monitor: Monitor, folder: BlockFolder | None) -> Sequence[RowStore]:
        if folder:
            self._refuse_unless_shared(folder.path.absolute().parent)
        return sharded_stores(monitor, self.pool, folder)

    def release(self) -> None:
        self._workers = None
        self.pool.close()

    def check_blocks(self, folder: BlockFolder, checksums: Mapping[str, int]) -> dict[str, str]:
        """Checking reads the whole state, so each worker checks a share of the blocks."""
        shared, blocks = BlockFolder(folder.path.absolute()), list(checksums.items())
        self._refuse_unless_shared(shared.path.parent)
        check = partial(LocalBackend.check_blocks, folder=shared)
        shares = (dict(blocks[at :: self.shards]) for at in range(self.shards))
        jobs = {at: partial(check, checksums=of) for at, of in enumerate(shares)}
        return {name: why for found in self._each_worker.apart(jobs) for name, why in found.items()}

    def memory_limit(self) -> int:
        """The shards on one node share its limit."""
        found = self._each_worker.each(_node_and_limit)
        sharing = Counter(node for node, _ in found)
        return min(limit // sharing[node] for node, limit in found)

    def resident_bytes(self) -> int:
        return max(self._each_worker.each(LocalBackend.resident_bytes))

    def cores(self) -> int:
        return 1

    def fetchers(self, make: MakeFetcher, threads: int) -> FetcherPool:
        return RemoteFetchers(self.pool, make, threads)

    def file(self, monitor: str, source: Source, layout: Layout, now: int) -> Readable:
        return RemoteFile(self.pool, monitor, source, layout, now)

    def ahead(self, deliveries: Iterator[Delivery]) -> Iterator[Delivery]:
        """The readers run ahead by themselves."""
        return deliveries

    def run_job(self, job: Callable[[], Found]) -> Found:
        output = _EachLineOnce(sys.stdout)

        def attempt() -> Found:
            output.line, self._workers = 0, None
            with redirect_stdout(output):
                return job()

        return self.pool.retrying(attempt)

    @property
    def _each_worker(self) -> ActorGroup[LocalBackend]:
        self._workers = self._workers or self.pool.shards(LocalBackend)
        return self._workers

    def _refuse_unless_shared(self, path: Path) -> None:
        with tempfile.NamedTemporaryFile(prefix="shared-", dir=path) as token:
            if not all(self._each_worker.each(partial(_sees, path=Path(token.name)))):
                raise UserError(f"{path}: every node must have it, on one shared volume")


def _node_and_limit(backend: LocalBackend) -> tuple[str, int]:
    return socket.gethostname(), backend.memory_limit()


def _sees(_: LocalBackend, path: Path) -> bool:
    return path.exists()


class _EachLineOnce(io.TextIOBase):
    """Output of a job that may start over: after `line` is reset, repeated lines are dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._written, self.line = stream, 0, 0

    def write(self, text: str) -> int:
        for piece in text.splitlines(keepends=True):
            if self.line >= self._written:
                self._stream.write(piece)
            self.line += piece.endswith("\n")
            self._written = max(self._written, self.line)
        return len(text)
