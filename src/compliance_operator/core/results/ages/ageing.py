"""Carry the clocks through one run.

A clock starts when a rule fails, waived or not, and stops only when a run shows that it no longer does. Whatever a run
did not look at, or could not tell, keeps its date.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from compliance_operator.core.results.ages.clocks import JOINED, NO_ROW, Clocks, Row, Start, oldest, subject_of
from compliance_operator.core.results.ages.naming import names_for
from compliance_operator.core.results.ages.reading import RunAges, findings_in, is_finding, overdue_from, waived_until
from compliance_operator.core.results.ages.succession import after_succession
from compliance_operator.core.results.caching import cache_own
from compliance_operator.core.results.checks import Severity, Status
from compliance_operator.core.results.deadlines import Ages, AllowedDays
from compliance_operator.core.results.drift.new_findings import Open, regression_of
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.outcomes import Entry, Outcome
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER, NodeRecord, RunRecord, SeverityCounts

_Rules = frozenset[str]
_RulesByCheck = Mapping[str, tuple[str, ...]]


class _Sighting(NamedTuple):
    type: NodeType
    outcome: Outcome
    blamed: _Rules  # a check can have several rules, and fail only some


class Ageing:
    def __init__(self, before: Clocks) -> None:
        self._before = before
        self._sightings: dict[str, _Sighting] = {}
        self._shared: dict[_Sighting, _Sighting] = {}

    def add(self, record: NodeRecord, outcome: Outcome) -> None:
        blamed = frozenset(finding.rule for check in record.non_pass_results for finding in check.findings)
        sighting = _Sighting(record.node_type, outcome, blamed)
        self._sightings[record.node_name] = self._shared.setdefault(sighting, sighting)

    def clocks(self, run: RunRecord) -> Clocks:
        before, now = self._before, int(run.scan_start_time.timestamp())
        entries = dict.fromkeys(entry for each in self._shared for entry in each.outcome.entries)
        texts = {entry.id: entry.rule for entry in sorted(entries, key=lambda entry: entry.rule.description)}
        rules, aliases = names_for(run, texts.values(), before.aliases)
        has_results = any(not each.outcome.scan_failed for each in self._shared)
        if has_results and before.scanner not in ("", run.scanner):
            before = before.for_another_scanner(rules if before.benchmark == run.benchmark.lower() else {})
        step = _Step(rules, Start(now, at_least=before.has_gaps))
        nodes = dict(before.nodes)
        for name, sighting in self._sightings.items():
            nodes[subject_of(name)] = step.of_node(before.row_of(name), sighting)
        # A run that could not be planned does not show that any node has gone.
        if saw_nodes := any(name != CLUSTER for name in self._sightings):
            skipped = (node.node_name for node in run.skipped_nodes if node.reason != "Deleted")
            present = set(map(subject_of, (*self._sightings, *skipped, CLUSTER)))
            nodes = after_succession(nodes, present, before, now)
        cluster = self._sightings.get(CLUSTER)
        objects = step.of_objects(before.objects, cluster) if cluster else before.objects
        running = {rule for row in {*nodes.values(), *objects.values()} for rule, _ in row}
        failing = {entry.id: rules[entry.id] for entry in entries if is_finding(entry)}
        is_whole = self._shared and not run.missed_nodes and not any(e.outcome.summary.error for e in self._shared)
        return Clocks(
            nodes,
            objects,
            failing if has_results else {**before.rules, **failing},
            {alias: name for alias, name in aliases.items() if name in running},
            now if saw_nodes else before.nodes_seen,
            has_gaps=before.has_gaps and not is_whole,
            scanner=run.scanner if has_results else before.scanner,
            benchmark=run.benchmark.lower() if has_results else before.benchmark,
        )

    def outcome(self, run: RunRecord, ended: datetime, allowed: AllowedDays, owners: Owners) -> dict[str, object]:
        """Fields of the RunRecord."""
        clocks = self.clocks(run)
        review = _Review(clocks, RunAges(clocks, allowed, run.scan_start_time, ended))
        nodes, objects = dict(clocks.nodes), dict(clocks.objects)
        overdue: Counter[Severity] = Counter()
        fell_due: list[tuple[str, Open]] = []
        for name, subject, findings in self._findings_by_subject():
            if subject in (rows := objects if findings[0].offender else nodes):
                rows[subject], late, news = review.of(rows[subject], findings)
                overdue.update(late)
                fell_due += [(name, each) for each in news]
        # A run that could not see a node has not fixed what was overdue there.
        unseen = [node.node_name for node in run.missed_nodes]
        unseen += [name for name, sighting in self._sightings.items() if sighting.outcome.scan_failed]
        rows_unseen = {*map(clocks.row_of, unseen), *(clocks.objects.values() if CLUSTER in unseen else ())}
        was_overdue = any(start.was_overdue for row in rows_unseen for _, start in row)
        return {
            "overdue_time": min([*review.overdue_times, *[ended] * was_overdue], default=None),
            "ages": Ages(allowed_days=allowed, clocks=replace(clocks, nodes=nodes, objects=objects).packed()),
            "overdue": SeverityCounts(**{severity.value: count for severity, count in overdue.items()}),
            "fell_due": regression_of(fell_due, owners),
        }

    def _findings_by_subject(self) -> Iterator[tuple[str, str, tuple[Open, ...]]]:
        @cache
        def split(outcome: Outcome) -> dict[str, tuple[Open, ...]]:
            found = defaultdict(list)
            for entry, offender in findings_in(outcome):
                found[subject_of(offender.named) if offender else ""].append(Open(entry, offender))
            return {subject: tuple(own) for subject, own in found.items()}

        for name, sighting in self._sightings.items():
            for subject, findings in split(sighting.outcome).items():
                yield name, subject or subject_of(name), findings


class _Step:
    """From a subject's row before the run to its row after it. Like subjects are worked out once."""

    def __init__(self, rules: _RulesByCheck, fresh: Start) -> None:
        self._rules, self._fresh = rules, fresh
        self._after, self._told_by = cache_own(self._row_after), cache_own(self._settled)
        self.of_node = cache_own(self._of_node)

    def of_objects(self, before: Mapping[str, Row], cluster: _Sighting) -> dict[str, Row]:
        failing: dict[str, list[str]] = defaultdict(list)
        for entry, offender in findings_in(cluster.outcome):
            if offender:
                failing[subject_of(offender.named)] += self._failing(entry, cluster)
        settled = self._told_by(cluster.outcome)
        return {
            subject: row
            for subject in before.keys() | failing.keys()
            if (row := self._after(before.get(subject, NO_ROW), frozenset(failing.get(subject, ())), settled))
        }

    def _of_node(self, row: Row, sighting: _Sighting) -> Row:
        outcome = sighting.outcome
        own = (entry for entry in outcome.not_passed if is_finding(entry) and not entry.objects)
        failing = frozenset(rule for entry in own for rule in self._failing(entry, sighting))
        row = self._after(row, failing, self._told_by(outcome))
        has_joined = any(rule.startswith(JOINED) for rule, _ in row)
        return row if has_joined or outcome.scan_failed else row | {(JOINED + sighting.type, Start(self._fresh.since))}

    def _failing(self, entry: Entry, sighting: _Sighting) -> list[str]:
        return [rule for rule in self._rules[entry.id] if rule in sighting.blamed] or list(self._rules[entry.id])

    def _settled(self, outcome: Outcome) -> _Rules:
        """The rules of which it shows all that fails."""
        told: dict[bool, set[str]] = {True: set(), False: set()}
        for entry in () if outcome.scan_failed else outcome.entries:
            has_answer = entry.status in (Status.PASS, Status.NOT_APPLICABLE) or is_finding(entry)
            told[has_answer and not entry.inconclusive].update(self._rules[entry.id])
        return frozenset(told[True] - told[False])

    def _row_after(self, row: Row, failing: _Rules, settled: _Rules) -> Row:
        kept = {rule: start for rule, start in row if rule in failing or rule not in settled}
        return frozenset((dict.fromkeys(failing, self._fresh) | kept).items())


