"""Which threads and processes spend the daemon's CPU time on a Kafka backlog, start-up apart.

Decoding has a thread and a helper process for each core, and polars has a thread for each. The
rest does not widen with the cores, so the busiest of its threads limits what more of them give.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Backlog, children_of, cpu_seconds_of, print_table, scratch
from benchmarks.kafka import CASES, monitors_of, records_of
from tests.support.programs import eventually

# Python before 3.14 keeps its threads' names from the kernel.
_NAMING_THREADS = """
import pathlib, sys, threading
def name_it(*_):
    sys.setprofile(None)
    pathlib.Path("/proc/thread-self/comm").write_text(threading.current_thread().name)
threading.setprofile(name_it)
from monitor.__main__ import start
start()
"""
PARTS = "Decoding", "Helpers", "polars", "Sockets", "Reader", "Engine", "Other"
_BY_NAME = {"decode": "Decoding", "polars": "polars", "async": "polars", "reader": "Reader"}
_BY_NAME |= {"kafka": "Sockets", "aucmon": "Sockets"}
_SERIAL = "Sockets", "Reader", "Engine"


def seconds_by_part(pid: int) -> Counter[str]:
    """What threads that have ended spent is under Other."""
    seconds = Counter({"Helpers": sum(map(cpu_seconds_of, children_of(pid)))})
    whole = cpu_seconds_of(pid) + seconds["Helpers"]
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            name, spent = (task / "comm").read_text(), cpu_seconds_of(f"{pid}/task/{task.name}")
        except OSError:
            continue
        parts = (part for start, part in _BY_NAME.items() if name.startswith(start))
        seconds["Engine" if task.name == str(pid) else next(parts, "Other")] += spent
    seconds["Other"] += whole - seconds.total()
    return seconds


def rows(name: str) -> Iterator[list[str]]:
    case = CASES[name]
    with Backlog(*records_of(case.shape, 1), **case.backlog) as backlog:
        backlog.command = [sys.executable, "-c", _NAMING_THREADS]
        backlog.seconds_to_work_off(**next(monitors_of(case.shape)))  # so that the broker is warm
        for monitor in monitors_of(case.shape):
            with scratch() as folder, backlog.daemon(folder, **monitor) as daemon:
                eventually(lambda: daemon.get("/-/ready"))
                began, before = time.perf_counter(), seconds_by_part(daemon.process.pid)
                backlog.wait_until_done(daemon)
                seconds = seconds_by_part(daemon.process.pid) - before
                cores = seconds.total() / (time.perf_counter() - began)
            yield [
                f"{name}, all watched" if "features" in monitor else name,
                f"{seconds.total():.1f} s",
                f"{cores:.1f}",
                *(f"{seconds[part] / seconds.total():.0%}" for part in PARTS),
                f"{seconds.total() / max(seconds[part] for part in _SERIAL):.1f}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES)
    names = parser.parse_args().only or list(CASES)[:4]
    header = ["Records", "CPU", "Cores used", *PARTS, "Cores that it could use"]
    print_table(header, (row for name in names for row in rows(name)))


if __name__ == "__main__":
    main()
