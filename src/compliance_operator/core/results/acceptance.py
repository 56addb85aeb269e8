"""What each exception accepts of an object, and whether the object has come to do more.

An exception accepts the faults that its spec lists, or else those that the object had when the exception first
applied. Those are pinned, as digests, in the exception's status. A run stores only how it departs from them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from compliance_operator.core.results.checks import SCAN_ERROR_ID, Check, Status
from compliance_operator.core.results.exceptions import AppliedException, Claim, ExceptionIndex, ExceptionType
from compliance_operator.core.results.faults import (
    DIGEST_LENGTH,
    fault_digests,
    faults_beyond,
    faults_of,
    short_digest,
    subject_digest,
)
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.core.results.records import CLUSTER, NodeRecord

# By the digest of a check and an object, those of its faults. A check's own digest says that its objects are fixed.
Pins = dict[str, frozenset[str]]

# An exception's status must fit in etcd beside its spec. This is about 30,000 objects.
MAX_PIN_BYTES = 800_000


def pins_from(lines: Iterable[str]) -> Pins:
    return {subject: frozenset(faults) for subject, *faults in map(str.split, filter(str.strip, lines))}


def lines_of(pins: Pins) -> list[str]:
    return [" ".join((subject, *sorted(faults))) for subject, faults in pins.items()]


def pins_of(check_id: str, objects: Iterable[NamedObject], *, detail_only: bool) -> Pins:
    """These objects as they are, and no other."""
    subjects = ((subject_digest(check_id, named), named) for named in objects)
    pins = {subject: frozenset(fault_digests(named, subject, detail_only=detail_only)) for subject, named in subjects}
    return {short_digest(check_id.lower()): frozenset(), **pins}


class Departure(NamedTuple):
    """How an object differs from what an exception was made for."""

    exception: AppliedException
    beyond: Sequence[str]  # the faults that it does not accept; none if the object only came later


class Departures:
    """Reads back what `hold` stored."""

    def __init__(self, exceptions: Iterable[AppliedException]) -> None:
        self._exceeded = {each.name: pins_from(each.exceeded) for each in exceptions if each.exceeded}
        self._later = {each.name: frozenset(each.later) for each in exceptions if each.later}

    def judge(
        self, check_id: str, named: NamedObject, claims: Sequence[Claim]
    ) -> tuple[AppliedException | None, Departure | None]:
        """The exception that excuses the object, and what a reader should be told beside that."""
        subject = subject_digest(check_id, named) if claims and (self._exceeded or self._later) else ""
        departure = None
        for exception, _ in claims:
            if (excess := self._exceeded.get(exception.name, {}).get(subject)) is None:
                return exception, Departure(exception, ()) if subject in self._later.get(exception.name, ()) else None
            beyond = [fault for fault in faults_of(named) if short_digest(subject, fault) in excess]
            if not beyond and isinstance(named, ManifestObject):
                return exception, None  # it was another definition of this name that exceeded it
            departure = departure or Departure(exception, beyond)
        return None, departure


def hold(
    exceptions: Sequence[AppliedException], pinned: Mapping[str, Pins], record: NodeRecord, *, detail_only: bool = False
) -> tuple[list[AppliedException], dict[str, Pins]]:
    """The exceptions as they apply to the cluster-wide checks in `record`, and by name what they have now pinned."""
    if any(check.id == SCAN_ERROR_ID for check in record.non_pass_results):
        # Its lists may be short, so what it shows is judged and nothing is pinned.
        whole = record.model_copy(update={"non_pass_results": [c for c in record.non_pass_results if c.objects]})
        return hold(exceptions, pinned, whole, detail_only=detail_only)[0], dict(pinned)
    ledgers = {each.name: _Ledger(pinned.get(each.name, {}), detail_only) for each in exceptions}
    index = ExceptionIndex(exceptions)
    for check in record.non_pass_results:
        for named, claims in zip(check.objects, index.claims_on_objects(check, CLUSTER), strict=True):
            by_exception = defaultdict(list)
            for claim in claims:
                by_exception[claim.exception.name].append(claim)
            for name, own in by_exception.items():
                ledgers[name].take(check, named, own)
    listed = [check for check in record.non_pass_results if check.watched and check.status is Status.NOT_CHECKED]
    found = {*record.passed_ids, *(check.id for check in record.non_pass_results if check.is_finding)}
    seen = {ExceptionType.WAIVER: found, ExceptionType.ATTESTATION: {check.id for check in listed}}
    for each in exceptions:
        if not each.objects and (not each.nodes or CLUSTER in each.nodes):
            ran = {*map(str.lower, each.check_ids)} & {*map(str.lower, seen[each.type])}
            ledgers[each.name].close(each.written_id(check_id).lower() for check_id in ran)
    settled = {name: ledger.settled() for name, ledger in ledgers.items()}
    return [ledgers[each.name].applied(each) for each in exceptions], settled


class _Ledger:
    """One exception's pins, as one run adds to them."""

    def __init__(self, pins: Pins, detail_only: bool) -> None:
        self._pins = dict(pins)
        self._detail_only = detail_only
        self._in_use: Pins = {}  # the pins of this run's checks and objects
        self._room = MAX_PIN_BYTES
        self._exceeded: Pins = {}
        self._later: list[str] = []

    def take(self, check: Check, named: NamedObject, claims: Sequence[Claim]) -> None:
        exception, pattern = claims[0]
        # Pins go by the exception's own ID, so that they hold in every benchmark that it follows its rule to.
        written, in_run = exception.written_id(check.id), subject_digest(check.id, named)
        subject = in_run if written == check.id else subject_digest(written, named)
        is_closed = short_digest(written.lower()) in self._pins
        beyond: Sequence[str]
        if pattern and pattern.accepts:
            accepted = {fault for _, each in claims if each for fault in each.accepts}
            beyond = [fault for fault in faults_of(named) if fault not in accepted]
        elif pattern or check.watched:
            beyond = self._beyond_its_pin(named, subject, may_pin=bool(pattern) or not is_closed)
        else:
            is_later = is_closed and subject not in self._pins
            if exception.type is ExceptionType.WAIVER and (is_later or not self._pin(subject, ())):
                self._later.append(in_run)
            return
        if beyond:
            excess = (short_digest(in_run, fault) for fault in beyond)
            self._exceeded[in_run] = self._exceeded.get(in_run, frozenset()).union(excess)

    def _beyond_its_pin(self, named: NamedObject, subject: str, *, may_pin: bool) -> Sequence[str]:
        now, then = fault_digests(named, subject, detail_only=self._detail_only), self._pins.get(subject)
        if then is None:
            return () if may_pin and self._pin(subject, now) else faults_of(named)
        beyond = faults_beyond(named, subject, then)
        # A pin from release 0.1.0 held the detail's wording. From here on it holds the faults behind that.
        was_wording = not beyond and short_digest(subject, "", named.detail) in then
        self._pin(subject, now if was_wording else then)
        return beyond

    def _pin(self, subject: str, faults: Collection[str]) -> bool:
        size = _size(faults)
        if size > self._room and subject not in self._pins:
            return False
        self._room -= size
        self._in_use[subject] = frozenset(faults)
        return True

    def close(self, check_ids: Iterable[str]) -> None:
        self._in_use |= {short_digest(check_id): frozenset() for check_id in sorted(check_ids)}

    def settled(self) -> Pins:
        """An object that has gone keeps its pin while there is room, since it may come back with more."""
        pins, excess = self._pins | self._in_use, -self._room
        gone = [subject for subject in self._pins if subject not in self._in_use]
        excess += sum(_size(pins[subject]) for subject in gone)
        for subject in gone:
            if excess > 0 and pins[subject]:
                excess -= _size(pins.pop(subject))
        return pins

    def applied(self, exception: AppliedException) -> AppliedException:
        return exception.model_copy(update={"exceeded": lines_of(self._exceeded), "later": self._later})


def _size(faults: Collection[str]) -> int:
    return (DIGEST_LENGTH + 1) * (len(faults) + 1) + 2
