"""One monitor's way through the files."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from monitor.backend import Backend
from monitor.columns.fates import Outcome, Stream
from monitor.columns.progress import Watermarks
from monitor.config.monitors import Monitor
from monitor.decode.layout import Layout
from monitor.engine.coverage import Incomplete
from monitor.engine.engine import Engine
from monitor.engine.funnel import Funnel
from monitor.engine.results import Result
from monitor.errors import UserError
from monitor.sources.files.chunks import Source
from monitor.sources.files.replay import File, replay_files
from monitor.sources.files.spool import Spool
from monitor.times import FAR_AHEAD, LONG_AGO, format_duration, format_time, now_ms

log = logging.getLogger(__name__)


def prepared(monitors: Sequence[Monitor], sources: Mapping[Stream, Source]) -> dict[Stream, Source]:
    """The sources to replay, in each of which every monitor finds a usable row."""
    for monitor in monitors:
        _require_its_streams(monitor, sources)
    ready = dict(sources)
    for stream, source in sources.items():
        # Parquet's times are quick to read by themselves, and a data frame is read already.
        is_quick = len(monitors) == len(source.paths) == 1 and source.paths[0].suffix == ".parquet"
        if source.paths and not is_quick:
            ready[stream] = Spool(source, [Layout.of(monitor, stream) for monitor in monitors])
    for monitor in monitors:
        _require_usable_files(monitor, ready)
    return ready


def _require_its_streams(monitor: Monitor, sources: Mapping[Stream, Source]) -> None:
    for stream in Stream:
        if stream in monitor.streams and stream not in sources:
            raise UserError(f"--{stream} is required, as the monitor {monitor.name!r} has {stream}")
        if stream in sources and stream not in monitor.streams:
            why = "has no `given`" if stream is Stream.GIVEN else "reads joined rows"
            raise UserError(f"--{stream} has no use, as the monitor {monitor.name!r} {why}")


def _require_usable_files(monitor: Monitor, sources: Mapping[Stream, Source]) -> None:
    try:
        for stream, source in sources.items():
            File(source, Layout.of(monitor, stream), now_ms()).require_a_usable_row()
    except UserError as error:
        raise UserError(f"{error} (monitor {monitor.name!r})") from None


def replayed(
    funnel: Funnel,
    backend: Backend,
    sources: Mapping[Stream, Source],
    progress: Callable[[float], None] = lambda _: None,
    save: Callable[[Funnel, int], None] | None = None,
) -> Iterator[tuple[Engine, list[Result]]]:
    """The results that end with each pane, while their engine is at that pane.

    For a monitor that goes on in a daemon, `save` is told of each delivery's rows.
    """
    name, newest = funnel.monitor.name, dict.fromkeys(sources, LONG_AGO)
    lacking: list[int] = []
    open_file = partial(backend.file, name)
    deliveries = replay_files(funnel.monitor, sources, now_ms(), progress, open_file)
    for delivery in backend.ahead(deliveries):
        newest = delivery.newest
        if save:  # Kafka may have more for any pane that either file ends in
            delivery.watermarks = Watermarks.at(min(delivery.watermarks.least, *newest.values()))
        for engine, results in funnel.receive(delivery):
            lacking += [one.end for one in results if Incomplete.LABELS_MISSING in one.incomplete]
            yield engine, results
        if save:
            save(funnel, sum(len(events) for _, events in delivery.events))
    for engine in funnel.engines:
        engine.known_until = newest
    if lacking:
        log.warning(
            "%s: labels are missing from %d windows, which end from %s to %s and are incomplete",
            *(name, len(lacking), format_time(min(lacking)), format_time(max(lacking))),
        )


def account(funnel: Funnel, sources: Mapping[Stream, Source], *, goes_on: bool = False) -> None:
    """Say what became of the records. Unless the monitor `goes_on` in a daemon, this uses it up."""
    name, fates, recent = funnel.monitor.name, funnel.fates, funnel.pending
    if Stream.LABELS in sources and not goes_on:
        # A label that still waits is too recent only if its impression is among the last.
        for engine in funnel.counting:
            while (pane := engine.rows.status.next_pane) is not None:
                engine.rows.seal(pane, engine.between_parts)
            engine.rows.skip_to(FAR_AHEAD)
        for (stream, outcome), count in (funnel.fates - fates).items():
            if stream is not Stream.IMPRESSIONS and outcome is not Outcome.ACCEPTED:
                fates[stream, outcome] += count
                recent[stream] -= count
    for stream in sources:
        counts = {str(outcome): fates[stream, outcome] for outcome in Outcome}
        counts["too recent to be sealed"] = recent[stream]
        said = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
        log.info("%s, %s: %s", name, stream, said or "none")
    orphans, found = (funnel.fates[Stream.LABELS, of] for of in (Outcome.ORPHAN, Outcome.ACCEPTED))
    if orphans > found:
        log.warning(
            "%s: %.0f%% of the labels find no impression within `wait` (%s): they come later, or "
            "have other ids. `aucmon check` shows which",
            *(name, 100 * orphans / (orphans + found), format_duration(funnel.monitor.wait)),
        )
    if not fates[Stream.IMPRESSIONS, Outcome.ACCEPTED] and not funnel.horizons[0].latest:
        if not recent[Stream.IMPRESSIONS]:
            raise UserError(f"{sources[Stream.IMPRESSIONS].name}: no row counts for {name!r}")
        log.warning("%s: no window: the files span less than a step and the wait", name)
