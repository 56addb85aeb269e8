"""Build a period from its runs, the oldest first. Of each run it keeps a byte for each check, and what changed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from compliance_operator.core.knowledge.frameworks import NIST, framework, rules_behind
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.period.coverage import Coverage
from compliance_operator.core.report.period.findings import Ending, Findings, Sight
from compliance_operator.core.report.period.model import (
    STATES,
    BenchmarkChange,
    CheckRow,
    ControlRow,
    Interval,
    Outcome,
    Period,
    RunRow,
    State,
    outcome_of,
)
from compliance_operator.core.results.chain import Stub
from compliance_operator.core.results.checks import SCAN_ERROR_ID, Rule, Severity, Status, severity_of
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.outcomes import Entry, Standing
from compliance_operator.core.results.records import CLUSTER, RunRecord
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import natural_order

_ABSENT = bytes([STATES.index(State.ABSENT)])
_NO_CLUSTER_CHECKS = "The cluster-wide checks did not run, so nothing is known of workloads, RBAC or other objects."
_BY_STANDING = {
    Standing.OPEN: State.FAILED,
    Standing.ERROR: State.ERROR,
    Standing.MANUAL: State.UNANSWERED,
    Standing.EXCUSED: State.EXCUSED,
    Standing.PASSED: State.HELD,
    Standing.NEUTRAL: State.NOT_APPLICABLE,
}


@dataclass(eq=False)
class _Track:
    """One check, through every benchmark that asks the same."""

    rule: Rule
    edition: Edition
    severity: Severity = Severity.INFO
    ids: dict[str, str] = field(default_factory=dict)
    states: bytearray = field(default_factory=bytearray)  # for each run, a place in STATES
    is_of_nodes: bool = False
    lapses: dict[str, datetime] = field(default_factory=dict)  # by run: when an exception expired while that spoke
    findings: Findings = field(default_factory=Findings)


class PeriodBuilder:
    def __init__(self, coverage: Coverage) -> None:
        self.coverage = coverage
        self._pending: tuple[Stub, Report] | None = None
        self._runs: list[RunRow] = []
        self._changes: list[BenchmarkChange] = []
        self._cluster = ""
        self._last: RunRecord | None = None  # with results
        self._by_edition: dict[Hashable, dict[str, _Track]] = {}
        self._current: dict[str, _Track] = {}

    def add(self, stub: Stub, report: Report) -> None:
        self._cluster = report.run.origin.cluster_name or report.run.origin.cluster_id
        if self.coverage.take(stub) and self._pending:
            self._count(*self._pending)
        self._pending = stub, report

    def finish(self, scan_name: str, framework_name: str = NIST) -> Period:
        if self.coverage.finish() and self._pending:
            self._count(*self._pending)
        tracks = dict.fromkeys(track for each in self._by_edition.values() for track in each.values())
        self._mark_narrowed(track for track in tracks if track.is_of_nodes)
        checks = {track: self._check(track) for track in sorted(tracks, key=lambda each: natural_order(each.rule.id))}
        controls = self._controls(checks, framework_name)
        title = framework(framework_name).title
        rows = list(checks.values())
        return Period(scan_name, self._cluster, self.coverage, self._runs, self._changes, rows, title, controls)

    def _count(self, stub: Stub, report: Report) -> None:
        run, by_id = report.run, defaultdict(list)
        for entry in (*report.entries, *report.left_out):
            if entry.id != SCAN_ERROR_ID:
                by_id[entry.id].append(entry)
        if by_id:
            self._follow_benchmark(run)
            sight = Sight(report, is_first=not self._last)
            for check_id, entries in by_id.items():
                self._note(check_id, entries, report)
            for check_id, track in self._current.items():
                track.findings.add(check_id, by_id.get(check_id, ()), sight)
            self._last = run
        failure = f"{run.failure.reason}: {run.failure.message}" if run.failure else ""
        identity = run.scan_id, run.scan_start_time, report.verdict, run.benchmark, stub.digest
        number = stub.link.number if stub.link else None
        reach = report.coverage.scanned, run.missed_nodes, failure, stub.limits
        self._runs.append(RunRow(*identity, number, *reach, list(_left_out(stub, report)) if by_id else []))

    def _follow_benchmark(self, run: RunRecord) -> None:
        last, before = self._last, self._current
        meanings = frozenset(run.tailoring.meanings.items() if run.tailoring else ())
        self._current = self._by_edition.setdefault((run.scanner, run.benchmark.lower(), meanings), {})
        if last and _title(last) != _title(run):
            self._changes.append(BenchmarkChange(run.scan_start_time, run.scan_id, _title(last), _title(run)))
        if not last or self._current is before:
            return
        for old, new in run.edition.ids_from(last.edition).items():
            if old in before and before[old] not in self._current.values():
                self._current.setdefault(new, before[old])
        for track in set(before.values()) - set(self._current.values()):
            track.findings.end_all(run.scan_start_time, Ending.BENCHMARK_CHANGED)

    def _note(self, check_id: str, entries: Sequence[Entry], report: Report) -> None:
        rule, edition = entries[0].rule, report.run.edition
        if not (track := self._current.get(check_id)):
            track = self._current[check_id] = _Track(rule, edition)
        track.rule, track.edition, track.ids[edition.name] = rule, edition, check_id
        track.severity = severity_of(Status.FAIL, rule)
        states = [_BY_STANDING[entry.standing] for entry in entries]
        if report.verdict is Verdict.ERROR:
            states.append(State.ERROR)
        is_of_nodes = any(entry.nodes != [CLUSTER] for entry in entries)
        track.is_of_nodes |= is_of_nodes
        if report.run.missed_nodes and is_of_nodes:
            states.append(State.NODES_SKIPPED)
        # Only a gap can follow the run's own stretch.
        until = next(each.end for each in reversed(self.coverage.stretches) if each.scan_id)
        if expired := [each.expires for entry in entries for each in entry.exceptions if each.expires < until]:
            track.lapses[report.run.scan_id] = min(expired)
        track.states = track.states.ljust(len(self._runs), _ABSENT)
        track.states.append(min(map(STATES.index, states)))

    def _mark_narrowed(self, tracks: Iterable[_Track]) -> None:
        """A run whose selector or type left out nodes that another run of the period took in has skipped them."""
        skipped = STATES.index(State.NODES_SKIPPED)
        all_limits = {run.limits for run in self._runs}
        self._runs = [run._replace(is_narrowed=any(run.limits - each for each in all_limits)) for run in self._runs]
        narrowed = [number for number, run in enumerate(self._runs) if run.is_narrowed]
        for track in tracks:
            track.states = track.states.ljust(len(self._runs), _ABSENT)
            for number in narrowed:
                track.states[number] = min(track.states[number], skipped)

    def _check(self, track: _Track) -> CheckRow:
        track.states = track.states.ljust(len(self._runs), _ABSENT)
        return CheckRow(
            track.rule.id,
            track.rule.description,
            **self._summed([track]),
            benchmark=track.edition.name,
            severity=track.severity,
            ids=track.ids,
            episodes=track.findings.episodes(self.coverage.span),
        )

    def _controls(self, checks: dict[_Track, CheckRow], name: str) -> list[ControlRow]:
        if name == NIST:
            ids = sorted({control for track in checks for control in track.rule.controls}, key=natural_order)
            groups = [(each, "", {track: "" for track in checks if each in track.rule.controls}) for each in ids]
        else:
            rules = {track: rules_behind(track.edition, track.rule.id) for track in checks}
            groups = [
                (each.id, each.topic.get("en", ""), {one: by for one in checks if (by := each.mapped_by(rules[one]))})
                for each in framework(name).requirements
            ]
        rows = []
        for control, topic, members in groups:
            summed = self._summed(members)
            # That a benchmark drops a check must not make its control hold.
            outcomes = [summed["outcome"], *(checks[track].outcome for track in members)]
            summed["outcome"] = min(outcomes, key=list(Outcome).index)
            summed["held_in_every_run"] &= all(State.ABSENT not in checks[track].runs for track in members)
            rows.append(ControlRow(control, topic, **summed, checks=[(checks[one], by) for one, by in members.items()]))
        return rows

    def _summed(self, tracks: Collection[_Track]) -> dict[str, Any]:
        """The fields of a Row that follow from the worst state of those checks in each run."""
        places = map(min, zip(_ABSENT * len(self._runs), *(track.states for track in tracks), strict=True))
        lapses = dict(sorted((pair for track in tracks for pair in track.lapses.items()), reverse=True))
        by_run = {run.scan_id: _explained(STATES[place], run) for run, place in zip(self._runs, places, strict=True)}
        timeline: list[Interval] = []
        for stretch in self.coverage.stretches:
            state = by_run.get(stretch.scan_id, State.UNCOVERED)
            for each in _split(Interval(stretch.start, stretch.end, state), lapses.get(stretch.scan_id)):
                start = timeline.pop().start if timeline and timeline[-1].state is each.state else each.start
                timeline.append(each._replace(start=start))
        runs, is_broken = Counter(by_run.values()), bool(self.coverage.breaks)
        outcomes = [*(outcome_of(each.state) for each in timeline), *[Outcome.UNPROVEN] * is_broken]
        return {
            "outcome": min(outcomes, key=list(Outcome).index),
            "held_in_every_run": runs.keys() == {State.HELD} and not is_broken,
            "runs": runs,
            "timeline": timeline,
        }


def _split(whole: Interval, lapse: datetime | None) -> Iterator[Interval]:
    if not lapse or whole.state is not State.EXCUSED:
        yield whole
        return
    if lapse > whole.start:
        yield whole._replace(end=lapse)
    yield Interval(max(lapse, whole.start), whole.end, State.LAPSED)


def _left_out(stub: Stub, report: Report) -> Iterator[str]:
    yield from report.caveats_of_reach
    if stub.limits:
        yield f"The scan was limited to nodes with {' and '.join(sorted(stub.limits))}."
    if report.run.scanner is not ScannerName.OPENSCAP and CLUSTER not in report.by_node:
        yield _NO_CLUSTER_CHECKS


def _explained(state: State, run: RunRow) -> State:
    """A check can be absent because the only node that has it gave no result."""
    if state is not State.ABSENT:
        return state
    return State.ERROR if run.verdict is Verdict.ERROR else State.NODES_SKIPPED if run.skipped else state


def _title(run: RunRecord) -> str:
    """It differs whenever the benchmark does."""
    digest = run.tailoring.digest.removeprefix("sha256:")[:8] if run.tailoring else ""
    return f"{run.benchmark} ({', '.join(filter(None, (run.scanner, run.profile, digest)))})"
