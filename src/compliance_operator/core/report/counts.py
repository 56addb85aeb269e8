"""The headline counts. A finding is a check on one node or on one object, so one more offender is one more finding."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.outcomes import Entry, Standing


class Counts(NamedTuple):
    open: dict[Severity, int]  # findings
    excused: int  # findings, also those of a check that is open on other objects
    manual: int  # checks that wait for a person, on however many nodes
    attested: int  # manual checks that are excused on some node

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Self:
        by_severity = dict.fromkeys(Severity, 0)
        excused, manual, attested = 0, set(), set()
        for entry in entries:
            if not entry.manual:
                by_severity[entry.severity] += findings_in(entry, Standing.OPEN)
                excused += findings_in(entry, Standing.EXCUSED)
            elif entry.exception:
                attested.add(entry.id)
            else:
                manual.add(entry.id)
        return cls(by_severity, excused, len(manual), len(attested))

    @property
    def open_total(self) -> int:
        return sum(self.open.values())


def findings_in(entry: Entry, standing: Standing) -> int:
    if entry.manual:
        return 0
    if entry.objects:
        return sum(each.standing is standing for each in entry.objects)
    return len(entry.nodes) if entry.standing is standing else 0


def excused_by(entries: Iterable[Entry]) -> Counter[str]:
    """By exception: the findings that it waives, or the checks that it attests."""
    counts: Counter[str] = Counter()
    attested = set()
    for entry in entries:
        if entry.manual:
            attested |= {(each.name, entry.id) for each in entry.exceptions}
        elif entry.objects:
            counts.update(each.exception.name for each in entry.objects if each.exception)
        elif entry.exception:
            counts[entry.exception.name] += len(entry.nodes)
    return counts + Counter(name for name, _ in attested)
