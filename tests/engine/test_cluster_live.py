"""`check cluster` on a real API server, with its authorizer and Pod Security as oracles."""

import asyncio
import json
import random
from itertools import product

import pytest
import yaml
from aiohttp import web

from compliance_operator.core.results.checks import Status
from compliance_operator.engine.collect import cluster as collector
from compliance_operator.runtime import client
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.resources import PODS, Resource
from compliance_operator.runtime.transport import ApiError
from tests.cluster.control_plane import ROOT, ControlPlane
from tests.cluster.operator import PROGRAM
from tests.cluster.waiting import eventually
from tests.faults.proxy import Proxy, black_hole, refusal
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import PRIVILEGED, RBAC, as_list, binding, named_by, plain, pod_spec, role, workload

CASES = ROOT.parent / "shared/cases/cluster.yaml"
REVIEWS = Resource("authorization.k8s.io/v1", "subjectaccessreviews", "SubjectAccessReview")
ADMISSION = "admissionregistration.k8s.io"
CALICO = "crd.projectcalico.org/v1"
WRITES = "create update patch delete deletecollection"
# Written apart from the rules' own table: (verbs, group, resource, whether a RoleBinding can give it).
QUESTIONS = {
    "5.1.2": [("get list watch", "", "secrets", True)],
    "5.1.4": [("create", "", "pods", True)],
    "5.1.9": [("create", "", "persistentvolumes", False)],
    "5.1.10": [("get create update patch delete", "", "nodes/proxy", False)],
    "5.1.11": [("update patch", "certificates.k8s.io", "certificatesigningrequests/approval", False)],
    "5.1.12": [(WRITES, ADMISSION, f"{kind}webhookconfigurations", False) for kind in ("validating", "mutating")],
    "5.1.13": [("create", "", "serviceaccounts/token", True)],
}
POD_SECURITY = {
    "5.2.2": "privileged (",
    "5.2.3": "hostPID=true",
    "5.2.4": "hostIPC=true",
    "5.2.5": "hostNetwork=true",
    "5.2.6": "allowPrivilegeEscalation != false",
    "5.2.11": "restricted volume type",
    "5.2.12": "hostPort (",
    "5.6.2": "seccompProfile (",
}


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """Its own, with nothing installed, and with the controllers that make pods."""
    with ControlPlane(tmp_path_factory.mktemp("stock")) as plane:
        # The garbage collector would delete a pod whose owner reference is forged.
        controllers = "-garbagecollector,deployment,replicaset,statefulset,clusterrole-aggregation"
        plane.start_controller_manager(f"--controllers={controllers}", "--kube-api-qps=200")
        yield plane


@pytest.fixture
async def api(plane):
    async with client.connect(ambient(str(plane.kubeconfig))) as api:
        yield api


def create(plane, *objects):
    plane.kubectl("create", "-f", "-", stdin=as_list(objects))


async def new_namespace(plane, api, name, **metadata):
    create(plane, plain("v1", "Namespace", name, **metadata))
    await eventually(lambda: api.get(Resource("v1", "serviceaccounts", "ServiceAccount").within(name), "default"))


async def test_what_kubernetes_made_is_no_finding_until_it_is_changed(plane, api):
    roles = Resource(f"{RBAC}/v1", "clusterroles", "ClusterRole")

    async def aggregated():
        return (await api.get(roles, "admin")).get("rules")

    await eventually(aggregated)
    stock = await collector.check_cluster(api, CATALOG, "")
    wider = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]
    await api.patch(roles, "system:basic-user", {"rules": wider})
    changed = await collector.check_cluster(api, CATALOG, "")

    assert stock.benchmark == "cis-2.0"
    assert {check.status for check in stock.checks if check.id in ("5.1.1", "5.1.2", "5.1.3", "5.1.4")} == {Status.PASS}
    assert named_by(changed, "5.1.2") == {"ClusterRoleBinding system:basic-user"}
    assert named_by(changed, "5.1.3") == {"ClusterRole system:basic-user"}
    await api.delete(roles, "system:basic-user")  # it would give every user of a later test that right


