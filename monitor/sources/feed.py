"""The interface between the daemon and a live source of events."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from monitor.columns.events import Events
from monitor.columns.fates import Stream
from monitor.decode.rejects import Reject
from monitor.sources.delivery import Delivery

StreamKey = tuple[str, Stream]  # a monitor's name, and one of its streams


@dataclass(frozen=True)
class FeedStatus:
    """`problem` is None while records can be read. `lag` and `expired` are offsets, by topic."""

    problem: str | None = "not connected to Kafka yet"
    lag: dict[str, int] = field(default_factory=dict)
    expired: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Polled:
    """`deliveries` are by monitor. A feed opened at `cursor` goes on just after them.

    Only the feed can read the cursor. `rejects` are the latest records that were left out.
    """

    deliveries: dict[str, Delivery]
    cursor: bytes
    status: FeedStatus
    rejects: Mapping[StreamKey, Sequence[Reject]]


class Feed(Protocol):
    def polls(self) -> Generator[Polled, None, None]:
        """Without end, and through any outage. Closing the generator stops the reading."""

    def read_again(self, monitor: str, stream: Stream, since: int, until: int) -> Iterator[Events]:
        """What the source still has of a stream between these times, and perhaps more, but
        nothing from the cursor on that the feed was opened at. Call it before `polls`.
        """

    def commit(self, cursor: bytes) -> None:
        """Tell the source that all before the cursor is saved. Any thread may call it."""

    def close(self) -> None:
        """Call it after the last commit."""


class Decoded(NamedTuple):
    """The events that a fetcher has read, and a `report` that only its feed understands."""

    report: Any
    events: list[tuple[StreamKey, Events]]


class Fetcher(Protocol):
    """The part of a feed that fetches and decodes. It may run in another process."""

    def fetch(self, request: Any) -> Decoded: ...

    def close(self) -> None: ...


class FetcherPool(Protocol):
    """`size` fetchers, numbered from 0. Each should gather about `batch_records` at a time."""

    size: int
    batch_records: int

    def submit(self, requests: Mapping[int, Any]) -> None:
        """`requests` are by fetcher. A fetcher that is still busy ignores its request."""

    def collect(self, urgent: set[int], seconds: float) -> dict[int, Decoded]:
        """The answers that are ready once the `urgent` fetchers (or all) are, or the time is up."""

    def close(self) -> None: ...


MakeFetcher = Callable[[int], Fetcher]  # which decodes on this many threads
StartFetchers = Callable[[MakeFetcher], FetcherPool]


class LocalFetcher:
    """A pool of one, which fetches in the calling thread."""

    size, batch_records = 1, 20_000

    def __init__(self, make: MakeFetcher, threads: int = 1) -> None:
        self._fetcher = make(threads)
        self._requests: Mapping[int, Any] = {}

    def submit(self, requests: Mapping[int, Any]) -> None:
        self._requests = requests

    def collect(self, urgent: set[int], seconds: float) -> dict[int, Decoded]:
        return {number: self._fetcher.fetch(one) for number, one in self._requests.items()}

    def close(self) -> None:
        self._fetcher.close()
