"""Follow one check's findings from run to run. Those that go alike are one episode, however many nodes have them."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from compliance_operator.core.report.model import Report
from compliance_operator.core.report.period.coverage import Span
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.exceptions import AppliedException, Approval, ExceptionType
from compliance_operator.core.results.outcomes import Entry, Offender, Outcome, Standing
from compliance_operator.core.text.words import natural_order

_EVERY_NODE = "(every node)"  # for a rule that the scanner's content lacks


class Ending(StrEnum):
    """Only the first is a fix."""

    FIXED = "fixed"
    NODE_LEFT = "node left the scan"
    NO_LONGER_CHECKED = "no longer checked"
    BENCHMARK_CHANGED = "benchmark changed"


class Excuse(NamedTuple):
    name: str
    type: ExceptionType
    owner: str
    approval: Approval | None
    reason: str
    expires: datetime


class Phase(NamedTuple):
    start: datetime
    excuse: Excuse | None


class Cover(NamedTuple):
    start: datetime
    end: datetime
    excuse: Excuse


class _Story(NamedTuple):
    first_seen: datetime
    at_least: bool  # it may be older
    due: datetime | None
    was_overdue: bool = False  # by the due date of some run of the period
    phases: tuple[Phase, ...] = ()


class Episode(NamedTuple):
    subjects: Sequence[str]  # nodes, or objects
    manual: bool  # it is no finding, but waits for a person
    first_seen: datetime
    at_least: bool
    due: datetime | None
    was_overdue: bool
    until: datetime  # the start of the run that showed its end, or else the period's end
    ending: Ending | None
    covers: Sequence[Cover]
    ends_excused: bool

    @property
    def seconds(self) -> int:
        return int((self.until - self.first_seen).total_seconds())


class _Subject(NamedTuple):
    node: str
    object: str
    manual: bool


class Sight:
    """One run, as findings are looked up in it."""

    def __init__(self, report: Report, *, is_first: bool) -> None:
        self.report, self.is_first, self.time = report, is_first, report.run.scan_start_time
        self._outcomes = {node.name: node.outcome for node in report.nodes}
        self._skipped = {node.node_name for node in report.run.missed_nodes}
        self._by_id = cache(Outcome.by_id)
        self._excuses: dict[str, Excuse] = {}

    def excuse(self, exception: AppliedException) -> Excuse:
        if exception.name not in self._excuses:
            self._excuses[exception.name] = Excuse(*(getattr(exception, field) for field in Excuse._fields))
        return self._excuses[exception.name]

    def ending(self, check_id: str, subject: _Subject) -> Ending | None:
        """Of a finding that the run does not show. None if the run could not tell."""
        if not (outcome := self._outcomes.get(subject.node)):
            if subject.node in self._skipped or self.report.run.failure or self.report.incomplete:
                return None
            return Ending.NO_LONGER_CHECKED if subject.node.startswith("(") else Ending.NODE_LEFT
        if outcome.scan_failed:
            return None
        entry = self._by_id(outcome).get(check_id)
        if not entry or entry.standing is Standing.NEUTRAL:
            return Ending.NO_LONGER_CHECKED
        if entry.standing is Standing.PASSED:
            return Ending.FIXED
        if entry.standing is Standing.ERROR or entry.manual or entry.inconclusive:
            return None
        if not subject.object:
            return Ending.NO_LONGER_CHECKED  # as a whole, or by a person
        return Ending.FIXED if entry.objects else None


class Findings:
    def __init__(self) -> None:
        self._open: dict[_Subject, _Story] = {}
        self._ended: dict[tuple[_Story, bool, datetime, Ending | None], list[str]] = defaultdict(list)

    def add(self, check_id: str, entries: Iterable[Entry], sight: Sight) -> None:
        before, self._open = self._open, {}
        carried = cache(_carried)
        for subject, entry, offender in _subjects(entries):
            exception = (offender or entry).exception
            age = sight.report.age(entry, subject.node, offender)
            story = before.pop(subject, None) or self._open.get(subject) or _begun(age, sight)
            excuse = sight.excuse(exception) if exception else None
            self._open[subject] = carried(story, age, excuse, sight.time, sight.report.ended)
        for subject, story in before.items():
            if ending := sight.ending(check_id, subject):
                self._end(subject, story, sight.time, ending)
            else:
                self._open[subject] = story

    def end_all(self, time: datetime, ending: Ending | None) -> None:
        for subject, story in self._open.items():
            self._end(subject, story, time, ending)
        self._open = {}

    def episodes(self, span: Span) -> list[Episode]:
        """Call it once, after the last run."""
        self.end_all(span.end, None)
        found = [
            Episode(
                sorted(subjects, key=natural_order),
                manual,
                *story[:3],
                story.was_overdue or _was_late(story, span.start, until),
                until,
                ending,
                list(_covers(story.phases, until)),
                ends_excused=bool((last := story.phases[-1].excuse) and last.expires >= until),
            )
            for (story, manual, until, ending), subjects in self._ended.items()
        ]
        self._ended.clear()
        return sorted(found, key=lambda each: (each.first_seen, each.until, each.subjects[0]))

    def _end(self, subject: _Subject, story: _Story, time: datetime, ending: Ending | None) -> None:
        self._ended[story, subject.manual, time, ending].append(sys.intern(subject.object or subject.node))


def _subjects(entries: Iterable[Entry]) -> Iterator[tuple[_Subject, Entry, Offender | None]]:
    for entry in entries:
        if entry.standing not in (Standing.OPEN, Standing.MANUAL, Standing.EXCUSED):
            continue
        for node in entry.nodes or [_EVERY_NODE]:
            if entry.manual or not entry.objects:
                yield _Subject(node, "", entry.manual), entry, None
            else:
                yield from ((_Subject(node, str(each.named), False), entry, each) for each in entry.objects)


def _begun(age: Age | None, sight: Sight) -> _Story:
    if age and age.is_tracked:
        return _Story(age.first_seen, age.at_least, age.due)
    return _Story(sight.time, sight.is_first or bool(age), None)


def _carried(story: _Story, age: Age | None, excuse: Excuse | None, started: datetime, ended: datetime) -> _Story:
    if age and age.is_tracked:
        # A node can take over an older date, and the days allowed can change. A run may also have lost the date.
        if age.first_seen < story.first_seen:
            story = story._replace(first_seen=age.first_seen, at_least=age.at_least)
        story = story._replace(due=age.due and story.first_seen + (age.due - age.first_seen))
    if not story.phases or story.phases[-1].excuse != excuse:
        story = story._replace(phases=(*story.phases, Phase(started, excuse)))
    return story._replace(was_overdue=True) if story.due and story.due < ended and not excuse else story


def _was_late(story: _Story, start: datetime, until: datetime) -> bool:
    """At some time after `start`, also between runs, it was past due with no exception."""
    if not story.due:
        return False
    reached = max(story.due, start, story.phases[0].start)
    for cover in _covers(story.phases, until):
        reached = max(reached, cover.end) if cover.start <= reached else reached
    return reached < until


def _covers(phases: Sequence[Phase], until: datetime) -> Iterator[Cover]:
    ends = [*(phase.start for phase in phases[1:]), until]
    for (start, excuse), end in zip(phases, ends, strict=True):
        if excuse:
            yield Cover(start, min(end, excuse.expires), excuse)
