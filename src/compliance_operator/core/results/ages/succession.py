"""Nodes are replaced under new names. That is no fix, so a node that comes with a finding takes over its date."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from heapq import nsmallest
from typing import NamedTuple

from compliance_operator.core.results.ages.clocks import JOINED, LEFT, Clocks, Row, Start

# How far apart the old node's going and the new one's coming may be, unless runs are further apart than that.
_HANDOVER_SECONDS = 7 * 86400
_MOST_ABSENT_NODES = 5000


class _Node(NamedTuple):
    role: str
    joined: int
    left: int | None
    findings: dict[str, Start]


def after_succession(rows: Mapping[str, Row], present: Collection[str], before: Clocks, now: int) -> dict[str, Row]:
    """A node that is absent keeps its row, since it may be in a later run again."""
    read = cache(_read)

    @cache
    def marked(row: Row, is_present: bool) -> Row:
        if is_present:
            return frozenset(pair for pair in row if pair[0] != LEFT)
        return row if read(row).left is not None else row | {(LEFT, Start(now))}

    rows = {subject: marked(row, subject in present) for subject, row in rows.items()}
    lately = min(now - _HANDOVER_SECONDS, before.nodes_seen or now)
    bequests = _bequests([read(row) for row in set(rows.values())], lately, now)

    @cache
    def inheriting(row: Row) -> Row:
        node = read(row)
        if node.left is not None or node.joined < lately:
            return row
        taken = {
            rule: min(start, bequests.get((node.role, rule), start), key=lambda each: each.since)
            for rule, start in node.findings.items()
            if start.since <= node.joined
        }
        return frozenset((dict(row) | taken).items())

    absent = (subject for subject, row in rows.items() if subject not in present and read(row).findings)
    kept = nsmallest(_MOST_ABSENT_NODES, absent, key=lambda subject: (-(read(rows[subject]).left or 0), subject))
    return {subject: inheriting(rows[subject]) for subject in (*present, *kept) if subject in rows}


def _bequests(nodes: Collection[_Node], lately: int, now: int) -> dict[tuple[str, str], Start]:
    """By role and rule. Once a successor has come without a finding, that is fixed, and one that brings it is new."""

    @cache
    def successors(role: str, left: int) -> list[_Node]:
        return [node for node in nodes if node.role == role and left <= node.joined < now]

    @cache
    def is_fixed(role: str, left: int, rule: str) -> bool:
        return any(rule not in node.findings for node in successors(role, left))

    found: dict[tuple[str, str], Start] = {}
    for role, _, left, findings in nodes:
        for rule, start in findings.items():
            if left is not None and left >= lately and not is_fixed(role, left, rule):
                found[role, rule] = min(start, found.get((role, rule), start))
    return found


def _read(row: Iterable[tuple[str, Start]]) -> _Node:
    findings = dict(row)
    left = findings.pop(LEFT, None)
    role = next((rule for rule in findings if rule.startswith(JOINED)), "")
    joined = findings.pop(role).since if role else 0
    return _Node(role, joined, left.since if left else None, findings)
