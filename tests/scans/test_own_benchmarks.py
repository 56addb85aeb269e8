"""A ComplianceBenchmark under the operator, with scan pods that run the real program."""

import json

import pytest

from compliance_operator.core.results.records import CLUSTER
from compliance_operator.engine.collect.benchmarks import BENCHMARKS, sources_named
from compliance_operator.store.kinds import EXCEPTIONS
from tests.cli.outcomes import document
from tests.cluster.agents import run_real_agents
from tests.cluster.cluster import condition
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.waiting import eventually
from tests.engine.nodes import FakeNode
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import as_list, binding, plain, role
from tests.fixtures.own import HARBOUR, benchmark, new_check, policy, policy_binding

IMAGE = {"images": {"builtin": "operator.test/image:1"}}
POLICY_KINDS = "validatingadmissionpolicies,validatingadmissionpolicybindings"


@pytest.fixture
async def apply(cluster):
    applied = []

    async def apply(*documents):
        applied.extend(documents)
        done = await cluster.kubectl("apply", "-f", "-", stdin=json.dumps(as_list(documents)))
        assert done.returncode == 0, done.stderr

    await cluster.add_node("worker-1")
    await cluster.start_operator(scan_job=IMAGE)
    yield apply
    await cluster.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=json.dumps(as_list(applied)))
    await cluster.kubectl("delete", POLICY_KINDS, "--selector=!helm.sh/chart")


async def status_when(cluster, holds, name="ours", resource=BENCHMARKS):
    async def status():
        found = (await cluster.api.get(resource, name)).get("status")
        return found and holds(found) and found

    return await eventually(status)


async def waive(cluster, name, written_for, check_id):
    spec = {"type": "Waiver", "benchmark": written_for, "checkIDs": [check_id], "reason": "Needed.", "owner": "us"}
    await cluster.api.create(
        EXCEPTIONS, EXCEPTIONS.new({"name": name}, spec=spec | {"expires": "2099-01-01T00:00:00Z"})
    )


async def shown(cluster, command, *flags):
    return document(await cluster.cli(command, "cis", "--format=json", *flags))


async def test_the_status_follows_the_benchmark_its_parent_and_its_policies(cluster, apply):
    await apply(benchmark(extends="group", checks=[new_check(policy="p")]))
    status = await status_when(cluster, bool)
    assert (status["conditions"][0]["reason"], status["problems"][0][:17]) == ("InvalidBenchmark", "extends: group is")
    scan = await cluster.run_scan(scanner="builtin", benchmark="ours")
    assert condition(scan, "Failed")["reason"] == "InvalidBenchmark"

    await apply(benchmark("group", extends="cis-1.12"))
    await status_when(cluster, lambda now: "X-1: The ValidatingAdmissionPolicy p is missing" in now["problems"][0])

    await apply(policy("p", "true"))
    status = await status_when(cluster, lambda now: "problems" not in now)
    assert (status["conditions"][0]["status"], status["checks"]) == ("True", 132)
    twice = benchmark("twice", checks=[new_check(policy="p", manual=True)])
    assert "only one of" in (await cluster.kubectl("create", "-f", "-", stdin=json.dumps(twice))).stderr


async def test_a_run_seals_its_benchmark_and_an_edit_is_no_fix(cluster, apply, tmp_path):
    node = FakeNode(tmp_path / "node").as_worker()
    node.kubelet("--anonymous-auth=true", config="maxPods: 200\nstreamingConnectionIdleTimeout: 7m")
    run_real_agents(cluster, node)
    await waive(cluster, "carried", "cis-1.11", "4.2.1")
    await waive(cluster, "own", "harbour", "H-3")
    # The scan comes first, as it may in one `kubectl apply`.
    await cluster.create_scan(scanner="builtin", benchmark="harbour")
    await cluster.kubectl("apply", "-f", HARBOUR)

    first = await cluster.ended()

    report = await shown(cluster, "report")
    findings = {each["id"]: each for each in report["findings"]}
    assert (report["benchmark"], report["result"]) == ("harbour", "NonCompliant")
    assert "default" in [each["name"] for each in findings["H-2"]["objects"]]
    assert [findings[check]["exception"] for check in ("4.2.1", "H-3")] == ["carried", "own"]
    assert report["tailoring"]["digest"] == (await status_when(cluster, bool, "harbour"))["digest"]

    await cluster.cli("fix", "cis", "-o", tmp_path / "fixes")
    fixed, _, left = (tmp_path / "fixes/README.md").read_text().partition("## Not fixed")
    assert ("| H-5 " in fixed, "H-5" in left) == (True, False)

    edit = [{"op": "replace", "path": "/spec/checks/4/node/expression", "value": "settings['max-pods'] <= 10"}]
    await cluster.api.patch(BENCHMARKS, "harbour", edit)
    await apply(policy("harbour-team", "true"))
    await cluster.run_again()

    drift = await shown(cluster, "diff", "--from", first["status"]["lastScanID"])
    assert [(each["id"], each["change"]) for each in drift["benchmarkChanges"]] == [
        ("H-2", "redefined"),
        ("H-3", "redefined"),
    ]
    assert (drift["benchmarkChanged"], drift["fixed"], [each["id"] for each in drift["new"]]) == (True, [], ["H-3"])
    assert await shown(cluster, "report", "--scan-id", first["status"]["lastScanID"]) == report
    await status_when(cluster, lambda now: "H-3 changed" in now.get("message", ""), "own", EXCEPTIONS)
    assert "message" not in await status_when(cluster, lambda now: now.get("excused"), "carried", EXCEPTIONS)

    (tmp_path / "then.json").write_text((await cluster.result(first))["spec"]["plan"]["baseline"]["definition"])
    again = document(await cluster.cli("check", "cluster", "--benchmark", tmp_path / "then.json", "--format=json"))
    assert again["tailoring"] == report["tailoring"]


