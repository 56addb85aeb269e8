"""Each run names the one before it, whatever has become of that run, of the scan or of the operator."""

import json
from datetime import datetime, timedelta

from compliance_operator.store.kinds import CHAINS, NODE_RESULTS, RESULTS, SCANS
from tests.cluster.configured import IN_A_FOLDER, archived, flags_for, public_key
from tests.cluster.waiting import eventually


async def test_the_chain_outlives_eviction_a_failed_run_a_crash_and_the_scan(cluster, tmp_path):
    await cluster.add_node("worker-1")
    flags = await flags_for(cluster, {"clusterName": "prod", "archive": IN_A_FOLDER})
    operator, runs = await cluster.start_operator(*flags), []

    async def keep(scan):
        runs.append((await cluster.result(scan))["spec"])
        return await archived(cluster, scan)

    first = await keep(await cluster.run_scan(scanType="worker", maxHistory=1, schedule="@every 24h", timeout="1h"))
    await cluster.edit_scan(nodeSelector={"no": "node"}, suspend=True)
    await cluster.trigger()
    assert (await keep(await cluster.ended(after=first)))["status"]["phase"] == "Failed"
    await cluster.api.delete(SCANS, "cis")
    await cluster.until_count(RESULTS, 0)

    async def is_noted():
        return (tmp_path / f"archive/prod/cis/{runs[-1]['scanID']}.deleted").exists()

    await eventually(is_noted)
    behind = await cluster.api.get(CHAINS, "cis")
    await keep(await cluster.run_scan(scanType="worker", maxHistory=1))
    # As a crash between the seal and the chain's write leaves it.
    operator.kill()
    await cluster.api.patch(CHAINS, "cis", {"spec": behind["spec"]})
    await cluster.start_operator(*flags)
    await keep(await cluster.run_again())

    named = [{"scanID": run["scanID"], "digest": run["seal"]["digest"], "forArchive": True} for run in runs]
    assert [run["chain"]["number"] for run in runs] == [1, 2, 3, 4]
    assert [run["chain"].get("previous") for run in runs] == [None, *named[:-1]]
    assert (await cluster.api.get(CHAINS, "cis"))["spec"]["latest"] == named[-1]
    due, *others = (run["chain"].get("due") for run in runs)
    assert (due["start"], others) == (first["status"]["nextScheduleTime"], [None] * 3)
    assert datetime.fromisoformat(due["deadline"]) - datetime.fromisoformat(due["start"]) == timedelta(minutes=75)

    whole = await period(cluster, f"--archive={tmp_path / 'archive'}")
    assert [(run["number"], run["result"] == "Error") for run in whole["runs"]] == [(n, n == 2) for n in (1, 2, 3, 4)]
    assert "held" not in whole["outcomes"]
    await cluster.until_count(RESULTS, 1)
    kept = await period(cluster)
    assert ([run["number"] for run in kept["runs"]], kept["uncovered"][0]["cause"]) == ([4], "runs not kept")
    since, file = f"--from={runs[-1]['scanStartTime']}", tmp_path / "period.tar.gz"
    for words in (("export", "cis", since, "-o", file), ("verify", file, f"--public-key={public_key(cluster)}")):
        done = await cluster.cli(*words)
        assert done.returncode == 0, done.stderr
    await cluster.api.delete_some(NODE_RESULTS, labels="")
    assert [each["kind"] for each in (await period(cluster, code=1))["breaks"]] == ["fails verification"]


async def period(cluster, *words, code=0):
    key = f"--public-key={public_key(cluster)}"
    done = await cluster.cli("period", "cis", "--from=2020-01-01", key, "--format=json", *words)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)
