"""The report of saved scanner output or of `check`, where no operator recorded a run."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from compliance_operator.core.knowledge.references import left_out
from compliance_operator.core.report.builder import ReportBuilder
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Summary
from compliance_operator.core.results.evaluation import Evaluation, NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.owners import DEFAULT_CLUSTER_OWNER
from compliance_operator.core.results.records import NodeRecord, Origin, RuleText, RunRecord
from compliance_operator.core.results.verdict import verdict

_NAME = "converted"


def converted_report(
    by_node: Mapping[str, Evaluation],
    now: datetime,
    *,
    only_node: str = "",
    command: str = "",
    namespace: str = "",
    exceptions: Callable[[NodeRecord], Sequence[AppliedException]] | None = None,
) -> Report:
    """The evaluations are of one scanner and one benchmark. `command` is the one that has just made them, if any."""
    records = []
    for name, evaluation in by_node.items():
        text = RuleText.of(evaluation)
        record = NodeRecord.of(
            evaluation, scan_name=_NAME, scan_id=_NAME, node_name=name, started=now, ended=now, rule_set_ref=text.name()
        )
        records.append((record, text))
    summary = sum((record.summary for record, _ in records), Summary.of())
    evaluations = list(by_node.values())
    benchmark = max(evaluation.benchmark for evaluation in evaluations)
    checked = {check.id for evaluation in evaluations for check in evaluation.checks}
    run = RunRecord(
        scan_id=_NAME,
        scan_name=_NAME,
        scanner=evaluations[0].scanner,
        benchmark=benchmark,
        tailoring=evaluations[0].tailoring,
        profile=", ".join(sorted({evaluation.profile for evaluation in evaluations} - {""})),
        node_count=sum(1 for record, _ in records if record.node_type is not NodeType.CLUSTER),
        summary=summary,
        scan_start_time=now,
        scan_end_time=now,
        exceptions=[each for record, _ in records for each in exceptions(record)] if exceptions else [],
        origin=Origin(cluster_owner=DEFAULT_CLUSTER_OWNER if command == "check cluster" else ""),
        result=verdict(summary, unanswered=len(left_out(evaluations[0].scanner, benchmark, checked))),
    )
    builder = ReportBuilder(run, only_node=only_node, namespace=namespace)
    for record, text in records:
        builder.add(record, text)
    report = _with_excused(builder.finish()) if exceptions else builder.finish()
    shown = {name: each for name, each in by_node.items() if report.only_node in ("", name)}
    notes = [(check, f"{name}: {note}") for name, each in shown.items() for check, note in each.notes.items()]
    for entry in report.entries if notes else ():
        entry.note = "\n".join(filter(None, [entry.note, *(note for check, note in notes if check == entry.id)]))
    remarks = [
        *dict.fromkeys(remark for each in shown.values() for remark in each.remarks),
        *(note for _, note in notes),
    ]
    return replace(report, converted=True, command=command, remarks=remarks, source=evaluations[0].source)


def _with_excused(report: Report) -> Report:
    """What the completion of a run records of its exceptions."""
    uses = Counter(each.name for entry in report.entries for each in entry.exceptions)
    excused = sum(node.outcome.excused for node in report.nodes)
    result = verdict(report.summary, excused=excused, unanswered=sum(not each.exception for each in report.left_out))
    applied = [each.model_copy(update={"excused": uses[each.name]}) for each in report.run.exceptions]
    run = report.run.model_copy(update={"result": result, "excused": excused, "exceptions": applied})
    return replace(report, run=run, verdict=result)
