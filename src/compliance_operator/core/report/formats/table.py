"""The report for a terminal: the verdict, and one line for each check that needs attention."""

from collections.abc import Iterator

from compliance_operator.core.knowledge.frameworks import MODEL_LABELLED, framework
from compliance_operator.core.report.by_owner import by_owner
from compliance_operator.core.report.by_subject import NEVER_MET, by_control
from compliance_operator.core.report.counts import Counts, findings_in
from compliance_operator.core.report.departures import LABELS, departures_of
from compliance_operator.core.report.fix_first import fix_first
from compliance_operator.core.report.formats import table_of_manifests
from compliance_operator.core.report.gate import new_in_words
from compliance_operator.core.report.model import Report, applicable_pass_rate
from compliance_operator.core.report.overview import worst_first
from compliance_operator.core.report.sentences import departure_in_words
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.outcomes import Entry, Standing
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.streams import columns
from compliance_operator.core.text.words import counted, some_names

_MOST_NODES = 20
_MOST_OWNERS = 20
_MOST_OBJECTS = 5
_HEADINGS = {
    Standing.ERROR: "Errors",
    Standing.OPEN: "Open findings",
    Standing.MANUAL: "Manual checks",
    Standing.EXCUSED: "Excused",
}


def render(report: Report) -> Iterator[str]:
    yield from columns(_heading(report))
    yield from _fix_first(report)
    yield from _overdue(report)
    yield from _owners(report)
    if report.nodes and not report.only_node and not report.manifests:
        yield "\n"
        yield from _nodes(report)
    for standing, heading in _HEADINGS.items():
        if entries := report.having(standing):
            is_untold = report.manifests and standing is Standing.MANUAL
            yield f"\n{'Left open by the files' if is_untold else heading} ({_extent(entries, standing)}):\n"
            checks = [_row(entry, of_objects=bool(report.manifests)) for entry in entries]
            lines = columns(
                [("ID", "STATUS", "SEVERITY", "OBJECTS" if report.manifests else "NODES", "CHECK"), *checks]
            )
            yield next(lines)
            for line, entry in zip(lines, entries, strict=True):
                yield line
                yield from _odd_nodes(report, entry)
                yield from (table_of_manifests.details if report.manifests else _objects)(report, entry)
        if standing is Standing.ERROR and not report.manifests:
            yield from _causes(entries)
    if report.manifests:
        yield from table_of_manifests.exceptions(report)
    yield from _approvals(report)
    if departures := departures_of(report.run):
        origin = report.run.tailoring and report.run.tailoring.origin
        yield f"\n{one_line(f'Departures from {origin}') if origin else 'Your own checks'} ({len(departures):,}):\n"
        rows = ((each.id, LABELS[each.kind].lower(), f"{each.title} ({each.detail})") for each in departures)
        yield from columns([("ID", "CHANGE", "CHECK"), *rows])
    if report.left_out:
        yield f"\nRules that the content leaves out ({len(report.left_out)}):\n"
        yield from columns([(entry.id, entry.severity, _row(entry)[-1]) for entry in report.left_out])
    if report.framework:
        yield from _requirements(report)


def _extent(entries: list[Entry], standing: Standing) -> str:
    checks = counted(len({entry.id for entry in entries}), "check")
    findings = sum(findings_in(entry, standing) for entry in entries)
    return f"{checks}, {counted(findings, 'finding')}" if findings and standing is not Standing.ERROR else checks


def _fix_first(report: Report) -> Iterator[str]:
    rows = [("CLOSES", "FIX", "CHECKS")]
    for fix in fix_first(report):
        closes = ", ".join(f"{count:,} {severity}" for severity, count in fix.by_severity.items() if count)
        where = f" on {some_names(fix.nodes, 1)}" if fix.nodes else ""
        where += f" ({fix.named.place})" if isinstance(fix.named, ManifestObject) else ""
        rows.append((closes, fix.subject + where, some_names([entry.id for entry in fix.checks], 4)))
    if rows[1:]:
        yield "\nFix first:\n"
        yield from columns(rows)


