"""A real daemon, fed simulated traffic through Apache Kafka as fast as it takes it."""

import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.harness import Broker, children_of, cpu_seconds_of, status_of
from monitor.demo.broker import Sender, as_messages
from monitor.demo.traffic import Traffic
from monitor.times import MINUTE, format_time
from tests.support.engines import START, feed_section
from tests.support.programs import AUCMON, Daemon, eventually

_ROWS_A_SEND = 500_000
_MOST_UNREAD = 2_000_000
# Several times what may be unread, and yet no run fills the disk.
_RETENTION = {"retention.bytes": 32 << 20, "segment.bytes": 16 << 20, "file.delete.delay.ms": 0}


class Live(Broker):
    """An hour's window and a 10-minute wait, unless `changes` to the monitor say otherwise."""

    def __init__(
        self,
        folder: Path,
        traffic: Traffic,
        config: dict | None = None,
        command: list = AUCMON,
        **changes: object,
    ) -> None:
        super().__init__({"impressions": 64, "labels": 8}, _RETENTION)
        self.traffic, self.now, self.sent = traffic, START, 0
        self.change: Callable[[pl.DataFrame], pl.DataFrame] = lambda impressions: impressions
        self._sender = Sender(self.address, **{"batch.num.messages": 2000})
        self.callback(self._sender.producer.close)
        self._clicks = pl.DataFrame()
        monitor = feed_section(wait="10m", step="1m") | changes
        self.daemon = Daemon(
            folder,
            {"kafka": self.section(), "monitors": [monitor]} | (config or {}),
            quiet=True,
            command=command,
        )

    def send(self, minutes: int, *, keep_pace: bool = True) -> None:
        at_once = max(1, min(minutes, int(_ROWS_A_SEND / self.traffic.rows_per_minute)))
        for done in range(0, minutes, at_once):
            span = min(at_once, minutes - done)
            impressions, clicks = self.traffic.generate(self.now, span)
            self.now += span * MINUTE
            clicks = pl.concat([self._clicks, clicks]).sort("ts")
            self._clicks = clicks.filter(pl.col("ts") >= self.now)
            due = {
                "labels": clicks.filter(pl.col("ts") < self.now),
                "impressions": self.change(impressions),
            }
            for topic, table in due.items():
                for piece in table.iter_slices(_ROWS_A_SEND):
                    self._sender.send(topic, as_messages(piece), range(self.partitions[topic]))
                    self.sent += len(piece)
                    if keep_pace:
                        eventually(lambda: self.sent - self._read() <= _MOST_UNREAD, 600)

    def newest_result(self, step: int = MINUTE) -> dict:
        """Waits for the last window that what has been sent is sure to close."""
        end = format_time((self.now - 12 * MINUTE) // step * step)
        (result,) = eventually(
            lambda: [one for one in self.daemon.results() if one["end"] >= end], 600
        )
        for name, labels in ("records", {"outcome": "late"}), ("expired_records", {}):
            if self.daemon.metric(f"aucmon_{name}_total", **labels):
                raise RuntimeError("records were lost, so the work was not all done")
        return result

    def memory(self, key: str = "VmHWM") -> int:
        return sum(status_of(pid, key) for pid in self._processes)

    @property
    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds_of, self._processes))

    @property
    def _processes(self) -> list[int | str]:
        """The daemon, and those that help it to decode."""
        return [self.daemon.process.pid, *children_of(self.daemon.process.pid)]

    @property
    def disk(self) -> int:
        """Of the newest checkpoints, once one has been written after this call."""
        asked = time.time()
        eventually(lambda: (self.daemon.metric("aucmon_checkpoint_timestamp_seconds") or 0) > asked)
        return round(self.daemon.metric("aucmon_checkpoint_size_bytes"))

    def _read(self) -> float:
        lines = self.daemon.get("/metrics").splitlines()
        counted = ("aucmon_records_total{", "aucmon_pending_rows{")
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(counted))
