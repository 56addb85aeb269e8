"""Build a report from node records, one at a time and in any order. No record is kept."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeVar, cast

from compliance_operator.core.knowledge import references
from compliance_operator.core.knowledge.notes import not_covered, note_for
from compliance_operator.core.report.model import Coverage, NodeReport, Report
from compliance_operator.core.report.steps import steps_in_words
from compliance_operator.core.results.checks import Check, Rule, Severity, Status, Summary, severity_of
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.outcomes import Entry, Evidence, Outcomes, Standing
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.parts import within
from compliance_operator.core.results.records import CLUSTER, NodeRecord, Provenance, RuleText, RunRecord
from compliance_operator.core.results.verdict import Verdict, verdict
from compliance_operator.core.text.words import natural_order

_T = TypeVar("_T", bound=Hashable)

_NODE_ORDER = [NodeType.CONTROL_PLANE, NodeType.WORKER, NodeType.CLUSTER]


def run_record(result_spec: Mapping[str, Any]) -> RunRecord:
    """Without nodeSummaries, which are large, may be absent, and say nothing that the node results do not."""
    return RunRecord.model_validate({**result_spec, "nodeSummaries": []})


class ReportBuilder:
    def __init__(
        self,
        run: RunRecord,
        *,
        only_node: str = "",
        keep_evidence: bool = True,
        namespace: str = "",
        preview_with: Sequence[AppliedException] | None = None,
    ) -> None:
        """Without `keep_evidence` the report has statuses only, which is all that a comparison needs."""
        self._is_preview = preview_with is not None
        if preview_with is not None:
            # The seal is not of this.
            run = run.model_copy(update={"exceptions": list(preview_with), "seal": None})
        self._run = run
        self._only_node = CLUSTER if namespace else only_node
        self._namespace = namespace
        self._keep_evidence = keep_evidence
        self._rules: dict[str, dict[str, Rule]] = {}
        self._titles: set[tuple[str, str]] = set()
        self._outcomes = Outcomes(run.exceptions)
        self._provenances: dict[Hashable, Provenance] = {}
        self._shared: dict[Hashable, Hashable] = {}
        self._steps = cache(steps_in_words)
        self._nodes: list[NodeReport] = []
        self._owners: dict[str, str] = {}

    def add(self, record: NodeRecord, rule_text: RuleText | None) -> None:
        """`rule_text` is the rule set that the record refers to, if that exists."""
        if self._only_node and record.node_name != self._only_node:
            return
        if self._namespace:
            if self._namespace not in record.namespaces and not record.summary.error:
                return
            record = within(record, self._namespace)
        self._owners |= record.owners
        rules = self._rules_of(record.rule_set_ref, rule_text)
        source = record.provenance
        source_key = (source.benchmark, source.scanner_version, source.image_id, *source.content_digests)
        self._nodes.append(
            NodeReport(
                name=record.node_name,
                type=record.node_type,
                outcome=self._outcomes.of(record, rules),
                evidence=tuple(self._evidence(check, rules) for check in record.non_pass_results),
                provenance=self._provenances.setdefault((source_key, *source.adaptations), source),
                started=record.scan_start_time,
                ended=record.scan_end_time,
                address=record.address,
                fqdn=record.fqdn,
            )
        )

    def finish(self, *, seal_is_broken: bool = False) -> Report:
        """Call it once, after the last `add`."""
        run = self._run
        nodes = sorted(
            self._nodes, key=lambda node: (_NODE_ORDER.index(node.type), natural_order(node.name), node.name)
        )
        _gather_nodes(nodes)
        entries, notes = self._outcomes.entries.values(), cache(partial(note_for, run.scanner, run.based_on))
        redefined = run.tailoring.redefined() if run.tailoring else ()
        for entry in entries:
            passed = entry.status in (Status.PASS, Status.NOT_APPLICABLE)
            entry.note = "" if entry.id in redefined else notes(entry.id, passed=passed)
            entry.rule = references.with_controls(run.scanner, run.benchmark, entry.rule)
        summary = Summary.of(entry.status for entry in entries for _ in entry.nodes)
        coverage = self._coverage(nodes)
        incomplete = not self._only_node and (coverage.missing > 0 or summary != run.summary)
        missing = references.left_out(run.scanner, run.benchmark, {entry.id for entry in entries})
        left_out = [self._left_out(rule) for rule in missing]
        unanswered = sum(not entry.exception for entry in left_out)
        if self._is_preview and not self._only_node:
            excused = sum(node.outcome.excused for node in nodes)
            judged = verdict(summary, excused=excused, complete=not run.failure, unanswered=unanswered)
            is_unearned = judged is Verdict.COMPLIANT and run.missed_nodes
            run = run.model_copy(update={"result": Verdict.ERROR if is_unearned else judged})
        if incomplete or seal_is_broken or not nodes:
            result = Verdict.ERROR
        elif self._only_node:
            result = nodes[0].outcome.verdict
            result = Verdict.NON_COMPLIANT if unanswered and result is Verdict.COMPLIANT else result
        else:
            result = run.result or Verdict.ERROR
        title, benchmark_id = max(self._titles, default=("", ""))
        return Report(
            run=run,
            verdict=result,
            summary=summary,
            coverage=coverage,
            nodes=nodes,
            entries=sorted(entries, key=most_pressing_first),
            title=title,
            benchmark_id=benchmark_id,
            only_node=self._only_node,
            namespace=self._namespace,
            owners=Owners(self._owners, run.origin.cluster_owner),
            left_out=left_out,
            is_preview=self._is_preview,
            incomplete=incomplete,
            seal_is_broken=seal_is_broken,
            lacks_rule_text=self._outcomes.lacks_rule_text,
            not_covered=not_covered(run.scanner, run.based_on),
            unchecked_rules={
                rule.id: rule for _, rules in sorted(self._rules.items()) for rule in rules.values() if rule.roles
            },
        )

    def _left_out(self, rule: Rule) -> Entry:
        exception = self._outcomes.exceptions.exception_for(
            Check(id=rule.id, status=Status.NOT_CHECKED), self._only_node
        )
        standing = Standing.EXCUSED if exception else Standing.MANUAL
        return Entry(rule, Status.NOT_CHECKED, severity_of(Status.NOT_CHECKED, rule), standing, True, exception, "")

    def _coverage(self, nodes: list[NodeReport]) -> Coverage:
        real = [node for node in nodes if node.type is not NodeType.CLUSTER]
        errored = sum(1 for node in real if node.outcome.verdict is Verdict.ERROR)
        skipped = 0 if self._only_node else len(self._run.skipped_nodes)
        missing = 0 if self._only_node else max(0, self._run.node_count - len(real))
        return Coverage(len(real) + missing + skipped, len(real) - errored, errored, skipped, missing)

    def _rules_of(self, reference: str, text: RuleText | None) -> dict[str, Rule]:
        if reference not in self._rules:
            self._rules[reference] = text.by_id if text else {}
            if text:
                self._titles.add((text.title, text.benchmark_id))
        return self._rules[reference]

    def _evidence(self, check: Check, rules: dict[str, Rule]) -> Evidence:
        if not self._keep_evidence:
            return self._share(Evidence())
        advice, findings = rules[check.id].remediation if check.id in rules else "", self._share(check.findings)
        remediation = self._share("\n".join([*self._steps(findings), advice]).strip()) if findings else advice
        expected, reason = self._share(check.expected_value), self._share(check.reason)
        return self._share(Evidence(check.actual_value, expected, reason, remediation, advice, findings))

    def _share(self, value: _T) -> _T:
        """The first value seen that equals this one: thousands of nodes mostly say the same."""
        return cast(_T, self._shared.setdefault(value, value))


def _gather_nodes(nodes: list[NodeReport]) -> None:
    with_evidence = set()
    for node in nodes:
        for entry in node.outcome.passed:
            entry.nodes.append(node.name)
        for entry in node.outcome.by_default:
            entry.by_default.append(node.name)
        for entry, evidence in zip(node.outcome.not_passed, node.evidence, strict=True):
            entry.nodes.append(node.name)
            entry.evidence.setdefault(evidence, []).append(node.name)
            with_evidence.add(entry)
    for entry in with_evidence:
        entry.evidence = dict(sorted(entry.evidence.items(), key=lambda group: -len(group[1])))


def most_pressing_first(entry: Entry) -> tuple[int | str, ...]:
    severity = list(Severity).index(entry.severity) if entry.standing is Standing.OPEN else 0
    standing = list(Standing).index(entry.standing)
    return standing, severity, natural_order(entry.id), entry.id, entry.status, entry.nodes[0]
