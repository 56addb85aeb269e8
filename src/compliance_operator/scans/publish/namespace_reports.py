"""Give each namespace its part of a scan's latest run, then say in the heartbeat which reports hold.

A report that the heartbeat vouches for, and whose content is the same, is not written again. One that the run has
nothing for keeps its findings and becomes an Error, so that no namespace looks clean for want of a result.
"""

import asyncio
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import structlog

from compliance_operator.api.namespace_report import HeartbeatSpec, NamespaceReportSpec
from compliance_operator.api.scan import ComplianceScan, ScanType
from compliance_operator.core.report.builder import ReportBuilder
from compliance_operator.core.results.checks import SCAN_ERROR_ID
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.records import CLUSTER, RunRecord
from compliance_operator.core.results.seal import canonical, sha256
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import NAMESPACES, Json
from compliance_operator.runtime.transport import ApiError
from compliance_operator.runtime.workqueue import WorkQueue
from compliance_operator.scans.caches import AnyScan
from compliance_operator.scans.context import Context
from compliance_operator.store.kinds import HEARTBEATS, NAMESPACE_REPORTS, SCANS
from compliance_operator.store.reading import StoredRun
from compliance_operator.store.teams.copies import copies_of
from compliance_operator.store.teams.stamps import CONTENT, STALE, content_of, stamp_of, stamps_in
from compliance_operator.store.teams.withdrawal import withdraw

log = structlog.get_logger()

# A key of the queue that no scan can have. It finds what a deleted scan, or an earlier setting, has left.
EVERY_HEARTBEAT = "(heartbeats)"
# For a scan with no schedule. It is the default of `fleet`, and of the chart's alert.
_STALE_AFTER = timedelta(days=8)
_NOT_SCANNED = Failure(
    reason="NotScanned",
    message="The latest run has no result for this namespace, so these findings are those of an earlier one. "
    "A cluster admin's report has the cause.",
)
_PAGE = 50
_REFUSALS = (400, 403, 404, 413, 422)


async def publish(context: Context, queue: WorkQueue, name: str) -> float | None:
    """Returns the seconds until the run is stale."""
    client, scan, now = context.client, context.caches.scans.get(name), context.clock()
    if name == EVERY_HEARTBEAT:
        async for each in client.items(HEARTBEATS, metadata_only=True):
            queue.add(each["metadata"]["name"])
        return None
    stored = await client.get(HEARTBEATS, name)
    if not scan or not context.config.namespace_reports:
        # The garbage collector takes a deleted scan's too, unless that was deleted with --cascade=orphan.
        if stored:
            await withdraw(client, name)
        return None
    if not stored and not (scan.status.scan_history and _looks_at_namespaces(scan)):
        return None
    before = HeartbeatSpec.model_validate(stored["spec"]) if stored else None
    latest = next(iter(scan.status.scan_history), None)
    is_news = latest and (not before or before.unfinished or before.scan_id != latest.scan_id)
    if before and not is_news and (before.state == "Stale" or now < before.stale_at):
        return _until_stale(before, now)
    run = await StoredRun.read(client, scan.metadata.uid, latest.result_ref) if latest and is_news else None
    if not (heartbeat := _heartbeat_of(run.record) if run else before):
        return None
    if now >= heartbeat.stale_at:
        heartbeat = heartbeat.model_copy(update={"state": "Stale"})
    reports = _Reports(client, name, scan.metadata.uid, heartbeat)
    await reports.look(stamps_in(before))
    if run and heartbeat.state != "Stale":
        copies = await _copies(run)
        while copy := await asyncio.to_thread(next, copies, None):
            await reports.write(*copy)
    await reports.mark_the_rest(STALE if heartbeat.state == "Stale" else _NOT_SCANNED)
    await reports.vouch(stored)
    return _until_stale(heartbeat, now)


def _looks_at_namespaces(scan: AnyScan) -> bool:
    if not isinstance(scan, ComplianceScan):
        return False
    spec = scan.spec
    return spec.scanner is ScannerName.BUILTIN and spec.cluster_checks and spec.scan_type is not ScanType.WORKER


def _until_stale(heartbeat: HeartbeatSpec, now: datetime) -> float | None:
    return None if heartbeat.state == "Stale" else (heartbeat.stale_at - now).total_seconds()


def _heartbeat_of(run: RunRecord) -> HeartbeatSpec:
    ended, due = run.scan_end_time or run.scan_start_time, run.chain and run.chain.due
    return HeartbeatSpec(
        scan_id=run.scan_id,
        scan_start_time=run.scan_start_time,
        scan_end_time=ended,
        stale_at=due.deadline if due else ended + _STALE_AFTER,
        state="Error" if run.result is Verdict.ERROR else "Current",
        accepted_run=run.baseline.scan_id if run.baseline else "",
    )