class _Review:
    def __init__(self, clocks: Clocks, ages: RunAges) -> None:
        self._rules, self._ages = clocks.rules, ages
        self.overdue_times: set[datetime] = set()  # past and to come
        self._of_node, self._noted = cache_own(self._review), cache(_noting_overdue)

    def of(self, row: Row, findings: tuple[Open, ...]) -> tuple[Row, list[Severity], list[Open]]:
        """The row with what is overdue noted, the severity of each of those, and the ones that were not before."""
        return self._review(row, findings) if findings[0].offender else self._of_node(row, findings)

    def _review(self, row: Row, findings: tuple[Open, ...]) -> tuple[Row, list[Severity], list[Open]]:
        late = []
        for each in findings:
            age = self._ages.in_row(row, each.entry, expires := waived_until(each.offender or each.entry))
            late += [each] * age.is_overdue
            if moment := overdue_from(age.due, expires):
                self.overdue_times.add(moment)
        news = [each for each in late if (start := oldest(row, self._rules[each.entry.id])) and not start.was_overdue]
        seen, overdue = (frozenset(r for one in some for r in self._rules[one.entry.id]) for some in (findings, late))
        return self._noted(row, seen, overdue), [each.entry.severity for each in late], news


def _noting_overdue(row: Row, seen: _Rules, overdue: _Rules) -> Row:
    return frozenset((rule, one._replace(was_overdue=rule in overdue) if rule in seen else one) for rule, one in row)
