"""The few objects and settings whose fix closes the most open findings, the worst severity first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import NamedTuple

from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.findings import Finding
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.core.results.outcomes import Entry, Standing
from compliance_operator.core.text.words import natural_order

MOST_FIXES = 5
_RIGHTS_IN_ONE_NAMESPACE = ("Role", "RoleBinding")


class Fix(NamedTuple):
    """Of an object, or of a setting on nodes. With neither, the scanner told no more than the check."""

    closes: dict[Entry, int]  # each check's findings
    named: NamedObject | None = None
    setting: str = ""
    nodes: Sequence[str] = ()

    @property
    def by_severity(self) -> dict[Severity, int]:
        counts = dict.fromkeys(Severity, 0)
        for entry, count in self.closes.items():
            counts[entry.severity] += count
        return counts

    @property
    def checks(self) -> list[Entry]:
        """Each ID once, the most pressing first."""
        first: dict[str, Entry] = {}
        for entry in self.closes:
            first.setdefault(entry.id, entry)
        return list(first.values())

    @property
    def is_confined(self) -> bool:
        return self.named is not None and self.named.kind in _RIGHTS_IN_ONE_NAMESPACE

    @property
    def subject(self) -> str:
        return str(self.named or self.setting or self.checks[0].rule.description or self.checks[0].id)


def fix_first(report: Report) -> list[Fix]:
    entries = report.having(Standing.OPEN)
    return nsmallest(MOST_FIXES, (fix for of in (_of_objects, _of_nodes) for fix in of(entries)), key=_rank)


def _rank(fix: Fix) -> tuple[object, ...]:
    """A right within one namespace is half a step below its severity: under the rest of it, and above the next."""
    steps = (step for count in fix.by_severity.values() for step in ((0, -count) if fix.is_confined else (-count, 0)))
    return *steps, not fix.named, natural_order(next(iter(fix.closes)).id), fix.subject


def _of_objects(entries: Sequence[Entry]) -> Iterator[Fix]:
    found: dict[tuple[str, ...], tuple[NamedObject, list[Entry]]] = {}
    for entry in entries:
        for named, standing, _ in entry.objects:
            if standing is Standing.OPEN:
                key = (*named.key, named.file) if isinstance(named, ManifestObject) else named.key
                found.setdefault(key, (named, []))[1].append(entry)
    return (Fix(Counter(own), named) for named, own in found.values())


def _of_nodes(entries: Sequence[Entry]) -> Iterator[Fix]:
    closes: dict[tuple[str, str], Counter[Entry]] = defaultdict(Counter)
    nodes: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for evidence, names in () if entry.objects else entry.evidence.items():
            setting = _setting(evidence.findings)
            key = setting, "" if setting else entry.id
            closes[key][entry] += len(names)
            nodes[key] |= dict.fromkeys(names)
    return (Fix(own, None, key[0], list(nodes[key])) for key, own in closes.items())


def _setting(findings: Sequence[Finding]) -> str:
    """All that has to change for the check to pass, or nothing if some of that is not known."""
    names: dict[str, list[str]] = defaultdict(list)
    for remedy in (each.remedy for each in findings):
        if not remedy or not (remedy.paths or remedy.setting or remedy.file):
            return ""
        component = remedy.component if remedy.setting and not remedy.paths else ""
        names[component] += remedy.paths or [remedy.setting or remedy.file]
    return "; ".join(f"{component} {', '.join(dict.fromkeys(own))}".strip() for component, own in names.items())
