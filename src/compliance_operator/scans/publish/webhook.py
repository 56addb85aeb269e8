"""Tell a webhook of a regression, a finding that falls due, an Error and an expiring exception.

What has been told is noted on the result or the exception, so only a crash at that moment repeats a notice.
"""

from datetime import timedelta
from pathlib import Path

import structlog
from prometheus_client import CollectorRegistry, Counter

from compliance_operator.api import names
from compliance_operator.api.scan import HistoryEntry
from compliance_operator.core.results.drift.new_findings import fell_due_in_words, regression_in_words
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.results.verdict import Verdict
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import counted, some_names, timestamp
from compliance_operator.runtime.resources import Json
from compliance_operator.scans.context import Context
from compliance_operator.scans.publish.delivery import Undelivered, Webhook
from compliance_operator.scans.publish.exception_status import ExceptionStatuses
from compliance_operator.scans.publish.metrics import EXPIRING
from compliance_operator.store.kinds import RESULTS
from compliance_operator.store.reading import StoredRun
from compliance_operator.store.writing import label_result

log = structlog.get_logger()

# The queue's key for the exceptions. No scan can have this name.
EXPIRIES = "(expiries)"
_STILL_NEWS = timedelta(days=1)


class Notifier:
    def __init__(
        self, context: Context, statuses: ExceptionStatuses, url_file: Path, registry: CollectorRegistry
    ) -> None:
        self._context, self._statuses, self._webhook = context, statuses, Webhook(url_file)
        self._failures = Counter(
            "compliance_webhook_failures_total", "Notices that had to be retried.", registry=registry
        )
        # Told, but not yet noted: results by name, and expiries by the exception's UID.
        self._told_runs: set[str] = set()
        self._told_expiries: dict[str, str] = {}

    async def reconcile(self, key: str) -> float | None:
        if seconds := self._webhook.quiet_for:
            return seconds
        try:
            return await (self._tell_of_expiries() if key == EXPIRIES else self._tell_of_runs(key))
        except Undelivered as error:
            log.warning("the webhook will be tried again", cause=str(error))
            self._failures.inc()
            return error.retry_in

    async def _tell_of_runs(self, name: str) -> float | None:
        client, scan = self._context.client, self._context.caches.scans.get(name)
        if not scan:
            return None
        for entry in reversed(scan.status.scan_history):
            is_news = entry.new_findings or entry.overdue.stored() or entry.result is Verdict.ERROR
            if is_news and self._context.clock() - entry.scan_time < _STILL_NEWS:
                result = await client.get(RESULTS, entry.result_ref, metadata_only=True)
                if result and names.NOTIFIED not in result["metadata"].get("labels", {}):
                    await self._tell_of_run(scan.metadata.uid, entry)
                self._told_runs.discard(entry.result_ref)
        return None

    async def _tell_of_run(self, scan_uid: str, entry: HistoryEntry) -> None:
        """Findings that are still new or overdue were told of when they became so."""
        stored = await StoredRun.read(self._context.client, scan_uid, entry.result_ref)
        if stored and (stored.record.regression or stored.record.fell_due or entry.result is Verdict.ERROR):
            if entry.result_ref not in self._told_runs:
                await self._post(*_of_run(stored.record))
                self._told_runs.add(entry.result_ref)
            await label_result(self._context.client, entry.result_ref, names.NOTIFIED, "true")

    async def _tell_of_expiries(self) -> float | None:
        now, exceptions = self._context.clock(), self._statuses.exceptions()
        due = [
            each
            for each in exceptions
            if now < each.spec.expires <= now + EXPIRING
            and timestamp(each.spec.expires)
            not in (each.status.announced_expiry, self._told_expiries.get(each.metadata.uid))
        ]
        if due:
            listed = some_names([f"{e.metadata.name} ({e.spec.owner}, {timestamp(e.spec.expires)})" for e in due], 20)
            text = f"{counted(len(due), 'exception')} will expire within {EXPIRING.days} days: {listed}."
            await self._post(text, {"event": "ExceptionExpiring", "exceptions": [each.metadata.name for each in due]})
        self._told_expiries |= {each.metadata.uid: timestamp(each.spec.expires) for each in due}
        # As they are now: the post took time.
        for each in self._statuses.exceptions():
            if (told := self._told_expiries.get(each.metadata.uid)) and told != each.status.announced_expiry:
                await self._statuses.store(each, each.status.model_copy(update={"announced_expiry": told}))
        self._told_expiries.clear()
        waits = (each.spec.expires - now - EXPIRING for each in exceptions)
        return min((wait.total_seconds() for wait in waits if wait > timedelta()), default=None)

    async def _post(self, text: str, fields: Json) -> None:
        cluster = self._context.config.cluster_name
        await self._webhook.post(one_line(f"[{cluster}] {text}" if cluster else text), {"cluster": cluster, **fields})


def _of_run(run: RunRecord) -> tuple[str, Json]:
    failed, name, sentences = run.result is Verdict.ERROR, run.scan_name, []
    if failed:
        sentences.append(f"Run {run.scan_id} of {name} ended as Error. See `kubectl describe cscan {name}`.")
    if run.regression:
        sentences.append(f"Regression: {regression_in_words(run)}")
    if run.fell_due:
        sentences.append(f"Overdue: {fell_due_in_words(run)}")
    if owners := _owners_of(run):
        sentences.append(f"For {some_names(owners, 10)}.")
    fields = {
        "scan": name,
        "scanID": run.scan_id,
        "result": run.result,
        "newFindings": run.new_findings,
        "overdueFindings": sum(count for _, count in run.overdue),
        "fellDue": [each.stored() for each in run.fell_due.findings] if run.fell_due else [],
        "owners": owners,
    }
    findings = [each.stored() for each in run.regression.findings] if run.regression else []
    event = "Error" if failed else "Regression" if run.regression else "Overdue"
    return " ".join(sentences), {"event": event, **fields, "findings": findings}


def _owners_of(run: RunRecord) -> list[str]:
    """Who has to act, the one with the most findings first. An Error is the cluster's owner's."""
    counts: dict[str, int] = {run.origin.cluster_owner: 0} if run.result is Verdict.ERROR else {}
    for news in filter(None, (run.regression, run.fell_due)):
        counts |= {owner: counts.get(owner, 0) + count for owner, count in news.owners.items()}
    return sorted(counts.keys() - {""}, key=lambda owner: (-counts[owner], owner))
