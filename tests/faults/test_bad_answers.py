"""The API server throttles, fails, loses answers, restarts, or stops taking the operator's token."""

import asyncio
import json
import random
from collections import Counter

import pytest
from aiohttp import web

from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.resources import SECRETS
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import SCANS
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.waiting import eventually
from tests.faults.proxy import refusal
from tests.faults.scenario import assert_one_clean_run, assert_outcome, behave, hold_mid_run

slow = pytest.mark.slow


async def live_a_whole_life(cluster):
    """Create, scan, trigger and evict. The trigger gives exactly one run. Then delete."""
    await cluster.create_scan(maxHistory=1)
    await assert_one_clean_run(cluster)
    await assert_outcome(cluster, await cluster.run_again())
    assert {len(pods) for pods in cluster.kubelets.pods_seen.values()} == {2}
    await cluster.api.delete(SCANS, "cis")
    await cluster.until_count(SCANS, 0)


@slow
async def test_every_write_succeeds_and_its_answer_is_lost(cluster, proxy, operator):
    async def lose_the_answer(call, forward):
        answer = await forward()
        return call.hang_up() if call.is_write and call.was_applied else answer

    with proxy.applying(lose_the_answer):
        await live_a_whole_life(cluster)


@slow
@pytest.mark.parametrize("seed", [1, 2])
async def test_a_fifth_of_all_calls_get_a_500_before_or_after_they_take_effect(cluster, proxy, operator, seed):
    chance, spoiled = random.Random(seed), []

    async def fail_some(call, forward):
        if chance.random() > 0.2:
            return await forward()
        spoiled.append(call)
        if call.is_write and chance.random() < 0.5:
            await forward()
        return refusal(500, "InternalError")

    with proxy.applying(fail_some):
        await live_a_whole_life(cluster)

    assert {call.was_applied for call in spoiled} == {True, False}


@slow
async def test_a_429_is_tried_again_no_sooner_than_it_asks(cluster, proxy, operator):
    throttled, waits, early = {}, [], []

    async def throttle_each_kind_once(call, forward):
        kind, target = (call.method, call.resource, call.is_watch), (call.request.raw_path, call.content)
        if kind not in throttled:
            throttled[kind] = (target, call.at)
            return refusal(429, "TooManyRequests", **{"Retry-After": "1"})
        if throttled[kind][0] == target:
            waits.append(wait := call.at - throttled[kind][1])
            if wait < 1:
                early.append(kind)
                return refusal(429, "TooManyRequests", **{"Retry-After": "1"})
        return await forward()

    with proxy.applying(throttle_each_kind_once):
        proxy.break_watches()
        await cluster.create_scan()
        await assert_one_clean_run(cluster)

    assert len(waits) > 10
    # Two loops may read the same thing at once. One that did not wait would be back again and again.
    assert all(method == "GET" for method, _, _ in early)
    assert len(early) == len(set(early))


@slow
async def test_a_result_that_cannot_be_stored_waits_in_its_job_past_the_deadline(cluster, proxy, start):
    await cluster.add_three_nodes()
    await start(scan_job={"startGracePeriod": "5s"})
    refused = Counter()

    async def refuse_results(call, forward):
        if (call.method, call.resource) != ("POST", "compliancescannoderesults"):
            return await forward()
        refused[call.name] += 1
        return refusal(500, "InternalError")

    with proxy.applying(refuse_results):
        await cluster.create_scan(scanType="worker", timeout="8s")
        assert "keeps trying" in (await cluster.condition_when("Progressing", "ApiError"))["message"]
        await eventually(lambda: len(refused) == 2 and min(refused.values()) >= 6)

    await assert_one_clean_run(cluster, nodes=["worker-1", "worker-2"])


@slow
async def test_the_api_server_restarts_mid_run(cluster, operator):
    await hold_mid_run(cluster)

    cluster.control_plane.stop("kube-apiserver")
    await asyncio.to_thread(cluster.control_plane.start_api_server)
    behave(cluster, "worker-1")

    await assert_one_clean_run(cluster)
    assert operator.process.poll() is None


@slow
async def test_the_token_is_revoked_mid_run_and_the_new_one_is_picked_up(cluster, proxy):
    secrets, plane = SECRETS.within(NAMESPACE), cluster.control_plane
    await cluster.api.create(secrets, secrets.new({"name": "anchor"}))
    binding = ("--bound-object-kind=Secret", "--bound-object-name=anchor")
    old = plane.kubectl("create", "token", "compliance-operator", "-n", NAMESPACE, *binding).strip()
    await cluster.add_three_nodes()
    operator = await cluster.start_operator("--leader-elect", kubeconfig=proxy.kubeconfig(old))
    await hold_mid_run(cluster)

    proxy.kubeconfig(cluster.operator_token)
    await cluster.api.delete(secrets, "anchor")
    async with connect(ambient(str(plane.write_kubeconfig("revoked", old)))) as client:

        async def is_revoked():
            try:
                await client.get(SCANS, "cis")
            except ApiError as error:
                return error.status == 401

        await eventually(is_revoked)
    behave(cluster, "worker-1")

    await assert_one_clean_run(cluster)
    assert any(call.status == 401 for call in proxy.calls)
    assert operator.process.poll() is None
    assert old not in operator.log


@slow
async def test_pods_that_finished_while_the_operator_was_down_count_after_the_deadline(cluster, operator, start):
    await hold_mid_run(cluster, scanType="worker", timeout="10s")
    operator.kill()
    behave(cluster, "worker-1")
    await asyncio.sleep(10)

    await start()

    await assert_one_clean_run(cluster, nodes=["worker-1", "worker-2"])


@pytest.mark.parametrize("lacking", ["worker-2", "(cluster)"])
async def test_a_report_is_whole_when_the_servers_cache_is_behind(cluster, proxy, operator, lacking):
    await cluster.create_scan()
    await assert_one_clean_run(cluster)
    withheld = []

    async def behind(call, forward):
        answer = await forward()
        if "resourceVersionMatch" not in call.request.query:
            return answer
        page = json.loads(answer.body)
        withheld.extend(item for item in page["items"] if item["spec"]["nodeName"] == lacking)
        return web.json_response(page | {"items": [item for item in page["items"] if item not in withheld]})

    kubeconfig = proxy.kubeconfig(cluster.operator_token)
    with proxy.applying(behind):
        done = await cluster.cli("report", "cis", "--format=json", f"--kubeconfig={kubeconfig}")

    report = json.loads(done.stdout)
    assert len(withheld) == 1
    assert report["result"] == "Compliant"
    assert lacking in {node["nodeName"] for node in report["nodes"]}
