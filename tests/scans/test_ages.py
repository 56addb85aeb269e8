"""Ages through the real operator: eviction, a restart, an upgrade, and what tells of an overdue finding."""

import csv
from datetime import UTC, datetime, timedelta

from compliance_operator.core.text.words import timestamp
from compliance_operator.store.kinds import RESULTS, SCANS
from tests.cluster.configured import flags_for
from tests.cluster.waiting import eventually
from tests.scans.test_notices import TOKEN, webhook

__all__ = ["webhook"]


async def ages(cluster):
    plan = (await cluster.cli("report", "cis", "--format=poam")).stdout
    return {row["id"]: (row["firstSeen"], row["atLeast"]) for row in csv.DictReader(plan.splitlines(keepends=True))}


async def start_failing(cluster, *flags):
    await cluster.add_node("worker-1")
    behaviour = cluster.kubelets.behaviour["worker-1"]
    behaviour.all_pass, behaviour.statuses = True, {"4.1.1": "FAIL"}
    return await cluster.start_operator(*flags), behaviour


async def test_a_finding_keeps_its_first_date_through_five_runs_an_error_and_a_restart(cluster):
    operator, behaviour = await start_failing(cluster)
    first = (await cluster.run_scan(scanType="worker", maxHistory=2))["status"]
    await cluster.run_again()
    behaviour.killed = "OOMKilled"
    assert (await cluster.run_again())["status"]["lastScanResult"] == "Error"
    behaviour.killed = ""
    operator.kill()
    await cluster.start_operator()
    await cluster.run_again()
    behaviour.statuses = {"4.1.1": "FAIL", "4.1.2": "FAIL"}
    fifth = (await cluster.run_again())["status"]

    await cluster.until_count(RESULTS, 2)
    assert first["lastScanTime"] < fifth["lastScanTime"]
    assert await ages(cluster) == {
        "4.1.1": (first["lastScanTime"], "false"),
        "4.1.2": (fifth["lastScanTime"], "false"),
    }


async def test_a_scan_that_is_deleted_and_made_again_does_not_make_its_findings_young(cluster):
    await start_failing(cluster)
    await cluster.run_scan(scanType="worker")
    await cluster.api.delete(SCANS, "cis")
    await cluster.until_count(SCANS, 0)
    await cluster.until_count(RESULTS, 0)

    again = (await cluster.run_scan(scanType="worker"))["status"]

    assert await ages(cluster) == {"4.1.1": (again["lastScanTime"], "true")}


async def as_an_old_release_stored_it(cluster, result, started):
    name = result["metadata"]["name"]
    await cluster.api.delete(RESULTS, name, options={"propagationPolicy": "Orphan"})
    await cluster.until_count(RESULTS, 0)
    spec = {key: value for key, value in result["spec"].items() if key != "ages"} | {"scanStartTime": started}
    metadata = {key: result["metadata"][key] for key in ("name", "labels", "ownerReferences")}
    await cluster.api.create(RESULTS, RESULTS.new(metadata, spec=spec))


async def test_after_an_upgrade_an_age_is_at_least_and_what_is_overdue_is_told_once(cluster, webhook, tmp_path):
    (url := tmp_path / "url").write_text(f"http://127.0.0.1:{webhook.port}/{TOKEN}")
    flags = (*await flags_for(cluster, {"remediationDays": {"high": 10}}), f"--webhook-url-file={url}")
    operator, behaviour = await start_failing(cluster, *flags)
    result = await cluster.result(await cluster.run_scan(scanType="worker"))
    assert (await webhook.notice(1))["event"] == "Regression"
    long_ago = datetime.now(UTC) - timedelta(days=12)
    await as_an_old_release_stored_it(cluster, result, timestamp(long_ago))
    webhook.notices.clear()

    scan = await cluster.run_again()

    assert (await cluster.result(scan))["spec"]["ages"]["allowedDays"] == {"high": 10, "medium": 90, "low": 180}
    plan = await cluster.cli("report", "cis", "--format=poam", "--fail-on=overdue")
    (row,) = csv.DictReader(plan.stdout.splitlines(keepends=True))
    dates = timestamp(long_ago), "12", "true", timestamp(long_ago + timedelta(days=10))
    assert [row[key] for key in ("id", "state", "firstSeen", "ageDays", "atLeast", "due")] == [
        "4.1.1",
        "overdue",
        *dates,
    ]
    assert (plan.returncode, "1 overdue finding" in plan.stderr) == (1, True)
    assert "worker-1 (4.1.1)" in (await cluster.event_when(scan, "Overdue"))["message"]

    await cluster.run_again()
    behaviour.killed = "OOMKilled"
    await cluster.run_again()

    await eventually(lambda: any(each["event"] == "Error" for each in webhook.notices))
    told = [each for each in webhook.notices if each["fellDue"]]
    assert [(each["event"], each["overdueFindings"], each["fellDue"][0]["id"]) for each in told] == [
        ("Overdue", 1, "4.1.1")
    ]
    assert await operator.metric("compliance_overdue_findings", severity="high") == 1
    due = datetime.fromisoformat(row["due"])
    assert await operator.metric("compliance_overdue_timestamp_seconds") == due.timestamp()
