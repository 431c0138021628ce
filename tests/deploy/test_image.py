"""The image's own scripts, laid out and run as the Dockerfile does, but without a container."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml

from monitor.demo.traffic import Traffic
from tests.deploy.stack import DEPLOY
from tests.support.engines import START, feed_section
from tests.support.programs import eventually, free_port, get, running


@pytest.fixture
def image(tmp_path, monkeypatch):
    cpu = re.search(r"NUMBA_CPU_NAME=(\S+)", (DEPLOY / "Dockerfile").read_text())[1]
    monkeypatch.setenv("NUMBA_CPU_NAME", cpu)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return shutil.copytree(DEPLOY / "docker", tmp_path / "image")


def test_no_command_compiles_anything_after_the_install_step(image, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(image / "kernels"))
    subprocess.run(["aucmon", "compile"], check=True)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "tmp/kernels"))
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    address, log = f"127.0.0.1:{free_port()}", tmp_path / "demo.log"
    with running([image / "entrypoint", "demo", "--listen", address], log) as process:
        eventually(lambda: "aucmon_auc_baseline{" in get(f"http://{address}/metrics"))
        process.terminate()
        assert process.wait(60) == 0
    assert f"data loaded from '{tmp_path}/tmp/kernels/" in log.read_text()
    assert not re.findall("data saved.*", log.read_text())

    monkeypatch.chdir(tmp_path)
    shown, clicks = Traffic(1, 10_000).generate(START, 60)
    shown = shown.with_columns(label=pl.col("impression_id").is_in(clicks[:, 0].implode()))
    shown.write_parquet("shown.parquet")
    shown.head(5000).write_csv("shown.csv")
    shown.head(50_000).write_ndjson("shown.jsonl")
    clicks.write_csv("clicks.csv")
    section = feed_section(segments=["country", "request_id"])  # few values, and many
    Path("aucmon.yaml").write_text(yaml.safe_dump({"monitors": [section]}))
    for words in (
        "replay --config aucmon.yaml --impressions shown.jsonl --labels clicks.csv",
        "replay --config aucmon.yaml --impressions shown.parquet --labels clicks.csv",
        "evaluate shown.parquet --user user_id --request request_id --segment country",
        "evaluate shown.csv --html page.html",
    ):
        printed = subprocess.check_output(["aucmon", *words.split()], text=True)
        assert "data loaded" in printed and not re.findall("data saved.*", printed), words


def test_without_a_writable_cache_the_error_says_what_to_mount(image, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(image / "entrypoint/kernels"))
    done = subprocess.run([image / "entrypoint", "--help"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1 and "mount a tmpfs on /tmp" in done.stderr


@pytest.mark.parametrize(("extras", "expected"), [("", "demo"), ("avro", "demo,avro")])
def test_the_extras_may_be_empty(extras, expected):
    word = re.search(r'"/source\[.*\]"', (DEPLOY / "Dockerfile").read_text())[0]
    said = subprocess.check_output(["/bin/sh", "-c", f"echo {word}"], env={"EXTRAS": extras})
    assert said.decode() == f"/source[{expected}]\n"


def test_a_login_shell_finds_the_images_programs(tmp_path):
    """This machine's /etc/profile stands in for the image's, which is Debian's."""
    step = re.search(r"^RUN (.*/etc/profile.d/.*)", (DEPLOY / "Dockerfile").read_text(), re.M)[1]
    script = "\n".join([step, Path("/etc/profile").read_text(), "command -v ray"])
    script = script.replace("/etc/profile.d", str(tmp_path)).replace("/opt/aucmon/venv", sys.prefix)
    found = subprocess.check_output(["/bin/bash", "-c", script], env={"PATH": "/usr/bin:/bin"})
    assert found.decode() == f"{sys.prefix}/bin/ray\n"
