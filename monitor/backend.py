"""Where rows are read and held: in this process, or on a cluster."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

import polars as pl

from monitor.config.monitors import Monitor
from monitor.decode.extract import Layout
from monitor.rows.local import local_stores
from monitor.rows.row_store import RowStore
from monitor.sources.delivery import Delivery
from monitor.sources.feed import FetcherPool, LocalFetcher, MakeFetcher
from monitor.sources.files.chunks import Source
from monitor.sources.files.replay import File, Readable
from monitor.state.folder import BlockFolder
from monitor.threads import read_ahead

Found = TypeVar("Found")


class Backend(Protocol):
    """`shards` is how many processes hold rows."""

    shards: int

    def row_stores(self, monitor: Monitor, folder: BlockFolder | None) -> Sequence[RowStore]:
        """One for each of the monitor's stages. With a `folder`, they can be saved there."""

    def release(self) -> None:
        """Free what all the stores so far hold. None is used again."""

    def check_blocks(self, folder: BlockFolder, checksums: Mapping[str, int]) -> dict[str, str]:
        """What is wrong with each that is not whole."""

    def memory_limit(self) -> int:
        """The default for each process that holds rows."""

    def cores(self) -> int:
        """Those that each such process may keep busy."""

    def resident_bytes(self) -> int:
        """Of the largest process that holds rows."""

    def fetchers(self, make: MakeFetcher, threads: int) -> FetcherPool: ...

    def file(self, monitor: str, source: Source, layout: Layout, now: int) -> Readable: ...

    def ahead(self, deliveries: Iterator[Delivery]) -> Iterator[Delivery]:
        """So that reading files overlaps with measuring."""

    def run_job(self, job: Callable[[], Found]) -> Found:
        """Do a job on files. It may be begun again, so it must print the same each time."""


class LocalBackend:
    """This process."""

    shards = 1

    def row_stores(self, monitor: Monitor, folder: BlockFolder | None) -> Sequence[RowStore]:
        return local_stores(monitor, durable=bool(folder))

    def release(self) -> None:
        """A store's memory goes with the store."""

    def check_blocks(self, folder: BlockFolder, checksums: Mapping[str, int]) -> dict[str, str]:
        return folder.check(checksums)

    def memory_limit(self) -> int:
        return default_limit()

    def cores(self) -> int:
        return pl.thread_pool_size()  # unlike Python, it minds a container's CPU limit

    def resident_bytes(self) -> int:
        statm = Path("/proc/self/statm")
        pages = int(statm.read_text().split()[1]) if statm.exists() else 0
        return pages * os.sysconf("SC_PAGE_SIZE")

    def fetchers(self, make: MakeFetcher, threads: int) -> FetcherPool:
        return LocalFetcher(make, threads)

    def file(self, monitor: str, source: Source, layout: Layout, now: int) -> Readable:
        return File(source, layout, now)

    def ahead(self, deliveries: Iterator[Delivery]) -> Iterator[Delivery]:
        return read_ahead(deliveries)

    def run_job(self, job: Callable[[], Found]) -> Found:
        return job()


def default_limit(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """The tightest limit on this process's container or service; else half the machine."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = []
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            files = (cgroups / controllers / folder / name for folder in (own, *own.parents))
            limits += [file.read_text().strip() for file in files if file.exists()]
    return min(
        (int(text) for text in limits if text.isdigit() and int(text) < machine),
        default=machine // 2,
    )
