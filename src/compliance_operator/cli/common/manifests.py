"""`check manifests`: from the files and options that it is given to its report and its exit code."""

import argparse
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from compliance_operator.cli.common.benchmarks import benchmark_of
from compliance_operator.cli.common.fail_on import exit_code
from compliance_operator.cli.common.gate_settings import Settings, take_settings
from compliance_operator.cli.common.inputs import shown_name
from compliance_operator.cli.common.output import remark
from compliance_operator.cli.common.report_options import write_report
from compliance_operator.cli.common.saved_reports import saved_report_in
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.converted import converted_report
from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.gate import NEW
from compliance_operator.core.report.manifest_baseline import new_since, open_findings
from compliance_operator.core.report.manifest_scope import ManifestScope
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.evaluation import Role
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.core.text.words import counted, some_names
from compliance_operator.engine.collect.manifests.intake import Manifests
from compliance_operator.engine.collect.manifests.repository import Repository
from compliance_operator.engine.judge.manifests import WAIVABLE_IDS, Judged, judge_manifests
from compliance_operator.engine.rules.benchmarks import Benchmark
from compliance_operator.engine.rules.catalog import NEWEST

_MOST_UNREAD = 20
_NOTHING_APPLIES = Failure(
    reason="NothingEvaluated", message="No check of this benchmark is about anything in these files."
)


def check_manifests(arguments: argparse.Namespace) -> int:
    settings = take_settings(arguments)
    _require_sense(arguments, settings)
    benchmark = benchmark_of(arguments, arguments.catalog) or arguments.catalog.benchmark(NEWEST)
    if not any(Role.CLUSTER in row.roles for row in benchmark.rows):
        raise CommandError(f"{benchmark.name} has no check for `check manifests`: use `check node`")
    now, in_force, baseline = datetime.now(UTC), None, _baseline(arguments, benchmark)
    if arguments.exceptions:
        from compliance_operator.cli.common.exception_files import exceptions_in

        in_force = exceptions_in(arguments.exceptions, benchmark.edition, WAIVABLE_IDS, now, baseline)
    namespace = arguments.namespace or "default"
    manifests, (evaluation, out_of_scope) = _judged(arguments, benchmark, namespace)
    account = manifests.account
    report = converted_report(
        {CLUSTER: evaluation}, now, command="check manifests", exceptions=in_force.held_to if in_force else None
    )
    remains = partial(_remains, manifests.sources, [Path(name).resolve() for name in arguments.files])
    new = new_since(baseline, report, remains, WAIVABLE_IDS) if baseline else []
    scope = ManifestScope(
        read=manifests.read,
        namespace=namespace,
        placed=manifests.placed,
        passed_over=dict(account.passed_over.most_common()),
        excluded=account.excluded,
        out_of_scope=out_of_scope,
        node_checks=sum(Role.CLUSTER not in row.roles for row in benchmark.rows),
        settings_file=settings.file,
        settings=settings.taken,
        exceptions=list(map(shown_name, arguments.exceptions)),
        unbounded=in_force.unbounded(report) if in_force else (),
        not_in_force=in_force.others if in_force else (),
        baseline=shown_name(arguments.baseline) if baseline else "",
        new=new,
        known=sum(1 for _ in open_findings(report)) - len(new) if baseline else 0,
    )
    notes = scope.notes(Counts.of(report.entries).excused)
    report = replace(report, manifests=scope, remarks=[*notes, *report.remarks])
    write_report(arguments, report)
    code = exit_code(arguments, report)
    for each in account.unread[:_MOST_UNREAD]:
        remark(f"Not read: {each}")
    if account.unread[_MOST_UNREAD:]:
        remark(f"The JSON report lists {len(account.unread) - _MOST_UNREAD:,} more.")
    return 2 if account.unread else code


def _require_sense(arguments: argparse.Namespace, settings: Settings) -> None:
    inputs = [*arguments.files, *arguments.exceptions, *filter(None, [settings.file])]
    if [*inputs, arguments.baseline, arguments.benchmark].count("-") > max(1, arguments.files.count("-")):
        raise CommandError("standard input can be read only once")
    if arguments.output != "-" and Path(arguments.output).resolve() in (Path(name).resolve() for name in inputs):
        raise CommandError(f"{arguments.output} is an input, and the report would replace it")
    if NEW in arguments.fail_on and not arguments.baseline:
        raise CommandError("--fail-on new needs --baseline, an earlier report in JSON")


def _baseline(arguments: argparse.Namespace, benchmark: Benchmark) -> Report | None:
    if not (name := arguments.baseline):
        return None
    baseline, edition = saved_report_in(name), benchmark.edition
    if not edition.has_checks_of(then := baseline.run.edition) and not edition.ids_from(then):
        raise CommandError(f"the baseline is of {then.name} and this check of {edition.name}, which share no rule")
    arguments.fail_on = arguments.fail_on or [NEW]
    return baseline


def _remains(judged: Collection[str], named: Sequence[Path], source: str) -> bool:
    """Whether a file or group of the baseline is still there, even if it is not checked this time."""
    path = Path(source.partition("#")[0])
    return source in judged or (os.path.lexists(path) and not any(map(path.resolve().is_relative_to, named)))


def _judged(arguments: argparse.Namespace, benchmark: Benchmark, namespace: str) -> tuple[Manifests, Judged]:
    repository = Repository(arguments.files, arguments.values, arguments.exclude, namespace)
    account = repository.account
    manifests = Manifests(benchmark, account, namespace)
    for manifest in repository.manifests():
        manifests.take(manifest)
    inventory = manifests.inventory
    kinds = [f"{count} {kind}" for kind, count in account.passed_over.most_common()]
    skipped = f"skipped {account.passed_over.total():,} that no rule is about ({some_names(kinds, 6)})"
    if not (manifests.read or account.unread or account.not_rendered):
        left_out = [*[skipped] * bool(kinds), *[f"excluded {some_names(account.excluded)}"] * bool(account.excluded)]
        raise CommandError("; ".join(["the files hold no workload, role or binding to check", *left_out]))
    remark(f"Read {counted(manifests.read, 'object')}{f', and {skipped}' if kinds else ''}.")
    unread = [ManifestObject("File", file, "", cause, file=file, line=line) for file, line, cause in account.unread]
    judged = judge_manifests(inventory, benchmark, unread, account.not_rendered)
    if all(check.status is Status.NOT_APPLICABLE for check in judged.evaluation.checks):
        judged = judged._replace(evaluation=judged.evaluation.failed(_NOTHING_APPLIES))
    return manifests, judged
