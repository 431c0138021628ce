"""Reading records as if a broker had sent them, so that the loops on that path are compiled."""

from collections.abc import Sequence
from contextlib import closing

from kafka.record.default_records import DefaultRecordBatchBuilder

from monitor.config.monitors import Monitor
from monitor.sources.kafka.batches import read_batches
from monitor.sources.kafka.chunks import ChunkDecoder, Findings
from monitor.sources.kafka.hook import Fetched
from monitor.sources.kafka.partition_time import Tracker
from monitor.times import LONG_AGO, MINUTE, now_ms


def rehearse(monitor: Monitor, topic: str, messages: Sequence[bytes]) -> None:
    builder, now = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30), now_ms()
    for offset, message in enumerate(messages):
        builder.append(offset, now, None, message, [])
    fetched = Fetched(0, len(messages), read_batches(bytes(builder.build()), 0).batches, [])
    trackers = {(monitor.name, of): Tracker(MINUTE, LONG_AGO, {}) for of in monitor.streams}
    with closing(ChunkDecoder([monitor], 1)) as decoder:
        decoder.note(decoder.start(topic, [(0, fetched)], now).result(), trackers, now, Findings())
