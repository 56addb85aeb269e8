"""What is sealed is what the plan names, though it is read from the API server's cache."""

import json

from compliance_operator.store.kinds import NODE_RESULTS


async def test_a_result_that_the_plan_lacks_is_removed_and_one_that_was_deleted_is_made_again(cluster):
    for name in ("worker-1", "worker-2"):
        await cluster.add_node(name)
    cluster.kubelets.behaviour["worker-2"].hangs = True
    await cluster.start_operator()
    await cluster.create_scan(scanType="worker")
    (own,) = await cluster.until_count(NODE_RESULTS, 1)
    await cluster.scan_when(lambda status: status["progress"] == "1/2")
    stray = NODE_RESULTS.new({"name": "stray", "labels": own["metadata"]["labels"]}, spec=own["spec"])
    await cluster.api.create(NODE_RESULTS, stray)
    await cluster.api.delete(NODE_RESULTS, own["metadata"]["name"])
    cluster.kubelets.behaviour["worker-2"].hangs = False
    cluster.kubelets.look_again()

    await cluster.ended()

    report = json.loads((await cluster.cli("report", "cis", "--format=json")).stdout)
    assert (report["problems"], [node["nodeName"] for node in report["nodes"]]) == ([], ["worker-1", "worker-2"])
    assert not await cluster.api.get(NODE_RESULTS, "stray")
