"""One monitor's rows on one worker: those that wait for labels by id, and the sealed by user."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from monitor.cluster.partitioning import Part, by_id, by_user
from monitor.cluster.resharding import Resharding, ShardBlocks
from monitor.cluster.shard_window import Outline, Window
from monitor.cluster.sketching import Outlines, PaneShare
from monitor.cluster.worker import Scatter
from monitor.columns.compiled import Keys
from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.config.measures import MeasureSettings
from monitor.config.monitors import Monitor
from monitor.labels.counting import Tallies
from monitor.rows.census import Admitted, PartSummary
from monitor.rows.local import LocalStore, local_stores
from monitor.rows.row_store import Allowance, Arrivals, Status
from monitor.windows.rows import Withheld
from monitor.windows.versions import Release, Served


class Shard:
    """The steps of a local store, in the order that the driver calls them."""

    def __init__(self, store: LocalStore, folder: Path | None, shards: int) -> None:
        self._store, self._shards = store, shards
        self._blocks = ShardBlocks(folder or Path())
        self.resharding = Resharding(self._blocks, shards)
        self.pane = PaneShare()
        self.window: Window | None = None

    def status(self) -> Status:
        return self._store.status

    def add(
        self, parts: Sequence[Part], known_until: Mapping[Stream, int]
    ) -> tuple[Arrivals, Status]:
        self.pane, self.window = PaneShare(), None
        found = ((key, events) for part in parts for key, events in part.items() if events)
        name = self._store.monitor.name
        own = [(stream, events) for (monitor, stream), events in found if monitor == name]
        return self._store.add(own, known_until), self._store.status

    def outline_pane(self, pane: int) -> Outlines:
        store = self._store
        self.pane = PaneShare(store.joiner.unsealed.parts(pane, store.allowance.part_rows))
        return self.pane.outlines()

    def versions(self, pane: int) -> dict[Release, Served]:
        return self._store.versions(pane)

    def stale_panes(self) -> list[int]:
        return self._store.joiner.stale_panes()

    def stale_ids(self, pane: int) -> Keys:
        return self._store.joiner.stale_ids(pane)

    def send_recalled(self, pane: int, ids: Keys) -> Scatter:
        shares = [by_id(rows, self._shards) for rows in self._store.recall(pane, ids)]
        return Scatter(None, [[of[at] for of in shares] for at in range(self._shards)])

    def take_back(self, parts: Sequence[list[Events | None]], pane: int) -> None:
        self._store.joiner.take_back(pane, [rows for part in parts for rows in part if rows])

    def tallies(self, pane: int) -> Tallies:
        return self._store.tallies(pane)

    def open_pane(self, pane: int, allowance: Allowance) -> tuple[dict[str, int], PartSummary]:
        """With its first part."""
        self.pane, self.window, self._store.allowance = PaneShare(), None, allowance
        return self._store.open_pane(pane), self.join_part()

    def join_part(self) -> PartSummary:
        return self._store.join_part()

    def send_part(self, admitted: Mapping[str, Admitted]) -> Scatter:
        rows = self._store.admitted_rows(admitted)
        shares = {model: by_user(own, self._shards) for model, own in rows.items()}
        parts = [{model: of[at] for model, of in shares.items()} for at in range(self._shards)]
        return Scatter(None, list(parts))

    def take_part(self, parts: Sequence[Mapping[str, Events | None]]) -> PartSummary:
        """Returns the next part."""
        arrived = defaultdict(list)
        for model, rows in (one for part in parts for one in part.items()):
            if rows:
                arrived[model].append(rows)
        self._store.insert({model: Events.concat(rows) for model, rows in arrived.items()})
        return self.join_part()

    def drop(self, models: list[str]) -> tuple[int, Status]:
        """Returns the fewest halvings that its windows then need."""
        self._store.windows.drop(models)
        return self._store.windows.fewest_halvings(
            self._store.allowance.window_bytes
        ), self.status()

    def resample(self, halvings: int) -> Status:
        self._store.windows.resample(halvings, self._store.allowance.window_bytes)
        return self._store.status

    def skip_to(self, time: int) -> Status:
        self._store.skip_to(time)
        return self._store.status

    def open_window(
        self, release: Release, length: int, settings: MeasureSettings, withheld: Withheld
    ) -> Outline | None:
        windows, self.window = self._store.windows, None
        if release.model in windows.stores and (store := windows.store(*release)):
            self.window = Window(
                windows.window(release.model, length, withheld, store),
                store.request_keys(),
                settings,
            )
        else:
            self.window = Window(None, None, settings)
        return self.window.outline()

    def save(self) -> tuple[bytes, dict[str, int]]:
        return self._blocks.write(self._store.save())

    def restore(self) -> Status:
        self._store.restore(self.resharding.finish())
        return self._store.status

    def load_windows(self, allowance: Allowance) -> int:
        """Returns the halvings that its windows need."""
        self._store.allowance = allowance
        self._store.load_windows()
        return self._store.windows.halvings


def stage_shards(monitor: Monitor, folder: Path | None, shards: int) -> list[Shard]:
    """All stages partition by id, so a worker's stages share its impressions."""
    return [Shard(store, folder, shards) for store in local_stores(monitor, durable=bool(folder))]
