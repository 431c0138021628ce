"""Metrics about the monitor itself."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import accumulate

from prometheus_client.core import HistogramMetricFamily, Metric

from monitor.columns.fates import Outcome
from monitor.engine.snapshot import MonitorSnapshot, Snapshot
from monitor.export.families import Family

STREAM = ("monitor", "stream")

BUILD = Family("build_info", "Always 1; the label gives the version.", ("version",))
RECORDS = Family("records_total", "Records by their fate.", (*STREAM, "outcome"))
REJECTED = Family(
    "rejected_records_total", "Invalid and future records, by reason.", (*STREAM, "reason")
)
PENDING = Family("pending_rows", "Records read whose fate is still open.", STREAM)
WATERMARK = Family(
    "watermark_timestamp_seconds", "No more of the stream's events are expected before it.", STREAM
)
LATENESS = Family("lateness_seconds", "How long the watermark waits for late records.", STREAM)
PUBLISHED = Family(
    "last_publish_timestamp_seconds",
    "When a window was last published, by the clock; before the first, when the monitor began.",
    ("monitor",),
)
PUBLISH_GAP = Family(
    "publish_interval_seconds", "The longest that a healthy monitor goes unpublished.", ("monitor",)
)
WINDOW_BYTES = Family("window_memory_bytes", "Memory that the windows need.", ("monitor",))
MEMORY_LIMIT = Family("memory_limit_bytes", "The limit that the daemon keeps within.")
RELOADED = Family("config_last_reload_successful", "0 if the last reload was refused, else 1.")
CHECKPOINT_AT = Family("checkpoint_timestamp_seconds", "When the last checkpoint was written.")
CHECKPOINT_TOOK = Family("checkpoint_duration_seconds", "How long the last checkpoint took.")
CHECKPOINT_BYTES = Family("checkpoint_size_bytes", "The size of the blocks on disk.")
CHECKPOINT_FAILURES = Family("checkpoint_failures_total", "Checkpoints that could not be written.")
CHECKPOINT_FAILING = Family("checkpoint_failing", "1 while checkpoints cannot be written, else 0.")
KAFKA_UP = Family("kafka_up", "1 if every topic can be read, else 0.")
LAG = Family("consumer_lag_records", "Offsets not read yet, over all partitions.", ("topic",))
EXPIRED = Family(
    "expired_records_total", "Offsets that Kafka deleted before they were read.", ("topic",)
)
LABEL_DELAY = Family(
    "label_delay_seconds", "Histogram of the time from an impression to its label.", ("monitor",)
)

_VERSION = version("aucmon")


def pipeline_metrics(snapshot: Snapshot) -> Iterator[Metric]:
    monitors, kafka = snapshot.monitors, snapshot.kafka
    streams = [(one, stream) for one in monitors for stream in one.streams]
    yield from identity_metrics(monitors)
    yield from RECORDS.of(
        ((one.monitor.name, stream, outcome), one.fates[stream, outcome])
        for one, stream in streams
        for outcome in Outcome
    )
    yield from REJECTED.of(
        ((one.monitor.name, stream, reason.name.lower()), count)
        for one in monitors
        for (stream, reason), count in one.rejected.items()
    )
    yield from PENDING.of(
        ((one.monitor.name, stream), one.pending[stream]) for one, stream in streams
    )
    yield from WATERMARK.of(
        ((one.monitor.name, stream), one.watermark_seconds(stream)) for one, stream in streams
    )
    yield from LATENESS.of(
        ((one.monitor.name, stream), one.lateness(stream) / 1000) for one, stream in streams
    )
    yield from PUBLISHED.of(([one.monitor.name], one.published_at / 1000) for one in monitors)
    yield from WINDOW_BYTES.of(([one.monitor.name], one.window_bytes) for one in monitors)
    yield from _of_the_daemon(snapshot)
    yield from KAFKA_UP.of([((), kafka.problem is None)])
    yield from LAG.of(([topic], lag) for topic, lag in kafka.lag.items())
    yield from EXPIRED.of(([topic], count) for topic, count in kafka.expired.items())
    yield from _label_delays([one for one in monitors if one.monitor.labels])


def identity_metrics(monitors: Sequence[MonitorSnapshot]) -> Iterator[Metric]:
    """The series from which the dashboards list the instances and their monitors."""
    yield from BUILD.of([([_VERSION], 1)])
    yield from PUBLISH_GAP.of(([one.monitor.name], one.publish_interval / 1000) for one in monitors)


def _of_the_daemon(snapshot: Snapshot) -> Iterator[Metric]:
    checkpoints = snapshot.checkpoints
    values = {
        MEMORY_LIMIT: snapshot.memory_limit,
        RELOADED: not snapshot.reload_failed,
        CHECKPOINT_AT: checkpoints.written_at and checkpoints.written_at / 1000,
        CHECKPOINT_TOOK: checkpoints.seconds,
        CHECKPOINT_BYTES: checkpoints.bytes,
        CHECKPOINT_FAILURES: checkpoints.failures,
        CHECKPOINT_FAILING: checkpoints.failing,
    }
    for family, value in values.items():
        yield from family.of([((), value)])


def _label_delays(monitors: Sequence[MonitorSnapshot]) -> Iterator[Metric]:
    name, labels = f"aucmon_{LABEL_DELAY.name}", LABEL_DELAY.labels
    family = HistogramMetricFamily(name, LABEL_DELAY.help, labels=labels)
    for one in monitors:
        bounds = [str(bound / 1000) for bound in one.delays.bounds]
        buckets = dict(zip(bounds, accumulate(one.delays.counts), strict=True))
        buckets["+Inf"] = sum(one.delays.counts)
        family.add_metric([one.monitor.name], list(buckets.items()), one.delays.total_ms / 1000)
    if monitors:
        yield family
