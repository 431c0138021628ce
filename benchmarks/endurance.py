"""Memory and disk over many days of turnover, and a surge under a memory limit."""

import threading
from collections.abc import Iterator

import polars as pl

from benchmarks.harness import print_table, scratch
from benchmarks.live import Live
from monitor.demo.traffic import Traffic
from monitor.times import HOUR, MINUTE

DAYS = (1, 7, 14, 21, 28, 35)
LIMIT = 1 << 30
BUDGETED_ROWS = 4_000_000  # about what an hour's window may hold under LIMIT


def with_turnover(impressions: pl.DataFrame) -> pl.DataFrame:
    """Every six hours, all users and all of one dimension's values are new."""
    era = (pl.col("ts") // (6 * HOUR)).cast(pl.String)
    return impressions.with_columns(pl.col("user_id") + "-" + era, pl.col("surface") + "-" + era)


def days() -> Iterator[list[str]]:
    with scratch() as folder:
        live = Live(
            folder,
            Traffic(0, 600),
            {"state": {"directory": str(folder), "interval": "2s"}},
            step="10m",
        )
        live.change = with_turnover
        with live, live.daemon:
            for day in range(1, max(DAYS) + 1):
                live.send(24 * 60)
                if day in DAYS:
                    live.newest_result(10 * MINUTE)
                    disk = min(live.disk for _ in range(3))
                    yield [str(day), f"{live.memory('VmRSS') / 1e6:.0f} MB", f"{disk / 1e6:.1f} MB"]


def surge() -> Iterator[list[str]]:
    """The daemon is killed, as a container's would be, if its memory ever passes the limit."""
    with scratch() as folder:
        usual = BUDGETED_ROWS / 60
        live = Live(folder, Traffic(0, usual, users=2_000_000), {"memory_limit": LIMIT}, step="5m")
        with live, live.daemon:
            done = threading.Event()
            threading.Thread(target=_enforce, args=(live, done), daemon=True).start()
            for name, rate in (
                ("Budgeted", usual),
                ("Ten times that", 10 * usual),
                ("Budgeted again", usual),
            ):
                live.traffic.rows_per_minute = rate
                live.send(80)
                result = live.newest_result(5 * MINUTE)
                rows, auc = (result["overall"][key] for key in ("impressions", "auc"))
                yield [
                    name,
                    f"{result['sample_ratio']:g}",
                    f"{rows:,}",
                    f"{auc:.4f}",
                    f"{live.memory() / 2**20:.0f} MiB",
                ]
            done.set()


def _enforce(live: Live, done: threading.Event) -> None:
    while not done.wait(0.05):
        if live.memory() > LIMIT:
            live.daemon.process.kill()
            return


if __name__ == "__main__":
    print_table(["Simulated day", "Resident memory", "Disk"], days())
    print_table(
        ["80 minutes of", "Sample ratio", "Rows measured", "AUC", "Peak memory so far"], surge()
    )
