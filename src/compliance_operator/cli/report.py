"""Write the report of a run.

examples:
  %(prog)s cis-scan > report.html
  %(prog)s cis-scan --node worker-1 --format table
  %(prog)s cis-scan --namespace shop -o shop.html
  %(prog)s cis-scan --owner payments --format table
  %(prog)s cis-scan --format junit -o junit.xml --fail-on high
  %(prog)s cis-scan --baseline approved.json --fail-on new --format table
  %(prog)s cis-scan --archive s3://evidence/k8s --scan-id 20260521-100015-b2c1

Exits 0 when the report was written, 1 when --fail-on is met, and 2 when there is no report.
"""

import argparse
import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from compliance_operator.cli.common.cluster import (
    add_run_argument,
    add_scan_argument,
)
from compliance_operator.cli.common.fail_on import add_fail_on_argument, exit_code
from compliance_operator.cli.common.output import remark
from compliance_operator.cli.common.report_options import (
    add_namespace_argument,
    add_report_arguments,
    format_of,
    require_node,
    write_report,
)
from compliance_operator.cli.common.runs import (
    add_baseline_argument,
    add_source_arguments,
    against_baseline,
    baseline_of,
    noting_baseline,
    with_runs,
    with_trend,
)
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report import formats
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.shares import of_owner, outcomes_of_owner, require_owner
from compliance_operator.core.results.drift.comparison import as_baseline, compare
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.store.history import Runs, StoredScan
from compliance_operator.store.reading import RunGone


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    add_run_argument(parser)
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--node", default="", help="report on this node alone; '(cluster)' is the cluster-wide checks")
    add_namespace_argument(part)
    part.add_argument("--owner", metavar="NAME", help="report on what this owner answers for alone")
    add_report_arguments(parser)
    add_fail_on_argument(parser, with_overdue=True)
    add_baseline_argument(parser)
    parser.add_argument(
        "--with-current-exceptions",
        action="store_true",
        help="preview the verdict with the exceptions that are in force now, with no new scan",
    )
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.owner == "":  # a script's unset variable must not hand one team the whole cluster's report
        raise CommandError("--owner needs a name")
    near = {arguments.scan_id, arguments.baseline or arguments.scan_id}
    report = with_runs(arguments, lambda runs: _read(runs, arguments), near)
    report = replace(report, now=None if arguments.scan_id else datetime.now(UTC))
    write_report(arguments, report)
    return exit_code(arguments, report)


async def _read(runs: Runs, arguments: argparse.Namespace) -> Report:
    entry = runs.ended_run(arguments.scan_id)
    part = {"only_node": arguments.node, "namespace": arguments.namespace}
    if isinstance(runs, StoredScan):
        if not arguments.scan_id and runs.status.last_scan_id not in ("", entry.scan_id):
            remark(f"Run {runs.status.last_scan_id} has not ended, so this is the report of {entry.scan_id}.")
        reading = runs.preview(entry, **part) if arguments.with_current_exceptions else runs.report(entry, **part)
    elif arguments.with_current_exceptions:
        raise CommandError("--with-current-exceptions needs the right to read the scan, and cannot go with --archive")
    else:
        reading = runs.report(entry, **part)
    # Most of reading is waiting for the API server.
    report, _ = await asyncio.gather(reading, asyncio.to_thread(formats.prepare, format_of(arguments)))
    require_node(report)
    owners, owner = report.owners, arguments.owner and require_owner(report, arguments.owner)

    def own(whole: Report) -> Report:
        return of_owner(whole, owner, owners) if owner else whole

    if not arguments.baseline:
        report = await runs.as_accepted_now(entry, report)
    report = own(report)
    part["only_node"] = report.only_node if owner else arguments.node
    if not report.only_node and not owner and not report.is_preview and format_of(arguments) == "html":
        report = await with_trend(runs, entry, report)
    if arguments.baseline:
        baseline = await baseline_of(runs, arguments, **part)
        report = noting_baseline(report, baseline)
        return replace(report, drift=against_baseline(own(baseline), report), known=as_baseline(baseline))
    if format_of(arguments) not in formats.SHOW_DRIFT:
        # The other formats only mark the objects that have newly come under a waiver.
        if not any(each.objects for each in report.entries):
            return report
        part["only_node"] = CLUSTER
    try:
        if earlier := runs.run_before(entry):
            before = await runs.report(earlier, keep_evidence=False, **part)
            # The page shows what changed since the run before. In SARIF, new means what it means to a gate.
            known = report.baseline if format_of(arguments) == "sarif" else None
            last_good = await runs.last_good(earlier, before)
            last_good = outcomes_of_owner(last_good, owner, owners) if owner else last_good
            report = replace(report, drift=compare(own(before), report, last_good, known))
    except RunGone as error:
        remark(f"Warning: no comparison with the run before: {error}")
    return report
