"""OSCAL 1.1.3 assessment results: an observation for each way that a check came out, and a finding for each check."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from compliance_operator import __version__
from compliance_operator.core.report.formats.json import whole
from compliance_operator.core.report.formats.oscal_parts import catalogues, markup, new_id, props, without_empty
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import evidence_in_words, exception_in_words, title_of
from compliance_operator.core.results.checks import SCAN_ERROR_ID
from compliance_operator.core.results.exceptions import ExceptionType
from compliance_operator.core.results.outcomes import Entry, Standing
from compliance_operator.core.text.streams import json_chunks
from compliance_operator.core.text.words import some_names, timestamp


def render(report: Report) -> Iterator[str]:
    return json_chunks({"assessment-results": _Document(report).build()}, indent_items=False)


class _Document:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.ended = timestamp(report.ended)
        self.node_ids = {node.name: new_id() for node in report.nodes}
        self.observation_ids = {entry: new_id() for entry in report.entries}
        self.risk_ids = {entry: new_id() for entry in report.entries if _is_waived(entry)}

    def build(self) -> dict[str, Any]:
        run, plan_id = self.report.run, new_id()
        title = markup(
            f"{self.report.title or run.benchmark or run.scanner}: {run.origin.cluster_name} {run.scan_name}"
        )
        plan = f"No assessment plan was supplied. The scan ran {run.scanner} with {run.benchmark or 'its content'}."
        return {
            "uuid": new_id(),
            "metadata": {"title": title, "last-modified": self.ended, "version": run.scan_id, "oscal-version": "1.1.3"},
            "import-ap": {"href": f"#{plan_id}"},
            "results": [self.result(title)],
            "back-matter": {"resources": [{"uuid": plan_id, "description": markup(plan)}]},
        }

    def result(self, title: str) -> dict[str, Any]:
        report = self.report
        by_check = defaultdict(list)
        for entry in report.entries:
            if entry.standing is not Standing.NEUTRAL and entry.id != SCAN_ERROR_ID:
                by_check[entry.id].append(entry)
        untrusted = {node for entry in report.entries if entry.id == SCAN_ERROR_ID for node in entry.nodes}
        inventory = (
            {"uuid": self.node_ids[node.name], "description": markup(node.name), "props": props(role=node.type)}
            for node in report.nodes
        )
        coverage = {f"nodes-{name}": count for name, count in report.coverage._asdict().items()}
        result: dict[str, Any] = {
            "uuid": new_id(),
            "title": title,
            "description": markup(" ".join([f"Verdict: {report.verdict}.", *report.problems, *report.caveats_in_full])),
            "start": timestamp(report.run.scan_start_time),
            "end": self.ended,
            "props": props(
                result=report.verdict,
                cluster=report.run.origin.cluster_name,
                scanner=report.scanner,
                benchmark=report.run.benchmark,
                tool=f"compliance-operator {__version__}",
                **whole(report.summary),
                **coverage,
            ),
            "local-definitions": report.nodes and {"inventory-items": inventory},
            "reviewed-controls": {"control-selections": [{"include-all": {}}]},
            "observations": report.entries and map(self.observation, report.entries),
            "risks": [self.risk(entry) for entry in self.risk_ids],
            "findings": [self.finding(entries, untrusted) for entries in by_check.values()],
        }
        return without_empty(result)

    def observation(self, entry: Entry) -> dict[str, Any]:
        evidence: list[dict[str, Any]] = [
            {"description": markup(f"On {some_names(nodes, 10)}: {words}")}
            for value, nodes in entry.evidence.items()
            if (words := evidence_in_words(value))
        ]
        evidence += [
            {"description": markup(f"{named}: {named.detail}"), "props": props(standing=standing)}
            | ({"remarks": markup(exception_in_words(exception))} if exception else {})
            for named, standing, exception in entry.objects
        ]
        return without_empty(
            {
                "uuid": self.observation_ids[entry],
                "title": markup(title_of(entry)),
                "description": markup(f"{entry.status} on {some_names(entry.nodes)}"),
                "props": props(check=entry.id, status=entry.status, severity=entry.severity, standing=entry.standing)
                + catalogues(entry.rule),
                "methods": ["EXAMINE" if entry.manual else "TEST"],
                "subjects": [{"subject-uuid": self.node_ids[name], "type": "inventory-item"} for name in entry.nodes],
                "relevant-evidence": evidence,
                "collected": self.ended,
                "remarks": entry.exception and markup(exception_in_words(entry.exception)),
            }
        )

    def risk(self, entry: Entry) -> dict[str, Any]:
        assert entry.exception
        return {
            "uuid": self.risk_ids[entry],
            "title": markup(title_of(entry)),
            "description": markup(f"{entry.status} on {some_names(entry.nodes)}"),
            "statement": markup(exception_in_words(entry.exception)),
            "status": "deviation-approved",
            "deadline": timestamp(entry.exception.expires),
            "related-observations": [{"observation-uuid": self.observation_ids[entry]}],
        }

    def finding(self, entries: list[Entry], untrusted: set[str]) -> dict[str, Any]:
        """A waived check is still not satisfied, and a pass in a scan that went wrong shows nothing."""
        first = entries[0]
        satisfied = all(
            entry.standing in (Standing.PASSED, Standing.EXCUSED)
            and not _is_waived(entry)
            and untrusted.isdisjoint(entry.nodes)
            for entry in entries
        )
        failed = any(entry.standing is Standing.OPEN or _is_waived(entry) for entry in entries)
        status = (
            {"state": "satisfied", "reason": "pass"}
            if satisfied
            else {"state": "not-satisfied", "reason": "fail" if failed else "other"}
        )
        target = _token(f"{self.report.run.benchmark or self.report.run.scanner}_{first.id}")
        return without_empty(
            {
                "uuid": new_id(),
                "title": markup(title_of(first)),
                "description": markup(first.remediation.strip() or title_of(first)),
                "target": {"type": "objective-id", "target-id": target, "status": status},
                "related-observations": [{"observation-uuid": self.observation_ids[entry]} for entry in entries],
                "related-risks": [{"risk-uuid": self.risk_ids[entry]} for entry in entries if entry in self.risk_ids],
            }
        )


def _is_waived(entry: Entry) -> bool:
    return entry.exception is not None and entry.exception.type is ExceptionType.WAIVER


def _token(text: str) -> str:
    token = re.sub(r"[^-._A-Za-z0-9]", "_", text)
    return token if token[0].isalpha() else f"_{token}"
