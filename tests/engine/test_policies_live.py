"""Policies on a real API server, which is their oracle."""

import asyncio
import json
import re
import ssl
import subprocess
from collections import defaultdict
from itertools import islice

import aiohttp
import pytest
import yaml

from compliance_operator.core.results.acceptance import lines_of, pins_of
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.collect import cluster as collector
from compliance_operator.engine.judge.cluster import judge_cluster
from compliance_operator.engine.rules.own.resolution import resolve
from compliance_operator.engine.rules.own.sources import Sources
from compliance_operator.engine.rules.policies import PolicyCriterion
from compliance_operator.runtime import client
from compliance_operator.runtime.credentials import ambient
from tests.cluster.control_plane import NAMESPACE, ControlPlane
from tests.cluster.operator import PROGRAM
from tests.cluster.waiting import eventually
from tests.engine import policy_cases as cases
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import PRIVILEGED, as_list, plain, pod_spec, role, workload
from tests.fixtures.policies import benchmark_with, bound, definition, judged_files, on, policy

OURS = [name for name, rule in CATALOG.rules.items() if isinstance(rule.criterion, PolicyCriterion) and not rule.manual]
PLURALS = {"Widget": "widgetry", "PriorityClass": "priorityclasses"}
WARNING = re.compile(r"for ValidatingAdmissionPolicy '(.+?)' with binding '.+?': (.*)\"")
POLICY_KINDS = "validatingadmissionpolicybindings,validatingadmissionpolicies"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """Its own, since a policy reaches every test that shares a cluster."""
    with ControlPlane(tmp_path_factory.mktemp("policies")) as plane:
        plane.install_chart()
        plane.start_controller_manager("--controllers=clusterrole-aggregation")
        homes = [plain("v1", "Namespace", name, labels=labels) for name, labels in cases.NAMESPACES.items()]
        accounts = [
            plain("v1", "ServiceAccount", name, home) for home in cases.NAMESPACES for name in ("default", "robot")
        ]
        apply(plane, cases.WIDGETS, *homes, *accounts, *cases.PARAMS)
        yield plane


@pytest.fixture(autouse=True)
def no_policy_stays(plane):
    yield
    for kind in (*POLICY_KINDS.split(","), "complianceexceptions"):
        group = "compliance.openfuyao.cn/v1alpha1" if kind.startswith("c") else "admissionregistration.k8s.io/v1"
        plane.kubectl("delete", "--raw", f"/apis/{group}/{kind}")


@pytest.fixture
async def ask(plane):
    """Sends an object as a dry run, and gives the status and the warnings."""
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.certificate), limit=4)
    headers = {"Authorization": f"Bearer {plane.admin_token}"}
    async with aiohttp.ClientSession(plane.url, connector=connector, headers=headers) as session:

        async def ask(item, *, dry=True, method="POST", suffix="", user=None):
            version, home = item["apiVersion"], item["metadata"].get("namespace")
            plural = PLURALS.get(item["kind"], f"{item['kind'].lower()}s")
            path = f"/api{'s' * ('/' in version)}/{version}{f'/namespaces/{home}' if home else ''}/{plural}{suffix}"
            acting = {"Impersonate-User": user, "Impersonate-Group": "system:masters"} if user else {}
            query = {"dryRun": "All"} if dry else {}
            async with session.request(method, path, json=item, params=query, headers=acting) as answer:
                is_denied = "ValidatingAdmissionPolicy" in await answer.text()
                return "denied" if is_denied else answer.status, answer.headers.getall("Warning", [])

        yield ask


def apply(plane, *objects):
    plane.kubectl("apply", "--server-side", "--validate=false", "-f", "-", stdin=as_list(objects))


async def in_force(plane, ask, *objects):
    """The API server takes up policies in the order of their writing."""
    name = f"last-{abs(hash(json.dumps(objects)))}"
    apply(plane, *objects, policy(name, on("limitranges"), "false"), bound(name))

    async def is_taken_up():
        return name in str(await ask(plain("v1", "LimitRange", "a", "play")))

    await eventually(is_taken_up)


def admission(plane, *arguments):
    command = [PROGRAM, "admission", f"--kubeconfig={plane.kubeconfig}", *arguments]
    return list(yaml.load_all(subprocess.check_output(command), yaml.CSafeLoader))


