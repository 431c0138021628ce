"""What the engine needs of whatever holds a monitor's rows: one process, or many shards."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from monitor.columns.compiled import Keys
from monitor.columns.events import Batch, Events
from monitor.columns.fates import Fates, Stream
from monitor.config.measures import MeasureSettings
from monitor.errors import UserError
from monitor.join.delays import Delays
from monitor.join.panes import Piece
from monitor.labels.counting import Tallies
from monitor.measures.measured import MeasuredWindow
from monitor.measures.sketch import PaneScores
from monitor.times import FAR_AHEAD, LONG_AGO
from monitor.windows.models import Sealed
from monitor.windows.rows import Withheld
from monitor.windows.versions import Release, Served


class RowsLost(UserError):
    """The store has lost rows, and is of no more use. A new one can start from a checkpoint."""


class Allowance(NamedTuple):
    """For each process. Larger windows are sampled, and larger panes are joined in parts."""

    window_bytes: int = FAR_AHEAD
    part_rows: int = FAR_AHEAD


class Status(NamedTuple):
    """`fates` and `delays` count from when the store was made.

    Events before `open_from` are late. `models` has the newest pane that each has rows in.
    `next_pane` is the first unsealed one that may have rows, and `waiting` are those that have
    impressions. `newest_rows` are the last sealed pane's, and `newest_labels` the matched and the
    orphan labels that bear its time. `bytes` are the windows', for each process. The windows hold
    one user in 2 to the power of `halvings`. `rows` are all that a checkpoint of the fullest
    process would hold.
    """

    sealed_until: int
    open_from: int
    fates: Fates
    delays: Delays
    pending: dict[Stream, int]
    next_pane: int | None
    waiting: list[int]
    models: dict[str, int]
    newest_rows: int
    newest_labels: tuple[int, int]
    bytes: list[int]
    halvings: int
    rows: int

    @property
    def sample_ratio(self) -> float:
        return 0.5**self.halvings


class Arrivals(NamedTuple):
    """Of the events just added: the earliest impression that can count, and each stream's
    `time_histogram`.
    """

    first_impression: int
    times: dict[Stream, Counter[int]]


class SealedPane(NamedTuple):
    """`extremes` are the rows that may be among the worst pairs.

    The `refused` models lack rows up to this pane, as there was no place for them. After mending,
    `tallies` are of the whole pane, and `extremes` of the rows that were joined again, whose `ids`
    are given. `sampled` has the key, time and label of each row that may be in the sample.
    """

    tallies: Tallies
    extremes: list[Events]
    refused: list[str]
    ids: Keys | None = None
    sampled: Sequence[Events] = ()


@dataclass
class SavedRows:
    """`panes` are by the part of the join that holds them, and `sealed` by model.

    If shards saved them, `shards` has the names of each one's blocks.
    """

    sealed_until: int = LONG_AGO
    open_from: int = LONG_AGO
    panes: dict[str, dict[int, list[Piece]]] = field(default_factory=dict)
    sealed: dict[str, list[Sealed]] = field(default_factory=dict)
    halvings: int = 0
    shards: list[list[str]] = field(default_factory=list)

    def pieces(self) -> Iterator[tuple[str, int, Piece]]:
        """Each with its part of the join, and its pane."""
        for kind, panes in self.panes.items():
            yield from ((kind, pane, piece) for pane, pieces in panes.items() for piece in pieces)

    def add_piece(self, kind: str, pane: int, piece: Piece) -> None:
        self.panes.setdefault(kind, {}).setdefault(pane, []).append(piece)


class RowStore(Protocol):
    """The join and the windows. A pane's number is its start over the step.

    Any call may raise RowsLost.
    """

    allowance: Allowance

    @property
    def status(self) -> Status: ...

    def add(
        self, batches: Sequence[tuple[Stream, Batch]], known_until: Mapping[Stream, int]
    ) -> Arrivals:
        """Of the streams in the monitor's `roles`. Events up to `known_until` are in the store
        already, and count as duplicates.
        """

    def sketch(self, pane: int, size: int, residents: list[str]) -> dict[str, PaneScores]:
        """Each model's scores in a pane that is not sealed yet. `residents` hold a place."""

    def versions(self, pane: int) -> dict[Release, Served]:
        """The largest in a pane that is not sealed yet, or in the newest that is. Largest first."""

    def mend(self, between_parts: Callable[[], None]) -> dict[int, SealedPane]:
        """Count in the events that have come for sealed panes. Call it just before `seal`."""

    def seal(self, pane: int, between_parts: Callable[[], None]) -> SealedPane:
        """Join a pane, which is not after `next_pane`, and slide the windows to end with it.

        `between_parts` may `save`, to move blocks out of memory.
        """

    def skip_to(self, time: int) -> None:
        """Seal the panes that end at or before `time`. None has rows, nor have the windows."""

    def measure(
        self,
        length: int,
        settings: MeasureSettings,
        withheld: Withheld,
        only: Release | None = None,
    ) -> dict[str, MeasuredWindow]:
        """The newest window of each model that has rows in it, or of `only` one.

        One version has only its rows of the newest pane.
        """

    def save(self) -> SavedRows:
        """Encode it before the store next changes. Raises OSError if the store's disk fails."""

    def restore(self, saved: SavedRows) -> None:
        """Into an empty store, from a store of any kind. Call `load_windows` next."""

    def load_windows(self) -> None:
        """The slow part of a restore: sort the sealed panes into windows."""
