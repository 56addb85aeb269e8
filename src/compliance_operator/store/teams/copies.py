"""From a run's cluster-wide checks to each namespace's report.

Only what is listed here is copied. A check's own evidence is not, since it may name another namespace's objects.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from compliance_operator.api.namespace_report import NamespaceReportSpec, OwnCheck, OwnCounts, OwnObject
from compliance_operator.core.report.builder import most_pressing_first
from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.fix_first import fix_first
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.shares import Checks, exceptions_in, of_each_namespace, outcome_of
from compliance_operator.core.results.checks import Rule, Severity, Status
from compliance_operator.core.results.drift.new_findings import Memory, Scanned
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Standing
from compliance_operator.core.results.records import CLUSTER, MAX_OBJECT_BYTES, stored_size
from compliance_operator.core.results.tailoring import Tailoring
from compliance_operator.core.results.verdict import Verdict

# It stands in for a fault that names that namespace, so a waiver that accepted it would excuse nothing.
ROLE_ELSEWHERE = "has a role in another namespace"
_MOST_OBJECTS = 4096  # of one check
_BOUND_IN = re.compile(r"has (?:Cluster)?Role .+ in ([-a-z0-9]+)")
_ASK = "A cluster admin's report has the cause."
_UNTOLD = {Status.ERROR: f"It could not be evaluated. {_ASK}", Status.NOT_CHECKED: "A person has to judge it."}
_RUN_ERROR = Failure(reason="RunError", message=f"Nothing is open here, but the run as a whole ended as Error. {_ASK}")
_TOO_MANY = Failure(
    reason="TooManyFindings",
    message="Only some of the objects fit here. The counts of `kubectl get cnr` are whole. "
    "A cluster admin's report has them all.",
)


def copies_of(report: Report, namespaces: Iterable[str]) -> Iterator[tuple[str, NamespaceReportSpec]]:
    """`report` is that of the cluster-wide checks."""
    (cluster,) = report.nodes
    copier = _Copier(report)
    for name, checks in of_each_namespace(cluster, namespaces):
        yield name, copier.copy(name, checks)


class _Copier:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._memory = Memory(report.baseline, report.run)
        of_no_object = outcome_of([(entry, Evidence()) for entry in report.entries if not entry.objects])
        self._new_ids = {
            each.entry.id for each in self._memory.new_on(CLUSTER, Scanned(NodeType.CLUSTER, of_no_object))
        }
        self._briefs = {entry.id: _in_brief(entry.rule) for entry in report.entries}
        # The departures' own words may name other namespaces.
        tailoring = report.run.tailoring
        self._tailoring = tailoring and Tailoring(
            extends=tailoring.extends,
            based_on=tailoring.based_on,
            meanings={key: rule for key, rule in tailoring.meanings.items() if key in self._briefs},
        )

    def copy(self, namespace: str, checks: Checks) -> NamespaceReportSpec:
        report, outcome = self._report, outcome_of(checks)
        entries = sorted(outcome.not_passed, key=most_pressing_first)
        is_unearned = outcome.verdict is Verdict.COMPLIANT and report.run.result is Verdict.ERROR
        spec = NamespaceReportSpec(
            result=Verdict.ERROR if is_unearned else outcome.verdict,
            problem=_RUN_ERROR if is_unearned else None,
            changed=report.ended,
            changed_in=report.run.scan_id,
            benchmark=report.run.benchmark,
            title=report.title,
            tailoring=self._tailoring,
            owner=report.owners.of_namespace(namespace),
            counts=self._counts(entries),
            fix_first=next((fix.subject for fix in fix_first(replace(report, entries=entries))), ""),
            allowed_days=report.run.ages.allowed_days if report.run.ages else None,
            passed=[self._briefs[entry.id] for entry in outcome.passed],
        )
        most = _MOST_OBJECTS
        while True:
            shown = [replace(entry, objects=sorted(entry.objects, key=_is_excused)[:most]) for entry in entries]
            fields: dict[str, Any] = {"checks": list(map(self._check, shown)), "exceptions": exceptions_in(shown)}
            if any(len(entry.objects) > most for entry in entries):
                fields |= {"result": Verdict.ERROR, "problem": _TOO_MANY}
            fitted = spec.model_copy(update=fields)
            if not most or stored_size(fitted.stored()) <= MAX_OBJECT_BYTES:
                return fitted
            most //= 2

    def _counts(self, entries: list[Entry]) -> OwnCounts:
        counts = Counts.of(entries)
        ages = (self._report.age(entry, CLUSTER, each) for entry in entries for each in entry.objects or (None,))
        return OwnCounts(
            high=counts.open[Severity.HIGH],
            medium=counts.open[Severity.MEDIUM],
            low=counts.open[Severity.LOW],
            overdue=sum(age.is_overdue for age in ages if age),
            excused=counts.excused,
            manual=counts.manual,
        )

    def _check(self, entry: Entry) -> OwnCheck:
        return OwnCheck(
            rule=entry.rule,
            status=entry.status,
            severity=entry.severity,
            manual=entry.manual,
            reason=_UNTOLD.get(entry.status, "" if entry.objects else f"It names no object. {_ASK}"),
            note=entry.note,
            objects=[self._object(entry, each) for each in entry.objects],
            **({} if entry.objects else self._tracked(entry, None)),
        )

    def _object(self, entry: Entry, offender: Offender) -> OwnObject:
        named, departure = offender.named, entry.departures.get(offender.named.key)
        return OwnObject(
            kind=named.kind,
            name=named.name,
            namespace=named.namespace,
            detail=named.detail,
            faults=tuple(_discreet(named.faults, named)),
            departs_from=departure.exception.name if departure else "",
            beyond=_discreet(departure.beyond, named) if departure else [],
            **self._tracked(entry, offender),
        )

    def _tracked(self, entry: Entry, offender: Offender | None) -> dict[str, Any]:
        exception, age = (offender or entry).exception, self._report.age(entry, CLUSTER, offender)
        # The date of one that is not tracked is the run's own, and so would change with every run.
        dates = (
            {"first_seen": age.first_seen, "at_least": age.at_least, "due": age.due} if age and age.is_tracked else {}
        )
        return {"exception": exception.name if exception else "", "new": self._is_new(entry, offender), **dates}

    def _is_new(self, entry: Entry, offender: Offender | None) -> bool:
        """A shared binding is not new here for what it has come to give to others."""
        if not offender:
            return entry.id in self._new_ids
        return offender.standing is Standing.OPEN and self._memory.is_new(entry.id, offender.named)


def _discreet(faults: Iterable[str], named: NamedObject) -> list[str]:
    """Another namespace can bind a role to this one's default account."""

    def is_elsewhere(fault: str) -> bool:
        bound = _BOUND_IN.fullmatch(fault)
        return bound is not None and bound[1] != named.namespace

    return [*dict.fromkeys(ROLE_ELSEWHERE if is_elsewhere(each) else each for each in faults)]


def _is_excused(offender: Offender) -> bool:
    return offender.exception is not None


def _in_brief(rule: Rule) -> Rule:
    """etcd holds a copy for every namespace."""
    return Rule(id=rule.id, description=rule.description, severity=rule.severity, controls=rule.controls)
