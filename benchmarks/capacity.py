"""The daemon's memory and CPU with a large window, and how soon it is back after a kill.

Feed traffic with a user, a request and three dimensions, 3% clicked; an hour's window stepping by a
minute. CPU is the daemon's own, over simulated minutes with a full window.
"""

import argparse
import time

from benchmarks.harness import installations, print_table, scratch
from benchmarks.live import Live
from monitor.demo.traffic import Traffic

MEASURED_MINUTES = 6
_DAILY_LOW = 1.14  # the simulated night has more than the mean traffic


def row(rows: int, command: list) -> list[str]:
    traffic = Traffic(0, rows / 60 / _DAILY_LOW, click_rate=0.03, slate=20, users=rows // 20)
    with scratch() as folder, Live(folder, traffic, {"memory_limit": "16GiB"}, command) as live:
        with live.daemon:
            live.send(73)
            live.newest_result()
            before = live.cpu_seconds
            live.send(MEASURED_MINUTES)
            result = live.newest_result()
            cores = (live.cpu_seconds - before) / (60 * MEASURED_MINUTES)
            peak, disk = live.memory(), live.disk
        live.send(1, keep_pace=False)
        began = time.perf_counter()
        with live.daemon:
            live.newest_result()
            restart = time.perf_counter() - began
    if result["sample_ratio"] != 1:
        raise RuntimeError("the window was sampled")
    held = result["overall"]["impressions"]
    cells = [f"{held:,}", f"{held / 3600:,.0f}", f"{cores:.2f}", f"{peak / 1e9:.2f} GB"]
    return [*cells, f"{peak / held:.0f}", f"{disk / 1e9:.1f} GB", f"{restart:.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[18_000_000, 190_000_000])
    header = ["Rows in the window", "Impressions/s", "Cores", "Peak memory", "Bytes a row", "Disk"]
    arguments, commands = installations(parser)
    rows = ([name, *row(size, of)] for size in arguments.rows for name, of in commands.items())
    print_table(["aucmon", *header, "Kill to next window"], rows)


if __name__ == "__main__":
    main()
