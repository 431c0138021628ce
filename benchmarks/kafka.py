"""From a Kafka backlog to the last published window, beside ClickHouse.

Three hours of feed traffic; an hour's window, stepping by 5 minutes. The two must agree on the last
window's AUC, unless records are spoilt.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.harness import Backlog, feed_traffic, installations, print_table, scratch
from monitor.times import MINUTE
from tests.support.engines import START, feed_section

_FILES, _STEP = 16, 5 * MINUTE


@dataclass(frozen=True)
class Shape:
    """With `lists`, a record is a request, and each of its items has the features."""

    rows: int
    features: int = 0
    lists: bool = False
    click_rate: float | None = None


@dataclass(frozen=True)
class Case:
    shape: Shape = Shape(6_000_000)
    backlog: dict = field(default_factory=dict)


CASES = {
    "200 bytes": Case(),
    "60 features": Case(Shape(1_500_000, 60)),
    "lists of items with 30 features": Case(Shape(1_500_000, 30, lists=True)),
    "420 features": Case(Shape(240_000, 420), {"per_batch": 90}),
    "TLS": Case(backlog={"tls": True}),
    "gzip": Case(backlog={"codec": "gzip"}),
    "uncompressed": Case(backlog={"codec": "none"}),
    "snappy": Case(backlog={"codec": "snappy"}),
    "zstd": Case(backlog={"codec": "zstd"}),
    "batches of 1": Case(backlog={"per_batch": 1, "codec": "none"}),
    "batches of 5": Case(backlog={"per_batch": 5}),
    "1% bad records": Case(backlog={"spoil_every": 100}),
    "half the rows clicked": Case(Shape(4_000_000, click_rate=0.5)),
}


def records_of(shape: Shape, scale: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    traffic = {"click_rate": shape.click_rate} if shape.click_rate else {}
    impressions, clicks = feed_traffic(round(shape.rows * scale), 180, **traffic)
    random, size = np.random.default_rng(0), len(impressions)
    words = pl.Series([f"tag-number-{number}" for number in range(100)])
    features = {
        f"input_{number}": pl.Series(random.lognormal(size=size).round(5))
        if number % 5
        else words.gather(random.zipf(1.5, size) % len(words))
        for number in range(shape.features)
    }
    impressions = impressions.with_columns(**features)
    if shape.lists:
        own = "impression_id", "score", *features
        impressions = impressions.group_by("request_id", maintain_order=True).agg(
            pl.exclude(own).first(), items=pl.struct(own)
        )
    return impressions, clicks


def monitors_of(shape: Shape) -> Iterator[dict]:
    """Changes to the usual monitor: without the features, and then watching them all."""
    stream = feed_section()["impressions"]
    if shape.lists:
        stream["explode"] = "items"
        stream["fields"] |= {"id": "items.impression_id", "score": "items.score"}
    yield {"impressions": stream}
    if shape.features:
        yield {"impressions": stream, "features": ["items.input_*" if shape.lists else "input_*"]}


@cache
def peer(shape: Shape, scale: float, last_end: int) -> tuple[float, float]:
    """Its seconds, and the last window's AUC."""
    with scratch() as folder:
        for name, table in zip(("impressions", "labels"), records_of(shape, scale), strict=True):
            for number, part in enumerate(table.iter_slices(len(table) // _FILES + 1)):
                with pa.output_stream(folder / f"{name}.{number}.lz4") as file:
                    file.write(part.write_ndjson().encode())
        given = json.dumps([list(range(START + _STEP, last_end + 1, _STEP)), shape.lists])
        command = [sys.executable, "-m", "benchmarks.kafka_peer", folder, given]
        seconds, auc = map(float, subprocess.check_output(command).split())
    return seconds, auc


def rows(name: str, scale: float, commands: dict[str, list]) -> Iterator[list[str]]:
    case = CASES[name]
    records, clicks = records_of(case.shape, scale)
    events = len(clicks) + (records["items"].list.len().sum() if case.shape.lists else len(records))
    with Backlog(records, clicks, **case.backlog) as backlog:
        backlog.seconds_to_work_off(**next(monitors_of(case.shape)))  # so that the broker is warm
        for installation, backlog.command in commands.items():
            for monitor in monitors_of(case.shape):
                ours = backlog.seconds_to_work_off(**monitor)
                theirs, auc = peer(case.shape, scale, backlog.newest_end)
                if "spoil_every" not in case.backlog and abs(auc - backlog.newest_auc) > 1e-9:
                    raise RuntimeError(f"ClickHouse has AUC {auc}, and aucmon {backlog.newest_auc}")
                title = f"{name}, all watched" if "features" in monitor else name
                figures = f"{events / ours:,.0f}", f"{ours:.1f}", f"{theirs:.1f}"
                yield [title, installation, f"{events:,}", *figures, f"{theirs / ours:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    arguments, commands = installations(parser)
    header = ["Records", "aucmon", "Events", "Events/s", "Seconds", "ClickHouse's", "Lead"]
    names = arguments.only or CASES
    print_table(header, (row for name in names for row in rows(name, arguments.scale, commands)))


if __name__ == "__main__":
    main()
