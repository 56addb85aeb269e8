"""Compare two runs, node by node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.drift.changes import Change, ChangeKind, Drift
from compliance_operator.core.results.drift.new_findings import Memory, Open, Scanned, accepted
from compliance_operator.core.results.drift.redefinitions import redefinitions
from compliance_operator.core.results.faults import faults_of
from compliance_operator.core.results.known import Known
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Offender, Outcome, Standing
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.text.words import natural_order


class Compared(Protocol):
    """What a comparison needs of a run's report."""

    @property
    def run(self) -> RunRecord: ...

    @property
    def scanned(self) -> Mapping[str, Scanned]: ...

    @property
    def incomplete(self) -> bool: ...


def compare(
    before: Compared | None, after: Compared, last_good: Mapping[str, Outcome] | None = None, known: Known | None = None
) -> Drift:
    """`last_good` stands in for the nodes that had errors in `before`, or were skipped.

    An open finding is new unless it is `known`, which by default is all that was open before.
    """
    scanned_before = _outcomes(before) if before else {}
    old, new = scanned_before | dict(last_good or {}), _outcomes(after)
    if known is None:
        known = as_baseline(before, last_good, after) if before else Known()
    now = after.run.edition
    then = before.run.edition if before else now
    # A run that failed before any node gave a result may not know its benchmark.
    then = now if then.scanner == now.scanner and not (then.name and now.name) else then
    ids = None if now.has_checks_of(then) else now.ids_from(then)
    both, memory = [name for name in new if name in old], Memory(known, after.run)
    # Like nodes get the same lists, so these and their items are told apart by identity.
    between: dict[object, list[_Difference]] = {}
    found: dict[object, tuple[_Difference, list[str]]] = {}
    for name, node in after.scanned.items():
        earlier = old.get(name)
        opened = memory.new_on(name, node)
        if (key := (earlier, id(opened))) not in between:
            between[key] = list(_changes_of(earlier, node.outcome, opened, ids))
        for one in between[key]:
            found.setdefault(id(one) if one.objects else one, (one, []))[1].append(name)
    changes: list[Change] = []
    newly_excused: list[Change] = []
    for one, nodes in found.values():
        change = Change(one.kind or ChangeKind.CHANGED, one.before, one.after, nodes, one.objects)
        (changes if one.kind else newly_excused).append(change)
    return Drift(
        before=before.run if before else None,
        after=after.run,
        benchmark_changed=ids is not None or then.tailoring != now.tailoring,
        is_comparable=ids != {},
        redefinitions=redefinitions(then, now) if ids or (then.tailoring and now.tailoring) else (),
        changes=sorted(changes, key=lambda one: (list(ChangeKind).index(one.kind), natural_order(one.latest.id))),
        added_nodes=[name for name in new if before and name not in old],
        removed_nodes=[name for name in scanned_before if name not in new],
        uncompared_nodes=[name for name in both if old[name].summary.error or new[name].summary.error],
        incomplete=bool(before and before.incomplete) or after.incomplete,
        newly_excused=newly_excused,
    )


def as_baseline(
    report: Compared, last_good: Mapping[str, Outcome] | None = None, later: Compared | None = None
) -> Known:
    """All that is open in a run. `later` tells the roles of the nodes that only `last_good` has."""
    outcomes = _outcomes(report) | dict(last_good or {})
    nodes = {**(later.scanned if later else {}), **report.scanned}
    return accepted(
        report.run, {name: Scanned(n.type, outcomes[name]) for name, n in nodes.items() if name in outcomes}
    )


def _outcomes(report: Compared) -> dict[str, Outcome]:
    return {name: node.outcome for name, node in report.scanned.items()}


class _Difference(NamedTuple):
    kind: ChangeKind | None  # None for objects that are newly excused
    before: Entry | None
    after: Entry | None
    objects: tuple[Offender, ...] = ()


