"""What changed between two runs, and where like nodes disagree within one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from compliance_operator.core.checks import Rule, Status
from compliance_operator.core.records import RunRecord
from compliance_operator.core.report.model import Entry, Outcome, Report, Standing, natural_order
from compliance_operator.core.scanner import NodeType


class ChangeKind(StrEnum):
    NEW = "new"  # an open finding that the node did not have open before
    FIXED = "fixed"  # a finding that now passes
    CHANGED = "changed"  # any other change of status or of exception


class Change(NamedTuple):
    kind: ChangeKind
    before: Entry | None  # None where that run did not have the check
    after: Entry | None
    nodes: list[str]

    @property
    def latest(self) -> Entry:
        entry = self.after or self.before
        assert entry
        return entry


class Disagreement(NamedTuple):
    rule: Rule
    node_type: NodeType
    nodes: dict[Status, list[str]]  # the rarest status first


@dataclass(frozen=True)
class Drift:
    before: RunRecord
    after: RunRecord
    benchmark_changed: bool  # an ID means another rule then, so no check is compared
    changes: Sequence[Change]
    added_nodes: Sequence[str]
    removed_nodes: Sequence[str]
    uncompared_nodes: Sequence[str]  # their result holds an ERROR in either run
    incomplete: bool  # either run has lost node results

    def count(self, kind: ChangeKind) -> int:
        """Over all nodes."""
        return sum(len(change.nodes) for change in self.changes if change.kind is kind)

    def cause(self, change: Change) -> tuple[str, dict[str, str]] | None:
        """The exception behind a change: a sentence that can be translated, and its fields."""
        old, new = (entry.exception if entry else None for entry in (change.before, change.after))
        if new and not (old and old.name == new.name):
            return "Now excused by {name}.", {"name": new.name}
        if old and not new and change.after and change.after.standing in (Standing.OPEN, Standing.MANUAL):
            if old.expires <= (self.after.scan_end_time or self.after.scan_start_time):
                return "Exception {name} expired on {date}.", {"name": old.name, "date": f"{old.expires:%Y-%m-%d}"}
            return "Exception {name} no longer applies.", {"name": old.name}
        return None


def compare(before: Report, after: Report) -> Drift:
    old = {node.name: node.outcome for node in before.nodes}
    new = {node.name: node.outcome for node in after.nodes}
    # A run that failed before any node gave a result may not know its benchmark.
    benchmarks = {run.benchmark.lower() for run in (before.run, after.run)} - {""}
    benchmark_changed = before.run.scanner is not after.run.scanner or len(benchmarks) > 1
    both = [name for name in new if name in old]
    changes_between = cache(lambda earlier, later: list(_changes(earlier, later)))
    nodes_by_change = defaultdict(list)
    for name in [] if benchmark_changed else both:
        for change in changes_between(old[name], new[name]):
            nodes_by_change[change].append(name)
    changes = [Change(*change, nodes) for change, nodes in nodes_by_change.items()]
    return Drift(
        before=before.run,
        after=after.run,
        benchmark_changed=benchmark_changed,
        changes=sorted(changes, key=lambda one: (list(ChangeKind).index(one.kind), natural_order(one.latest.id))),
        added_nodes=[name for name in new if name not in old],
        removed_nodes=[name for name in old if name not in new],
        uncompared_nodes=[name for name in both if old[name].summary.error or new[name].summary.error],
        incomplete=before.incomplete or after.incomplete,
    )


def _changes(before: Outcome, after: Outcome) -> Iterator[tuple[ChangeKind, Entry | None, Entry | None]]:
    if before.summary.error:
        return
    old, new = _by_id(before), _by_id(after)
    for check_id in old | new:
        earlier, later = old.get(check_id), new.get(check_id)
        if _is_open(later) and not _is_open(earlier):
            yield ChangeKind.NEW, earlier, later
        elif after.summary.error or _state(earlier) == _state(later):
            # A scan that went wrong can show a finding, but never that one is gone.
            continue
        elif earlier and later and _was_finding(earlier) and later.status is Status.PASS:
            yield ChangeKind.FIXED, earlier, later
        else:
            yield ChangeKind.CHANGED, earlier, later


def _by_id(outcome: Outcome) -> dict[str, Entry]:
    """Where a benchmark uses an ID twice, the check that did not pass stands for it."""
    return {entry.id: entry for entry in (*outcome.passed, *outcome.not_passed)}


def _is_open(entry: Entry | None) -> bool:
    return entry is not None and entry.standing is Standing.OPEN


def _was_finding(entry: Entry) -> bool:
    return entry.status in (Status.FAIL, Status.WARN) and not entry.manual


def _state(entry: Entry | None) -> tuple[Status, Standing] | None:
    return (entry.status, entry.standing) if entry else None


def disagreements(report: Report) -> list[Disagreement]:
    """Checks whose status differs between nodes of one type. Nodes with an ERROR have no say."""
    alike = defaultdict(list)
    for node in report.nodes:
        if not node.outcome.summary.error:
            alike[node.type, node.outcome].append(node.name)
    rules: dict[str, Rule] = {}
    votes: dict[tuple[str, NodeType], dict[Status, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (node_type, outcome), names in alike.items():
        for entry in _by_id(outcome).values():
            rules.setdefault(entry.id, entry.rule)
            votes[entry.id, node_type][entry.status] += names
    found = [
        Disagreement(rules[check_id], node_type, dict(sorted(nodes.items(), key=lambda vote: len(vote[1]))))
        for (check_id, node_type), nodes in votes.items()
        if len(nodes) > 1
    ]
    return sorted(found, key=lambda one: natural_order(one.rule.id))
