"""Settings of the whole process, which only a command may make: a library must not."""

import atexit
import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Call it before NumPy is imported."""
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
