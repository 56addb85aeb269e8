"""The lives of a scan in which the operator is killed. Each run's signature is verified as it ends."""

import json
import re
from dataclasses import replace
from functools import cache

from compliance_operator.api import names
from compliance_operator.core.results.checks import Check
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.core.scanners.framing import frame
from compliance_operator.runtime.resources import NODES
from compliance_operator.store.kinds import CHAINS, NODE_RESULTS, RESULTS, RULE_SETS, SCANS
from tests.cluster.cluster import OUR_JOBS
from tests.cluster.configured import archived
from tests.cluster.kubelet import usual_log
from tests.cluster.waiting import eventually
from tests.faults.crash_points import Life
from tests.faults.leaks import assert_nothing_leaked
from tests.faults.scenario import assert_outcome, behave, hold_mid_run, pod_on
from tests.faults.signatures import verified_reports
from tests.fixtures.builtin_output import builtin_evaluation
from tests.fixtures.catalog import log_of

# A run's ID, and the digest in a part's name, which covers that ID.
RANDOM_NAMES = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}|(?<=[0-9a-f]{12}-)[0-9a-f]{10}$")
DIFFERS_BY_LIFE = re.compile(r"Time$|^(deadline|seal|digest|clocks|lastTrigger)$")
# Up to its plan, every run writes what the usual life's first does.
OPENING = re.compile(
    r"^PATCH compliancescans |^POST compliancescanresults|Pending|ScanStarted|/status \S+ Processing|Launching"
)
WORKERS = ("worker-1", "worker-2")


def comparable(value, differs=DIFFERS_BY_LIFE):
    if isinstance(value, dict):
        return {key: comparable(each, differs) for key, each in value.items() if not differs.search(key)}
    if isinstance(value, list):
        return [comparable(each, differs) for each in value]
    return RANDOM_NAMES.sub("ID", value) if isinstance(value, str) else value


def detail(call):
    body = call.body if isinstance(call.body, dict) else {}
    if call.resource == "events":
        return body["reason"]
    status = body.get("status", {})
    # What the conditions of a running scan have caught up with depends on timing.
    reasons = [] if is_progress(call) else [each["reason"] for each in status.get("conditions", [])]
    return " ".join([RANDOM_NAMES.sub("ID", call.name), status.get("phase", ""), *reasons])


def is_progress(call):
    return call.resource == "compliancescans/status" and call.body["status"]["phase"] in ("Running", "Collecting")


class ScanLife:
    nodes = ("worker-1",)
    steps = ("scan", "delete")
    differs = DIFFERS_BY_LIFE
    has_archive = False

    def __init__(self, cluster):
        self.cluster = cluster

    def life(self):
        steps = {name: getattr(self, name) for name in self.steps}
        return Life(steps, self.state, detail, is_progress, self.is_its_own)

    def is_its_own(self, point):
        return point.step == "scan" and not OPENING.search(point.write)

    async def begin(self):
        present = {node["metadata"]["name"] for node in await self.cluster.list(NODES)}
        for node in set(self.nodes) - present:
            await self.cluster.add_node(node)
        await self.cluster.api.delete(CHAINS, "cis")
        self.cluster.kubelets.behaviour.clear()
        self.cluster.kubelets.pods_seen.clear()

    async def reports(self):
        await assert_nothing_leaked(self.cluster)
        return await verified_reports(self.cluster)

    async def delete(self):
        await self.cluster.api.delete(SCANS, "cis")
        await self.cluster.until_count(SCANS, 0)
        await assert_nothing_leaked(self.cluster)

    async def state(self):
        """All that is stored but Events, which a crash may lose, and how often each node was scanned."""
        state = {"pods": {node: len(pods) for node, pods in self.cluster.kubelets.pods_seen.items()}}
        for resource in (SCANS, RESULTS, NODE_RESULTS, RULE_SETS, CHAINS):
            items = [
                {
                    "name": item["metadata"]["name"],
                    "finalizers": item["metadata"].get("finalizers"),
                    "owners": sorted(owner["name"] for owner in item["metadata"].get("ownerReferences", [])),
                    "spec": item["spec"],
                    "status": item.get("status"),
                }
                for item in await self.cluster.list(resource)
            ]
            state[resource.kind] = sorted(comparable(items, self.differs), key=json.dumps)
        state["Job"] = [job["metadata"]["annotations"][names.NODE] for job in await self.cluster.list(OUR_JOBS)]
        return state