@pytest.mark.skipif(not CASES.exists(), reason="../shared/cases is absent")
async def test_the_shared_cases(plane, api):
    plane.kubectl("apply", "-f", CASES)

    async def has_pods():
        return len([pod async for pod in api.items(PODS.within("case-open"))]) >= 5

    await eventually(has_pods)
    words = ("check", "cluster", f"--kubeconfig={plane.kubeconfig}", "--format=json")
    output, _ = await (await asyncio.create_subprocess_exec(PROGRAM, *words, stdout=-1)).communicate()

    assert b"CANARY" not in output
    findings = [finding for finding in json.loads(output)["findings"] if finding["status"] == "FAIL"]
    for item in yaml.safe_load_all(CASES.read_text()):
        metadata = item["metadata"]
        key = (item["kind"], metadata.get("namespace", ""), metadata["name"])
        naming = {f["id"] for f in findings for o in f["objects"] if (o["kind"], o["namespace"], o["name"]) == key}
        wanted = metadata.get("annotations", {})
        assert set(wanted.get("finding", "").split()) <= naming, key
        assert not set(wanted.get("clean", "").split()) & naming, key


def random_rule(chance):
    questions = [question for each in QUESTIONS.values() for question in each]
    verbs, group, resource, _ = chance.choice(questions)
    parent, _, part = resource.partition("/")
    resources = [resource, resource, parent, "*", f"*/{part or 'status'}", f"{parent}/*", f"{parent}/log", "configmaps"]
    return {
        "verbs": chance.sample([*verbs.split(), "*", "get", "use", "CREATE"], chance.randint(1, 2)),
        "apiGroups": [chance.choice([group, group, group, "*", "apps"])],
        "resources": chance.sample(resources, chance.randint(1, 2)),
        **({"resourceNames": [chance.choice(["one", "*"])]} if chance.random() < 0.3 else {}),
    }


async def is_allowed(api, user, place, check):
    for verbs, group, target, namespaced in QUESTIONS[check]:
        resource, _, part = target.partition("/")
        about = {"group": group, "resource": resource, "subresource": part, "namespace": place if namespaced else ""}
        for verb, name in product(verbs.split(), ("", "one", "*")):
            if name and not (check == "5.1.10" or (check == "5.1.12" and verb in ("update", "patch", "delete"))):
                continue  # elsewhere, a right to these names is a narrowing
            spec = {"user": user, "resourceAttributes": about | {"verb": verb, "name": name}}
            if (await api.create(REVIEWS, REVIEWS.new({}, spec=spec)))["status"]["allowed"]:
                return True
    return False


async def test_random_roles_agree_with_the_authorizer(plane, api):
    chance, roles, bindings = random.Random(12), [], []
    await new_namespace(plane, api, "roles")
    for name in (f"random-{number}" for number in range(60)):
        rules = [random_rule(chance) for _ in range(chance.randint(1, 4))]
        shape = chance.choice(["Role", "ClusterRole", "ClusterRole", "aggregated"])
        if shape == "aggregated":
            selectors = [{"matchExpressions": [{"key": "part-of", "operator": "In", "values": [name]}]}]
            roles.append(role(f"{name}-part", rules, labels={"part-of": name}))
            roles.append(role(name, []) | {"aggregationRule": {"clusterRoleSelectors": selectors}})
        else:
            roles.append(role(name, rules, "roles" if shape == "Role" else None))
        place = "roles" if shape == "Role" or chance.random() < 0.3 else None
        bindings.append(binding(name, name, place, "Role" if shape == "Role" else "ClusterRole"))
    create(plane, *roles, *bindings)

    async def aggregated():
        listed = api.items(Resource(f"{RBAC}/v1", "clusterroles", "ClusterRole"))
        return all([each.get("rules") async for each in listed])

    await eventually(aggregated)
    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")

    users = [each["metadata"]["name"] for each in bindings]
    for check in QUESTIONS:
        answers = await asyncio.gather(*(is_allowed(api, user, "roles", check) for user in users))
        allowed = {user for user, answer in zip(users, answers, strict=True) if answer}
        named = {name.rpartition(" ")[2].rpartition("/")[2] for name in named_by(evaluation, check)}
        assert named & set(users) == allowed, check
        assert 0 < len(allowed) < len(users), check


