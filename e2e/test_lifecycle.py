"""History, schedules, timeouts, and a scan that matches nothing."""

from datetime import datetime, timedelta

import pytest

from e2e.support.cluster import cli, eventually, kubectl, names
from e2e.support.scans import HOLDABLE, SAMPLE, Scan

WEEKLY = """
apiVersion: compliance.openfuyao.cn/v1alpha1
kind: ComplianceScan
metadata:
  name: weekly-cis-scan
spec:
  scanType: all
  schedule: "0 2 * * 0"
  timeout: 30m
  maxHistory: 5
"""


def next_run_time(scan):
    return datetime.fromisoformat(eventually(lambda: scan.status().get("nextScheduleTime"), "the next run's time"))


@pytest.mark.slow
def test_six_runs_leave_five_results_and_nothing_else(control_plane_names):
    scan = Scan.create("history", **SAMPLE, scanType="control-plane", maxHistory=5)
    evicted = scan.ended()
    kept = [scan.run_again().id for _ in range(5)]

    def stored(kind):
        return sorted(item["spec"]["scanID"] for item in scan.owned(kind))

    assert [entry["scanID"] for entry in scan.status()["scanHistory"]] == kept[::-1]
    eventually(lambda: stored("compliancescanresults") == kept, "the oldest result to go")
    eventually(lambda: stored("csnsr") == sorted(kept * len(control_plane_names)), "its node results to go")
    scan.await_no_jobs()
    assert names("compliancerulesets") == sorted({item["spec"]["ruleSetRef"] for item in scan.owned("csnsr")})
    refusal = cli("report", scan.name, "--scan-id", evicted.id, check=False)
    assert (refusal.returncode, refusal.stdout) == (2, "")
    assert evicted.id in refusal.stderr


def test_a_weekly_scan_runs_at_once_and_then_waits_for_sunday():
    scan = Scan.from_yaml(WEEKLY)
    run = scan.ended()

    assert run.outcome == ("Done", "NonCompliant")
    due = next_run_time(scan)
    assert f"{due:%a %H:%M %Z}" == "Sun 02:00 UTC"
    assert timedelta(0) < due - datetime.fromisoformat(run.status["lastScanTime"]) <= timedelta(days=7)


@pytest.mark.slow
def test_a_schedule_starts_the_next_run_by_itself():
    scan = Scan.create("scheduled", **SAMPLE, scanType="control-plane", schedule="* * * * *")
    first = scan.ended()
    second = scan.ended(after=first.id)

    assert second.outcome == ("Done", "NonCompliant")
    minute_of_first = datetime.fromisoformat(first.status["lastScanTime"]).replace(second=0)
    assert datetime.fromisoformat(second.status["lastScanTime"]) >= minute_of_first + timedelta(minutes=1)

    kubectl("patch", "compliancescan", scan.name, "--type=merge", "-p", '{"spec": {"schedule": "*/5 * * * *"}}')
    eventually(lambda: next_run_time(scan).minute % 5 == 0, "the new schedule to take effect")


@pytest.mark.slow
def test_a_run_past_its_timeout_fails_and_keeps_the_nodes_that_finished(worker, node_names):
    with worker.holding_scans():
        scan = Scan.create("slow", **HOLDABLE, timeout="1m")
        run = scan.ended()
        scan.await_no_jobs()
        eventually(lambda: not worker.command_line("oscap"), "the scanner to be stopped")

    assert run.outcome == ("Failed", "Error")
    assert list(run.errors()) == [worker.name]
    assert "timeout" in run.errors()[worker.name].lower()
    report = run.report()
    finished = [node["nodeName"] for node in report["nodes"] if node["summary"]["pass"]]
    assert sorted([*finished, worker.name]) == node_names
    assert report["result"] == "Error"


def test_a_scan_that_matches_no_node_fails_with_an_event():
    scan = Scan.create("nowhere", **SAMPLE, scanType="control-plane", nodeSelector={"no-such": "label"})

    assert scan.ended().outcome == ("Failed", "Error")
    events = ["events", "--namespace", "default", "--for", "compliancescan/nowhere", "--types", "Warning"]
    eventually(lambda: "NoMatchingNodes" in kubectl(*events), "an Event with the cause")