def saved(folder, documents):
    (path := folder / "own.yaml").write_text(json.dumps(as_list(documents)))
    return f"--benchmark={path}"


async def scan(plane, benchmark, kubeconfig=None):
    async with client.connect(ambient(str(kubeconfig or plane.kubeconfig))) as api:
        inventory = await collector.read_cluster(api, await api.server_version(), benchmark)
    return {check.id: check for check in judge_cluster(inventory, benchmark).checks}


def findings(checks):
    """By object's name, then by check."""
    assert [check for check in checks.values() if check.status not in ("PASS", "FAIL")] == []
    found = defaultdict(dict)
    for check in checks.values():
        for named in check.objects:
            found[named.name][check.id] = named.detail
    return found


def warn_of(plane, level):
    plane.kubectl("label", "namespaces", *cases.NAMESPACES, f"pod-security.kubernetes.io/warn={level}", "--overwrite")


async def test_500_objects_are_denied_exactly_when_the_scan_has_a_finding(plane, ask, tmp_path):
    candidates = list(islice(cases.seeded_objects(22), 530))
    made = await asyncio.gather(*(ask(item, dry=False) for item in candidates))
    objects = {
        item["metadata"]["name"]: item for item, (status, _) in zip(candidates, made, strict=True) if status == 201
    }
    assert len(objects) >= 500
    documents = [*cases.FEATURES, *cases.BINDINGS]
    checks = await scan(plane, benchmark_with(documents, OURS))
    found = findings(checks)
    levels = {
        level: findings(await scan(plane, CATALOG.benchmark(f"pss-{level}"))) for level in ("baseline", "restricted")
    }
    # No pod of a Linux cluster can be a Windows one, or do without a security context and still have few faults.
    assert {name for name, check in checks.items() if not check.objects} <= {"host-process", "security-contexts"}
    assert 50 < sum(not found[name] for name in objects) < 450
    exported = admission(plane, saved(tmp_path, definition(documents, OURS)))

    warn_of(plane, "baseline")
    await in_force(plane, ask, *documents, *exported)
    for (name, item), (_, warnings) in zip(
        objects.items(), await asyncio.gather(*map(ask, objects.values())), strict=True
    ):
        said = defaultdict(list)
        for warning in filter(None, map(WARNING.search, warnings)):
            said[warning[1]].append(warning[2])
        ours = {re.sub("^compliance-own-|-templates$", "", each) for each in said if each.startswith("compliance-")}
        assert ours == found[name].keys(), (item, warnings)
        # As it was written, a policy on pods never sees a workload.
        for each in cases.FEATURES:
            key, is_template = each["metadata"]["name"], "template" in str(item.get("spec")).lower()
            if not (is_template and "'pods'" in str(each["spec"]["matchConstraints"])):
                assert "; ".join(dict.fromkeys(said[key])) == found[name].get(key, ""), (item, warnings)
        assert ("would violate PodSecurity" in str(warnings)) == bool(levels["baseline"][name]), (item, warnings)

    warn_of(plane, "restricted")
    bindings = [each for each in exported if each["kind"].endswith("Binding")]
    await in_force(plane, ask, *(each | {"spec": each["spec"] | {"validationActions": ["Deny"]}} for each in bindings))
    for name, (status, warnings) in zip(objects, await asyncio.gather(*map(ask, objects.values())), strict=True):
        assert status == ("denied" if found[name] else 409), objects[name]
        assert ("would violate PodSecurity" in str(warnings)) == bool(levels["restricted"][name]), objects[name]


async def test_kubernetes_functions_give_what_the_api_server_gives(plane, ask):
    tests = [{"expression": each, "message": each} for each in (*cases.FUNCTIONS, "[1].sum() == 2")]
    functions = policy("functions", on("configmaps", resourceNames=["x"]), *tests)

    await in_force(plane, ask, functions, bound("functions"))

    _, warnings = await ask(cases.PARAMS[2])
    assert [WARNING.search(each)[2] for each in warnings] == ["[1].sum() == 2"]
    (check,) = (await scan(plane, benchmark_with([functions]))).values()
    assert (check.status, [named.detail for named in check.objects]) == ("FAIL", ["[1].sum() == 2"]), check


