"""ComplianceNamespaceReport and ComplianceHeartbeat: what a team may read of a scan.

A report is rewritten only when its namespace's findings change, so it cannot say how fresh it is. The heartbeat does.
"""

from typing import Literal

from pydantic import Field

from compliance_operator.api.meta import ObjectMeta
from compliance_operator.core.model import Model, Time
from compliance_operator.core.results.checks import Rule, Severity, Status
from compliance_operator.core.results.deadlines import AllowedDays
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.records import ScanID
from compliance_operator.core.results.tailoring import Tailoring
from compliance_operator.core.results.verdict import Verdict


class Tracked(Model):
    exception: str = Field("", description="The exception that excuses it.")
    new: bool = Field(False, description="The run that was accepted did not have it.")
    first_seen: Time | None = Field(None, description="When a run first found it.")
    at_least: bool = Field(False, description="It may be older than that.")
    due: Time | None = Field(None, description="When it has to be fixed.")


class OwnObject(Tracked):
    kind: str = Field(description="Such as Deployment. A pod is named by its top owner.")
    name: str = Field(description="Its name.")
    namespace: str = Field("", description="Empty for the Namespace itself, and for a ClusterRoleBinding.")
    detail: str = Field("", description="What was found. Of a ClusterRoleBinding, only this namespace's subjects.")
    faults: tuple[str, ...] = Field((), description="Each thing that it does, where `detail` does not list them all.")
    departs_from: str = Field("", description="An exception that it does more than, or that it came after.")
    beyond: list[str] = Field([], description="What it does that this exception does not accept.")


class OwnCheck(Tracked):
    rule: Rule = Field(description="What the check asks, and how to meet it.")
    status: Status = Field(description="The outcome in this namespace.")
    severity: Severity = Field(description="How much a failure matters.")
    manual: bool = Field(False, description="A person has to judge it.")
    reason: str = Field("", description="Why it has this status, where that is not plain.")
    note: str = Field("", description="A warning about a check that misleads.")
    objects: list[OwnObject] = Field([], description="The objects that fail it, or that the person should look at.")


class OwnCounts(Model):
    high: int = Field(description="Open findings of high severity. A finding is one check on one object.")
    medium: int = Field(description="Open findings of medium severity.")
    low: int = Field(description="Open findings of low severity.")
    overdue: int = Field(description="Open findings that are past their date.")
    excused: int = Field(description="Findings that a waiver covers.")
    manual: int = Field(description="Checks that wait for a person.")


class NamespaceReportSpec(Model):
    """One namespace's part of a scan's cluster-wide checks."""

    result: Verdict = Field(description="The verdict for this namespace alone.")
    problem: Failure | None = Field(None, description="Why the result is Error, if no check says so.")
    changed: Time = Field(description="The end of the last run that changed these findings.")
    changed_in: ScanID = Field(description="That run.")
    benchmark: str = Field("", description="The benchmark.")
    title: str = Field("", description="Its title.")
    tailoring: Tailoring | None = Field(None, description="Set if that is a ComplianceBenchmark.")
    owner: str = Field("", description="Who answers for this namespace.")
    counts: OwnCounts | None = Field(None, description="The findings, counted.")
    fix_first: str = Field("", description="The object whose fix closes the most.")
    allowed_days: AllowedDays | None = Field(None, description="How long a finding may stay open.")
    checks: list[OwnCheck] = Field([], description="Those that did not pass here, the most pressing first.")
    passed: list[Rule] = Field([], description="Those that passed here.")
    exceptions: list[AppliedException] = Field([], description="Those that bear on this namespace's objects.")


class ComplianceNamespaceReport(Model):
    """A namespace's own findings, for whoever administers it. It has the name of its ComplianceScan."""

    metadata: ObjectMeta
    spec: NamespaceReportSpec


class HeartbeatSpec(Model):
    """The run that the namespaces' reports stand for."""

    scan_id: ScanID = Field(alias="scanID", description="The latest run that has been published.")
    scan_start_time: Time = Field(description="When it started.")
    scan_end_time: Time = Field(description="When it ended.")
    stale_at: Time = Field(description="From then on, with no later run, no report is to be relied on.")
    state: Literal["Current", "Incomplete", "Error", "Stale"] = Field(
        description="Incomplete while some namespace's report is not of this run. Error if the run's verdict was that."
    )
    accepted_run: str = Field("", description="The run against which findings count as new.")
    unfinished: bool = Field(False, description="Some report could not be written, and will be tried again.")
    stamps: str = Field("", description="A digest of each report that holds for this run: 11 characters each.")


class ComplianceHeartbeat(Model):
    """When a scan last ran. Everyone may read it, so it names no namespace and holds no finding."""

    metadata: ObjectMeta
    spec: HeartbeatSpec
