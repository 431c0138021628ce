"""Sliding a window by one pane of sixty, beside rapidstats computing the AUCs afresh."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import rapidstats

from benchmarks.harness import print_table
from benchmarks.panes import Shape
from monitor.config.measures import MeasureSettings
from monitor.measures.compute import measure
from monitor.measures.pairs import count_pairs
from monitor.windows.rows import Ranked
from monitor.windows.store import Store

PANES = 60
USUAL = Shape()


class Sliding:
    def __init__(self, rows: int, shape: Shape) -> None:
        self._rows, self._shape, self._next = rows // PANES, shape, 0
        self.store = Store(PANES, shape.dimensions, 10_000)
        for _ in range(PANES):
            self.seconds(None)

    def seconds(self, compute: Callable[[Ranked], object] | None) -> float:
        """To drop the oldest pane, add a new one, and compute."""
        pane = self._shape.pane(self._next, self._rows)
        began = time.perf_counter()
        self.store.slide_to(self._next)
        self.store.add(pane, self._next)
        if compute:
            compute(self.store.window(PANES, {}))
        self._next += 1
        return time.perf_counter() - began

    def best(self, compute: Callable[[Ranked], object]) -> float:
        return min(self.seconds(compute) for _ in range(4))


def aucs_and_ties(ranked: Ranked) -> np.ndarray:
    with np.errstate(all="ignore"):
        return count_pairs(ranked, delong=False).positives.mean


def whole_table(ranked: Ranked) -> object:
    return measure(ranked, MeasureSettings()).json


def rapidstats_seconds(ranked: Ranked) -> float:
    """On the same rows in a random order, already in a data frame. Its AUCs must equal ours."""
    rows = np.random.default_rng(0).permutation(ranked.rows)
    scopes = {
        f"level {level}": ranked.cells[rows["cell"], level]
        for level in range(ranked.cells.shape[1])
    }
    table = pl.DataFrame({"label": rows["positive"] > 0, "score": rows["score"].copy(), **scopes})
    began = time.perf_counter()
    aucs = {
        scope: rapidstats.metrics.roc_auc(part["label"], part["score"])
        for level in scopes
        for (scope,), part in table.select("label", "score", level)
        .partition_by(level, as_dict=True)
        .items()
    }
    seconds = time.perf_counter() - began
    np.testing.assert_allclose(aucs_and_ties(ranked)[list(aucs)], list(aucs.values()), atol=1e-9)
    return seconds


def cases(rows: int, only: str) -> Iterator[list[str]]:
    for name, count, shape in (
        ("75 segments, a million users, 3% positive", rows, USUAL),
        ("A tenth of the rows and users", rows // 10, replace(USUAL, users=100_000)),
        ("A tenth of the users", rows, replace(USUAL, users=100_000)),
        ("750 segments", rows, replace(USUAL, segments=250)),
        ("Half the rows positive", rows, replace(USUAL, click_rate=0.5)),
        ("Scores to two decimals", rows, replace(USUAL, decimals=2)),
        ("One user with a tenth of the rows", rows, replace(USUAL, heavy_user=0.1)),
        ("Weights", rows, replace(USUAL, weights=True)),
    ):
        if only not in name:
            continue
        window = Sliding(count, shape)
        aucs, table = window.best(aucs_and_ties), window.best(whole_table)
        peer = None if shape.weights else rapidstats_seconds(window.store.window(PANES, {}))
        against = [f"{peer:.2f} s", f"{peer / aucs:.1f}x"] if peer else ["-", "-"]
        yield [
            name,
            f"{aucs:.3f} s",
            *against,
            f"{table:.2f} s",
            f"{window.store.bytes_at(1) / 1e6:,.0f} MB",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=18_000_000)
    header = ["Window", "AUC and ties", "rapidstats", "Lead", "Every measure", "Memory allowed for"]
    parser.add_argument("--only", default="", help="a part of a case's name")
    arguments = parser.parse_args()
    print_table(header, cases(arguments.rows, arguments.only))
