"""`aucmon replay`."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

import msgspec

from monitor.backend import Backend
from monitor.columns.fates import Stream
from monitor.commands.inputs import backend_of, datasets_of
from monitor.commands.terminal import progress_bar
from monitor.config.file import load_config
from monitor.config.monitors import Monitor
from monitor.engine.engine import Engine
from monitor.engine.funnel import Funnel
from monitor.engine.results import Result
from monitor.engine.snapshot import MonitorSnapshot, Releases
from monitor.errors import UserError
from monitor.export.replay_text import episode_list, gate_list
from monitor.export.tables import HEADLINE, cell, line
from monitor.export.tidy import ResultsFile, write_episodes
from monitor.measures.catalog import MEASURES
from monitor.measures.measured import Document
from monitor.page.document import check_destination, write_page
from monitor.page.recording import Recording, replay_contents
from monitor.replaying.run import account, prepared, replayed
from monitor.sources.files.chunks import Source
from monitor.times import FAR_AHEAD, format_time

_NAMES = {"end": 20, "monitor": 10, "model": 10, "window": 6}
_WIDTHS = {key: 16 if key == "auc_ci" else max(6, len(key)) for key in HEADLINE}


def replay(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    monitors = [config.monitor(arguments.monitor)] if arguments.monitor else config.monitors
    sources = datasets_of(arguments)
    inputs = [path for source in sources.values() for path in source.paths]
    outputs = {
        key: path for key in ("html", "results", "episodes") if (path := vars(arguments)[key])
    }
    for key, path in outputs.items():
        check_destination(path, [arguments.config, *inputs], f"--{key}")
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise UserError("--html, --results and --episodes each need a file of their own")
    ready = prepared(monitors, sources)
    with backend_of(arguments) as backend:
        backend.run_job(partial(_replay_all, monitors, ready, arguments, backend))
    return 0


def _replay_all(
    monitors: list[Monitor],
    sources: Mapping[Stream, Source],
    arguments: Namespace,
    backend: Backend,
) -> None:
    output, draft = _Output(arguments), None
    with ExitStack() as stack:
        if arguments.save_state:
            from monitor.commands.replay_state import drafted_state

            draft = stack.enter_context(drafted_state(arguments.save_state))
        for monitor in monitors:
            backend.release()  # the monitor before is done
            folder, save = (draft.directory.folder, draft.note) if draft else (None, None)
            funnel = Funnel(monitor, backend.row_stores(monitor, folder))
            output.begin(funnel)
            with progress_bar(monitor.name) as progress:
                for engine, results in replayed(funnel, backend, sources, progress, save):
                    output.add(engine, results)
            output.keep_page(funnel)
            account(funnel, sources, goes_on=bool(draft))
            output.end(funnel)
            if draft:
                draft.write(funnel)
    output.close(sources[Stream.IMPRESSIONS].name)


class _Output:
    """What is printed, and the files that were asked for. Monitors come one after another."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments, self._format = arguments, arguments.format
        self._results = ResultsFile(arguments.results) if arguments.results else None
        self._episodes: list[Document] = []
        self._pages: list[Document] = []
        self._backfill = None
        if self._format == "openmetrics":
            from monitor.export.backfill import Backfill  # only this needs Prometheus's client

            self._backfill = Backfill({"job": arguments.job, "instance": arguments.instance})

    def begin(self, funnel: Funnel) -> None:
        self._table = _Table(with_wait=len(funnel.horizons) > 1)
        self._recordings = {one: Recording(one) for one in funnel.horizons if self._arguments.html}
        for engine in funnel.engines if self._arguments.episodes else ():
            engine.most_episodes = FAR_AHEAD

    def add(self, engine: Engine, results: list[Result]) -> None:
        for result in results:
            if self._format == "table":
                self._table.print(result)
            elif self._format == "json":
                print(msgspec.json.encode(result.json).decode())
        if self._backfill and results:
            self._backfill.add(MonitorSnapshot.of(engine, 0, {}))
        if self._results:
            self._results.add(results)
        if recording := self._recordings.get(engine):
            recording.note(results)

    def keep_page(self, funnel: Funnel) -> None:
        """Call it before `account`, which uses the engines up."""
        if self._recordings:
            from monitor.replaying.evidence import evidence

            snapshots = MonitorSnapshot.of_funnel(funnel, 0, {}).horizons
            for recording, one in zip(self._recordings.values(), snapshots, strict=True):
                self._pages.append(recording.contents(one) | {"evidence": evidence(one)})

    def end(self, funnel: Funnel) -> None:
        name, episodes = funnel.monitor.name, funnel.episodes()
        self._episodes += [episode.record(name) for episode in episodes]
        # What a program reads is results alone.
        text = episode_list(name, episodes, with_wait=len(funnel.horizons) > 1)
        text += gate_list([Releases.of(engine) for engine in funnel.horizons])
        print(text, file=None if self._format == "table" else sys.stderr)

    def close(self, title: str) -> None:
        if self._results:
            self._results.close()
        if self._arguments.episodes:
            write_episodes(self._episodes, self._arguments.episodes)
        if self._arguments.html:
            write_page(self._arguments.html, replay_contents(title, self._pages))
        if self._backfill:
            sys.stdout.writelines(self._backfill.pieces())


class _Table:
    """A line for each window, printed as it comes."""

    def __init__(self, *, with_wait: bool) -> None:
        self._names = _NAMES | ({"wait": 4} if with_wait else {})
        self._header: list[str] | None = [*self._names, *_WIDTHS]

    def print(self, result: Result) -> None:
        widths = [*self._names.values(), *_WIDTHS.values()]
        if self._header:
            print(line(self._header, widths, names=len(self._names)))
            self._header = None
        values: list[object] = [
            format_time(result.end),
            result.monitor,
            result.model,
            result.window,
            *filter(None, [result.horizon]),
        ]
        values += [result.measures.column(MEASURES[key])[0] for key in _WIDTHS]
        notes = [] if result.complete else [f"incomplete ({', '.join(result.incomplete)})"]
        notes += dict.fromkeys(alert.finding.kind for alert in result.alerts)
        print(line([*map(cell, values)], widths, names=len(self._names)), *notes, sep="  ")