class Usual(ScanLife):
    """One worker, and kube-bench's cluster-wide Job."""

    steps = ("create", "trigger", "evict", "delete")

    def is_its_own(self, point):
        """The garbage collector may leave the operator nothing to delete."""
        return point.step != "delete"

    async def create(self):
        await self.begin()
        await assert_outcome(self.cluster, await self.cluster.run_scan(), nodes=["worker-1", CLUSTER])
        assert len(await self.reports()) == 1

    async def trigger(self):
        """With a regression, and with Jobs that are kept, so that the deletion has some to remove."""
        self.cluster.kubelets.behaviour["worker-1"].statuses = {"4.2.1": "FAIL"}
        before = await self.cluster.api.get(SCANS, "cis")
        edit = {"metadata": {"annotations": {names.TRIGGER: "now"}}, "spec": {"jobTTL": "1h"}}
        await self.cluster.api.patch(SCANS, "cis", edit)
        await self.cluster.ended(after=before)
        assert [report.run.new_findings for report in await self.reports()] == [1, 0]

    async def evict(self):
        await self.cluster.edit_scan(maxHistory=1)
        await self.cluster.scan_when(lambda status: len(status["scanHistory"]) == 1)
        assert [report.verdict for report in await self.reports()] == ["NonCompliant"]


class FailingNode(ScanLife):
    nodes = WORKERS

    async def scan(self):
        await self.begin()
        behave(self.cluster, "worker-1", log=lambda pod: frame(b"not what kube-bench prints"))
        scan = await self.cluster.run_scan(scanType="worker")
        await assert_outcome(self.cluster, scan, nodes=WORKERS, lost={"worker-1": "InvalidOutput"})
        await self.reports()


class Retry(ScanLife):
    async def scan(self):
        def cut_the_first_time(pod):
            log = usual_log(pod, all_pass=True)
            return log[:-100] if pod["metadata"]["annotations"][names.ATTEMPT] == "1" else log

        await self.begin()
        behave(self.cluster, "worker-1", log=cut_the_first_time)
        await assert_outcome(self.cluster, await self.cluster.run_scan(scanType="worker"), nodes=self.nodes)
        assert len(self.cluster.kubelets.pods_seen["worker-1"]) == 2
        await self.reports()


class Timeout(ScanLife):
    nodes = WORKERS
    # The Job controller ends the pod at about the same time, and the error names the image only if that comes first.
    differs = re.compile(f"{DIFFERS_BY_LIFE.pattern}|^imageID$")

    def is_its_own(self, point):
        """Only those after the deadline. A crash before it would change how far the run gets."""
        is_late = names.node_result_name("cis", "ID", "worker-1") in point.write and "POST jobs" not in point.write
        return super().is_its_own(point) and (
            is_late or bool(re.search("Collecting|Failed|ScanTimeout|PUT compliancescanresults", point.write))
        )

    async def scan(self):
        await self.begin()
        behave(self.cluster, "worker-1", hangs=True)
        scan = await self.cluster.run_scan(scanType="worker", timeout="8s")
        await assert_outcome(self.cluster, scan, nodes=WORKERS, lost={"worker-1": "ScanTimeout"})
        await self.reports()


class DepartingNode(ScanLife):
    """That a node was skipped is stored only with the verdict, and so must be found out again after a crash."""

    nodes = WORKERS

    async def scan(self):
        await self.begin()
        behave(self.cluster, "worker-1", waiting=("ContainerCreating", ""))
        await self.cluster.create_scan(scanType="worker")
        await pod_on(self.cluster, "worker-1", "Pending")
        await self.cluster.api.delete(NODES, "worker-1")
        await assert_outcome(self.cluster, await self.cluster.ended(), nodes=["worker-2"])
        (report,) = await self.reports()
        assert [(node.node_name, node.reason) for node in report.run.skipped_nodes] == [("worker-1", "Deleted")]


