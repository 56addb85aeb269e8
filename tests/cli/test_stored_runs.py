"""The installed program, against the real API server and the real operator."""

import asyncio
import os
import tarfile

import pytest
import yaml

from compliance_operator.core.evidence import signing
from compliance_operator.core.report.policy_report import cluster_report
from compliance_operator.scans.publish.policy_reports import REPORT_KINDS
from compliance_operator.store.kinds import NODE_RESULTS
from tests.cli.outcomes import document, refusal
from tests.cluster.operator import PROGRAM
from tests.core.report.runs import eventful_run, many_nodes, stored_run
from tests.core.report.test_hostile_text import hostile_run
from tests.core.scanners.support import RECORDED, needs_recordings


def changes(drift):
    return [(kind, one["id"], *one["nodes"]) for kind in ("new", "fixed", "changed") for one in drift[kind]]


async def test_a_pipeline_scans_reports_and_sees_a_regression_past_a_run_that_scanned_nothing(running, monkeypatch):
    cli = running.cli
    first = (await running.run_scan())["status"]["lastScanID"]
    assert document(await cli("diff", "cis", "--format=json"))["from"] is None
    assert (await cli("accept", "cis")).returncode == 0
    await running.edit_scan(nodeSelector={"no": "match"}, suspend=True)
    empty = await cli("scan", "cis")
    assert (empty.returncode, "Failed:" in empty.stdout) == (1, True), empty.stderr
    assert document(await cli("report", "cis", "--format=json"))["result"] == "Error"
    await running.edit_scan(nodeSelector=None)
    await running.add_node("worker-3")
    await running.set_ready("worker-1", False)
    running.kubelets.behaviour["worker-2"].statuses = {"4.2.1": "FAIL", "4.1.9": "PASS"}

    regressed = await cli("scan", "cis", "--fail-on=new")

    assert (regressed.returncode, "1 new finding" in regressed.stderr) == (1, True), regressed.stderr
    assert "Manual checks:  3 open" in regressed.stdout
    drift = document(await cli("diff", "cis", "--format=json", "--fail-on=new"), 1)
    assert drift["from"]["scanID"] == first
    assert changes(drift) == [("new", "4.2.1", "worker-2"), ("fixed", "4.1.9", "worker-2")]
    assert (drift["addedNodes"], drift["removedNodes"]) == (["worker-3"], ["worker-1"])
    assert [one["id"] for one in drift["disagreements"]] == ["4.1.9", "4.2.1"]
    page = await cli("report", "cis", "--fail-on=new")
    assert (page.returncode, f"since run {first}" in page.stdout, 'id="trend"' in page.stdout) == (1, True, True)
    assert document(await cli("report", "cis", "--node=cp-1", "--format=json", "--fail-on=new"))["node"] == "cp-1"
    assert "skipped as NotReady" in refusal(await cli("report", "cis", "--node=worker-1"))
    assert first in refusal(await cli("report", "cis", "--scan-id=20200101-000000-0000"))

    monkeypatch.setenv("PATH", f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}")
    kubectl = running.control_plane.kubectl_command()[0]
    listed = await running.run([kubectl, "compliance", "history", "cis"])
    rows = [line.split() for line in listed.stdout.splitlines()[1:]]
    assert [(row[2], row[5]) for row in rows] == [("Done", "3/4"), ("Failed", "0/0"), ("Done", "3/3")]
    old = document(await running.run([kubectl, "compliance", "report", "cis", "--scan-id", first, "--format=json"]))
    runs = document(await cli("history", "cis", "--format=json"))["runs"]
    assert (old["scanID"], old["summary"]) == (runs[2]["scanID"], runs[2]["summary"])


