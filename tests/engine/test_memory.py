import gc
import re
import tracemalloc

import numpy as np
import polars as pl
import pytest

from monitor.times import MINUTE
from tests.support.engines import START, Driver, delivery
from tests.support.rough import section

ROWS = 10_000
# Baselines and history outlast the window by design, and have limits of their own.
THE_PAST = re.compile(r"/alerts/|/engine/history\.py")


def bytes_held():
    gc.collect()
    return sum(
        one.size
        for one in tracemalloc.take_snapshot().statistics("traceback")
        if not any(THE_PAST.search(frame.filename) for frame in one.traceback)
    )


def newcomers(minute):
    """One model stays. No other, and no id, user, request or country, ever comes back."""
    numbers = pl.Series(minute * ROWS + np.arange(ROWS))
    columns = {
        "id": numbers,
        "ts": START + minute * MINUTE + numbers % ROWS,
        "score": np.random.default_rng(minute).random(ROWS),
        "user": numbers // 2,
        "request": numbers // 2,
        "model": numbers // (8 * ROWS) * (numbers // 4 % 2),
        "country": numbers // 2000,
        "device": numbers % 2,
    }
    impressions = pl.DataFrame(columns)
    orphaned = pl.when(pl.col("id") % 3 == 0).then(-pl.col("id")).otherwise("id")
    labels = impressions.gather_every(2).select("ts", id=orphaned, value=1)
    return impressions, labels


@pytest.mark.parametrize(
    "monitor",
    [section(), section("ignore", window_by="label_time")],
    ids=["clicks", "label time"],
)
def test_memory_follows_the_window_while_everything_turns_over(monitor):
    driver, held = Driver(monitor), []

    def run(minutes):
        for minute in minutes:
            made = delivery(driver.monitor, *newcomers(minute), START + minute * MINUTE)
            list(driver.engine.receive(made))

    run(range(16))
    tracemalloc.start(6)
    try:
        for first in 16, 48:
            run(range(first, first + 32))
            held.append(bytes_held())
    finally:
        tracemalloc.stop()
    assert driver.engine.latest
    assert held[1] - held[0] < 32 * ROWS, "less than a byte for each row that passed through"
