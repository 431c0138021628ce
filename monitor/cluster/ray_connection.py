"""Joining a Ray cluster, or starting one that keeps to this machine."""

import logging
import os
import pkgutil
import re
import secrets
import signal
import socket
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from monitor.cluster.actors import Cluster, like_ctrl_c
from monitor.errors import UserError

log = logging.getLogger(__name__)

MOST_SHARDS = 1024
_LONGEST_WARNING = 600
_CONNECT_SECONDS = 10
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

# Ray reads these as it is imported, and its processes inherit them.
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_IGNORE_UNHANDLED_ERRORS": "1",
    "RAY_NUM_REDIS_GET_RETRIES": "1",
}


@contextmanager
def connect(address: str, shards: int) -> Iterator[Cluster]:
    """`address` is `local`, `auto`, or the head's HOST:PORT."""
    if not 1 <= shards <= MOST_SHARDS:
        raise UserError(f"--shards should be between 1 and {MOST_SHARDS}")
    if not find_spec("ray"):
        raise UserError("--cluster needs Ray: pip install '.[ray]' in the checkout")
    os.environ.update(_QUIET | os.environ)
    with ExitStack() as stack:
        # By default these end the process at once, and leave Ray's agents and files behind.
        ending = signal.SIGTERM, signal.SIGHUP
        unhandled = [number for number in ending if signal.getsignal(number) is signal.SIG_DFL]
        stack.enter_context(like_ctrl_c(unhandled))
        if address == "local":
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="aucmon-"))
            os.environ.update(private_settings(folder))
        # Whatever it is told, Ray prints its warnings to standard output, among the results.
        stack.enter_context(_replaced("ray._private.worker", "print_to_stdstream", _log_warning))
        if address == "local":
            _start(shards)
        else:
            _join(address)
        import ray

        from monitor.cluster.runtime import RayRuntime

        stack.callback(ray.shutdown)
        yield Cluster(RayRuntime(), shards)


@contextmanager
def without_dashboard() -> Iterator[None]:
    """Even with the dashboard and usage statistics off, Ray starts the dashboard's process, which
    asks the clouds' metadata addresses where it runs. No option prevents that.
    """
    with _replaced("ray._private.node:Node", "start_api_server", lambda *_, **__: None):
        yield


@contextmanager
def _replaced(owner_name: str, name: str, value: object) -> Iterator[None]:
    """Raises if this version of Ray has no such attribute."""
    owner = pkgutil.resolve_name(owner_name)
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def private_settings(folder: str) -> dict[str, str]:
    """The environment for a Ray that keeps to loopback, with its files in `folder`."""
    return {
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name, on any system: use loopback, and look for no outward address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # The token keeps the machine's other users from running code through Ray's ports.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": folder,
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }


def _start(shards: int) -> None:
    # CPUs are only a count for placement, which here has nothing to decide.
    with without_dashboard():
        _init("local", num_cpus=2 * shards + 2, num_gpus=0, include_dashboard=False)


def _join(address: str) -> None:
    if address != "auto":
        _knock(address)
    try:
        _init(address)
    except Exception as error:  # Ray raises many kinds, most with a page of advice
        raise UserError(f"--cluster {address}: {_explained(error)}") from None


def _knock(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    found = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise UserError(f"--cluster {address}: should be local, auto, or the head's HOST:PORT")
    try:
        with socket.create_connection((found[1], int(found[2])), _CONNECT_SECONDS) as head:
            head.sendall(_HTTP2_GREETING)
            answer = head.recv(4, socket.MSG_WAITALL)
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise UserError(f"--cluster {address}: cannot be reached: {why}") from None
    # gRPC answers with a frame of settings. Under TLS it hangs up, or sends an alert.
    if answer and answer[3:] != b"\x04" and answer[:1] != b"\x15":
        raise UserError(f"--cluster {address}: is not the port of a Ray head, by default 6379")


def _explained(error: Exception) -> str:
    text = str(error).strip() or type(error).__name__
    return " ".join(text.split()) if text.startswith("Version mismatch") else text.splitlines()[0]


def _log_warning(warning: dict[str, Any], ignore_prefix: bool) -> None:
    for text in warning["lines"]:
        log.warning("Ray: %s", textwrap.shorten(text, _LONGEST_WARNING))


def _init(address: str, **options: Any) -> None:
    import ray

    ours = signal.getsignal(signal.SIGTERM)
    ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
    signal.signal(signal.SIGTERM, ours)  # Ray's would exit without a checkpoint
