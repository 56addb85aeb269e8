"""The JSON report, as docs/report-json.md describes it. Within a version, keys are only ever added."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from compliance_operator.core.knowledge.frameworks import framework
from compliance_operator.core.model import Model
from compliance_operator.core.report.by_owner import Owned, by_owner
from compliance_operator.core.report.by_subject import NEVER_MET, by_control
from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.fix_first import Fix, fix_first
from compliance_operator.core.report.manifest_scope import ManifestScope
from compliance_operator.core.report.model import NodeReport, Report, applicable_pass_rate, pass_rate
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Standing
from compliance_operator.core.text.streams import json_chunks
from compliance_operator.core.text.words import timestamp

FORMAT_VERSION = 1


def render(report: Report) -> Iterator[str]:
    run = report.run
    started, ended = (
        (report.nodes[0].started, report.nodes[0].ended) if report.only_node else (run.scan_start_time, report.ended)
    )
    return json_chunks(
        {
            "formatVersion": FORMAT_VERSION,
            "clusterName": run.origin.cluster_name or None,
            "scanName": None if report.converted else run.scan_name,
            "scanID": None if report.converted else run.scan_id,
            "scanner": report.scanner,
            "benchmark": run.benchmark,
            "benchmarkTitle": report.title,
            "tailoring": whole(run.tailoring) if run.tailoring else None,
            "profile": run.profile,
            "node": report.only_node or None,
            "namespace": report.namespace or None,
            "owner": report.owner or None,
            "scanStartTime": _time(report, started),
            "scanEndTime": _time(report, ended),
            "result": report.verdict,
            "preview": report.is_preview,
            "problems": report.problems,
            "caveats": report.caveats,
            "summary": whole(report.summary),
            "passRate": pass_rate(report.summary),
            "applicablePassRate": applicable_pass_rate(report.summary),
            "openFindings": report.open_by_severity,
            "counts": Counts.of(report.entries)._asdict(),
            "owners": [_owned(each) for each in by_owner(report)],
            "fixFirst": [_fix(each) for each in fix_first(report)],
            "newFindings": None
            if report.converted and not (report.manifests and report.manifests.baseline)
            else report.new_count,
            "baseline": None if report.converted or run.is_detail_only else {"scanID": report.baseline.scan_id or None},
            "overdueFindings": report.overdue_count if run.ages else None,
            "allowedDays": whole(run.ages.allowed_days) if run.ages else None,
            "openManualChecks": report.count(Standing.MANUAL),
            "excused": report.count(Standing.EXCUSED),
            "coverage": report.coverage._asdict(),
            "skippedNodes": (whole(node) for node in run.skipped_nodes if not report.only_node),
            "nodes": (_node(report, node) for node in report.nodes),
            "findings": [_finding(report, entry) for entry in report.entries if entry.standing is not Standing.PASSED],
            "passed": map(_passed, report.having(Standing.PASSED)),
            "exceptions": [
                whole(exception)
                for exception in (
                    report.exceptions if report.is_preview or report.namespace or report.owner else run.exceptions
                )
            ],
            "notCovered": list(report.not_covered),
            "leftOut": [_finding(report, entry) for entry in report.left_out],
            "origin": whole(run.origin),
            "seal": whole(run.seal) if run.seal else None,
            "framework": _framework(report) if report.framework else None,
            "manifests": _manifests(report.manifests) if report.manifests else None,
        }
    )


def whole(model: Model) -> dict[str, Any]:
    """With its defaults: a reader of a report should not have to know them."""
    return model.model_dump(mode="json", by_alias=True)


def _owned(owned: Owned) -> dict[str, Any]:
    counts = {"open": {severity: owned.open[severity] for severity in Severity}, "excused": owned.excused}
    return {"name": owned.name, **counts, "namespaces": sorted(owned.namespaces), "nodeCount": len(owned.nodes)}


def _fix(fix: Fix) -> dict[str, Any]:
    named = fix.named and {"kind": fix.named.kind, "namespace": fix.named.namespace, "name": fix.named.name}
    return {
        "subject": fix.subject,
        "object": named,
        "place": fix.named.place if isinstance(fix.named, ManifestObject) else None,
        "setting": fix.setting or None,
        "nodes": list(fix.nodes),
        "checks": [entry.id for entry in fix.checks],
        "closes": fix.by_severity,
    }


def _manifests(scope: ManifestScope) -> dict[str, Any]:
    return {
        "objects": scope.read,
        "namespace": scope.namespace,
        "passedOver": dict(scope.passed_over),
        "excluded": list(scope.excluded),
        "outOfScope": list(scope.out_of_scope),
        "settingsFile": scope.settings_file or None,
        "settings": dict(scope.settings),
        "exceptionFiles": list(scope.exceptions),
        "exceptionsNotInForce": list(scope.not_in_force),
        "baseline": scope.baseline or None,
    }


def _framework(report: Report) -> dict[str, Any]:
    requirements = [
        {
            "id": control.name,
            "topic": control.topic.get("en", ""),
            "checks": [
                {"id": entry.id, "standing": standing, "mappedBy": control.mapped_by.get(entry.id)}
                for standing, entries in control.checks.items()
                for entry in entries
            ],
        }
        for control in by_control(report)
    ]
    title = framework(report.framework).title
    return {"name": report.framework, "title": title, "note": NEVER_MET, "requirements": requirements}


def _time(report: Report, moment: datetime) -> str | None:
    return None if report.converted and not report.command else timestamp(moment)


def _node(report: Report, node: NodeReport) -> dict[str, Any]:
    return {
        "nodeName": node.name,
        "nodeType": node.type,
        "result": node.outcome.verdict,
        "summary": whole(node.outcome.summary),
        "excused": node.outcome.excused,
        "scanStartTime": _time(report, node.started),
        "scanEndTime": _time(report, node.ended),
        "provenance": whole(node.provenance),
        "address": node.address,
        "fqdn": node.fqdn,
    }


def _passed(entry: Entry) -> dict[str, Any]:
    passed = {"id": entry.id, "description": entry.rule.description, "note": entry.note, "nodes": entry.nodes}
    return passed | _where_given(byDefault=entry.by_default, controls=entry.rule.controls)


def _where_given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _finding(report: Report, entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "status": entry.status,
        "severity": entry.severity,
        "standing": entry.standing,
        "manual": entry.manual,
        "description": entry.rule.description,
        "remediation": entry.remediation,
        "section": entry.rule.section,
        "references": entry.rule.references,
        **_where_given(
            inconclusive=entry.inconclusive,
            rationale=entry.rule.rationale,
            risk=entry.rule.risk,
            controls=entry.rule.controls,
        ),
        "note": entry.note,
        "exception": entry.exception.name if entry.exception else None,
        "nodes": entry.nodes,
        "newOnNodes": report.new_nodes.get(entry, []),
        "age": _age(report.age(entry)),
        "agesOnNodes": _ages_on_nodes(report, entry),
        "values": [_value(entry, evidence, nodes) for evidence, nodes in entry.evidence.items()],
        "objects": (
            object_fields(entry, each)
            | _where_given(owner=report.owner_of(each.named), age=_age(report.age(entry, offender=each)))
            for each in entry.objects
        ),
        "owner": None if entry.objects else report.owner_of(None) or None,
        **_where_given(
            exceptions=[each.name for each in entry.exceptions if entry.objects],
            newObjects=[object_fields(entry, each) for each in entry.objects if report.is_new(entry, each)],
        ),
    }


def _age(age: Age | None) -> dict[str, Any] | None:
    return age and {
        "firstSeen": timestamp(age.first_seen),
        "days": age.days,
        "atLeast": age.at_least,
        "due": age.due and timestamp(age.due),
        "overdue": age.is_overdue if age.is_tracked else None,
    }


def _ages_on_nodes(report: Report, entry: Entry) -> list[dict[str, Any]]:
    alike = defaultdict(list)
    for node, age in zip(() if entry.objects else entry.nodes, report.ages.get(entry, ()), strict=False):
        alike[age].append(node)
    return [{**(_age(age) or {}), "nodes": alike[age]} for age in sorted(alike, key=lambda age: age.first_seen)]


def object_fields(entry: Entry, offender: Offender) -> dict[str, Any]:
    named = offender.named
    fields = {"kind": named.kind, "namespace": named.namespace, "name": named.name, "detail": named.detail}
    place = {"file": named.file, "line": named.line, "group": named.group} if isinstance(named, ManifestObject) else {}
    more: dict[str, Any] = {"faults": named.faults, **place}
    if departure := entry.departures.get(named.key):
        name = departure.exception.name
        more |= {"exceeds": name, "beyond": departure.beyond} if departure.beyond else {"cameAfter": name}
    return {**fields, "standing": offender.standing, **_where_given(**more)}


def _value(entry: Entry, evidence: Evidence, nodes: list[str]) -> dict[str, Any]:
    value = {"actualValue": evidence.actual, "expectedValue": evidence.expected, "reason": evidence.reason}
    if evidence.remediation != entry.remediation:
        value["remediation"] = evidence.remediation
    return {**value, **_where_given(findings=[each.stored() for each in evidence.findings]), "nodes": nodes}
