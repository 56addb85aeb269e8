"""The exceptions that apply to a run, and what each accepts of the run's objects."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from pydantic import ValidationError

from compliance_operator.api.exception import ComplianceException
from compliance_operator.api.scan import HistoryEntry
from compliance_operator.core.results.acceptance import Pins, hold, lines_of
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.exceptions import AppliedException, ExceptionType
from compliance_operator.core.results.records import CLUSTER, NodeRecord, RunRecord
from compliance_operator.runtime.client import Client
from compliance_operator.store.approvals import names_enforced_since
from compliance_operator.store.kinds import EXCEPTIONS
from compliance_operator.store.reading import StoredRun


async def exceptions_in_force(
    client: Client, run: RunRecord, now: datetime, max_days: int | None
) -> list[AppliedException]:
    """A command does not know the chart's cap. It gives None for that, and goes by each one's status."""
    return _applied(await _in_force(client, run.edition, now, max_days), run)


async def exceptions_for(
    client: Client,
    scan_uid: str,
    stored: StoredRun,
    earlier: Sequence[HistoryEntry],
    now: datetime,
    max_days: int | None,
    *,
    pin: bool,
) -> list[AppliedException]:
    """Those in force, each held to what it accepts. With `pin`, what they accept for the first time is stored."""
    found = await _in_force(client, stored.record.edition, now, max_days)
    if pin and any(each.spec.approval for each in found) and not await names_enforced_since(client):
        # Anyone who may write an exception could have typed those names, so the run must not seal them.
        found = [each.without_approval() for each in found]
    if pin and stored.record.tailoring:
        found = [await _with_meanings(client, each, stored.record.edition) for each in found]
    in_force = _applied(found, stored.record)
    of_objects = [each for each in found if not each.spec.nodes or CLUSTER in each.spec.nodes]
    if not of_objects or not (record := await _cluster_record(stored)):
        return in_force
    pins = {each.metadata.name: each.pins for each in of_objects}
    about = {*map(str.lower, record.passed_ids), *(check.id.lower() for check in record.non_pass_results)}
    relevant = {each.name for each in in_force if about & {*map(str.lower, each.check_ids)}}
    unpinned = [each for each in of_objects if not each.has_pins and each.metadata.name in relevant]
    benchmarks = {stored.record.benchmark, *(each.spec.benchmark.lower() for each in unpinned)}
    alike = [each for each in earlier if unpinned and each.has_results and each.benchmark in benchmarks]
    pins |= await _pins_of_old_waivers(client, scan_uid, unpinned, alike)
    pins |= await _pins_of_attestations(client, scan_uid, unpinned, alike, pins)
    applied, pins = await asyncio.to_thread(hold, in_force, pins, record)
    for each in of_objects if pin else ():
        await _store_pins(client, each, pins.get(each.metadata.name, {}))
    return applied


async def waivers_of_objects(client: Client, edition: Edition, now: datetime) -> list[tuple[AppliedException, Pins]]:
    """Those in force for the cluster-wide checks, each with what it has accepted so far."""
    return [
        (applied, each.pins)
        for each in await _in_force(client, edition, now, None)
        if each.spec.type is ExceptionType.WAIVER and (not each.spec.nodes or CLUSTER in each.spec.nodes)
        if (applied := each.applied_to(edition))
    ]


async def _in_force(client: Client, edition: Edition, now: datetime, max_days: int | None) -> list[ComplianceException]:
    found = []
    async for item in client.items(EXCEPTIONS):
        try:
            exception = ComplianceException.model_validate(item)
        except ValidationError:
            continue  # its status says so
        terms = exception.spec
        rejected = exception.status.phase == "Rejected" if max_days is None else terms.outlasts(max_days, now)
        if not rejected and now < terms.expires and exception.applied_to(edition):
            found.append(exception if exception.is_as_approved else exception.without_approval())
    return found


def _applied(exceptions: Sequence[ComplianceException], run: RunRecord) -> list[AppliedException]:
    return [applied for each in exceptions if (applied := each.applied_to(run.edition))]


async def _with_meanings(client: Client, exception: ComplianceException, edition: Edition) -> ComplianceException:
    """Notes which rules it applies to, so that it does not come to excuse whatever later takes their IDs."""
    if not edition.descends_from(exception.spec.benchmark):
        return exception
    meanings = edition.meant_by(exception.spec, exception.pinned_meanings(edition))
    until = exception.spec.expires.replace(microsecond=0)
    return await _with_status(client, exception, meanings=meanings, meanings_until=until)


async def _cluster_record(stored: StoredRun) -> NodeRecord | None:
    """Only the built-in scanner names objects."""
    return await anext(stored.some_nodes([CLUSTER]), None) if stored.record.scanner is ScannerName.BUILTIN else None


async def _pins_of_old_waivers(
    client: Client, scan_uid: str, exceptions: Sequence[ComplianceException], earlier: Sequence[HistoryEntry]
) -> dict[str, Pins]:
    """Release 0.1.0 pinned nothing, so its waivers first applied in the oldest run that has them."""
    pins: dict[str, Pins] = {}
    for entry in reversed(earlier):
        if not (stored := await StoredRun.read(client, scan_uid, entry.result_ref)):
            continue
        then = stored.record
        terms = {each.name: each for each in then.exceptions} if then.is_detail_only else {}
        own = [terms[each.metadata.name] for each in exceptions if _is_same(each, terms.get(each.metadata.name), then)]
        if own and (record := await _cluster_record(stored)):
            pins |= (await asyncio.to_thread(hold, own, pins, record, detail_only=then.is_detail_only))[1]
    return pins


async def _pins_of_attestations(
    client: Client,
    scan_uid: str,
    exceptions: Sequence[ComplianceException],
    earlier: Sequence[HistoryEntry],
    pins: dict[str, Pins],
) -> dict[str, Pins]:
    """One that was not drafted is of what its author could see: the latest run before it that lists the objects."""
    unseen = [each for each in exceptions if each.spec.type is ExceptionType.ATTESTATION]
    found = {each.metadata.name: pins[each.metadata.name] for each in unseen}
    for entry in earlier if unseen else ():
        stored = await StoredRun.read(client, scan_uid, entry.result_ref)
        if stored and (record := await _cluster_record(stored)):
            then = _applied(unseen, stored.record)
            _, held = await asyncio.to_thread(hold, then, found, record, detail_only=stored.record.is_detail_only)
            found |= held
            if not record.summary.error:
                break
    return found


def _is_same(exception: ComplianceException, then: AppliedException | None, run: RunRecord) -> bool:
    """It has been neither renewed nor made again since that run."""
    created, ended = exception.metadata.creation_timestamp, run.scan_end_time
    if not then or not created or not ended or then.type is not ExceptionType.WAIVER:
        return False
    return created <= ended and exception.spec.expires.replace(microsecond=0) <= then.expires


async def _store_pins(client: Client, exception: ComplianceException, pins: Pins) -> None:
    """Before the run is sealed, so that no crash lets a waiver accept the same object twice."""
    until = exception.status.accepted_until if exception.has_pins else exception.spec.expires.replace(microsecond=0)
    await _with_status(client, exception, accepted=lines_of(pins), accepted_until=until if pins else None)


async def _with_status(client: Client, exception: ComplianceException, **fields: object) -> ComplianceException:
    meta, changed = exception.metadata, exception.status.model_copy(update=fields)
    if changed == exception.status:
        return exception
    metadata = {"name": meta.name, "uid": meta.uid, "resourceVersion": meta.resource_version}
    stored = await client.replace(EXCEPTIONS, EXCEPTIONS.new(metadata, status=changed.stored()), "status")
    return ComplianceException.model_validate(stored).model_copy(update={"spec": exception.spec})
