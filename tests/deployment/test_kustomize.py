"""The manual's kustomize commands, as they are written there."""

import re
import shutil

import pytest
import yaml

from hack.render_manifests import MANIFESTS
from tests.cluster.control_plane import ControlPlane
from tests.deployment.chart import CRD_NAMES, NAME, NAMESPACE, ROOT, of_kind
from tests.deployment.jobs import run_with_jobs
from tests.deployment.test_install import get
from tests.deployment.test_manifests import build
from tests.deployment.test_upgrade import crds_are_current, results, store_old_results

KEY = (f"secret/{NAME}-signing-key", f"configmap/{NAME}-signing-public-key")


def commands_under(heading):
    section = (ROOT / "docs/install.md").read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].replace("REGISTRY", "registry.example.com")


@pytest.mark.slow
def test_undoing_the_last_step_of_the_install_or_uninstalling_leaves_the_results_and_the_key(tmp_path):
    def run(script):
        run_with_jobs(plane, ["bash", "-ec", script], cwd=tmp_path)

    def evidence():
        assert crds_are_current(plane)
        assert get(plane, "namespace", NAMESPACE)["status"]["phase"] == "Active"
        return results(plane), get(plane, *KEY), get(plane, "compliancescans,complianceexceptions")

    shutil.copytree(MANIFESTS, tmp_path / "manifests")
    install = commands_under("Install with kustomize")
    with ControlPlane(tmp_path / "plane") as plane:
        run(install)
        store_old_results(plane)
        plane.kubectl("apply", "-f", MANIFESTS / "samples")
        before = evidence()

        run(install.splitlines()[-1].replace("apply --server-side", "delete"))
        assert evidence() == before

        run(install)
        run(commands_under("Uninstall with kustomize"))
        assert evidence() == before
        assert get(plane, "deployments,jobs,networkpolicies,serviceaccounts")["items"] == []
        assert NAME not in plane.kubectl("get", "clusterroles,roles", "--all-namespaces", "-o", "name")


def test_no_gitops_prune_takes_the_crds_or_the_namespace():
    holding_evidence = of_kind(yaml.safe_load_all(build(MANIFESTS)), "CustomResourceDefinition", "Namespace")
    assert len(holding_evidence) == len(CRD_NAMES) + 1
    for item in holding_evidence:
        assert item["metadata"]["annotations"] == {
            "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
            "kustomize.toolkit.fluxcd.io/prune": "disabled",
        }
