"""Which open findings are new. The operator and every command ask here, so that they agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from heapq import nsmallest
from typing import NamedTuple

from compliance_operator.core.results.caching import cache_own
from compliance_operator.core.results.checks import Severity, Status
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.faults import DIGEST_LENGTH, fault_digests, faults_beyond, subject_digest
from compliance_operator.core.results.known import Known, KnownOfObjects, KnownOnNodes, NewFinding, Regression
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Offender, Outcome, Standing
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER, RunRecord, stored_size
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import counted, natural_order

_MOST_NAMED = 20
_MOST_OWNERS = 200
# Its share of a result. This is about 50,000 faults of objects.
MAX_KNOWN_BYTES = 600_000
_MOST_ABSENT_NODES = 1000


class Scanned(NamedTuple):
    type: NodeType
    outcome: Outcome


class Open(NamedTuple):
    """An open finding of a node: a check, or one of a check's objects."""

    entry: Entry
    offender: Offender | None


class Memory:
    """A Known, as it holds for one run."""

    def __init__(self, known: Known, run: RunRecord) -> None:
        self._run = run
        here = known.under(run.edition)
        self._is_comparable = here is not None
        self._known = known
        groups, of_objects = (here.nodes, here.objects) if here else ((), ())
        self._first_ids = {each.id: each.first_id for each in of_objects if each.first_id not in ("", each.id)}
        self._usual = {each.node_type: frozenset(each.check_ids) for each in groups if each.node_type}
        self._by_node = {name: ids for each in groups for ids in [frozenset(each.check_ids)] for name in each.nodes}
        self._digests = {each.id: _unpacked(each.digests) for each in of_objects}
        self._new_among = cache_own(self._find_new)

    def new_on(self, name: str, node: Scanned) -> Sequence[Open]:
        return self._new_among(self._ids_on(name, node.type), node.outcome)

    def carried(self, nodes: Mapping[str, Scanned]) -> Known:
        """Less what this run shows to be fixed or waived: if that comes back, it is new."""
        known = self._after(nodes, accept=False) if self._is_comparable else self._known
        return known if stored_size(known.stored()) <= MAX_KNOWN_BYTES else Known()

    def accepting(self, nodes: Mapping[str, Scanned]) -> Known:
        """With all that is open in this run."""
        return self._after(nodes, accept=True)

    def _ids_on(self, name: str, node_type: NodeType) -> frozenset[str]:
        """Nodes are replaced under new names. One that is new is held to what most nodes of its role had."""
        return self._by_node.get(name, self._usual.get(node_type, frozenset()))

    def _find_new(self, known_ids: frozenset[str], outcome: Outcome) -> list[Open]:
        return [
            each
            for each in _open_in(outcome)
            if (self.is_new(each.entry.id, each.offender.named) if each.offender else each.entry.id not in known_ids)
        ]

    def is_new(self, check_id: str, named: NamedObject) -> bool:
        digests = self._digests.get(check_id)
        return not digests or bool(faults_beyond(named, self._subject(check_id, named), digests))

    def _subject(self, check_id: str, named: NamedObject) -> str:
        return subject_digest(self._first_ids.get(check_id, check_id), named)

    def _after(self, nodes: Mapping[str, Scanned], *, accept: bool) -> Known:
        @cache
        def still_known(known_ids: frozenset[str], outcome: Outcome) -> frozenset[str]:
            if outcome.scan_failed:
                return known_ids
            open_ids = frozenset(each.entry.id for each in _open_in(outcome) if not each.offender)
            return (open_ids if accept else open_ids & known_ids) | (known_ids & _untold(outcome))

        by_node = {name: still_known(self._ids_on(name, node.type), node.outcome) for name, node in nodes.items()}
        usual = dict(self._usual)
        for node_type in NodeType:
            alike = [name for name, node in nodes.items() if node.type is node_type and not node.outcome.scan_failed]
            if alike:
                counts = Counter(check_id for name in alike for check_id in by_node[name])
                usual[node_type] = frozenset(check_id for check_id, count in counts.items() if 2 * count > len(alike))
                # Or one node's finding would become the usual one as soon as the others are away.
                if not accept:
                    usual[node_type] &= self._usual.get(node_type, frozenset())
        unusual = defaultdict(list)
        for name, ids in sorted((self._of_absent(nodes, accept) | by_node).items()):
            if name not in nodes or ids != usual.get(nodes[name].type, frozenset()):
                unusual[ids].append(name)
        groups = [KnownOnNodes(node_type=kind, check_ids=sorted(usual[kind])) for kind in NodeType if usual.get(kind)]
        groups += [KnownOnNodes(nodes=names, check_ids=sorted(ids)) for ids, names in unusual.items()]
        digests = self._digests_after(nodes[CLUSTER].outcome if CLUSTER in nodes else None, accept)
        return Known(
            scan_id=self._run.scan_id if accept else self._known.scan_id,
            scanner=self._run.scanner,
            benchmark=self._run.benchmark,
            meanings=self._run.tailoring.meanings if self._run.tailoring else {},
            nodes=groups,
            objects=[
                KnownOfObjects(id=key, digests="".join(sorted(own)), first_id=self._first_ids.get(key, ""))
                for key, own in sorted(digests.items())
                if own
            ],
        )

    def _of_absent(self, nodes: Mapping[str, Scanned], accept: bool) -> dict[str, frozenset[str]]:
        """A node that the run did not select may have gone, or may be in the next run again."""
        skipped = self._by_node.keys() & {each.node_name for each in self._run.skipped_nodes}
        others = [] if accept else sorted(self._by_node.keys() - nodes.keys() - skipped)
        return {name: self._by_node[name] for name in (*skipped, *others[:_MOST_ABSENT_NODES])}

    def _digests_after(self, outcome: Outcome | None, accept: bool) -> Mapping[str, set[str]]:
        if not outcome or outcome.scan_failed:
            return self._digests
        digests = defaultdict(set, {key: self._digests[key] for key in _untold(outcome) & self._digests.keys()})
        for entry, offender in _open_in(outcome):
            if offender and (accept or entry.id in self._digests):
                named = offender.named
                own = fault_digests(named, self._subject(entry.id, named), detail_only=self._run.is_detail_only)
                is_whole = accept or not self.is_new(entry.id, named)
                digests[entry.id] |= own if is_whole else own & self._digests[entry.id]
        return digests


