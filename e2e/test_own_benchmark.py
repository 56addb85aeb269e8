"""A benchmark of the user's own, under the operator and from its file."""

import json

import pytest
import yaml

from e2e.support.cluster import cli, kubectl, run
from e2e.support.scans import Scan
from tests.fixtures.objects import as_list, plain, pod_spec, workload
from tests.fixtures.own import ACME, HARBOUR

APPROVED = pod_spec(containers=[{"name": "app", "image": "registry.example.com/app:1"}])
OBJECTS = json.dumps(
    as_list(
        [
            plain("v1", "Namespace", "nobodys"),
            plain("v1", "Namespace", "cared-for", labels={"team": "shop", "owner": "shop"}),
            workload("CronJob", "stranger", pod_spec(), "cared-for"),
            workload("CronJob", "approved", APPROVED, "cared-for"),
        ]
    )
)
PLANTED = {"nobodys", "cared-for", "stranger", "approved"}


@pytest.fixture(scope="module", autouse=True)
def planted():
    run("kubectl", "apply", "--filename", "-", stdin=OBJECTS)
    yield
    run("kubectl", "delete", "--wait=false", "--filename", "-", stdin=OBJECTS)


@pytest.fixture(params=[HARBOUR, pytest.param(ACME, marks=pytest.mark.slow)], ids=["ours", "shared"])
def file(request):
    if not request.param.exists():
        pytest.skip("../shared/cases is absent")
    kubectl("apply", "--filename", request.param)
    yield request.param
    kubectl("delete", "--filename", request.param)


def named(report, check_id):
    return {each["name"] for one in report["findings"] if one["id"] == check_id for each in one["objects"]}


def statuses_on(report, node):
    checks = (*report["findings"], *report["passed"])
    return {each["id"]: each.get("status", "PASS") for each in checks if node in each["nodes"]}


def checked(*words, **options):
    return json.loads(cli("check", *words, "--format=json", **options).stdout)


def test_a_scan_and_the_commands_agree_and_an_edit_changes_no_stored_run(file, node_names, control_plane):
    written = next(yaml.safe_load_all(file.read_text()))
    name = written["metadata"]["name"]
    images, owners, pods = [each["id"] for each in written["spec"]["checks"] if "title" in each][:3]
    kubectl("wait", f"compliancebenchmark/{name}", "--for=condition=Ready")

    first = Scan.create("own", benchmark=name).ended()

    report = first.report()
    assert (first.outcome, report["benchmark"]) == (("Done", "NonCompliant"), name)
    assert (named(report, images) & PLANTED, named(report, owners) & PLANTED) == ({"stranger"}, {"nobodys"})
    assert {statuses_on(report, node)[pods] for node in node_names} == {"PASS"}
    (logs,) = (each for each in report["findings"] if each["id"] == "1.2.17")
    assert logs["values"][0]["expectedValue"] == "at least 90"
    assert [each["id"] for each in report["tailoring"]["departures"] if each["kind"] == "leftOut"] == ["4.2.7"]
    assert "4.2.7" not in statuses_on(report, control_plane.name)

    of_cluster = checked("cluster", "--benchmark", file)
    assert statuses_on(of_cluster, "(cluster)") == statuses_on(report, "(cluster)")
    assert (named(of_cluster, images) & PLANTED, named(of_cluster, owners)) == ({"stranger"}, named(report, owners))
    of_files = checked("manifests", "-", "--benchmark", file, stdin=OBJECTS)
    assert (named(of_files, images), named(of_files, owners)) == ({"stranger"}, {"nobodys"})
    of_node = checked("node", "--root", control_plane.root, "--benchmark", file)
    assert statuses_on(of_node, control_plane.name) == statuses_on(report, control_plane.name)

    kept = [each for each in written["spec"]["checks"] if each["id"] == owners]
    only_objects = {"extends": None, "without": None, "checks": kept}
    kubectl("patch", "compliancebenchmark", name, "--type=merge", "--patch", json.dumps({"spec": only_objects}))
    second = first.scan.run_again()

    assert first.report() == report
    assert (second.outcome[0], list(second.nodes())) == ("Done", ["(cluster)"])
    drift = json.loads(cli("diff", "own", "--format=json").stdout)
    assert (drift["benchmarkChanged"], drift["fixed"]) == (True, [])
