"""The stored form of where reading stands. Every released version must stay readable.

Version 1 is released, and frozen. A change to a released version needs a new one, and a migration.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from monitor.config.monitors import Monitor
from monitor.errors import UserError
from monitor.times import LONG_AGO, MINUTE

Partition = tuple[str, int]


class _Stored(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Place(NamedTuple):
    """The next offset to read, and the leader epoch of the fetch that led there (-1 if unknown)."""

    offset: int
    epoch: int = -1


class OpenGap(NamedTuple):
    """A partition lost what came after `start`, up to its next record, or at most `until`."""

    start: int
    until: int
    labels_lost: bool


class PartitionTime(NamedTuple):
    """What a partition's timestamps have shown. `partition_time` keeps it up to date."""

    time: int = LONG_AGO
    last: int = LONG_AGO  # the last record's, believed or not
    doubted_at: int = LONG_AGO  # when a timestamp that was ahead last proved wrong
    steady_since: int = LONG_AGO  # when `time` last jumped by over `patience`
    silent_since: int = LONG_AGO  # where that jump began, if the partition had been steady
    patience: int = MINUTE  # the longest silence that may be chance
    sampled_at: int = LONG_AGO  # `time` when the last sample was taken
    streak: int = LONG_AGO  # where an unbroken run of records beyond the fence last stepped to
    streak_steps: int = 0
    skipped: int = 0  # records since the last sample
    samples: tuple[int, ...] = ()
    pace: tuple[float, float, float] = (0, 0, 0)  # fading sums of time, records and samples


class Disorder(NamedTuple):
    """By minutes: a fading count of records so late, and how much longer to wait for such."""

    delays: list[float]
    held: list[int]


class StreamCursor(_Stored, frozen=True):
    """`paused` has the time at which each steady partition fell silent.

    `partitions_resume` is whether the last such one came back with the records that it owed.
    """

    times: dict[Partition, int]
    reached: int
    advanced_at: int
    open_gaps: dict[Partition, OpenGap]
    partitions: dict[Partition, PartitionTime] = {}
    disorder: Disorder | None = None
    paused: dict[Partition, int] = {}
    partitions_resume: bool = True


class TopicCursor(_Stored, frozen=True):
    """`id` tells a recreated topic, where the broker gives one."""

    places: dict[int, Place]
    delivered: set[int]
    expired: int
    id: str | None


class Cursor(_Stored, frozen=True, tag_field="version", tag=2):
    """`streams` is by monitor and stream."""

    topics: dict[str, TopicCursor]
    streams: dict[tuple[str, str], StreamCursor]


class _Stream1(_Stored, frozen=True):
    """Of a stream's one topic, by partition. A gap is (start, until, offset, labels_lost)."""

    times: dict[int, int]
    reached: int
    advanced_at: int
    open_gaps: dict[int, tuple[int, int, int, bool]]


class _Topic1(_Stored, frozen=True):
    offsets: dict[int, int]
    delivered: set[int]
    expired: int
    id: str | None


class _Cursor1(_Stored, frozen=True):
    topics: dict[str, _Topic1]
    streams: dict[tuple[str, str], _Stream1]


class _Header(msgspec.Struct):
    version: int = 1


def decode_cursor(data: bytes, monitors: Sequence[Monitor] = ()) -> Cursor:
    """No bytes are the cursor of a first start. `monitors` give version 1's streams a topic."""
    if not data:
        return Cursor({}, {})
    try:
        if msgspec.msgpack.decode(data, type=_Header).version == 1:
            return _from_1(msgspec.msgpack.decode(data, type=_Cursor1), monitors)
        return msgspec.msgpack.decode(data, type=Cursor)
    except msgspec.DecodeError as error:
        raise UserError(f"this version cannot read the saved Kafka offsets: {error}") from None


def _from_1(old: _Cursor1, monitors: Sequence[Monitor]) -> Cursor:
    streams = {
        key: _stream_from_1(old.streams[key], section.topics[0])
        for monitor in monitors
        for stream, section in monitor.streams.items()
        if (key := (monitor.name, stream.value)) in old.streams
    }
    return Cursor({name: _topic_from_1(topic) for name, topic in old.topics.items()}, streams)


def _topic_from_1(old: _Topic1) -> TopicCursor:
    places = {number: Place(offset) for number, offset in old.offsets.items()}
    return TopicCursor(places, old.delivered, old.expired, old.id)


def _stream_from_1(old: _Stream1, topic: str) -> StreamCursor:
    gaps = {
        (topic, number): OpenGap(start, until, labels_lost)
        for number, (start, until, _, labels_lost) in old.open_gaps.items()
    }
    times = {(topic, number): time for number, time in old.times.items()}
    return StreamCursor(times, old.reached, old.advanced_at, gaps)
