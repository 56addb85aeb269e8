"""The part of a report that is one owner's, or one namespace's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.builder import most_pressing_first
from compliance_operator.core.report.model import Coverage, NodeReport, Report
from compliance_operator.core.results.acceptance import Departure
from compliance_operator.core.results.checks import Status, Summary
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.faults import faults_of
from compliance_operator.core.results.objects import NamedObject, ObjectKey
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Outcome, Standing
from compliance_operator.core.results.owners import Owners, homes_of, share_of
from compliance_operator.core.results.records import CLUSTER, has_result
from compliance_operator.core.results.verdict import Verdict, verdict
from compliance_operator.core.text.words import some_names

Checks = list[tuple[Entry, Evidence]]
_Share = Callable[[NamedObject], NamedObject | None]


def require_owner(report: Report, owner: str) -> str:
    """That owner as the run spells it. Raises CommandError."""
    names = report.owners.names
    if not names:
        raise CommandError(f"run {report.run.scan_id} recorded no owners: scan again")
    alike = [owner] if owner in names else [name for name in names if name.lower() == owner.strip().lower()]
    if len(alike) == 1:
        return alike[0]
    known = f"run {report.run.scan_id} has no owner {owner!r}; it has {some_names(names, 20)}"
    raise CommandError(". ".join([known, *report.problems]))


def of_owner(report: Report, owner: str, owners: Owners) -> Report:
    """Two runs are compared by the same `owners`, or a namespace that changed hands would seem to have been fixed."""
    is_team = owner != owners.of_cluster
    nodes = [
        with_checks(node, _owners_checks(node.outcome, node.evidence, owner, owners))
        if node.type is NodeType.CLUSTER
        else node
        for node in report.nodes
        if node.type is NodeType.CLUSTER or not is_team
    ]
    entries = sorted(dict.fromkeys(entry for node in nodes for entry in node.outcome.entries), key=most_pressing_first)
    part = replace(
        report,
        owner=owner,
        verdict=_verdict(report, nodes),
        summary=sum((node.outcome.summary for node in nodes), Summary.of()),
        nodes=nodes,
        entries=entries,
    )
    if not is_team:
        return part
    run = report.run.model_copy(update={"exceptions": exceptions_in(entries)})
    return replace(part, run=run, only_node=CLUSTER, coverage=Coverage(0, 0, 0, 0, 0), left_out=())


def outcomes_of_owner(by_node: Mapping[str, Outcome], owner: str, owners: Owners) -> dict[str, Outcome]:
    """As `of_owner`, for the outcomes that stand in for a run's errors."""
    own = dict(by_node) if owner == owners.of_cluster else {}
    if whole := by_node.get(CLUSTER):
        own[CLUSTER] = outcome_of(_owners_checks(whole, [Evidence()] * len(whole.not_passed), owner, owners))
    return own


def of_each_namespace(cluster: NodeReport, namespaces: Iterable[str]) -> Iterator[tuple[str, Checks]]:
    """The cluster-wide checks as they stand for each, at a cost that does not grow with the other namespaces."""
    by_home: dict[Entry, dict[str, list[Offender]]] = defaultdict(lambda: defaultdict(list))
    for entry in cluster.outcome.not_passed:
        for offender in entry.objects:
            for home in homes_of(offender.named):
                by_home[entry][home].append(offender)
    checks = cluster.checks()
    for name in namespaces:
        share = partial(share_of, namespaces=[name])
        own = (_for_a_team(entry, evidence, by_home[entry].get(name, ()), share) for entry, evidence in checks)
        yield name, [check for check in own if check]


def outcome_of(checks: Checks) -> Outcome:
    not_passed = [entry for entry, _ in checks if entry.status is not Status.PASS]
    passed = [entry for entry, _ in checks if entry.status is Status.PASS]
    summary, excused = Summary.of(entry.status for entry, _ in checks), sum(bool(e.exception) for e in not_passed)
    result = verdict(summary, excused=excused, for_people=has_result(NodeType.CLUSTER, summary))
    return Outcome(not_passed, passed, summary, excused, result)


