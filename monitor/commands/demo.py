"""`aucmon demo`."""

import contextlib
import logging
import signal
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from pydantic import ValidationError
from rich.live import Live
from rich.text import Text

from monitor.config.file import Config, explain
from monitor.daemon.daemon import Daemon
from monitor.demo.broker import CLIENT_OPTIONS, MockBroker, Sender
from monitor.demo.player import play, screen
from monitor.demo.story import MONITOR, TOPICS, Scene
from monitor.errors import UserError
from monitor.times import HOUR

log = logging.getLogger(__name__)


def demo(arguments: Namespace) -> int:
    if not arguments.speed > 0:
        raise UserError("--speed should be above 0")
    stopping = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: stopping.set())
    if arguments.produce_to:
        _produce(arguments, stopping)
    else:
        with tempfile.TemporaryDirectory(prefix="aucmon-demo-") as state:
            _show(arguments, state, stopping)
    return 0


def _produce(arguments: Namespace, stopping: threading.Event) -> None:
    sender, last = Sender(arguments.produce_to), None

    def announce(scene: Scene) -> None:
        nonlocal last
        if scene.act is not last:
            log.info("now playing: %s", scene.act.title)
        last = scene.act

    partitions = {topic: sender.partitions(topic) for topic in TOPICS}
    play(sender, partitions, arguments.speed, stopping, announce)


def _show(arguments: Namespace, state: str, stopping: threading.Event) -> None:
    logging.getLogger("monitor").setLevel(logging.WARNING)
    broker = MockBroker(TOPICS)
    daemon = Daemon(lambda: _config(broker.address, arguments.listen, state))
    url, first_end = daemon.listener.url, None
    page = f"{url}/#token={daemon.listener.token}"
    print(f"Look at {page} or scrape {url}/metrics. Ctrl-C stops the demo.\n", flush=True)

    def has_room(scene: Scene) -> bool:
        """The mock broker keeps little, so stay within a few hours of the daemon."""
        nonlocal first_end
        first_end = first_end or scene.end
        published = max((result.end for result in daemon.snapshot.results), default=first_end)
        return scene.end - published < 4 * HOUR

    with ThreadPoolExecutor(1) as pool, _display() as display:
        running = pool.submit(daemon.run, stopping, threading.Event())
        running.add_done_callback(lambda _: stopping.set())

        def show(scene: Scene) -> None:
            display(screen(daemon.snapshot, scene), scene.end % HOUR == 0)

        try:
            play(Sender(broker.address), TOPICS, arguments.speed, stopping, show, has_room)
        finally:
            stopping.set()
    running.result()


def _config(broker: str, listen: str, state: str) -> Config:
    kafka = {"bootstrap_servers": broker, "start": "earliest", "options": CLIENT_OPTIONS}
    monitor = MONITOR | {"measures": {"worst_pairs": 10}}
    try:
        return Config.model_validate(
            {"kafka": kafka, "listen": listen, "state": {"directory": state}, "monitors": [monitor]}
        )
    except ValidationError as error:
        raise UserError(f"--{explain(error)}") from None


@contextlib.contextmanager
def _display() -> Iterator[Callable[[str, bool], None]]:
    """A terminal is redrawn in place. A pipe gets only the screens that are marked worth it."""
    if not sys.stdout.isatty():
        yield lambda text, worth_it: print(text, end="\n\n", flush=True) if worth_it else None
        return
    with Live(vertical_overflow="crop") as live:
        yield lambda text, _: live.update(Text(text))
