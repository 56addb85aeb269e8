"""A controller on CRDs that are older than it, and the hook that brings them up to date."""

import copy

import aiohttp
import pytest

from compliance_operator.api.crds import CUSTOM_RESOURCES
from compliance_operator.runtime.crd_gaps import gaps
from compliance_operator.runtime.resources import CRDS, LEASES
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import SCANS
from tests.cluster.control_plane import CHART, NAMESPACE
from tests.cluster.operator import Operator
from tests.cluster.waiting import eventually
from tests.deployment.chart import NAME, render
from tests.deployment.hooks import Hook, apply

OURS = {resource.plural: resource.definition() for resource in CUSTOM_RESOURCES}
RESULTS_CRD = OURS["compliancescanresults"]["metadata"]["name"]


def fields(crd, part="spec"):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part]["properties"]


@pytest.fixture
def alter(control_plane):
    """Stores a CRD with other fields, until the test ends."""

    def store(plural, change, part="spec"):
        crd = copy.deepcopy(OURS[plural])
        change(fields(crd, part))
        control_plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=crd)

    yield store
    control_plane.kubectl("apply", "--server-side", "--force-conflicts", "-f", CHART / "crds")


async def not_ready_because(operator, cause):
    async def says_so():
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{operator.health_port}/readyz") as response:
                return response.status == 503 and cause in await response.text() and cause in operator.log
        except aiohttp.ClientError:
            return False

    await eventually(says_so)
    assert await operator.probe("/healthz") == 200


async def test_on_an_old_crd_the_manager_says_why_and_does_nothing_until_the_hook_has_run(
    cluster, api, control_plane, namespace, alter
):
    alter("compliancescanresults", lambda spec: spec["summary"]["properties"].pop("warn"))
    await cluster.add_three_nodes()
    created = await cluster.create_scan()
    operator = await cluster.start_operator("--leader-elect", wait=False)

    await not_ready_because(operator, f"{RESULTS_CRD} is older than this program: it lacks spec.summary.warn")
    hook = Hook(control_plane, "apply-crds", namespace)
    assert await api.get(SCANS, "cis") == created
    assert await cluster.list(LEASES.within(NAMESPACE)) == []

    assert hook.run().count("is up to date") == len(OURS)
    await operator.ready()
    assert "warn" in (await cluster.result(await cluster.ended()))["spec"]["summary"]


async def test_a_crd_that_is_put_back_stops_a_running_manager_until_it_is_current(running, alter):
    (operator,) = running.operators
    alter("compliancescans", lambda status: status.pop("nextScheduleTime"), "status")
    await not_ready_because(operator, "it lacks status.nextScheduleTime")
    await running.create_scan()

    alter("compliancescans", lambda status: None, "status")

    await operator.ready()
    assert (await running.ended())["status"]["phase"] == "Done"


async def test_the_certificate_controller_waits_for_its_crd_too(control_plane, alter, tmp_path):
    rights = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")
    objects = [
        item
        for item in render({"certificates": {"enabled": True}})
        if item["kind"] in rights and item["metadata"]["name"] == f"{NAME}-certificates"
    ]
    apply(control_plane, *objects)
    alter("kdccertificates", lambda status: status.pop("notAfter"), "status")
    kubeconfig = control_plane.write_kubeconfig("certificates", control_plane.token_of(f"{NAME}-certificates"))
    controller = Operator(kubeconfig, tmp_path / "log", command=["certificates"])
    try:
        await not_ready_because(controller, "kdccertificates.kube-do.cn is older than this program")
        alter("kdccertificates", lambda status: None, "status")
        await controller.ready()
    finally:
        controller.kill()
        control_plane.kubectl("delete", "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": objects})


async def test_a_later_crd_suits_the_manager_and_the_hook_keeps_its_fields(
    cluster, api, control_plane, namespace, alter
):
    alter("compliancescanresults", lambda spec: spec.update(later={"type": "string"}))
    assert "of a later version, with spec.later" in Hook(control_plane, "apply-crds", namespace).run()
    assert "later" in fields(await api.get(CRDS, RESULTS_CRD))
    await cluster.start_operator()


async def test_helm_test_fails_on_an_old_crd(control_plane, namespace, alter):
    alter("compliancescans", lambda status: status.pop("nextScheduleTime"), "status")
    assert "not ok: ComplianceScan is served" in Hook(control_plane, "test", namespace).run(exit_code=1)


async def test_a_controllers_write_fails_where_a_field_would_be_pruned(cluster, api):
    api.strict_groups = frozenset([OURS["compliancescans"]["spec"]["group"]])
    scan = await cluster.create_scan()
    for write in (
        api.create(SCANS, SCANS.new({"name": "other"}, spec={"unknown": 1})),
        api.patch(SCANS, "cis", {"spec": {"unknown": 1}}),
        api.replace(SCANS, scan | {"status": {"unknown": 1}}, "status"),
    ):
        with pytest.raises(ApiError, match="unknown field"):
            await write


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda status: None, []),
        (lambda status: status.update(later={"type": "string"}), []),
        (lambda status: status["phase"]["enum"].remove("Done"), ["status.phase=Done"]),
        (lambda status: status["progress"].update(type="integer"), ["status.progress"]),
        (lambda status: status["conditions"]["items"]["properties"].pop("reason"), ["status.conditions[].reason"]),
    ],
)
def test_a_gap_is_whatever_the_stored_crd_cannot_hold(change, expected):
    stored = copy.deepcopy(OURS["compliancescans"])
    change(fields(stored, "status"))
    assert gaps(stored, OURS["compliancescans"]) == expected