async def test_formats_take_the_texts_that_the_api_server_takes(plane, ask):
    def taken(name):
        places = f"variables.texts.transformList(n, text, !format.{name}().validate(text).hasValue(), string(n))"
        return {"expression": "false", "messageExpression": f"'{name} ' + {places}.join(',')"}

    texts = {"texts": json.dumps(cases.TEXTS)}
    formats = policy("formats", on("configmaps", resourceNames=["x"]), *map(taken, cases.FORMATS), variables=texts)

    await in_force(plane, ask, formats, bound("formats"))

    _, warnings = await ask(cases.PARAMS[2])
    (check,) = (await scan(plane, benchmark_with([formats]))).values()
    assert [named.detail.split("; ") for named in check.objects] == [[WARNING.search(each)[2] for each in warnings]]


async def test_a_field_that_a_chart_leaves_empty_is_as_absent_in_a_file_as_to_the_api_server(plane, ask):
    container = {"name": "a", "image": "a", "resources": {"limits": {}}, "securityContext": {}, "args": []}
    spec = pod_spec(containers=[container], priorityClassName="", nodeSelector={"a": ""}, hostPID=False, hostname="")
    app = workload("Deployment", "empty", spec, annotations={})
    app["spec"]["replicas"] = 0
    paths = [f"containers[0].{each}" for each in ("resources.limits", "securityContext", "args")]
    paths += ["priorityClassName", "nodeSelector.a", "hostPID", "automountServiceAccountToken"]
    paths = ["metadata.annotations", "spec.replicas", *(f"spec.template.spec.{each}" for each in paths)]
    tests = ({"expression": f"has(object.{path})", "message": path} for path in paths)
    present = policy("present", on("deployments", group="apps"), *tests)

    await in_force(plane, ask, present, bound("present"))

    _, warnings = await ask(app)
    absent = [found[2] for found in map(WARNING.search, warnings) if found]
    (named,) = judged_files(benchmark_with([present]), [app])["present"].objects
    assert named.detail.split("; ") == absent


async def test_a_parameter_that_the_plan_lacks_is_not_taken_from_the_cluster(plane):
    named = policy("named", on("namespaces"), "true", paramKind={"apiVersion": "v1", "kind": "ConfigMap"})
    sources = Sources.of(definition([named, bound("named", paramRef={"name": "x", "namespace": "default"})]), "a file")

    checks = [
        (await scan(plane, resolve(each, CATALOG)))["named"] for each in (sources, Sources.unpacked(sources.packed))
    ]

    assert [check.status for check in checks] == ["PASS", "ERROR"]
    assert "the parameter x is missing" in checks[1].reason


def waiver(name, check, *objects):
    terms = {
        "type": "Waiver",
        "benchmark": "own",
        "checkIDs": [check],
        "objects": [*objects],
        "reason": "a",
        "owner": "a",
    }
    head = plain("compliance.openfuyao.cn/v1alpha1", "ComplianceException", name)
    return head | {"spec": terms | {"expires": "2099-01-01T00:00:00Z"}}