def _owners(report: Report) -> Iterator[str]:
    """Where there is more than one."""
    owners = [each for each in by_owner(report) if each.open.total() or each.excused]
    if owners[1:]:
        rows: list[tuple[object, ...]] = [("OWNER", *(each.upper() for each in Severity), "EXCUSED", "WHERE")]
        for each in owners[:_MOST_OWNERS]:
            places = [*([counted(len(each.nodes), "node")] if each.nodes else []), *sorted(each.namespaces)]
            rows.append((each.name, *(each.open[level] for level in Severity), each.excused, some_names(places)))
        yield "\nBy owner:\n"
        yield from columns(rows)
    if len(owners) > _MOST_OWNERS:
        yield f"and {len(owners) - _MOST_OWNERS:,} more, which --format json lists\n"


def _overdue(report: Report) -> Iterator[str]:
    rows: list[tuple[object, ...]] = [("ID", "SEVERITY", "FINDINGS", "OLDEST", "WAS DUE", "CHECK")]
    for entry, count in report.overdue.items():
        if (age := report.age(entry)) and age.due:
            rows.append((entry.id, entry.severity, count, _days(age), f"{age.due:%Y-%m-%d}", entry.rule.description))
    if rows[1:]:
        yield f"\nOverdue ({counted(report.overdue_count, 'finding')}):\n"
        yield from columns(rows)


def _age(report: Report) -> list[tuple[str, str]]:
    if not (ages := [age for entry in report.having(Standing.OPEN) if (age := report.age(entry))]):
        return []
    if not report.run.ages:
        return [("Age:", "at least since this run, which is of a release that kept no dates")]
    oldest = min(ages, key=lambda age: age.first_seen)
    return [("Age:", f"{report.overdue_count:,} overdue; the oldest open finding has stood {_days(oldest)}")]


def _days(age: Age) -> str:
    return "at least " * age.at_least + counted(age.days, "day")


def _approvals(report: Report) -> Iterator[str]:
    used = ((each.name, each.approval) for each in report.exceptions if each.excused)
    if rows := [(name, approval.requested_by, approval.approved_by) for name, approval in used if approval]:
        yield f"\nWaivers on request ({len(rows):,}):\n"
        yield from columns([("EXCEPTION", "REQUESTED BY", "APPROVED BY"), *rows])


def _requirements(report: Report) -> Iterator[str]:
    controls = by_control(report)
    yield f"\nBy requirement of {framework(report.framework).title}:\n{NEVER_MET}\n"
    if any(control.mapped_by for control in controls):
        yield f"A * marks a {MODEL_LABELLED} mapping.\n"
    for control in controls:
        yield one_line(f"{control.name} {control.topic.get('en', '')}".strip()) + "\n"
        for standing, entries in control.checks.items():
            ids = (entry.id + "*" * (control.mapped_by.get(entry.id) == MODEL_LABELLED) for entry in entries)
            yield f"    {_HEADINGS.get(standing, 'Passed checks')}: {one_line(' '.join(ids))}\n"
        if not control.checks:
            yield "    Nothing was checked for this.\n"


def _heading(report: Report) -> list[tuple[str, str]]:
    run, counts, coverage = report.run, report.summary, report.coverage
    gaps = {"with errors": coverage.errored, "skipped": coverage.skipped, "without a stored result": coverage.missing}
    scanned = f"{coverage.scanned:,} of {counted(coverage.matching, 'node')}"
    scanned += "".join(f", {count:,} {what}" for what, count in gaps.items() if count)
    owner = report.owner or (report.namespace and report.owners.of_namespace(report.namespace))
    objects = table_of_manifests.coverage(report.manifests) if report.manifests else "no nodes, only objects"
    skipped = [f"{node.node_name} ({node.reason})" for node in run.skipped_nodes if not report.only_node]
    return [
        *(("Problem:", problem) for problem in report.problems[: report.seal_is_broken]),
        *([("Cluster:", run.origin.cluster_name)] if run.origin.cluster_name else []),
        *([] if report.converted else [("Scan:", f"{run.scan_name}, run {run.scan_id}")]),
        ("Benchmark:", f"{run.benchmark or 'unknown'} ({run.origin.scanner_image or report.scanner})"),
        *([("Title:", report.title)] if run.tailoring and report.title else []),
        ("Verdict:", f"{report.verdict}{' (preview)' * report.is_preview}"),
        *(("Problem:", problem) for problem in report.problems[report.seal_is_broken :]),
        *(("Note:", caveat) for caveat in report.caveats),
        *([("Owner:", owner)] if owner else []),
        *([("Namespace:", report.namespace)] if report.namespace else []),
        *([("Node:", report.only_node)] if report.only_node and not report.namespace and not report.owner else []),
        *([] if report.only_node else [("Coverage:", objects if report.has_only_objects else scanned)]),
        *([("Skipped:", some_names(skipped))] if skipped else []),
        (
            "Checks:",
            f"{counts.passed} pass, {counts.fail} fail, {counts.warn} warn, {counts.info} info, {counts.error} error, "
            f"{counts.not_applicable} not applicable, {counts.not_checked} not checked, {counts.total} total",
        ),
        *([("Findings:", _findings(Counts.of(report.entries)))] if counts.fail or counts.warn else []),
        *([("New:", new_in_words(report))] if report.new_count else []),
        *_age(report),
    ]


