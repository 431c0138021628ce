"""What the benchmarks share."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import polars as pl

from monitor.demo.broker import Sender, as_messages
from monitor.demo.traffic import Traffic
from monitor.times import MINUTE, format_time
from tests.support.apache_kafka import ApacheKafka
from tests.support.certificates import make_certificates
from tests.support.engines import START, feed_section
from tests.support.programs import AUCMON, Daemon
from tests.support.secured_brokers import secured_broker
from tests.support.token_server import signing_key

_JAVA_OPTIONS = ["-Xmx1g", "-XX:+UseSerialGC"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def installations(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, dict[str, list]]:
    """The arguments, and the command of this checkout and of each that `--beside` names."""
    parser.add_argument("--beside", action="append", default=[], metavar="PATH_OF_AUCMON")
    arguments = parser.parse_args()
    return arguments, {"this checkout": AUCMON} | {path: [path] for path in arguments.beside}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aucmon-bench-") as folder:
        yield Path(folder)


def status_of(pid: int | str, key: str) -> int:
    """A size from /proc, such as VmHWM, the peak resident memory, in bytes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{key}:"))


def cpu_seconds_of(pid: int | str) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def children_of(pid: int) -> list[str]:
    command = ["pgrep", "--parent", str(pid)]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def feed_traffic(
    rows: int, minutes: int, seed: int = 0, **traffic: object
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """About this many impressions, and the clicks that come before the last of them."""
    impressions, clicks = Traffic(seed, rows / minutes, **traffic).generate(START, minutes)
    return impressions, clicks.filter(pl.col("ts") <= impressions["ts"].max())


class Broker(ExitStack):
    """One Apache Kafka broker, until this is closed. librdkafka sends to it, for its speed."""

    def __init__(self, partitions: dict[str, int], topic_config: dict | None = None) -> None:
        super().__init__()
        self._folder, self.partitions = self.enter_context(scratch()), partitions
        credentials = make_certificates(self._folder), signing_key()
        self._node = self.enter_context(secured_broker(self._folder, *credentials, _JAVA_OPTIONS))
        self.address = self._node.address()
        for topic, count in partitions.items():
            ApacheKafka(self._node, None).topic(topic, count, **topic_config or {})

    def section(self, *, tls: bool = False) -> dict:
        """The config's `kafka` section."""
        options = {"security_protocol": "SSL", "ssl_cafile": str(self._folder / "ca.pem")}
        return {
            "bootstrap_servers": self._node.address("SSL") if tls else self.address,
            "start": "earliest",
            "options": options if tls else {},
        }


class Backlog(Broker):
    """A broker that holds these events, and a daemon's config to work them off."""

    def __init__(
        self,
        impressions: pl.DataFrame,
        clicks: pl.DataFrame,
        *,
        partitions: int = 12,
        spoil_every: int | None = None,
        codec: str = "lz4",
        per_batch: int = 1000,
        tls: bool = False,
    ) -> None:
        super().__init__({"impressions": partitions, "labels": 3})
        tables, self._tls = {"impressions": impressions, "labels": clicks}, tls
        self.command = AUCMON
        self.counts = {topic: len(table) for topic, table in tables.items()}
        self._newest = min(table["ts"].max() for table in tables.values())
        batching = {"batch.num.messages": per_batch, "compression.type": codec}
        sender = Sender(self.address, **batching)
        for topic, table in tables.items():
            dealt = range(self.partitions[topic])
            for piece in table.iter_slices(min(10_000, 1000 * per_batch) * len(dealt)):
                messages = as_messages(piece)
                if spoil_every and topic == "impressions":
                    messages[::spoil_every] = [
                        one.replace(b'":', b'"', 1) for one in messages[::spoil_every]
                    ]
                sender.send(topic, messages, dealt)
        sender.producer.close()

    @property
    def events(self) -> int:
        return sum(self.counts.values())

    def daemon(
        self, folder: Path, monitors: int = 1, config: dict | None = None, **changes: object
    ) -> Daemon:
        kafka = self.section(tls=self._tls)
        section = feed_section(wait="10m", step="5m") | changes
        sections = [section | {"name": f"feed-{number}"} for number in range(monitors)]
        config = {"kafka": kafka, "monitors": sections} | (config or {})
        return Daemon(folder, config, quiet=True, command=self.command)

    def wait_until_done(self, daemon: Daemon, monitors: int = 1) -> list[dict]:
        """Until the last window that the backlog closes, with a minute for sparse partitions."""
        end = format_time((self._newest - 12 * MINUTE) // (5 * MINUTE) * (5 * MINUTE))
        while True:
            try:
                results = json.loads(daemon.get("/api/results"))
            except OSError:
                results = []
            if sum(result["end"] >= end for result in results) == monitors:
                if daemon.metric("aucmon_records_total", outcome="late"):
                    raise RuntimeError("records were late, so the work was not all done")
                return results
            time.sleep(0.1)

    def seconds_to_work_off(self, monitors: int = 1, **changes: object) -> float:
        """The whole process: start-up, every window with every measure, alerts and checkpoints."""
        with scratch() as folder:
            began = time.perf_counter()
            with self.daemon(folder, monitors, **changes) as daemon:
                newest = self.wait_until_done(daemon, monitors)[0]
                seconds = time.perf_counter() - began
        self.newest_end = round(datetime.fromisoformat(newest["end"]).timestamp() * 1000)
        self.newest_auc = newest["overall"]["auc"]
        return seconds
