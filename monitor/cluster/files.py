"""Files to replay, each read and decoded by a worker of its own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from monitor.cluster.actors import ObjectRef, WorkerPool
from monitor.cluster.copies import Original
from monitor.cluster.partitioning import deal
from monitor.cluster.worker import Scatter
from monitor.decode.extract import Layout
from monitor.sources.delivery import Delivery
from monitor.sources.files.chunks import Source
from monitor.sources.files.replay import File, Place

_WORTH_SENDING = 200_000  # rows: each message costs as much as decoding a thousand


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
