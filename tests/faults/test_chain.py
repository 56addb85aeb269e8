"""The chain, where a scan is deleted at a bad moment."""

import json

import pytest
import yaml

from compliance_operator.api import names
from compliance_operator.store.kinds import CHAINS, RESULTS, SCANS
from tests.cluster.configured import IN_A_FOLDER, flags_for

pytestmark = pytest.mark.slow


async def test_a_run_that_the_chain_has_not_reached_is_not_forgotten_with_its_scan(cluster, tmp_path):
    (folder := tmp_path / "archive").write_text("in the way")
    await cluster.add_node("worker-1")
    flags = await flags_for(cluster, {"archive": IN_A_FOLDER})
    operator = await cluster.start_operator(*flags)
    first = (await cluster.result(await cluster.run_scan(scanType="worker")))["spec"]
    # As a crash between the seal and the chain's write leaves it.
    await cluster.api.delete(CHAINS, "cis")
    await cluster.api.delete(SCANS, "cis")
    await cluster.until_count(RESULTS, 1, names.SCAN_DELETED)
    operator.kill()
    folder.unlink()
    await cluster.start_operator(*flags)
    await cluster.until_count(RESULTS, 0)

    chain = (await cluster.result(await cluster.run_scan(scanType="worker")))["spec"]["chain"]

    assert (chain["number"], chain["previous"]["digest"]) == (2, first["seal"]["digest"])


async def test_a_fleet_of_live_clusters_shows_a_deleted_run_and_a_deleted_scan(cluster):
    await cluster.add_node("worker-1")
    await cluster.start_operator()
    context = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())["current-context"]

    async def state():
        (member,) = json.loads((await cluster.cli("fleet", "--context", context, "--format=json")).stdout)["clusters"]
        return member["state"]

    first = await cluster.run_scan(scanType="worker")
    await cluster.run_again()
    assert await state() == "current"
    await cluster.api.delete(RESULTS, first["status"]["scanHistory"][0]["resultRef"])
    assert await state() == "broken chain"
    await cluster.kubectl("delete", "cscan", "cis", "--cascade=orphan")
    assert await state() == "scan deleted"
