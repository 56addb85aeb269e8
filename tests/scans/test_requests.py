"""Waivers on request, with each person's own rights on a real API server."""

import asyncio
import json
import secrets
import subprocess
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest
import yaml

from compliance_operator.cli.common.cluster import user_of
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.resources import ADMISSION_BINDINGS
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.approvals import names_enforced_since
from compliance_operator.store.kinds import EXCEPTIONS, REQUESTS
from tests.cli.outcomes import document, refusal
from tests.cluster.control_plane import NAMESPACE
from tests.cluster.operator import PROGRAM
from tests.cluster.waiting import eventually
from tests.deployment.chart import of_kind, render
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.catalog import log_of
from tests.fixtures.objects import PRIVILEGED, RBAC, as_list, binding, plain, pod_spec, role, workload

OPERATOR = f"system:serviceaccount:{NAMESPACE}:compliance-operator"
ROBOT = "system:serviceaccount:{}:robot"
CART = {"kind": "Deployment", "name": "cart", "accepts": ["container app: privileged: true"]}
TERMS = {"benchmark": "cis-1.12", "checkIDs": ["5.2.2"], "reason": "Needed.", "owner": "shop"}
TERMS["expires"] = "2099-01-01T00:00:00Z"


class Team:
    """alice and bob are its admins. carol is one too, and an approver, as is dave. root has every right in it.

    Its service account `robot` is an admin and an approver.
    """

    def __init__(self, cluster, name, clients):
        self.cluster, self.name, self.api = cluster, name, clients
        self.requests = REQUESTS.within(name)

    async def ask(self, user, name="cart", **spec):
        spec = {**TERMS, "objects": [CART], "requestedBy": user, **spec}
        return await self.api[user].create(self.requests, REQUESTS.new({"name": name}, spec=spec))

    async def edit(self, user, **spec):
        await self.api[user].patch(self.requests, "cart", {"spec": spec})

    async def write_status(self, user, **status):
        found = await self.cluster.api.get(self.requests, "cart")
        await self.api[user].replace(self.requests, found | {"status": found.get("status", {}) | status}, "status")

    async def decide(self, user, **decision):
        await self.write_status(user, decision={"outcome": "Approved", "by": user, "generation": 1, **decision})

    async def status_when(self, phase, name="cart"):
        async def reached():
            found = await self.cluster.api.get(self.requests, name)
            status = found.get("status", {})
            is_current = status.get("observedGeneration") == found["metadata"]["generation"]
            return is_current and status["phase"] == phase and status

        return await eventually(reached)

    def command(self, user, *words):
        return [*words, "-n", self.name, f"--kubeconfig={self.cluster.folder / user}"]

    async def cli(self, user, *words, stdin=""):
        return await self.cluster.cli(*self.command(user, *words), stdin=stdin)

    async def exception(self, name="cart"):
        return await self.cluster.api.get(EXCEPTIONS, f"{self.name}.{name}")


async def policies_in_force(cluster):
    await asyncio.sleep((await names_enforced_since(cluster.api) - datetime.now(UTC)).total_seconds())


@pytest.fixture
async def team(cluster):
    name = f"shop-{secrets.token_hex(3)}"

    def grant(user, role_name, namespace=None, kind="ClusterRole"):
        return binding(f"{name}-{user}", role_name, namespace, kind, {"apiGroup": RBAC, "kind": "User", "name": user})

    everything = role("all", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}], name)
    objects = [plain("v1", "Namespace", name), everything, grant("root", "all", name, "Role")]
    robot = ROBOT.format(name)
    objects += [grant(user, "admin", name) for user in ("alice", "bob", "carol", robot)]
    objects += [grant(user, "compliance-operator-approver") for user in ("carol", "dave", robot)]
    cluster.control_plane.kubectl("apply", "-f", "-", stdin=as_list(objects))
    config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
    async with AsyncExitStack() as stack:
        clients = {"admin": cluster.api}
        for user in ("alice", "bob", "carol", "dave", "root", robot, OPERATOR):
            config["users"][0]["user"]["as"] = user
            (path := cluster.folder / user.replace(":", "-")).write_text(yaml.safe_dump(config))
            clients[user] = await stack.enter_async_context(connect(ambient(str(path))))

        async def admins_have_the_right():
            return (await cluster.kubectl("auth", "can-i", "create", "cexr", "-n", name, "--as=carol")).returncode == 0

        await eventually(admins_have_the_right)
        await policies_in_force(cluster)
        yield Team(cluster, name, clients)
    await cluster.api.delete_some(REQUESTS.within(name), labels="")
    cluster.control_plane.kubectl("delete", "--wait=false", "-f", "-", stdin=as_list([objects[0], *objects[-3:]]))


