"""Which exception applies to a check.

An exception is a waiver, which accepts a finding, or an attestation, which answers a manual check. "Excused" is
only the standing of a check or an object to which either kind applies.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import chain
from typing import Annotated, NamedTuple

from compliance_operator.core.model import Field, Model, Time, field_validator
from compliance_operator.core.results.checks import Check
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.objects import NamedObject, ObjectKey

_Name = Annotated[str, Field(min_length=1, max_length=253)]


class ExceptionType(StrEnum):
    WAIVER = "Waiver"
    ATTESTATION = "Attestation"


class ObjectPattern(Model):
    """In each field, * matches any text."""

    kind: str = Field(min_length=1, max_length=512, description="Such as Deployment, as the report gives it.")
    namespace: str = Field("", max_length=253, description="Left out for an object that is in none.")
    name: str = Field(min_length=1, max_length=512, description="The object's name.")
    accepts: list[Annotated[str, Field(max_length=512)]] = Field(
        [], description="What it may do, as `waive` lists that. If empty, what it did when the exception first applied."
    )

    def __str__(self) -> str:
        return str(NamedObject(self.kind, self.name, self.namespace))

    def matches(self, named: NamedObject) -> bool:
        pairs = (self.name, named.name), (self.namespace, named.namespace), (self.kind.lower(), named.kind.lower())
        return all(_fits(*pair) for pair in pairs)


def _fits(pattern: str, text: str) -> bool:
    first, *rest = pattern.split("*")
    if not rest or not text.startswith(first):
        return pattern == text
    position = len(first)
    for piece in rest[:-1]:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text[position:].endswith(rest[-1])


class Approval(Model):
    """Users' names, as the API server knew them."""

    request: str = Field(description="The ComplianceExceptionRequest, as NAMESPACE/NAME.")
    requested_by: str = Field(description="The user who asked.")
    approved_by: str = Field(description="The user who approved.")


class ExceptionTerms(Model):
    """What is excused, why, by whom and until when."""

    type: ExceptionType = Field(
        description="A Waiver accepts a check that ran and did not pass. An Attestation answers a manual check."
    )
    scanner: ScannerName | None = Field(None, description="The scanner whose checks are meant. Any, if left out.")
    benchmark: _Name = Field(description="The benchmark, as results name it. IDs differ between benchmarks.")
    check_ids: list[_Name] = Field(alias="checkIDs", min_length=1, max_length=200, description="The checks.")
    nodes: list[_Name] = Field([], max_length=200, description="The nodes. Every node if empty.")
    objects: list[ObjectPattern] = Field(
        [], max_length=500, description="The objects. The whole check, with any that come later, if empty."
    )
    reason: str = Field(max_length=2000, pattern=r"\S", description="Why this is acceptable, for the auditor.")
    owner: str = Field(max_length=253, pattern=r"\S", description="Who answers for it.")
    expires: Time = Field(description="Runs that end at or after this time, such as 2027-06-30T00:00:00Z, ignore it.")
    approval: Approval | None = Field(None, description="Set by the operator alone, if it came of a request.")

    @field_validator("expires")
    @classmethod
    def _within_the_calendar(cls, moment: datetime) -> datetime:
        """West of Greenwich, the end of 9999 is a time that cannot be written in UTC."""
        return min(moment, datetime.max.replace(tzinfo=UTC, microsecond=0))

    def in_force(self, scanner: ScannerName, benchmark: str, now: datetime) -> bool:
        return self.scanner in (None, scanner) and self.benchmark.lower() == benchmark.lower() and now < self.expires

    def outlasts(self, max_days: int, now: datetime) -> bool:
        """0 is no cap."""
        return max_days > 0 and self.expires > now + timedelta(days=max_days)

    def is_about(self, check: Check, node_name: str) -> bool:
        fits = self.type is kind_that_fits(check) and check.id.lower() in map(str.lower, self.check_ids)
        return fits and (not self.nodes or node_name in self.nodes)


class WrittenFor(Model):
    benchmark: str = Field(description="The benchmark that the exception names.")
    check_ids: list[str] = Field(alias="checkIDs", description="Its own ID for each of the run's checks, in order.")


