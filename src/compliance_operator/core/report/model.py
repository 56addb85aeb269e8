"""A run as reports see it: each check with the nodes that it came out alike on, and each node with its checks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.departures import departures_in_words, tailoring_in_brief
from compliance_operator.core.report.manifest_scope import ManifestScope
from compliance_operator.core.report.sentences import departure_in_words
from compliance_operator.core.results.ages.reading import Age, RunAges, is_finding
from compliance_operator.core.results.checks import Rule, Severity, Summary
from compliance_operator.core.results.drift.changes import Drift
from compliance_operator.core.results.drift.new_findings import Memory, Open, Scanned
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.known import Known
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Outcome, Standing
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER, Provenance, RunRecord, SeverityCounts
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import natural_order, some_names

_PREVIEW = "This is a preview, with the exceptions that are in force now. It is not the run's sealed verdict."
_FELL_DUE = "Findings have become overdue since this run, as due dates passed or waivers expired. Scan again."
_NO_HOST_ACCESS = "This cluster refuses pods that read a node's files, so only the cluster-wide checks ran."
_ONLY_OBJECTS = "The benchmark is about objects alone, so the verdict says nothing of the nodes."
_NO_CONTROL_PLANE = "The control plane was not scanned, so the verdict says nothing of the API server or of etcd."


@dataclass(frozen=True, eq=False, slots=True)
class NodeReport:
    name: str
    type: NodeType
    outcome: Outcome
    evidence: Sequence[Evidence]  # for each of outcome.not_passed
    provenance: Provenance
    started: datetime
    ended: datetime
    address: str = ""
    fqdn: str = ""

    def checks(self) -> list[tuple[Entry, Evidence]]:
        """Every check, passes too, in the benchmark's order."""
        nothing = Evidence()
        pairs = [*zip(self.outcome.not_passed, self.evidence, strict=True)]
        pairs += [(entry, nothing) for entry in self.outcome.passed]
        return sorted(pairs, key=lambda pair: natural_order(pair[0].id))

    def rows(self) -> Iterator[tuple[Entry, Evidence, NamedObject | None]]:
        """As `checks`, but a finding that names objects is a row for each, as that object stands."""
        for entry, evidence in self.checks():
            if not entry.objects or entry.manual:
                yield entry, evidence, None
                continue
            for named, standing, exception in entry.objects:
                own = Entry(entry.rule, entry.status, entry.severity, standing, False, exception, entry.note)
                departure = entry.departures.get(named.key)
                reason = departure_in_words(departure) if departure else evidence.reason
                yield own, evidence._replace(actual=named.detail, reason=reason), named


class TrendPoint(NamedTuple):
    scan_id: str
    time: datetime
    verdict: Verdict
    benchmark: str
    summary: Summary
    findings: SeverityCounts
    scanned_nodes: int
    matching_nodes: int


class Coverage(NamedTuple):
    """Nodes, counted. The cluster-wide checks are no node."""

    matching: int
    scanned: int  # gave a result with no ERROR
    errored: int
    skipped: int
    missing: int  # planned, but their result is not stored


