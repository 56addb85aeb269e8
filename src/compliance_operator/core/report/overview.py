"""The figures behind the HTML's overviews, which must stay small however many nodes there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from compliance_operator.core.report.model import NodeReport, Report
from compliance_operator.core.results.ages.reading import Age
from compliance_operator.core.results.checks import Rule, Status, Summary
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.outcomes import Entry, Outcome, Standing
from compliance_operator.core.results.records import Provenance
from compliance_operator.core.text.words import natural_order

_EXCEPTIONS_IN_FULL = 3


class Cell(NamedTuple):
    standing: Standing  # the most pressing in the section
    checks: int  # how many have that standing


class MatrixRow(NamedTuple):
    node_type: NodeType
    cells: Sequence[Cell | None]  # None where the section has no check for these nodes
    nodes: list[str]


class Matrix(NamedTuple):
    sections: Sequence[str]
    rows: Sequence[MatrixRow]


def section_of(entry: Entry) -> str:
    """The number of an SRG tells a reader nothing."""
    rule = entry.rule
    return rule.category if rule.section.startswith("SRG-") and rule.category else rule.section or rule.category


def tiles(entries: Iterable[Entry], *, over_all_nodes: bool = False) -> Summary:
    """A manual check counts as not checked, though kube-bench calls it WARN."""
    statuses = ((Status.NOT_CHECKED if entry.manual else entry.status, len(entry.nodes)) for entry in entries)
    return Summary.of(status for status, nodes in statuses for _ in range(nodes if over_all_nodes else 1))


def worst_first(nodes: Sequence[NodeReport]) -> list[NodeReport]:
    @cache
    def badness(outcome: Outcome) -> tuple[int, int]:
        return -outcome.summary.error, -sum(1 for entry in outcome.not_passed if entry.standing is Standing.OPEN)

    return sorted(nodes, key=lambda node: badness(node.outcome))


def repeated_exceptions(report: Report) -> dict[Entry, Entry]:
    """Each entry that only excuses one more node from a check that has many such, with that check's first."""
    by_check = defaultdict(list)
    for entry in report.having(Standing.EXCUSED):
        by_check[entry.id].append(entry)
    return {
        entry: entries[0]
        for entries in by_check.values()
        for entry in entries[_EXCEPTIONS_IN_FULL:]
        if len(entry.nodes) == 1 and not entry.objects
    }


def cohorts(report: Report, entry: Entry) -> list[tuple[Age, list[str]]]:
    """A finding's nodes or objects by the day on which they were first seen, the oldest first."""
    places = [(str(each.named), each.standing) for each in entry.objects] or [(n, entry.standing) for n in entry.nodes]
    found: dict[object, tuple[Age, list[str]]] = {}
    for age, (name, standing) in zip(report.ages.get(entry, ()), places, strict=False):
        if standing is entry.standing:
            found.setdefault((age.first_seen.date(), age.at_least, age.is_overdue), (age, []))[1].append(name)
    return sorted(found.values(), key=lambda cohort: cohort[0].first_seen)


def section_matrix(report: Report) -> Matrix:
    """Nodes that look alike share a row."""
    sections = sorted({section_of(entry) for entry in report.entries} - {""}, key=lambda s: (natural_order(s), s))

    @cache
    def cells(outcome: Outcome) -> tuple[Cell | None, ...]:
        if outcome.scan_failed:
            return (Cell(Standing.ERROR, 0),) * len(sections)
        counts: dict[str, Counter[Standing]] = defaultdict(Counter)
        for entry in outcome.entries:
            counts[section_of(entry)][entry.standing] += 1
        return tuple(_cell(counts[section]) for section in sections)

    rows = defaultdict(list)
    for node in worst_first(report.nodes):
        rows[node.type, cells(node.outcome)].append(node.name)
    return Matrix(sections, [MatrixRow(node_type, row, names) for (node_type, row), names in rows.items()])


def _cell(counts: Counter[Standing]) -> Cell | None:
    order = (Standing.ERROR, Standing.OPEN, Standing.MANUAL, Standing.EXCUSED, Standing.PASSED, Standing.NEUTRAL)
    return next((Cell(standing, counts[standing]) for standing in order if counts[standing]), None)


def provenance_facts(report: Report) -> dict[str, dict[str, list[str]]]:
    """For each kind of fact, its distinct values with the nodes that they hold for."""
    facts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node in report.nodes:
        for label, values in _facts(node.provenance).items():
            for value in filter(None, values):
                facts[label][value].append(node.name)
    return facts


def _facts(provenance: Provenance) -> dict[str, list[str]]:
    return {
        "Scanner version": [provenance.scanner_version],
        "Image digest": [provenance.image_id],
        "Content digests": provenance.content_digests,
        "Changes to the content": provenance.adaptations,
    }


class Disagreement(NamedTuple):
    rule: Rule
    node_type: NodeType
    nodes: dict[Status, list[str]]  # the rarest status first


def disagreements(report: Report) -> list[Disagreement]:
    """Checks whose status differs between nodes of one type. Nodes with an ERROR have no say."""
    alike = defaultdict(list)
    for node in report.nodes:
        if not node.outcome.summary.error:
            alike[node.type, node.outcome].append(node.name)
    rules: dict[str, Rule] = {}
    votes: dict[tuple[str, NodeType], dict[Status, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (node_type, outcome), names in alike.items():
        for entry in outcome.by_id().values():
            rules.setdefault(entry.id, entry.rule)
            votes[entry.id, node_type][entry.status] += names
    found = [
        Disagreement(rules[check_id], node_type, dict(sorted(nodes.items(), key=lambda vote: len(vote[1]))))
        for (check_id, node_type), nodes in votes.items()
        if len(nodes) > 1
    ]
    return sorted(found, key=lambda one: natural_order(one.rule.id))
