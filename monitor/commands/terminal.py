"""What commands write to standard error: logs, and a progress bar where that is a terminal."""

import contextlib
import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from monitor.errors import printable
from monitor.times import format_time


class _ToStandardError(logging.Handler):
    """A record is one line, whatever text it quotes."""

    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def emit(self, record: logging.LogRecord) -> None:
        time, message = format_time(round(record.created * 1000)), self.format(record)
        if self._style == "json":
            line = json.dumps({"time": time, "level": record.levelname.lower(), "message": message})
        else:
            line = f"{time} {record.levelname} {printable(message)}"
        # Looked up each time, as a progress bar replaces the stream while it shows.
        with contextlib.suppress(OSError):  # the log may be on the disk that has filled up
            print(line, file=sys.stderr, flush=True)


def start_logging(style: str = "plain") -> None:
    logging.basicConfig(handlers=[_ToStandardError(style)], format="%(message)s", force=True)
    logging.getLogger("monitor").setLevel(logging.INFO)


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(name), total=1)
        yield lambda done: bar.update(task, completed=done)