async def _copies(run: StoredRun) -> Iterator[tuple[str, NamespaceReportSpec]]:
    """The nodes' results are not read, so this costs the same in a cluster of thousands."""
    async for record in run.some_nodes([CLUSTER]):
        if all(check.id != SCAN_ERROR_ID for check in record.non_pass_results):
            builder = ReportBuilder(run.record, only_node=CLUSTER)
            await asyncio.to_thread(builder.add, record, await run.rule_text(record.rule_set_ref))
            return copies_of(await asyncio.to_thread(builder.finish), record.namespaces)
    return iter(())


class _Old(NamedTuple):
    uid: str
    version: str
    content: str
    stamp: str


async def _existing(client: Client, name: str) -> dict[str, _Old]:
    listed = client.items(NAMESPACE_REPORTS, fields=f"metadata.name={name}", metadata_only=True, size=_PAGE)
    return {
        meta["namespace"]: _Old(meta["uid"], meta["resourceVersion"], content_of(meta), stamp_of(meta))
        async for meta in (each["metadata"] async for each in listed)
    }


class _Reports:
    """One scan's, over one publication."""

    def __init__(self, client: Client, name: str, scan_uid: str, heartbeat: HeartbeatSpec) -> None:
        self._client, self._name, self._scan_uid, self._heartbeat = client, name, scan_uid, heartbeat
        self._left: dict[str, _Old] = {}
        self._vouched: set[str] = set()
        self._stamps: list[str] = []
        self._setback: ApiError | None = None

    async def look(self, vouched: set[str]) -> None:
        self._left, self._vouched = await _existing(self._client, self._name), vouched

    async def write(self, namespace: str, spec: NamespaceReportSpec) -> None:
        if namespace in self._left or await self._was_scanned(namespace):
            await self._put(namespace, spec.stored(), is_whole=True)

    async def _was_scanned(self, namespace: str) -> bool:
        """One that was made again since the run must get neither the findings nor the verdict of the one before."""
        found = await self._client.get(NAMESPACES, namespace, metadata_only=True)
        started = self._heartbeat.scan_start_time
        return found is not None and datetime.fromisoformat(found["metadata"]["creationTimestamp"]) <= started

    async def mark_the_rest(self, problem: Failure) -> None:
        run = self._heartbeat
        empty = NamespaceReportSpec(
            result=Verdict.ERROR, problem=problem, changed=run.scan_end_time, changed_in=run.scan_id
        )
        for namespace, old in list(self._left.items()):
            # Findings that nothing vouches for may be anyone's words.
            await self._put(namespace, empty.stored(), is_whole=old.stamp not in self._vouched)

    async def vouch(self, stored: Json | None) -> None:
        """Raises ApiError if some report is to be tried again."""
        done = {"stamps": "".join(sorted(self._stamps)), "unfinished": self._setback is not None}
        if self._setback and self._heartbeat.state == "Current":
            done["state"] = "Incomplete"
        spec = self._heartbeat.model_copy(update=done).stored()
        if not stored:
            await self._client.create(HEARTBEATS, HEARTBEATS.new(self._metadata(), spec=spec))
        elif stored["spec"] != spec:
            metadata = self._metadata() | {"resourceVersion": stored["metadata"]["resourceVersion"]}
            await self._client.replace(HEARTBEATS, HEARTBEATS.new(metadata, spec=spec), metadata_only=True)
        if self._setback:
            raise self._setback

    async def _put(self, namespace: str, spec: Json, *, is_whole: bool) -> None:
        """Unless it `is_whole`, only its verdict and its problem take the place of the old ones."""
        lasting = {key: value for key, value in spec.items() if key not in ("changed", "changedIn")}
        content = sha256(self._scan_uid.encode() + canonical(lasting))[:32]
        old, reports = self._left.pop(namespace, None), NAMESPACE_REPORTS.within(namespace)
        if old and old.content == content and old.stamp in self._vouched:
            self._stamps.append(old.stamp)
            return
        metadata = self._metadata() | {"annotations": {CONTENT: content}}
        metadata |= {"resourceVersion": old.version} if old else {}
        try:
            if not old:
                written = await self._client.create(reports, reports.new(metadata, spec=spec))
            elif is_whole:
                written = await self._client.replace(reports, reports.new(metadata, spec=spec), metadata_only=True)
            else:
                written = await self._client.patch(reports, self._name, {"metadata": metadata, "spec": lasting})
        except ApiError as error:
            await self._pass_over(namespace, old, error)
        else:
            self._stamps.append(stamp_of(written["metadata"]))

    async def _pass_over(self, namespace: str, old: _Old | None, error: ApiError) -> None:
        """A namespace that has gone, or has a quota or a webhook, must not keep the others from their reports."""
        if error.status == 0:
            raise error
        if error.status not in _REFUSALS or (old and error.status == 404):
            self._setback = error
            return
        if error.status != 404:
            log.warning("a namespace's report was refused", namespace=namespace, cause=error.message)
        if old:
            # No report is better than one that has stopped following the namespace.
            try:
                await self._client.delete(NAMESPACE_REPORTS.within(namespace), self._name, uid=old.uid)
            except ApiError as kept:
                self._setback = kept

    def _metadata(self) -> Json:
        return {"name": self._name, "ownerReferences": [SCANS.reference(self._name, self._scan_uid)]}
