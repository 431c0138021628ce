"""All that other packages use of Kafka: a feed for the daemon, and samples for `check`."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from monitor.columns.fates import Stream
from monitor.config.file import Config
from monitor.config.kafka import Kafka
from monitor.errors import UserError
from monitor.sources.feed import Feed, LocalFetcher, StartFetchers
from monitor.sources.kafka.client import Client, Unavailable
from monitor.sources.kafka.consumer import KafkaFeed
from monitor.sources.kafka.records import Records
from monitor.sources.kafka.rehearsal import rehearse
from monitor.sources.kafka.stretch import stretch_of

__all__ = [
    "OpenFeed",
    "Records",
    "check_feed",
    "open_feed",
    "rehearse",
    "require_a_source",
    "stretch_of",
]

KnownUntil = Mapping[str, Mapping[Stream, int]]
OpenFeed = Callable[[Config, bytes, KnownUntil, StartFetchers], Feed]


def open_feed(config: Config, cursor: bytes, known_until: KnownUntil, start: StartFetchers) -> Feed:
    """`known_until` has, for a monitor whose state came from files, the times that they reach."""
    return KafkaFeed(require_a_source(config), config.monitors, cursor, known_until, start)


def check_feed(config: Config) -> None:
    """Raises every UserError that reading with this config would. It reads the files named."""
    open_feed(config, b"", {}, LocalFetcher)
    with suppress(Unavailable):
        Client(require_a_source(config)).close()


def require_a_source(config: Config) -> Kafka:
    if not config.kafka:
        raise UserError("kafka.bootstrap_servers: required to run the daemon")
    return config.kafka
