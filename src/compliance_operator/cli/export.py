"""Write a run as one archive (.tar.gz) that outlives the scan's history: its
signed results and rule text, reports, exceptions, provenance, and raw output
where that was kept. `verify` checks it, and `convert` renders it again.

example:
  %(prog)s cis-scan -o evidence.tar.gz
"""

import argparse
from contextlib import closing

from compliance_operator.cli.cluster import add_cluster_arguments, with_cluster
from compliance_operator.cli.errors import CommandError
from compliance_operator.cli.output import add_output_argument, opened, refuse_terminal, remark
from compliance_operator.cli.stored_runs import (
    StoredScan,
    add_run_argument,
    add_scan_argument,
    keeps_raw_output,
    readable,
)
from compliance_operator.core.evidence import ArchiveWriter, BadEvidence
from compliance_operator.core.report.model import Report
from compliance_operator.runtime.client import Client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    add_run_argument(parser)
    add_output_argument(parser)
    add_cluster_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    refuse_terminal(arguments.output, "an archive")
    try:
        report = with_cluster(arguments, lambda client: _export(client, arguments))
    except BadEvidence as error:
        raise CommandError(str(error)) from None
    seal = report.run.seal
    remark(f"Exported run {report.run.scan_id} of {report.run.scan_name}: {report.verdict}.")
    if seal and seal.signature:
        remark(f"It is signed with key {seal.key_id}.")
    else:
        remark("Warning: the operator had no signing key when the run ended, so `verify` will refuse this archive.")
    return 0


async def _export(client: Client, arguments: argparse.Namespace) -> Report:
    scan = await StoredScan.read(client, arguments.name)
    entry = scan.ended_run(arguments.scan_id)
    spec = await scan.result_spec(entry)
    asked_for = set()
    with (
        readable(f"run {entry.scan_id}"),
        opened(arguments.output) as output,
        closing(ArchiveWriter(output, spec)) as archive,
    ):
        async for node in scan.node_results(entry.scan_id, with_raw_output=keeps_raw_output(spec)):
            reference = node["spec"].get("ruleSetRef", "")
            if reference not in asked_for:
                asked_for.add(reference)
                if rule_set := await scan.rule_set_spec(reference):
                    archive.add_rule_set(reference, rule_set)
            archive.add_node(node["metadata"]["name"], node["spec"])
        return archive.finish()
