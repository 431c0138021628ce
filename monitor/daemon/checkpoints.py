"""Writing checkpoints beside the engines' work."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from monitor.engine.snapshot import CheckpointStatus
from monitor.sources.feed import Feed
from monitor.state.directory import Checkpoint, StateDirectory
from monitor.state.saved import Saved
from monitor.times import now_ms

log = logging.getLogger(__name__)


class Checkpointer:
    """One is written at a time. `unsaved_rows` have come into memory since the last one.

    `write_first` writes whatever must be on disk before a checkpoint is.
    """

    def __init__(
        self, directory: StateDirectory, write_first: Callable[[], None] | None = None
    ) -> None:
        self._directory, self._write_first = directory, write_first
        self._feed: Feed | None = None
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[bool] | None = None
        self._committing = threading.Thread()
        self._rows_being_saved = 0
        self.unsaved_rows = 0
        self.started_at = time.monotonic()
        self.status = CheckpointStatus()

    @property
    def is_busy(self) -> bool:
        if self._writing and self._writing.done():
            self.wait()
        return self._writing is not None

    def start(self, save: Callable[[], Saved]) -> None:
        """`save` is called once the one before is written, as shards write their blocks in it."""
        self.wait()
        self.started_at, self._rows_being_saved = time.monotonic(), self.unsaved_rows
        try:
            state = save()
        except OSError as error:
            self._fail(error)
            return
        self._writing = self._writer.submit(
            self._write, self._directory.freeze(state), state.cursor
        )

    def stash(self, save: Callable[[], Saved]) -> None:
        """A disk that fails here is reported by the next checkpoint."""
        if self.wait():
            with contextlib.suppress(OSError):
                self._directory.stash(self._directory.freeze(save()))

    def wait(self) -> bool:
        """Until the one being written is done. Whether the newest is on disk."""
        if self._writing and self._writing.result():
            self.unsaved_rows -= self._rows_being_saved
        self._writing = None
        return not self.status.failing

    def _fail(self, error: OSError) -> None:
        if not self.status.failing:
            path, why = self._directory.path, error.strerror
            log.error("no checkpoint can be written to %s: %s; keeping the last one", path, why)
        self.status = replace(self.status, failing=True, failures=self.status.failures + 1)

    def _write(self, checkpoint: Checkpoint, cursor: bytes) -> bool:
        try:
            if self._write_first:
                self._write_first()
            self._directory.write(checkpoint)
        except OSError as error:
            self._fail(error)
            return False
        if self.status.failing:
            log.info("checkpoints are being written again")
        seconds = time.monotonic() - self.started_at
        self.status = CheckpointStatus(
            now_ms(), seconds, self._directory.bytes, self.status.failures
        )
        if self._feed and not self._committing.is_alive():
            commit = self._feed.commit
            self._committing = threading.Thread(target=commit, args=[cursor], daemon=True)
            self._committing.start()
        return True

    def commit_to(self, feed: Feed) -> None:
        """From now on. The feed is closed when another replaces it, or at the end."""
        self.wait()
        self._close_feed()
        self._feed, self._committing = feed, threading.Thread()

    def close(self) -> None:
        self._writer.shutdown()
        self._close_feed()

    def _close_feed(self) -> None:
        if self._committing.is_alive():
            self._committing.join(timeout=2)
        if self._feed and not self._committing.is_alive():
            self._feed.close()
