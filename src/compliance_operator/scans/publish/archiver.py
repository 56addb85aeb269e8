"""Copy each sealed run to the archive, beside the reconciler, so that a slow upload holds up no run."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog
from prometheus_client import CollectorRegistry, Counter
from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.chain import ComplianceChain
from compliance_operator.api.scan import ComplianceScan
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.text.words import some_names
from compliance_operator.runtime.backoff import Backoff
from compliance_operator.scans.context import Context
from compliance_operator.scans.observed import is_running
from compliance_operator.scans.run.status import ARCHIVED, COMPLETE, RECONCILING, Draft
from compliance_operator.store.bucket import Bucket, BucketError, Occupied, Place
from compliance_operator.store.custody import KeptRun, read_again, runs_of
from compliance_operator.store.kinds import RESULTS
from compliance_operator.store.reading import StoredRun
from compliance_operator.store.writing import label_result

log = structlog.get_logger()

_BACKOFF = Backoff(first=1, longest=30)


class _Unreadable(BucketError):
    pass


@dataclass
class _State:
    """One scan's, for its condition and to wake its reconciler. What is archived is known from the results' labels."""

    archived_through: str = ""
    failure: Failure | None = None
    failures_in_a_row: int = 0
    lacking: Sequence[KeptRun] = ()


class Archiver:
    def __init__(self, context: Context, registry: CollectorRegistry) -> None:
        self._context = context
        self._settings = context.config.archive
        self._states: dict[str, _State] = {}  # by the scan's UID
        self._noted: set[Place] = set()  # the last runs of deleted scans. It only saves requests.
        self._failures = Counter("compliance_archive_failures_total", "Uploads that failed.", registry=registry)
        self._lost = Counter(
            "compliance_archive_lost_runs_total", "Runs that will never be in the archive.", registry=registry
        )

    def news(self, scan_uid: str) -> object:
        """It changes when a run is archived or given up."""
        state = self._states.get(scan_uid)
        return state and (state.archived_through, [(run.uid, run.is_given_up) for run in state.lacking])

    def note_removal(self, run: KeptRun) -> None:
        if run.is_given_up and names.ARCHIVED not in run.labels:
            log.warning("a run that was given up is deleted without the archive", result=run.name)
            self._lost.inc()

    def shown_on(self, draft: Draft, scan_uid: str) -> Draft:
        state, history = self._states.get(scan_uid), draft.status.scan_history
        shown, complete = draft.shown(ARCHIVED), draft.shown(COMPLETE)
        # After a restart, what the status says stands until this process has looked.
        if not history or (not state and shown and (shown.status == "False" or history[0].scan_id in shown.message)):
            return draft
        # It speaks of the latest run that ended, which during a run is not the one that Complete speaks of.
        source = shown if shown and is_running(draft.status) else complete
        show = partial(draft.condition, ARCHIVED, generation=source.observed_generation if source else 0)
        if state and (failure := state.failure):
            if not shown or shown.reason != failure.reason:
                draft.event(failure.reason, failure.message, warning=True)
            return show(False, failure.reason, failure.message)
        # As with adopted runs: no older generation is known to put on it, and this one has not run.
        if not source or (draft.shown(RECONCILING) and source.observed_generation == draft.status.observed_generation):
            return draft.without(ARCHIVED)
        if state and state.archived_through == history[0].scan_id:
            broken = [run.scan_id for run in state.lacking if names.ARCHIVED in run.labels and not run.is_given_up]
            held = f" These have a broken seal, and stay until you give them up: {some_names(broken)}." * bool(broken)
            return show(True, "Archived", f"Run {history[0].scan_id} is in the archive.{held}")
        return show(False, "Pending", f"Run {history[0].scan_id} is on its way to the archive.")

    async def reconcile(self, name: str) -> float | None:
        scans = self._context.caches.scans
        living = {scan.metadata.uid for scan in scans.values()}
        self._states = {uid: state for uid, state in self._states.items() if uid in living}
        if not isinstance(scan := scans.get(name), ComplianceScan) or not scan.status.scan_history:
            return None
        uid, latest = scan.metadata.uid, scan.status.scan_history[0]
        state = self._states.get(uid, _State())
        runs = await self._ended(scan)
        # A new process may have another archive.url than the one that a run's label speaks of, so it looks at all.
        is_new = not state.archived_through
        waiting = [run for run in runs if names.ARCHIVED not in run.labels or (is_new and run.is_archived)]
        try:
            await self._upload_waiting(waiting)
        except (BucketError, OSError) as error:
            self._note_failure(name, error)
            advice = f"Runs are kept for it. Once {self._settings.backlog} have left the history, the next one waits."
            failure = Failure(reason="UploadFailed", message=f"{error}. {advice}")
            state = _State(state.archived_through, failure, state.failures_in_a_row + 1)
        else:
            state = _State(latest.scan_id, await self._refusal(latest.result_ref))
        state.lacking = await self._lacking(runs, waiting)
        self._states[uid] = state
        self._context.queue.add(name)
        if state.failures_in_a_row:
            return _BACKOFF.after(state.failures_in_a_row)
        # Nothing else would tell us that someone has given a run up.
        return _BACKOFF.longest if any(not run.is_given_up for run in state.lacking) else None

    async def try_upload(self, run: KeptRun) -> bool:
        """For a run whose scan is gone. Says whether that settled it."""
        try:
            await self._upload(run)
        except (BucketError, OSError) as error:
            self._note_failure(run.labels[names.SCAN_NAME], error)
            return False
        return True

    async def try_note_deletion(self, chain: ComplianceChain) -> bool:
        """Tell the archive's readers that no more runs will come. Says whether the archive answered."""
        last = Place(chain.spec.folder, chain.metadata.name, chain.spec.latest.scan_id)
        try:
            bucket = Bucket(self._settings.url, make_folder=True)
            if last not in self._noted and await bucket.has(last):
                await bucket.note_deletion(last)
                self._noted.add(last)
        except (BucketError, OSError) as error:
            self._note_failure(last.scan, error)
            return False
        return True

    def _note_failure(self, scan_name: str, error: Exception) -> None:
        log.warning("the archive will be tried again", scan=scan_name, cause=str(error))
        self._failures.inc()

    async def _upload_waiting(self, waiting: Sequence[KeptRun]) -> None:
        """A run that has a trouble of its own stays waiting, but holds up no other."""
        refusals = []
        for run in waiting:
            try:
                await self._upload(run)
            except (Occupied, _Unreadable) as refusal:
                if not run.is_archived:
                    refusals.append(refusal)
        if refusals:
            raise refusals[0]

    async def _lacking(self, runs: Sequence[KeptRun], tried: Sequence[KeptRun]) -> list[KeptRun]:
        """Those that were tried are read again by name, since a list reads every stored result."""
        now = [await read_again(self._context.client, run) if run in tried else run for run in runs]
        return [run for run in now if run and not run.is_archived]

    async def _ended(self, scan: ComplianceScan) -> list[KeptRun]:
        """The oldest first, and without the one that is going."""
        runs = await runs_of(self._context.client, scan.metadata.name, scan.metadata.uid)
        going = scan.status.last_scan_id if is_running(scan.status) else ""
        return [run for run in runs if run.scan_id != going]

    async def _upload(self, kept: KeptRun) -> None:
        try:
            if stored := await StoredRun.read(self._context.client, kept.scan_uid, kept.name):
                await self._upload_stored(stored, kept)
        except ValidationError:
            raise _Unreadable(f"This version cannot read the run {kept.name}") from None

    async def _upload_stored(self, stored: StoredRun, kept: KeptRun) -> None:
        client, result_name = self._context.client, kept.name
        if not (run := stored.record).scan_end_time:
            return
        # Readers refuse a run in the folder of another name than it was sealed with.
        cluster = run.origin.cluster_name or self._context.config.cluster_name or run.origin.cluster_id or "unnamed"
        place, bucket = Place(cluster, run.scan_name, run.scan_id), Bucket(self._settings.url, make_folder=True)
        if kept.is_archived:
            if await bucket.has(place):
                return
            # From here on it is held, as any run that the archive lacks.
            await label_result(client, result_name, names.AWAITS_ARCHIVE, "true", in_place_of=names.ARCHIVED)
        try:
            if not run.seal:
                raise BadArchive("it has no seal")
            if not await bucket.holds(place, run.seal):
                with tempfile.TemporaryFile() as file:
                    await stored.export(file)
                    await bucket.add(place, file)
        except BadArchive as error:
            log.error("a run cannot be archived", run=run.scan_id, cause=str(error))
            self._lost.inc()
            # What is left of it is still the only copy, so it stays held.
            await label_result(client, result_name, names.ARCHIVED, "never")
        else:
            await label_result(client, result_name, names.ARCHIVED, "true", in_place_of=names.AWAITS_ARCHIVE)

    async def _refusal(self, result_name: str) -> Failure | None:
        result = await self._context.client.get(RESULTS, result_name, metadata_only=True)
        if result and result["metadata"]["labels"].get(names.ARCHIVED) == "true":
            return None
        message = "The latest run was changed or deleted before it was archived. Scan again."
        return Failure(reason="SealBroken", message=message)
