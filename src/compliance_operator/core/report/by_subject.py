"""A report's checks, regrouped for those who do not read it check by check: a team, and an auditor."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from compliance_operator.core.knowledge.frameworks import NIST, Requirement, framework, rules_behind
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import SCAN_ERROR_ID
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.outcomes import Entry, Offender, Standing
from compliance_operator.core.text.words import natural_order

NEVER_MET = "These checks are only a part of the evidence for a requirement. Passing them does not meet it."
_WORST_FIRST = (Standing.ERROR, Standing.OPEN, Standing.MANUAL, Standing.EXCUSED, Standing.PASSED)


class Subject(NamedTuple):
    """One object, with each check that names it."""

    kind: str
    name: str
    findings: list[tuple[Entry, Offender]]


class Namespace(NamedTuple):
    name: str  # empty for the objects that are in none
    subjects: Sequence[Subject]
    counts: Counter[Standing]


def by_namespace(report: Report) -> list[Namespace]:
    """The one with the most open findings first, and last the objects that are in none."""
    found: dict[str, dict[tuple[str, str, str], Subject]] = defaultdict(dict)
    for entry in sorted(report.entries, key=lambda entry: natural_order(entry.id)):
        for offender in () if entry.manual else entry.objects:
            named = offender.named
            # Two overlays can define one name.
            key = named.kind, named.name, named.place if isinstance(named, ManifestObject) else ""
            found[named.home].setdefault(key, Subject(named.kind, named.name, [])).findings.append((entry, offender))
    namespaces = [
        Namespace(
            name,
            [subjects[key] for key in sorted(subjects)],
            Counter(offender.standing for subject in subjects.values() for _, offender in subject.findings),
        )
        for name, subjects in found.items()
    ]
    return sorted(namespaces, key=lambda each: (not each.name, -each.counts[Standing.OPEN], each.name))


class Control(NamedTuple):
    """A requirement of a framework. It has no status: checks are evidence for it, and never the whole of it."""

    name: str
    checks: dict[Standing, list[Entry]]  # each ID once, as it stands at its worst
    topic: Mapping[str, str]  # by language
    mapped_by: Mapping[str, str]  # by check, where that is known


def by_control(report: Report) -> list[Control]:
    """By the report's framework, or else by NIST's controls."""
    checks = _at_their_worst(report)
    if report.framework in ("", NIST):
        names = sorted({name for entry in checks for name in entry.rule.controls}, key=natural_order)
        return [
            Control(name, _grouped(checks, [e for e in checks if name in e.rule.controls]), {}, {}) for name in names
        ]
    rules = {entry: rules_behind(report.run.edition, entry.id) for entry in checks}

    def control(requirement: Requirement) -> Control:
        sources = {entry: source for entry in checks if (source := requirement.mapped_by(rules[entry]))}
        by_id = {entry.id: source for entry, source in sources.items()}
        return Control(requirement.id, _grouped(checks, sources), requirement.topic, by_id)

    return [control(requirement) for requirement in framework(report.framework).requirements]


def _at_their_worst(report: Report) -> dict[Entry, Standing]:
    untrusted = {node for entry in report.entries if entry.id == SCAN_ERROR_ID for node in entry.nodes}

    def standing_of(entry: Entry) -> Standing:
        """A pass in a scan that went wrong shows nothing."""
        return Standing.ERROR if entry.standing is Standing.PASSED and untrusted >= {*entry.nodes} else entry.standing

    entries = (entry for entry in (*report.entries, *report.left_out) if entry.standing in _WORST_FIRST)
    worst: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (_WORST_FIRST.index(standing_of(entry)), natural_order(entry.id))):
        worst.setdefault(entry.id, entry)
    return {entry: standing_of(entry) for entry in worst.values()}


def _grouped(standings: Mapping[Entry, Standing], entries: Iterable[Entry]) -> dict[Standing, list[Entry]]:
    return {standing: list(group) for standing, group in groupby(entries, standings.__getitem__)}
