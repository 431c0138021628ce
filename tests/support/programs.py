"""Running aucmon and other programs as a user would."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from monitor.commands.cli import main

AUCMON = [sys.executable, "-m", "monitor"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(*names):
    """The path of the first that is installed. Without one the test skips, or in CI fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    return give_up(f"{names[0]} is not installed")


def give_up(reason):
    """Skip the test, or in CI fail it."""
    return (pytest.fail if os.environ.get("AUCMON_TEST_NO_SKIPS") else pytest.skip)(reason)


def aucmon(*words, **options):
    command = [*AUCMON, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def in_process(*words, cwd="."):
    """As `aucmon`, without the seconds that a new process spends on imports and kernels."""
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        chdir(cwd),
        redirect_stdout(streams[0]),
        redirect_stderr(streams[1]),
        pytest.raises(SystemExit) as stopped,
    ):
        main(list(map(str, words)))
    printed = [stream.buffer.getvalue().decode() for stream in streams]
    return subprocess.CompletedProcess(words, stopped.value.code, *printed)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url):
    with _DIRECT.open(url, timeout=10) as reply:
        return reply.read().decode()


def eventually(probe, seconds=120):
    """The first true value of `probe`, which may fail to connect meanwhile."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except OSError as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"still {last!r} after {seconds} s")


@contextmanager
def running(command, log):
    with log.open("a") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Daemon:
    """`aucmon run` in a process of its own. Enter it again to restart it."""

    def __init__(self, folder, config, quiet=False, options=(), command=AUCMON):
        self._quiet, self.options, self._command = quiet, options, command
        self.address = f"127.0.0.1:{free_port()}"
        self.config_path, self.log_path = folder / "aucmon.yaml", folder / "aucmon.log"
        self._defaults = {"listen": self.address, "state": {"directory": str(folder / "state")}}
        self.configure(config)

    def configure(self, config):
        self.config_path.write_text(yaml.safe_dump(self._defaults | config))

    def __enter__(self):
        self._running = running(
            [*self._command, "run", "--config", self.config_path, *self.options], self.log_path
        )
        self.process = self._running.__enter__()
        return self

    def __exit__(self, *error):
        if not self._quiet:
            print(self.log)
        self._running.__exit__(*error)

    @property
    def log(self):
        return self.log_path.read_text()

    def get(self, path):
        assert self.process.poll() is None, self.log
        return get(f"http://{self.address}{path}")

    def results(self):
        return json.loads(self.get("/api/results"))

    def results_ending(self, end):
        """Waits for the windows that end at this ISO time."""
        return eventually(lambda: [result for result in self.results() if result["end"] == end])

    def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None