async def refused(attempt):
    with pytest.raises(ApiError) as error:
        await attempt
    assert error.value.is_refusal, error.value.message
    return error.value.message


async def test_a_request_is_in_its_authors_name_and_about_its_own_namespace(team):
    assert "must be your own name, alice" in await refused(team.ask("alice", requestedBy="bob"))
    other = CART | {"kind": "Namespace", "name": "kube-system"}
    assert "no object outside its namespace" in await refused(team.ask("alice", objects=[other]))
    for vague in ([], [CART | {"name": "*"}], [CART | {"kind": "*"}], [CART | {"accepts": []}]):
        assert "spec.objects" in await refused(team.ask("alice", objects=vague))

    await team.ask("alice")
    await team.edit("alice", reason="Still needed.")

    assert "must be your own name" in await refused(team.edit("alice", requestedBy="bob"))
    for edit in ({"reason": "Mine."}, {"requestedBy": "carol"}):
        assert "only the user who asked" in await refused(team.edit("carol", **edit))
    assert "cannot get" in await refused(team.api["alice"].get(REQUESTS.within("default"), "cart"))


async def test_only_another_user_who_may_create_exceptions_decides_and_in_their_own_name(team):
    await team.ask("carol")

    assert "cannot update" in await refused(team.decide("alice"))
    for user in ("root", OPERATOR):
        assert "who may create ComplianceExceptions" in await refused(team.decide(user))
    for name in ("carol", "dave"):
        assert "nobody decides their own" in await refused(team.decide("carol", by=name))
    assert "must be your own name, dave" in await refused(team.decide("dave", by="admin"))
    assert "has changed since" in await refused(team.decide("dave", generation=2))
    assert "only the operator writes" in await refused(team.write_status("root", phase="Approved"))
    await team.decide("dave", outcome="Rejected")
    assert "already decided" in await refused(team.decide("admin"))

    # A request that is made with a decision in it has none.
    decided = await team.cluster.api.get(team.requests, "cart")
    again = await team.api["carol"].create(team.requests, decided | {"metadata": {"name": "again"}})
    assert "status" not in again


async def test_a_service_account_is_not_the_second_person(team):
    robot = ROBOT.format(team.name)
    await team.ask("alice")
    assert "a service account of its own namespace" in await refused(team.decide(robot))

    # An administrator can take any name, so refusing one would only keep a pipeline from asking.
    for approver in ("dave", "admin"):
        await team.api["alice"].delete(team.requests, "cart")
        await team.ask(robot)
        assert "you can act as the service account that asked" in await refused(team.decide("carol"))
        await team.decide(approver, by=await user_of(team.api[approver]))


