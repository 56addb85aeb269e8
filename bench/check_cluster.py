"""Time `check cluster` on a real API server, then have the operator store that result and report it.

The last line is the figures, as JSON. Each time is a whole process's.
"""

import argparse
import asyncio
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import peers, policies, workloads
from bench.processes import peak_mib, peak_with_children_mib, seconds
from bench.simulation import memory_mib
from compliance_operator.core.results.kinds import KINDS
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.store.kinds import NODE_RESULTS
from tests.cluster.cluster import Cluster
from tests.cluster.control_plane import ROOT, ControlPlane
from tests.cluster.kubelet import Kubelets
from tests.cluster.operator import PROGRAM

# trivy takes minutes at 1,000 pods, and at 100 our time is nearly all start-up.
TRIVY_PODS, SMALL_PODS, ROUNDS = 250, 1000, 3
CHECK = [PROGRAM, "check", "cluster", "--format=json"]


async def trivy_ratio(folder, pods):
    offline = [*peers.TRIVY_OFFLINE, "--skip-db-update", "--offline-scan"]
    scope = "--scanners=misconfig,rbac --skip-images --disable-node-collector --format=json"
    command = [await peers.trivy(), "k8s", f"--cache-dir={folder / 'trivy'}", *offline, *scope.split()]
    theirs = seconds(command, env={"KUBECONFIG": os.environ["KUBECONFIG"], **peers.offline(folder)})
    ours = statistics.median(seconds(CHECK) for _ in range(ROUNDS))
    return {"trivy_ratio": round(ours / theirs, 3), "trivy_pods": pods, "trivy_seconds": round(theirs, 1)}


def require_no_error(command):
    """The time of a policy that broke off says nothing."""
    broken = [each for each in json.loads(subprocess.check_output(command))["findings"] if each["status"] == "ERROR"]
    assert not broken, [{key: value for key, value in each.items() if key != "objects"} for each in broken]


def against_kubectl(plane, with_policies):
    lists = plane.kubectl_command("get", ",".join(plural for _, plural in KINDS.values()), "-A", "-o", "json")
    rounds = [(seconds(CHECK), seconds(with_policies), seconds(lists)) for _ in range(ROUNDS)]
    ours, own, theirs = map(statistics.median, zip(*rounds, strict=True))
    return {
        "seconds": round(ours, 2),
        "peak_rss_mib": peak_mib(CHECK),
        "kubectl_ratio": round(ours / theirs, 2),
        "policies_seconds": round(own, 2),
        "policies_peak_rss_mib": peak_with_children_mib(with_policies),
        "policies_kubectl_ratio": round(own / theirs, 2),
    }


def objects_in(report):
    """Less what only a stored run has, such as ages."""
    keys, findings = ("kind", "namespace", "name", "detail"), json.loads(report)["findings"]
    return [(one["id"], *map(each.get, keys)) for one in findings for each in one["objects"]]


async def stored_run(plane, api, folder, pods):
    """The pod's log is the real agent's. Only the kubelet that serves it is played."""
    plane.start_controller_manager()
    async with Kubelets(plane, api).running() as kubelets:
        cluster = Cluster(plane, api, kubelets, folder, plane.token_of("compliance-operator"))
        direct = objects_in((await cluster.run(CHECK)).stdout)
        log = subprocess.check_output([PROGRAM, "agent", "--role=cluster", "--benchmark=cis-1.12"])
        kubelets.behaviour[CLUSTER].log = lambda _: log
        await cluster.add_node("worker-1")
        operator = await cluster.start_operator(scan_job={"images": {"builtin": "operator.test/image:1"}})
        try:
            await cluster.run_scan(scanner="builtin", benchmark="cis-1.12")
            manager_peak = memory_mib(operator.process.pid)
        finally:
            operator.kill()
        stored = objects_in((await cluster.run([PROGRAM, "report", "cis", "--format=json"])).stdout)
        assert len(stored) >= len(direct) and set(direct) <= set(stored), "the stored run is not whole"
        privileged = -(-pods // (workloads.PODS_PER_WORKLOAD * workloads.PRIVILEGED_EVERY))
        assert sum(each[0] == "5.2.2" for each in stored) == privileged
        parts = sum("moreObjects" in each["spec"] for each in await cluster.list(NODE_RESULTS))
    page = folder / "report.html"
    figures = {"objects_named": len(stored), "stored_parts": parts, "manager_peak_mib": manager_peak}
    figures["report_seconds"] = round(seconds([PROGRAM, "report", "cis", "-o", page]), 1)
    if chromium := shutil.which("chromium"):
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        shot = [f"--user-data-dir={folder / 'chromium'}", f"--screenshot={folder / 'page.png'}", page.as_uri()]
        figures["page_seconds"] = round(seconds([chromium, "--headless", "--no-sandbox", *offline, *shot]), 1)
    return figures


async def measure(folder, pods, with_trivy):
    with ControlPlane(folder) as plane:
        plane.install_chart()
        os.environ["KUBECONFIG"] = str(plane.kubeconfig)
        (folder / "own.json").write_text(json.dumps(policies.benchmark()))
        with_policies = [*CHECK, f"--benchmark={folder / 'own.json'}"]
        figures, made, small = {"pods": pods, "trivy_ratio": None}, 0, None
        async with connect(ambient(str(plane.kubeconfig))) as api:
            for size in sorted({min(TRIVY_PODS, pods), min(SMALL_PODS, pods), pods}):
                print(f"Filling the cluster to {size:,} pods", file=sys.stderr)
                await workloads.fill(api, made, size)
                made = size
                require_no_error(with_policies)
                if size <= TRIVY_PODS and with_trivy:
                    figures |= await trivy_ratio(folder, size)
                if size == SMALL_PODS < pods:
                    small = [statistics.median(seconds(each) for _ in range(ROUNDS)) for each in (CHECK, with_policies)]
            figures |= against_kubectl(plane, with_policies)
            if small:
                figures["times_as_long_as_1000_pods"] = round(figures["seconds"] / small[0], 1)
                figures["policies_times_as_long_as_1000_pods"] = round(figures["policies_seconds"] / small[1], 1)
            print(f"So far: {figures}\nStoring the result", file=sys.stderr)
            return figures | await stored_run(plane, api, folder, pods)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-cluster", description=__doc__)
    parser.add_argument("--pods", type=int, default=SMALL_PODS, metavar="N", help="100 or more, in steps of 50")
    parser.add_argument("--no-trivy", action="store_true", help=f"leave out trivy, which sees {TRIVY_PODS} pods")
    arguments = parser.parse_args()
    if arguments.pods < 100 or arguments.pods % workloads.PODS_PER_NAMESPACE:
        parser.error("--pods must be 100 or more, in steps of 50")
    # As pip and the image do, so that start-up is timed as users have it.
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(measure(Path(folder), arguments.pods, not arguments.no_trivy))))


main()
