"""The status of a scan at each point of a run. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

from compliance_operator.api.meta import Condition, with_condition
from compliance_operator.api.scan import HistoryEntry, Phase, ScanStatus
from compliance_operator.core.results.drift.new_findings import fell_due_in_words, regression_in_words
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.records import CLUSTER, RunRecord, SkippedNode
from compliance_operator.core.results.tally import has_failed
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.runtime.events import Event
from compliance_operator.scans.run.planning import SPEC_REASONS
from compliance_operator.scans.run.state import Run

COMPLETE = "Complete"
FAILED = "Failed"
PROGRESSING = "Progressing"
FULL_COVERAGE = "FullCoverage"
SCHEDULED = "Scheduled"
SIGNED = "Signed"
ARCHIVED = "Archived"
# kstatus, which Flux and Helm use, takes a scan for up to date unless one of these two is true.
RECONCILING = "Reconciling"
STALLED = "Stalled"

_OF_A_RUN = (COMPLETE, FAILED, FULL_COVERAGE, SIGNED, ARCHIVED)


class Draft:
    """A status on its way to one write, with the Events that follow if the write succeeds."""

    def __init__(self, status: ScanStatus, now: datetime) -> None:
        self.status = status
        self.now = now
        self.events: list[Event] = []

    def set(self, **fields: Any) -> Self:
        self.status = self.status.model_copy(update=fields)
        return self

    def shown(self, kind: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == kind), None)

    def condition(self, kind: str, holds: bool, reason: str, message: str = "", *, generation: int = 0) -> Self:
        generation = generation or self.status.observed_generation
        return self.set(
            conditions=with_condition(
                self.status.conditions, kind, holds, reason, message, now=self.now, generation=generation
            )
        )

    def without(self, *kinds: str) -> Self:
        return self.set(conditions=[each for each in self.status.conditions if each.type not in kinds])

    def observe(self, generation: int) -> Self:
        """The operator has seen this spec. That says nothing of whether it ran."""
        return self.set(observed_generation=generation)._stamp(generation, of_a_run=False)

    def ran(self, generation: int) -> Self:
        """The latest run was of this spec. `kubectl wait` ignores a condition that speaks of an older one."""
        return self._stamp(generation, of_a_run=True)

    def _stamp(self, generation: int, *, of_a_run: bool) -> Self:
        stamp = {"observed_generation": generation}
        conditions = self.status.conditions
        return self.set(
            conditions=[
                one.model_copy(update=stamp) if (one.type in _OF_A_RUN) == of_a_run else one for one in conditions
            ]
        )

    def event(self, reason: str, message: str, *, warning: bool = False) -> Self:
        self.events.append(Event(reason, message, warning))
        return self


def show_new_spec(draft: Draft) -> None:
    draft.without(STALLED).condition(RECONCILING, True, "NewSpec", "No run of this spec has ended.")


def show_running(draft: Draft, run: Run, active_jobs: int, blocked: Mapping[str, Failure]) -> None:
    """FullCoverage stays unset while all is well, since only the end of a run can show that."""
    draft.set(active_jobs=active_jobs, progress=f"{run.nodes_finished}/{run.record.node_count}")
    causes = []
    if blocked:
        causes.append(commonest(blocked))
        draft.condition(PROGRESSING, False, causes[-1].reason, causes[-1].message)
    else:
        draft.condition(PROGRESSING, True, "Scanning")
    lately = (SkippedNode(node_name=name, reason=reason) for name, reason in run.passed_over.items())
    skips = _skips_in_words([*run.record.skipped_nodes, *lately])
    if run.errors or skips:
        error = commonest(run.errors) if run.errors else Failure(reason="NodesSkipped", message="")
        causes.append(Failure(reason=error.reason, message=f"{error.message} {skips}".strip()))
        draft.condition(FULL_COVERAGE, False, causes[-1].reason, causes[-1].message)
    # One Event for each cause in a run, however many nodes have it.
    for reason, message in {cause.reason: cause.message for cause in causes}.items():
        if reason not in run.announced:
            draft.event(reason, message, warning=True)


def _skips_in_words(skipped: Sequence[SkippedNode]) -> str:
    listed = ", ".join(f"{node.node_name} ({node.reason})" for node in skipped[:5])
    more = f" and {len(skipped) - 5} more" if len(skipped) > 5 else ""
    can_mend = any(node.reason == "NotReady" for node in skipped)
    advice = "Make them Ready, or leave" if can_mend else "You can leave"
    return f"Not scanned: {listed}{more}. {advice} them out with spec.nodeSelector." if skipped else ""


def commonest(causes: Mapping[str, Failure]) -> Failure:
    """One cause to stand for many nodes', so that a status stays small."""
    counts = Counter(cause.reason for cause in causes.values())
    reason = min(counts, key=lambda reason: (-counts[reason], reason))
    node = min((node for node, cause in causes.items() if cause.reason == reason), key=lambda n: (n == CLUSTER, n))
    alike = f" and {counts[reason] - 1} more" if counts[reason] > 1 else ""
    others = f" Other causes: {', '.join(sorted(counts.keys() - {reason}))}." if len(counts) > 1 else ""
    return Failure(reason=reason, message=f"{node}{alike}: {causes[node].message}{others}")


def kept_history(entries: Sequence[HistoryEntry], max_history: int) -> list[HistoryEntry]:
    """Runs that scanned nothing never push out the last one that has results, nor does it push out the latest."""
    kept = list(entries[:max_history])
    last_results = next((entry for entry in entries if entry.has_results), None)
    return [*kept[: max(max_history - 1, 1)], last_results] if last_results and last_results not in kept else kept


def show_ended(draft: Draft, run: RunRecord, max_history: int) -> None:
    entry = HistoryEntry.of(run)
    result, failed = entry.result, has_failed(run)
    draft.set(
        phase=Phase(entry.phase),
        last_scan_result=result,
        scan_history=kept_history([entry, *draft.status.scan_history], max_history),
        active_jobs=0,
        progress=f"{run.node_count}/{run.node_count}",
    )
    if result is not Verdict.ERROR:
        draft.set(last_successful_time=run.scan_end_time)
    if run.node_count and not run.summary.error and not run.skipped_nodes:
        draft.condition(FULL_COVERAGE, True, "AllNodesScanned")
    draft.without(PROGRESSING, RECONCILING)
    if failed and run.failure:
        show_failed(draft, run.failure)
    else:
        draft.condition(COMPLETE, True, result, outcome_in_words(run))
        draft.event("ScanCompleted", outcome_in_words(run), warning=result is Verdict.ERROR)
    if words := regression_in_words(run):
        draft.event("Regression", words, warning=True)
    if words := fell_due_in_words(run):
        draft.event("Overdue", words, warning=True)


def show_failed(draft: Draft, failure: Failure) -> None:
    draft.condition(COMPLETE, False, failure.reason, "The run failed.")
    draft.condition(FAILED, True, failure.reason, failure.message)
    if failure.reason in SPEC_REASONS:
        draft.condition(STALLED, True, failure.reason, failure.message)
    draft.event(failure.reason, failure.message, warning=True)


def outcome_in_words(run: RunRecord) -> str:
    counts = run.summary
    words = f"Run {run.scan_id} is {run.result}: {counts.passed} pass, {counts.fail} fail, {counts.warn} warn"
    for count, what in ((counts.not_checked, "not checked"), (counts.error, "error"), (run.excused, "excused")):
        words += f", {count} {what}" if count else ""
    return f"{words}. {run.failure.message}" if run.failure else f"{words}."
