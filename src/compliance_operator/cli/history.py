"""List the runs that a scan keeps, or all that its archive has, the newest first.
With --check, show when that one check held, when it did not, and on what.

Exits 0 when they were listed, 1 when a run fails verification, cannot be
checked against the given key or is missing from the archive, and 2 otherwise.
"""

import argparse
from dataclasses import replace
from datetime import UTC, datetime

from compliance_operator.api.scan import HistoryEntry
from compliance_operator.cli.common.cluster import add_scan_argument
from compliance_operator.cli.common.dates import add_period_arguments
from compliance_operator.cli.common.output import remark, write
from compliance_operator.cli.common.periods import period_of
from compliance_operator.cli.common.runs import add_source_arguments, strays_in_words, with_runs
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import NOT_VERIFIED
from compliance_operator.core.report.formats.json import whole
from compliance_operator.core.report.period import data_formats
from compliance_operator.core.results.chain import USUALLY_KEPT
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.streams import columns, json_chunks
from compliance_operator.core.text.words import counted, timestamp
from compliance_operator.store.archived import ArchivedScan
from compliance_operator.store.history import Runs, StoredScan
from compliance_operator.store.verified import Faults, VerifiedRuns, entries_to_show, split_faults

_HEADINGS = (
    *("SCAN ID", "STARTED", "PHASE", "RESULT", "BENCHMARK", "NODES"),
    *("PASS", "FAIL", "WARN", "ERROR", "OPEN", "NEW", "EXCUSED"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scan_argument(parser)
    parser.add_argument("--format", type=str.lower, choices=("table", "json"), default="table", help="default: table")
    parser.add_argument("--check", metavar="ID", help="follow this check through the runs, such as 4.2.1")
    add_period_arguments(parser, start="the oldest run")
    add_source_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.check is not None:
        return _follow_check(arguments)
    if arguments.start or arguments.end or arguments.stale_after:
        raise CommandError("--from, --to and --stale-after go with --check; `period` shows every check")
    scan, history, faults = with_runs(arguments, _read)
    failing, unreadable = split_faults(faults)
    caveats = [NOT_VERIFIED] if arguments.archive and not arguments.public_key else []
    breaks, unchained, now = [], [], datetime.now(UTC)
    if isinstance(scan, ArchivedScan):
        breaks = scan.breaks(now - USUALLY_KEPT, now, of_all=True)
        unchained = [entry.scan_id for entry in history if not scan.stubs[entry.scan_id].link]
        caveats += [f"Runs from before the chain: {len(unchained):,}, up to {each}." for each in unchained[:1]]
        caveats += strays_in_words(scan.strays)
    if arguments.format == "json":
        document = {
            "scanName": scan.name,
            "signatureChecked": bool(arguments.public_key),
            "caveats": caveats,
            "runs": [whole(entry) for entry in history],
            "failsVerification": _listed(failing),
            "unreadable": _listed(unreadable),
            "breaks": [each.as_json() for each in breaks],
            "beforeTheChain": unchained,
        }
        write("-", json_chunks(document))
    elif history or faults:
        notes = [f"{one_line(str(note))}\n" for note in (*faults.values(), *(each.detail for each in breaks), *caveats)]
        write("-", [*columns([_HEADINGS, *map(_row, history)]), *["\n"] * bool(notes), *notes])
    elif isinstance(scan, StoredScan):
        remark(f"No run of {scan.name} has ended: the scan is {scan.status.phase or 'not started'}.")
    return 1 if failing or breaks or (unreadable and arguments.public_key) else 0


def _follow_check(arguments: argparse.Namespace) -> int:
    period, wanted = period_of(arguments), arguments.check.strip().lower()
    checks = [check for check in period.checks if wanted in map(str.lower, check.ids.values())]
    if not checks:
        raise CommandError(f"none of the {counted(len(period.runs), 'run')} that could be read has a check {wanted!r}")
    render = data_formats.as_json if arguments.format == "json" else data_formats.as_table
    write("-", render(replace(period, checks=checks, controls=[])))
    return 1 if period.coverage.breaks else 0


async def _read(runs: Runs) -> tuple[Runs, list[HistoryEntry], Faults]:
    history, faults = await entries_to_show(runs, runs.history)
    return runs, history, {**faults, **runs.damaged} if isinstance(runs, VerifiedRuns) else faults


def _listed(faults: Faults) -> list[dict[str, str]]:
    return [{"scanID": scan_id, "detail": str(fault)} for scan_id, fault in faults.items()]


def _row(entry: HistoryEntry) -> tuple[object, ...]:
    counts = entry.summary
    return (
        *(entry.scan_id, timestamp(entry.scan_time), entry.phase, entry.result, entry.benchmark or "-"),
        f"{entry.scanned_nodes}/{entry.matching_nodes}",
        *(counts.passed, counts.fail, counts.warn, counts.error),
        *(sum(count for _, count in entry.findings), entry.new_findings, entry.excused),
    )