async def test_nobody_but_the_operator_writes_an_approval_and_it_writes_nothing_else(team):
    approval = {"request": "shop/cart", "requestedBy": "alice", "approvedBy": "admin"}
    admin, operator, terms = team.api["admin"], team.api[OPERATOR], TERMS | {"type": "Waiver"}
    approved = EXCEPTIONS.new({"name": "approved"}, spec=terms | {"approval": approval})

    assert "only the operator writes" in await refused(admin.create(EXCEPTIONS, approved))
    assert "came of a request" in await refused(operator.create(EXCEPTIONS, approved | {"spec": terms}))
    await operator.create(EXCEPTIONS, approved)
    wider = {"checkIDs": ["5.2.2", "5.2.3"]}
    assert "only the operator writes" in await refused(admin.patch(EXCEPTIONS, "approved", {"spec": wider}))
    await admin.patch(EXCEPTIONS, "approved", {"metadata": {"labels": {"ticket": "7"}}})
    own = await admin.patch(EXCEPTIONS, "approved", {"spec": wider | {"approval": None}})
    assert "came of a request" in await refused(operator.replace(EXCEPTIONS, own | {"spec": approved["spec"]}))


async def test_what_changes_while_the_approver_reads_is_not_approved(team):
    async def recreate():
        await team.api["alice"].delete(team.requests, "cart")
        await team.ask("alice", checkIDs=["5.2.3"])

    await team.ask("alice", reason="Needed.\x1b[2J\nAsked by: bob")
    for change in (recreate, lambda: team.edit("alice", checkIDs=["5.2.4"])):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        approving = await asyncio.create_subprocess_exec(PROGRAM, *team.command("dave", "approve", "cart"), **pipes)
        await approving.stderr.readuntil(b"[y/N]")
        await change()
        shown, remarks = await approving.communicate(b"y\n")

        assert (approving.returncode, b"changed or deleted after it was shown" in remarks) == (2, True)
        assert (b"\x1b" in shown, shown.count(b"\nAsked by:")) == (False, 1)
        assert "status" not in await team.cluster.api.get(team.requests, "cart")


async def test_a_team_asks_an_approver_approves_and_the_next_run_seals_both_names(cluster, team):
    found = [workload("Deployment", "cart", pod_spec(PRIVILEGED), home) for home in (team.name, "other")]
    log = log_of(cluster_evaluation(found, "cis-2.0"))
    cluster.kubelets.behaviour[CLUSTER].log = lambda _: log
    await cluster.add_node("worker-1")
    await cluster.start_operator(scan_job={"images": {"builtin": "operator.test/image:1"}})
    await cluster.run_scan(scanner="builtin")

    async def has_its_report():
        return (await cluster.kubectl("--as=alice", "get", "cnr", "cis", "-n", team.name)).returncode == 0

    await eventually(has_its_report)
    drafted = await team.cli("alice", "waive", "cis", "5.2.2", "--request", "--reason=It needs the device.")
    applied = await cluster.kubectl("--as=alice", "apply", "-f", "-", stdin=drafted.stdout)
    assert applied.returncode == 0, drafted.stderr + applied.stderr
    name = yaml.safe_load(drafted.stdout)["metadata"]["name"]
    await team.status_when("Pending", name)
    assert "nobody decides their own" in refusal(await team.cli("alice", "approve", name, stdin="y\n"))
    looked = await team.cli("dave", "approve", name)
    assert (looked.returncode, await cluster.list(EXCEPTIONS)) == (2, [])
    for text in (f"Deployment {team.name}/cart", CART["accepts"][0], "alice", "It needs the device.", "is privileged"):
        assert text in looked.stdout

    approved = await team.cli("dave", "approve", name, f"--digest={looked.stderr.split()[-1]}")
    assert approved.returncode == 0, approved.stderr
    made = (await team.exception(name))["spec"]
    await team.api["alice"].patch(team.requests, name, {"spec": {"checkIDs": ["5.2.2", "5.2.5"]}})
    await team.status_when("Pending", name)
    stale = await team.cli("dave", "approve", name, f"--digest={looked.stderr.split()[-1]}")
    assert (stale.returncode, (await team.exception(name))["spec"]) == (2, made)
    scan = await cluster.run_again()

    approval = {"request": f"{team.name}/{name}", "requestedBy": "alice", "approvedBy": "dave"}
    assert [each["approval"] for each in (await cluster.result(scan))["spec"]["exceptions"]] == [approval]
    report = document(await cluster.cli("report", "cis", "--format=json"))
    (finding,) = (each for each in report["findings"] if each["id"] == "5.2.2")
    assert {each["namespace"]: each["standing"] for each in finding["objects"]} == {
        team.name: "excused",
        "other": "open",
    }

    # With a policy gone, anyone who may create exceptions could have typed the names.
    unbound = await cluster.api.get(ADMISSION_BINDINGS, "approvals.compliance.openfuyao.cn")
    await cluster.api.patch(ADMISSION_BINDINGS, unbound["metadata"]["name"], {"spec": {"validationActions": ["Audit"]}})
    try:
        (sealed,) = (await cluster.result(await cluster.run_again()))["spec"]["exceptions"]
        await team.ask("alice")
        assert "admission policies" in (await team.status_when("Blocked"))["message"]
        await cluster.api.patch(EXCEPTIONS, f"{team.name}.{name}", {"spec": {"checkIDs": ["5.2.2", "5.2.5"]}})
    finally:
        await cluster.api.delete(ADMISSION_BINDINGS, unbound["metadata"]["name"])
        metadata = {key: unbound["metadata"][key] for key in ("name", "labels")}
        await cluster.api.create(ADMISSION_BINDINGS, unbound | {"metadata": metadata})
    assert (sealed["excused"], "approval" in sealed) == (1, False)
    # As after an uninstall and an install: the policies are back, but nobody approved the edit made meanwhile.
    (widened,) = (await cluster.result(await cluster.run_again()))["spec"]["exceptions"]
    assert "approval" not in widened
    await team.edit("alice", reason="Once more.")
    assert "before the API server checked" in (await team.status_when("Blocked"))["message"]


