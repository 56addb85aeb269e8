"""Add up a run from its nodes' records, one at a time."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from compliance_operator.core.results.ages.ageing import Ageing
from compliance_operator.core.results.ages.clocks import Clocks
from compliance_operator.core.results.checks import SCAN_ERROR_ID, Check, Rule, Severity, Status, Summary
from compliance_operator.core.results.deadlines import USUAL_DAYS, AllowedDays
from compliance_operator.core.results.drift.new_findings import Memory, Scanned, regression_of
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.known import Known
from compliance_operator.core.results.outcomes import Outcomes, Standing
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import (
    NOT_LINUX,
    OUT_OF_REACH,
    NodeRecord,
    NodeSummary,
    RunRecord,
    SeverityCounts,
    has_result,
)
from compliance_operator.core.results.verdict import Verdict, verdict

TIMED_OUT = "ScanTimeout"
_INCOMPLETE = "IncompleteCoverage"
_MIXED = "MixedBenchmarks"


def error_of(record: NodeRecord) -> Failure | None:
    """Why this node's result cannot be trusted, if it cannot."""
    errors = [check for check in record.non_pass_results if check.status is Status.ERROR]
    if not errors:
        return None
    if whole := next((check for check in errors if check.id == SCAN_ERROR_ID), None):
        return Failure(reason=whole.reason, message=whole.actual_value)
    message = f"{len(errors)} checks could not be evaluated, such as {errors[0].id}. The report has each cause."
    return Failure(reason="CheckErrors", message=message)


def has_failed(run: RunRecord) -> bool:
    """A run that finished in time with results from some node is Done, whatever its verdict."""
    return run.failure is not None and run.failure.reason not in (_INCOMPLETE, _MIXED)


