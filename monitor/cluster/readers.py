"""A feed's fetchers on workers of their own, which send their events straight to the shards."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from monitor.cluster.actors import ObjectRef, WorkerPool
from monitor.cluster.partitioning import deal
from monitor.cluster.worker import Scatter
from monitor.columns.events import Events
from monitor.sources.feed import Decoded, Fetcher, MakeFetcher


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
