"""Which run speaks for each moment of a period, and where none does.

A run speaks from its start until the next run's. If that one is late, missing or not to be trusted, the run speaks only
until that was due. Runs come the oldest first, with the last before the period and the first after it.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from compliance_operator.core.results.chain import Break, BreakKind, Stub, Walk, id_at, overdue, start_of

# How long a run speaks that has no schedule. It is also when `fleet` calls one stale.
_UNSCHEDULED = timedelta(hours=192)


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime  # the first moment that is not in it
    now: datetime
    stale_after: timedelta | None = None  # no run speaks for longer, whatever its schedule

    def among(self, scan_ids: Sequence[str]) -> Sequence[str]:
        """Of those, in order: the runs in it, the one that speaks for its start, and the one that names its last."""
        first, after = (bisect_left(scan_ids, id_at(moment)) for moment in (self.start, self.end))
        return scan_ids[max(first - 1, 0) : after + 1]


class Cause(StrEnum):
    NO_RUN = "no run"
    BROKEN_CHAIN = "broken chain"
    NOT_KEPT = "runs not kept"


class Stretch(NamedTuple):
    start: datetime
    end: datetime
    scan_id: str = ""
    cause: Cause | None = None  # why no run speaks for it

    @property
    def seconds(self) -> int:
        return int((self.end - self.start).total_seconds())


class Coverage:
    def __init__(self, span: Span, *, evicts: bool = False) -> None:
        """Where runs are evicted, one that is absent leaves a gap, but is no break."""
        self.span, self._evicts = span, evicts
        self.stretches: list[Stretch] = []  # with no gap between them
        self.breaks: list[Break] = []
        self.is_closed = False  # a later run names its last one
        self._walk = Walk()
        # Only the run after it tells how long it speaks, and whether it was replaced.
        self._pending: Stub | None = None
        self._limit, self._cause = span.end, Cause.NO_RUN

    @property
    def gaps(self) -> list[Stretch]:
        return [each for each in self.stretches if each.cause]

    @property
    def uncovered_seconds(self) -> int:
        return sum(each.seconds for each in self.gaps)

    @property
    def run_count(self) -> int:
        return len(self.stretches) - len(self.gaps)

    def pass_over(self, fault: Break) -> None:
        self._walk.pass_over(fault.scan_id)
        self.breaks.append(fault)
        self._doubt_from(start_of(fault.scan_id), Cause.BROKEN_CHAIN)

    def take(self, run: Stub) -> bool:
        """Says whether the run that was taken before it counts."""
        found = self._walk.step(run)
        if found:
            self._note(found, run)
        self.is_closed = bool(run.started >= self.span.end and run.link and not found)
        counts = self._settle(run.started)
        self._pending, self._limit, self._cause = run, self.span.end, Cause.NO_RUN
        return counts

    def finish(self) -> bool:
        """Says whether the last run that was taken counts."""
        last = self._pending
        is_awaited = last and last.due and last.due.start < self.span.end
        if last and is_awaited and self._cause is Cause.NO_RUN and (late := overdue(last, self.span.now)):
            self.breaks.append(late)
            self._cause = Cause.BROKEN_CHAIN
        return self._settle(max(self.span.now, self.span.end))

    def _note(self, found: Break, run: Stub) -> None:
        is_named = found.kind is BreakKind.MISSING and found.scan_id != run.scan_id
        began = start_of(found.scan_id) if is_named else None
        only_one = began if found.runs == 1 else None
        if self._pending and only_one and only_one >= self.span.end:
            self._doubt_from(only_one, Cause.NO_RUN)
        elif began and (self._evicts or (not self._pending and not self.span.start <= began < self.span.end)):
            self._doubt_from(only_one, Cause.NOT_KEPT)
        else:
            self.breaks.append(found)
            self._doubt_from(only_one, Cause.BROKEN_CHAIN)
        if found.kind is BreakKind.REPLACED and self._pending and self._pending.scan_id == found.scan_id:
            self._pending = None

    def _doubt_from(self, moment: datetime | None, cause: Cause) -> None:
        """With no moment, the run before speaks only for its own time."""
        self._cause = self._cause if self._cause is Cause.BROKEN_CHAIN else cause
        if self._pending:
            self._limit = min(self._limit, moment or self._pending.ended)

    def _settle(self, next_start: datetime) -> bool:
        span, counts = self.span, False
        if (run := self._pending) and run.started < span.end:
            until = min(self._limit, run.due.start if run.due and next_start > run.due.deadline else next_start)
            if longest := span.stale_after or (None if run.due else _UNSCHEDULED):
                until = min(until, run.ended + longest)
            if counts := run.started >= span.start or until > span.start:
                self.stretches.append(Stretch(self._reached, max(until, self._reached), run.scan_id))
        if self._reached < (end := min(next_start, span.end)):
            self.stretches.append(Stretch(self._reached, end, cause=self._cause))
        return counts

    @property
    def _reached(self) -> datetime:
        return self.stretches[-1].end if self.stretches else self.span.start