async def test_an_exclusion_is_as_narrow_as_its_waiver_and_what_runs_keeps_running(plane, ask, tmp_path):
    def app(name, home="shop", kind="Deployment", image="registry.test/app:1", second=False, **metadata):
        spec = pod_spec(PRIVILEGED)
        spec["containers"][0]["image"] = image
        spec["initContainers"] = [spec["containers"][0] | {"name": "more"}] * second
        return workload(kind, name, spec, home, **metadata)

    def owned(version, kind, name):
        return {
            "ownerReferences": [{"apiVersion": version, "kind": kind, "name": name, "uid": "1", "controller": True}]
        }

    rule, accepts = "privileged-containers", {"accepts": ["container app: privileged: true"]}
    apply(
        plane,
        *(app("there"), app("unwaived"), app("running", kind="Pod")),
        waiver("listed", rule, {"kind": "Deployment", "namespace": "shop", "name": "agent", **accepts}),
        waiver("as-it-is", rule, {"kind": "Deployment", "namespace": "shop", "name": "there"}),
        waiver("starred", rule, {"kind": "DaemonSet", "namespace": "bl*", "name": "a.*", **accepts}),
        waiver("custom", rule, {"kind": "Widget", "namespace": "shop", "name": "w", **accepts}),
        waiver("image", "variables", {"kind": "Deployment", "namespace": "shop", "name": "*", "accepts": ["runs x"]}),
    )
    benchmark = saved(tmp_path, definition(cases.FEATURES[:1], [rule]))
    await in_force(plane, ask, *admission(plane, benchmark, "--action=Deny"))
    controller = "system:serviceaccount:kube-system:replicaset-controller"
    pod = app("p", kind="Pod", **owned("apps/v1", "ReplicaSet", "agent-1"))
    restarted = app("unwaived")
    restarted["spec"]["template"]["metadata"]["annotations"] = {"kubectl.kubernetes.io/restartedAt": "now"}

    def debugged(context):
        running = json.loads(plane.kubectl("get", "pod", "running", "-n", "shop", "-o", "json"))
        running["spec"]["ephemeralContainers"] = [{"name": "d", "image": "x", "securityContext": context}]
        return ask(running, method="PUT", suffix="/running/ephemeralcontainers")

    admitted = {
        "a waived workload": ask(app("agent")),
        "one whose waiver lists nothing": ask(app("there", image="x"), method="PUT", suffix="/there"),
        "one that fits a pattern": ask(app("a.b", "blog", "DaemonSet")),
        "one of a waived controller": ask(app("s", kind="StatefulSet", **owned("example.com/v1", "Widget", "w"))),
        "a controller's pod": ask(pod, user=controller),
        "a scan's Job": ask(app("j", kind="Job"), user=f"system:serviceaccount:{NAMESPACE}:compliance-operator"),
        "a restart": ask(restarted, method="PUT", suffix="/unwaived"),
        "a plain debug container": debugged({}),
    }
    denied = {
        "another name": ask(app("agent-2")),
        "another namespace": ask(app("agent", "blog")),
        "another kind": ask(app("agent", kind="DaemonSet")),
        "one more fault": ask(app("agent", second=True)),
        "one more than it had": ask(app("there", second=True), method="PUT", suffix="/there"),
        "another image": ask(app("agent", image="y")),
        "a dot that is no wildcard": ask(app("axb", "blog", "DaemonSet")),
        "a pod that only claims an owner": ask(pod),
        "a changed workload": ask(app("unwaived", image="x"), method="PUT", suffix="/unwaived"),
        "a privileged debug container": debugged({"privileged": True}),
    }

    outcomes = {case: (await answer)[0] for case, answer in (admitted | denied).items()}
    assert {case: "ok" if status in (200, 201) else status for case, status in outcomes.items()} == (
        dict.fromkeys(admitted, "ok") | dict.fromkeys(denied, "denied")
    )


async def test_a_waiver_that_followed_its_rule_excludes_only_what_it_first_accepted(plane, ask):
    def agent(*containers):
        spec = pod_spec(PRIVILEGED)
        spec["containers"] = [spec["containers"][0] | {"name": name} for name in containers]
        return workload("Deployment", "grown", spec)

    first = NamedObject("Deployment", "grown", "shop", "container app: privileged: true")
    written = waiver("old", "5.2.2", {"kind": "Deployment", "namespace": "shop", "name": "grown"})
    written["spec"]["benchmark"] = "cis-1.12"
    await in_force(plane, ask, written)  # and the last test's policies are not
    apply(plane, agent("app", "more"))
    pins = lines_of(pins_of("5.2.2", [first], detail_only=False))
    status = json.dumps({"status": {"accepted": pins, "acceptedUntil": written["spec"]["expires"]}})
    plane.kubectl("patch", "complianceexception", "old", "--subresource=status", "--type=merge", "-p", status)

    await in_force(plane, ask, *admission(plane, "--benchmark=pss-baseline", "--action=Deny"))

    assert [(await ask(each))[0] for each in (agent("app"), agent("app", "more"))] == [409, "denied"]


