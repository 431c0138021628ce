"""The program of a helper process. It ends when the process that started it does."""

import mmap
import signal
import sys
from array import array
from contextlib import suppress
from multiprocessing.connection import Connection


def serve(connection: Connection, shared: memoryview) -> None:
    """A request is a job, and where its messages end in the `shared` memory."""
    with suppress(EOFError, ConnectionError):
        while True:
            job, ends = connection.recv()
            made = job(list(map(shared.__getitem__, map(slice, [0, *ends], ends))))
            connection.send_bytes(array("q", map(len, made)))
            connection.send_bytes(b"".join(made))


if __name__ == "__main__":
    # systemd signals every process of a service, and the daemon has yet to finish its work.
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    socket, memory = map(int, sys.argv[1:])
    serve(Connection(socket), memoryview(mmap.mmap(memory, 0)))
