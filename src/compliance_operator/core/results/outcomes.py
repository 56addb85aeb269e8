"""How each node's checks stand once the exceptions are applied. A run's completion and its reports both ask here."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from compliance_operator.core.results.acceptance import Departure, Departures
from compliance_operator.core.results.checks import SCAN_ERROR_ID, Check, Rule, Severity, Status, Summary, severity_of
from compliance_operator.core.results.exceptions import AppliedException, ExceptionIndex
from compliance_operator.core.results.findings import Finding
from compliance_operator.core.results.objects import NamedObject, ObjectKey
from compliance_operator.core.results.records import NodeRecord, has_result
from compliance_operator.core.results.verdict import Verdict, verdict

_SCAN_ERROR = Rule(id=SCAN_ERROR_ID, description="The scan of this node failed, or cannot be trusted")


class Standing(StrEnum):
    """What a check asks of the reader. In order, the most pressing first."""

    ERROR = "error"
    OPEN = "open"  # it ran, did not pass, and is not excused
    MANUAL = "manual"  # it waits for a person
    EXCUSED = "excused"
    NEUTRAL = "neutral"  # it only informs, or does not apply
    PASSED = "passed"


class Evidence(NamedTuple):
    """What one node showed. The remediation is here too, because scanners put the node's own paths in it."""

    actual: str = ""
    expected: str = ""
    reason: str = ""
    remediation: str = ""  # in English: a step for each of `findings`, then `advice`
    advice: str = ""  # the rule's own text
    findings: tuple[Finding, ...] = ()


class Offender(NamedTuple):
    """An object that a check names, and how it stands."""

    named: NamedObject
    standing: Standing
    exception: AppliedException | None


@dataclass(eq=False, slots=True)
class Entry:
    """One check, with one status and one exception or none, over all nodes where it came out so."""

    rule: Rule
    status: Status
    severity: Severity
    standing: Standing
    manual: bool
    exception: AppliedException | None
    note: str
    nodes: list[str] = field(default_factory=list, repr=False)
    # The commonest first. Empty for a pass.
    evidence: dict[Evidence, list[str]] = field(default_factory=dict, repr=False)
    # Those of `nodes` on which a pass rests on a component's default.
    by_default: list[str] = field(default_factory=list, repr=False)
    # With these, the entry is excused only if they all are, and `exception` is one of theirs.
    objects: Sequence[Offender] = field(default=(), repr=False)
    inconclusive: bool = False
    watched: bool = False
    departures: Mapping[ObjectKey, Departure] = field(default_factory=dict, repr=False)

    @property
    def exceptions(self) -> list[AppliedException]:
        """All that excuse it, or some of its objects."""
        found = (self.exception, *(each.exception for each in self.objects))
        return list({each.name: each for each in found if each}.values())

    def key_of(self, offender: Offender | None) -> str:
        """What stays the same from run to run."""
        return "\n".join((self.id, *offender.named.key)) if offender else self.id

    @property
    def id(self) -> str:
        return self.rule.id

    @property
    def remediation(self) -> str:
        return next(iter(self.evidence)).remediation if self.evidence else self.rule.remediation


@dataclass(frozen=True, eq=False, slots=True)
class Outcome:
    """How a node's checks came out. Like nodes share one, so that work on it is done once."""

    not_passed: Sequence[Entry]
    passed: Sequence[Entry]
    summary: Summary
    excused: int
    verdict: Verdict
    by_default: Sequence[Entry] = ()  # among `passed`

    @property
    def entries(self) -> list[Entry]:
        return [*self.not_passed, *self.passed]

    @property
    def scan_failed(self) -> bool:
        """Then none of its checks can be trusted."""
        return any(entry.id == SCAN_ERROR_ID for entry in self.not_passed)

    def by_id(self) -> dict[str, Entry]:
        """Where a benchmark uses an ID twice, the check that did not pass stands for it."""
        return {entry.id: entry for entry in (*self.passed, *self.not_passed)}


