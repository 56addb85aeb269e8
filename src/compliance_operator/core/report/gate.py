"""When a pipeline should stop."""

from collections import Counter
from collections.abc import Collection

from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.outcomes import Standing
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import counted, some_names

NEW, OVERDUE = "new", "overdue"


def reasons_to_fail(thresholds: Collection[str], report: Report, unseen_ids: Collection[str] = ()) -> list[str]:
    """A threshold is NEW, OVERDUE, or a severity that stands for itself and all above it.

    `unseen_ids` are the checks that the reader's rights did not let them judge.
    """
    reasons = []
    if thresholds and report.verdict is Verdict.ERROR:
        reasons.append("the verdict is Error, so not everything was checked")
    elif thresholds and not report.only_node and (missed := report.run.missed_nodes):
        reasons.append(f"not every node was checked ({some_names([node.node_name for node in missed])})")
    ranked = list(Severity)
    if levels := [ranked.index(Severity(threshold)) for threshold in thresholds if threshold not in (NEW, OVERDUE)]:
        lowest, what, by_severity = max(levels), "open finding", Counts.of(report.entries).open
        if report.manifests and report.manifests.baseline:
            what, by_severity = "new finding", Counter(each.entry.severity for each in report.manifests.new)
        if count := sum(by_severity[severity] for severity in ranked[: lowest + 1]):
            reasons.append(f"{counted(count, what)} of severity {ranked[lowest]}{' or above' * bool(lowest)}")
        if unseen := [e.id for e in report.entries if e.id in unseen_ids and e.severity in ranked[: lowest + 1]]:
            reasons.append(f"you may not list all that is needed to judge {some_names(unseen)}")
    if NEW in thresholds and report.new_count:
        reasons.append(new_in_words(report))
    if OVERDUE in thresholds:
        reasons += [counted(report.overdue_count, "overdue finding")] * bool(report.overdue)
        if undated := _undated(report):
            reasons.append(f"the run kept no date for {counted(undated, 'open finding')}, so they may be overdue")
    return reasons


def _undated(report: Report) -> int:
    scored = (entry for entry in report.having(Standing.OPEN) if entry.severity is not Severity.INFO)
    ages = (
        report.age(entry, node, offender)
        for entry in scored
        for node in entry.nodes
        for offender in entry.objects or (None,)
        if not (offender and offender.exception)
    )
    return sum(not (age and age.is_tracked) for age in ages)


def new_in_words(report: Report) -> str:
    new, baseline = counted(report.new_count, "new finding"), report.baseline
    if report.manifests:
        return f"{new}, against the baseline {report.manifests.baseline}"
    if baseline.scan_id and baseline.under(report.run.edition):
        return f"{new} since run {baseline.scan_id}"
    return f"{new}, since no run of this benchmark has been accepted (`accept {report.run.scan_name}`)"
