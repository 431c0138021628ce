"""The Compose file, as Compose itself reads it. No container runs here."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from monitor.commands.arguments import parser
from monitor.demo.story import MONITOR, TOPICS
from tests.deploy.stack import DEPLOY
from tests.support.programs import in_process, program


@pytest.fixture(scope="module")
def services():
    command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", "config"]
    return json.loads(subprocess.check_output([*command, "--format", "json"]))["services"]


def mounted(service):
    binds = [one for one in service.get("volumes", []) if one["type"] == "bind"]
    return {one["target"]: Path(one["source"]) for one in binds}


def test_ports_are_on_loopback_and_every_mounted_file_exists(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert all(path.exists() for one in services.values() for path in mounted(one).values())


def test_the_daemon_reads_what_the_demo_sends_to_topics_that_exist(services):
    path = mounted(services["aucmon"])["/etc/aucmon/aucmon.yaml"]
    assert in_process("check", "--offline", "--config", path).returncode == 0
    config = yaml.safe_load(path.read_text())
    assert config["monitors"] == [MONITOR]
    broker = parser().parse_args(services["traffic"]["command"]).produce_to
    assert broker == config["kafka"]["bootstrap_servers"]
    assert services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].endswith(broker)
    created = re.findall(r"--topic (\w+) --partitions (\d+)", services["topics"]["command"][0])
    assert {topic: int(partitions) for topic, partitions in created} == TOPICS


def test_prometheus_accepts_its_files_as_they_are_mounted(services, tmp_path):
    for target, source in mounted(services["prometheus"]).items():
        shutil.copy(source, tmp_path / Path(target).relative_to("/etc/prometheus"))
    subprocess.run(
        [program("promtool"), "check", "config", tmp_path / "prometheus.yml"], check=True
    )


def test_grafana_is_pointed_at_the_dashboards(services):
    mounts = mounted(services["grafana"])
    provider = mounts["/etc/grafana/provisioning"] / "dashboards/aucmon.yml"
    folder = yaml.safe_load(provider.read_text())["providers"][0]["options"]["path"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts[folder] / home.relative_to(folder)).exists()
