"""The state that `replay --save-state` leaves for the daemon."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.engine.funnel import Funnel
from monitor.errors import UserError, explained
from monitor.state import engines
from monitor.state.directory import StateDirectory
from monitor.state.saved import Saved

CHECKPOINT_ROWS = 4_000_000


class Draft:
    """Writes checkpoints during a replay, so that the rows read so far can leave memory."""

    def __init__(self, directory: StateDirectory) -> None:
        self.directory = directory
        self._saved, self._unsaved_rows = Saved(), 0

    def note(self, funnel: Funnel, rows: int) -> None:
        self._unsaved_rows += rows
        if self._unsaved_rows >= CHECKPOINT_ROWS:
            self.write(funnel)

    def write(self, funnel: Funnel) -> None:
        with explained(self.directory.path):
            self._saved.monitors |= {one.monitor.key: engines.save(one) for one in funnel.engines}
            self.directory.write(self.directory.freeze(self._saved))
        self._unsaved_rows = 0


@contextmanager
def drafted_state(path: Path) -> Iterator[Draft]:
    """A draft is written in a subfolder that no daemon reads. On success it moves to `path`."""
    folder = path / "unfinished-replay"
    with closing(StateDirectory(path)) as final:
        if final.has_state:
            raise UserError(f"{path} already holds state; name an empty directory")
        shutil.rmtree(folder, ignore_errors=True)  # that of a replay that was killed
        try:
            with closing(StateDirectory(folder)) as draft:
                yield Draft(draft)
                with explained(path):
                    draft.move_into(final)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
