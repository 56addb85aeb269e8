"""A period as its formats see it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from compliance_operator.core.report.period.coverage import Coverage, Stretch
from compliance_operator.core.report.period.findings import Episode
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.records import SkippedNode
from compliance_operator.core.results.verdict import Verdict


class State(StrEnum):
    """How a check stood while one run spoke, or none. In order, the worst first."""

    FAILED = "failed"
    ERROR = "error"  # the run's verdict is Error, so nothing in it held
    UNANSWERED = "unanswered"
    NODES_SKIPPED = "nodesSkipped"
    UNCOVERED = "uncovered"
    LAPSED = "lapsed"  # the exception that excused it has expired, and no run has come since
    EXCUSED = "excused"
    HELD = "held"
    NOT_APPLICABLE = "notApplicable"
    ABSENT = "absent"  # the run had no such check


STATES = list(State)
STATES_OF_A_RUN = [state for state in State if state not in (State.UNCOVERED, State.LAPSED)]


class Outcome(StrEnum):
    """Of a whole period. In order, the worst first."""

    FAILED = "failed"
    UNANSWERED = "unanswered"
    UNPROVEN = "unproven"  # no run shows a failure, but for some of the time none shows that it held
    EXCUSED = "excused"
    HELD = "held"
    NOT_APPLICABLE = "notApplicable"


def outcome_of(state: State) -> Outcome:
    return Outcome(state) if state.name in Outcome.__members__ else Outcome.UNPROVEN


class RunRow(NamedTuple):
    scan_id: str
    started: datetime
    verdict: Verdict
    benchmark: str
    digest: str
    number: int | None  # None before the chain
    scanned_nodes: int
    skipped: Sequence[SkippedNode]  # those that a Compliant run would have had to scan
    failure: str
    limits: frozenset[str]  # on the nodes that it scanned
    caveats: Sequence[str]
    is_narrowed: bool = False  # it has a limit that another run of the period lacks

    @property
    def left_out_nodes(self) -> bool:
        return bool(self.skipped) or self.is_narrowed


class BenchmarkChange(NamedTuple):
    time: datetime
    scan_id: str
    before: str
    after: str


class Interval(NamedTuple):
    start: datetime
    end: datetime
    state: State


@dataclass(frozen=True, repr=False)
class Row:
    """A check or a control."""

    id: str
    description: str
    outcome: Outcome
    held_in_every_run: bool
    runs: Counter[State]
    timeline: Sequence[Interval]

    @property
    def seconds(self) -> Counter[State]:
        total: Counter[State] = Counter()
        for start, end, state in self.timeline:
            total[state] += int((end - start).total_seconds())
        return total


@dataclass(frozen=True, repr=False)
class CheckRow(Row):
    """Its ID and text are those of the last run that had it."""

    benchmark: str
    severity: Severity
    ids: Mapping[str, str]  # by benchmark
    episodes: Sequence[Episode]  # the oldest first


@dataclass(frozen=True, repr=False)
class ControlRow(Row):
    checks: Sequence[tuple[CheckRow, str]]  # each with who mapped it, where that is known


@dataclass(frozen=True, repr=False)
class Period:
    scan_name: str
    cluster: str
    coverage: Coverage
    runs: Sequence[RunRow]  # the first may have started before the period
    changes: Sequence[BenchmarkChange]
    checks: Sequence[CheckRow]
    framework: str  # its title
    controls: Sequence[ControlRow]
    signature_checked: bool = False
    remarks: Sequence[str] = field(default=())

    @cached_property
    def stretches(self) -> list[tuple[Stretch, RunRow | None]]:
        by_id = {run.scan_id: run for run in self.runs}
        return [(each, by_id.get(each.scan_id)) for each in self.coverage.stretches]

    @property
    def outcomes(self) -> dict[Outcome, int]:
        """Checks, counted."""
        counts = Counter(check.outcome for check in self.checks)
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    @property
    def runs_before_the_chain(self) -> int:
        return sum(run.number is None for run in self.runs)
