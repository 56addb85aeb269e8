"""Where a command finds runs: in the cluster, in the archive, or in a file."""

import argparse
import asyncio
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from compliance_operator.api.scan import HistoryEntry
from compliance_operator.cli.common.cluster import add_cluster_arguments, with_cluster
from compliance_operator.cli.common.inputs import seekable, shown_name
from compliance_operator.cli.common.keys import add_key_argument, keyring_of
from compliance_operator.cli.common.output import remark
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import NOT_VERIFIED
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.drift.changes import Drift
from compliance_operator.core.results.drift.comparison import compare
from compliance_operator.core.text.words import some_names
from compliance_operator.runtime.client import Client
from compliance_operator.store.history import Runs, trend_point
from compliance_operator.store.teams.reading import scan_as_allowed
from compliance_operator.store.verified import SignedScan, VerifiedRuns, entries_to_show

T = TypeVar("T")

_LONGEST_TREND = 20
_TREND_HAS_GAPS = "The trend leaves out runs that fail verification or cannot be read. `history` names them."
_BASELINE_NOT_VERIFIED = "The baseline is not verified: nothing shows that the operator signed it."


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_arguments(parser)
    group = parser.add_argument_group("archive")
    add_archive_arguments(group)
    group.add_argument("--cluster", default="", metavar="NAME", help="its clusterName, if several have this scan")


def add_archive_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--archive", metavar="URL", help="read from s3://, gs://, az:// or a folder, and no cluster")
    add_key_argument(parser)


def add_baseline_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        metavar="ID|FILE",
        help="count as new what this run, archive or JSON report did not have; default: the run that was accepted",
    )


def with_runs(
    arguments: argparse.Namespace, command: Callable[[Runs], Awaitable[T]], near: Collection[str | None] | None = None
) -> T:
    """With `near`, an archive's history has only those runs and the ones just before them. None there is the latest."""
    keys = keyring_of(arguments)

    async def in_cluster(client: Client) -> T:
        if not keys:
            return await command(await scan_as_allowed(client, arguments.name, getattr(arguments, "namespace", "")))
        return await command((await SignedScan.read(client, arguments.name)).requiring(keys, arguments.context or ""))

    async def in_archive() -> T:
        from compliance_operator.store.archived import ArchivedScan
        from compliance_operator.store.bucket import Bucket

        bucket = Bucket(arguments.archive)
        scan = await ArchivedScan.read(bucket, arguments.name, arguments.cluster, keys)
        await scan.index(near)
        name_strays(bucket.strays)
        for fault in (*scan.unlisted, *scan.damaged.values()):
            remark(f"Warning: {fault}")
        return await command(scan)

    if arguments.cluster and not arguments.archive:
        raise CommandError("--cluster chooses within --archive; to choose a cluster of your kubeconfig, use --context")
    return asyncio.run(in_archive()) if arguments.archive else with_cluster(arguments, in_cluster)


def name_strays(paths: Collection[str]) -> None:
    for words in strays_in_words(paths):
        remark(f"Warning: {words}")


def strays_in_words(paths: Collection[str]) -> list[str]:
    listed = some_names(sorted(map(ascii, paths)), 10)
    return [f"Passed over in the archive, as no run's file: {listed}."] if paths else []


async def with_trend(runs: Runs, entry: HistoryEntry, report: Report) -> Report:
    """`report` is that of `entry`."""
    wanted = runs.earlier_runs(entry)[: _LONGEST_TREND - 1]
    earlier, faults = await entries_to_show(runs, wanted)
    has_gaps = bool(faults)
    if isinstance(runs, VerifiedRuns):
        since = wanted[-1].scan_id if len(wanted) == _LONGEST_TREND - 1 else ""
        has_gaps |= any(since < scan_id < entry.scan_id for scan_id in runs.damaged)
        entry = HistoryEntry.of(report.run)
    trend = [trend_point(one) for one in reversed([entry, *earlier])]
    return replace(report, trend=trend, remarks=[*report.remarks, *[_TREND_HAS_GAPS] * has_gaps])


def is_file(text: str) -> bool:
    """As opposed to a run's ID."""
    return not re.fullmatch(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{4}", text.strip().lower()) and (
        Path(text).exists() or bool(re.search(r"[./]", text))
    )


def report_in_file(name: str, arguments: argparse.Namespace, only_node: str = "", namespace: str = "") -> Report:
    from compliance_operator.core.evidence.reader import Archive, looks_like_archive
    from compliance_operator.core.evidence.writer import BadArchive
    from compliance_operator.core.report.saved_report import MAX_REPORT_BYTES, report_from_json

    keys = keyring_of(arguments)
    with seekable(name) as source:
        try:
            if looks_like_archive(source):
                return Archive(source).verified_report(keys, only_node, namespace)
            if keys:
                raise CommandError("it is no archive, so it has no signature to check")
            saved = report_from_json(source.read(MAX_REPORT_BYTES + 1), only_node, namespace)
            return replace(saved, remarks=[NOT_VERIFIED])
        except (BadArchive, CommandError) as error:
            raise CommandError(f"{shown_name(name)}: {error}") from None


async def baseline_of(runs: Runs, arguments: argparse.Namespace, only_node: str = "", namespace: str = "") -> Report:
    if is_file(arguments.baseline):
        baseline = report_in_file(arguments.baseline, arguments, only_node, namespace)
    else:
        entry = runs.ended_run(arguments.baseline)
        baseline = await runs.report(entry, only_node=only_node, namespace=namespace, keep_evidence=False)
    if baseline.seal_is_broken or baseline.incomplete:
        raise CommandError(f"the baseline cannot be used: {baseline.problems[0]}")
    return baseline


def noting_baseline(report: Report, baseline: Report) -> Report:
    """What is new in a report is only as sure as its baseline."""
    if NOT_VERIFIED in baseline.remarks and NOT_VERIFIED not in report.remarks:
        return replace(report, remarks=[*report.remarks, _BASELINE_NOT_VERIFIED])
    return report


def against_baseline(baseline: Report, report: Report) -> Drift:
    """A gate that can compare nothing must not pass."""
    drift = compare(baseline, report)
    if not drift.is_comparable:
        old, new = (f"{each.run.benchmark} ({each.run.scanner})" for each in (baseline, report))
        raise CommandError(f"the baseline is of {old} and this run of {new}, so they cannot be compared")
    return drift
