"""What changed, as rows to read: an object that came or went is one row, however many checks it fails."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from compliance_operator.core.results.drift.changes import Change, ChangeKind, Drift
from compliance_operator.core.results.outcomes import Entry


class Sentence(StrEnum):
    IS_NEW = "Did not fail in the run before."
    DOES_MORE = "Does more than before."
    DOES_OTHER = "Still fails, but not as before."
    IS_GONE = "No longer fails, or is gone."


class Cause(NamedTuple):
    pattern: str  # can be translated
    values: tuple[tuple[str, str], ...] = ()

    @property
    def fields(self) -> Mapping[str, str]:
        return dict(self.values)


class ChangeRow(NamedTuple):
    kind: ChangeKind
    checks: Sequence[Entry]
    where: Sequence[str]  # nodes or objects
    cause: Cause | None
    statuses: tuple[Entry | None, Entry | None] | None = None  # before and after, where they differ


def change_rows(drift: Drift, changes: Sequence[Change]) -> list[ChangeRow]:
    checks_by_object: dict[tuple[ChangeKind, Cause, str], list[Entry]] = defaultdict(list)
    for change in changes:
        for cause, name in _causes_by_object(drift, change):
            checks_by_object[change.kind, cause, name].append(change.latest)
    alike = defaultdict(list)
    for (kind, cause, name), checks in checks_by_object.items():
        alike[kind, cause, tuple(checks)].append(name)
    rows = [ChangeRow(kind, checks, names, cause) for (kind, cause, checks), names in alike.items()]
    rows += [_of_nodes(drift, change) for change in changes if not change.objects]
    return sorted(rows, key=lambda row: list(ChangeKind).index(row.kind))


def _exception_behind(drift: Drift, change: Change) -> Cause | None:
    cause = drift.cause(change)
    return Cause(cause[0], tuple(cause[1].items())) if cause else None


def _of_nodes(drift: Drift, change: Change) -> ChangeRow:
    before, after = change.before, change.after
    statuses = None if before and after and before.status is after.status else (before, after)
    return ChangeRow(change.kind, [change.latest], change.nodes, _exception_behind(drift, change), statuses)


def _causes_by_object(drift: Drift, change: Change) -> Iterator[tuple[Cause, str]]:
    """The check's own status says nothing here: it fails as long as any object does."""
    if not change.objects:
        return
    earlier = {each.named.key for each in change.before.objects} if change.before else set()
    behind = _exception_behind(drift, change)
    if_there_before = {
        ChangeKind.NEW: Sentence.DOES_MORE,
        ChangeKind.CHANGED: Sentence.DOES_OTHER,
        ChangeKind.FIXED: Sentence.IS_GONE,
    }
    for named, _, _ in change.objects:
        yield behind or Cause(if_there_before[change.kind] if named.key in earlier else Sentence.IS_NEW), str(named)
