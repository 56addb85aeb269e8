"""The figures behind the HTML's overviews, which must stay small however many nodes there are."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from compliance_operator.core.checks import SCAN_ERROR_ID
from compliance_operator.core.records import Provenance
from compliance_operator.core.report.model import Entry, Node, Outcome, Report, Standing, natural_order
from compliance_operator.core.scanner import NodeType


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
    return entry.rule.section or entry.rule.category


def worst_first(nodes: Sequence[Node]) -> list[Node]:
    @cache
    def badness(outcome: Outcome) -> tuple[int, int]:
        return -outcome.summary.error, -sum(1 for entry in outcome.not_passed if entry.standing is Standing.OPEN)

    return sorted(nodes, key=lambda node: badness(node.outcome))


def section_matrix(report: Report) -> Matrix:
    """Nodes that look alike share a row."""
    sections = sorted({section_of(entry) for entry in report.entries} - {""}, key=lambda s: (natural_order(s), s))

    @cache
    def cells(outcome: Outcome) -> tuple[Cell | None, ...]:
        if any(entry.id == SCAN_ERROR_ID for entry in outcome.not_passed):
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