# asyncio.run takes the repr of its result, and a generated one would spell out every node once for each other node.
@dataclass(frozen=True, repr=False)
class Report:
    run: RunRecord
    verdict: Verdict
    summary: Summary
    coverage: Coverage
    nodes: Sequence[NodeReport]
    entries: Sequence[Entry]  # the most pressing first
    title: str = ""  # the benchmark's
    benchmark_id: str = ""
    only_node: str = ""  # set in the report of one node
    converted: bool = False  # made from saved output, so the run has no ID and its times are not known
    incomplete: bool = False  # the node results do not add up to what the run recorded
    lacks_rule_text: bool = False
    not_covered: Sequence[str] = ()
    trend: Sequence[TrendPoint] = ()  # the oldest first
    drift: Drift | None = None
    command: str = ""  # such as "check node": converted, but made just now
    unchecked_rules: Mapping[str, Rule] = field(default_factory=dict)  # those that are not for some node's role
    namespace: str = ""  # set in the report of one namespace
    seal_is_broken: bool = False
    left_out: Sequence[Entry] = ()  # the STIG's rules that OpenSCAP's content lacks. They are on no node.
    is_preview: bool = False  # made with today's exceptions, and not the run's
    remarks: Sequence[str] = ()  # on the files that it was converted from
    source: str = ""  # what those were, if no scanner's output
    framework: str = ""  # the one whose requirements the reader asked to see the checks by
    known: Known | None = None  # what is not new, if that is not what the run itself recorded
    owners: Owners = field(default_factory=Owners)
    owner: str = ""  # set in the report of one owner
    manifests: ManifestScope | None = None  # set by `check manifests`
    now: datetime | None = None  # set where the run stands for the present, so that findings fall due after it too

    def owner_of(self, named: NamedObject | None) -> str:
        """None stands for a finding that names no object. Empty if the run recorded no owners."""
        return self.owners.of(named)

    @property
    def baseline(self) -> Known:
        return self.known or self.run.baseline or Known()

    @cached_property
    def new_by_node(self) -> dict[str, Sequence[Open]]:
        """Nothing is new where there is no run to accept."""
        if self.manifests and self.manifests.new:
            return {CLUSTER: self.manifests.new}
        memory, nodes = Memory(self.baseline, self.run), {} if self.converted else self.scanned
        return {name: new for name, node in nodes.items() if (new := memory.new_on(name, node))}

    @property
    def new_count(self) -> int:
        """Over all nodes and objects."""
        return sum(map(len, self.new_by_node.values()))

    @cached_property
    def new_nodes(self) -> Mapping[Entry, Sequence[str]]:
        """For each entry that is new anywhere."""
        found = defaultdict(list)
        for name, new in self.new_by_node.items():
            for entry in dict.fromkeys(each.entry for each in new):
                found[entry].append(name)
        return dict(found)

    @cached_property
    def new_objects(self) -> frozenset[str]:
        """The keys of those that are new, or that a waiver covers for the first time."""
        new = [each for each in self.new_by_node.get(CLUSTER, ()) if each.offender]
        excused = self.drift.newly_excused if self.drift else ()
        new += [Open(one.latest, offender) for one in excused for offender in one.objects]
        return frozenset(entry.key_of(offender) for entry, offender in new)

    def is_new(self, entry: Entry, offender: Offender) -> bool:
        if self.manifests:
            return (entry.id, offender.named) in self.manifests.new_objects
        return bool(self.new_objects) and entry.key_of(offender) in self.new_objects

    @cached_property
    def _ages(self) -> RunAges:
        return RunAges.of_run(self.run, self.now)

    def has_age(self, entry: Entry) -> bool:
        """Every finding of a run of the operator's has one, waived or not."""
        return not self.converted and is_finding(entry)

    def age(self, entry: Entry, node_name: str = "", offender: Offender | None = None) -> Age | None:
        """On that node or of that object. With neither, or with a node whose finding names objects, the oldest."""
        if not self.has_age(entry):
            return None
        if offender or (node_name and not entry.objects):
            return self._ages.of(entry, node_name, offender)
        return self._oldest.get(entry)

    @cached_property
    def ages(self) -> Mapping[Entry, Sequence[Age]]:
        """For each finding: one for each of its objects, or else of its nodes, in their order."""
        return {entry: self._ages.all_of(entry) for entry in self.entries if self.has_age(entry)}

    @cached_property
    def _oldest(self) -> Mapping[Entry, Age]:
        """Where some objects are waived and some are not, of those that are not."""
        oldest = {}
        for entry, ages in self.ages.items():
            open_ages = [age for age, each in zip(ages, entry.objects, strict=False) if not each.exception]
            oldest[entry] = min(open_ages or ages, key=lambda age: age.first_seen)
        return oldest

    @cached_property
    def overdue(self) -> Mapping[Entry, int]:
        """On how many nodes or objects, for each entry that is overdue on any."""
        return {entry: late for entry, ages in self.ages.items() if (late := sum(age.is_overdue for age in ages))}

    @property
    def overdue_count(self) -> int:
        """Over all nodes and objects."""
        return sum(self.overdue.values())

    @property
    def scanner(self) -> str:
        return self.source or self.run.scanner

    @property
    def scanned(self) -> dict[str, Scanned]:
        return {node.name: Scanned(node.type, node.outcome) for node in self.nodes}

    @property
    def by_node(self) -> dict[str, Outcome]:
        return {node.name: node.outcome for node in self.nodes}

    @property
    def ended(self) -> datetime:
        return self.run.scan_end_time or self.run.scan_start_time

    @property
    def has_only_objects(self) -> bool:
        return not self.coverage.matching and (self.converted or bool(self.nodes))

    @property
    def hosts(self) -> Sequence[NodeReport]:
        """Those that get a checklist. The cluster-wide checks stand in every host's."""
        return [node for node in self.nodes if node.type is not NodeType.CLUSTER] or self.nodes

    def chosen(self, check_ids: Sequence[str]) -> list[Entry]:
        """Those with these IDs, or all if there are none. Raises CommandError."""
        wanted = {each.strip().lower() for text in check_ids for each in text.split(",")} - {""}
        if unknown := wanted - {entry.id.lower() for entry in self.entries}:
            raise CommandError(f"this run of {self.run.benchmark} has no check {some_names(sorted(unknown))}")
        return [entry for entry in self.entries if not wanted or entry.id.lower() in wanted]

    def having(self, standing: Standing) -> list[Entry]:
        return [entry for entry in self.entries if entry.standing is standing]

    def count(self, standing: Standing) -> int:
        """Over all nodes."""
        return sum(len(entry.nodes) for entry in self.having(standing))

    @cached_property
    def open_by_severity(self) -> dict[Severity, int]:
        counts: Counter[Severity] = Counter()
        for entry in self.having(Standing.OPEN):
            counts[entry.severity] += len(entry.nodes)
        return {severity: counts[severity] for severity in Severity}

    def checks(self) -> Iterator[tuple[NodeReport, Entry, Evidence]]:
        for node in self.nodes:
            for entry, evidence in node.checks():
                yield node, entry, evidence

    @cached_property
    def exceptions(self) -> Sequence[AppliedException]:
        """For one node or namespace: only those that excuse something there, and counted there."""
        if not self.only_node and not self.is_preview:
            return self.run.exceptions
        entries = (*self.entries, *self.left_out)
        uses = Counter(each.name for entry in entries for each in entry.exceptions for _ in entry.nodes or [""])
        listed = (each for each in self.run.exceptions if uses[each.name] or not self.only_node)
        return [each.model_copy(update={"excused": uses[each.name]}) for each in listed]

    @property
    def caveats_of_reach(self) -> list[str]:
        """What the run did not look at."""
        caveats = tailoring_in_brief(self.run)
        if not self.converted and not self.only_node:
            if any(node.reason == "NoHostAccess" for node in self.run.skipped_nodes):
                caveats.append(_NO_HOST_ACCESS)
            if not any(node.type is NodeType.CONTROL_PLANE and not node.outcome.scan_failed for node in self.nodes):
                caveats.append(_ONLY_OBJECTS if self.has_only_objects else _NO_CONTROL_PLANE)
        return caveats

    @cached_property
    def caveats(self) -> list[str]:
        """What every format must tell its reader, though the verdict stands."""
        fell_due = bool(self.now and self.overdue and self.overdue_count > replace(self, now=None).overdue_count)
        return [*[_PREVIEW] * self.is_preview, *self.caveats_of_reach, *self.remarks, *[_FELL_DUE] * fell_due]

    @cached_property
    def caveats_in_full(self) -> list[str]:
        """For a format that has no other place for a ComplianceBenchmark's departures."""
        return [*self.caveats, *departures_in_words(self.run)]

    @property
    def problems(self) -> list[str]:
        """Why the report as a whole cannot be relied on, whatever its checks say."""
        problems = []
        if self.seal_is_broken:
            problems.append(
                "SealBroken: what is stored of this run no longer matches the digest that it was sealed with. "
                "A result or its rule text has been added, changed or deleted. Use an export of it, or scan again."
            )
        if self.run.failure:
            problems.append(f"{self.run.failure.reason}: {self.run.failure.message}")
        if self.incomplete:
            stored = self.coverage.scanned + self.coverage.errored
            problems.append(
                f"ResultsMissing: the stored results ({stored} nodes, {self.summary.total} checks) do not add up to "
                f"what the run recorded ({self.run.node_count} nodes, {self.run.summary.total} checks). Scan again."
            )
        return problems


def pass_rate(summary: Summary) -> float:
    """Passed checks as a percentage of all. It never rounds up to 100."""
    if not summary.total:
        return 0.0
    return 100.0 if summary.passed == summary.total else min(99.9, round(100 * summary.passed / summary.total, 1))


def applicable_pass_rate(summary: Summary) -> float:
    """Of the checks that apply."""
    return pass_rate(summary.model_copy(update={"total": summary.total - summary.not_applicable}))