def _findings(counts: Counts) -> str:
    by_severity = ", ".join(f"{count:,} {severity}" for severity, count in counts.open.items())
    return f"{counts.open_total:,} open ({by_severity}), {counts.excused:,} excused"


def _nodes(report: Report) -> Iterator[str]:
    rows: list[tuple[object, ...]] = [("NODE", "ROLE", "VERDICT", "PASS", "FAIL", "WARN", "ERROR", "RATE")]
    for node in worst_first(report.nodes)[:_MOST_NODES]:
        counts = node.outcome.summary
        numbers = (counts.passed, counts.fail, counts.warn, counts.error, f"{applicable_pass_rate(counts)}%")
        rows.append((node.name, node.type, node.outcome.verdict, *numbers))
    yield from columns(rows)
    if len(report.nodes) > _MOST_NODES:
        yield f"and {len(report.nodes) - _MOST_NODES:,} more, with no more findings than these\n"


def _row(entry: Entry, *, of_objects: bool = False) -> tuple[object, ...]:
    exception = f"[{entry.exception.name}] " if entry.exception else ""
    count = sum(each.standing is entry.standing for each in entry.objects) if of_objects else len(entry.nodes)
    return entry.id, entry.status, entry.severity, count, exception + entry.rule.description


def _odd_nodes(report: Report, entry: Entry) -> Iterator[str]:
    """Named where they differ from other nodes of their role."""
    named = set(entry.nodes)
    roles = {node.type for node in report.nodes if node.name in named}
    if entry.standing is Standing.OPEN and any(node.type in roles and node.name not in named for node in report.nodes):
        yield f"    {one_line(f'only on {some_names(entry.nodes)}')}\n"


def _objects(report: Report, entry: Entry) -> Iterator[str]:
    """The open ones and those that are newly excused, the new first. For a whole cluster, only a few."""
    pairs = (
        (report.is_new(entry, each), each)
        for each in entry.objects
        if not entry.manual or each.named.key in entry.departures
    )
    worth_a_line = (p for p in pairs if p[0] or not p[1].exception or p[1].named.key in entry.departures)
    shown = sorted(worth_a_line, key=lambda pair: (bool(pair[1].exception), not pair[0]))
    most = len(shown) if report.namespace or report.owner else _MOST_OBJECTS
    for is_new, (named, _, exception) in shown[:most]:
        mark = f"[{'new, ' * is_new}under {exception.name}] " if exception else "[new] " * is_new
        yield f"    {one_line(f'{mark}{named}: {named.detail}')}\n"
        if departure := entry.departures.get(named.key):
            yield f"      {one_line(departure_in_words(departure))}\n"
    if len(shown) > most:
        yield f"    and {len(shown) - most:,} more; --namespace or --format csv lists them\n"


def _causes(errors: list[Entry]) -> Iterator[str]:
    causes = [(entry, evidence, nodes) for entry in errors for evidence, nodes in entry.evidence.items()]
    for entry, evidence, nodes in causes[:_MOST_NODES]:
        yield "  " + one_line(f"{entry.id} on {some_names(nodes)}: {evidence.reason} {evidence.actual}") + "\n"
    if len(causes) > _MOST_NODES:
        yield f"  and {len(causes) - _MOST_NODES:,} more\n"
