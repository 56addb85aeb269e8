"""Measure whether completing a run costs more with a longer history. The last line is the figures, as JSON.

No Job is launched: node results are stored as the operator stores them, in a real etcd and kube-apiserver. The cost is
the processor time of those two and of this process.
"""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
from datetime import UTC, datetime, timedelta

from bench.nodes import node_name
from bench.simulation import cpu_seconds
from compliance_operator.api import names
from compliance_operator.api.results import NodeGroup, Plan, ResultSpec
from compliance_operator.api.scan import ComplianceScan, HistoryEntry
from compliance_operator.core.results.checks import Summary
from compliance_operator.core.results.records import NodeRecord, RuleText
from compliance_operator.core.scanners.interface import Baseline
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.logs import configure_logs
from compliance_operator.scans.run.completion import complete, completed_spec
from compliance_operator.store import writing
from compliance_operator.store.identity import RunIdentity
from compliance_operator.store.kinds import RULE_SETS, SCANS
from compliance_operator.store.reading import StoredRun
from tests.cluster.control_plane import ControlPlane
from tests.fixtures.builtin_output import builtin_evaluation

_ROUNDS = 3
_FIRST_RUN = datetime(2026, 1, 1, tzinfo=UTC)


async def open_run(api, scan, started, nodes):
    """With every node's result stored."""
    found, names_left = builtin_evaluation("worker"), iter(nodes)
    run = {"scan_name": scan.metadata.name, "scan_id": names.new_scan_id(started)}
    groups = [NodeGroup(role="worker", names=nodes)]
    record = ResultSpec(
        **run,
        scanner=found.scanner,
        benchmark=found.benchmark,
        node_count=len(nodes),
        summary=Summary.of(),
        scan_start_time=started,
        plan=Plan(scan=scan.spec, generation=1, baseline=Baseline(), deadline=started, nodes=groups),
    )
    whose = scan.metadata.name, scan.metadata.uid, record.scan_id, found.scanner
    result = await writing.store_plan(api, RunIdentity(*whose), record, awaits_archive=False)
    identity, text = RunIdentity(*whose, result["metadata"]["uid"]), RuleText.of(found)
    await api.create_if_absent(RULE_SETS, RULE_SETS.new({"name": text.name()}, spec=text.stored()))
    usual = NodeRecord.of(found, **run, node_name="", started=started, ended=started, rule_set_ref=text.name())

    async def store_some():
        for name in names_left:
            await writing.store_node(api, identity, usual.model_copy(update={"node_name": name}))

    await asyncio.gather(*(store_some() for _ in range(8)))
    return result


async def costs(plane, api, scan, result, now):
    """Of completing the run, and of one list of it from etcd, which shows that the history is there to be paid for."""
    processes = os.getpid(), *(each.pid for each in plane.processes.values())

    async def completing(stored):
        spec, _ = await completed_spec(api, scan, stored, now, {}, [])
        assert (spec["result"], len(spec["ages"]["clocks"]) > 0) == ("NonCompliant", True)

    async def listing(stored):
        assert sum([1 async for _ in stored.specs()]) == stored.record.node_count

    async def cost(work):
        before = sum(map(cpu_seconds, processes))
        await work(StoredRun(api, scan.metadata.uid, result))
        return sum(map(cpu_seconds, processes)) - before

    return [statistics.median([await cost(work) for _ in range(_ROUNDS)]) for work in (completing, listing)]


async def measure(plane, node_count, run_count):
    nodes, found = [node_name(number) for number in range(node_count)], {}
    async with connect(ambient(str(plane.kubeconfig))) as api:
        scan = ComplianceScan.model_validate(await api.create(SCANS, SCANS.new({"name": "cis"}, spec={})))
        for number in range(1, run_count + 1):
            now = _FIRST_RUN + timedelta(days=number)
            result = await open_run(api, scan, now, nodes)
            if number in (2, run_count):
                found[number] = await costs(plane, api, scan, result, now)
            record = await complete(api, scan, result["metadata"]["name"], now, None)
            history = [HistoryEntry.of(record), *scan.status.scan_history]
            scan = scan.model_copy(update={"status": scan.status.model_copy(update={"scan_history": history})})
    figures = {"nodes": node_count, "runs": run_count}
    for name, short, long in zip(("completion", "etcd_list"), found[2], found[run_count], strict=True):
        figures |= {f"{name}_cpu_seconds": [round(short, 2), round(long, 2)], f"{name}_ratio": round(long / short, 2)}
    return figures


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-completion", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000, metavar="N", help="default: 1000")
    parser.add_argument(
        "--runs", type=int, choices=range(3, 22), default=20, metavar="N", help="against 2; default: 20"
    )
    options = parser.parse_args()
    configure_logs("console", "warning")
    with tempfile.TemporaryDirectory(prefix="compliance-bench-") as folder, ControlPlane(folder) as plane:
        plane.install_chart()
        print(json.dumps(asyncio.run(measure(plane, options.nodes, options.runs))))


main()
