"""A scan as one who may read only a namespace sees it: its latest run, and that namespace's part of it."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

from compliance_operator.api.namespace_report import HeartbeatSpec, NamespaceReportSpec, OwnCheck, OwnObject, Tracked
from compliance_operator.api.scan import HistoryEntry
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.model import Coverage, NodeReport, Report
from compliance_operator.core.report.shares import outcome_of
from compliance_operator.core.results.acceptance import Departure
from compliance_operator.core.results.ages.clocks import Clocks, Start, subject_of
from compliance_operator.core.results.checks import Check, Status, severity_of
from compliance_operator.core.results.deadlines import Ages
from compliance_operator.core.results.drift.new_findings import Scanned, accepted
from compliance_operator.core.results.evaluation import NodeType, ScannerName
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.known import Known
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Entry, Evidence, Offender, Outcome, Standing, standing_of
from compliance_operator.core.results.owners import Owners
from compliance_operator.core.results.records import CLUSTER, Provenance, RunRecord
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.words import some_names
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.history import Runs, StoredScan
from compliance_operator.store.kinds import HEARTBEATS, NAMESPACE_REPORTS
from compliance_operator.store.reading import readable
from compliance_operator.store.teams.stamps import STALE, stamp_of, stamps_in

_PAUSES = (0, 0.5, 1.5)  # before each attempt: the heartbeat is written after the last report
_UNCONFIRMED = Failure(
    reason="Unconfirmed",
    message="The scan's heartbeat does not vouch for this report. It is being renewed, or someone has edited it, or "
    "the chart's namespaceReports.heartbeatReaders leave you out. Try again in a minute, then ask a cluster admin.",
)
_A_COPY = "This is the namespace's copy of the run. It has no seal, and no other run to compare with."
_RUN_ERROR = "The run as a whole ended as Error. A cluster admin's report has the cause."


class TeamScan(Runs):
    def __init__(self, name: str, report: Report) -> None:
        self.name, self.history, self._report = name, [HistoryEntry.of(report.run)], report

    @classmethod
    async def read(cls, client: Client, name: str, namespace: str) -> Self:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            stored = await _stored_report(client, name, namespace)
            heartbeat = await _heartbeat(client, name)
            if not heartbeat or stamp_of(stored["metadata"]) in stamps_in(heartbeat):
                break
        with readable("the namespace's report"):
            return cls(name, report_from(stored, heartbeat, datetime.now(UTC)))

    def ended_run(self, scan_id: str | None = None) -> HistoryEntry:
        (latest,) = self.history
        if (scan_id or "").strip().lower() not in ("", latest.scan_id):
            raise CommandError(f"with a namespace's rights, only the latest run can be read, which is {latest.scan_id}")
        return latest

    async def report(
        self, entry: HistoryEntry, *, only_node: str = "", keep_evidence: bool = True, namespace: str = ""
    ) -> Report:
        return self._report

    async def last_good(self, entry: HistoryEntry, report: Report) -> dict[str, Outcome]:
        return {}


async def scan_as_allowed(client: Client, name: str, namespace: str) -> Runs:
    """The scan itself, or for one who may not read that, the namespace's report of it."""
    try:
        return await StoredScan.read(client, name)
    except ApiError as error:
        if error.status != 403:
            raise
        if not namespace:
            raise CommandError(f"{error}. A namespace's admin can read its part with `report {name} -n NS`.") from None
    return await TeamScan.read(client, name, namespace)


async def _stored_report(client: Client, name: str, namespace: str) -> Json:
    reports = NAMESPACE_REPORTS.within(namespace)
    if re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", name) and (stored := await client.get(reports, name)):
        return stored
    others = [each["metadata"]["name"] async for each in client.items(reports, metadata_only=True)]
    hint = f"it has {some_names(others, 10)}" if others else "no built-in scan has published one there yet"
    raise CommandError(f"the namespace {namespace} has no report of a scan {name!r}; {hint}")


async def _heartbeat(client: Client, name: str) -> HeartbeatSpec | None:
    with suppress(ApiError), readable("the scan's heartbeat"):
        if stored := await client.get(HEARTBEATS, name):
            return HeartbeatSpec.model_validate(stored["spec"])
    return None


