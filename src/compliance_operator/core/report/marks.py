"""What the page's filter can ask of a finding besides its status, such as whether it is new."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from compliance_operator.core.report.model import Report
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.drift.changes import ChangeKind
from compliance_operator.core.results.outcomes import Entry, Offender

NEW = "new"  # nobody has accepted it
RECENT = "recent"  # the run before did not have it
OVERDUE = "overdue"


class Marks:
    def __init__(self, report: Report, numbers: Mapping[Entry, int]) -> None:
        self._report, self._numbers = report, numbers
        self._of_entry: dict[Entry, dict[str, None]] = defaultdict(dict)
        self._bits: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))  # by node, then by mark
        for entry, nodes in report.new_nodes.items():
            self._add(NEW, entry, nodes)
        appeared = [each for each in report.drift.changes if each.kind is ChangeKind.NEW] if report.drift else []
        for change in appeared:
            self._add(RECENT, change.latest, change.nodes)
        self._recent = frozenset(one.latest.key_of(each) for one in appeared for each in one.objects)
        # By identity: working an object's age out again takes a digest of its name.
        pairs = (pair for entry, ages in report.ages.items() for pair in zip(entry.objects, ages, strict=False))
        self._ages = {id(offender): age for offender, age in pairs if not offender.exception}
        for entry in report.overdue:
            late = (node for node, age in zip(entry.nodes, report.ages[entry], strict=False) if age.is_overdue)
            self._add(OVERDUE, entry, entry.nodes if entry.objects else late)

    def _add(self, mark: str, entry: Entry, nodes: Iterable[str]) -> None:
        self._of_entry[entry][mark] = None
        for node in nodes:
            self._bits[node][mark] |= 1 << self._numbers[entry]

    def of_entry(self, entry: Entry) -> str:
        return " ".join(self._of_entry.get(entry, ()))

    def of_object(self, entry: Entry, offender: Offender) -> str:
        age = self.age_of(offender)
        marks = [NEW] if self._report.is_new(entry, offender) else []
        marks += [RECENT] if self._recent and entry.key_of(offender) in self._recent else []
        return " ".join([*marks, OVERDUE] if age and age.is_overdue else marks)

    def age_of(self, offender: Offender) -> Age | None:
        """Only of one that is open."""
        return self._ages.get(id(offender))

    def of_node(self, name: str) -> str:
        """Each mark, with a bit for each entry that has it on this node."""
        return " ".join(f"{mark}:{bits:x}" for mark, bits in self._bits.get(name, {}).items())
