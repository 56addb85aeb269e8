"""What is stored of a run: the run, each node's checks, and the rule text. Reports are made from these."""

import base64
import gzip
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Self

from compliance_operator.core.model import Field, Model, Time
from compliance_operator.core.results.chain import Link
from compliance_operator.core.results.checks import Check, Rule, Status, Summary
from compliance_operator.core.results.deadlines import Ages
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.evaluation import Evaluation, NodeType, ScannerName
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.known import Known, Regression
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.seal import Seal, canonical, sha256
from compliance_operator.core.results.tailoring import Tailoring
from compliance_operator.core.results.verdict import Verdict

SCHEMA_VERSION = "v1alpha1"

# The cluster-wide checks are stored as a node with this name, which no real node can have.
CLUSTER = "(cluster)"

# Why a node was skipped.
NOT_LINUX = "NotLinux"
OUT_OF_REACH = ("Virtual", "NoHostAccess")

# etcd takes 1.5 MB, and the API server adds metadata.
MAX_OBJECT_BYTES = 1_400_000
# After gzip and base64.
MAX_RAW_RESULT_BYTES = 700_000

ScanID = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9-]+$")]


def stored_size(value: Mapping[str, Any]) -> int:
    """No less than etcd will hold. Go writes each of <, > and & as six bytes."""
    content = canonical(value)
    return len(content) + 5 * sum(map(content.count, b"<>&"))


def has_result(node_type: NodeType, summary: Summary) -> bool:
    """A benchmark's cluster-wide part may be all manual. A node's never is."""
    return bool(summary.evaluated or (node_type is NodeType.CLUSTER and summary.not_checked))


class RuleText(Model):
    """The text of the rules that one scanner run printed. Equal text is stored once."""

    scanner: ScannerName = Field(description="The scanner that printed it.")
    benchmark: str = Field("", description="The benchmark that it belongs to.")
    title: str = Field("", description="The benchmark's title.")
    benchmark_id: str = Field("", alias="benchmarkID", description="The benchmark's XCCDF ID.")
    rules: list[Rule] = Field([], description="The rules.")

    @classmethod
    def of(cls, evaluation: Evaluation) -> Self:
        return cls(
            scanner=evaluation.scanner,
            benchmark=evaluation.benchmark,
            title=evaluation.benchmark_title,
            benchmark_id=evaluation.benchmark_id,
            rules=list(evaluation.rules),
        )

    @property
    def by_id(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self.rules}

    def name(self) -> str:
        return rule_set_name(self.stored())


def rule_set_name(spec: Mapping[str, Any]) -> str:
    return f"{spec['scanner']}-{sha256(canonical(spec))[:32]}"


class Provenance(Model):
    """What produced a node's result."""

    benchmark: str = Field("", description="The benchmark that the scanner ran.")
    scanner_version: str = Field("", description="The scanner's version, where it prints one.")
    image_id: str = Field("", alias="imageID", description="The digest of the scanner's image, from the kubelet.")
    content_digests: list[str] = Field([], description="Digests of the files of rules, before any adaptation.")
    adaptations: list[str] = Field([], description="Each change that the operator made to the content.")


class MoreObjects(Model):
    id: str = Field(description="The check.")
    objects: list[NamedObject] = Field(description="Some of its objects.")