def with_parameter(namespace, **data):
    reference = {"name": "limits", "namespace": namespace, "parameterNotFoundAction": "Allow"}
    return [
        benchmark(checks=[new_check(policy="p")]),
        policy("p", "object.metadata.name != params.data.banned", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
        policy_binding("p", paramRef=reference),
        plain("v1", "ConfigMap", "limits", namespace) | {"data": data},
    ]


async def test_a_benchmark_of_objects_runs_one_job_and_a_changed_parameter_is_no_fix(cluster, apply):
    await cluster.add_node("down", ready=False)
    run_real_agents(cluster)
    await apply(*with_parameter(NAMESPACE, banned="default", dsn="app:CANARY@tcp(db)/app"))
    first = await cluster.run_scan(scanner="builtin", benchmark="ours")
    assert "CANARY" not in json.dumps(await cluster.result(first)), "a run keeps only what its policy reads"

    await apply(*with_parameter(NAMESPACE, banned="nothing"))
    second = await cluster.run_again()

    assert [scan["status"]["lastScanResult"] for scan in (first, second)] == ["NonCompliant", "Compliant"]
    assert {name: {pod["spec"]["nodeName"] for pod in pods} for name, pods in cluster.kubelets.pods_seen.items()} == {
        CLUSTER: {"worker-1"}
    }
    drift = await shown(cluster, "diff")
    assert (drift["fixed"], [each["change"] for each in drift["benchmarkChanges"]]) == ([], ["redefined"])
    assert drift["to"]["caveats"] == ["The benchmark is about objects alone, so the verdict says nothing of the nodes."]
    await cluster.create_scan("second", scanner="builtin")
    command = f"--namespace {NAMESPACE} --reuse-values --set controller.singletonScope=benchmark`"
    assert command in (await cluster.condition_when("Progressing", "Ignored", "second"))["message"]


async def test_policies_that_share_a_parameter_each_get_what_they_read(cluster, apply):
    documents = with_parameter(NAMESPACE, banned="default", wanted="shop", unread="a")[1:]
    asks = "has(params.data.banned) && params.data.wanted != ''"
    other = policy("q", asks, paramKind=documents[0]["spec"]["paramKind"])
    checks = [new_check(policy="p"), new_check("X-2", policy="q")]
    await apply(
        benchmark(checks=checks), *documents, other, policy_binding("q", paramRef=documents[1]["spec"]["paramRef"])
    )

    sources = await sources_named(cluster.api, CATALOG, "ours")

    assert [each["data"] for each in sources.all("ConfigMap")] == [{"banned": "default", "wanted": "shop"}]


async def test_parameters_need_a_grant_and_are_not_stored_if_they_hold_a_credential(cluster, apply):
    documents = with_parameter("default", banned="password=CANARY")
    await apply(*documents)
    await status_when(cluster, lambda now: "aggregate-to-manager" in now.get("problems", [""])[0])

    rules = [{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["limits"], "verbs": ["get"]}]
    manager = {"kind": "ServiceAccount", "name": "compliance-operator", "namespace": NAMESPACE}
    await apply(role("limits", rules), binding("limits", "limits", subject=manager))
    question = "auth", "can-i", "get", "configmap/limits", f"--as=system:serviceaccount:{NAMESPACE}:compliance-operator"

    async def is_granted():
        return (await cluster.kubectl(*question)).returncode == 0

    await eventually(is_granted)
    run_real_agents(cluster)
    scan = await cluster.run_scan(scanner="builtin", benchmark="ours")

    stored = json.dumps([await cluster.result(scan), await cluster.node_results(scan)])
    assert (scan["status"]["lastScanResult"], "CANARY" in stored) == ("Error", False)
    assert "limits seems to hold a credential" in stored