def report_from(stored: Json, heartbeat: HeartbeatSpec | None, now: datetime) -> Report:
    """Whether it is stale goes by the reader's clock, since the operator may be what has stopped."""
    metadata, spec = stored["metadata"], NamespaceReportSpec.model_validate(stored["spec"])
    heartbeat = heartbeat if stamp_of(metadata) in stamps_in(heartbeat) else None
    problem = _UNCONFIRMED if not heartbeat else STALE if now >= heartbeat.stale_at else spec.problem
    exceptions = {each.name: each for each in spec.exceptions}
    checks = [_entry(check, exceptions) for check in spec.checks]
    for rule in spec.passed:
        entry = Entry(rule, Status.PASS, severity_of(Status.PASS, rule), Standing.PASSED, False, None, "", [CLUSTER])
        checks.append((entry, Evidence()))
    result = Verdict.ERROR if problem else spec.result
    outcome = replace(outcome_of(checks), verdict=result)
    started, ended = (heartbeat.scan_start_time, heartbeat.scan_end_time) if heartbeat else (spec.changed, spec.changed)
    run = RunRecord(
        scan_id=heartbeat.scan_id if heartbeat else spec.changed_in,
        scan_name=metadata["name"],
        scanner=ScannerName.BUILTIN,
        benchmark=spec.benchmark,
        tailoring=spec.tailoring,
        node_count=0,
        summary=outcome.summary,
        scan_start_time=started,
        scan_end_time=ended,
        result=None,  # a team is not told the whole run's
        failure=problem,
        baseline=Known(),
        exceptions=spec.exceptions,
        ages=Ages(allowed_days=spec.allowed_days, clocks=_clocks(spec.checks).packed()) if spec.allowed_days else None,
    )
    evidence = [seen for _, seen in checks[: len(spec.checks)]]
    provenance = Provenance(benchmark=spec.benchmark)
    return Report(
        run=run,
        verdict=result,
        summary=outcome.summary,
        coverage=Coverage(0, 0, 0, 0, 0),
        nodes=[NodeReport(CLUSTER, NodeType.CLUSTER, outcome, evidence, provenance, started, ended)],
        entries=[entry for entry, _ in checks],
        title=spec.title,
        only_node=CLUSTER,
        namespace=metadata["namespace"],
        remarks=[_A_COPY, *[_RUN_ERROR] * bool(heartbeat and heartbeat.state == "Error" and not problem)],
        known=_not_new(run, spec.checks).model_copy(update={"scan_id": heartbeat.accepted_run if heartbeat else ""}),
        owners=Owners({metadata["namespace"]: spec.owner} if spec.owner else {}),
    )


def _named(own: OwnObject) -> NamedObject:
    return NamedObject(own.kind, own.name, own.namespace, own.detail, faults=own.faults)


def _entry(check: OwnCheck, exceptions: Mapping[str, AppliedException]) -> tuple[Entry, Evidence]:
    unexcused = standing_of(Check(id=check.rule.id, status=check.status, manual=check.manual))

    def stands(tracked: Tracked) -> tuple[Standing, AppliedException | None]:
        exception = exceptions.get(tracked.exception)
        return Standing.EXCUSED if exception else unexcused, exception

    # Those that are not excused come first.
    standing, exception = stands(check.objects[0] if check.objects else check)
    evidence = Evidence(reason=check.reason, remediation=check.rule.remediation, advice=check.rule.remediation)
    entry = Entry(check.rule, check.status, check.severity, standing, check.manual, exception, check.note, [CLUSTER])
    entry.evidence = {evidence: [CLUSTER]}
    entry.objects = [Offender(_named(each), *stands(each)) for each in check.objects]
    entry.departures = {
        _named(each).key: Departure(exceptions[each.departs_from], each.beyond)
        for each in check.objects
        if each.departs_from in exceptions
    }
    return entry, evidence


def _not_new(run: RunRecord, checks: Sequence[OwnCheck]) -> Known:
    """As if someone had accepted a run with all but the new findings."""
    old = [
        _entry(check.model_copy(update={"objects": objects}), {})
        for check in checks
        if (objects := [each for each in check.objects if not each.new]) or not (check.objects or check.new)
    ]
    return accepted(run, {CLUSTER: Scanned(NodeType.CLUSTER, outcome_of(old))})


def _clocks(checks: Sequence[OwnCheck]) -> Clocks:
    """Here a check's ID stands for its rules."""
    rows: dict[str, set[tuple[str, Start]]] = defaultdict(set)
    for check in checks:
        subjects: list[tuple[str | NamedObject, Tracked]] = [(_named(each), each) for each in check.objects]
        for subject, tracked in subjects or [(CLUSTER, check)]:
            if tracked.first_seen:
                start = Start(int(tracked.first_seen.timestamp()), tracked.at_least)
                rows[subject_of(subject)].add((check.rule.id, start))
    objects = {subject: frozenset(row) for subject, row in rows.items()}
    nodes = {key: objects.pop(key) for key in [subject_of(CLUSTER)] if key in objects}
    return Clocks(nodes, objects, {check.rule.id: (check.rule.id,) for check in checks})
