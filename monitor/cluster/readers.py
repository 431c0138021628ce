"""Kafka and files, read on workers of their own, which send the events straight to the shards."""

import socket
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zlib import crc32

from monitor.cluster.actors import ObjectRef, WorkerPool
from monitor.cluster.partitioning import deal
from monitor.cluster.worker import Scatter
from monitor.columns.events import Events
from monitor.decode.extract import Layout
from monitor.errors import UserError, explained
from monitor.sources.delivery import Delivery
from monitor.sources.feed import Decoded, Fetcher, MakeFetcher
from monitor.sources.files.chunks import Source
from monitor.sources.files.replay import File, Place

_COMPARED_BYTES = 1 << 16
_WORTH_SENDING = 200_000  # rows: each message costs as much as decoding a thousand


@dataclass(frozen=True)
class Original:
    """The size of each of the driver's files, and a checksum of its end. A file may still grow."""

    source: Source
    sizes: list[int]
    checksums: list[int]

    @classmethod
    def of(cls, source: Source) -> "Original":
        with explained(source.name):
            sizes = [path.stat().st_size for path in source.paths]
            return cls(source, sizes, list(map(_checksum, source.paths, sizes)))

    def here(self) -> Source:
        """The source, on a worker. Raises UserError if its files differ from the driver's."""
        for path, size, checksum in zip(self.source.paths, self.sizes, self.checksums, strict=True):
            place = f"{path}, on the node {socket.gethostname()}"
            with explained(place):
                if _checksum(path, size) != checksum:
                    raise UserError(
                        f"{place}: differs from the driver's; every node needs the same"
                    )
        return self.source


def _checksum(path: Path, size: int) -> int:
    with path.open("rb") as file:
        start = file.seek(max(0, size - _COMPARED_BYTES))
        return crc32(file.read(size - start))


class RemoteFetchers:
    """A `FetcherPool` with one fetcher for each shard. Its events are `Partitioned`."""

    batch_records = 250_000

    def __init__(self, pool: WorkerPool, make: MakeFetcher, threads: int) -> None:
        self.size = pool.cluster.shards
        self._readers = pool.readers(self.size, partial(make, threads))
        self._busy: dict[int, tuple[ObjectRef, list[ObjectRef]]] = {}

    def submit(self, requests: Mapping[int, Any]) -> None:
        for number in requests.keys() - self._busy.keys():
            job = partial(_fetch, requests[number], self.size)
            self._busy[number] = self._readers.start_scatter(number, job, self.size)

    def collect(self, urgent: set[int], seconds: float) -> dict[int, Decoded]:
        if not self._busy:
            return {}
        ready, busy = self._readers.runtime.ready, self._busy
        ready([busy[number][0] for number in urgent or busy], seconds)
        done = ready([note for note, _ in busy.values()], 0)
        return {at: self._answer(at) for at, (note, _) in list(busy.items()) if note in done}

    def close(self) -> None:
        """The workers stop with their pool."""

    def _answer(self, number: int) -> Decoded:
        note, parts = self._busy.pop(number)
        report, events = self._readers.wait([note])[0]
        return Decoded(report, [(key, replace(one, parts=parts)) for key, one in events.items()])


def _fetch(request: Any, shards: int, fetcher: Fetcher) -> Scatter:
    report, events = fetcher.fetch(request)
    batches = defaultdict(list)
    for key, batch in events:
        batches[key].append(batch)
    notes, parts = deal({key: Events.concat(same) for key, same in batches.items()}, shards)
    return Scatter((report, notes), list(parts))


class _Reader:
    def __init__(self, file: Original, layout: Layout, now: int, monitor: str, shards: int) -> None:
        self._file, self._shards = File(file.here(), layout, now), shards
        self._monitor = monitor

    def survey(self) -> Place:
        for _ in self._file.survey():
            pass
        return self._file.place

    def read(self) -> Scatter:
        delivery, rows = Delivery(), 0
        while self._file.place.to_come and rows < _WORTH_SENDING:
            self._file.read_into(delivery)
            rows = sum(len(events) for _, events in delivery.events)
        batches = {(self._monitor, stream): of for stream, of in delivery.by_stream().items()}
        dealt, parts = deal(batches, self._shards)
        return Scatter((dealt, replace(delivery, events=[]), self._file.place), parts)


class RemoteFile:
    """Its reader keeps one batch ahead. Every node has the file at the same path."""

    def __init__(
        self, pool: WorkerPool, monitor: str, source: Source, layout: Layout, now: int
    ) -> None:
        self._shards, self._stream = pool.cluster.shards, layout.stream
        file = Original.of(source)
        self._reader = pool.readers(1, partial(_Reader, file, layout, now, monitor, self._shards))
        self._ahead: list[tuple[ObjectRef, list[ObjectRef]]] = []
        self.place = Place(source.size)

    def survey(self) -> Iterator[None]:
        self.place = self._reader.one(0, _Reader.survey)
        self._read_ahead()
        yield

    def read_into(self, delivery: Delivery) -> None:
        note, parts = self._ahead.pop()
        dealt, rest, self.place = self._reader.wait([note])[0]
        self._read_ahead()
        delivery.events += [(self._stream, replace(one, parts=parts)) for one in dealt.values()]
        delivery.rejected.update(rest.rejected)
        delivery.samples += rest.samples
        delivery.lost += rest.lost

    def _read_ahead(self) -> None:
        if self.place.to_come:
            self._ahead.append(self._reader.start_scatter(0, _Reader.read, self._shards))
        else:
            self._reader.stop()
