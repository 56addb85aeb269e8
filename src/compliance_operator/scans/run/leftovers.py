"""Look after what deleted scans leave: their Jobs, a run that never ended, and runs that the archive still lacks."""

from contextlib import suppress
from typing import Protocol

from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.chain import ComplianceChain
from compliance_operator.runtime.workqueue import WorkQueue
from compliance_operator.scans.caches import AnyScan
from compliance_operator.scans.context import Context
from compliance_operator.store import chain, custody, deleting, writing
from compliance_operator.store.custody import KeptRun
from compliance_operator.store.kinds import CHAINS, SCANS
from compliance_operator.store.reading import StoredRun

# The queue's keys. A slow archive must not keep Jobs running.
_JOBS, _RUNS = "jobs", "runs"
_LOOK_AGAIN_SECONDS = 30


class Archive(Protocol):
    async def try_upload(self, run: KeptRun) -> bool: ...

    async def try_note_deletion(self, chain: ComplianceChain) -> bool: ...

    def note_removal(self, run: KeptRun) -> None: ...


class Leftovers:
    def __init__(self, context: Context, archive: Archive | None) -> None:
        self.queue = WorkQueue(min_interval=0.5)
        self.unarchived: set[str] = set()  # deleted scans that have a run which the archive would not take
        self._context, self._client = context, context.client
        self._archive = archive
        self._orphaning: set[str] = set()  # UIDs of scans that are being deleted without their runs
        self._cascaded: set[str] = set()  # scans that were deleted with their runs, as the label names them
        self._ended: set[str] = set()  # UIDs of results

    def wake(self) -> None:
        self.queue.add(_JOBS)
        self.queue.add(_RUNS)

    def scan_changed(self, old: AnyScan | None, new: AnyScan | None) -> None:
        """How a scan was deleted shows only in passing. If no operator saw it, the runs stay."""
        if old and (not new or new.metadata.uid != old.metadata.uid):
            if old.metadata.uid not in self._orphaning:
                self._cascaded.add(names.label_value(old.metadata.name))
            self._orphaning.discard(old.metadata.uid)
            self.wake()
        if new and new.metadata.deletion_timestamp and {"orphan", names.FINALIZER} & set(new.metadata.finalizers):
            self._orphaning.add(new.metadata.uid)

    async def reconcile(self, key: str) -> float | None:
        return await (self._remove_jobs() if key == _JOBS else self._settle_runs())

    async def _living(self) -> dict[str, str]:
        """Asked after listing what scans have made, so that a scan which is not here is truly gone."""
        scans = [scan["metadata"] async for scan in self._client.items(SCANS, metadata_only=True)]
        return {scan["uid"]: names.label_value(scan["name"]) for scan in scans}

    async def _remove_jobs(self) -> float | None:
        """The garbage collector is slow at this, and leaves orphans to run."""
        jobs = self._context.caches.jobs.resource
        items = self._client.items(jobs, labels=names.SCAN_UID, metadata_only=True)
        scan_uids = {job["metadata"]["labels"][names.SCAN_UID] async for job in items}
        for uid in scan_uids - (await self._living()).keys():
            while await deleting.remove_some_jobs(self._client, jobs, uid):
                pass
        return None

    async def _settle_runs(self) -> float | None:
        cascaded = set(self._cascaded)
        runs = [run for run in await custody.kept_runs(self._client) if not run.owner_uids]
        living = await self._living()
        runs = [run for run in runs if run.scan_uid not in living]
        if await self._remove_unended(runs):
            # One that was sealed at the last moment is still there.
            return 0
        unclaimed = [run for run in runs if run.labels[names.SCAN_NAME] not in living.values()]
        # Only the archive kept these from going with their scan.
        to_mark = [
            run
            for run in unclaimed
            if run.labels[names.SCAN_NAME] in cascaded and {names.AWAITS_ARCHIVE, names.ARCHIVED} & run.labels.keys()
        ]
        for run in to_mark:
            await writing.label_result(self._client, run.name, names.SCAN_DELETED, "true")
        self._cascaded -= cascaded
        return 0 if to_mark else await self._archive_then_remove(unclaimed)

    async def _remove_unended(self, runs: list[KeptRun]) -> bool:
        unended = [run for run in runs if run.uid not in self._ended and not await custody.has_ended(self._client, run)]
        self._ended = {run.uid for run in runs} - {run.uid for run in unended}
        for run in unended:
            await deleting.remove_run(self._client, run)
        return bool(unended)

    async def _archive_then_remove(self, runs: list[KeptRun]) -> float | None:
        unarchived, has_uploaded = set(), False
        for run in runs:
            if run.is_dispensable and names.SCAN_DELETED in run.labels:
                await self._catch_up_chain(run)
                await deleting.remove_run(self._client, run)
                if self._archive:
                    self._archive.note_removal(run)
            elif self._archive and not run.is_archived:
                if names.ARCHIVED not in run.labels and await self._archive.try_upload(run):
                    has_uploaded = True
                elif not run.is_given_up:
                    unarchived.add(run.labels[names.SCAN_NAME])
        self.unarchived = unarchived
        if has_uploaded:
            return 0
        return None if await self._note_deletions() and not unarchived else _LOOK_AGAIN_SECONDS

    async def _catch_up_chain(self, run: KeptRun) -> None:
        """The operator may have crashed just after it sealed this run."""
        with suppress(ValidationError):
            if stored := await StoredRun.read(self._client, run.scan_uid, run.name):
                await chain.advance(self._client, stored)

    async def _note_deletions(self) -> bool:
        """Says whether that is settled."""
        if not self._archive:
            return True
        chains = [ComplianceChain.model_validate(item) async for item in self._client.items(CHAINS)]
        living = set((await self._living()).values())
        ended = [each for each in chains if names.label_value(each.metadata.name) not in living]
        return all([await self._archive.try_note_deletion(each) for each in ended])
