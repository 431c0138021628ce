"""The KubeRay example. No cluster runs here."""

import shlex

import kubernetes_validate
import yaml

from monitor.commands.arguments import parser
from monitor.config.file import load_config
from tests.deploy.stack import DEPLOY

OBJECTS = {
    one["kind"]: one
    for path in (DEPLOY / "kuberay").glob("*.yaml")
    for one in yaml.safe_load_all(path.read_text())
}
RAY = OBJECTS["RayCluster"]["spec"]
(GROUP,) = RAY["workerGroupSpecs"]
DRIVER = OBJECTS["Deployment"]["spec"]["template"]
PODS = [RAY["headGroupSpec"]["template"], GROUP["template"], DRIVER]


def container_of(pod):
    return pod["spec"]["containers"][0]


def test_the_objects_and_rays_pods_are_valid():
    pods = [{"apiVersion": "v1", "kind": "Pod", **pod} for pod in PODS]
    for one in [*pods, *(one for kind, one in OBJECTS.items() if kind != "RayCluster")]:
        named = one | {"metadata": {"name": "pod"} | one["metadata"]}
        kubernetes_validate.validate(named, kubernetes_validate.latest_version(), strict=True)


def test_the_shards_and_their_readers_still_fit_when_a_pod_is_lost():
    words = shlex.split(container_of(DRIVER)["args"][0].splitlines()[-1])
    shards = parser().parse_args(words[2:]).shards
    assert 2 * shards <= (GROUP["replicas"] - 1) * int(GROUP["rayStartParams"]["num-cpus"])


def test_the_driver_and_the_workers_have_the_state_at_the_same_path(tmp_path):
    (tmp_path / "aucmon.yaml").write_text(OBJECTS["ConfigMap"]["data"]["aucmon.yaml"])
    directory = load_config(tmp_path / "aucmon.yaml").state.directory
    for pod in GROUP["template"], DRIVER:
        mounts = {one["name"]: one["mountPath"] for one in container_of(pod)["volumeMounts"]}
        assert directory.is_relative_to(mounts["state"])


def test_every_pod_needs_the_token_reports_no_usage_and_is_fenced_in():
    fenced = OBJECTS["NetworkPolicy"]["spec"]["podSelector"]["matchLabels"]
    for pod in PODS:
        env = {one["name"]: one.get("value") for one in container_of(pod)["env"]}
        assert (env["RAY_AUTH_MODE"], env["RAY_USAGE_STATS_ENABLED"]) == ("token", "0")
        assert fenced.items() <= pod["metadata"]["labels"].items()
