"""Link a run to the one before it, and keep the chain's end where neither eviction nor a scan's deletion reaches it.

The end moves only after a run is sealed, so it never names a run that there is not. A crash can leave it one run
behind. That run is then still stored, and is caught up with before it can be deleted.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.chain import ChainSpec
from compliance_operator.api.scan import ComplianceScan, ScanSpec, ScanType
from compliance_operator.core.durations import parse_duration
from compliance_operator.core.results.chain import Due, Link, RunRef, Stub, next_due
from compliance_operator.core.results.records import RunRecord
from compliance_operator.core.schedule import InvalidSchedule, parse_schedule
from compliance_operator.runtime.client import Client
from compliance_operator.store.kinds import CHAINS
from compliance_operator.store.reading import StoredRun


async def link_for(client: Client, scan: ComplianceScan, run: RunRecord, ended: datetime) -> Link:
    due = _due(scan.spec, run.scan_start_time, ended)
    chain = await client.get(CHAINS, scan.metadata.name)
    ends = [ChainSpec.model_validate(chain["spec"])] if chain else []
    if ends and ends[0].latest.scan_id == run.scan_id:
        # Its result was deleted just after it was sealed, and it ran again.
        return Link(number=ends[0].number, previous=ends[0].previous, due=due)
    # The latest run may be of an earlier release, or adopted from a scan that was deleted during a crash.
    for entry in scan.status.scan_history[:1]:
        if not ends or ends[0].latest.scan_id != entry.scan_id:
            with suppress(ValidationError):
                stored = await StoredRun.read(client, scan.metadata.uid, entry.result_ref)
                ends += [end] if stored and (end := _end_at(stored)) else []
    last = max(ends, key=lambda end: (end.number, end.latest.scan_id), default=None)
    return Link(number=last.number + 1, previous=last.latest, due=due) if last else Link(number=1, due=due)


async def advance(client: Client, stored: StoredRun) -> None:
    """To that sealed run, unless the chain is there or further."""
    if not (end := _end_at(stored)):
        return
    name = stored.record.scan_name
    if not (chain := await client.get(CHAINS, name)):
        await client.create(CHAINS, CHAINS.new({"name": name}, spec=end.stored()))
    elif chain["spec"]["number"] <= end.number and chain["spec"]["latest"]["digest"] != end.latest.digest:
        await client.replace(CHAINS, chain | {"spec": end.stored()})


def stub_of(run: RunRecord, result_spec: Mapping[str, Any]) -> Stub:
    """A run from before the chain does not say when the next was due, but its sealed plan has the schedule."""
    ended = run.scan_end_time or run.scan_start_time
    try:
        spec = ScanSpec.model_validate(result_spec["plan"]["scan"])
    except (ValidationError, KeyError, TypeError):
        spec = ScanSpec()
    due = run.chain.due if run.chain else _due(spec, run.scan_start_time, ended)
    digest = run.seal.digest if run.seal else ""
    return Stub(run.scan_id, digest, run.scan_start_time, ended, run.chain, due, _limits(spec))


def _limits(spec: ScanSpec) -> frozenset[str]:
    limits = [f"scanType {spec.scan_type}"] * (spec.scan_type is not ScanType.ALL)
    limits += [f"{key}={value}" for key, value in spec.node_selector.items()]
    limits += [" ".join([one.key, one.operator, *sorted(one.values)]) for one in spec.node_selector_expressions]
    return frozenset(limits)


def _due(spec: ScanSpec, started: datetime, ended: datetime) -> Due | None:
    if spec.schedule and not spec.suspend:
        with suppress(InvalidSchedule):
            start = parse_schedule(spec.schedule, spec.time_zone).next_after(started)
            return next_due(start, ended, parse_duration(spec.timeout))
    return None


def _end_at(stored: StoredRun) -> ChainSpec | None:
    run, labels = stored.record, stored.result["metadata"].get("labels", {})
    if not run.seal:
        return None
    for_archive = names.AWAITS_ARCHIVE in labels or names.ARCHIVED in labels
    return ChainSpec(
        folder=run.origin.cluster_name or run.origin.cluster_id,
        number=run.chain.number if run.chain else 0,
        latest=RunRef(scan_id=run.scan_id, digest=run.seal.digest, for_archive=for_archive),
        previous=run.chain.previous if run.chain else None,
    )
