"""A user's policy on files, and what happens when it is wrong or hostile."""

import pytest

from compliance_operator.core.results.faults import faults_of
from compliance_operator.engine.cel import sandbox
from compliance_operator.engine.cel.compiler import compiled
from compliance_operator.engine.cel.reads import Reads
from compliance_operator.engine.collect.examination import examiner_for
from compliance_operator.engine.facts.inventory import Inventory
from compliance_operator.engine.judge.cluster import judge_cluster
from compliance_operator.engine.rules.policies import ByPolicy
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.objects import named_by, plain, pod_spec, workload
from tests.fixtures.policies import benchmark_with, bound, judged_files, on, policy

APP = workload("Deployment", "app", pod_spec())
PODS = on("pods")
SOUND = policy("sound", PODS, "has(object.spec.hostname)")
DOUBLING = {"v0": "'0123456789'"} | {
    f"v{n}": f"variables.v{n - 1}.replace('0', variables.v{n - 1})" for n in range(1, 40)
}


def judged(*documents, objects=(APP,)):
    """The check of the policy `it`. Another goes on beside it, whatever it does."""
    checks = judged_files(benchmark_with([*documents, SOUND]), [*objects, workload("Job", "last", pod_spec())])
    assert "Job shop/last" in map(str, checks["sound"].objects)
    return checks["it"]


@pytest.mark.parametrize(
    ("broken", "problem"),
    [
        (policy("it", PODS, "true &&\n  (1 +"), "validations[0].expression, line 2, column 7: Syntax error"),
        (
            policy("it", PODS, "true", "'a'.zork()"),
            "validations[1].expression, line 1, column 9: undeclared reference to 'zork'",
        ),
        (policy("it", PODS, "format.email().validate('') == null"), "undeclared reference to 'format'"),
        (policy("it", PODS, "'yes'"), "it must give a bool, and gives string"),
        (
            policy("it", PODS, "variables.a", variables={"a": "variables.b", "b": "true"}),
            "no variable b is defined before",
        ),
        (policy("it", PODS, "true", conditions=["1 +"]), "matchConditions[0].expression, line 1"),
        (policy("it", PODS, "(" * 200 + "true" + ")" * 200), "nested more than 32 deep"),
        (policy("it", PODS, *[f"'{'a' * 90_000}' != ''"] * 3), "more than 200,000 characters"),
        (policy("it", PODS, f"size([1]{'.map(x, {x: x})' * 26}) > 0"), "more than 10 keys"),
        (policy("it", PODS), "validations: it needs at least one"),
        (policy("it", PODS, "true", validation=[]), "spec.validation: Extra inputs are not permitted"),
    ],
)
def test_a_policy_that_does_not_compile_says_where(broken, problem):
    assert problem in ByPolicy(name="it", spec=broken["spec"]).problems()[0]


