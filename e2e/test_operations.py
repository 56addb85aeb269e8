"""The operator as a Deployment: failover, `helm test`, and uninstalling."""

import json

import pytest

from e2e.support import release
from e2e.support.cluster import PATIENCE, RELEASE, cli, eventually, helm, kubectl, names
from e2e.support.nodes import Node
from e2e.support.scans import HOLDABLE, SAMPLE, Scan


def test_helm_test_passes():
    assert "Phase:          Succeeded" in helm("test", RELEASE, "--timeout", f"{PATIENCE}s")


@pytest.mark.slow
def test_killing_the_leader_mid_scan_gives_one_complete_result(worker, node_names):
    with release.upgraded("replicaCount=2"):
        with worker.holding_scans():
            scan = Scan.create("failover", **HOLDABLE)
            scan.await_results(len(node_names) - 1)
            started = scan.status()["lastScanID"]
            victim = eventually(release.leader, "a leader")
            # SIGKILL, so that the Lease is not released and has to expire.
            container = victim["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
            Node(victim["spec"]["nodeName"]).shell('ctr -n k8s.io tasks kill --signal KILL "$1"', container)
            kubectl("delete", "pod", victim["metadata"]["name"])
        run = scan.ended()

        assert release.leader()["metadata"]["name"] != victim["metadata"]["name"]
    assert (run.id, run.outcome) == (started, ("Done", "NonCompliant"))
    assert sorted(run.nodes()) == node_names
    assert len(scan.owned("compliancescanresults")) == len(scan.status()["scanHistory"]) == 1


@pytest.mark.slow
def test_uninstalling_keeps_results_and_a_reinstall_carries_on():
    scan = Scan.create("kept", **SAMPLE, scanType="control-plane")
    first = scan.ended()
    report = first.report()
    Scan.create("dropped", **SAMPLE)
    values = release.values()

    try:
        helm("uninstall", RELEASE, "--wait", "--timeout", f"{PATIENCE}s")
        assert names("deployments") == []
        assert first.report()["findings"] == report["findings"]
        kubectl("delete", "compliancescan", "dropped", f"--timeout={PATIENCE}s")
    finally:
        release.install(values)

    second = scan.run_again()
    assert second.outcome == ("Done", "NonCompliant")
    assert [entry["scanID"] for entry in second.status["scanHistory"]] == [second.id, first.id]
    assert json.loads(cli("report", "kept", "--format", "json").stdout)["summary"] == report["summary"]
