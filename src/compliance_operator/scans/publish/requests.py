"""Make the exception for each approved ComplianceExceptionRequest, and keep each request's status true.

An admission policy cannot compare an exception with a request. So no person may write an approval into an exception:
the operator copies both names from the request, where the API server has checked them.
"""

from collections.abc import Mapping
from functools import partial

from pydantic import ValidationError

from compliance_operator.api.exception import approval_mark
from compliance_operator.api.request import ComplianceExceptionRequest, Decision, RequestStatus
from compliance_operator.core.results.exceptions import ExceptionTerms
from compliance_operator.runtime.informer import Informer, WatchTiming
from compliance_operator.runtime.resources import Json
from compliance_operator.runtime.supervision import Work, work_on
from compliance_operator.runtime.transport import ApiError
from compliance_operator.runtime.workqueue import WorkQueue
from compliance_operator.scans.context import Context
from compliance_operator.store.approvals import names_enforced_since
from compliance_operator.store.kinds import EXCEPTIONS, REQUESTS

_BLOCKED_SECONDS = 60


class _Blocked(Exception):
    pass


class Requests:
    def __init__(self, context: Context, timing: WatchTiming) -> None:
        self._context = context
        self._queue = WorkQueue(min_interval=0.2)
        # Any team can write these, at any size. So they are read one at a time, and no scan waits for them.
        self._versions = Informer(
            context.client, REQUESTS, _version, self._changed, timing=timing, metadata_only=True, page_size=25
        )

    def workers(self) -> Mapping[str, Work]:
        reconcile = partial(work_on, self._queue, self._reconcile, [])
        return {"request watch": self._versions.run_and_forget, "request worker": reconcile}

    def _changed(self, _: tuple[str, str] | None, new: tuple[str, str] | None) -> None:
        if new:
            self._queue.add(new[0])

    async def _reconcile(self, key: str) -> float | None:
        namespace, _, name = key.partition("/")
        client, requests = self._context.client, REQUESTS.within(namespace)
        if not (found := await client.get(requests, name)):
            return None
        old = RequestStatus.model_validate(found.get("status", {}))
        try:
            changes = await self._progress(ComplianceExceptionRequest.model_validate(found))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            changes = {"phase": "Blocked", "message": f"The operator cannot read {field}."}
        new = old.model_copy(update={**changes, "observed_generation": found["metadata"]["generation"]})
        if new != old:
            # The decision goes back as it came, since the API server lets nobody else change it.
            decision = {key: value for key, value in found.get("status", {}).items() if key == "decision"}
            await client.replace(requests, found | {"status": new.stored() | decision}, "status", metadata_only=True)
        return _BLOCKED_SECONDS if new.phase == "Blocked" and new.decision else None

    async def _progress(self, request: ComplianceExceptionRequest) -> dict[str, str]:
        """An approval is carried out once, so an exception that someone deletes stays deleted."""
        if request.is_settled:
            return {}
        try:
            if not (decision := request.decision) or decision.outcome == "Approved":
                await self._require_known_names(request)
            if not decision:
                return {"phase": "Pending", "message": ""}
            if decision.outcome == "Rejected":
                return {"phase": "Rejected", "message": f"Rejected by {decision.by}: {decision.reason}"}
            return await self._grant(request, decision)
        except _Blocked as blocked:
            return {"phase": "Blocked", "message": str(blocked)}

    async def _require_known_names(self, request: ComplianceExceptionRequest) -> None:
        since, created = await names_enforced_since(self._context.client), request.metadata.creation_timestamp
        if not since:
            raise _Blocked("Nothing vouches for its names: the chart's admission policies are not in this cluster.")
        if not created or created < since:
            raise _Blocked("It was made before the API server checked its names. Delete it, and ask again.")

    async def _grant(self, request: ComplianceExceptionRequest, decision: Decision) -> dict[str, str]:
        terms, message = request.terms(decision.by), f"Approved by {decision.by}."
        try:
            await self._store(request, terms)
        except ApiError as error:
            if error.is_refusal:
                raise _Blocked(f"The API server refuses its exception: {error.message[:1000]}") from None
            raise
        if terms.outlasts(days := self._context.config.max_exception_days, self._context.clock()):
            message += f" It excuses nothing yet: an exception may expire at most {days} days ahead."
        return {"phase": "Approved", "message": message, "exception": request.exception_name}

    async def _store(self, request: ComplianceExceptionRequest, terms: ExceptionTerms) -> None:
        """It takes the place of what an earlier approval of this request made, and of nothing else."""
        client, name, spec = self._context.client, request.exception_name, terms.stored()
        mark = approval_mark(terms)
        stored = await client.create_if_absent(
            EXCEPTIONS, EXCEPTIONS.new({"name": name, "annotations": mark}, spec=spec)
        )
        if stored["spec"].get("approval", {}).get("request") != request.key:
            raise _Blocked(f"An exception named {name} exists that did not come of this request.")
        metadata = stored["metadata"] | {"annotations": stored["metadata"].get("annotations", {}) | mark}
        if (wanted := stored | {"metadata": metadata, "spec": spec}) != stored:
            await client.replace(EXCEPTIONS, wanted, metadata_only=True)


def _version(item: Json) -> tuple[str, str]:
    metadata = item["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}", metadata["resourceVersion"]
