"""What a report in each namespace costs the manager, on a real API server. The last line is the figures, as JSON.

Each peak is that of a new manager over two runs, whose cluster-wide result is the real agent's.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import workloads
from bench.simulation import memory_mib
from compliance_operator.core.results.records import CLUSTER, stored_size
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.store.kinds import HEARTBEATS, NAMESPACE_REPORTS
from tests.cluster.cluster import Cluster
from tests.cluster.configured import flags_for
from tests.cluster.control_plane import ControlPlane
from tests.cluster.kubelet import Kubelets
from tests.cluster.operator import PROGRAM
from tests.cluster.waiting import eventually

FEW = 10


async def published(cluster, scan):
    """The seconds that it took, and each report's version and size."""

    async def is_out():
        heartbeat = await cluster.api.get(HEARTBEATS, "cis")
        return heartbeat and heartbeat["spec"]["scanID"] == scan["status"]["lastScanID"]

    began = time.monotonic()
    await eventually(is_out, 600)
    took, reports = time.monotonic() - began, cluster.api.items(NAMESPACE_REPORTS, size=50)
    return took, {
        one["metadata"]["namespace"]: (one["metadata"]["resourceVersion"], stored_size(one)) async for one in reports
    }


async def two_runs(cluster, log, *, publishing):
    values = {"namespaceReports": {"enabled": publishing}, "scanJob": {"images": {"builtin": "operator.test/image:1"}}}
    cluster.kubelets.behaviour[CLUSTER].log = lambda _: log
    await cluster.add_node("worker-1")
    operator, figures = await cluster.start_operator(*await flags_for(cluster, values)), {}
    try:
        scan = await cluster.run_scan(scanner="builtin", benchmark="cis-1.12")
        first = await published(cluster, scan) if publishing else None
        scan = await cluster.run_again()
        assert scan["status"]["lastScanResult"] == "NonCompliant", scan["status"]
        if first:
            (first_seconds, before), (settled_seconds, after) = first, await published(cluster, scan)
            figures = {
                "reports": len(after),
                "report_bytes": sum(size for _, size in after.values()) // len(after),
                "first_publication_seconds": round(first_seconds, 1),
                "settled_publication_seconds": round(settled_seconds, 1),
                "settled_writes": sum(before.get(name) != each for name, each in after.items()),
            }
        return memory_mib(operator.process.pid), figures
    finally:
        operator.kill()


async def cleared(cluster):
    await cluster.clear()
    await cluster.until_count(HEARTBEATS, 0)
    await cluster.until_count(NAMESPACE_REPORTS, 0)


def agents_log():
    command = [PROGRAM, "agent", "--role=cluster", "--benchmark=cis-1.12"]
    return subprocess.check_output(command, env=os.environ | {"OWNER_LABEL": "owner"})


async def measure(folder, namespaces, deployments):
    with ControlPlane(folder) as plane:
        plane.install_chart()
        plane.start_controller_manager()
        os.environ["KUBECONFIG"] = str(plane.kubeconfig)
        async with connect(ambient(str(plane.kubeconfig))) as api, Kubelets(plane, api).running() as kubelets:
            cluster = Cluster(plane, api, kubelets, folder, plane.token_of("compliance-operator"))
            await workloads.add_teams(api, range(FEW), deployments)
            few, _ = await two_runs(cluster, agents_log(), publishing=True)
            await cleared(cluster)
            print(f"Filling the cluster to {namespaces:,} namespaces", file=sys.stderr)
            await workloads.add_teams(api, range(FEW, namespaces), deployments)
            log = agents_log()
            without, _ = await two_runs(cluster, log, publishing=False)
            await cleared(cluster)
            peak, figures = await two_runs(cluster, log, publishing=True)
    assert figures["reports"] >= namespaces, "some namespace has no report"
    return {
        "namespaces": namespaces,
        "manager_peak_mib": peak,
        f"growth_over_{FEW}_namespaces_mib": round(peak - few, 1),
        "growth_over_no_reports_mib": round(peak - without, 1),
        **figures,
    }


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-namespaces", description=__doc__)
    parser.add_argument("--namespaces", type=int, default=1000, metavar="N", help=f"{FEW} or more; default: 1000")
    parser.add_argument("--deployments", type=int, default=3, metavar="N", help="in each namespace; default: 3")
    arguments = parser.parse_args()
    if arguments.namespaces < FEW:
        parser.error(f"--namespaces must be {FEW} or more")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(asyncio.run(measure(Path(folder), arguments.namespaces, arguments.deployments))))


main()
