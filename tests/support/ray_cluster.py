"""Ray, kept off the network. As a program, this is a cluster of two nodes until its input ends."""

import ctypes
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from monitor.cluster.ray_connection import private_settings, without_dashboard
from tests.support.programs import give_up, program

_NEW_NETWORK = 0x40000000


@contextmanager
def loopback_only():
    """What `unshare -n` does, for this thread and all that it starts."""
    libc, ip = ctypes.CDLL(None, use_errno=True), program("ip")
    with Path("/proc/thread-self/ns/net").open() as before:
        if libc.unshare(_NEW_NETWORK):
            give_up(f"Ray needs a network namespace of its own: {os.strerror(ctypes.get_errno())}")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            libc.setns(before.fileno(), _NEW_NETWORK)


def attempts_to_leave():
    """The packets and connections, so far, for which this namespace had no route."""
    lines = Path("/proc/thread-self/net/snmp").read_text().splitlines()
    return int(dict(zip(lines[0].split(), lines[1].split(), strict=True))["OutNoRoutes"])


def processes():
    """The command line of each that is in this namespace, by id."""
    ours, found = Path("/proc/thread-self/ns/net").readlink(), {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "ns/net").readlink() == ours:
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
        except OSError:
            continue
    return found


def workers():
    """Their ids, oldest first."""
    return sorted(
        pid for pid, command in processes().items() if command.startswith("ray::ShardActor")
    )


@contextmanager
def two_nodes(cpus=3):
    """Within `loopback_only`. Gives the head's address, and sets what joining it needs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, root = [sys.executable, "-m", __name__, str(cpus)], Path(__file__).parents[2]
    with (
        tempfile.TemporaryDirectory(prefix="aucmon-") as folder,
        patch.dict(os.environ, private_settings(folder)),
        subprocess.Popen(command, cwd=root, **pipes) as nodes,
    ):
        address = nodes.stdout.readline().strip()
        assert address
        yield address


def _serve(cpus):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        with without_dashboard():
            for _ in range(2):
                cluster.add_node(num_cpus=cpus, include_dashboard=False)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this needs a network namespace that has only loopback")
    _serve(int(sys.argv[1]))