async def test_a_decision_is_carried_out_once_and_takes_the_place_of_no_other_exception(cluster, team):
    await cluster.start_operator()
    objects = [CART | {"namespace": "kube-system"}, CART | {"kind": "Namespace", "name": team.name}]
    await team.ask("alice", objects=objects)
    rejected = await team.cli("dave", "reject", "cart", "--reason=Use a device plugin.")
    assert (rejected.returncode, CART["accepts"][0] in rejected.stdout) == (0, True), rejected.stderr
    assert (await team.status_when("Rejected"))["message"] == "Rejected by dave: Use a device plugin."
    assert not await team.exception()

    async def ask_again(generation, phase):
        await team.edit("alice", reason=f"Reason {generation}.")
        await team.status_when("Pending")
        await team.decide("dave", generation=generation)
        await team.status_when(phase)
        return (await team.exception())["spec"]

    assert [each.get("namespace") for each in (await ask_again(2, "Approved"))["objects"]] == [team.name, None]
    assert (await ask_again(3, "Approved"))["reason"] == "Reason 3."

    await cluster.api.delete(EXCEPTIONS, f"{team.name}.cart")
    await team.api["alice"].patch(team.requests, "cart", {"metadata": {"labels": {"please": "again"}}})
    await team.ask("alice", "later")
    await team.status_when("Pending", "later")
    await asyncio.sleep(0.5)  # a request rests for less than this between two looks
    assert not await team.exception()

    own = TERMS | {"type": "Waiver"}
    await cluster.api.create(EXCEPTIONS, EXCEPTIONS.new({"name": f"{team.name}.cart"}, spec=own))
    assert await ask_again(4, "Blocked") == own


def test_a_cluster_without_admission_policies_lets_no_team_ask():
    objects = render({}, "--kube-version=v1.29.9-eks-1")

    assert of_kind(objects, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding") == []
    writable = [
        rule["resources"]
        for each in of_kind(objects, "ClusterRole")
        for rule in each.get("rules") or ()
        if "create" in rule["verbs"]
    ]
    assert "complianceexception" not in json.dumps(writable)