class Tally:
    def __init__(
        self,
        run: RunRecord,
        exceptions: Sequence[AppliedException],
        ended: datetime,
        seen: Known | None,
        known: Known | None = None,
        clocks: Clocks | None = None,
        allowed_days: AllowedDays = USUAL_DAYS,
    ) -> None:
        self._ageing, self._allowed_days = Ageing(clocks or Clocks()), allowed_days
        self._known = known or Known()
        self._run = run
        self._exceptions = exceptions
        self._ended = ended
        self._seen = seen or Known()  # all that was open in the run before
        self._in_force: dict[str, list[AppliedException]] = {}  # by the benchmarks that nodes ran
        self._outcomes: dict[str, Outcomes] = {}
        self._summary = Summary.of()
        self._nodes: list[NodeSummary] = []
        self._summaries: dict[Summary, Summary] = {}  # most nodes count alike, and one copy serves them
        self._excused = 0
        self._uses: Counter[str] = Counter()
        self._findings: Counter[Severity] = Counter()
        self._scanned: dict[str, Scanned] = {}
        self._some_node_evaluated = False
        self._timed_out = 0
        self._unanswered = 0
        self._owners = Owners({}, run.origin.cluster_owner)
        self.errors: dict[str, Failure] = {}

    def add(self, name: str, record: NodeRecord, rules: Mapping[str, Rule]) -> None:
        self._summary += record.summary
        summary = self._summaries.setdefault(record.summary, record.summary)
        self._nodes.append(
            NodeSummary(node_name=record.node_name, node_type=record.node_type, summary=summary, result_ref=name)
        )
        counts = record.node_type is not NodeType.CLUSTER or self._run.has_no_nodes
        self._some_node_evaluated |= counts and record.summary.evaluated > 0
        if error := error_of(record):
            self.errors[record.node_name] = error
            self._timed_out += error.reason == TIMED_OUT
        has_checks = has_result(record.node_type, record.summary)
        outcome = (self._outcomes_for(record.provenance.benchmark) if has_checks else Outcomes([])).of(record, rules)
        self._excused += outcome.excused
        self._uses.update(exception.name for entry in outcome.not_passed for exception in entry.exceptions)
        self._findings.update(entry.severity for entry in outcome.not_passed if entry.standing is Standing.OPEN)
        self._scanned[record.node_name] = Scanned(record.node_type, outcome)
        self._ageing.add(record, outcome)
        if record.node_type is NodeType.CLUSTER:
            self._owners = Owners(record.owners, self._run.origin.cluster_owner)

    def attest(self, check_ids: Iterable[str]) -> None:
        """For rules that the content leaves out. They are in no count, but each must be attested."""
        checks = [Check(id=check_id, status=Status.NOT_CHECKED) for check_id in check_ids]
        for index in (outcomes.exceptions for outcomes in self._outcomes.values()):
            nodes = ["", *(node.node_name for node in self._nodes if index.singles_out(node.node_name))]
            found = {
                (check.id, each.name)
                for check in checks
                for node in nodes
                if (each := index.exception_for(check, node))
            }
            self._uses.update(name for _, name in found)
            self._unanswered += sum(not index.exception_for(check, "") for check in checks)

    @property
    def check_ids(self) -> dict[str, set[str]]:
        """By benchmark."""
        return {name: {entry.id for entry in each.entries.values()} for name, each in self._outcomes.items()}

    def fail(self, failure: Failure) -> None:
        """For a cause that no node's result shows."""
        self._run = self._run.model_copy(update={"failure": self._run.failure or failure})

    def outcome(self, *, require_full_coverage: bool) -> dict[str, object]:
        """The fields that complete the RunRecord."""
        failure = self._run.failure or self._failure(require_full_coverage)
        excused = self._excused
        applied = [exception for exceptions in self._in_force.values() for exception in exceptions]
        nodes = sorted(self._nodes, key=lambda node: node.node_name)
        benchmark = self._run.benchmark or next(iter(self._in_force), "")
        run = self._run.model_copy(update={"benchmark": benchmark})
        return {
            "benchmark": benchmark,
            "summary": self._summary,
            "node_summaries": nodes,
            "scan_end_time": self._ended,
            "result": verdict(self._summary, excused=excused, complete=failure is None, unanswered=self._unanswered),
            "failure": failure,
            "errored_nodes": sum(node.summary.error > 0 for node in nodes if node.node_type is not NodeType.CLUSTER),
            "findings": SeverityCounts(**{severity.value: count for severity, count in self._findings.items()}),
            **self._new_findings(run),
            **self._ageing.outcome(run, self._ended, self._allowed_days, self._owners),
            "excused": excused,
            "exceptions": [each.model_copy(update={"excused": self._uses[each.name]}) for each in applied],
        }

    def _new_findings(self, run: RunRecord) -> dict[str, object]:
        baseline = Memory(self._known, run).carried(self._scanned)
        known, seen = Memory(baseline, run), Memory(self._seen, run)
        count, appeared = 0, []
        for name, node in self._scanned.items():
            if new := known.new_on(name, node):
                count += len(new)
                unseen = set(seen.new_on(name, node))
                appeared += [(name, each) for each in new if each in unseen]
        return {"baseline": baseline, "new_findings": count, "regression": regression_of(appeared, self._owners)}

    def _outcomes_for(self, benchmark: str) -> Outcomes:
        if benchmark not in self._in_force:
            self._in_force[benchmark] = [
                each for each in self._exceptions if each.in_force(self._run.scanner, benchmark, self._ended)
            ]
            self._outcomes[benchmark] = Outcomes(self._in_force[benchmark])
        return self._outcomes[benchmark]

    def _failure(self, require_full_coverage: bool) -> Failure | None:
        if self._timed_out:
            message = (
                f"The run timed out with {self._timed_out} of {len(self._nodes)} Jobs unfinished; "
                "the finished nodes are stored. Raise spec.timeout or spec.maxConcurrentNodes."
            )
            return Failure(reason=TIMED_OUT, message=message)
        # The cluster-wide checks stand alone only where no node can ever be scanned.
        skips = {node.reason for node in self._run.skipped_nodes}
        needs_a_node = "Deleted" in skips and skips.isdisjoint(OUT_OF_REACH)
        if all(needs_a_node and node.node_type is NodeType.CLUSTER for node in self._nodes):
            return Failure(
                reason="NoMatchingNodes", message="Every planned node went away before its scan. Scan again."
            )
        if not self._some_node_evaluated and self.errors:
            node, error = max(self.errors.items(), key=lambda item: item[0])
            return Failure(reason=error.reason, message=f"No node gave results. {node}: {error.message}")
        if len(self._in_force) > 1:
            message = f"Nodes ran different benchmarks ({', '.join(sorted(self._in_force))}). Pin the scanner's image."
            return Failure(reason=_MIXED, message=message)
        if require_full_coverage:
            missed = [node for node in self._run.skipped_nodes if node.reason != NOT_LINUX]
        else:
            would_pass = verdict(self._summary, excused=self._excused, unanswered=self._unanswered) is Verdict.COMPLIANT
            missed = self._run.missed_nodes if would_pass else []
        if missed:
            message = (
                f"Linux nodes were skipped ({len(missed)}, such as {missed[0].node_name}: {missed[0].reason}). "
                "Mend that, or leave them out of the scan."
            )
            return Failure(reason=_INCOMPLETE, message=message)
        return None