def _changes_of(
    before: Outcome | None, after: Outcome, new: Sequence[Open], ids: Mapping[str, str] | None
) -> Iterator[_Difference]:
    """Where the earlier run has no result to trust, only what is `new` is listed.

    If the benchmark changed, `ids` gives the later ID of each check that still asks the same.
    """
    then = before.by_id() if before and not before.scan_failed else None
    if then is not None and ids is not None:
        then = {ids[check_id]: entry for check_id, entry in then.items() if check_id in ids}
    now, scan_failed = after.by_id(), after.scan_failed
    opened = frozenset(entry.key_of(offender) for entry, offender in new)
    # A benchmark may use an ID twice.
    now |= {entry.id: entry for entry, _ in new}
    for check_id in (then or {}) | now:
        earlier, later = (then or {}).get(check_id), now.get(check_id)
        if earlier and later and earlier.standing is later.standing is Standing.PASSED:
            continue
        is_comparable = then is not None and not (earlier and earlier.status is Status.ERROR)
        is_comparable &= ids is None or earlier is not None
        trusted = not scan_failed and not (later and later.status is Status.ERROR)
        for difference in _of_check(earlier, later, opened, trusted=trusted):
            if is_comparable or difference.kind is ChangeKind.NEW:
                yield difference


def _of_check(
    earlier: Entry | None, later: Entry | None, opened: frozenset[str], *, trusted: bool
) -> Iterator[_Difference]:
    if later and later.id in opened:
        yield _Difference(ChangeKind.NEW, earlier, later)
    elif any(entry and entry.objects and not entry.manual for entry in (earlier, later)):
        yield from _by_object(earlier, later, opened, trusted=trusted)
    elif not trusted or _state(earlier) == _state(later):
        # A scan that went wrong can show a finding, but never that one is gone.
        return
    elif earlier and later and _was_finding(earlier) and later.status is Status.PASS:
        yield _Difference(ChangeKind.FIXED, earlier, later)
    else:
        yield _Difference(ChangeKind.CHANGED, earlier, later)


def _by_object(
    earlier: Entry | None, later: Entry | None, opened: frozenset[str], *, trusted: bool
) -> Iterator[_Difference]:
    then = {each.named.key: each for each in earlier.objects} if earlier else {}
    groups: dict[tuple[ChangeKind | None, str], list[Offender]] = defaultdict(list)
    for now in later.objects if later else ():
        was = then.pop(now.named.key, None)
        # Those with one cause stand together.
        cause = " ".join(each.exception.name if each and each.exception else "" for each in (was, now))
        if later and later.key_of(now) in opened:
            has_exceeded, is_same = now.named.key in later.departures, was is not None and was.named == now.named
            groups[ChangeKind.NEW, f"{cause} {has_exceeded} {is_same}"].append(now)
        elif now.exception and (not was or _differs(was.named, now.named)):
            groups[None, now.exception.name].append(now)
        elif not was or was.standing is not now.standing or _differs(was.named, now.named):
            groups[ChangeKind.CHANGED, cause].append(now)
    if then and trusted and later:
        # A check that no longer judges anything has not seen them mended.
        is_idle = later.status in (Status.NOT_CHECKED, Status.NOT_APPLICABLE)
        groups[ChangeKind.CHANGED if is_idle else ChangeKind.FIXED, "gone"] = list(then.values())
    return (_Difference(kind, earlier, later, tuple(objects)) for (kind, _), objects in groups.items())


def _differs(then: NamedObject, now: NamedObject) -> bool:
    """The same faults in another order, as after a rollout that moved a container, are no change."""
    return then.detail != now.detail and set(faults_of(then)) != set(faults_of(now))


def _was_finding(entry: Entry) -> bool:
    return entry.status in (Status.FAIL, Status.WARN) and not entry.manual


def _state(entry: Entry | None) -> tuple[Status, Standing] | None:
    return (entry.status, entry.standing) if entry else None