@pytest.mark.parametrize(
    ("hostile", "reason"),
    [
        (policy("it", PODS, "1 +"), "line 1, column 4"),
        (
            policy("it", PODS, "object.spec.dnsPolicy == 'None'", failurePolicy="Ignore"),
            "On Deployment shop/app, there is no field dnsPolicy. A file lacks",
        ),
        (policy("it", PODS, "object.kind"), "On Deployment shop/app, the expression gives string, not bool"),
        (policy("it", PODS, "true", conditions=["object.nope"]), "no field nope"),
        (policy("it", PODS, "lists.range(200).all(a, lists.range(200).all(b, true))"), "10,000 iterations"),
        (
            policy("it", PODS, "size(variables.v39) > 0", variables=DOUBLING),
            "On Deployment shop/app, the expression passed its budget of",
        ),
        (
            policy(
                "it",
                PODS,
                "lists.range(9000).all(n, !(-1 in variables.many))",
                variables={"many": "lists.range(400000)"},
            ),
            "On Deployment shop/app, the expression passed its budget of 2 s",
        ),
        (
            policy("it", PODS, "params.data.a == ''", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
            "no binding gives",
        ),
        (
            policy("it", PODS, "params == null || false", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
            "without them it passes any object",
        ),
    ],
)
def test_a_policy_that_fails_is_an_error_and_the_others_go_on(hostile, reason):
    check = judged(hostile)

    assert check.status == "ERROR"
    assert reason in check.reason


def test_a_policy_that_is_slow_on_every_object_is_stopped(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS_FOR_ALL", -1)

    checks = judged_files(benchmark_with([policy("it", PODS, "true")]), [APP])

    assert (checks["it"].status, "for all objects" in checks["it"].reason) == ("ERROR", True)


@pytest.mark.parametrize(
    ("documents", "reason"),
    [
        ([policy("it", on("pods", operations=["UPDATE", "DELETE"]), "false")], "only for UPDATE"),
        ([policy("it", PODS, "false", conditions=["request.operation == 'UPDATE'"])], "asks nothing of a new object"),
        ([policy("it", PODS, "oldObject == null || object.spec == oldObject.spec")], "asks nothing of a new object"),
        (
            [
                policy("it", PODS, "false", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
                bound("it", paramRef={"name": "a", "parameterNotFoundAction": "Allow"}),
            ],
            "not in the files",
        ),
        ([policy("it", on("pods/exec", operations=["*"]), "false")], "or a subresource"),
        (
            [
                policy("it", PODS, "false"),
                bound("it", matchResources={"resourceRules": [on("pods", operations=["UPDATE"])]}),
            ],
            "only for UPDATE",
        ),
        (
            [policy("it", PODS, "variables.who == ''", variables={"who": "request.userInfo.username"})],
            "request.userInfo",
        ),
        ([policy("it", PODS, "authorizer.group('').resource('pods').check('get').allowed()")], "authorizer"),
        ([policy("it", PODS, "false", match={"namespaceSelector": {"matchLabels": {"a": "b"}}})], "not in the files"),
        ([policy("it", PODS, "!has(namespaceObject.metadata.labels)")], "not in the files"),
        (
            [
                policy("it", PODS, "true", paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
                bound("it", paramRef={"name": "a"}),
            ],
            "not in the files",
        ),
    ],
)
def test_what_cannot_be_judged_is_not_checked(documents, reason):
    check = judged(*documents)

    assert (check.status, reason in check.reason) == ("NOT_CHECKED", True), check


@pytest.mark.parametrize(
    ("it", "status"),
    [
        (policy("it", PODS, "false", conditions=["has(object.spec.hostname)"]), "NOT_APPLICABLE"),
        (policy("it", PODS, "true", conditions=["has(object.spec.containers)"]), "PASS"),
        (policy("it", PODS, "request.operation == 'DELETE' || params != null || has(object.spec.os)"), "FAIL"),
        (policy("it", PODS, "has(object.metadata.name) && has(object.spec.os)"), "FAIL"),
    ],
)
def test_a_policy_passes_only_if_it_judged_something(it, status):
    assert judged(it).status == status


def test_two_long_messages_that_differ_after_the_cut_are_two_faults():
    said = {"expression": "false", "messageExpression": f"'{'a ' * 300}' + object.spec.?hostname.orValue('')"}
    pods = [workload("Pod", name, pod_spec(hostname=name)) for name in "bc"]

    assert len({faults_of(named) for named in judged(policy("it", PODS, said), objects=pods).objects}) == 3


def test_a_namespace_counts_wherever_it_is_in_the_files_and_the_check_says_what_bindings_left_out():
    homes = [plain("v1", "Namespace", "shop", labels={"env": "prod"}), plain("v1", "Namespace", "play")]
    only_prod = bound("it", matchResources={"namespaceSelector": {"matchLabels": {"env": "prod"}}})

    check = judged(
        policy("it", PODS, "false"), only_prod, objects=[APP, workload("Pod", "p", pod_spec(), "play"), *homes]
    )

    assert [str(named) for named in check.objects] == ["Deployment shop/app", "Job shop/last"]
    assert check.reason == "Its bindings leave out objects in play."


def test_a_file_of_any_kind_is_handed_over_as_json():
    text = """
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a, labels: {day: 2026-01-01, "no": "a\\0b"}}, spec: }
---
{apiVersion: example.com/v1, kind: Proxy, metadata: {name: b}}
---
{apiVersion: v1, kind: Pod, metadata: {name: c}, spec: {containers: [{name: c, resources: {limits: {cpu: 1}}}]}}
"""
    labels = "object.metadata.labels.day == '2026-01-01' && size(object.metadata.labels.no) == 3 && !has(object.spec)"
    documents = [
        policy("ingress", on("ingresses", group="networking.k8s.io"), labels),
        policy("custom", on("proxies", group="example.com"), "false"),
        policy("quantity", PODS, "quantity(object.spec.containers[0].resources.limits.cpu) == quantity('1000m')"),
        policy("absent", on("configmaps"), "false"),
    ]

    statuses = {key: check.status for key, check in judged_files(benchmark_with(documents), text).items()}

    assert statuses == {"ingress": "PASS", "custom": "FAIL", "quantity": "PASS", "absent": "NOT_APPLICABLE"}


@pytest.mark.parametrize(
    "reading", ["object.data.a", "object.stringData.a", "string(object['da' + 'ta'].a)", "'%s'.format([object])"]
)
def test_no_rule_reads_a_secrets_data_in_a_file_either(reading):
    secret = plain("v1", "Secret", "s", "shop") | {"data": {"a": "CANARY"}, "stringData": {"a": "CANARY"}}

    check = judged(policy("it", on("secrets"), {"expression": "false", "messageExpression": reading}), objects=[secret])

    assert (check.status, "CANARY" in repr(check)) == ("ERROR", False)


@pytest.mark.parametrize("parse", ["quantity", "ip", "cidr", "semver", "url"])
def test_an_error_does_not_repeat_the_value_that_it_met(parse):
    test = f"object.spec.containers[0].?env.orValue([]).all(e, {parse}(e.value) != {parse}(e.value))"
    spec = pod_spec(containers=[{"name": "a", "env": [{"name": "DB_PASSWORD", "value": "CANARY"}]}])

    check = judged(policy("it", PODS, test), objects=[workload("Pod", "a", spec)])

    assert (check.status, "CANARY" in repr(check)) == ("ERROR", False)


def test_a_message_is_redacted_capped_and_one_fault():
    said = r"'a; password=CANARY \x1b[2J ' + lists.range(900).map(n, string(n)).join(' ')"

    named = judged(policy("it", PODS, {"expression": "false", "messageExpression": said})).objects[0]

    assert named.detail.startswith("a; password=[redacted] \ufffd[2J 0 1") and named.detail.endswith("[cut]")
    (fault,) = faults_of(named)
    assert max(len(named.detail), len(fault)) <= 512 and fault.startswith(named.detail[:480])


def test_a_job_that_has_ended_is_still_judged_as_a_job():
    ended = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    tidy = policy("tidy", on("jobs", group="batch"), "has(object.spec.ttlSecondsAfterFinished)")

    evaluation = cluster_evaluation([workload("Job", "old", pod_spec()) | ended], benchmark_with([tidy, SOUND]))

    assert (named_by(evaluation, "tidy"), named_by(evaluation, "sound")) == ({"Job shop/old"}, set())


def test_the_pods_of_one_template_are_judged_once_and_named_by_their_owner(monkeypatch):
    asked, run = [], sandbox.Sandbox.run
    monkeypatch.setattr(sandbox.Sandbox, "run", lambda *arguments: asked.append(1) or run(*arguments))
    said = {
        "expression": "size(object.spec.volumes) == 0",
        "messageExpression": "object.metadata.name + ' has ' + object.spec.volumes[0].name",
    }
    benchmark = benchmark_with([policy("it", PODS, said)])
    inventory = Inventory(live=True, examiner=(examiner := examiner_for(benchmark, "v1.34.3", live=True)))
    owner = [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "uid": "w", "controller": True}]
    for number in range(10_000, 10_020):
        spec = pod_spec(nodeName=f"node-{number}", volumes=[{"name": f"kube-api-access-{number}", "projected": {}}])
        inventory.add("Pod", workload("Pod", f"w-{number}", spec, uid=str(number), ownerReferences=owner))
    examiner.close()

    (named,) = judge_cluster(inventory, benchmark).checks[0].objects

    assert (len(asked), str(named), named.detail) == (1, "Widget shop/w", "w has kube-api-access-xxxxx")


@pytest.mark.parametrize(
    ("expression", "seen"),
    [
        ("object.map.a == 1 && has(object.list)", {"map": {"a": 1}, "list": True}),
        ("'b' in object.map && !('c' in object.map)", {"map": {"b": True}}),
        ("'b' in object.map && object.map.b == 2", {"map": {"b": 2}}),
        ("object.map['b'] == 2 && has(object.map.b)", {"map": {"b": 2}}),
        ("has(object.map) && has(object.map.a)", {"map": {"a": True}}),
        ("size(object.map) == 2", {"map": {"a": 1, "b": 2}}),
        ("object.map.exists(key, true)", {"map": {"a": 1, "b": 2}}),
        ("object.map[object.name] == 1", {"map": {"a": 1, "b": 2}, "name": "a"}),
        ("object.list.filter(c, c.x > 1)[0].y == 4", {"list": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}),
        ("[object.list, []].all(each, each.all(c, c.x > 0))", {"list": [{"x": 1}, {"x": 3}]}),
        ("object.list[0] == object.list[1]", {"list": [{"x": 1, "y": 2, "z": 0}, {"x": 3, "y": 4, "z": 0}]}),
        ("{'k': object.map}.k.a == 1", {"map": {"a": 1, "b": 2}}),
        ("(true ? object.?none : object.?map).orValue({}).b == 2", {"map": {"b": 2}}),
    ],
)
def test_an_expression_is_given_all_that_it_can_see(expression, seen):
    whole = {"name": "a", "map": {"a": 1, "b": 2}, "list": [{"x": 1, "y": 2, "z": 0}, {"x": 3, "y": 4, "z": 0}]}

    assert Reads.of([compiled(expression)]).part_of({"object": whole}) == {"object": seen}
