"""The webhook, exceptions' statuses, the cap and the preview."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from compliance_operator.api import names
from compliance_operator.core.text.words import timestamp
from compliance_operator.store.kinds import EXCEPTIONS, RESULTS
from tests.cluster.configured import IN_A_FOLDER, flags_for
from tests.cluster.control_plane import free_port
from tests.cluster.waiting import eventually
from tests.scans.test_audit import excuse, until_phase

TOKEN = "T0KEN-in-the-path"


class Webhook:
    def __init__(self):
        self.port, self.refusals, self.notices = free_port(), [], []

    async def answer(self, request):
        if self.refusals:
            return web.Response(status=self.refusals.pop(), text=request.path, headers={"Location": request.path})
        self.notices.append(await request.json())
        return web.Response(text="ok")

    async def notice(self, number):
        await eventually(lambda: len(self.notices) >= number)
        return self.notices[number - 1]


@pytest.fixture
async def webhook():
    webhook, application = Webhook(), web.Application()
    application.router.add_post(f"/{TOKEN}", webhook.answer)
    await (runner := web.AppRunner(application, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", webhook.port).start()
    yield webhook
    await runner.cleanup()


def in_days(days):
    return timestamp(datetime.now(UTC) + timedelta(days=days))


async def status_when(cluster, name, holds):
    async def reached():
        status = (await cluster.api.get(EXCEPTIONS, name)).get("status")
        return status and holds(status) and status

    return await eventually(reached)


async def test_the_webhook_hears_once_of_a_regression_an_error_and_an_expiry(cluster, webhook, tmp_path):
    (url := tmp_path / "url").write_text(f"http://127.0.0.1:{free_port()}/{TOKEN}\n")
    await cluster.add_node("worker-1")
    # The archiver labels the same results.
    flags = await flags_for(cluster, {"clusterName": "prod", "archive": IN_A_FOLDER})
    flags = (*flags, f"--webhook-url-file={url}", "--log-level=debug")
    first = await cluster.start_operator(*flags)
    cluster.kubelets.behaviour["worker-1"].all_pass = True
    await cluster.run_scan(scanType="worker")
    cluster.kubelets.behaviour["worker-1"].statuses = {"4.1.1": "FAIL"}

    regressed = (await cluster.run_again())["status"]["lastScanID"]
    await eventually(lambda: first.metric("compliance_webhook_failures_total"))
    webhook.refusals = [307]
    url.write_text(f"http://127.0.0.1:{webhook.port}/{TOKEN}\n")

    notice = await webhook.notice(1)
    assert notice.pop("text").startswith(
        f"[prod] Regression: Run {regressed} of cis has 1 new finding: worker-1 (4.1.1)."
    )
    assert notice == {"cluster": "prod", "event": "Regression", "scan": "cis", "scanID": regressed} | {
        "result": "NonCompliant",
        "newFindings": 1,
        "overdueFindings": 0,
        "fellDue": [],
        "findings": [{"id": "4.1.1", "severity": "high", "node": "worker-1", "owner": "cluster-admins"}],
        "owners": ["cluster-admins"],
    }
    assert webhook.refusals == []
    await cluster.run_again()

    await excuse(cluster, "far-off", "Waiver", ["4.2.1"], expires=in_days(15))
    await excuse(cluster, "soon", "Waiver", ["4.2.2"], owner="<!channel>")
    notice = await webhook.notice(2)
    assert (notice["event"], notice["exceptions"]) == ("ExceptionExpiring", ["soon"])
    assert "soon (&lt;!channel&gt;, " in notice["text"]

    await status_when(cluster, "soon", lambda status: status.get("announcedExpiry"))
    await cluster.until_count(RESULTS, 1, names.NOTIFIED)
    first.kill()
    second = await cluster.start_operator(*flags)
    await cluster.edit_scan(nodeSelector={"no": "match"}, suspend=True)
    await cluster.run_again()

    await cluster.until_count(RESULTS, 2, names.NOTIFIED)
    assert [each["event"] for each in webhook.notices] == ["Regression", "ExceptionExpiring", "Error"]
    assert "the webhook will be tried again" in first.log
    assert TOKEN not in first.log + second.log


async def test_an_exception_says_what_matches_nothing_and_a_preview_obeys_the_cap(cluster):
    await cluster.add_node("worker-1")
    await cluster.start_operator(*await flags_for(cluster, {"exceptions": {"maxDays": 30}}))
    await excuse(cluster, "other-benchmark", "Waiver", ["4.1.1"], benchmark="cis-9")
    await status_when(cluster, "other-benchmark", lambda status: "matches no scan yet" in status["message"])
    cluster.kubelets.behaviour["worker-1"].statuses = {"4.1.1": "FAIL"}
    scan = await cluster.run_scan(scanType="worker")
    checks = (await cluster.node_results(scan))["worker-1"]["nonPassResults"]
    findings = [check["id"] for check in checks if not check.get("manual") and check["id"] != "4.1.1"]

    await excuse(cluster, "typos", "Waiver", [*findings, "4.1.99"], nodes=["worker-1", "worker-2"])
    await excuse(cluster, "attested", "Attestation", [check["id"] for check in checks if check.get("manual")])
    await excuse(cluster, "too-long", "Waiver", ["4.1.1"], expires=in_days(31))

    assert "at most 30 days ahead" in (await until_phase(cluster, "too-long", "Rejected"))["message"]
    message = (await until_phase(cluster, "typos", "Active"))["message"]
    assert message == "No check of cis-1.12 matches 4.1.99. No node matches worker-2."
    assert "message" not in await until_phase(cluster, "attested", "Active")
    await status_when(cluster, "other-benchmark", lambda status: "are of cis-1.12 (kube-bench)" in status["message"])
    done = await cluster.cli("report", "cis", "--with-current-exceptions", "--format=json")
    assert (json.loads(done.stdout)["result"], json.loads(done.stdout)["preview"]) == ("NonCompliant", True)
    rescanned = await cluster.run_again()
    assert sum(rescanned["status"]["scanHistory"][0]["findings"].values()) == 1

    await cluster.api.patch(EXCEPTIONS, "too-long", {"spec": {"expires": in_days(29)}})
    await cluster.add_node("worker-2")

    await status_when(cluster, "too-long", lambda status: status["phase"] != "Rejected")
    await status_when(cluster, "typos", lambda status: "No node" not in status["message"])
    done = await cluster.cli("report", "cis", "--with-current-exceptions", "--format=table", "--fail-on=info")
    assert done.returncode == 0, done.stderr
    assert "This is a preview" in done.stdout
    assert " Compliant" in done.stdout
    assert (await cluster.result(rescanned))["spec"]["result"] == "NonCompliant"
