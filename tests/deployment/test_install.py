"""Helm and kustomize against an API server of their own. It has no kubelet, so Helm runs without hooks."""

import json
import os
import subprocess

import pytest
import yaml

from compliance_operator.cli.main import main
from compliance_operator.core.schedule import InvalidSchedule, parse_schedule
from hack.render_manifests import MANIFESTS
from tests.cluster.control_plane import ControlPlane
from tests.deployment.chart import CHART, EVERYTHING, IMAGE, NAME, NAMESPACE, of_kind, one, pod_of, render


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("empty-cluster")) as plane:
        yield plane


@pytest.fixture
def helm(plane):
    def run(*arguments):
        command = ["helm", *arguments, "--namespace", NAMESPACE]
        environment = os.environ | {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache")}
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    yield run
    run("uninstall", NAME, "--no-hooks", "--ignore-not-found")


def install(helm, *settings):
    values = [f"--set={setting}" for setting in (f"image.repository={IMAGE}", *settings)]
    return helm("upgrade", "--install", NAME, CHART, "--create-namespace", "--no-hooks", *values)


def get(plane, *what):
    return json.loads(plane.kubectl("get", *what, "-n", NAMESPACE, "-o", "json"))


def configurations(plane):
    config_maps = get(plane, "configmaps", "-l", "app.kubernetes.io/component=config")["items"]
    return {item["metadata"]["name"]: item["data"] for item in config_maps}


def configuration_in_use(plane):
    flags = pod_of(get(plane, "deployment", NAME))["containers"][0]["args"]
    return next(flag.partition("=")[2] for flag in flags if flag.startswith("--operator-config-name="))


@pytest.mark.slow
def test_the_last_ten_configurations_survive_upgrades_and_none_an_uninstall(plane, helm):
    used = []
    for minutes in range(1, 13):
        install(helm, f"scanJob.startGracePeriod={minutes}m")
        used.append(configuration_in_use(plane))
    kept = configurations(plane)
    assert set(kept) == set(used[1:])
    assert "startGracePeriod: 2m" in kept[used[1]]["config.yaml"]

    helm("rollback", NAME, "11", "--no-hooks")
    assert configuration_in_use(plane) == used[10]
    assert configurations(plane)[used[10]] == kept[used[10]]

    install(helm, "scanJob.startGracePeriod=3m")
    assert configuration_in_use(plane) == used[2]
    helm("uninstall", NAME, "--no-hooks")
    assert configurations(plane) == {}


def test_the_notes_give_the_label_when_the_chart_will_not_set_it(helm):
    assert "enforce=privileged" in install(helm, "podSecurity.labelNamespace=false")
    assert "enforce=privileged" not in install(helm)


def test_the_api_server_accepts_everything_that_the_chart_can_render(plane, helm):
    install(helm)
    helm("uninstall", NAME, "--no-hooks")
    # The Prometheus operator's CRDs are not here.
    objects = [item for item in render(EVERYTHING) if not item["apiVersion"].startswith("monitoring.coreos.com/")]
    items = {"apiVersion": "v1", "kind": "List", "items": objects}
    created = plane.kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", "-", stdin=items)
    assert len(created.splitlines()) == len(objects) > len(of_kind(objects, "Job")) > 0


def test_the_manifests_apply_twice_take_the_samples_and_come_off_again(plane):
    for _ in range(2):
        plane.kubectl("apply", "--server-side", "--force-conflicts", "-k", MANIFESTS)
    assert configuration_in_use(plane) in configurations(plane)
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
    samples = plane.kubectl("apply", "-f", MANIFESTS / "samples")
    assert len(samples.splitlines()) == len(list((MANIFESTS / "samples").iterdir()))

    plane.kubectl("apply", "-k", MANIFESTS / "uninstall")
    for folder in ("uninstall", "operator"):
        plane.kubectl("delete", "-k", MANIFESTS / folder)
    assert get(plane, "deployments,jobs")["items"] == []
    assert get(plane, "compliancescans")["items"]
    plane.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce-")


def test_the_manager_takes_every_flag_that_the_chart_gives(monkeypatch):
    monkeypatch.setattr("compliance_operator.cli.manager.run", lambda arguments: 0)
    assert main(pod_of(one(render(EVERYTHING), "Deployment", NAME))["containers"][0]["args"]) == 0


def test_a_schedule_is_valid_exactly_where_a_cron_job_takes_it(plane):
    def valid(expression):
        try:
            return bool(parse_schedule(expression, ""))
        except InvalidSchedule:
            return False

    expressions = [
        *("0 2 * * 0", "5-5 * * * *", "40/15 * ? * *", "*/90 * * * *", "1,,2 * * JAN-mar Sun", "0 0 */1 * 1"),
        *("0 0 * * 7", "0 0 0 * * *", "0 0 L * *", "0 0 * * 1#2", "0 22-2 * * *", "*/0 * * * *", "0 0 * * sat-sun"),
        *("@midnight", "@reboot", "@every 1.5h", "@every 1d", "CRON_TZ=UTC 0 2 * * *", "0 24 * * *", "1-2-3 * * * *"),
    ]
    pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "unused"}]}
    cron_jobs = [
        {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": {"name": f"case-{n}"},
            "spec": {"schedule": expression, "jobTemplate": {"spec": {"template": {"spec": pod}}}},
        }
        for n, expression in enumerate(expressions)
    ]
    command = plane.kubectl_command("create", "--dry-run=server", "-o", "name", "-f", "-")
    accepted = subprocess.run(command, input=yaml.safe_dump_all(cron_jobs), capture_output=True, text=True).stdout
    assert accepted.split() == [f"cronjob.batch/case-{n}" for n, text in enumerate(expressions) if valid(text)]
