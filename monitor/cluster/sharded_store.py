"""The row store of a cluster, as the driver sees it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import attrgetter, itemgetter

import numpy as np

from monitor.cluster import resharding
from monitor.cluster.actors import ActorGroup, WorkerPool
from monitor.cluster.gathered import opened
from monitor.cluster.measuring import measure_shards
from monitor.cluster.partitioning import Partitioned, deal
from monitor.cluster.resharding import Resharding
from monitor.cluster.shard import Shard, stage_shards
from monitor.cluster.sketching import sketch_shards
from monitor.cluster.worker import pack
from monitor.columns.events import Batch, Events
from monitor.columns.fates import Stream
from monitor.config.measures import MeasureSettings
from monitor.config.monitors import Monitor
from monitor.errors import explained
from monitor.join.delays import Delays
from monitor.labels.counting import add_up
from monitor.measures.measured import MeasuredWindow
from monitor.measures.sketch import Classes, PaneScores
from monitor.rows.census import Sealing
from monitor.rows.row_store import (
    Allowance,
    Arrivals,
    SavedRows,
    SealedPane,
    Status,
)
from monitor.state.folder import BlockFolder
from monitor.times import FAR_AHEAD
from monitor.windows.rows import Withheld
from monitor.windows.versions import Release, Served, largest_served


class ShardedStore:
    """A RowStore. With a `folder`, which all workers share, it is durable.

    Every step waits for every shard, so nothing is published with one missing.
    """

    def __init__(
        self, monitor: Monitor, shards: ActorGroup[Shard], folder: BlockFolder | None
    ) -> None:
        self._monitor, self._folder, self.allowance = monitor, folder, Allowance()
        self._shards = shards
        self.following: list[ShardedStore] = []  # which gain rows as this one seals
        self.refresh()

    def refresh(self) -> None:
        self.status = _combined(self._shards.each(Shard.status))

    def add(
        self, batches: Sequence[tuple[Stream, Batch]], known_until: Mapping[Stream, int]
    ) -> Arrivals:
        sent = {}
        for stream, batch in batches:
            if isinstance(batch, Events):
                _, parts = deal({(self._monitor.name, stream): batch}, len(self._shards))
                sent[id(batch)] = [*map(pack, parts)]
            else:
                assert isinstance(batch, Partitioned)
                sent[id(batch.parts)] = batch.parts  # one reader's streams travel together
        if not sent:
            return Arrivals(FAR_AHEAD, {})
        found = self._shards.take(list(sent.values()), partial(Shard.add, known_until=known_until))
        self.status = _combined([status for _, status in found])
        times: dict[Stream, Counter[int]] = defaultdict(Counter)
        for stream, counts in (one for arrivals, _ in found for one in arrivals.times.items()):
            times[stream].update(counts)
        return Arrivals(min(arrivals.first_impression for arrivals, _ in found), dict(times))

    def sketch(self, pane: int, size: int, residents: list[str]) -> dict[str, PaneScores]:
        if pane not in self.status.waiting:
            return {}
        job = partial(Shard.outline_pane, pane=pane)
        outlines, shares = opened(self._shards, job, attrgetter("pane"))
        return sketch_shards(shares, outlines, pane, self._monitor.limits, size, residents)

    def versions(self, pane: int) -> dict[Release, Served]:
        return largest_served(self._shards.each(partial(Shard.versions, pane=pane)))

    def mend(self, between_parts: Callable[[], None]) -> dict[int, SealedPane]:
        shards, mended = self._shards, {}
        for pane in sorted({pane for own in shards.each(Shard.stale_panes) for pane in own}):
            ids = np.concatenate(shards.each(partial(Shard.stale_ids, pane=pane)))
            recall = partial(Shard.send_recalled, pane=pane, ids=ids)
            shards.exchange(recall, partial(Shard.take_back, pane=pane))
            if (sealing := self._join(pane, between_parts, new=False)).has_rows:
                tallies = add_up(shards.each(partial(Shard.tallies, pane=pane)))
                mended[pane] = sealing.finished()._replace(tallies=tallies, ids=ids)
        return mended

    def seal(self, pane: int, between_parts: Callable[[], None]) -> SealedPane:
        sealing = self._join(pane, between_parts, new=True)
        needs, statuses = zip(
            *self._shards.each(partial(Shard.drop, models=sealing.evicted)), strict=True
        )
        self.status = _combined(statuses)
        if any(one.halvings != max(needs) for one in statuses):
            self._sample_alike(max(needs))
        for store in self.following:
            store.refresh()
        return sealing.finished()

    def _join(self, pane: int, between_parts: Callable[[], None], *, new: bool) -> Sealing:
        shards = self._shards
        begun = shards.each(partial(Shard.open_pane, pane=pane, allowance=self.allowance))
        models, parts = _newest([of for of, _ in begun]), [part for _, part in begun]
        sealing = Sealing(self._monitor.limits, models, between_parts, new=new)
        while any(part.tallies for part in parts):
            send = partial(Shard.send_part, admitted=sealing.admit(parts))
            parts = shards.exchange(send, Shard.take_part)
        return sealing

    def skip_to(self, time: int) -> None:
        if time > self.status.sealed_until:
            self.status = _combined(self._shards.each(partial(Shard.skip_to, time=time)))

    def measure(
        self,
        length: int,
        settings: MeasureSettings,
        withheld: Withheld,
        only: Release | None = None,
    ) -> dict[str, MeasuredWindow]:
        found, number = {}, self.status.sealed_until // length
        for model in (model for model in self.status.models if not only or model == only.model):
            job = partial(
                Shard.open_window,
                release=only or Release(model),
                length=length,
                settings=settings,
                withheld=withheld,
            )
            each, windows = opened(self._shards, job, attrgetter("window"))
            if outlines := [outline for outline in each if outline]:
                measured, classes = measure_shards(
                    windows, outlines, settings, self._monitor.window_score_type, number
                )
                found[model] = MeasuredWindow(measured, partial(_known, classes))
        return found

    def save(self) -> SavedRows:
        """The shards write their blocks now, and the driver knows them by name only."""
        folder = self._folder
        assert folder
        written = self._shards.each(Shard.save)
        return resharding.merged([resharding.decoded(one, folder) for one in written])

    def restore(self, saved: SavedRows) -> None:
        """With as many shards as before, each takes its own blocks, and none is written again."""
        folder = self._folder
        assert folder
        group: ActorGroup[Resharding] = self._shards.part(attrgetter("resharding"))
        encoded = partial(resharding.encoded, folder=folder)
        jobs = {
            shard: partial(Resharding.begin, own=encoded(own), moving=encoded(moving))
            for shard, (own, moving) in enumerate(resharding.shares(saved, len(group)))
        }
        with explained(f"{folder.path}: the rows cannot be partitioned anew"):
            for _ in range(max(group.apart(jobs))):
                group.exchange(Resharding.send_next, Resharding.take)
        self.status = _combined(self._shards.each(Shard.restore))

    def load_windows(self) -> None:
        job = partial(Shard.load_windows, allowance=self.allowance)
        self._sample_alike(max(self._shards.each(job)))

    def _sample_alike(self, halvings: int) -> None:
        """A shard that does not fit samples further, and then so must the others."""
        statuses = self._shards.each(partial(Shard.resample, halvings=halvings))
        self.status = _combined(statuses)
        if self.status.halvings > halvings:
            self._sample_alike(self.status.halvings)


def sharded_stores(
    monitor: Monitor, pool: WorkerPool, folder: BlockFolder | None
) -> list[ShardedStore]:
    """One for each of its stages."""
    path = folder.path.absolute() if folder else None
    group = pool.shards(partial(stage_shards, monitor, path, pool.cluster.shards))
    stores = [
        ShardedStore(stage, group.part(itemgetter(at)), folder)
        for at, stage in enumerate(monitor.stages)
    ]
    stores[0].following = stores[1:] if monitor.given else []
    return stores


def _known(classes: Classes | None) -> Classes:
    assert classes
    return classes


def _newest(parts: Sequence[Mapping[str, int]]) -> dict[str, int]:
    """In order, so that the last of a model's panes stands."""
    return dict(sorted(one for part in parts for one in part.items()))


def _combined(parts: Sequence[Status]) -> Status:
    return Status(
        parts[0].sealed_until,
        parts[0].open_from,
        sum((one.fates for one in parts), Counter()),
        reduce(Delays.plus, (one.delays for one in parts)),
        {stream: sum(one.pending[stream] for one in parts) for stream in parts[0].pending},
        min((one.next_pane for one in parts if one.next_pane is not None), default=None),
        sorted({pane for one in parts for pane in one.waiting}),
        _newest([one.models for one in parts]),
        sum(one.newest_rows for one in parts),
        (sum(one.newest_labels[0] for one in parts), sum(one.newest_labels[1] for one in parts)),
        [size for one in parts for size in one.bytes],
        max(one.halvings for one in parts),
        max(one.rows for one in parts),
    )