class NodeRecord(Model):
    """One node's checks in one run."""

    scan_id: ScanID = Field(alias="scanID", description="The run.")
    scan_name: str = Field(description="The ComplianceScan.")
    node_name: str = Field(description=f"The node's full name, or {CLUSTER} for the cluster-wide checks.")
    node_type: NodeType = Field(description="What the node was scanned as.")
    summary: Summary = Field(description="This node's checks, counted by status.")
    non_pass_results: list[Check] = Field([], description="Every check that did not pass.")
    pass_count: int = Field(description="How many checks passed.")
    passed_ids: list[str] = Field([], alias="passedIDs", description="The checks that passed.")
    passed_by_default: list[str] = Field([], description="Those among them that rest on a component's default.")
    scan_start_time: Time = Field(description="When this node's scan started.")
    scan_end_time: Time = Field(description="When it ended.")
    rule_set_ref: str = Field("", description="The ComplianceRuleSet with the text of these checks.")
    provenance: Provenance = Field(Provenance(), description="What produced this result.")
    raw_result: str = Field("", description="With keepRawResult: the redacted output, gzip then base64.")
    raw_result_omitted: bool = Field(False, description="The raw output was asked for, but is too large to store.")
    address: str = Field("", description="The node's IP address.")
    fqdn: str = Field("", description="Its full DNS name, if it has one.")
    namespaces: list[str] = Field([], description="The namespaces that the built-in cluster-wide checks looked at.")
    owners: dict[str, str] = Field({}, description="For each of those that has the owner label, its value.")
    part_refs: list[str] = Field([], description="Where its checks' objects are too many: the results that hold them.")
    more_objects: list[MoreObjects] = Field([], description="Set only on such a part, which has no checks itself.")

    @classmethod
    def of(
        cls,
        evaluation: Evaluation,
        *,
        scan_name: str,
        scan_id: str,
        node_name: str,
        started: datetime,
        ended: datetime,
        rule_set_ref: str = "",
        image_id: str = "",
    ) -> Self:
        summary = Summary.of(check.status for check in evaluation.checks)
        if not has_result(evaluation.node_type, summary) and not summary.error:
            advice = "No check passed, failed or warned. Check that the benchmark and profile fit this node."
            evaluation = evaluation.failed(Failure(reason="NothingEvaluated", message=advice))
            summary += Summary.of([Status.ERROR])
        checks = evaluation.checks
        raw = base64.b64encode(gzip.compress(evaluation.raw, mtime=0)).decode() if evaluation.raw else ""
        raw_fits = len(raw) <= MAX_RAW_RESULT_BYTES
        return cls(
            scan_id=scan_id,
            scan_name=scan_name,
            node_name=node_name,
            node_type=evaluation.node_type,
            summary=summary,
            non_pass_results=[check for check in checks if check.status is not Status.PASS],
            pass_count=summary.passed,
            passed_ids=[check.id for check in checks if check.status is Status.PASS],
            passed_by_default=list(evaluation.passed_by_default),
            scan_start_time=started,
            scan_end_time=ended,
            rule_set_ref=rule_set_ref,
            provenance=Provenance(
                benchmark=evaluation.benchmark,
                scanner_version=evaluation.scanner_version,
                image_id=image_id,
                content_digests=list(evaluation.content_digests),
                adaptations=list(evaluation.adaptations),
            ),
            raw_result=raw if raw_fits else "",
            raw_result_omitted=not raw_fits,
            namespaces=list(evaluation.namespaces),
            owners=dict(evaluation.owners),
        )

    def fitted(self) -> Self:
        """The raw output gives way to the checks, if both do not fit in one object."""
        if self.raw_result and stored_size(self.stored()) > MAX_OBJECT_BYTES:
            return self.model_copy(update={"raw_result": "", "raw_result_omitted": True})
        return self


class NodeSummary(Model):
    node_name: str = Field(description="The node's full name.")
    node_type: NodeType = Field(description="What the node was scanned as.")
    summary: Summary = Field(description="The node's checks, counted by status.")
    result_ref: str = Field(description="The node's ComplianceScanNodeResult.")


class SkippedNode(Model):
    node_name: str = Field(description="The node's full name.")
    reason: str = Field(description="Such as NotReady, NotLinux, NoChecksForRole, Virtual or Deleted.")


class SeverityCounts(Model):
    high: int = Field(0, description="Findings of high severity.")
    medium: int = Field(0, description="Findings of medium severity.")
    low: int = Field(0, description="Findings of low severity.")
    info: int = Field(0, description="Findings on unscored rules.")


