"""ComplianceScan: what to scan and when, and how the runs went."""

from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field

from compliance_operator.api.meta import (
    Condition,
    LabelRequirement,
    LocalObjectReference,
    ObjectMeta,
    ResourceRequirements,
    Toleration,
)
from compliance_operator.api.names import result_name
from compliance_operator.core import durations
from compliance_operator.core.model import Model, Time
from compliance_operator.core.results.checks import Summary
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.records import RunRecord, ScanID, SeverityCounts
from compliance_operator.core.results.tally import has_failed
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.scanners.interface import ConfigMapKey, ScanOptions

_POSITIVE: dict[str, Any] = {
    "x-kubernetes-validations": [{"rule": "self.matches('[1-9]')", "message": "must be longer than 0s"}]
}


class Phase(StrEnum):
    PENDING = "Pending"
    LAUNCHING = "Launching"
    RUNNING = "Running"
    COLLECTING = "Collecting"
    DONE = "Done"
    FAILED = "Failed"
    IGNORED = "Ignored"


class ScanType(StrEnum):
    CONTROL_PLANE = "control-plane"
    WORKER = "worker"
    ALL = "all"


class ScanSpec(Model):
    """What to scan, and when. A run uses the spec as it stood when the run began."""

    scanner: ScannerName = Field(
        ScannerName.BUILTIN,
        description="builtin for CIS benchmarks and the DISA STIG, kube-bench for CIS, or openscap for SCAP content.",
    )
    scan_type: ScanType = Field(ScanType.ALL, description="Which nodes to scan.")
    profile: str = Field(
        "",
        max_length=253,
        pattern=r"^([A-Za-z0-9][-_.A-Za-z0-9]*)?$",
        description="openscap: the XCCDF profile. By default xccdf_mil.disa.stig_profile_MAC-1_Classified.",
    )
    benchmark: str = Field(
        "",
        max_length=63,
        pattern=r"^([A-Za-z0-9][-_.A-Za-z0-9]*)?$",
        description="Not for openscap: such as cis-1.12, or a ComplianceBenchmark. By default the CIS one that fits.",
    )
    schedule: str = Field("", max_length=128, description="When to run again, as in a CronJob, such as '0 2 * * 0'.")
    time_zone: str = Field(
        "", max_length=64, description="The schedule's time zone, such as Europe/Oslo. UTC if empty."
    )
    suspend: bool = Field(False, description="Start no run for the schedule or an edit. A trigger still starts one.")
    node_selector: dict[str, str] = Field({}, max_length=64, description="Scan only nodes with all these labels.")
    node_selector_expressions: list[LabelRequirement] = Field(
        [], max_length=64, description="Scan only nodes whose labels also pass all these tests."
    )
    tolerations: list[Toleration] = Field(
        [], max_length=64, description="Added to the scan pods, which already tolerate every taint."
    )
    timeout: str = Field(
        "30m",
        max_length=20,
        pattern=durations.PATTERN,
        json_schema_extra=_POSITIVE,
        description="How long a run may take. Nodes that finished in time are kept.",
    )
    max_history: int = Field(5, ge=1, le=20, description="How many runs to keep.")
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = Field(
        "IfNotPresent", description="The pull policy of the scanner's image."
    )
    image_pull_secrets: list[LocalObjectReference] = Field(
        [], max_length=16, description="Secrets for pulling the scanner's image."
    )
    resources: ResourceRequirements | None = Field(
        None, description="The scanner's resources. By default at most 500m of CPU and 512Mi of memory."
    )
    priority_class_name: str = Field(
        "",
        max_length=253,
        pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$",
        description="The scan pods' PriorityClass.",
    )
    job_ttl: str = Field(
        "",
        alias="jobTTL",
        max_length=20,
        pattern=durations.PATTERN,
        description="How long to keep a finished Job, such as 1h. By default it goes once its result is stored.",
    )
    max_concurrent_nodes: int = Field(100, ge=1, le=1000, description="How many Jobs run at once.")
    require_full_coverage: bool = Field(
        False, description="Make the verdict Error, and not NonCompliant, if a Linux node was skipped, for any reason."
    )
    cluster_checks: bool = Field(
        True, description="builtin and kube-bench: also run the cluster-wide checks, unless scanType is worker."
    )
    keep_raw_result: bool = Field(False, description="Store each node's redacted scanner output on its result.")
    unmodified_content: bool = Field(
        False, description="openscap: do not adapt the content's detection of Kubernetes and of the control plane."
    )
    content: ConfigMapKey | None = Field(
        None, description="openscap: a SCAP data stream to use in place of the image's."
    )
    tailoring: ConfigMapKey | None = Field(None, description="openscap: an XCCDF tailoring file.")

    def scanner_options(self) -> ScanOptions:
        return ScanOptions(self.benchmark, self.profile, self.content, self.tailoring, self.unmodified_content)


