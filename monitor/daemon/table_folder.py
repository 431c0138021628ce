"""The tables of results and episodes that the daemon keeps in a folder, a partition a day."""

import contextlib
import io
import logging
import re
import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from monitor.config.file import Tables
from monitor.engine.engine import Engine
from monitor.engine.episodes import Episode
from monitor.engine.history import History
from monitor.engine.results import Result
from monitor.errors import explained
from monitor.export.tidy import episodes_table, results_table
from monitor.state.folder import sync, write_durably
from monitor.times import DAY, HOUR, format_time

log = logging.getLogger(__name__)

_WINDOW = "monitor", "model", "window", "wait", "end"
_EPISODE = "monitor", "model", "wait", "kind", "severity", "dimension", "segment", "raised_at"


class Archive:
    """Each window is in the folder once, whenever the daemon is killed, by three rules.

    1. `flush` comes before each checkpoint, so a window that a crash loses is published again.
    2. A row's monitor and time name its file, and a window that the file has is not added again.
    3. A file is replaced whole, by a rename.

    `add` is for the engines' thread, and `flush` for the one that writes checkpoints.
    """

    def __init__(self, settings: Tables) -> None:
        self._folder, self._retention = settings.directory, settings.retention
        self._seen: dict[Engine, tuple[list[Result], History]] = {}
        self._lock = threading.Lock()
        self._results: list[Result] = []
        self._episodes: list[tuple[str, Episode]] = []
        with explained(f"tables.directory {self._folder}"):
            self._folder.mkdir(parents=True, exist_ok=True)

    def add(self, engines: Iterable[Engine]) -> None:
        """Call it after each pane."""
        seen, self._seen = self._seen, {one: (one.latest, one.history) for one in engines}
        with self._lock:
            for engine, (latest, history) in self._seen.items():
                before, past = seen.get(engine, ([], History()))
                if latest is not before and not engine.monitor.awaits_given:
                    self._results += latest
                if history is not past:
                    known = set(map(id, past.episodes()))
                    changed = (one for one in history.episodes() if id(one) not in known)
                    self._episodes += [(engine.monitor.name, one) for one in changed]

    def flush(self) -> None:
        """After an OSError, everything is still waiting."""
        with self._lock:
            results, episodes = self._results[:], self._episodes[:]
        try:
            self._write(results, episodes)
        except OSError as error:
            problem = f"the tables in {self._folder} must be written first: {error.strerror}"
            raise OSError(error.errno, problem) from None
        with self._lock:
            del self._results[: len(results)], self._episodes[: len(episodes)]

    def _write(self, results: list[Result], episodes: list[tuple[str, Episode]]) -> None:
        """A file of results holds an hour, which keeps both the files and their rewriting few."""
        hours, days = defaultdict(list), defaultdict(list)
        for result in results:
            hours[f"{result.monitor} {result.horizon}".strip(), result.end // HOUR * HOUR].append(
                result
            )
        for monitor, episode in episodes:
            days[monitor, episode.raised_at // DAY * DAY].append(episode.record(monitor))
        for place, own in hours.items():
            old = _read(path := self._path("results", *place))
            both = pl.concat([old, results_table(own)], how="diagonal_relaxed")
            # Published again, a window may have other segments. Its first row is of all traffic.
            publication = pl.col("dimension").is_null().cum_sum().over(_WINDOW)
            self._replace(path, old, both.filter(publication == 1))
        for place, records in days.items():
            old = _read(path := self._path("episodes", *place))
            both = pl.concat([old, episodes_table(records)], how="diagonal_relaxed")
            both = both.sort("ended_at", maintain_order=True)  # so that none that ended reopens
            self._replace(path, old, both.unique(_EPISODE, keep="last").sort(_EPISODE[::-1]))
        if results:
            # The longest wait's windows come out that much later, and are kept as long.
            wait = max((engine.monitor.seal_delay for engine in self._seen), default=0)
            self._expire(max(result.end for result in results) - wait - self._retention)

    def _path(self, table: str, monitor: str, time: int) -> Path:
        """Monitors whose names differ only in what a file's name cannot hold share their files."""
        name, stamp = re.sub("[^a-z0-9]+", "_", monitor.lower())[-100:], format_time(time)
        return self._folder / table / f"day={stamp[:10]}" / f"aucmon-{name}-{stamp[11:13]}.parquet"

    def _replace(self, path: Path, old: pl.DataFrame, new: pl.DataFrame) -> None:
        if not new.equals(old):
            new.write_parquet(data := io.BytesIO())
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = self._folder / ".unfinished"  # beside the tables, where no reader looks
            write_durably(unfinished, data.getvalue())
            unfinished.replace(path)
        for folder in path.parents[:3]:  # even if it is unchanged: the last try may have ended here
            sync(folder)

    def _expire(self, before: int) -> None:
        for day in list(self._folder.glob("*/day=????-??-??")):
            if day.name < f"day={format_time(max(before, 0))[:10]}":
                with contextlib.suppress(OSError):  # someone else's file keeps its folder
                    for path in list(day.glob("aucmon-*.parquet")):
                        path.unlink()
                    day.rmdir()


def _read(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes())
    except FileNotFoundError:
        return pl.DataFrame()
    except pl.exceptions.PolarsError:
        aside = path.replace(path.parents[2] / f"damaged-{'-'.join(path.parts[-3:])}")
        log.error("%s cannot be read, so it starts afresh; it is kept as %s", path, aside)
        return pl.DataFrame()
