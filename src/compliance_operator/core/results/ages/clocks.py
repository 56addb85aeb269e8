"""Since when each rule has failed on each node and object, and the form in which that fits in a result.

Subjects are digests, and those with the same dates share one row. So a subject costs about 12 bytes, however long its
name and however many its findings.
"""

import base64
import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self

from compliance_operator.core.results.faults import DIGEST_LENGTH, short_digest
from compliance_operator.core.results.objects import NamedObject

# Its share of a result. This is about 45,000 nodes and objects.
MAX_CLOCKS_BYTES = 600_000
_MAX_UNPACKED_BYTES = 16 * 2**20
_GZIP = 31
_LAST_SECOND = 200_000_000_000  # well inside the calendar, with any days allowed

# A node's row also says when it came, under JOINED and its role, and when it went. No rule has such a name.
JOINED, LEFT = "@joined ", "@left"


class Start(NamedTuple):
    since: int  # seconds of Unix time
    at_least: bool = False  # it may have been there before
    was_overdue: bool = False  # so that falling due is news only once


Row = frozenset[tuple[str, Start]]  # by rule
NO_ROW: Row = frozenset()


def subject_of(subject: str | NamedObject) -> str:
    return short_digest(subject) if isinstance(subject, str) else short_digest(*subject.key)


def oldest(row: Row, rules: Sequence[str]) -> Start | None:
    return min((start for rule, start in row if rule in rules), default=None)


@dataclass(frozen=True, repr=False)
class Clocks:
    nodes: Mapping[str, Row] = field(default_factory=dict)
    objects: Mapping[str, Row] = field(default_factory=dict)
    rules: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by the ID of each of the run's failing checks
    aliases: Mapping[str, str] = field(default_factory=dict)  # by which a later run knows a rule that has no name
    nodes_seen: int = 0  # when a run last scanned some
    has_gaps: bool = False  # a finding that is not here may be old all the same
    scanner: str = ""  # that of the last run with results, like `benchmark` and `rules`
    benchmark: str = ""

    def row_of(self, subject: str | NamedObject) -> Row:
        return (self.nodes if isinstance(subject, str) else self.objects).get(subject_of(subject), NO_ROW)

    def for_another_scanner(self, rules: Mapping[str, Sequence[str]]) -> Self:
        """It has its own names for rules, so only a check's ID can pass a date on."""
        pairs = [(old, rules[check_id]) for check_id, old in self.rules.items() if check_id in rules]
        passed_on = {rule for old, _ in pairs for rule in old}

        @cache
        def renamed(row: Row) -> Row:
            kept = {rule: start for rule, start in row if rule not in passed_on}
            taken = {rule: start for old, new in pairs if (start := oldest(row, old)) for rule in new}
            return frozenset((kept | taken).items())

        nodes, objects = ({key: renamed(row) for key, row in rows.items()} for rows in (self.nodes, self.objects))
        return replace(self, nodes=nodes, objects=objects, has_gaps=True)

    def packed(self, room: int = MAX_CLOCKS_BYTES) -> str:
        """What does not fit is given up, the youngest first."""
        clocks = self
        while len(text := clocks._text()) > room and (clocks.nodes or clocks.objects):
            clocks = clocks._oldest_share(0.95 * max(room, 0) / len(text))
        return text

    @classmethod
    def unpacked(cls, text: str) -> Self:
        """What cannot be read is a gap."""
        try:
            saved = json.loads(zlib.decompressobj(_GZIP).decompress(base64.b64decode(text), _MAX_UNPACKED_BYTES))
            return cls(
                dict(_rows_from(saved["nodes"])),
                dict(_rows_from(saved["objects"])),
                {check_id: tuple(map(str, rules)) for check_id, rules in saved["rules"].items()},
                {alias: str(rule) for alias, rule in saved["aliases"].items()},
                int(saved["nodesSeen"]),
                bool(saved["hasGaps"]),
                str(saved["scanner"]),
                str(saved["benchmark"]),
            )
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError, zlib.error):
            return cls(has_gaps=True)

    def _text(self) -> str:
        saved = {
            "nodes": _saved_rows(self.nodes),
            "objects": _saved_rows(self.objects),
            "rules": self.rules,
            "aliases": self.aliases,
            "nodesSeen": self.nodes_seen,
            "hasGaps": self.has_gaps,
            "scanner": self.scanner,
            "benchmark": self.benchmark,
        }
        content = json.dumps(saved, sort_keys=True, separators=(",", ":")).encode()
        return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()

    def _oldest_share(self, share: float) -> Self:
        in_use = {rule for rules in self.rules.values() for rule in rules}
        both = {**self.nodes, **self.objects}
        ranks = {
            row: (LEFT in dict(row), min((start.since for rule, start in row if rule in in_use), default=_LAST_SECOND))
            for row in set(both.values())
        }
        kept = set(sorted(both, key=lambda subject: (ranks[both[subject]], subject))[: int(share * len(both))])
        nodes, objects = ({key: rows[key] for key in rows.keys() & kept} for rows in (self.nodes, self.objects))
        return replace(self, nodes=nodes, objects=objects, has_gaps=True)


def _saved_rows(rows: Mapping[str, Row]) -> dict[str, Any]:
    """The digests are apart from the rest, which would not compress between them."""
    subjects = defaultdict(list)
    for subject in sorted(rows):
        subjects[rows[subject]].append(subject)
    pairs = sorted((_by_start(row), "".join(own)) for row, own in subjects.items())
    return {"rows": [row for row, _ in pairs], "subjects": [own for _, own in pairs]}


def _by_start(row: Row) -> list[tuple[list[str], int, int, int]]:
    rules = defaultdict(list)
    for rule, start in sorted(row):
        rules[start].append(rule)
    return [(own, start.since, int(start.at_least), int(start.was_overdue)) for start, own in rules.items()]


def _rows_from(saved: Any) -> Iterable[tuple[str, Row]]:
    shared: dict[tuple[str, Start], tuple[str, Start]] = {}
    for groups, digests in zip(saved["rows"], saved["subjects"], strict=True):
        pairs = ((str(rule), _start(*start)) for rules, *start in groups for rule in rules)
        row = frozenset(shared.setdefault(pair, pair) for pair in pairs)
        yield from ((digests[place : place + DIGEST_LENGTH], row) for place in range(0, len(digests), DIGEST_LENGTH))


def _start(since: int, at_least: int, was_overdue: int) -> Start:
    if not 0 <= since <= _LAST_SECOND:
        raise ValueError(since)
    return Start(int(since), bool(at_least), bool(was_overdue))
