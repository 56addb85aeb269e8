"""What is known of a run in progress. It only saves requests: all of it can be read again, or done without."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from compliance_operator.api import names
from compliance_operator.api.results import Plan, ResultSpec
from compliance_operator.api.scan import ComplianceScan
from compliance_operator.core.records import CLUSTER, Failure
from compliance_operator.core.scanner import Role, ScannerName
from compliance_operator.runtime.events import Event
from compliance_operator.runtime.resources import Json
from compliance_operator.scans.observed import Job
from compliance_operator.scans.resources import SCANS


@dataclass(frozen=True)
class RunIdentity:
    scan_name: str
    scan_uid: str
    scan_id: str
    scanner: ScannerName

    @classmethod
    def of(cls, scan: ComplianceScan) -> Self:
        scanner = scan.status.active_scanner or scan.spec.scanner
        return cls(scan.metadata.name, scan.metadata.uid, scan.status.last_scan_id, scanner)

    @property
    def result_name(self) -> str:
        return names.result_name(self.scan_name, self.scan_id)

    @property
    def selector(self) -> str:
        return names.run_selector(self.scan_uid, self.scan_id)

    def labels(self) -> dict[str, str]:
        return names.run_labels(self.scan_name, self.scan_uid, self.scan_id, self.scanner)

    def node_labels(self, node: str) -> dict[str, str]:
        return self.labels() | {names.NODE: names.label_value(node)}

    def owner(self) -> Json:
        return SCANS.reference(self.scan_name, self.scan_uid) | {"controller": True}

    def owns(self, item: Json) -> bool:
        return any(owner["uid"] == self.scan_uid for owner in item["metadata"].get("ownerReferences", []))


@dataclass(frozen=True)
class Trouble:
    """A node's step that failed, and will be tried again."""

    cause: Failure | None  # None if it is not worth showing yet
    since: datetime
    count: int
    retry_at: datetime


@dataclass
class Run:
    identity: RunIdentity
    record: ResultSpec
    plan: Plan
    result_uid: str
    # The planned nodes with no stored result, in launch order.
    remaining: dict[str, Role] = field(init=False)
    # The nodes whose stored result holds an ERROR.
    errors: dict[str, Failure] = field(default_factory=dict)
    troubles: dict[str, Trouble] = field(default_factory=dict)
    # Jobs that we removed and the cache may still show.
    released: set[str] = field(default_factory=set)
    # When the status may next show progress, and the causes that already had their Event.
    next_report: datetime = field(init=False)
    announced: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.remaining = {name: group.role for group in self.plan.nodes for name in group.names}
        self.next_report = self.record.scan_start_time

    def reported(self, now: datetime, quiet_seconds: float, events: Iterable[Event]) -> None:
        self.next_report = now + timedelta(seconds=quiet_seconds)
        self.announced.update(event.reason for event in events)

    def forget_departed(self, jobs: Collection[Job]) -> None:
        """Drop what is noted of Jobs that have left the cache, so that it holds no slot and no memory."""
        self.released &= {job.uid for job in jobs}
        with_jobs = {job.node for job in jobs}
        self.troubles = {
            node: each for node, each in self.troubles.items() if node in self.remaining or node in with_jobs
        }

    def finish(self, node: str, error: Failure | None) -> None:
        self.remaining.pop(node, None)
        if error:
            self.errors[node] = error

    @property
    def nodes_finished(self) -> int:
        return self.record.node_count - len(self.remaining) + (CLUSTER in self.remaining)
