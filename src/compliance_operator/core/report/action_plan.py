"""A run as a plan of action: each finding with its owner and its dates, and whatever the run could not check."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import evidence_in_words
from compliance_operator.core.results.ages.reading import Age, is_finding
from compliance_operator.core.results.checks import SCAN_ERROR_ID, Rule, Severity
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Standing

_SKIPPED = Rule(id=SCAN_ERROR_ID, description="The node was not scanned")
_UNRELIABLE = Rule(id=SCAN_ERROR_ID, description="The run cannot be relied on, so this plan may lack findings")
_UNANSWERED = "It needs a person, and has no attestation."


class State(StrEnum):
    NOT_CHECKED = "not-checked"
    OVERDUE = "overdue"
    OPEN = "open"
    WAIVED = "waived"


class Action(NamedTuple):
    """On one node or object. With neither, it is about the run."""

    rule: Rule
    state: State
    owner: str
    found: str
    node: str = ""
    named: NamedObject | None = None
    severity: Severity | None = None
    remediation: str = ""
    age: Age | None = None
    exception: AppliedException | None = None


def actions(report: Report) -> Iterator[Action]:
    """What was not checked comes first, so that a short plan is not taken for a good one."""
    owner = report.owner_of(None)
    yield from (Action(_UNRELIABLE, State.NOT_CHECKED, owner, problem) for problem in report.problems)
    for node in () if report.only_node else report.run.missed_nodes:
        yield Action(_SKIPPED, State.NOT_CHECKED, owner, node.reason, node.node_name)
    unanswered = {
        each.id: each.rule for each in (*report.entries, *report.left_out) if each.standing is Standing.MANUAL
    }
    yield from (Action(rule, State.NOT_CHECKED, owner, _UNANSWERED) for rule in unanswered.values())
    for entry in report.entries:
        if entry.standing is Standing.ERROR or is_finding(entry):
            yield from _on_objects(report, entry) if entry.objects and is_finding(entry) else _on_nodes(report, entry)


def _on_nodes(report: Report, entry: Entry) -> Iterator[Action]:
    owner = report.owner_of(None)
    for evidence, nodes in entry.evidence.items():
        found = evidence_in_words(evidence)
        for node in nodes:
            age = report.age(entry, node)
            state = _state(report, age, entry.exception) if is_finding(entry) else State.NOT_CHECKED
            terms = entry.severity, evidence.remediation, age, entry.exception
            yield Action(entry.rule, state, owner, found, node, None, *terms)


def _on_objects(report: Report, entry: Entry) -> Iterator[Action]:
    for offender in entry.objects:
        named, age = offender.named, report.age(entry, offender=offender)
        terms = entry.severity, entry.remediation, age, offender.exception
        state = _state(report, age, offender.exception)
        yield Action(entry.rule, state, report.owner_of(named), named.detail, "", named, *terms)


def _state(report: Report, age: Age | None, exception: AppliedException | None) -> State:
    if exception and not (report.now and exception.expires < report.now):
        return State.WAIVED
    return State.OVERDUE if age and age.is_overdue else State.OPEN
