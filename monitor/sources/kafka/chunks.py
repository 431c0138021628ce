"""Turning fetched batches into events, a chunk at a time, on several threads at once."""

import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.columns.compiled import Ints
from monitor.columns.events import Events
from monitor.columns.sample import Sample
from monitor.config.monitors import Monitor
from monitor.decode.extract import Extracted, Layout
from monitor.decode.reasons import Reason
from monitor.decode.rejects import Reject, RejectLog
from monitor.decode.topic import TopicDecoder
from monitor.sources.feed import StreamKey
from monitor.sources.kafka.partition_time import Piece, Reading, Tracker
from monitor.sources.kafka.records import Fetches, Records, Splitter

# A record may hold hundreds of rows and compress well, so its bytes are no bound on memory.
CHUNK_ROWS = 50_000
_LEAST_CHUNK_BYTES = 1 << 20


class Chunk(NamedTuple):
    """Some `records` of a topic, what each of its streams `found` in them, and the fetches `left`.

    The records' bytes are gone; their places and timestamps stay.
    """

    topic: str
    records: Records
    found: list[tuple[pl.DataFrame, Extracted]]
    left: Fetches

    @property
    def rows(self) -> int:
        """Of the stream that has most, those left out included."""
        return max(max(len(of.times), len(of.events) + len(of.lost_from)) for _, of in self.found)


@dataclass
class Findings:
    """What some chunks held beside their events. The `readings` are in order."""

    readings: list[tuple[StreamKey, Reading]] = field(default_factory=list)
    samples: list[tuple[str, Sample]] = field(default_factory=list)  # each with its monitor
    rejected: Counter[tuple[StreamKey, Reason]] = field(default_factory=Counter)
    lost: list[tuple[StreamKey, Ints]] = field(default_factory=list)


class ChunkDecoder:
    """Each topic is decoded once, for all the streams that read it."""

    def __init__(self, monitors: Sequence[Monitor], threads: int) -> None:
        self._logs: dict[str, dict[StreamKey, RejectLog]] = defaultdict(dict)
        layouts = defaultdict(list)
        for monitor in monitors:
            for stream, section in monitor.streams.items():
                for topic in section.topics:
                    layouts[topic].append(layout := Layout.of(monitor, stream).for_topic(topic))
                    log = RejectLog(f"{monitor.name}, topic {topic}", layout)
                    self._logs[topic][monitor.name, stream] = log
        self._decoders = {topic: TopicDecoder(same) for topic, same in layouts.items()}
        self.topics = list(layouts)
        self._bytes: dict[str, int] = {}  # by topic: what has lately held a chunk's rows
        self._own = threading.local()
        self._pool = ThreadPoolExecutor(threads, "decode", self._start_thread)

    def start(self, topic: str, fetches: Fetches, now: int) -> Future[Chunk]:
        """Decodes the first of the fetches. The future may raise DecodeLater."""
        return self._pool.submit(self._decode, topic, fetches, now)

    def note(
        self, chunk: Chunk, trackers: Mapping[StreamKey, Tracker], now: int, into: Findings
    ) -> list[tuple[StreamKey, Events]]:
        """Gives its events. Call it from one thread, with each partition's chunks in order."""
        records, events = chunk.records, []
        order, pieces = _between_damage(chunk.topic, records)
        logs, stamps = self._logs[chunk.topic], records.timestamps
        for (key, log), (table, found) in zip(logs.items(), chunk.found, strict=True):
            if len(found.events):
                events.append((key, found.events))
            into.samples += [(key[0], sample) for sample in found.samples]
            for reason, count in _note_rejects(log, records, table, found, now).items():
                into.rejected[key, reason] += count
            if len(lost := found.lost_times()):
                into.lost.append((key, lost))
            times = np.where(stamps < 0, found.times, np.minimum(found.times, stamps))
            into.readings.append((key, trackers[key].read(pieces, times[order], now)))
        return events

    def latest_rejects(self) -> dict[StreamKey, list[Reject]]:
        latest = defaultdict[StreamKey, list[Reject]](list)
        for logs in self._logs.values():
            for key, log in logs.items():
                latest[key] += log.latest
        return latest

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _start_thread(self) -> None:
        self._own.splitter = Splitter()

    def _decode(self, topic: str, fetches: Fetches, now: int) -> Chunk:
        records, left = self._own.splitter.take(fetches, self._bytes.get(topic, _LEAST_CHUNK_BYTES))
        messages = records.messages
        found = self._decoders[topic].decode(messages, records.keys, records.timestamps, now)
        chunk = Chunk(topic, records, found, left)
        if chunk.rows:
            size = int(messages.lengths.sum()) * CHUNK_ROWS // chunk.rows
            self._bytes[topic] = max(size, _LEAST_CHUNK_BYTES)
        return chunk


def _between_damage(topic: str, records: Records) -> tuple[Ints, list[Piece]]:
    """The rows by partition, and its pieces: each ends with a partition or at a damaged batch."""
    order = np.argsort(records.partitions, kind="stable")
    numbers = records.partitions[order]
    lasts = np.flatnonzero(np.diff(numbers, append=-1))
    ends = dict(zip(numbers[lasts].tolist(), (lasts + 1).tolist(), strict=True))
    cuts = set()
    for number, damage in records.damage:
        start, end = numbers.searchsorted([number, number + 1]).tolist()
        before = records.offsets[order[start:end]] < damage.offset
        cuts.add((number, start + int(before.sum())))
    return order, [((topic, of), end, (of, end) in cuts) for of, end in sorted(cuts | ends.items())]


def _note_rejects(
    log: RejectLog, records: Records, table: pl.DataFrame, found: Extracted, now: int
) -> Counter[Reason]:
    counts = log.note(table, found, records.place, now)
    for number, (offset, count) in records.damage:
        log.report(Reason.CORRUPT_BATCH, count, f"partition {number}, offset {offset}", now)
        counts[Reason.CORRUPT_BATCH] += count
    return counts
