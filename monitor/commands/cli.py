"""Runs a command. Its module is imported only then, so that --help is instant."""

import atexit
import ctypes
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

from monitor.commands.arguments import parser
from monitor.commands.terminal import start_logging
from monitor.errors import UserError, printable

BAD_INPUT = 2
INTERRUPTED = 130
# A command is the function of its name, in the module of its name or else in one of these.
_SHARED_MODULES = dict.fromkeys(("run", "accept", "link"), "operations")
_SHARED_MODULES |= dict.fromkeys(("evaluate", "compare", "explain"), "reports")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def main(words: Sequence[str] | None = None) -> None:
    arguments = parser().parse_args(words)
    start_logging()
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What programs read is UTF-8 in any locale. A table spells out what the terminal lacks.
        for_people = getattr(arguments, "format", "table") == "table"
        sys.stdout.reconfigure(encoding=None if for_people else "utf-8", errors="backslashreplace")
    try:
        module = _SHARED_MODULES.get(name := arguments.command, name)
        status = getattr(importlib.import_module(f"monitor.commands.{module}"), name)(arguments)
        sys.stdout.flush()
    except UserError as error:
        print(f"aucmon: {printable(str(error))}", file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:
        # The reader of our output has seen enough. Python would flush it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)


def tune_process() -> None:
    """Settings that a command may make, and a library must not. Call it before importing NumPy."""
    # Our matrices are tiny, and BLAS's idle threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # To find its plug-ins, pydantic reads the metadata of every package that is installed.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # The reader gives up the GIL at every socket read, and should not wait 5 ms to get it back.
    sys.setswitchinterval(0.001)
    # Importing makes many objects and no garbage, and data is columns, which are no cycles.
    gc.set_threshold(50_000)
    # Python would search every object for cycles as it exits, which takes a quarter of a second.
    atexit.register(gc.freeze)
    # Otherwise glibc returns each batch's buffers to the kernel, and faults them in for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 96 << 20)
        mallopt(_M_ARENA_MAX, 1)  # so that what one thread frees, another can use
