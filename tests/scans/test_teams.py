"""What a person with only the `admin` role in a namespace gets, under the chart's RBAC."""

import asyncio
import json
import secrets
from datetime import UTC, datetime

import pytest
import yaml

from compliance_operator.core.results.records import CLUSTER
from compliance_operator.core.text.words import timestamp
from compliance_operator.store.kinds import HEARTBEATS, NAMESPACE_REPORTS, SCANS
from compliance_operator.store.teams.copies import ROLE_ELSEWHERE
from tests.cli.outcomes import document, refusal
from tests.cluster.agents import run_real_agents
from tests.cluster.configured import flags_for
from tests.cluster.waiting import eventually
from tests.deployment.hooks import Hook
from tests.fixtures.builtin_output import cluster_evaluation
from tests.fixtures.catalog import log_of
from tests.fixtures.objects import PRIVILEGED, as_list, binding, plain, pod_spec, role, workload
from tests.fixtures.teams import account, objects_of
from tests.scans.test_objects import waive

IMAGE = {"images": {"builtin": "operator.test/image:1"}}
LABEL = "example.test/team"


class Teams:
    """alice administers `shop`, and has no other right."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.shop, self.bank = (f"{name}-{secrets.token_hex(3)}" for name in ("shop", "bank"))
        config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = "alice"
        (path := cluster.folder / "alice").write_text(yaml.safe_dump(config))
        self._as_alice = f"--kubeconfig={path}"

    def apply(self, *objects):
        self.cluster.control_plane.kubectl("apply", "-f-", stdin=as_list(objects))

    async def cli(self, *words):
        return await self.cluster.cli(*words, self._as_alice)

    async def kubectl(self, *words):
        return await self.cluster.kubectl(*words, "--as=alice")

    async def report(self, code=0):
        return document(await self.cli("report", "cis", "-n", self.shop, "--format=json", "--fail-on=high"), code)

    async def published(self, scan):
        """Every namespace's report, once that run's are all written."""

        async def is_out():
            heartbeat = await self.cluster.api.get(HEARTBEATS, "cis")
            return heartbeat and heartbeat["spec"]["scanID"] == scan["status"]["lastScanID"]

        await eventually(is_out)
        return {each["metadata"]["namespace"]: each for each in await self.cluster.list(NAMESPACE_REPORTS)}


@pytest.fixture
async def teams(cluster):
    teams = Teams(cluster)
    owners = {teams.shop: "retail", teams.bank: "finance"}
    namespaces = [plain("v1", "Namespace", name, labels={LABEL: owner}) for name, owner in owners.items()]
    teams.apply(*namespaces, binding("alice", "admin", teams.shop))

    async def is_aggregated():
        return (await teams.kubectl("auth", "can-i", "list", "cnr", "-n", teams.shop)).returncode == 0

    await eventually(is_aggregated)
    yield teams
    await cluster.kubectl("delete", "--wait=false", "namespace", *owners)
    await cluster.kubectl("delete", "--ignore-not-found", "clusterrolebinding", f"{teams.shop}-ci")


def open_objects(report):
    findings = (each for each in report["findings"] if each["standing"] == "open")
    return {(each["id"], named["kind"], named["name"]) for each in findings for named in each["objects"]}


async def test_a_team_reads_its_own_findings_and_can_neither_read_nor_change_more(cluster, teams):
    shop, bank = teams.shop, teams.bank
    teams.apply(*objects_of(shop, bank))
    await cluster.add_node("worker-1")
    values = {"owners": {"label": LABEL, "cluster": "platform"}, "scanJob": IMAGE}
    await cluster.start_operator(*await flags_for(cluster, values))
    run_real_agents(cluster)
    cluster.kubelets.behaviour["worker-1"].log = None
    scan = await cluster.run_scan(scanner="builtin", benchmark="cis-1.12")
    await teams.published(scan)

    own = await teams.report(1)
    admins = document(await cluster.cli("report", "cis", "--owner=retail", "--format=json"))
    assert (own["result"], own["scanID"], own["problems"]) == ("NonCompliant", scan["status"]["lastScanID"], [])
    assert open_objects(own) == open_objects(admins)
    assert open_objects(own) >= {("5.2.2", "Deployment", "cart"), ("5.1.1", "ClusterRoleBinding", f"{shop}-ci")}
    assert [each["name"] for each in own["owners"]] == ["retail"]
    table, whole = (
        await teams.kubectl("get", "findings", "-n", shop),
        await teams.kubectl("get", "findings", "-n", shop, "-ojson"),
    )
    assert [
        word for word in ("NonCompliant", f"ClusterRoleBinding {shop}-ci", "Current") if word not in table.stdout
    ] == []
    assert [word for word in ("vault", bank, "finance") if word in whole.stdout + json.dumps(own)] == []

    for words in (
        ("get", "cnr", "-n", bank),
        ("get", "cnr", "-A"),
        ("get", "csnsr"),
        ("delete", "cnr", "cis", "-n", shop),
        ("patch", "cnr", "cis", "-n", shop, "--type=merge", '-p={"spec": {"result": "Compliant"}}'),
        ("create", "role", "more", "-n", shop, "--verb=create", f"--resource={NAMESPACE_REPORTS.plural}"),
        ("annotate", "cbeat", "cis", "a=b"),
        ("label", "namespace", shop, f"{LABEL}=finance", "--overwrite"),
    ):
        assert "forbidden" in (await teams.kubectl(*words)).stderr, words
    others = await teams.cli("report", "cis", "-n", bank)
    assert (others.returncode, others.stdout) == (2, "")
    assert "--owner needs a name" in refusal(await cluster.cli("report", "cis", "--owner=", "--format=table"))
    preview = await teams.cli("report", "cis", "-n", shop, "--with-current-exceptions")
    assert "the right to read the scan" in refusal(preview)
    draft = await teams.cli("waive", "cis", "-n", shop, "--request")
    assert (draft.returncode, "cart" in draft.stdout, "vault" in draft.stdout) == (0, True, False), draft.stderr
    assert (ROLE_ELSEWHERE in draft.stdout, f"ServiceAccount {shop}/default" in draft.stderr) == (False, True)


async def test_only_what_changed_is_written_and_nothing_doubtful_looks_clean(cluster, teams):
    shop, bank = teams.shop, teams.bank
    clean = plain("networking.k8s.io/v1", "NetworkPolicy", "all", shop)
    behaviour = cluster.kubelets.behaviour[CLUSTER]

    def finds(*objects):
        log = log_of(cluster_evaluation([clean, workload("Pod", "unlucky", pod_spec(), "no-longer-there"), *objects]))
        behaviour.log = lambda _: log

    def versions(reports):
        return {name: each["metadata"]["resourceVersion"] for name, each in reports.items()}

    async def standing():
        spec = (await cluster.api.get(NAMESPACE_REPORTS.within(shop), "cis"))["spec"]
        return spec["result"], spec.get("problem", {}).get("reason")

    await cluster.add_node("worker-1")
    await waive(cluster, "reviewed", "", type="Attestation", checkIDs=["5.2.1", "5.5.1", "5.6.1"])
    first = await cluster.start_operator(scan_job=IMAGE)
    finds(workload("Pod", "vault", pod_spec(), bank))
    before = await teams.published(await cluster.run_scan(scanner="builtin", benchmark="cis-1.12"))
    assert (await teams.report())["result"] == "Compliant"

    first.kill()
    second = await cluster.start_operator(scan_job=IMAGE)
    finds(workload("Pod", "vault", pod_spec(PRIVILEGED), bank))
    after = await teams.published(scan := await cluster.run_again())
    assert {name for name in after if versions(after)[name] != versions(before)[name]} == {bank}
    assert (await teams.report())["scanID"] == scan["status"]["lastScanID"]

    await cluster.api.patch(NAMESPACE_REPORTS.within(shop), "cis", {"spec": {"owner": "someone-else"}})
    assert (await teams.report(1))["problems"][0].startswith("Unconfirmed")
    assert (await teams.published(await cluster.run_again()))[shop]["spec"]["owner"] == "cluster-admins"

    behaviour.killed = "OOMKilled"
    behaviour.log = None
    failed = await teams.published(await cluster.run_again())
    assert await standing() == ("Error", "NotScanned")
    assert failed[bank]["spec"]["checks"] == after[bank]["spec"]["checks"]
    assert (await teams.report(1))["result"] == "Error"
    behaviour.killed = ""
    finds()
    await teams.published(await cluster.run_again())
    assert await standing() == ("Compliant", None)

    second.kill()
    await cluster.api.patch(HEARTBEATS, "cis", {"spec": {"staleAt": timestamp(datetime.now(UTC))}})
    assert (await teams.report(1))["problems"][0].startswith("Stale")
    await cluster.start_operator(scan_job=IMAGE)

    async def is_marked():
        return await standing() == ("Error", "Stale")

    await eventually(is_marked)
    await cluster.api.delete(SCANS, "cis", options={"propagationPolicy": "Orphan"})
    await cluster.until_count(HEARTBEATS, 0)
    await cluster.until_count(NAMESPACE_REPORTS, 0)


@pytest.fixture
async def scanned(cluster, teams):
    """Its operator. The run also saw a namespace that has since been deleted."""
    pods = [workload("Pod", "vault", pod_spec(PRIVILEGED), f"{teams.bank}-old")]
    log = log_of(cluster_evaluation([*pods, plain("networking.k8s.io/v1", "NetworkPolicy", "all", teams.shop)]))
    cluster.kubelets.behaviour[CLUSTER].log = lambda _: log
    await cluster.add_node("worker-1")
    operator = await cluster.start_operator(scan_job=IMAGE)
    assert teams.shop in await teams.published(await cluster.run_scan(scanner="builtin", benchmark="cis-1.12"))
    return operator


async def test_a_namespace_that_is_made_again_gets_nothing_of_the_one_before(cluster, teams, scanned):
    scanned.kill()
    await asyncio.sleep(1)  # times are whole seconds
    teams.apply(plain("v1", "Namespace", f"{teams.bank}-old"))
    await cluster.api.delete(HEARTBEATS, "cis")  # as after an upgrade, when the last run has yet to be published
    await cluster.start_operator(scan_job=IMAGE)

    reports = await teams.published(await cluster.api.get(SCANS, "cis"))
    await cluster.kubectl("delete", "--wait=false", "namespace", f"{teams.bank}-old")
    assert (teams.shop in reports, f"{teams.bank}-old" in reports) == (True, False)


async def test_no_report_stays_behind_when_nothing_renews_it(cluster, teams, scanned):
    await scanned.stop()
    Hook(cluster.control_plane, "release-finalizers", teams.bank).run()
    assert await cluster.list(NAMESPACE_REPORTS) + await cluster.list(HEARTBEATS) == []

    again = await cluster.start_operator(scan_job=IMAGE)
    assert teams.shop in await teams.published(await cluster.api.get(SCANS, "cis"))
    again.kill()
    await cluster.start_operator(*await flags_for(cluster, {"namespaceReports": {"enabled": False}}))
    await cluster.until_count(HEARTBEATS, 0)
    assert await cluster.list(NAMESPACE_REPORTS) == []


async def test_the_heartbeat_is_not_current_beside_a_report_that_could_not_be_renewed(cluster, teams, scanned):
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": [NAMESPACE_REPORTS.plural]}
    frozen = [{"expression": f"request.namespace != '{teams.shop}'"}]
    freeze = [
        plain(group, "ValidatingAdmissionPolicy", "freeze")
        | {"spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": frozen}},
        plain(group, "ValidatingAdmissionPolicyBinding", "freeze")
        | {"spec": {"policyName": "freeze", "validationActions": ["Deny"]}},
    ]
    log = log_of(cluster_evaluation([workload("Pod", "cart", pod_spec(PRIVILEGED), teams.shop)]))
    cluster.kubelets.behaviour[CLUSTER].log = lambda _: log

    async def is_frozen():
        return (await cluster.kubectl("delete", "cnr", "cis", "-n", teams.shop, "--dry-run=server")).returncode

    async def state():
        return (await cluster.api.get(HEARTBEATS, "cis"))["spec"]["state"]

    async def is_current():
        return await state() == "Current"

    teams.apply(*freeze)
    try:
        await eventually(is_frozen)
        await teams.published(await cluster.run_again())
        assert await state() == "Incomplete"
    finally:
        cluster.control_plane.kubectl("delete", "-f-", stdin=as_list(freeze))
    await eventually(is_current)
    assert ("5.2.2", "Pod", "cart") in open_objects(await teams.report(1))


async def test_check_cluster_passes_no_gate_on_what_it_could_not_see(cluster, teams):
    gate = ("check", "cluster", "-n", teams.bank, "--format=table", "--fail-on=high")
    root = binding(f"{teams.shop}-ci", "cluster-admin", subject=account(teams.bank))
    teams.apply(root, binding("alice", "view", teams.bank))

    assert (await cluster.cli(*gate)).returncode == 1
    blind = await teams.cli(*gate)
    assert (blind.returncode, "you may not list all that" in blind.stderr) == (1, True), blind.stderr
    assert (await teams.cli(*gate, "--benchmark=pss-baseline")).returncode == 0


async def test_check_cluster_judges_what_a_team_can_list_and_passes_nothing_else(cluster, teams):
    shop = teams.shop
    wild = role("wild", [{"apiGroups": ["apps"], "resources": ["*"], "verbs": ["get"]}], shop)
    robot = workload(
        "Deployment", "robot", pod_spec(automountServiceAccountToken=True, serviceAccountName="deployer"), shop
    )
    teams.apply(*objects_of(shop, teams.bank), wild, robot)
    command = ("check", "cluster", "-n", shop, "--benchmark=cis-1.12", "--format=json")

    own, admins = document(await teams.cli(*command)), document(await cluster.cli(*command))

    assert (own["result"], own["summary"]["error"]) == ("NonCompliant", 0)
    assert open_objects(own) == {each for each in open_objects(admins) if each[1] != "ClusterRoleBinding"}
    assert open_objects(own) >= {
        ("5.2.2", "Deployment", "cart"),
        ("5.1.3", "Role", "wild"),
        ("5.1.2", "RoleBinding", "alice"),
    }
    assert set() < {each["id"] for each in own["passed"]} < {each["id"] for each in admins["passed"]}
    assert next(each["status"] for each in own["findings"] if each["id"] == "5.1.1") == "NOT_CHECKED"
    assert "clusterrolebindings, clusterroles" in " ".join(own["caveats"])
    assert document(await teams.cli(*command[:3], teams.bank, *command[4:]))["result"] == "Error"
