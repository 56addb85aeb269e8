"""Each sealed run names the one before it, and says when the next is due. So a run that is taken away shows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from compliance_operator.core.model import Field, Model, Time
from compliance_operator.core.text.words import counted, timestamp

# A run that times out has still to be added up, sealed and uploaded.
_TIME_TO_ARCHIVE = timedelta(minutes=15)
# Unless told otherwise, older runs may have gone by a bucket's rule of retention.
USUALLY_KEPT = timedelta(days=365)


class RunRef(Model):
    scan_id: str = Field(alias="scanID", description="The run.")
    digest: str = Field(description="The digest in its seal.")
    for_archive: bool = Field(False, description="The operator had an archive to copy it to.")


class Due(Model):
    start: Time = Field(description="When the schedule starts the next run.")
    deadline: Time = Field(description="When that run is overdue: its timeout and 15 minutes later.")


class Link(Model):
    number: int = Field(ge=1, description="The run's place among those of its scan's name, from 1.")
    previous: RunRef | None = Field(None, description="The run before it. Absent if there was none.")
    due: Due | None = Field(None, description="The next run. Absent with no schedule, or while that is suspended.")


def next_due(start: datetime, ended: datetime, timeout: timedelta) -> Due:
    """A run that comes due during another starts after it."""
    start = max(start, ended)
    return Due(start=start, deadline=start + timeout + _TIME_TO_ARCHIVE)


def start_of(scan_id: str) -> datetime | None:
    """None for a file whose name only looks like a run's."""
    try:
        return datetime.strptime(scan_id[:15], "%Y%m%d-%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None


def id_at(moment: datetime) -> str:
    """It sorts after the IDs of earlier runs, and before all others."""
    return f"{moment.astimezone(UTC):%Y%m%d-%H%M%S}"


class Stub(NamedTuple):
    """What the chain and a period need of a run whose seal holds."""

    scan_id: str
    digest: str
    started: datetime
    ended: datetime
    link: Link | None  # None before the chain
    due: Due | None
    limits: frozenset[str] = frozenset()  # in words: what a node had to be, to be scanned


class BreakKind(StrEnum):
    MISSING = "missing"
    FAILS_VERIFICATION = "fails verification"  # edited, forged, or under another run's name
    UNREADABLE = "unreadable"
    REPLACED = "replaced"
    FORKED = "forked"
    RESTARTED = "restarted"
    OVERDUE = "overdue"


class Break(NamedTuple):
    kind: BreakKind
    scan_id: str  # the run that is wrong or missing, or else the one next to the break
    detail: str
    runs: int = 1  # how many are missing

    def as_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "scanID": self.scan_id, "detail": self.detail}


@dataclass
class Walk:
    """Takes a scan's runs, the oldest first."""

    last: Stub | None = None
    _passed: list[str] = field(default_factory=list)  # since `last`

    def pass_over(self, scan_id: str) -> None:
        """It is there, but was not read or cannot be trusted."""
        self._passed.append(scan_id)

    def step(self, run: Stub) -> Break | None:
        if not run.link and self.last and self.last.link:
            return None  # made while the operator was rolled back
        found = self._break_before(run, run.link) if run.link else None
        self.last, self._passed = run, []
        return found

    def _break_before(self, run: Stub, link: Link) -> Break | None:
        last, named = self.last, link.previous
        number = last.link.number if last and last.link else 0
        if last and named and named.scan_id == last.scan_id:
            if named.digest == last.digest:
                return None
            detail = f"Run {last.scan_id} has been replaced: run {run.scan_id} names it with another digest."
            return Break(BreakKind.REPLACED, last.scan_id, detail)
        if last and number and link.number == 1:
            detail = f"The chain starts again at run {run.scan_id}, so runs after {last.scan_id} may be missing."
            return Break(BreakKind.RESTARTED, run.scan_id, detail)
        if not named or (last and not number and named.scan_id < last.scan_id):
            return None
        if last and number >= link.number:
            detail = f"Run {run.scan_id} follows {named.scan_id}, and not {last.scan_id}, so the chain has forked."
            return Break(BreakKind.FORKED, run.scan_id, detail)
        lacking = link.number - number - 1 - len(self._passed) if last else 0
        if named.scan_id not in self._passed:
            others = f" So {'is' if lacking == 2 else 'are'} {counted(lacking - 1, 'run')} before it." * (lacking > 1)
            detail = f"Run {named.scan_id} is missing: run {run.scan_id} names it as the one before.{others}"
            return Break(BreakKind.MISSING, named.scan_id, detail, max(lacking, 1))
        if last and lacking > 0:
            detail = f"The chain lacks {counted(lacking, 'run')} between {last.scan_id} and {run.scan_id}."
            return Break(BreakKind.MISSING, run.scan_id, detail, lacking)
        return None


def overdue(latest: Stub, now: datetime) -> Break | None:
    """Nothing names the last run of all. Only the one before it tells that it should be there."""
    if not latest.link or not latest.due or now <= latest.due.deadline:
        return None
    detail = f"The run after {latest.scan_id} was due at {timestamp(latest.due.start)}. It never ran, or it is missing."
    return Break(BreakKind.OVERDUE, latest.scan_id, detail)


def breaks_among(scan_ids: Iterable[str], verified: Mapping[str, Stub], since: datetime) -> Iterator[Break]:
    """Runs that were not read are only counted. The first may lack its forerunner if no archive had to keep that."""
    walk = Walk()
    for scan_id in sorted(scan_ids):
        if not (run := verified.get(scan_id)):
            walk.pass_over(scan_id)
            continue
        named = run.link and run.link.previous
        is_owed = walk.last or (named and named.for_archive and named.scan_id > id_at(since))
        if (found := walk.step(run)) and is_owed:
            yield found
