"""`helm upgrade` alone brings each release up to date, with Helm 3 and 4. e2e/upgrade does it with real pods."""

import json
import shutil

import pytest
import yaml

from compliance_operator.api.crds import CUSTOM_RESOURCES
from compliance_operator.runtime.crd_gaps import gaps
from tests.cluster.control_plane import ControlPlane
from tests.deployment.chart import CHART, CRD_NAMES, EVERYTHING, IMAGE, NAME, ROOT, of_kind, one, render
from tests.deployment.helm import Helm
from tests.deployment.releases import RELEASES, chart_of
from tests.deployment.test_install import get
from tests.deployment.test_values import settings_of

RESULTS = "compliancescanresults,compliancescannoderesults,compliancerulesets"
INSTALL = ("--create-namespace", "--no-hooks", f"--set=image.repository={IMAGE}")


@pytest.fixture(scope="module")
def shared_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("upgraded")) as plane:
        yield plane


@pytest.fixture
def plane(shared_plane):
    yield shared_plane
    Helm(shared_plane, 4)("uninstall", NAME, "--no-hooks", "--ignore-not-found")
    shared_plane.kubectl("delete", "crd", "--all")


def store_old_results(plane):
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
    items = json.loads((ROOT / "tests/compatibility/c188def/stig-objects.json").read_text())["items"]
    kept = [
        item | {"metadata": {"name": item["metadata"]["name"], "labels": item["metadata"].get("labels", {})}}
        for item in items
        if item["kind"] != "ComplianceScan"
    ]
    plane.kubectl("create", "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": kept})
    return results(plane)


def results(plane):
    return {item["metadata"]["uid"]: item["spec"] for item in get(plane, RESULTS)["items"]}


def crds_are_current(plane):
    stored = {crd["metadata"]["name"]: crd["spec"]["versions"] for crd in get(plane, "crd")["items"]}
    ours = [resource.definition() for resource in CUSTOM_RESOURCES]
    return stored == {crd["metadata"]["name"]: crd["spec"]["versions"] for crd in ours}


def deployed(helm):
    return [item for item in yaml.safe_load_all(helm("get", "manifest", NAME)) if item]


def without_configs(objects):
    return sorted((item for item in objects if item["kind"] != "ConfigMap"), key=str)


@pytest.mark.parametrize(("version", "release"), [(3, "c188def"), (4, "c188def"), (3, "1c33db1"), (4, "1c33db1")])
@pytest.mark.slow
def test_an_upgrade_that_reuses_values_gives_what_a_new_install_has(plane, tmp_path, version, release):
    helm = Helm(plane, version)
    helm("install", NAME, chart_of(release, tmp_path), *INSTALL, "--set=scanJob.startGracePeriod=7m")
    stored = store_old_results(plane)

    helm("upgrade", NAME, CHART, "--reuse-values")

    upgraded, fresh = deployed(helm), render({"scanJob": {"startGracePeriod": "7m"}}, "--no-hooks")
    assert crds_are_current(plane)
    assert settings_of(upgraded).se_linux_options == {"type": "spc_t"}
    assert settings_of(upgraded).allowed_priority_classes == []
    assert one(upgraded, "NetworkPolicy")
    assert settings_of(upgraded) == settings_of(fresh)
    assert without_configs(upgraded) == without_configs(fresh)
    assert f"{NAME}-apply-crds" not in plane.kubectl("get", "clusterroles,clusterrolebindings", "-o", "name")

    helm("rollback", NAME, "1")
    helm("uninstall", NAME, "--no-hooks")
    assert crds_are_current(plane)
    assert results(plane) == stored != {}


@pytest.mark.parametrize("version", [pytest.param(3, marks=pytest.mark.slow), 4])
def test_an_install_brings_the_crds_that_an_older_release_left_up_to_date(plane, tmp_path, version):
    helm = Helm(plane, version)
    helm("install", NAME, chart_of("c188def", tmp_path), *INSTALL)
    helm("uninstall", NAME, "--no-hooks")

    helm("install", NAME, CHART, f"--set=image.repository={IMAGE},signing.generateKey=false")

    assert crds_are_current(plane)


@pytest.mark.parametrize("version", [pytest.param(3, marks=pytest.mark.slow), 4])
def test_what_was_turned_off_stays_off_and_a_new_default_can_be_turned_off(plane, tmp_path, version):
    helm = Helm(plane, version)
    nulls = ["scanJob.seLinuxOptions", "resources.limits.cpu", "scanJob.resources.limits", "podSecurityContext.fsGroup"]
    settings = [f"--set={path}=null" for path in nulls]
    helm("install", NAME, chart_of("1c33db1", tmp_path), *INSTALL, *settings)

    helm("upgrade", NAME, CHART, "--reuse-values", "--no-hooks", "--set=networkPolicy.isolateNodeScans=false")

    upgraded = deployed(helm)
    assert settings_of(upgraded).se_linux_options == {}
    assert of_kind(upgraded, "NetworkPolicy") == []
    assert one(upgraded, "Deployment") == one(render({}, *settings), "Deployment")


@pytest.mark.parametrize("version", [3, 4])
def test_helm_shows_all_six_crds(shared_plane, version):
    shown = yaml.safe_load_all(Helm(shared_plane, version)("show", "crds", CHART))
    assert sorted(crd["metadata"]["name"] for crd in shown if crd) == sorted(CRD_NAMES)


@pytest.mark.parametrize("release", RELEASES)
def test_the_new_crds_hold_all_that_a_release_could_store(release, tmp_path):
    ours = {crd["metadata"]["name"]: crd for crd in (resource.definition() for resource in CUSTOM_RESOURCES)}
    theirs = [yaml.safe_load(path.read_text()) for path in chart_of(release, tmp_path).glob("crds/*")]
    assert [gaps(ours[crd["metadata"]["name"]], crd) for crd in theirs] == [[]] * 6


def leaves(values, prefix=""):
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}.{key}")
        else:
            yield f"{prefix}.{key}", value


def test_every_value_since_the_first_release_is_among_the_added_defaults():
    first = json.loads((ROOT / "tests/compatibility/c188def/surface.json").read_text())["values"]
    now = dict(leaves(yaml.safe_load((CHART / "values.yaml").read_text())))
    added = dict(leaves(yaml.safe_load((CHART / "files/added-defaults.yaml").read_text())))
    assert added == {path: value for path, value in now.items() if path not in first}


@pytest.mark.parametrize("release", RELEASES)
def test_with_every_feature_on_the_old_defaults_render_what_the_new_ones_do(release, tmp_path):
    reusing = shutil.copytree(CHART, tmp_path / "reusing")
    shutil.copy(chart_of(release, tmp_path) / "values.yaml", reusing)
    values = EVERYTHING | {"certificates": {"enabled": True}, "archive": {"url": "s3://evidence"}}
    assert render(values, chart=reusing) == render(values)
