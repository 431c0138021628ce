"""Work on messages that holds the GIL, done by a helper process while its thread waits.

multiprocessing's pools would run the caller's main module again, copy the messages through a pipe
at the speed of the work itself, and outlive a killed daemon.
"""

import logging
import mmap
import os
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Sequence
from multiprocessing import Pipe
from pathlib import Path

import numpy as np

from monitor.decode.batch import MAX_MESSAGE_BYTES
from monitor.decode.messages import Messages

log = logging.getLogger(__name__)

Job = Callable[[Sequence[memoryview]], list[bytes]]  # it must pickle, and import little

LEAST_BYTES = 2 << 20  # less is done sooner than a process starts
_PIECE_BYTES = 4 << 20  # handed over at a time, so that it stays in the cache
_SHARED_BYTES = _PIECE_BYTES + MAX_MESSAGE_BYTES
_PAUSE_SECONDS = 600

_idle: list["_Helper"] = []  # there come to be as many as there are threads that need one
_none_until = 0.0  # after a new helper has failed, since the next would too


def offloaded(job: Job, messages: Messages) -> Messages:
    """What the job makes of each message. If a helper fails, the job is done here."""
    global _none_until
    if messages.lengths.sum() >= LEAST_BYTES and _can_have_helpers():
        known = _take_an_idle_one()
        try:
            helper = known or _Helper()
            made = helper.do(job, messages)
        except (OSError, EOFError) as error:
            if not known:
                _none_until = time.monotonic() + _PAUSE_SECONDS
            fate = "was lost" if known else "did not start"
            log.warning("a process that helps to decode %s (%r); no record is lost", fate, error)
        else:
            _idle.append(helper)
            return made
    return Messages.of(job(list(messages)))


def _can_have_helpers() -> bool:
    """Where Python is embedded or frozen, `sys.executable` is some other program, or nothing."""
    is_python = Path(sys.executable or "").name.startswith("python")
    return is_python and hasattr(os, "memfd_create") and time.monotonic() >= _none_until


def _take_an_idle_one() -> "_Helper | None":
    try:
        return _idle.pop()
    except IndexError:
        return None


class _Helper:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs, os.fdopen(os.memfd_create("aucmon"), "r+b") as memory:
            memory.truncate(_SHARED_BYTES)
            self._shared = np.frombuffer(mmap.mmap(memory.fileno(), 0), np.uint8)
            handed = theirs.fileno(), memory.fileno()
            folders = [of for of in sys.path if isinstance(of, str)]  # import ignores the others
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "monitor.decode.helper", *map(str, handed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=handed,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
                start_new_session=True,  # Ctrl-C is for its parent
            )
        weakref.finalize(self, _stop, process)

    def do(self, job: Job, messages: Messages) -> Messages:
        lengths, texts = bytearray(), bytearray()
        for rows in messages.pieces(_PIECE_BYTES):
            packed = messages.take(rows).packed(into=self._shared)
            self._connection.send((job, packed.ends.tolist()))
            lengths += self._connection.recv_bytes()
            texts += self._connection.recv_bytes()
        return Messages.end_to_end(texts, np.frombuffer(lengths, np.int64))


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


os.register_at_fork(after_in_child=_idle.clear)  # a helper answers one process