class HistoryEntry(Model):
    scan_id: ScanID = Field(alias="scanID", description="The run, for `report --scan-id`.")
    scan_time: Time = Field(description="When it started.")
    phase: Literal["Done", "Failed"] = Field(description="How it ended.")
    result: Verdict = Field(description="Its verdict.")
    summary: Summary = Field(description="Its checks, counted by status.")
    result_ref: str = Field(description="Its ComplianceScanResult.")
    benchmark: str = Field("", description="Its benchmark.")
    scanned_nodes: int = Field(0, description="Nodes that gave a result with no ERROR.")
    matching_nodes: int = Field(0, description="Nodes that matched the scan, skipped ones included.")
    findings: SeverityCounts = Field(SeverityCounts(), description="Findings that are not excused, over all nodes.")
    new_findings: int = Field(0, description="Open findings, over all nodes and objects, that nobody had accepted.")
    overdue: SeverityCounts = Field(SeverityCounts(), description="Open findings past due, over all nodes and objects.")
    overdue_time: Time | None = Field(None, description="From when a finding is overdue, until a run shows otherwise.")
    excused: int = Field(0, description="Checks that an exception excused.")

    @classmethod
    def of(cls, run: RunRecord) -> Self:
        return cls(
            scan_id=run.scan_id,
            scan_time=run.scan_start_time,
            phase="Failed" if has_failed(run) else "Done",
            result=run.result or Verdict.ERROR,
            summary=run.summary,
            result_ref=result_name(run.scan_name, run.scan_id),
            benchmark=run.benchmark,
            scanned_nodes=run.node_count - run.errored_nodes,
            matching_nodes=run.node_count + len(run.skipped_nodes),
            findings=run.findings,
            new_findings=run.new_findings,
            overdue=run.overdue,
            overdue_time=run.overdue_time,
            excused=run.excused,
        )

    @property
    def has_results(self) -> bool:
        """A run that scanned nothing must not hide a regression from the one after it."""
        is_of_objects = not self.matching_nodes and self.summary.evaluated > 0
        return self.scanned_nodes > 0 or is_of_objects or self.result is not Verdict.ERROR


class ScanStatus(Model):
    """The current run, and those before it."""

    phase: Phase | None = Field(None, description="Where the current run stands.")
    last_scan_time: Time | None = Field(None, description="When the latest run started.")
    last_scan_id: str = Field("", alias="lastScanID", description="The latest run.")
    last_scan_result: Verdict | None = Field(None, description="The latest run's verdict. Absent until it ends.")
    last_successful_time: Time | None = Field(None, description="When a run last ended Done with no Error.")
    scan_history: list[HistoryEntry] = Field([], max_length=20, description="Ended runs, the newest first.")
    conditions: list[Condition] = Field(
        [],
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
        description="Complete, Failed, Progressing, FullCoverage, Scheduled, Signed, Archived, Reconciling, Stalled.",
    )
    active_jobs: int = Field(0, ge=0, description="Jobs whose result is not stored yet.")
    active_scanner: ScannerName | None = Field(None, description="The scanner of the latest run.")
    next_schedule_time: Time | None = Field(None, description="When the schedule next starts a run.")
    progress: str = Field("", description="Nodes finished of nodes planned, such as 2/3.")
    last_trigger: str = Field("", description="A digest of the trigger annotation, while it is being handled.")
    observed_generation: int = Field(0, description="The generation of the spec that this status speaks of.")


class ComplianceScan(Model):
    """Scans the cluster's nodes against a benchmark: when created, when triggered, and on a schedule."""

    metadata: ObjectMeta
    spec: ScanSpec
    status: ScanStatus = ScanStatus()
