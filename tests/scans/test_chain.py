"""Each run names the one before it, whatever has become of that run, of the scan or of the operator."""

from datetime import datetime, timedelta

from compliance_operator.store.kinds import CHAINS, RESULTS, SCANS
from tests.cluster.configured import IN_A_FOLDER, archived, flags_for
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
