"""SARIF 2.1.0: one result for each check on each node, or for each object that fails it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from compliance_operator import __version__
from compliance_operator.core.report.formats.json import whole
from compliance_operator.core.report.model import NodeReport, Report
from compliance_operator.core.report.sentences import evidence_in_words, exception_in_words, title_of
from compliance_operator.core.results.checks import Severity, Status
from compliance_operator.core.results.drift.changes import ChangeKind
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender
from compliance_operator.core.results.seal import sha256
from compliance_operator.core.text.streams import json_chunks
from compliance_operator.core.text.words import timestamp

_KINDS = {
    Status.PASS: "pass",
    Status.FAIL: "fail",
    Status.WARN: "fail",
    Status.INFO: "informational",
    Status.NOT_APPLICABLE: "notApplicable",
    Status.ERROR: "open",
}
_LEVELS = {Severity.HIGH: "error", Severity.MEDIUM: "warning", Severity.LOW: "note", Severity.INFO: "note"}


def render(report: Report) -> Iterator[str]:
    rules = {entry.id: rule_of(entry) for entry in reversed(report.entries)}
    run_id = "" if report.converted else f"{report.run.scan_name}/{report.run.scan_id}"
    return document(report, rules, _results(report), run_id)


def document(
    report: Report, rules: dict[str, Any], results: Iterator[dict[str, Any]], automation_id: str = ""
) -> Iterator[str]:
    """`rules` are in reverse order."""
    invocation = {
        "executionSuccessful": not report.problems and not report.summary.error,
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": plain(text)}}
            for level, texts in (("error", report.problems), ("warning", report.caveats_in_full))
            for text in texts
        ],
    }
    run = {
        "tool": {"driver": {"name": "compliance-operator", "version": __version__, "rules": reversed(rules.values())}},
        "invocations": [invocation],
        "properties": {
            "result": report.verdict,
            **({"clusterName": name} if (name := report.run.origin.cluster_name) else {}),
            "scanner": report.scanner,
            "benchmark": report.run.benchmark,
            "summary": whole(report.summary),
            "coverage": report.coverage._asdict(),
        },
        "results": results,
    }
    if not report.converted:
        invocation |= {"startTimeUtc": timestamp(report.run.scan_start_time), "endTimeUtc": timestamp(report.ended)}
    if automation_id:
        run = {"automationDetails": {"id": automation_id}, **run}
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json_chunks({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent_items=False)


def rule_of(entry: Entry) -> dict[str, Any]:
    rule: dict[str, Any] = {"id": entry.id, "shortDescription": {"text": entry.rule.description or entry.id}}
    if catalogues := {name: ids for name in ("controls", "ccis") if (ids := getattr(entry.rule, name))}:
        rule["properties"] = catalogues
    return rule | ({"help": {"text": entry.remediation}} if entry.remediation else {})


def _results(report: Report) -> Iterator[dict[str, Any]]:
    drift = report.drift if report.drift and not report.drift.benchmark_changed else None
    changes = [(change, set(change.nodes)) for change in drift.changes] if drift else []
    states: dict[Entry | None, list[tuple[str, set[str]]]] = {}
    for change, nodes in changes:
        is_new = change.kind is ChangeKind.NEW or change.before is None
        states.setdefault(change.after, []).append(("new" if is_new else "updated", nodes))
    no_baseline = {*drift.added_nodes, *drift.uncompared_nodes} if drift else set()
    changed_objects = {change.latest.key_of(each) for change, _ in changes for each in change.objects}
    for node in report.nodes:
        for entry, evidence, named in node.rows():
            result = result_of(report, node, entry, evidence, named)
            if report.manifests and report.manifests.baseline:
                is_new = (entry.id, named) in report.manifests.new_objects
                result["baselineState"] = "new" if is_new else "unchanged"
            elif drift:
                # SARIF wants a state on every result or on none, and calls new whatever the baseline lacks.
                state = "new" if node.name in no_baseline else "unchanged"
                if not named:
                    state = next((each for each, nodes in states.get(entry, ()) if node.name in nodes), state)
                elif (key := entry.key_of(Offender(named, entry.standing, None))) in report.new_objects:
                    state = "new"
                elif key in changed_objects:
                    state = "updated"
                result["baselineState"] = state
            yield result


def result_of(
    report: Report, node: NodeReport, entry: Entry, evidence: Evidence, named: NamedObject | None
) -> dict[str, Any]:
    kind = "review" if entry.manual else _KINDS[entry.status]
    exception, subject = entry.exception, str(named or node.name)
    group = named.group if isinstance(named, ManifestObject) else ""
    where = f"{subject}, in {group}" if group else subject
    text = f"{entry.status} on {where}: {title_of(entry)}\n{evidence_in_words(evidence)}".strip()
    fields = {"kind": named.kind, "namespace": named.namespace, "name": named.name} if named else {}
    return {
        "ruleId": entry.id,
        "kind": kind,
        "level": _LEVELS[entry.severity] if kind == "fail" else "none",
        "message": {"text": plain(text)},
        "locations": [
            {"physicalLocation": _place(node, named), "logicalLocations": [{"name": subject, "kind": "resource"}]}
        ],
        "partialFingerprints": {"checkOnNode/v1": sha256(f"{report.run.benchmark}/{entry.id}/{where}".encode())},
        "suppressions": (
            [{"kind": "external", "status": "accepted", "justification": exception_in_words(exception)}]
            if exception
            else []
        ),
        "properties": {"status": entry.status, "severity": entry.severity, **fields},
    }


def _place(node: NodeReport, named: NamedObject | None) -> dict[str, Any]:
    """Some consumers drop a result that has no file."""
    if isinstance(named, ManifestObject):
        path = Path(named.file)
        uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
        return {"artifactLocation": {"uri": uri}, "region": {"startLine": named.line or 1}}
    parts = ["objects", *filter(None, named.key)] if named else ["nodes", node.name]
    return {"artifactLocation": {"uri": "/".join(quote(part, safe="") for part in parts)}}


def plain(text: str) -> str:
    """In a SARIF message, brackets make a link and braces a placeholder."""
    for sign, escaped in (("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")):
        text = text.replace(sign, escaped)
    return text
