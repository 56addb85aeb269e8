"""Write a run as one archive (.tar.gz) that outlives the scan's history: its
signed results, exceptions and rule text, and raw output where that was kept.
`verify` checks it, and `convert` makes its report.

With --from or --to it packs every run of that period, from the cluster or from
--archive. It then exits 1 if a run is missing, replaced, damaged or overdue.

examples:
  %(prog)s cis-scan -o evidence.tar.gz
  %(prog)s cis-scan --from 2026-01-01 --to 2026-06-30 \\
    --archive s3://evidence/k8s -o period.tar.gz
"""

import argparse

from compliance_operator.cli.common.cluster import (
    add_run_argument,
    add_scan_argument,
    with_cluster,
)
from compliance_operator.cli.common.dates import add_period_arguments
from compliance_operator.cli.common.keys import keyring_of
from compliance_operator.cli.common.output import add_output_argument, opened, refuse_terminal, remark
from compliance_operator.cli.common.periods import conclude, span_in
from compliance_operator.cli.common.runs import add_source_arguments, with_runs
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.report.period.coverage import Coverage
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.text.words import counted
from compliance_operator.runtime.client import Client
from compliance_operator.store.history import Runs, StoredScan
from compliance_operator.store.period import write_pack
from compliance_operator.store.reading import RunGone, readable
from compliance_operator.store.trail import trail_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    add_run_argument(parser)
    add_output_argument(parser)
    add_period_arguments(parser, start="the oldest run")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    refuse_terminal(arguments.output, "an archive")
    if arguments.start or arguments.end:
        if arguments.scan_id:
            raise CommandError("give either --scan-id, or a period with --from and --to")
        return conclude(with_runs(arguments, lambda runs: _export_period(runs, arguments), near=()))
    if arguments.archive or arguments.cluster or arguments.public_key or arguments.stale_after:
        raise CommandError("--archive, --cluster, --public-key and --stale-after are for a period: give --from too")
    try:
        record = with_cluster(arguments, lambda client: _export(client, arguments))
    except BadArchive as error:
        raise CommandError(str(error)) from None
    seal = record.seal
    remark(f"Exported run {record.scan_id} of {record.scan_name}: {record.result}.")
    if seal and seal.signature:
        remark(f"It is signed with key {seal.key_id}.")
    else:
        remark("Warning: the operator had no signing key when the run ended, so `verify` will refuse this archive.")
    return 0


async def _export_period(runs: Runs, arguments: argparse.Namespace) -> Coverage:
    trail = trail_of(runs)
    with opened(arguments.output) as output:
        coverage = await write_pack(trail, span_in(trail, arguments), keyring_of(arguments), output)
        if not (count := coverage.run_count) and not coverage.breaks:
            raise CommandError(f"no run of {trail.name} covers any of that period; `history` lists the runs")
    remark(f"Exported {counted(count, 'run')} of {trail.name}, and those on either side that the chain needs.")
    return coverage


async def _export(client: Client, arguments: argparse.Namespace) -> RunRecord:
    scan = await StoredScan.read(client, arguments.name)
    entry = scan.ended_run(arguments.scan_id)
    try:
        stored = await scan.run(entry)
        with readable(f"run {entry.scan_id}"), opened(arguments.output) as output:
            await stored.export(output)
        return stored.record
    except (BadArchive, RunGone):
        await scan.require_kept(entry)
        raise
