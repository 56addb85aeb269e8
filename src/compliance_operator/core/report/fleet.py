"""Many clusters at a glance. Of each scan it keeps only what the page shows, and never a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, Self

from compliance_operator.core.report.counts import Counts
from compliance_operator.core.report.model import Coverage, Report, TrendPoint, applicable_pass_rate
from compliance_operator.core.results.chain import Break, BreakKind, Link
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.outcomes import Standing
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import natural_order

MONTHS = 13
EXPIRING = timedelta(days=30)


class State(StrEnum):
    """In order, the most pressing first."""

    FAILS_VERIFICATION = "fails verification"
    BROKEN_CHAIN = "broken chain"
    UNREACHABLE = "unreachable"
    NO_RUN = "no run"
    DELETED = "scan deleted"
    OVERDUE = "run overdue"
    STALE = "stale"
    CURRENT = "current"


# A run in cold storage is no sign of tampering.
_STATE_AFTER = {BreakKind.OVERDUE: State.OVERDUE, BreakKind.UNREADABLE: State.CURRENT}
_MOST_BREAKS = 3


class Finding(NamedTuple):
    benchmark: str
    id: str


class Expiry(NamedTuple):
    expires: datetime
    name: str
    owner: str


@dataclass
class Member:
    """One scan of one cluster. It has a verdict only if its latest run was read and verified."""

    cluster: str
    scan: str = ""
    state: State = State.CURRENT
    detail: str = ""
    verdict: Verdict | None = None
    scan_id: str = ""
    ended: datetime | None = None
    benchmark: str = ""
    rate: float | None = None
    signature_checked: bool = False
    open_findings: dict[Severity, int] = field(default_factory=dict)  # a check counts once for each node
    counts: Counts | None = None
    coverage: Coverage | None = None
    findings: dict[Finding, tuple[Severity, str]] = field(default_factory=dict)
    expiring: Sequence[Expiry] = ()
    trend: dict[str, TrendPoint] = field(default_factory=dict)  # each month's last run
    link: Link | None = None  # the latest run's
    breaks: Sequence[Break] = ()

    def doubt(self, state: State, detail: str) -> None:
        """It keeps its verdict, which is then not counted."""
        self.state = min(self.state, state, key=list(State).index)
        self.detail = f"{self.detail} {detail}".strip()

    def note_breaks(self, breaks: Sequence[Break]) -> None:
        self.breaks = breaks
        for place, each in enumerate(breaks):
            rest = f"The JSON has {len(breaks) - place:,} more." if place == _MOST_BREAKS else ""
            state = _STATE_AFTER.get(each.kind, State.BROKEN_CHAIN)
            self.doubt(state, each.detail.rstrip(".") + "." if place < _MOST_BREAKS else rest)

    @classmethod
    def of(
        cls, cluster: str, report: Report, exceptions: Iterable[AppliedException], now: datetime, stale_after: timedelta
    ) -> Self:
        run = report.run
        return cls(
            cluster,
            run.scan_name,
            state=State.STALE if now - report.ended > stale_after else State.CURRENT,
            detail=" ".join([*report.problems, *report.caveats]),
            verdict=report.verdict,
            scan_id=run.scan_id,
            ended=report.ended,
            benchmark=run.benchmark,
            link=run.chain,
            rate=applicable_pass_rate(report.summary),
            open_findings=report.open_by_severity,
            counts=Counts.of(report.entries),
            coverage=report.coverage,
            findings={
                Finding(run.benchmark, entry.id): (entry.severity, entry.rule.description)
                for entry in reversed(report.having(Standing.OPEN))
            },
            expiring=[
                Expiry(each.expires, each.name, each.owner) for each in exceptions if each.expires <= now + EXPIRING
            ],
        )


class Shared(NamedTuple):
    finding: Finding
    severity: Severity
    description: str
    clusters: list[str]


def month_of(moment: datetime) -> str:
    return f"{moment:%Y-%m}"


def months_until(now: datetime) -> list[str]:
    last = now.year * 12 + now.month - 1
    return [f"{number // 12}-{number % 12 + 1:02}" for number in range(last - MONTHS + 1, last + 1)]


class Fleet:
    def __init__(self, members: Iterable[Member], now: datetime, caveats: Sequence[str] = ()) -> None:
        verdicts = [None, Verdict.ERROR, Verdict.NON_COMPLIANT, Verdict.COMPLIANT]
        self.now, self.months, self.caveats = now, months_until(now), caveats
        self.members = sorted(
            members,
            key=lambda each: (
                list(State).index(each.state),
                verdicts.index(each.verdict),
                natural_order(each.cluster),
                each.scan,
            ),
        )

    @property
    def counts(self) -> Counter[str]:
        """Clusters, each by the worst of its scans. A stale verdict is not counted as a verdict."""
        worst = {
            each.cluster: each.verdict if each.state is State.CURRENT else each.state for each in reversed(self.members)
        }
        return Counter(map(str, reversed(worst.values())))

    @property
    def shared(self) -> list[Shared]:
        clusters: dict[Finding, dict[str, None]] = defaultdict(dict)
        texts: dict[Finding, tuple[Severity, str]] = {}
        for member in self.members:
            texts |= member.findings
            for finding in member.findings:
                clusters[finding][member.cluster] = None
        found = [Shared(each, *texts[each], sorted(clusters[each], key=natural_order)) for each in clusters]
        return sorted(
            found,
            key=lambda one: (-len(one.clusters), list(Severity).index(one.severity), natural_order(one.finding.id)),
        )

    @property
    def expiring(self) -> list[tuple[Expiry, str]]:
        return sorted({(expiry, member.cluster) for member in self.members for expiry in member.expiring})