class Eviction(ScanLife):
    """A run pushes out the one before, whose rule text it shares."""

    steps = ("create", "scan", "delete")

    async def create(self):
        await self.begin()
        await self.cluster.run_scan(scanType="worker", maxHistory=1)
        await self.reports()

    async def scan(self):
        scan = await self.cluster.run_again()
        assert [report.run.scan_id for report in await self.reports()] == [scan["status"]["lastScanID"]]


class DeletionMidRun(ScanLife):
    nodes = WORKERS

    def is_its_own(self, point):
        return point.step == "delete"

    async def scan(self):
        await self.begin()
        await hold_mid_run(self.cluster, scanType="worker")
        await self.cluster.scan_when(lambda status: status["progress"] == "1/2")
        await self.cluster.until_count(OUR_JOBS, 1)

    async def delete(self):
        """So that the garbage collector does none of the operator's work."""
        await self.cluster.api.delete(SCANS, "cis", options={"propagationPolicy": "Orphan"})
        await self.cluster.until_count(SCANS, 0)
        await assert_nothing_leaked(self.cluster)


class Adoption(ScanLife):
    """A new scan takes over an orphaned run, and leaves it as an orphan again when a newer one needs its place."""

    steps = ("create", "scan", "delete")

    def is_its_own(self, point):
        return point.step == "scan" and bool(re.search("Pending|RunsAdopted|PATCH compliancescanresults", point.write))

    async def create(self):
        await self.begin()
        await self.cluster.run_scan(scanType="worker")
        await self.reports()
        await self.cluster.api.delete(SCANS, "cis", options={"propagationPolicy": "Orphan"})
        await self.cluster.until_count(SCANS, 0)

    async def scan(self):
        scan = await self.cluster.run_scan(scanType="worker", maxHistory=2)
        assert len(scan["status"]["scanHistory"]) == len(await self.reports()) == 2
        await self.cluster.edit_scan(maxHistory=1)

        async def is_orphaned():
            return any("ownerReferences" not in each["metadata"] for each in await self.cluster.list(RESULTS))

        await eventually(is_orphaned)

    async def delete(self):
        await self.cluster.api.delete(SCANS, "cis")
        (orphan,) = await self.cluster.until_count(RESULTS, 1)
        await self.cluster.api.delete(RESULTS, orphan["metadata"]["name"])
        await assert_nothing_leaked(self.cluster)


class Archiving(ScanLife):
    """A run is held until the archive has it, and is its scan's from then on."""

    has_archive = True

    def is_its_own(self, point):
        return point.step == "scan" and bool(re.match("(POST|PATCH) compliancescanresults", point.write))

    async def scan(self):
        await self.begin()
        scan = await archived(self.cluster, await self.cluster.run_scan(scanType="worker"))

        async def is_owned():
            return "ownerReferences" in (await self.cluster.result(scan))["metadata"]

        await eventually(is_owned)
        assert list(self.cluster.folder.glob(f"archive/*/cis/{scan['status']['lastScanID']}.tar.gz"))


OBJECTS = [NamedObject("Deployment", f"app-{number}", "shop", "runs as root " * 30) for number in range(1500)]


@cache
def log_with_many_objects():
    evaluation = builtin_evaluation("cluster", "cis-2.0")
    failing = Check(id="5.2.2", status="FAIL", objects=OBJECTS)
    return log_of(replace(evaluation, checks=[failing if one.id == failing.id else one for one in evaluation.checks]))


class ResultInParts(ScanLife):
    """The built-in scanner, whose cluster-wide Job names more objects than one resource holds."""

    async def scan(self):
        await self.begin()
        behave(self.cluster, CLUSTER, log=lambda pod: log_with_many_objects())
        await self.cluster.run_scan(scanner="builtin")
        (report,) = await self.reports()
        (entry,) = (entry for entry in report.entries if entry.id == "5.2.2")
        assert {each.named.name for each in entry.objects} == {each.name for each in OBJECTS}
        assert len(await self.cluster.list(NODE_RESULTS, names.PART)) == 2


LIVES = [
    Usual,
    FailingNode,
    Retry,
    Timeout,
    DepartingNode,
    Eviction,
    DeletionMidRun,
    Adoption,
    Archiving,
    ResultInParts,
]