async def test_a_name_is_a_finding_exactly_where_the_api_server_lets_its_holder_reach_secrets(plane, api):
    await new_namespace(plane, api, "names")
    secrets = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}

    def named(verbs, group, resource, name):
        return [{"apiGroups": [group], "resources": [resource], "verbs": verbs.split(), "resourceNames": [name]}]

    widen = ["--type=json", "-p", json.dumps([{"op": "add", "path": "/rules/-", "value": secrets}])]
    # Each user's one rule, in which namespace, and the best that it can do with it.
    holders = {
        "own-role": (named("get patch escalate", RBAC, "roles", "own-role"), "names", ["role", "own-role", *widen]),
        "idle-role": (named("get patch escalate", RBAC, "roles", "idle"), "names", ["role", "idle", *widen]),
        "controller": (named("impersonate", "", "serviceaccounts", "namespace-controller"), "kube-system", []),
        "bystander": (named("impersonate", "", "serviceaccounts", "bystander"), "kube-system", []),
    }
    create(plane, role("idle", named("get", "", "configmaps", "a"), "names"))
    for user, (rules, place, _) in holders.items():
        create(plane, role(user, rules, place), binding(user, user, place, "Role"))

    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")

    reached = set()
    for user, (rules, place, patch) in holders.items():
        if patch:
            plane.kubectl("patch", "-n", place, "--as", user, *patch)
        name = rules[0]["resourceNames"][0]
        about = {"verb": "impersonate", "resource": "serviceaccounts", "namespace": place, "name": name}
        review = await api.create(REVIEWS, REVIEWS.new({}, spec={"user": user, "resourceAttributes": about}))
        acts_as = f"system:serviceaccount:{place}:{name}" if review["status"]["allowed"] else user
        if await is_allowed(api, acts_as, "names", "5.1.2"):
            reached.add(f"RoleBinding {place}/{user}")
    assert {each for each in named_by(evaluation, "5.1.8") if each.rpartition("/")[2] in holders} == reached
    assert len(reached) == 2


async def test_a_right_to_one_pods_name_is_a_finding_where_the_api_server_lets_its_holder_create_it(plane, api):
    await new_namespace(plane, api, "one-pod")
    holders = {"applier": ["create", "patch"], "creator": ["create", "get"], "patcher": ["patch"]}
    for user, verbs in holders.items():
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb], "resourceNames": ["a"]} for verb in verbs]
        create(plane, role(user, rules, "one-pod"), binding(user, user, "one-pod", "Role"))

    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")

    def can_create(user):
        command = "apply", "--server-side", "--validate=false", "--dry-run=server", "--as", user, "-f", "-"
        try:
            return plane.kubectl(*command, stdin=workload("Pod", "a", pod_spec(), "one-pod"))
        except AssertionError:
            return False

    assert list(filter(can_create, holders)) == ["applier"]
    assert [each for each in named_by(evaluation, "5.1.4") if "one-pod/" in each] == ["RoleBinding one-pod/applier"]


