import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from monitor.decode import offload
from monitor.decode.batch import MAX_MESSAGE_BYTES
from monitor.decode.json import JsonDecoder
from monitor.decode.messages import Messages
from monitor.decode.narrow import Shape, narrowed
from monitor.decode.offload import offloaded
from monitor.decode.reasons import Reason
from tests.decode.test_json import DAMAGED, FLAT, UNUSUAL, read, widened

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="helpers need memfd_create")

CUT = partial(narrowed, Shape((("n", Shape()),)))


def wide(numbers, size=3000):
    return Messages.of([json.dumps({"unused": "x" * size, "n": n}).encode() for n in numbers])


def numbers_in(messages):
    return [json.loads(bytes(one))["n"] for one in messages]


def helpers_of(pid):
    children = (file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    commands = {of: Path(f"/proc/{of}/cmdline").read_text() for of in " ".join(children).split()}
    return [int(of) for of, command in commands.items() if "monitor.decode.helper" in command]


@pytest.fixture(autouse=True)
def no_helpers_yet(monkeypatch):
    monkeypatch.setattr(offload, "_none_until", 0.0)
    offload._idle.clear()


def test_a_large_batch_is_cut_by_one_helper_and_a_small_one_by_none():
    assert numbers_in(offloaded(CUT, wide(range(10)))) == [*range(10)]
    assert helpers_of(os.getpid()) == []
    for _ in range(2):
        assert numbers_in(offloaded(CUT, wide(range(5000)))) == [*range(5000)]
    assert len(helpers_of(os.getpid())) == 1


def test_messages_of_the_largest_size_fit_among_others():
    largest = b'{"n": -1, "pad": "%s"}' % (b"x" * (MAX_MESSAGE_BYTES - 20))
    assert len(largest) == MAX_MESSAGE_BYTES
    batch = [*map(bytes, wide(range(1380))), largest, largest, *map(bytes, wide(range(1500)))]
    assert numbers_in(offloaded(CUT, Messages.of(batch))) == [*range(1380), -1, -1, *range(1500)]


def test_threads_that_decode_at_once_get_their_own_rows():
    decoder, batches = JsonDecoder(FLAT), [range(at, at + 1000) for at in range(0, 12_000, 1000)]
    with ThreadPoolExecutor(3) as pool:
        tables = pool.map(lambda numbers: decoder.decode(wide(numbers)).table, batches)
        assert pl.concat(tables)["n"].to_list() == [str(n) for n in range(12_000)]
    assert 1 <= len(helpers_of(os.getpid())) <= 3


def test_a_message_has_the_same_fate_in_a_helper(monkeypatch):
    monkeypatch.setattr(offload, "LEAST_BYTES", 0)
    fates = dict.fromkeys(DAMAGED, Reason.NOT_JSON) | UNUSUAL
    batch = [one for message in fates for one in (widened(message), widened(b'{"n": 0}'))]
    assert read(batch) == [one for fate in fates.values() for one in (fate, "0")]
    assert helpers_of(os.getpid())


def test_a_helper_that_is_killed_costs_no_message_and_is_replaced(caplog):
    offloaded(CUT, wide(range(1000)))
    [first] = helpers_of(os.getpid())
    os.kill(first, signal.SIGKILL)
    for _ in range(2):
        assert numbers_in(offloaded(CUT, wide(range(1000)))) == [*range(1000)]
    assert caplog.text.count("was lost") == 1
    [second] = helpers_of(os.getpid())
    assert second != first


def test_a_helper_ends_when_its_parent_is_killed_and_runs_nothing_from_the_folder(tmp_path):
    (tmp_path / "mmap.py").write_text("raise SystemExit")
    script = "from tests.decode.test_offload import *; offloaded(CUT, wide(range(1000))); input(1)"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path.cwd())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as parent:
        assert parent.stdout.read(1) == b"1"
        [helper] = helpers_of(parent.pid)
        assert "numpy" not in Path(f"/proc/{helper}/maps").read_text()
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the helper held standard error open


def test_a_helper_that_cannot_start_is_tried_once_in_a_while(monkeypatch, caplog, tmp_path):
    with monkeypatch.context() as broken:
        broken.setattr(sys, "executable", str(tmp_path / "python"))
        for _ in range(3):
            assert numbers_in(offloaded(CUT, wide(range(1000)))) == [*range(1000)]
    assert len(caplog.records) == 1
    later = time.monotonic() + 3600
    monkeypatch.setattr(offload, "time", SimpleNamespace(monotonic=lambda: later))
    offloaded(CUT, wide(range(1000)))
    assert helpers_of(os.getpid())


def test_a_helper_works_on_when_the_whole_service_is_told_to_stop(caplog):
    offloaded(CUT, wide(range(1000)))
    [helper] = helpers_of(os.getpid())
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        os.kill(helper, number)
    offloaded(CUT, wide(range(1000)))
    assert (helpers_of(os.getpid()), caplog.records) == ([helper], [])


def test_a_path_object_in_the_programs_search_path_is_passed_over(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert numbers_in(offloaded(CUT, wide(range(1000)))) == [*range(1000)]
    assert helpers_of(os.getpid())


@pytest.mark.parametrize("name", [None, "uwsgi"])
def test_a_program_that_embeds_python_is_not_run_again(monkeypatch, tmp_path, name):
    (host := tmp_path / "uwsgi").write_text('#!/bin/sh\n: > "$0.ran"')
    host.chmod(0o700)
    monkeypatch.setattr(sys, "executable", name and str(host))
    assert numbers_in(offloaded(CUT, wide(range(1000)))) == [*range(1000)]
    assert list(tmp_path.iterdir()) == [host]