async def test_drafted_attestations_apply_once_answered_and_excuse_the_manual_checks(running):
    for name in ("cp-1", "worker-1", "worker-2", "(cluster)"):
        running.kubelets.behaviour[name].all_pass = True
        running.kubelets.behaviour[name].statuses = dict.fromkeys(("3.1.1", "4.2.8", "5.3.2"), "WARN")
    assert (await running.run_scan())["status"]["lastScanResult"] == "NonCompliant"
    path = running.folder / "drafts.yaml"
    assert (await running.cli("attest", "cis", "--owner=platform team", "-o", path)).returncode == 0
    assert [draft["spec"]["checkIDs"] for draft in yaml.safe_load_all(path.read_text())] == [
        ["3.1.1"],
        ["4.2.8"],
        ["5.3.2"],
    ]
    assert "spec.reason" in (await running.kubectl("apply", "-f", path)).stderr
    path.write_text(path.read_text().replace("reason: ''", "reason: I looked."))
    assert "may hold someone's answers" in refusal(await running.cli("attest", "cis", "-o", path))
    assert (await running.kubectl("apply", "-f", path)).returncode == 0

    done = await running.cli("scan", "cis", "--fail-on=info,new")

    assert done.returncode == 0, done.stderr
    report = document(await running.cli("report", "cis", "--format=json"))
    assert (report["result"], report["excused"], report["summary"]["warn"]) == ("Compliant", 5, 5)


async def test_an_export_verifies_offline_and_a_run_that_lost_a_result_cannot_be_exported(cluster, tmp_path):
    private, public, archive = (tmp_path / name for name in ("private.pem", "public.pem", "evidence.tar.gz"))
    private.write_bytes(signing.new_private_pem())
    public.write_bytes(signing.public_pem(signing.load_private_key(private.read_bytes())))
    await cluster.add_three_nodes()
    await cluster.start_operator(f"--signing-key-file={private}", f"--public-key-file={public}")
    await cluster.run_scan(keepRawResult=True)

    assert (await cluster.cli("export", "cis", "-o", archive)).returncode == 0

    offline = ["env", "KUBECONFIG=/dev/null", PROGRAM]
    verified = await cluster.run([*offline, "verify", archive, "--public-key", public])
    assert (verified.returncode, "3 of 3 nodes" in verified.stdout) == (0, True), verified.stderr
    converted = document(await cluster.run([*offline, "convert", archive, "--format=json", "--public-key", public]))
    assert converted == document(await cluster.cli("report", "cis", "--format=json"))
    with tarfile.open(archive) as tar:
        assert sum(name.startswith("raw/") for name in tar.getnames()) == 4

    kept = archive.read_bytes()
    await cluster.api.delete(NODE_RESULTS, (await cluster.list(NODE_RESULTS))[0]["metadata"]["name"])
    assert "does not match the digest" in refusal(await cluster.cli("export", "cis", "-o", archive))
    assert archive.read_bytes() == kept
    assert document(await cluster.cli("report", "cis", "--format=json", "--fail-on=high"), 1)["result"] == "Error"


async def test_a_missing_scan_run_or_operator_is_exit_2_and_one_line(cluster):
    await cluster.create_scan()
    for command in ("report", "diff", "scan", "history", "attest", "export"):
        assert "'absent' not found; the cluster has cis" in refusal(await cluster.cli(command, "absent"))
    assert "no run of cis has ended" in refusal(await cluster.cli("report", "cis"))
    assert "cannot use the kubeconfig" in refusal(await cluster.cli("report", "cis", "--kubeconfig=/dev/null"))
    waited = await cluster.cli("scan", "cis", "--timeout=1s")
    assert (waited.returncode, "Is the operator running?" in waited.stderr) == (2, True)


async def test_scan_does_not_wait_for_a_spec_that_cannot_run(running):
    await running.run_scan(tolerations=[{"key": "not a key"}])
    assert "cis cannot run: " in refusal(await running.cli("scan", "cis"))


@pytest.fixture
def report_crds(control_plane):
    definitions = [f"--filename={path}" for path in RECORDED.glob("schemas/*reports.yaml")]
    control_plane.kubectl("create", *definitions)
    control_plane.kubectl("wait", "--for=condition=Established", *definitions)
    yield
    control_plane.kubectl("delete", *definitions)


@needs_recordings
async def test_both_report_apis_store_awkward_and_large_runs_whole(report_crds, api):
    """The operator's own publishing, with and without these CRDs, is in tests/scans/test_audit.py."""
    for number, run in enumerate([eventful_run(), hostile_run(), stored_run(many_nodes(450))]):
        report = run.report()
        sent = [cluster_report(report, kind.api_version, kind.kind, f"run-{number}") for kind in REPORT_KINDS]
        for body, stored in zip(sent, await asyncio.gather(*map(api.create, REPORT_KINDS, sent)), strict=True):
            assert (stored["results"], stored["summary"]) == (body["results"], body["summary"])
            assert sum(stored["summary"].values()) == report.summary.total