class AppliedException(ExceptionTerms):
    """An exception as it stood when a run ended, so that later edits never change that run's report."""

    name: str = Field(description="The ComplianceException's name.")
    excused: int = Field(0, description="How many checks it excused, whole or in part, over all nodes.")
    exceeded: list[str] = Field(
        [], description="Objects that do more than it accepts, and are not excused: digests of each, and of its excess."
    )
    later: list[str] = Field([], description="Under a waiver of a whole check: digests of the objects that came later.")
    written_for: WrittenFor | None = Field(None, description="Set if it followed its rules here from other IDs.")

    def written_id(self, check_id: str) -> str:
        """The ID that its spec gives one of the run's checks."""
        pairs = zip(self.check_ids, self.written_for.check_ids, strict=True) if self.written_for else ()
        return next((written for own, written in pairs if own.lower() == check_id.lower()), check_id)


def kind_that_fits(check: Check) -> ExceptionType | None:
    """Nothing excuses a check that did not run, and an attestation never excuses one that did."""
    if check.inconclusive:
        return None
    if check.is_finding:
        return ExceptionType.WAIVER
    return ExceptionType.ATTESTATION if check.awaits_person else None


class Claim(NamedTuple):
    """An exception that is about an object. It excuses it, unless the object has exceeded it."""

    exception: AppliedException
    pattern: ObjectPattern | None  # None for one of the whole check


class ExceptionIndex:
    """Finds the first exception that excuses a check, at a cost that does not grow with those that are about others."""

    def __init__(self, exceptions: Iterable[AppliedException]) -> None:
        self._all = list(exceptions)
        # Each holds places in that list.
        self._on_every_node: dict[tuple[ExceptionType | None, str], int] = {}
        self._by_node: dict[str, list[tuple[int, frozenset[str]]]] = defaultdict(list)
        self._by_check: dict[str, list[AppliedException]] = defaultdict(list)
        for place, exception in enumerate(self._all):
            check_ids = frozenset(map(str.lower, exception.check_ids))
            for check_id in check_ids:
                self._by_check[check_id].append(exception)
            if exception.objects:
                continue
            if exception.nodes:
                for node in exception.nodes:
                    self._by_node[node].append((place, check_ids))
            else:
                for check_id in check_ids:
                    self._on_every_node.setdefault((exception.type, check_id), place)

    def singles_out(self, node_name: str) -> bool:
        return node_name in self._by_node

    def exception_for(self, check: Check, node_name: str) -> AppliedException | None:
        """Of a check that names no objects."""
        kind, check_id = kind_that_fits(check), check.id.lower()
        first = self._on_every_node.get((kind, check_id), len(self._all))
        for place, check_ids in self._by_node.get(node_name, ()):
            if check_id in check_ids and self._all[place].type is kind:
                first = min(first, place)
                break
        return self._all[first] if first < len(self._all) else None

    def claims_on_objects(self, check: Check, node_name: str) -> Iterator[list[Claim]]:
        """For each of the check's objects, the exceptions that are about it, the narrowest first."""
        exact: dict[ObjectKey, list[Claim]] = defaultdict(list)
        loose: dict[str, list[tuple[ObjectPattern, Claim]]] = defaultdict(list)
        whole = []
        for exception in self._by_check.get(check.id.lower(), ()):
            if not exception.is_about(check, node_name):
                continue
            whole += [] if exception.objects else [Claim(exception, None)]
            for pattern in exception.objects:
                claim = Claim(exception, pattern)
                if "*" in f"{pattern.kind}{pattern.namespace}{pattern.name}":
                    loose["*" if "*" in pattern.namespace else pattern.namespace].append((pattern, claim))
                else:
                    exact[pattern.namespace, pattern.kind.lower(), pattern.name].append(claim)
        for named in check.objects:
            candidates = chain(loose.get(named.namespace, ()), loose.get("*", ()))
            by_pattern = (claim for pattern, claim in candidates if pattern.matches(named))
            yield [*exact.get((named.namespace, named.kind.lower(), named.name), ()), *by_pattern, *whole]
