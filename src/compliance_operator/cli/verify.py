"""Check an archive from `export`, with no cluster: that the operator signed its
results, and that no file was changed, added or removed. An archive of version
0.1 also holds reports, whose counts and statuses are compared with the results.

Of a period, it checks every run and the chain between them. The dates in the
file are not signed, so give --from and --to for the period that you asked for.

Get the public key from the cluster, not from whoever gave you the archive:
  kubectl -n compliance-operator-system get configmap \\
    compliance-operator-signing-public-key -o jsonpath='{.data.public\\.pem}'

Exits 0 when all of that holds, 1 when it does not, and 2 when the key or the
archive cannot be read at all.
"""

import argparse
from typing import IO

from compliance_operator.cli.common import dates
from compliance_operator.cli.common.inputs import seekable, shown_name
from compliance_operator.cli.common.keys import add_key_argument, keyring_of
from compliance_operator.cli.common.output import not_verified, remark, write
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.pack import is_pack
from compliance_operator.core.evidence.reader import OLD_REPORT_PATHS, Archive, NotAnArchive
from compliance_operator.core.evidence.unsigned import holds_old_reports, unsigned_file_faults
from compliance_operator.core.evidence.writer import SEAL_PATH, BadArchive
from compliance_operator.core.report.model import Report
from compliance_operator.core.text.streams import columns
from compliance_operator.core.text.words import counted, timestamp


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("archive", metavar="ARCHIVE", help="the archive; - is standard input")
    add_key_argument(parser, required=True)
    parser.add_argument("--signed-only", action="store_true", help="skip the reports in an archive of version 0.1")
    dates.add_period_arguments(parser, start="as exported", end="as exported")


def run(arguments: argparse.Namespace) -> int:
    keys = keyring_of(arguments)
    with seekable(arguments.archive) as source:
        try:
            if is_pack(source):
                return _verify_period(source, arguments)
            if arguments.start or arguments.end:
                raise CommandError(f"{shown_name(arguments.archive)!r} holds one run: leave out --from and --to")
            archive = Archive(source)
            fault = keys.fault(archive.run)
            faults = [f"{SEAL_PATH} {fault}"] * bool(fault) + archive.signed_file_faults()
            if faults:
                return not_verified(faults)
            report = archive.report()
            faults = archive.raw_file_faults()
            faults += unsigned_file_faults(archive, report, compare_reports=not arguments.signed_only)
        except NotAnArchive as error:
            raise CommandError(f"{shown_name(arguments.archive)!r}: {error}") from None
        except BadArchive as error:
            return not_verified([str(error)])
    if faults:
        return not_verified(faults)
    write("-", columns(_findings(archive, report, arguments.signed_only)))
    if holds_old_reports(archive):
        remark("Warning: the reports in this archive are not signed. For one to rely on, use `convert --public-key`.")
    return 0


def _verify_period(source: IO[bytes], arguments: argparse.Namespace) -> int:
    # One run needs none of this, which is slow to import.
    from compliance_operator.cli.common.periods import span_of_pack
    from compliance_operator.core.report.period.wording import NOT_CLOSED, coverage_in_words
    from compliance_operator.store.period import check_pack

    label, coverage, runs = check_pack(source, keyring_of(arguments), lambda label: span_of_pack(arguments, label))
    if coverage.breaks or not runs:
        return not_verified([each.detail for each in coverage.breaks] or ["no run covers any of the period"])
    span, unchained = coverage.span, sum(not run.link for run in runs)
    lines = [
        ("Verified:", f"{counted(len(runs), 'signed run')} of {label.scan_name}, in {label.cluster}"),
        ("Period:", f"from {timestamp(span.start)} until {timestamp(span.end)}"),
        ("Chain:", f"{unchained:,} of the runs are from before the chain" if unchained else "unbroken"),
        ("Coverage:", coverage_in_words(coverage)),
        *(("Not covered:", f"{timestamp(gap.start)} until {timestamp(gap.end)}: {gap.cause}") for gap in coverage.gaps),
        *[("NOT checked:", NOT_CLOSED)] * (not coverage.is_closed),
    ]
    write("-", columns(lines))
    return 0


def _unsigned_files(archive: Archive, signed_only: bool) -> list[tuple[str, str]]:
    if not holds_old_reports(archive):
        return [("Reports:", "none in the archive; `convert` makes one")]
    if signed_only:
        return [("NOT checked:", ", ".join(OLD_REPORT_PATHS))]
    return [
        ("Reports:", "their verdict, counts and each check's status agree with the signed files"),
        ("NOT checked:", "the wording and layout of report.html, and the advice in report.json"),
    ]


def _findings(archive: Archive, report: Report, signed_only: bool) -> list[tuple[str, str]]:
    run = report.run
    return [
        ("Verified:", f"{counted(len(archive.signed), 'signed file')}, by key {archive.seal.key_id}"),
        *_unsigned_files(archive, signed_only),
        ("Scan:", f"{run.scan_name}, run {run.scan_id}, ended {timestamp(report.ended)}"),
        ("Cluster:", f"{run.origin.cluster_name} {run.origin.cluster_id}".strip() or "unknown"),
        ("Benchmark:", f"{run.benchmark or 'unknown'} ({run.origin.scanner_image or run.scanner})"),
        ("Verdict:", report.verdict),
        ("Coverage:", f"{report.coverage.scanned:,} of {counted(report.coverage.matching, 'node')}"),
    ]
