"""The clocks that a scan's next run takes over."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import structlog
from pydantic import ValidationError

from compliance_operator.api.scan import HistoryEntry
from compliance_operator.core.results.ages.ageing import Ageing
from compliance_operator.core.results.ages.clocks import Clocks
from compliance_operator.core.results.chain import Link
from compliance_operator.core.results.outcomes import Outcomes
from compliance_operator.runtime.client import Client
from compliance_operator.store.reading import StoredRun

log = structlog.get_logger()


async def clocks_so_far(client: Client, scan_uid: str, history: Sequence[HistoryEntry], link: Link) -> Clocks:
    """They are the latest run's. Runs of earlier releases have none, and are gone through once."""
    clocks, without_ages = Clocks(), []
    # The chain outlasts a scan's runs, as when the scan is deleted and made again.
    is_unbroken = not link.previous or any(entry.scan_id == link.previous.scan_id for entry in history)
    for entry in history:
        stored = await _readable(client, scan_uid, entry)
        if stored and stored.record.ages:
            clocks = await asyncio.to_thread(Clocks.unpacked, stored.record.ages.clocks)
            break
        is_unbroken = False
        without_ages += [entry] if stored else []
    for entry in reversed(without_ages):
        if stored := await _readable(client, scan_uid, entry):
            clocks = await _through(stored, replace(clocks, has_gaps=True))
    return clocks if is_unbroken else replace(clocks, has_gaps=True)


async def _readable(client: Client, scan_uid: str, entry: HistoryEntry) -> StoredRun | None:
    try:
        return await StoredRun.read(client, scan_uid, entry.result_ref)
    except ValidationError:
        log.warning("an earlier run cannot be read, so findings may be older than is known", run=entry.scan_id)
        return None


async def _through(stored: StoredRun, before: Clocks) -> Clocks:
    ageing, outcomes = Ageing(before), Outcomes([])
    try:
        async for _, _, node in stored.nodes():
            text = await stored.rule_text(node.rule_set_ref)
            ageing.add(node, await asyncio.to_thread(outcomes.of, node, text.by_id if text else {}))
    except ValidationError:
        log.warning("an earlier run cannot be read, so findings may be older than is known", run=stored.record.scan_id)
        return before
    return await asyncio.to_thread(ageing.clocks, stored.record)
