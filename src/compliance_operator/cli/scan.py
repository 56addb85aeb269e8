"""Start a run of a scan, show its progress, and wait until it ends.
If a run is already going, wait for that one. With --fail-on, then start
another, since the first may have read the cluster before your change.

examples:
  %(prog)s cis-scan
  %(prog)s cis-scan --fail-on high
  %(prog)s cis-scan --fail-on new --baseline approved.json

Exits 0 when the run is Done, 1 when it Failed or --fail-on is met, and 2 when
it could not be started or waited for. The run goes on if you stop waiting.
"""

import argparse
import asyncio
from dataclasses import replace
from datetime import timedelta

from compliance_operator.api.scan import HistoryEntry
from compliance_operator.cli.common.cluster import add_cluster_arguments, add_scan_argument, with_cluster
from compliance_operator.cli.common.controller_flags import seconds
from compliance_operator.cli.common.fail_on import add_fail_on_argument, exit_code
from compliance_operator.cli.common.following import Follower, has_begun, require_runnable
from compliance_operator.cli.common.output import remark, write
from compliance_operator.cli.common.runs import add_baseline_argument, against_baseline, baseline_of, noting_baseline
from compliance_operator.core.durations import parse_duration
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.drift.comparison import as_baseline
from compliance_operator.core.text.streams import columns
from compliance_operator.core.text.words import counted
from compliance_operator.runtime.client import Client
from compliance_operator.store.history import StoredScan

_BEYOND_THE_RUN = timedelta(minutes=5)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    add_fail_on_argument(parser, with_overdue=True)
    add_baseline_argument(parser)
    parser.add_argument(
        "--timeout",
        type=seconds,
        metavar="DURATION",
        help="how long to wait, such as 10m; default: the scan's timeout and 5m more, or 45s with no operator",
    )
    add_cluster_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    scan, entry, report = with_cluster(arguments, lambda client: _run_and_judge(client, arguments))
    counts, found = entry.summary, Counts.of(report.entries)
    by_severity = ", ".join(f"{count:,} {severity}" for severity, count in found.open.items())
    failed = entry.phase == "Failed"
    rows = [
        ("Scan:", f"{scan.name}, run {entry.scan_id}"),
        ("Verdict:", report.verdict),
        *([("Failed:", scan.condition_message("Failed"))] if failed else []),
        ("Coverage:", f"{entry.scanned_nodes:,} of {counted(entry.matching_nodes, 'node')}"),
        ("Checks:", f"{counts.passed:,} of {counts.total:,} passed, {entry.excused:,} excused"),
        ("Open findings:", f"{by_severity}; {report.new_count:,} new"),
        *([("Manual checks:", f"{found.manual:,} open")] if found.manual else []),
        *(("Note:", each) for each in report.remarks),
    ]
    write("-", columns(rows))
    return max(int(failed), exit_code(arguments, report))


async def _run_and_judge(client: Client, arguments: argparse.Namespace) -> tuple[StoredScan, HistoryEntry, Report]:
    scan = await StoredScan.read(client, arguments.name)
    require_runnable(scan)
    # Before the run, which may push it out of the history.
    baseline = await baseline_of(scan, arguments) if arguments.baseline else None
    runs = 2 if arguments.fail_on and has_begun(scan) else 1
    patience = timedelta(seconds=arguments.timeout or 0) or runs * (
        parse_duration(scan.spec["timeout"]) + _BEYOND_THE_RUN
    )
    follower = Follower(client, gives_up=not arguments.timeout)
    try:
        async with asyncio.timeout(patience.total_seconds()):
            scan, entry = await follower.next_run(scan)
            if runs > 1:
                remark(f"Run {entry.scan_id} began before this command, so --fail-on judges the next.")
                scan, entry = await follower.next_run(scan)
    except TimeoutError:
        state = follower.last_shown or "no run started. Is the operator running?"
        raise CommandError(f"gave up waiting for {scan.name} after {patience}: {state}") from None
    report = await scan.report(entry, keep_evidence=False)
    if not baseline:
        return scan, entry, await scan.as_accepted_now(entry, report)
    against_baseline(baseline, report)
    return scan, entry, replace(noting_baseline(report, baseline), known=as_baseline(baseline))
