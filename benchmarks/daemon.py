"""Start-up, idling, scrapes under load, and many partitions or monitors."""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.harness import Backlog, feed_traffic, installations, print_table, scratch
from benchmarks.live import Live
from monitor.demo.traffic import Traffic
from tests.support.programs import eventually

Row = tuple[str, str, str]


def seconds_of(*command: str) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began

    return min(once() for _ in range(5))


def first_start(command: list) -> Iterator[Row]:
    """To the last window of a small backlog. Numba's cache starts empty."""
    with Backlog(*feed_traffic(100_000, 90)) as backlog, scratch() as folder:
        backlog.command = command
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "cold")):
            cold, warm = backlog.seconds_to_work_off(), backlog.seconds_to_work_off()
        yield "First start", f"{cold:.1f} s", f"the second: {warm:.1f} s"
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "compiled")):
            began = time.perf_counter()
            if subprocess.run([*command, "compile"], capture_output=True).returncode == 0:
                compiling = f"which takes {time.perf_counter() - began:.1f} s"
                first = backlog.seconds_to_work_off()
                yield "First start after `aucmon compile`", f"{first:.1f} s", compiling


def starting_and_idling(command: list) -> Iterator[Row]:
    bare = f"Python itself: {seconds_of(sys.executable, '-c', 'pass'):.2f} s"
    yield "`aucmon --help`", f"{seconds_of(*command, '--help'):.2f} s", bare
    imports = seconds_of(sys.executable, "-c", "import numba, polars, kafka")
    with scratch() as folder, Live(folder, Traffic(), command=command) as live:
        with live.daemon:
            live.send(80)
            live.newest_result()
            assert live.disk
        began = time.perf_counter()
        with live.daemon:
            eventually(lambda: live.daemon.get("/-/ready"))
            ready = time.perf_counter() - began
            yield (
                "Warm start to ready",
                f"{ready:.1f} s",
                f"Importing its libraries: {imports:.1f} s",
            )
            time.sleep(5)
            before = live.cpu_seconds
            time.sleep(30)
            yield "Idle on 72 partitions", f"{(live.cpu_seconds - before) / 30:.1%} of a core", ""


def scraping(command: list) -> Iterator[Row]:
    impressions, clicks = feed_traffic(6_000_000, 180)
    shop = (pl.col("user_id").hash() % 2000).cast(pl.String)
    backlog, waits = Backlog(impressions.with_columns(shop=shop), clicks), []
    backlog.command = command
    with (
        backlog,
        scratch() as folder,
        backlog.daemon(folder, segments=["shop"], limits={"segments": 2000}) as daemon,
    ):
        eventually(daemon.results)
        working = threading.Thread(target=backlog.wait_until_done, args=(daemon,))
        working.start()
        while working.is_alive():
            began = time.perf_counter()
            lines = daemon.get("/metrics").count("\n")
            waits.append(time.perf_counter() - began)
            time.sleep(0.1)
    p50, p99 = np.quantile(waits, [0.5, 0.99], method="higher") * 1000
    work = f"A scrape of 2,000 segments ({lines:,} lines) during a backlog"
    yield work, f"p99 {p99:.0f} ms", f"median {p50:.0f} ms, of {len(waits)}"


def many_partitions(command: list) -> Iterator[Row]:
    traffic, seconds = feed_traffic(2_000_000, 180), []
    for partitions in 480, 48:
        with Backlog(*traffic, partitions=partitions) as backlog:
            backlog.command = command
            seconds.append(backlog.seconds_to_work_off())
    yield "2M events on 480 partitions", f"{seconds[0]:.1f} s", f"on 48: {seconds[1]:.1f} s"


def many_monitors(command: list) -> Iterator[Row]:
    with Backlog(*feed_traffic(2_000_000, 180), partitions=48) as backlog:
        backlog.command = command
        twenty, one = backlog.seconds_to_work_off(20), backlog.seconds_to_work_off()
    work = "2M events, 20 monitors on the topic"
    yield work, f"{twenty:.1f} s, or {twenty / one:.1f}x", f"one: {one:.1f} s"


def main() -> None:
    parts = first_start, starting_and_idling, scraping, many_partitions, many_monitors
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=[part.__name__ for part in parts])
    arguments, commands = installations(parser)
    wanted = [part for part in parts if not arguments.only or part.__name__ in arguments.only]
    rows = ((name, *row) for part in wanted for name, of in commands.items() for row in part(of))
    print_table(["aucmon", "Work", "Figure", "Beside"], rows)


if __name__ == "__main__":
    main()
