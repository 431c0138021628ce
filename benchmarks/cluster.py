"""A replay on 1 to 4 shards against the single process: CPU, memory, and traffic between shards.

Ray runs in a network namespace that has only loopback, so this needs root.
"""

import argparse
import os
import pickle
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.harness import feed_traffic, print_table, scratch, status_of
from monitor.backend import Backend, LocalBackend
from monitor.cluster.actors import Cluster
from monitor.cluster.cluster_backend import ClusterBackend
from monitor.columns.fates import Stream
from monitor.config.monitors import Monitor
from monitor.engine.engine import Engine
from monitor.sources.files.dataset import Dataset
from monitor.sources.files.replay import replay_files
from monitor.times import now_ms
from tests.support.engines import feed_section
from tests.support.programs import AUCMON
from tests.support.ray_cluster import loopback_only, processes
from tests.support.shards import Inline

SECTION = feed_section(wait="10m", step="5m")
MINUTES = 120
_STAGES = {
    "_Reader": "Read, decode, partition by id",
    "PaneShare": "Sketch the scores",
    "Shard.outline_pane": "Sketch the scores",
    "Shard.open_window": "Measure",
    "Window": "Measure",
    "BandHolder": "Measure",
    "SplitRequests": "Measure",
    "Shard": "Join, partition by user, store",
}

Files = dict[Stream, Path]


class Cost(NamedTuple):
    """`peak` is the most private memory seen in a process that holds windows.

    Resident memory would count Ray's shared object store again in each of them.
    """

    cpu_seconds: float
    peak: int


class Metered(Inline):
    """Shards in this process, with the CPU time and the bytes sent in each stage."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()

    def call(self, worker: Any, method: str, results: int, *arguments: Any) -> list[Any]:
        began = time.process_time()
        found: list[Any] = super().call(worker, method, results, *arguments)
        if method != "hold":
            spent, (_, job) = time.process_time() - began, pickle.loads(arguments[1])
            name = _name_of(job)
            stage = next(stage for start, stage in _STAGES.items() if name.startswith(start))
            self.seconds[stage] += spent
            self.bytes[stage] += sum(len(part) for part in found[1:] if part)
        return found


def _name_of(job: Any) -> str:
    function = getattr(job, "func", job)
    return _name_of(job.args[0]) if function.__name__ == "_open" else str(function.__qualname__)


def write_files(folder: Path, rows: int) -> Files:
    files = {
        stream: folder / f"{stream}-{rows}.jsonl" for stream in (Stream.IMPRESSIONS, Stream.LABELS)
    }
    for path, table in zip(files.values(), feed_traffic(rows, MINUTES), strict=True):
        table.write_ndjson(path)
    return files


def cost_of(config: Path, files: Files, shards: int) -> Cost:
    """Of the whole command, with every process that Ray starts."""
    command = [*AUCMON, "replay", "--config", config]
    command += [word for stream, path in files.items() for word in (f"--{stream}", path)]
    command += ["--cluster", "local", "--shards", str(shards)] if shards else []
    ticks, peaks, quiet = {}, {}, subprocess.DEVNULL
    with loopback_only(), subprocess.Popen(command, stdout=quiet, stderr=quiet) as driver:
        while driver.poll() is None:
            for pid, name in processes().items():
                with suppress(OSError, StopIteration):
                    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                    ticks[pid] = int(stat[11]) + int(stat[12])
                    if name.startswith("ray::ShardActor") if shards else pid == driver.pid:
                        peaks[pid] = max(peaks.get(pid, 0), status_of(pid, "RssAnon"))
            time.sleep(0.05)
    if driver.returncode:
        raise RuntimeError(f"the replay ended with status {driver.returncode}")
    ticks.pop(os.getpid(), None)
    holders = sorted(peaks)[: shards or 1]  # shards start before readers
    return Cost(sum(ticks.values()) / os.sysconf("SC_CLK_TCK"), max(map(peaks.get, holders)))


def fullest_window(backend: Backend, files: Files) -> tuple[int, int]:
    """The bytes of the largest store, and the rows of all the windows that were measured."""
    monitor = Monitor.model_validate(SECTION)
    engine, most, measured = Engine(monitor, *backend.row_stores(monitor, None)), 0, 0
    open_file = partial(backend.file, monitor.name)
    sources = {stream: Dataset([path]) for stream, path in files.items()}
    for delivery in replay_files(monitor, sources, now_ms(), lambda _: None, open_file):
        for results in engine.receive(delivery):
            most = max(most, *engine.rows.status.bytes)
            measured += sum(result.measures.count("impressions") for result in results)
    return most, measured


def compare(
    config: Path, tiny: Files, files: Files, rows: int, counts: list[int]
) -> Iterator[list[str]]:
    """Start-up is what the same command costs on a few rows."""
    single: list[float] = []
    for shards in [0, *counts]:
        idle, busy = cost_of(config, tiny, shards), cost_of(config, files, shards)
        backend = ClusterBackend(Cluster(Inline(), shards)) if shards else LocalBackend()
        window, peak = fullest_window(backend, files)[0] / 1e6, (busy.peak - idle.peak) / 1e6
        net, gross = (
            1e6 * of / rows for of in (busy.cpu_seconds - idle.cpu_seconds, busy.cpu_seconds)
        )
        figures = [window, peak, net, gross]
        single = single or figures
        cells = [
            f"{own:.3g} ({own / base:.2f}x)" for own, base in zip(figures, single, strict=True)
        ]
        yield [str(shards or "one process"), *cells]


def stages(files: Files, rows: int, shards: int) -> Iterator[list[str]]:
    runtime = Metered()
    _, measured = fullest_window(ClusterBackend(Cluster(runtime, shards)), files)
    for stage, seconds in runtime.seconds.items():
        count, unit = (
            (measured, "row of a window, each step") if stage == "Measure" else (rows, "impression")
        )
        yield [stage, unit, f"{1e9 * seconds / count:.0f}", f"{runtime.bytes[stage] / count:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12_000_000)
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 2, 3, 4])
    options = parser.parse_args()
    with scratch() as folder:
        config = folder / "aucmon.yaml"
        config.write_text(yaml.safe_dump({"monitors": [SECTION]}))
        tiny, files = write_files(folder, 20_000), write_files(folder, options.rows)
        fullest_window(ClusterBackend(Cluster(Inline(), 2)), tiny)  # compiles the loops
        header = [
            "Shards",
            "Largest window, MB",
            "Peak growth, MB",
            "CPU a row, µs",
            "With start-up",
        ]
        print_table(header, compare(config, tiny, files, options.rows, options.shards))
        header = [f"Stage, on {options.shards[-1]} shards", "For each", "CPU, ns", "Bytes sent"]
        print_table(header, stages(files, options.rows, options.shards[-1]))


if __name__ == "__main__":
    main()