class Origin(Model):
    """Where a run took place."""

    cluster_name: str = Field("", description="The chart's clusterName.")
    cluster_id: str = Field("", alias="clusterID", description="The UID of the kube-system namespace.")
    kubernetes_version: str = Field("", description="The API server's version.")
    operator_version: str = Field("", description="The operator's version.")
    scanner_image: str = Field("", description="The scanner image, as configured.")
    operator_namespace: str = Field("", description="Where the operator and its scan pods ran.")
    cluster_owner: str = Field("", description="Who answers for nodes, and for all that has no other owner.")


class RunRecord(Model):
    """One run of a scan. It is complete, and immutable, once it has a scanEndTime."""

    schema_version: str = Field(SCHEMA_VERSION, description="The version of this format.")
    scan_id: ScanID = Field(alias="scanID", description="The run: its start time and four hex digits.")
    scan_name: str = Field(description="The ComplianceScan.")
    scanner: ScannerName = Field(description="The scanner that ran.")
    benchmark: str = Field("", description="The benchmark, such as cis-1.12 or stig-v2r4.")
    tailoring: Tailoring | None = Field(None, description="Set if that is a ComplianceBenchmark: how it is made up.")
    profile: str = Field("", description="The XCCDF profile.")
    node_count: int = Field(description="The nodes planned. The cluster-wide checks are no node.")
    node_summaries: list[NodeSummary] = Field(
        [], description="Each node's counts. Left out when too large: list the node results by label then."
    )
    summary: Summary = Field(description="All checks of all nodes, counted by status.")
    raw_result: str = Field("", description="Never set: raw output is on each node's result.")
    scan_start_time: Time = Field(description="When the run started.")
    scan_end_time: Time | None = Field(None, description="When it ended. Absent until then.")
    result: Verdict | None = Field(None, description="The verdict. Absent until the run ends.")
    failure: Failure | None = Field(None, description="Why the run failed, or did not cover what it had to.")
    skipped_nodes: list[SkippedNode] = Field([], description="Nodes that matched the scan but were not scanned.")
    errored_nodes: int = Field(0, description="Planned nodes whose result holds an ERROR.")
    findings: SeverityCounts = Field(
        SeverityCounts(), description="Checks that ran, did not pass and are not excused, over all nodes."
    )
    new_findings: int = Field(0, description="Open findings, over all nodes and objects, that `baseline` lacks.")
    baseline: Known | None = Field(None, description="The open findings that are not new. Absent in release 0.1.0.")
    regression: Regression | None = Field(None, description="The new findings that first show in this run.")
    ages: Ages | None = Field(None, description="Since when each finding has stood. Absent in release 0.1.0.")
    overdue: SeverityCounts = Field(SeverityCounts(), description="Open findings past due, over all nodes and objects.")
    fell_due: Regression | None = Field(None, description="Those of them that were not overdue before this run.")
    overdue_time: Time | None = Field(None, description="From when a finding is overdue, until a run shows otherwise.")
    excused: int = Field(0, description="Checks that an exception excused. The summary counts them as they ran.")
    exceptions: list[AppliedException] = Field([], description="The exceptions in force when the run ended.")
    origin: Origin = Field(Origin(), description="Where the run took place.")
    chain: Link | None = Field(None, description="The run before it, and when the next is due. Not in release 0.1.0.")
    seal: Seal | None = Field(None, description="The digest of all that is stored of this run, and its signature.")

    @property
    def is_detail_only(self) -> bool:
        """Release 0.1.0 stored no baseline, and of an object's faults only what its detail says."""
        return self.scan_end_time is not None and self.baseline is None

    @property
    def edition(self) -> Edition:
        return Edition(self.scanner, self.benchmark, self.tailoring)

    @property
    def based_on(self) -> str:
        """The built-in benchmark that it is, or extends."""
        return self.tailoring.based_on if self.tailoring else self.benchmark

    @property
    def has_no_nodes(self) -> bool:
        """Its benchmark is of objects alone, or else the run could not be planned."""
        return not self.node_count and not self.skipped_nodes

    @property
    def missed_nodes(self) -> list[SkippedNode]:
        """Those of the skipped nodes that a Compliant run would have had to scan."""
        return [node for node in self.skipped_nodes if node.reason not in (NOT_LINUX, "Deleted")]
