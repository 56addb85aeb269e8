"""The package, installed outside the checkout as the README says, converts output and runs a scan."""

import json
import shutil
import subprocess
import sys

import pytest

from e2e.support import release
from e2e.support.cluster import RELEASE, REPOSITORY, get, kubectl, run
from e2e.support.scans import SAMPLE, Scan


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def without_the_deployment():
    release.scale(0)
    yield
    release.scale(1)


def wheel(pip, folder):
    run(pip, "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("compliance_operator-*.whl"))


def git_url(pip, folder):
    if not shutil.which("git") or not (REPOSITORY / ".git").exists():
        pytest.skip("this checkout is no git repository")
    return f"git+{REPOSITORY.as_uri()}"


@pytest.fixture(params=[wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def installed(request, environment, tmp_path):
    pip = environment / "pip"
    run(pip, "uninstall", "--yes", "compliance-operator")
    run(pip, "install", request.param(pip, tmp_path), cwd=tmp_path)
    return environment / "compliance-operator"


def test_the_installed_manager_runs_a_scan_and_convert_reads_its_pod_log(installed, without_the_deployment, tmp_path):
    arguments = get("deployment", RELEASE)["spec"]["template"]["spec"]["containers"][0]["args"]
    config = next(argument for argument in arguments if argument.startswith("--operator-config-name="))
    flags = [config, "--health-probe-bind-address=0", "--metrics-bind-address=0"]

    with subprocess.Popen([installed, "manager", *flags], cwd=tmp_path) as manager:
        try:
            scan = Scan.create("installed", **SAMPLE, scanType="control-plane", jobTTL="1h")
            scanned = scan.ended()
            pod = scan.owned("pods")[0]
            (tmp_path / "pod.log").write_text(kubectl("logs", pod["metadata"]["name"]))
            stored = scanned.nodes()[pod["spec"]["nodeName"]]
            kubectl("delete", "compliancescan", scan.name)
        finally:
            manager.terminate()

    assert manager.returncode == 0
    assert scanned.outcome == ("Done", "NonCompliant")
    converted = json.loads(run(installed, "convert", "pod.log", "--format", "json", cwd=tmp_path).stdout)
    assert converted["summary"] == stored["summary"]
    assert "V-900003" in run(installed, "convert", "pod.log", cwd=tmp_path).stdout