def exceptions_in(entries: Iterable[Entry]) -> list[AppliedException]:
    """Those that bear on these checks, with nothing of the other objects that they are about."""
    found: dict[str, tuple[AppliedException, list[NamedObject]]] = {}
    for entry in entries:
        for exception in (*entry.exceptions, *(each.exception for each in entry.departures.values())):
            found.setdefault(exception.name, (exception, []))[1].extend(each.named for each in entry.objects)
    return [_about(*found[name]) for name in sorted(found)]


def _about(exception: AppliedException, objects: Sequence[NamedObject]) -> AppliedException:
    places = {named.namespace for named in objects}
    near = (each for each in exception.objects if each.namespace in places or "*" in each.namespace)
    patterns = [each.model_copy(update={"accepts": []}) for each in near if any(map(each.matches, objects))]
    return exception.model_copy(update={"objects": patterns, "exceeded": [], "later": [], "excused": 0})


def with_checks(node: NodeReport, checks: Checks) -> NodeReport:
    evidence = tuple(evidence for entry, evidence in checks if entry.status is not Status.PASS)
    return replace(node, outcome=outcome_of(checks), evidence=evidence)


def _owners_checks(whole: Outcome, evidence: Sequence[Evidence], owner: str, owners: Owners) -> Checks:
    checks = [*zip(whole.not_passed, evidence, strict=True), *((entry, Evidence()) for entry in whole.passed)]
    if owner == owners.of_cluster:

        def share(named: NamedObject) -> NamedObject | None:
            return named if owners.of(named) == owner else None

        own = (_narrowed(*check, check[0].objects, share) if check[0].objects else check for check in checks)
    else:
        namespaces = {name for name, its_owner in owners.by_namespace.items() if its_owner == owner}
        own = (_for_a_team(*check, check[0].objects, partial(share_of, namespaces=namespaces)) for check in checks)
    return [check for check in own if check]


def _for_a_team(
    entry: Entry, evidence: Evidence, offenders: Iterable[Offender], share: _Share
) -> tuple[Entry, Evidence] | None:
    if entry.objects:
        return _narrowed(entry, evidence, offenders, share)
    # What could not be told, or names no object at all, may be this team's as well as any other's.
    may_be_own = evidence.reason if entry.manual else entry.standing is not Standing.NEUTRAL
    seen = {evidence: [CLUSTER]} if entry.evidence else {}
    return (replace(entry, nodes=[CLUSTER], evidence=seen), evidence) if may_be_own else None


def _narrowed(
    entry: Entry, evidence: Evidence, offenders: Iterable[Offender], share: _Share
) -> tuple[Entry, Evidence] | None:
    """A check that only others fail is passed here."""
    own = [each._replace(named=named) for each in offenders if (named := share(each.named))]
    if own or entry.status is Status.ERROR:
        worst = next((each for each in own if not each.exception), own[0] if own else entry)
        departures = _departures(entry, own)
        narrowed = replace(
            entry, objects=own, standing=worst.standing, exception=worst.exception, departures=departures
        )
        return narrowed, evidence
    if entry.manual:
        return None
    return Entry(entry.rule, Status.PASS, entry.severity, Standing.PASSED, False, None, "", [CLUSTER]), Evidence()


def _departures(entry: Entry, own: Iterable[Offender]) -> dict[ObjectKey, Departure]:
    """What a shared binding has come to give to others is not told."""
    found = {}
    for named, _, _ in own:
        if departure := entry.departures.get(named.key):
            beyond = [fault for fault in departure.beyond if fault in faults_of(named)]
            if beyond or not departure.beyond:
                found[named.key] = departure._replace(beyond=beyond)
    return found


def _verdict(report: Report, nodes: Sequence[NodeReport]) -> Verdict:
    """No part of a run that is not to be relied on is Compliant."""
    verdicts = {node.outcome.verdict for node in nodes}
    has_nodes = any(node.type is not NodeType.CLUSTER for node in nodes)
    if not nodes or Verdict.ERROR in verdicts or report.seal_is_broken or report.incomplete:
        return Verdict.ERROR
    if has_nodes and report.verdict is Verdict.ERROR:
        return Verdict.ERROR
    if Verdict.NON_COMPLIANT in verdicts or any(not entry.exception for entry in report.left_out):
        return Verdict.NON_COMPLIANT
    is_unearned = report.verdict is Verdict.ERROR or (has_nodes and report.run.missed_nodes)
    return Verdict.ERROR if is_unearned else Verdict.COMPLIANT
