"""What is judged otherwise in files than in a cluster: names that are defined twice, and what the files lack."""

import json

import pytest

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.kinds import BINDING_KINDS, ROLE_KINDS
from compliance_operator.engine.collect.manifests.found import Manifest
from compliance_operator.engine.collect.manifests.intake import Manifests
from compliance_operator.engine.judge.manifests import judge_manifests
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import RBAC, binding, named_by, plain, pod_spec, role, workload
from tests.fixtures.policies import benchmark_with

CIS = CATALOG.benchmark("cis-1.12")
SECRETS = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]
READER, HARMLESS = role("app", SECRETS, "shop"), role("app", [], "shop")
BOUND = binding("app", "app", "shop", "Role", {"kind": "ServiceAccount", "name": "app"})
ACCOUNT = plain("v1", "ServiceAccount", "app", "shop")
WITHOUT_TOKEN = ACCOUNT | {"automountServiceAccountToken": False}
APP = workload("Deployment", "app", pod_spec(serviceAccountName="app", automountServiceAccountToken=None))


def judged(loose=(), benchmark=CIS, **overlays):
    manifests = Manifests(benchmark, namespace="shop")
    for group, items in {"": loose, **overlays}.items():
        for line, item in enumerate(items, 1):
            manifests.take(Manifest(item, "app.yaml", line, group))
    inventory = manifests.inventory
    assert manifests.account.unread == []
    return judge_manifests(inventory, benchmark, [])


def groups_named(found, check_id):
    return [named.group for check in found.evaluation.checks if check.id == check_id for named in check.objects]


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"loose": [READER, HARMLESS, BOUND]}, [""]),
        ({"loose": [HARMLESS, READER, BOUND]}, [""]),
        ({"staging": [READER, BOUND], "production": [HARMLESS, BOUND]}, ["staging"]),
        ({"loose": [READER], "production": [HARMLESS, BOUND]}, ["production"]),
        ({"staging": [READER], "production": [HARMLESS], "bindings": [BOUND]}, ["bindings"]),
    ],
)
def test_a_binding_is_judged_with_each_role_that_it_may_get(files, named):
    assert groups_named(judged(**files), "5.1.2") == named


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"loose": [ACCOUNT, WITHOUT_TOKEN, APP]}, [""]),
        ({"staging": [ACCOUNT, APP], "production": [WITHOUT_TOKEN, APP]}, ["staging"]),
        ({"staging": [ACCOUNT, APP], "production": [ACCOUNT, APP, HARMLESS, BOUND]}, ["staging"]),
        ({"app": [ACCOUNT, APP], "rights": [HARMLESS, BOUND]}, []),
    ],
)
def test_a_workload_is_judged_with_each_account_that_it_may_get(files, named):
    assert groups_named(judged(**files), "5.1.6") == named


def test_a_policy_sees_each_definition_of_a_namespace():
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["deployments"]}
    match = {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"tier": "live"}}}
    spec = {"matchConstraints": match, "validations": [{"expression": "false"}]}
    own = benchmark_with([plain("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "no") | {"spec": spec}])
    live, trial = (plain("v1", "Namespace", "shop", labels={"tier": tier}) for tier in ("live", "trial"))

    assert groups_named(judged(benchmark=own, production=[APP, live], staging=[APP, trial]), "no") == ["production"]


@pytest.mark.parametrize(("name", "is_named"), [("view", True), ("admin", True), ("system:auth-delegator", False)])
def test_a_right_reaches_a_shipped_role_by_aggregation(name, is_named):
    adding = role("more", [SECRETS[0] | {"resources": ["persistentvolumes"], "verbs": ["create"]}])
    adding["metadata"]["labels"] = {f"{RBAC}/aggregate-to-view": "true"}

    found = judged([adding, binding("team", name)])

    assert (bool(groups_named(found, "5.1.9")), groups_named(found, "missing-role")) == (is_named, [])


def test_what_a_file_adds_to_a_shipped_role_reaches_those_whom_kubernetes_binds_to_it():
    found = judged([role("system:basic-user", SECRETS)])

    assert named_by(found.evaluation, "5.1.2") == {"ClusterRoleBinding system:basic-user"}


def test_a_file_cannot_make_a_shipped_role_harmless():
    assert groups_named(judged(app=[role("cluster-admin", []), binding("boss", "cluster-admin")]), "5.1.1") == ["app"]


async def test_each_role_of_a_real_api_server_is_known_with_all_that_it_allows(cluster):
    done = await cluster.kubectl("get", ",".join([*ROLE_KINDS, *BINDING_KINDS]), "-A", "-o=json")
    items = json.loads(done.stdout)["items"]
    shipped = [each for each in items if "kubernetes.io/bootstrapping" in each["metadata"].get("labels", {})]
    names = [(each["metadata"]["name"], each["metadata"].get("namespace"), each["kind"]) for each in shipped]
    bindings = [binding(f"to-{name}", name, home, kind) for name, home, kind in names if kind in ROLE_KINDS]

    live, in_files = cluster_evaluation([*shipped, *bindings]), judged(bindings).evaluation

    assert len(bindings) > 60
    assert len(named_by(live, "5.1.2")) > 10
    assert named_by(in_files, "missing-role") == set()
    for check_id in ("5.1.1", "5.1.2", "5.1.4", *(f"5.1.{number}" for number in range(8, 14))):
        assert named_by(live, check_id) <= named_by(in_files, check_id)
    assert "ClusterRoleBinding to-view" not in {str(named) for check in in_files.checks for named in check.objects}


def test_what_the_files_lack_is_a_finding_as_severe_as_the_check_that_it_leaves_open():
    may_bind = [{"apiGroups": [RBAC], "resources": ["clusterroles"], "resourceNames": ["theirs"], "verbs": ["bind"]}]

    evaluation = judged([APP, binding("lost", "nowhere"), role("ours", may_bind), binding("binder", "ours")]).evaluation

    assert named_by(evaluation, "missing-role") == {"ClusterRoleBinding lost", "ClusterRoleBinding binder"}
    assert named_by(evaluation, "missing-context") == {"Deployment shop/app"}
    assert [rule.severity for rule in evaluation.rules[-2:]] == ["high", "medium"]


@pytest.mark.parametrize(
    ("subject", "check_id", "status"),
    [
        ({"kind": "ServiceAccount", "name": "default"}, "5.1.5", Status.FAIL),
        ({"kind": "Group", "name": "system:masters"}, "5.1.7", Status.NOT_CHECKED),
    ],
)
def test_a_check_is_out_of_scope_only_while_the_files_show_nothing_against_it(subject, check_id, status):
    found = judged([binding("team", "view", "shop", subject=subject)])

    assert check_id in judged([binding("team", "view", "shop")]).out_of_scope
    assert check_id not in found.out_of_scope
    assert [(each.status, len(each.objects)) for each in found.evaluation.checks if each.id == check_id] == [
        (status, 1)
    ]
