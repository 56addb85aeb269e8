"""A plan of action and milestones as CSV: one row for each finding on each node or object."""

from collections.abc import Iterator
from itertools import chain, islice

from compliance_operator.core.report.action_plan import Action, actions
from compliance_operator.core.report.departures import departed_ids
from compliance_operator.core.report.formats.csv import AGE_COLUMNS, age_cells, csv_lines
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import approval_in_words
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.text.words import timestamp

_COLUMNS = (
    *("id", "description", "severity", "state", "owner", "nodeName", "kind", "namespace", "name"),
    *AGE_COLUMNS,
    *("exception", "exceptionOwner", "exceptionApproval", "exceptionExpires", "exceptionReason"),
    *("found", "remediation", "controls", "ccis", "clusterName", "benchmark", "scanID", "result", "caveats"),
)


def render(report: Report) -> Iterator[str]:
    run, caveats = report.run, " ".join([*report.caveats[:5], *departed_ids(report.run)])
    source = run.origin.cluster_name, run.benchmark, "" if report.converted else run.scan_id, report.verdict, caveats
    planned = actions(report)
    # With no row, the verdict and the caveats would have no place.
    first = [_cells(action) for action in islice(planned, 1)] or [
        ("", "No findings", *[""] * (len(_COLUMNS) - 2 - len(source)))
    ]
    rows = ((*cells, *source) for cells in chain(first, map(_cells, planned)))
    yield csv_lines([_COLUMNS])
    while some := csv_lines(islice(rows, 500)):
        yield some


def _cells(action: Action) -> tuple[str, ...]:
    rule, named = action.rule, action.named
    return (
        *(rule.id, rule.description, action.severity or "", action.state, action.owner, action.node),
        *((named.kind, named.namespace, named.name) if named else ("",) * 3),
        *age_cells(action.age),
        *(_terms(action.exception) if action.exception else ("",) * 5),
        *(action.found, action.remediation, " ".join(rule.controls), " ".join(rule.ccis)),
    )


def _terms(exception: AppliedException) -> tuple[str, ...]:
    approval = approval_in_words(exception.approval) if exception.approval else ""
    return exception.name, exception.owner, approval, timestamp(exception.expires), exception.reason
