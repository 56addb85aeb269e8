"""The age of each finding of one run. Its completion and its reports both ask here, so that they agree."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple, Self

from compliance_operator.core.results.ages.clocks import Clocks, Row, oldest
from compliance_operator.core.results.caching import cache_own
from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.deadlines import AllowedDays
from compliance_operator.core.results.outcomes import Entry, Offender, Outcome
from compliance_operator.core.results.records import RunRecord


class Age(NamedTuple):
    first_seen: datetime
    days: int  # when the run ended
    at_least: bool  # it may be older, and then was due earlier
    due: datetime | None  # None for an unscored rule, and if it is not tracked
    is_overdue: bool  # never while it is waived
    is_tracked: bool = True  # if not, the run kept no date for it, and `first_seen` is the run's own


def is_finding(entry: Entry) -> bool:
    """Waived or not."""
    return entry.status in (Status.FAIL, Status.WARN) and not entry.manual


def overdue_from(due: datetime | None, expires: datetime | None) -> datetime | None:
    """`expires` is its waiver's."""
    return due and max(due, expires or due)


def waived_until(finding: Entry | Offender) -> datetime | None:
    return finding.exception.expires if finding.exception else None


def findings_in(outcome: Outcome) -> Iterator[tuple[Entry, Offender | None]]:
    return ((entry, each) for entry in outcome.not_passed if is_finding(entry) for each in entry.objects or (None,))


class RunAges:
    def __init__(
        self,
        clocks: Clocks,
        allowed: AllowedDays | None,
        started: datetime,
        ended: datetime,
        now: datetime | None = None,
    ) -> None:
        """What is overdue is judged at `now`, or else when the run ended."""
        self._clocks, self._allowed, self._ended, self._now = clocks, allowed, ended, max(now or ended, ended)
        self._untracked = Age(started, 0, at_least=True, due=None, is_overdue=False, is_tracked=False)
        self._row_of_node = cache(clocks.row_of)
        self.in_row = cache_own(self._in_row)

    @classmethod
    def of_run(cls, run: RunRecord, now: datetime | None = None) -> Self:
        clocks, allowed = (Clocks.unpacked(run.ages.clocks), run.ages.allowed_days) if run.ages else (Clocks(), None)
        return cls(clocks, allowed, run.scan_start_time, run.scan_end_time or run.scan_start_time, now)

    def of(self, entry: Entry, node_name: str, offender: Offender | None = None) -> Age:
        """The entry is a finding."""
        if offender:
            return self._in_row(self._clocks.row_of(offender.named), entry, waived_until(offender))
        return self.in_row(self._row_of_node(node_name), entry, waived_until(entry))

    def all_of(self, entry: Entry) -> Sequence[Age]:
        """For each of its objects, or else of its nodes."""
        if entry.objects:
            return [self.of(entry, "", offender) for offender in entry.objects]
        return [self.of(entry, node_name) for node_name in entry.nodes]

    def _in_row(self, row: Row, entry: Entry, expires: datetime | None) -> Age:
        if not self._allowed or not (start := oldest(row, self._clocks.rules.get(entry.id, ()))):
            return self._untracked
        first_seen, allowed = datetime.fromtimestamp(start.since, UTC), self._allowed.of(entry.severity)
        due = first_seen + allowed if allowed else None
        is_overdue = (overdue_from(due, expires) or self._now) < self._now
        return Age(first_seen, max(0, (self._ended - first_seen).days), start.at_least, due, is_overdue)
