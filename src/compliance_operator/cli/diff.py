"""Show what changed between two runs: new, fixed and changed findings, nodes
that came or went, and checks on which like nodes disagree.

A finding is new until it is fixed, waived or accepted (see `accept`). With
--from, --baseline or two files, it is new if the earlier run did not have it.

examples:
  %(prog)s cis-scan
  %(prog)s cis-scan --from 20260521-100015-b2c1 --fail-on new
  %(prog)s cis-scan --archive s3://evidence/k8s --from 20260101-020000-77aa
  %(prog)s january.tar.gz june.tar.gz

Exits 0 when the runs were compared, 1 when --fail-on is met, and 2 otherwise.
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from compliance_operator.cli.common.fail_on import add_fail_on_argument, exit_code
from compliance_operator.cli.common.output import add_output_argument, remark, write
from compliance_operator.cli.common.runs import (
    add_baseline_argument,
    add_source_arguments,
    against_baseline,
    baseline_of,
    report_in_file,
    with_runs,
)
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report import drift_formats
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.overview import disagreements
from compliance_operator.core.results.drift.changes import Drift
from compliance_operator.core.results.drift.comparison import as_baseline, compare
from compliance_operator.store.history import Runs
from compliance_operator.store.reading import RunGone


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the ComplianceScan, or the earlier of two files")
    parser.add_argument("later", nargs="?", metavar="FILE", help="the later one; each is an archive or a JSON report")
    parser.add_argument("--from", dest="before", metavar="ID", help="the earlier run; default: the one before --to")
    add_baseline_argument(parser)
    parser.add_argument("--to", dest="after", metavar="ID", help="the later run; default: the latest that ended")
    parser.add_argument("--format", type=str.lower, choices=("table", "json"), default="table", help="default: table")
    add_output_argument(parser)
    add_fail_on_argument(parser, with_overdue=True)
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    of_a_scan = (arguments.before, arguments.after, arguments.baseline, arguments.archive, arguments.cluster)
    if arguments.later and any(of_a_scan):
        raise CommandError("give two files alone, or a scan's name with --from, --to, --baseline or --archive")
    if arguments.before and arguments.baseline:
        raise CommandError("give either --from or --baseline")
    if not arguments.later and arguments.name.endswith((".tar.gz", ".json")) and Path(arguments.name).is_file():
        raise CommandError("give two files, the earlier first, or a scan's name with --baseline FILE")
    before: Report | None
    if arguments.later:
        before, after = (report_in_file(name, arguments) for name in (arguments.name, arguments.later))
        after, drift = replace(after, known=as_baseline(before)), compare(before, after)
    else:
        near = {arguments.after, arguments.before or arguments.baseline or arguments.after}
        before, after, drift = with_runs(arguments, lambda runs: _read(runs, arguments), near)
        after = replace(after, now=None if arguments.after else datetime.now(UTC))
    render = drift_formats.as_json if arguments.format == "json" else drift_formats.as_text
    write(arguments.output, render(before, after, drift, disagreements(after)))
    for report in filter(None, (before, after)):
        for problem in report.problems:
            remark(f"Warning: run {report.run.scan_id}: {problem}")
    return exit_code(arguments, after)


async def _read(runs: Runs, arguments: argparse.Namespace) -> tuple[Report | None, Report, Drift]:
    after = runs.ended_run(arguments.after)
    new = await runs.report(after, keep_evidence=False)
    if arguments.baseline:
        baseline = await baseline_of(runs, arguments)
        return baseline, replace(new, known=as_baseline(baseline)), against_baseline(baseline, new)
    old, last_good = None, {}
    try:
        if before := runs.ended_run(arguments.before) if arguments.before else runs.run_before(after):
            old = await runs.report(before, keep_evidence=False)
            last_good = await runs.last_good(before, old)
    except RunGone as error:
        if arguments.before:
            raise
        remark(f"Warning: no comparison with the run before: {error}")
    if old and arguments.before:
        new = replace(new, known=as_baseline(old, last_good, new))
    else:
        new = await runs.as_accepted_now(after, new)
    return old, new, compare(old, new, last_good, new.baseline)
