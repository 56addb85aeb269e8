"""One row for each check on each node or object, safe to open in a spreadsheet."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from unicodedata import normalize

from compliance_operator.core.knowledge.frameworks import MODEL_LABELLED
from compliance_operator.core.report.by_subject import by_control
from compliance_operator.core.report.departures import departed_ids
from compliance_operator.core.report.model import NodeReport, Report
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.core.results.outcomes import Offender, Standing
from compliance_operator.core.text.printable import printable
from compliance_operator.core.text.words import timestamp

_FORMULA = ("=", "+", "-", "@")  # in full width too, for East Asian spreadsheets
AGE_COLUMNS = ("firstSeen", "ageDays", "atLeast", "due")
_PLACE_COLUMNS = ("file", "line", "group")
_COLUMNS = (
    *("nodeName", "nodeType", "id", "status", "severity", "standing", "description"),
    *("actualValue", "expectedValue", "reason", "remediation", "exception", "exceptionExpires"),
    *("benchmark", "scanID", "result"),
    *("kind", "namespace", "name", "controls", "ccis", "clusterName", "caveats"),
    *("requestedBy", "approvedBy", *AGE_COLUMNS, "overdue", "owner"),
)


def render(report: Report) -> Iterator[str]:
    run = (report.run.benchmark, "" if report.converted else report.run.scan_id, report.verdict)
    remarks = (
        report.run.origin.cluster_name,
        " ".join([*report.problems, *report.caveats[:5], *departed_ids(report.run)]),
    )

    requirements = _requirements(report) if report.framework else {}

    def rows(node: NodeReport) -> Iterator[Iterable[str]]:
        for entry, evidence, named in node.rows():
            check = (entry.id, entry.status, entry.severity, entry.standing, entry.rule.description)
            exception = (entry.exception.name, timestamp(entry.exception.expires)) if entry.exception else ("", "")
            subject = (named.kind, named.namespace, named.name) if named else ("", "", "")
            catalogues = " ".join(entry.rule.controls), " ".join(entry.rule.ccis)
            values = evidence.actual, evidence.expected, evidence.reason, evidence.remediation
            asked_for = ["; ".join(requirements.get(entry.id, ()))] if report.framework else []
            approval = entry.exception.approval if entry.exception else None
            people = (approval.requested_by, approval.approved_by) if approval else ("", "")
            cells = (node.name, node.type, *check, *values, *exception, *run, *subject, *catalogues, *remarks)
            age = report.age(entry, node.name, Offender(named, entry.standing, entry.exception) if named else None)
            dates = *age_cells(age), str(age.is_overdue).lower() if age and age.is_tracked else ""
            owner = "" if entry.standing is Standing.PASSED else report.owner_of(named)
            yield (*cells, *people, *dates, owner, *asked_for, *(_place(named) if report.manifests else ()))

    more = *["requirements"] * bool(report.framework), *(_PLACE_COLUMNS if report.manifests else ())
    yield csv_lines([(*_COLUMNS, *more)])
    for node in report.nodes:
        remaining = rows(node)
        while some := csv_lines(islice(remaining, 500)):
            yield some


def _place(named: NamedObject | None) -> tuple[str, str, str]:
    return (named.file, str(named.line or ""), named.group) if isinstance(named, ManifestObject) else ("", "", "")


@lru_cache(maxsize=1024)
def age_cells(age: Age | None) -> tuple[str, ...]:
    if not age:
        return ("",) * len(AGE_COLUMNS)
    return timestamp(age.first_seen), str(age.days), str(age.at_least).lower(), timestamp(age.due) if age.due else ""


def _requirements(report: Report) -> dict[str, list[str]]:
    """By check."""
    found = defaultdict(list)
    for control in by_control(report):
        for entry in (entry for entries in control.checks.values() for entry in entries):
            label = f" ({MODEL_LABELLED})" * (control.mapped_by.get(entry.id) == MODEL_LABELLED)
            found[entry.id].append(control.name + label)
    return found


def csv_lines(rows: Iterable[Iterable[str]]) -> str:
    buffer = io.StringIO()
    # Quoted throughout, so that a spreadsheet that splits on semicolons finds no new cell inside a value.
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return buffer.getvalue()


@lru_cache(maxsize=1024)
def _cell(text: str) -> str:
    text = printable(text)
    return f"'{text}" if text.startswith("\t") or normalize("NFKC", text).lstrip().startswith(_FORMULA) else text
