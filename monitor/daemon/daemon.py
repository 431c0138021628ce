"""The daemon's loop."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from monitor.backend import Backend, LocalBackend
from monitor.columns.keys import KeyIndex
from monitor.config.file import Config
from monitor.daemon.checkpoints import Checkpointer
from monitor.daemon.details import Details
from monitor.daemon.memory import Budget
from monitor.daemon.pipeline import Pipeline
from monitor.daemon.routes import routes
from monitor.daemon.table_folder import Archive
from monitor.engine.results import Result
from monitor.engine.snapshot import Snapshot
from monitor.errors import UserError, did_you_mean
from monitor.export.http import Listener
from monitor.measures.measured import MeasureTable
from monitor.rows.row_store import RowsLost
from monitor.sources.live import check_feed, require_a_source
from monitor.state import control
from monitor.state.changes import refuse_new_meaning, settings_of
from monitor.state.control import Accept, Answer, token_of
from monitor.state.directory import StateDirectory
from monitor.state.folder import Damaged
from monitor.state.saved import Saved

log = logging.getLogger(__name__)

_STUCK_AFTER_SECONDS = 300
_IDLE_SECONDS = 0.5
# For each further engine. Tending looks at all, so after every pane it would cost their square.
_TENDING_SECONDS = 0.01
_RETRY_SECONDS = 5
_PAUSE_AFTER_A_LOSS_SECONDS = 1
_PATIENCE_SECONDS = 8


class Daemon:
    """It listens, and holds the state directory, from the moment it is made.

    When a row store loses rows, all start again from the last checkpoint. The listener stays up.
    """

    def __init__(
        self,
        load_config: Callable[[], Config],
        backend: Backend | None = None,
        *,
        reset_state: bool = False,
    ) -> None:
        self._backend = backend or LocalBackend()
        self._loss: RowsLost | None = None
        self.snapshot = Snapshot()
        self._details = Details()
        self._load_config, self._turned_at = load_config, time.monotonic()
        self._config = config = load_config()
        self._budget = Budget.of(config, self._backend)
        self._reload_failed = False
        require_a_source(config)
        with contextlib.ExitStack() as undo:
            self.listener = Listener(config.listen, config.web, routes(self))
            undo.callback(self.listener.close)
            self._directory = StateDirectory(config.state.directory)
            undo.callback(self._directory.close)
            self.listener.token = token_of(self._directory.path)
            if reset_state and self._directory.has_state:
                log.warning("the old state is set aside in %s", self._directory.set_aside())
            self._archive = archive = Archive(config.tables) if config.tables else None
            self._checkpoints = Checkpointer(self._directory, archive.flush if archive else None)
            undo.callback(self._checkpoints.close)
            self._pipeline = self._open_pipeline(None)
            self._closing = undo.pop_all()

    def is_turning(self) -> bool:
        return time.monotonic() - self._turned_at < _STUCK_AFTER_SECONDS

    def details(self, result: Result) -> MeasureTable | None:
        return self._details.of(result, _PATIENCE_SECONDS)

    def run(self, stopping: threading.Event, reloading: threading.Event) -> bool:
        """Until `stopping` is set. Returns whether the last checkpoint was written."""
        log.info("serving %s, with state in %s", self.listener.url, self._directory.path)
        with self._closing:
            try:
                self._minding_losses(self._start)
                while not stopping.is_set():
                    self._minding_losses(partial(self._step, stopping, reloading))
            except Damaged as problem:  # an engine is halfway through a pane, so nothing is saved
                raise UserError(f"{problem}; stopping, to restart from a checkpoint") from None
            finally:
                self._pipeline.reader.stop()
            return self._checkpoint_now()

    def _minding_losses(self, step: Callable[[], None]) -> None:
        try:
            step()
        except RowsLost as loss:
            log.error("%s; going back to the last checkpoint", loss)
            self._loss = loss

    def _step(self, stopping: threading.Event, reloading: threading.Event) -> None:
        if self._loss:
            if not stopping.wait(_PAUSE_AFTER_A_LOSS_SECONDS):
                self._restart(None)
                log.info("new workers have taken over")
        elif reloading.is_set():
            reloading.clear()
            self._reload()
        else:
            self._turn(stopping)

    def _open_pipeline(self, saved: Saved | None) -> Pipeline:
        """From `saved`, or else from the last checkpoint."""
        config, backend, directory = self._config, self._backend, self._directory
        saved = saved or directory.read(backend.check_blocks) or Saved()
        pipeline = Pipeline(config, saved, backend, directory.folder)
        self._keep_removed_monitors(saved, config)
        return pipeline

    def _restart(self, saved: Saved | None) -> None:
        self._pipeline.reader.stop()
        self._checkpoints.wait()
        self._backend.release()
        status, self._pipeline = self._pipeline.status, self._open_pipeline(saved)
        self._pipeline.status, self._loss = status, None
        self._start()

    def _share_out_memory(self) -> None:
        self._budget.share_out([engine.rows for engine in self._pipeline.engines.values()])

    def _start(self) -> None:
        self._publish()
        self._checkpoints.commit_to(self._pipeline.feed)
        self._pipeline.reader.start()
        KeyIndex(np.zeros(1, np.uint64))  # Numba starts up now, while the reader connects
        self._share_out_memory()
        for engine in self._pipeline.engines.values():
            engine.between_parts = self._between_parts
            engine.rows.load_windows()

    def _between_parts(self) -> None:
        self._turned_at = time.monotonic()
        self._checkpoints.stash(self._pipeline.save)

    def _turn(self, stopping: threading.Event) -> None:
        if self._is_out_of_room():
            stopping.wait(_IDLE_SECONDS)
        elif polled := self._pipeline.reader.next(_IDLE_SECONDS):
            for rows in self._pipeline.work_off(polled):
                if self._archive:
                    self._archive.add(self._pipeline.engines.values())
                self._checkpoints.unsaved_rows += -(-rows // self._backend.shards)
                pause = _TENDING_SECONDS * (len(self._pipeline.engines) - 1)
                if time.monotonic() - self._turned_at >= pause:
                    self._tend(publish=rows > 0)  # else the end of the turn is soon enough
                if stopping.is_set():
                    return
        self._details.compute_what_is_wanted(self._pipeline.engines)
        for path, request in control.take(self._directory.path):
            reply = self._accept(request)
            with contextlib.suppress(OSError):
                control.answer(path, reply)
        self._tend()

    def _tend(self, *, publish: bool = True) -> None:
        self._share_out_memory()
        if publish:
            self._publish()
        self._checkpoint_if_due()

    def _publish(self) -> None:
        self._turned_at = time.monotonic()
        self.snapshot = Snapshot(
            self._pipeline.snapshots(),
            self._pipeline.status,
            self._checkpoints.status,
            self._budget.limit,
            self._reload_failed,
            self._config.segment_series_limit,
        )

    def _checkpoint_if_due(self) -> None:
        checkpoints, held = self._checkpoints, self._pipeline.held_rows
        if min(checkpoints.unsaved_rows, held) > self._budget.unsaved_rows:
            checkpoints.wait()  # the disk is slower than the events
        if checkpoints.is_busy:
            return
        since, interval = (
            time.monotonic() - checkpoints.started_at,
            self._config.state.interval / 1000,
        )
        if checkpoints.status.failing:
            due = since >= min(interval, _RETRY_SECONDS)
        else:
            new, engines = checkpoints.unsaved_rows, len(self._pipeline.engines)
            due = since >= interval or self._budget.wants_a_checkpoint(new, held, engines)
        if due:
            checkpoints.start(self._pipeline.save)

    def _checkpoint_now(self) -> bool:
        """After a loss there is nothing whole to save."""
        if not self._loss:
            self._minding_losses(partial(self._checkpoints.start, self._pipeline.save))
        return self._checkpoints.wait() and not self._loss

    def _is_out_of_room(self) -> bool:
        """Without a disk, events stay in memory. Once that is full they are left in Kafka."""
        failing = self._checkpoints.status.failing
        return failing and self._budget.is_nearly_used(self._backend.resident_bytes())

    def _accept(self, request: Accept) -> Answer:
        funnel = self._pipeline.funnels.get(request.monitor)
        if not funnel:
            return Answer(False, f"the daemon runs no monitor named {request.monitor!r}")
        live = sorted({model for one in funnel.engines for model in one.rows.status.models})
        if request.model is not None and request.model not in live:
            hint = did_you_mean(request.model, live) or f"; it has {', '.join(live) or 'none yet'}"
            return Answer(False, f"{request.monitor} has no model {request.model!r}{hint}")
        for engine in funnel.engines:
            engine.accept(request.model)
        text = f"{request.monitor}: accepted for {request.model or 'every model'}"
        text += "; the baseline starts again from the windows since the change"
        log.info("%s", text)
        self._publish()
        saved = self._checkpoint_now()
        if self._loss:  # going back to the last checkpoint undoes it
            return Answer(False, f"{self._loss} before this was saved; ask again")
        return Answer(True, text if saved else f"{text}, but is not saved yet")

    def _reload(self) -> None:
        """The same way as a restart, but the listener stays up and nothing is read back."""
        try:
            config = self._load_config()
            _refuse_unsafe(self._config, config)
            self.listener.secure(config.web)
        except UserError as error:
            log.error("the running config stays: %s", error)
            self._reload_failed = True
            return
        self._pipeline.reader.stop()
        self._checkpoint_now()
        self._config, self._reload_failed = config, False
        self._budget = Budget.of(config, self._backend)
        saved = None
        with contextlib.suppress(OSError):  # shards that cannot write go back to the checkpoint
            saved = self._pipeline.save()
        self._restart(saved)
        log.info("the config has been reloaded")

    def _keep_removed_monitors(self, saved: Saved, config: Config) -> None:
        """A mistyped name must not cost a monitor its baselines."""
        names = {key.partition("\0")[0] for key in saved.monitors}
        if removed := names - {monitor.name for monitor in config.monitors}:
            gone = f"the config has no monitor {' or '.join(map(repr, sorted(removed)))} any more"
            try:
                log.warning("%s; the old state is kept in %s", gone, self._directory.copy_aside())
            except UserError as error:
                log.warning("%s, and its state is dropped: %s", gone, error)


def _refuse_unsafe(old: Config, new: Config) -> None:
    """Raises every UserError that starting with `new` would, while there is still a way back."""
    for key, same in (
        ("listen", new.listen == old.listen),
        ("state.directory", new.state.directory == old.state.directory),
        ("tables", new.tables == old.tables),
        ("log_format", new.log_format == old.log_format),
    ):
        if not same:
            raise UserError(f"{key} can change only with a restart")
    running = {monitor.name: settings_of(monitor) for monitor in old.monitors}
    for monitor in new.monitors:
        if monitor.name in running:
            refuse_new_meaning(monitor, running[monitor.name])
    check_feed(new)  # the files that it names may have changed though it has not
