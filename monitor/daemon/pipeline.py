"""The reader and the engines of one config."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from monitor.backend import Backend
from monitor.config.file import Config
from monitor.daemon.memory import Budget
from monitor.daemon.reader import Reader
from monitor.decode.rejects import Reject
from monitor.engine.funnel import Funnel
from monitor.engine.snapshot import MonitorSnapshot
from monitor.sources import live
from monitor.sources.feed import FeedStatus, Polled, StreamKey
from monitor.state import engines
from monitor.state.folder import BlockFolder
from monitor.state.salvage import LostPanes
from monitor.state.saved import Saved
from monitor.times import now_ms


class Pipeline:
    """Between any two steps of `work_off`, `save` gives a state that agrees with its offsets."""

    def __init__(
        self,
        config: Config,
        saved: Saved,
        backend: Backend,
        folder: BlockFolder,
        open_feed: live.OpenFeed = live.open_feed,
        clock: Callable[[], int] = now_ms,
    ) -> None:
        self._clock, self._sampled_rows = clock, 0
        self.funnels = {
            monitor.name: Funnel(monitor, backend.row_stores(monitor, folder))
            for monitor in config.monitors
        }
        self.engines = {
            engine.monitor.key: engine for one in self.funnels.values() for engine in one.engines
        }
        lost = {}
        for key, engine in reversed(self.engines.items()):  # each monitor's longest wait first
            if own := saved.monitors.get(key):
                lost[engine] = LostPanes(own.rows, folder.damaged, engine.monitor)
                engines.restore(engine, own)
            elif longest := saved.monitors.get(engine.monitor.name):
                engines.add_horizon(engine, longest)
        self.status, self._cursor = FeedStatus(), saved.cursor
        self._rejects: Mapping[StreamKey, Sequence[Reject]] = {}
        self._published_at = {name: saved.published_at.get(name, clock()) for name in self.funnels}
        from_files = {name: self.engines[name].known_until for name in self.funnels}
        fetchers = partial(backend.fetchers, threads=Budget.of(config, backend).decoding_threads)
        self.feed = open_feed(config, saved.cursor, from_files, fetchers)
        for engine, panes in lost.items():
            name = engine.monitor.name
            for gap in panes.refill(engine.rows, partial(self.feed.read_again, name)):
                self.funnels[name].add_gap(engine, gap)
        self.reader = Reader(self.feed)

    @property
    def held_rows(self) -> int:
        """No fewer than a process has in memory only. Samples count until they are saved."""
        return self._sampled_rows + sum(one.rows.status.rows for one in self.engines.values())

    def work_off(self, polled: Polled) -> Iterator[int]:
        """Yields after taking the events in and after each pane, with the rows newly in memory."""
        deliveries = polled.deliveries
        sealing = {name: self.funnels[name].receive(one) for name, one in deliveries.items()}
        self._cursor, self.status, self._rejects = polled.cursor, polled.status, polled.rejects
        self._sampled_rows += sum(one.sampled_rows for one in deliveries.values())
        yield sum(one.rows for one in deliveries.values())
        for name, panes in sealing.items():
            for engine, results in panes:
                if results:
                    self._published_at[name] = self._clock()
                yield engine.rows.status.newest_rows

    def save(self) -> Saved:
        self._sampled_rows = 0
        monitors = {name: engines.save(engine) for name, engine in self.engines.items()}
        return Saved(monitors, self._cursor, self._published_at)

    def snapshots(self) -> tuple[MonitorSnapshot, ...]:
        return tuple(
            MonitorSnapshot.of_funnel(
                funnel,
                self._published_at[name],
                {of: self._rejects.get((name, of), ()) for of in funnel.monitor.streams},
            )
            for name, funnel in self.funnels.items()
        )