def accepted(run: RunRecord, nodes: Mapping[str, Scanned]) -> Known:
    """What is known once someone accepts this run. Where it could not tell, what was known before it stands."""
    return Memory(run.baseline or Known(), run).accepting(nodes)


def regression_of(appeared: Sequence[tuple[str, Open]], owners: Owners) -> Regression | None:
    """From each finding beside its node's name."""

    def order(item: tuple[str, Open]) -> tuple[object, ...]:
        node, (entry, offender) = item
        place = offender.named.key if offender else (natural_order(node),)
        return list(Severity).index(entry.severity), not offender, natural_order(entry.id), place

    def owner_of(offender: Offender | None) -> str:
        return owners.of(offender.named if offender else None)

    findings = [
        NewFinding(id=entry.id, severity=entry.severity, owner=owner_of(offender), **_place(node, offender))
        for node, (entry, offender) in nsmallest(_MOST_NAMED, appeared, key=order)
    ]
    by_owner = Counter(owner_of(offender) for _, (_, offender) in appeared)
    most = {owner: count for owner, count in by_owner.most_common(_MOST_OWNERS) if owner}
    return Regression(count=len(appeared), findings=findings, owners=most) if appeared else None


def regression_in_words(run: RunRecord) -> str:
    """Short enough for an Event. Empty if there is none."""
    return _in_words(run, run.regression, "new finding", f"diff {run.scan_name}")


def fell_due_in_words(run: RunRecord) -> str:
    return _in_words(run, run.fell_due, "newly overdue finding", f"report {run.scan_name} --format poam")


def _in_words(run: RunRecord, news: Regression | None, noun: str, command: str) -> str:
    if not news:
        return ""
    by_subject = defaultdict(list)
    for each in news.findings:
        by_subject[each.node or str(NamedObject(each.kind, each.name, each.namespace))].append(each.id)
    named: list[str] = []
    left = news.count
    for subject, check_ids in by_subject.items():
        if len(text := f"{subject} ({', '.join(check_ids)})") + sum(map(len, named)) < 500:
            named.append(text)
            left -= len(check_ids)
    listed = "; ".join([*named, *[f"{left:,} more"] * bool(left)])
    return one_line(
        f"Run {run.scan_id} of {run.scan_name} has {counted(news.count, noun)}: {listed}. "
        f"See `kubectl compliance {command}`."
    )


def _place(node: str, offender: Offender | None) -> dict[str, str]:
    return dict(zip(("namespace", "kind", "name"), offender.named.key, strict=True)) if offender else {"node": node}


def _open_in(outcome: Outcome) -> Iterable[Open]:
    return (
        Open(entry, offender)
        for entry in outcome.not_passed
        if entry.standing is Standing.OPEN
        for offender in entry.objects or (None,)
        if not (offender and offender.exception)
    )


def _untold(outcome: Outcome) -> set[str]:
    return {entry.id for entry in outcome.not_passed if entry.status is Status.ERROR}


def _unpacked(digests: str) -> set[str]:
    return {digests[start : start + DIGEST_LENGTH] for start in range(0, len(digests), DIGEST_LENGTH)}
