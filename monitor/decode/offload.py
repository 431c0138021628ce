"""Work on messages that holds the GIL, done by a helper process while its thread waits.

multiprocessing's pools would run the caller's main module again, copy the messages through a pipe
at the speed of the work itself, and outlive a killed daemon.
"""

import logging
import mmap
import os
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from multiprocessing import Pipe

import numpy as np

from monitor.decode.batch import MAX_MESSAGE_BYTES
from monitor.decode.messages import Messages

log = logging.getLogger(__name__)

Job = Callable[[Sequence[memoryview]], list[bytes]]  # it must pickle, and import little

LEAST_BYTES = 2 << 20  # less is done sooner than a process starts
_PIECE_BYTES = 4 << 20  # handed over at a time, so that it stays in the cache
_SHARED_BYTES = _PIECE_BYTES + MAX_MESSAGE_BYTES

_idle: list["_Helper"] = []  # there come to be as many as there are threads that need one


def offloaded(job: Job, messages: Messages) -> Messages:
    """What the job makes of each message. If a helper fails, the job is done here."""
    if messages.lengths.sum() >= LEAST_BYTES and hasattr(os, "memfd_create"):
        try:
            helper = _take_a_helper()
            made = helper.do(job, messages)
        except (OSError, EOFError) as error:
            log.warning("a process that helps to decode was lost (%r); no record is", error)
        else:
            _idle.append(helper)
            return made
    return Messages.of(job(list(messages)))


def _take_a_helper() -> "_Helper":
    try:
        return _idle.pop()
    except IndexError:
        return _Helper()


class _Helper:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs, os.fdopen(os.memfd_create("aucmon"), "r+b") as memory:
            memory.truncate(_SHARED_BYTES)
            self._shared = np.frombuffer(mmap.mmap(memory.fileno(), 0), np.uint8)
            handed = theirs.fileno(), memory.fileno()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "monitor.decode.helper", *map(str, handed)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=handed,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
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
