"""`aucmon run`, and the commands that reach that daemon through its state: `accept` and `link`."""

import atexit
import logging
import signal
import threading
from argparse import Namespace

from monitor.commands.inputs import backend_of
from monitor.commands.terminal import start_logging
from monitor.config.file import Config, load_config
from monitor.errors import UserError
from monitor.state.control import Accept, ask, read_token

log = logging.getLogger(__name__)

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run(arguments: Namespace) -> int:
    # Before the slow imports, so that a signal during start-up is taken in the same way.
    stopping, reloading = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    signal.signal(signal.SIGINT, lambda *_: stopping.set())
    signal.signal(signal.SIGHUP, lambda *_: reloading.set())
    # Python takes its handlers away before it has exited.
    atexit.register(signal.signal, signal.SIGHUP, signal.SIG_IGN)

    def load() -> Config:
        return load_config(arguments.config)

    start_logging(load().log_format)
    from monitor.daemon.daemon import Daemon

    with backend_of(arguments) as backend:
        if arguments.cluster and stopping.is_set():
            return 0  # rather than wait for workers
        daemon = Daemon(load, backend, reset_state=arguments.reset_state)
        saved = daemon.run(stopping, reloading)
    return 0 if saved else 1


def accept(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    if not arguments.monitor and len(config.monitors) > 1:
        names = ", ".join(monitor.name for monitor in config.monitors)
        raise UserError(f"--monitor is required, as the config has several: {names}")
    monitor = config.monitor(arguments.monitor) if arguments.monitor else config.monitors[0]
    directory = config.state.directory
    answer = ask(directory, Accept(monitor.name, arguments.model), arguments.timeout)
    if not answer:
        raise UserError(f"no daemon answered through {directory}: is one running with this config?")
    if not answer.done:
        raise UserError(answer.text)
    print(answer.text)
    return 0


def link(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    host, port = config.listen
    host, scheme = _LOOPBACK.get(host, host), "https" if config.web.tls else "http"
    own = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    page, directory = f"{(arguments.url or own).rstrip('/')}/", config.state.directory
    if config.web.auth:
        log.info("the page asks for the credentials in `web.auth`, and then shows rows and ids")
    elif token := read_token(directory):
        page += f"#token={token}"
    else:
        raise UserError(f"{directory} has no token yet: start the daemon with this config first")
    print(page)
    return 0