def install(plane, *kinds):
    """Each as its API version, kind and scope."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for api_version, kind, scope in kinds:
        (group, version), plural = api_version.split("/"), f"{kind.lower()}s".replace("ys", "ies")
        versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
        spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": scope, "versions": versions}
        create(
            plane, plain("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}") | {"spec": spec}
        )
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all")


def create_below(plane, owner, item):
    if owner:
        reference = {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": True}
        item["metadata"]["ownerReferences"] = [reference | {key: owner[key] for key in ("apiVersion", "kind")}]
    return json.loads(plane.kubectl("create", "-f", "-", "-o", "json", stdin=item))


async def test_custom_kinds_are_judged_and_name_their_top_owner(plane, api):
    await new_namespace(plane, api, "custom")
    install(
        plane,
        ("argoproj.io/v1alpha1", "Rollout", "Namespaced"),
        ("example.test/v1", "Fleet", "Cluster"),
        ("example.test/v1", "Deployment", "Namespaced"),
    )
    template = {"spec": {"replicas": 0, "template": {"spec": pod_spec(PRIVILEGED)}}}
    create(plane, plain("argoproj.io/v1alpha1", "Rollout", "idle", "custom") | template)
    fleet = create_below(plane, None, plain("example.test/v1", "Fleet", "top"))
    middle = create_below(plane, fleet, plain("example.test/v1", "Deployment", "middle", "custom"))
    create_below(plane, middle, workload("Pod", "owned", pod_spec(PRIVILEGED), "custom"))
    middle["metadata"]["uid"] = "another"
    create_below(plane, middle, workload("Pod", "forged", pod_spec(PRIVILEGED), "custom"))

    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")

    named = {each for each in named_by(evaluation, "5.2.2") if " custom/" in each}
    assert named == {"Rollout custom/idle", "Fleet custom/top", "Pod custom/forged"}
    plane.kubectl("delete", "crd", "rollouts.argoproj.io")  # later tests' accounts may not list them


async def test_the_policies_of_network_plugins_count_and_one_that_may_not_be_listed_is_an_error(plane, api, proxy):
    places = ("cilium", "calico", "global", "bare")
    create(plane, *(plain("v1", "Namespace", name) for name in places))
    kinds = [("cilium.io/v2", "CiliumNetworkPolicy", "Namespaced")]
    kinds += [(CALICO, "NetworkPolicy", "Namespaced"), (CALICO, "GlobalNetworkPolicy", "Cluster")]
    install(plane, *kinds)
    create(
        plane,
        plain(*kinds[0][:2], "deny", "cilium") | {"spec": {"endpointSelector": {}, "ingress": [{}]}},
        plain(*kinds[1][:2], "default.deny", "calico") | {"spec": {"selector": "all()"}},
        plain(*kinds[2][:2], "deny") | {"spec": {"namespaceSelector": "kubernetes.io/metadata.name == 'global'"}},
    )
    rules = [{"apiGroups": ["", "networking.k8s.io", "cilium.io"], "resources": ["*"], "verbs": ["list"]}]
    account = {"kind": "ServiceAccount", "namespace": "default", "name": "no-calico"}
    create(plane, plain("v1", "ServiceAccount", "no-calico", "default"), role("no-calico", rules))
    create(plane, binding("no-calico", "no-calico", subject=account))

    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")
    narrow = (await check_through(proxy, plane.kubectl("create", "token", "no-calico").strip()))["5.3.2"]

    assert named_by(evaluation, "5.3.2") & {f"Namespace {name}" for name in places} == {"Namespace bare"}
    assert narrow.status is Status.ERROR
    assert "right to list networkpolicies.crd.projectcalico.org" in narrow.reason
    plane.kubectl("delete", "crd", "--all")


def random_pod(chance):
    def maybe(**choices):
        return {key: value for key, values in choices.items() if (value := chance.choice(values)) is not None}

    profiles = [None, {"type": "RuntimeDefault"}, {"type": "RuntimeDefault"}, {"type": "Unconfined"}]
    rarely = [None, None, None, False, True]

    def container(name):
        context = maybe(privileged=rarely, allowPrivilegeEscalation=[None, True, False, False, False, False])
        if context.get("privileged"):
            context.pop("allowPrivilegeEscalation", None)
        context |= maybe(seccompProfile=[None, *profiles], runAsNonRoot=[None, None, True, True, False])
        port = chance.randint(1, 60000)
        ports = maybe(ports=[None, None, [{"containerPort": port}], [{"containerPort": port, "hostPort": port}]])
        return {"name": name, "image": "none", "securityContext": context, **ports}

    # Pod Security also refuses a bad setting of the pod's that every container overrules, and we do not.
    context = maybe(seccompProfile=profiles[:3], runAsNonRoot=[None, True, True])
    shares = maybe(hostPID=rarely, hostIPC=rarely, hostNetwork=rarely)
    return {
        "securityContext": context,
        "containers": [container(name) for name in "ab"[: chance.randint(1, 2)]],
        **shares,
        **maybe(initContainers=[None, [container("first")]]),
        **maybe(hostUsers=[None, None, False] if not shares else [None]),
        **maybe(volumes=[None, [{"name": "v", "emptyDir": {}}], [{"name": "v", "hostPath": {"path": "/"}}]]),
    }


async def test_random_pods_agree_with_pod_security(plane, api):
    chance = random.Random(12)
    await new_namespace(plane, api, "open")
    await new_namespace(plane, api, "strict", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    specs = {f"pod-{number}": random_pod(chance) for number in range(100)}
    objections = {}
    for name, spec in specs.items():
        await api.create(PODS.within("open"), PODS.new({"name": name}, spec=spec))
        # No pod here drops its capabilities, so each is refused and none is stored.
        with pytest.raises(ApiError, match="violates PodSecurity") as refused:
            await api.create(PODS.within("strict"), PODS.new({"name": name}, spec=spec))
        objections[f"Pod open/{name}"] = refused.value.message

    evaluation = await collector.check_cluster(api, CATALOG, "cis-1.12")

    for check, words in (POD_SECURITY | {"5.2.7": "runAsNonRoot != true"}).items():
        theirs = {name for name, message in objections.items() if words in message}
        assert named_by(evaluation, check) & set(objections) == theirs, check
        assert 0 < len(theirs) < len(specs), check


@pytest.fixture
async def proxy(plane, monkeypatch):
    monkeypatch.setattr(collector, "_PAUSES", (0, 0, 0))
    async with Proxy(plane).running() as proxy:
        yield proxy


async def check_through(proxy, token):
    async with client.connect(ambient(str(proxy.kubeconfig(token)))) as api:
        return {check.id: check for check in (await collector.check_cluster(api, CATALOG, "cis-1.12")).checks}


async def test_a_forbidden_list_is_an_error_of_the_checks_that_need_it_and_names_the_right(plane, proxy):
    rules = [{"apiGroups": ["", "apps", "batch", "networking.k8s.io"], "resources": ["*"], "verbs": ["list"]}]
    account = {"kind": "ServiceAccount", "namespace": "default", "name": "narrow"}
    account_object = plain("v1", "ServiceAccount", "narrow", "default")
    create(plane, account_object, role("narrow", rules), binding("narrow", "narrow", subject=account))

    checks = await check_through(proxy, plane.kubectl("create", "token", "narrow").strip())

    assert {checks[f"5.1.{number}"].status for number in range(1, 14)} == {Status.ERROR}
    assert f"right to list roles.{RBAC}" in repr(checks["5.1.3"])
    assert Status.ERROR not in (checks["5.2.2"].status, checks["5.3.2"].status)
    assert not {call.resource for call in proxy.calls} & {"secrets", "configmaps"}
    assert {call.method for call in proxy.calls} == {"GET"}


@pytest.mark.parametrize(("expiries", "status"), [(1, Status.FAIL), (3, Status.ERROR)])
async def test_a_list_that_expires_halfway_is_begun_again(plane, api, proxy, expiries, status):
    place = f"expiry-{expiries}"
    await new_namespace(plane, api, place)
    create(plane, *(workload("CronJob", name, pod_spec(PRIVILEGED), place) for name in "ab"))
    refused = []

    async def expire(call, forward):
        if call.resource != "cronjobs" or len(refused) == expiries:
            return await forward()
        if "continue" in call.request.query:
            refused.append(call)
            return refusal(410, "Expired")
        page = json.loads((await forward()).body)
        return web.json_response(page | {"items": page["items"][:1], "metadata": {"continue": "more"}})

    with proxy.applying(expire):
        check = (await check_through(proxy, plane.admin_token))["5.2.2"]

    assert (len(refused), check.status) == (expiries, status)
    assert [named.name for named in check.objects if named.namespace == place] == (["a", "b"] if expiries == 1 else [])


async def test_a_list_that_never_comes_is_an_error(plane, proxy, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 1)

    async def hold(call, forward):
        return await (black_hole(call, forward) if call.resource == "networkpolicies" else forward())

    with proxy.applying(hold):
        check = (await check_through(proxy, plane.admin_token))["5.3.2"]

    assert check.status is Status.ERROR
    assert "Could not list networkpolicies" in repr(check)
