"""The reconciler. Each call takes a scan one step on, and any step can be repeated after a crash.

Pending     store the plan, before any Job exists
Launching   create the first window of Jobs
Running     as each Job ends: store its result, remove it, start the next
Collecting  complete the result, then write the status once
otherwise   adopt and sweep, then wait for an edit, a trigger or the schedule
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import ValidationError

from compliance_operator import __version__
from compliance_operator.api import names
from compliance_operator.api.meta import ObjectMeta
from compliance_operator.api.results import Plan
from compliance_operator.api.scan import ComplianceScan, Phase
from compliance_operator.core.durations import parse_duration
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.records import Origin
from compliance_operator.runtime import events
from compliance_operator.runtime.resources import NAMESPACES, Json
from compliance_operator.runtime.transport import ApiError
from compliance_operator.scans.caches import AnyScan
from compliance_operator.scans.context import Context
from compliance_operator.scans.nodes import causes
from compliance_operator.scans.nodes.steps import Surroundings, decide_steps
from compliance_operator.scans.nodes.work import NodeWork
from compliance_operator.scans.observed import UnreadableScan, is_running
from compliance_operator.scans.publish.archiver import Archiver
from compliance_operator.scans.publish.metrics import RunCounters
from compliance_operator.scans.run import completion, lifecycle, status
from compliance_operator.scans.run.keeping import Keeper
from compliance_operator.scans.run.planning import awaits_benchmark, plan_run
from compliance_operator.scans.run.signing_key import KeyFiles
from compliance_operator.scans.run.state import load_run
from compliance_operator.scans.run.status import Draft
from compliance_operator.scans.run.survey import survey
from compliance_operator.store import custody, deleting, writing
from compliance_operator.store.identity import RunIdentity
from compliance_operator.store.kinds import SCANS
from compliance_operator.store.reading import StoredRun

# Progress is written this often at most, however many nodes there are.
_PROGRESS_SECONDS = 2
_KEY_POLL_SECONDS = 1


class Reconciler:
    def __init__(
        self,
        context: Context,
        counters: RunCounters,
        scope: lifecycle.SingletonScope,
        keys: KeyFiles | None,
        on_swept: Callable[[str], None],
        archiver: Archiver | None = None,
    ) -> None:
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._counters = counters
        self._scope = scope
        release_name = os.environ.get("HELM_RELEASE", lifecycle.Release().name)
        self._release = lifecycle.Release(release_name, context.caches.jobs.resource.namespace)
        self._keys = keys
        self._keeper = Keeper(context, on_swept, archiver.note_removal if archiver else lambda run: None)
        self._archiver = archiver
        # By scan name. They only save requests.
        self._work: dict[str, NodeWork] = {}
        self._last_plans: dict[str, tuple[RunIdentity, Plan | None]] = {}
        # Two scans must not both find that nothing is running.
        self._starting = asyncio.Lock()

    async def reconcile(self, name: str) -> float | None:
        self._counters.reconciles.inc()
        scan = self._caches.scans.get(name)
        await self._forget_what_ended(name, scan)
        if not scan:
            return None
        try:
            wake_at = await self._step(scan)
        except Exception as error:
            await self._report(scan, error)
            raise
        return (wake_at - self._context.clock()).total_seconds() if wake_at else None

    async def stop(self) -> None:
        """Another process may lead before this one does again, so nothing that was known can be kept."""
        stopping = [work.stop() for work in self._work.values()]
        self._work.clear()
        self._keeper.forget_all()
        self._last_plans.clear()
        await asyncio.gather(*stopping)

    async def _step(self, scan: AnyScan) -> datetime | None:
        """Returns when to look again. Each write to the scan wakes us by itself."""
        meta, now = scan.metadata, self._context.clock()
        if meta.deletion_timestamp:
            return await self._let_go(meta)
        if names.PING in meta.annotations:
            await self._remove_annotation(meta, names.PING)
            return None
        # Before anything can start, so that runs back to back are swept too, and a first run knows the adopted ones.
        news = self._archiver and self._archiver.news(meta.uid)
        if isinstance(scan, ComplianceScan) and await self._keeper.tidy_some(scan, news):
            return now
        if names.FINALIZER in meta.finalizers:
            await self._remove_finalizer(meta)
            return None
        if isinstance(scan, UnreadableScan):
            await self._write(scan, lifecycle.refuse(scan, now))
            return None
        if await self._decide(scan, now):
            return None
        if scan.status.last_trigger:
            await self._remove_annotation(meta, names.TRIGGER)
            return None
        match scan.status.phase:
            case Phase.PENDING:
                return await self._plan(scan)
            case Phase.LAUNCHING | Phase.RUNNING:
                return await self._advance(scan)
            case Phase.COLLECTING:
                return await self._complete(scan)
        return None if self._keeper.obstacle(scan) else scan.status.next_schedule_time

    async def _decide(self, scan: ComplianceScan, now: datetime) -> bool:
        """Says whether the status changed."""
        last_plan, heir = await self._last_plan(scan), self._keeper.with_adopted(scan)
        shortest = parse_duration(self._context.settings.min_schedule_interval)
        async with self._starting:
            others = [other for other in self._caches.scans.values() if isinstance(other, ComplianceScan)]
            draft = lifecycle.decide(
                heir,
                others,
                self._scope,
                now,
                names.new_scan_id(now),
                shortest,
                last_plan=last_plan,
                obstacle=self._keeper.obstacle(scan),
                release=self._release,
            )
            if heir is not scan:
                draft.event("RunsAdopted", "The history now has runs that an earlier scan of this name left.")
            return await self._write(scan, self._with_archived(draft, scan))

    def _with_archived(self, draft: Draft, scan: ComplianceScan) -> Draft:
        return self._archiver.shown_on(draft, scan.metadata.uid) if self._archiver else draft.without(status.ARCHIVED)

    async def _last_plan(self, scan: ComplianceScan) -> Plan | None:
        """Only a scan that was edited needs it."""
        if is_running(scan.status) or not scan.status.last_scan_id or scan.metadata.generation == 1:
            return None
        name, run = scan.metadata.name, RunIdentity.of(scan)
        if name not in self._last_plans or self._last_plans[name][0] != run:
            try:
                stored = await StoredRun.read(self._client, run.scan_uid, run.result_name)
            except ValidationError:
                stored = None
            self._last_plans[name] = run, stored.record.plan if stored else None
        return self._last_plans[name][1]

    async def _plan(self, scan: ComplianceScan) -> datetime | None:
        now, owners = self._context.clock(), self._context.config.owners
        kube_system = await self._client.get(NAMESPACES, "kube-system")
        origin = Origin(
            cluster_id=kube_system["metadata"]["uid"] if kube_system else "",
            kubernetes_version=await self._client.server_version(),
            cluster_name=self._context.config.cluster_name,
            operator_version=__version__,
            operator_namespace=self._caches.jobs.resource.namespace,
            cluster_owner=owners.cluster,
        )
        # A node that the cache had missed would be neither scanned nor named, and the run could be Compliant.
        await self._caches.nodes.refresh()
        started, seen = scan.status.last_scan_time or now, await survey(self._context, scan.spec)
        if awaits_benchmark(self._context.catalog, scan, seen, now):
            return now + timedelta(seconds=1)
        nodes, settings = self._caches.nodes.values(), self._context.settings
        record = plan_run(self._context.catalog, scan, started, nodes, origin, settings, seen, owners.label)
        identity = RunIdentity(scan.metadata.name, scan.metadata.uid, record.scan_id, record.scanner)
        stored = (await writing.store_plan(self._client, identity, record, awaits_archive=bool(self._archiver)))["spec"]
        draft = Draft(scan.status, now).observe(stored["plan"]["generation"])
        if draft.status.observed_generation != scan.status.observed_generation:
            status.show_new_spec(draft.condition(status.COMPLETE, False, "Running"))
        draft.set(phase=Phase.LAUNCHING, active_scanner=ScannerName(stored["scanner"]))
        await self._write(scan, draft.set(progress=f"0/{stored['nodeCount']}"))
        return None

    async def _advance(self, scan: ComplianceScan) -> datetime | None:
        if not (work := await self._work_for(scan)):
            return None
        run, caches, now = work.run, self._caches, self._context.clock()
        jobs = work.jobs()
        run.forget_departed(jobs)
        around = Surroundings(
            now, self._context.grace, jobs, caches.pod_of, caches.warning_about, caches.nodes.get, work.busy
        )
        decision = decide_steps(run, around)
        for step in decision.steps:
            work.start(step)

        phase = scan.status.phase
        if not run.remaining and not work.busy:
            phase = Phase.COLLECTING
        elif decision.window_is_launched or run.nodes_finished:
            phase = Phase.RUNNING
        if phase is scan.status.phase and now < run.next_report:
            return min(decision.wake_at, run.next_report)
        draft = Draft(scan.status, now).set(phase=phase)
        status.show_running(draft, run, decision.active_jobs, decision.blocked)
        if await self._write(scan, draft):
            run.reported(now, _PROGRESS_SECONDS, draft.events)
        return decision.wake_at

    async def _complete(self, scan: ComplianceScan) -> datetime | None:
        if not (work := await self._work_for(scan)):
            return None
        run, now = work.run, self._context.clock()
        if self._keys and self._keys.may_still_come():
            message = "The signing key has not reached the manager's pod yet. The run is sealed once it has."
            await self._write(
                scan, Draft(scan.status, now).condition(status.PROGRESSING, False, "AwaitingKey", message)
            )
            return now + timedelta(seconds=_KEY_POLL_SECONDS)
        key = self._keys.load() if self._keys else None
        try:
            record = await completion.complete(
                self._client,
                scan,
                run.identity.result_name,
                now,
                None if isinstance(key, Failure) else key,
                run.passed_over,
                self._context.config.max_exception_days,
                self._context.config.remediation_days,
            )
        except completion.ResultsMissing:
            del self._work[scan.metadata.name]
            await self._write(scan, Draft(scan.status, now).set(phase=Phase.RUNNING))
            return None
        draft = Draft(scan.status, self._context.clock())
        status.show_ended(draft, record, scan.spec.max_history)
        if record.seal and record.seal.signature:
            draft.condition(status.SIGNED, True, "Signed", f"The key is {record.seal.key_id}.")
        elif isinstance(key, Failure):
            draft.condition(status.SIGNED, False, key.reason, key.message).event(key.reason, key.message, warning=True)
        await self._write(scan, self._with_archived(draft, scan))
        self._counters.count(record, run.errors)
        return None

    async def _work_for(self, scan: ComplianceScan) -> NodeWork | None:
        name = scan.metadata.name
        if name not in self._work:
            if run := await load_run(self._client, RunIdentity.of(scan)):
                self._work[name] = NodeWork(self._context, run)
            else:
                # The result was deleted by hand, and with it the plan and the rule text. The run starts over.
                await deleting.discard_run(self._client, self._caches.jobs.resource, RunIdentity.of(scan))
                await self._write(scan, Draft(scan.status, self._context.clock()).set(phase=Phase.PENDING))
        return self._work.get(name)

    async def _forget_what_ended(self, name: str, scan: AnyScan | None) -> None:
        if not scan:
            self._keeper.forget(name)
            self._last_plans.pop(name, None)
        going_on = isinstance(scan, ComplianceScan) and is_running(scan.status)
        current = RunIdentity.of(scan) if isinstance(scan, ComplianceScan) and going_on else None
        work = self._work.get(name)
        if work and (work.run.identity != current or (scan and scan.metadata.deletion_timestamp)):
            await self._work.pop(name).stop()

    async def _let_go(self, meta: ObjectMeta) -> datetime | None:
        if await deleting.remove_some_jobs(self._client, self._caches.jobs.resource, meta.uid):
            return self._context.clock()
        if names.FINALIZER in meta.finalizers:
            # It was deleted with the old operator, and whoever has installed this one may not know that it is doomed.
            for run in await custody.runs_of(self._client, meta.name, meta.uid):
                if run.owner_uids:
                    await custody.hand_over(self._client, run, None)
            await self._remove_finalizer(meta)
        return None

    async def _remove_finalizer(self, meta: ObjectMeta) -> None:
        """Any finalizer would hang a deletion that takes the operator, or its rights, along with the scan."""
        others = [each for each in meta.finalizers if each != names.FINALIZER]
        await self._patch(meta, {"metadata": {"resourceVersion": meta.resource_version, "finalizers": others}})

    async def _remove_annotation(self, meta: ObjectMeta, key: str) -> None:
        """The tests keep a newer value, or a newer scan's, from going with it."""
        path = "/metadata/annotations/" + key.replace("/", "~1")
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": meta.uid},
            {"op": "test", "path": path, "value": meta.annotations[key]},
            {"op": "remove", "path": path},
        ]
        await self._patch(meta, patch)

    async def _patch(self, meta: ObjectMeta, patch: Json | list[Json]) -> None:
        self._caches.scans.remember(await self._client.patch(SCANS, meta.name, patch))

    async def _write(self, scan: AnyScan, draft: Draft) -> bool:
        """Says whether there was anything to write. The resourceVersion makes a stale decision fail."""
        meta, stored = scan.metadata, draft.status.stored()
        if stored == scan.status.stored():
            return False
        body = SCANS.new({"name": meta.name, "uid": meta.uid, "resourceVersion": meta.resource_version}, status=stored)
        self._caches.scans.remember(await self._client.replace(SCANS, body, "status"))
        for event in draft.events:
            await events.record(self._client, SCANS.reference(meta.name, meta.uid), event, draft.now)
        return True

    async def _report(self, scan: AnyScan, error: Exception) -> None:
        """A run that cannot go on says why, if the API server takes that much."""
        if isinstance(error, ApiError) and error.status == 409:
            return
        self._counters.errors.labels(scan.status.phase or Phase.PENDING).inc()
        if is_running(scan.status) and not (isinstance(error, ApiError) and error.status == 0):
            cause = (
                causes.api_error(error.message)
                if isinstance(error, ApiError)
                else causes.cause("InternalError", "The operator could not take the run further")
            )
            draft = Draft(scan.status, self._context.clock())
            with suppress(ApiError):
                await self._write(scan, draft.condition(status.PROGRESSING, False, cause.reason, cause.message))