async def test_neither_an_owner_nor_anothers_waiver_lets_a_fault_in(plane, ask, tmp_path):
    said = {"expression": "has(object.metadata.labels.team)", "messageExpression": "object.metadata.labels.team + '?'"}
    team = policy("team", on("pods"), said, failurePolicy="Ignore")
    owner = [{"apiVersion": "example.com/v1", "kind": "Gadget", "name": "r", "uid": "1", "controller": True}]
    labels = {"owned": {"team": "a", "app": "a"}, "old": {"app": "a"}}
    pods = (workload("Pod", name, pod_spec(), labels=each, ownerReferences=owner) for name, each in labels.items())
    other = waiver("other", "team", {"kind": "Pod", "namespace": "shop", "name": "x", "accepts": ["?"]})
    await in_force(plane, ask, other)
    apply(plane, *pods)
    await in_force(plane, ask, *admission(plane, saved(tmp_path, definition([team])), "--action=Deny"))

    def relabelled(name, **labels):
        running = json.loads(plane.kubectl("get", "pod", name, "-n", "shop", "-o", "json"))
        running["metadata"]["labels"] = labels
        return ask(running, method="PUT", suffix=f"/{name}")

    new = workload("Pod", "new", pod_spec(), labels={"app": "a"})
    answers = await asyncio.gather(relabelled("old", app="b"), relabelled("owned", app="a"), ask(new))
    assert [status for status, _ in answers] == [200, "denied", "denied"]


async def test_a_scan_reports_an_exclusion_that_has_outlived_its_waiver(plane):
    apply(plane, waiver("w", "1.2") | {"spec": waiver("w", "1.2")["spec"] | {"benchmark": "pss-baseline"}})
    (excluding,) = (each for each in admission(plane, "--benchmark=pss-baseline") if "2099" in str(each["metadata"]))

    async def stale():
        named = (await scan(plane, benchmark_with([], ["host-pid"])))["host-pid"].objects
        return [f"{each}: {each.detail}" for each in named if each.kind == "ValidatingAdmissionPolicy"]

    apply(plane, excluding)
    assert await stale() == []
    apply(plane, json.loads(json.dumps(excluding).replace("2099", "2020")))
    (finding,) = await stale()
    assert "compliance-pss-baseline-1.2: still excludes the waiver w, which expired at 2020-01-01" in finding


async def test_the_job_lists_another_kind_once_a_role_grants_it_and_never_sees_a_secrets_data(plane, monkeypatch):
    monkeypatch.setattr(collector, "_PAUSES", (0,))
    secret = plain("v1", "Secret", "applied", "shop") | {"stringData": {"a": "CANARY"}}
    plane.kubectl("apply", "-f", "-", stdin=secret)  # which copies it into an annotation
    leak = "object.metadata.?annotations.orValue({}).transformList(key, value, value).join(' ') + object.type"
    benchmark = benchmark_with(
        [
            policy(
                "metadata", on("secrets", resourceNames=["applied"]), {"expression": "false", "messageExpression": leak}
            ),
            policy("data", on("secrets"), "!has(object.data)"),
            policy("unserved", on("gadgets", group="example.com"), "false"),
            policy("namespaces", on("namespaces"), "true"),
        ]
    )
    job = plane.write_kubeconfig("job", plane.token_of("compliance-scan-cluster"))

    checks = await scan(plane, benchmark, job)

    assert [checks[key].status for key in ("metadata", "unserved", "namespaces")] == ["ERROR", "NOT_APPLICABLE", "PASS"]
    assert re.search("right to list secrets .* compliance.openfuyao.cn/aggregate-to-scan", checks["metadata"].reason)

    grant = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]
    apply(plane, role("scan-secrets", grant, labels={"compliance.openfuyao.cn/aggregate-to-scan": "true"}))

    async def granted():
        checks = await scan(plane, benchmark, job)
        return checks["metadata"].status == "FAIL" and checks

    checks = await eventually(granted)
    manager = f"--as=system:serviceaccount:{NAMESPACE}:compliance-operator"
    assert "secrets" not in plane.kubectl("auth", "can-i", "--list", manager)
    assert [named.detail for named in checks["metadata"].objects] == ["[redacted]Opaque"]
    assert (checks["data"].status, checks["data"].reason[:33]) == ("ERROR", "No rule can read a Secret's data:")