class Outcomes:
    """Those of one run's nodes."""

    def __init__(self, exceptions: Sequence[AppliedException]) -> None:
        self.entries: dict[Hashable, Entry] = {}
        self.lacks_rule_text = False
        self._outcomes: dict[Hashable, Outcome] = {}
        self.exceptions = ExceptionIndex(exceptions)
        self._departures = Departures(exceptions)
        self._passes: dict[Hashable, list[Entry]] = {}

    def of(self, record: NodeRecord, rules: Mapping[str, Rule]) -> Outcome:
        node, index = record.node_name, self.exceptions
        checks = [f"{check.id} {check.status} {check.manual} {check.inconclusive}" for check in record.non_pass_results]
        if any(check.objects for check in record.non_pass_results):
            checks.append(node)
        elif index.singles_out(node):
            applying = (index.exception_for(check, node) for check in record.non_pass_results)
            checks += [each.name if each else "" for each in applying]
        passes = record.rule_set_ref, "\n".join(record.passed_ids)
        key = (passes, "\n".join([*checks, "", *record.passed_by_default]))
        if key not in self._outcomes:
            not_passed = [self._entry(check, record.node_name, rules) for check in record.non_pass_results]
            if passes not in self._passes:
                unnamed = (Check(id=name, status=Status.PASS) for name in record.passed_ids)
                self._passes[passes] = [self._entry(check, "", rules) for check in unnamed]
            passed = self._passes[passes]
            summary = Summary.of(entry.status for entry in (*not_passed, *passed))
            excused = sum(1 for entry in not_passed if entry.exception)
            result = verdict(summary, excused=excused, for_people=has_result(record.node_type, summary))
            by_default = [entry for entry in passed if entry.id in record.passed_by_default]
            self._outcomes[key] = Outcome(not_passed, passed, summary, excused, result, by_default)
        return self._outcomes[key]

    def _entry(self, check: Check, node_name: str, rules: Mapping[str, Rule]) -> Entry:
        rule = _SCAN_ERROR if check.id == SCAN_ERROR_ID else rules.get(check.id)
        self.lacks_rule_text |= rule is None
        exception = self.exceptions.exception_for(check, node_name)
        claims = self.exceptions.claims_on_objects(check, node_name) if check.objects else ()
        judged = [self._departures.judge(check.id, *pair) for pair in zip(check.objects, claims, strict=True)]
        by_object = [own for own, _ in judged]
        if by_object:
            exception = by_object[0] if all(by_object) else None
        severity = severity_of(check.status, rule)
        rule = rule or Rule(id=check.id)
        key: tuple[Hashable, ...] = (
            check.id,
            check.status,
            check.manual,
            severity,
            rule.description,
            exception and exception.name,
        )
        key += (check.inconclusive, (check.objects and node_name) or "")
        if not (entry := self.entries.get(key)):
            standing = Standing.EXCUSED if exception else standing_of(check)
            entry = self.entries[key] = Entry(
                rule, check.status, severity, standing, check.awaits_person, exception, ""
            )
            entry.inconclusive, entry.watched = check.inconclusive, check.watched
            entry.objects = [
                Offender(named, Standing.EXCUSED if own else standing_of(check), own)
                for named, own in zip(check.objects, by_object, strict=True)
            ]
            entry.departures = {
                named.key: departure for named, (_, departure) in zip(check.objects, judged, strict=True) if departure
            }
        elif entry.rule is not rule:
            # Which node came first must not show: a run's report is the same wherever it is read from.
            entry.rule = min(entry.rule, rule, key=Rule.model_dump_json)
        return entry


def standing_of(check: Check) -> Standing:
    if check.status is Status.ERROR:
        return Standing.ERROR
    if check.awaits_person:
        return Standing.MANUAL
    if check.status in (Status.FAIL, Status.WARN):
        return Standing.OPEN
    return Standing.PASSED if check.status is Status.PASS else Standing.NEUTRAL
