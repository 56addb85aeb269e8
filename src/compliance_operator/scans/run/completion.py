"""Complete a run's result from its stored node results: tally, exceptions, drift and seal.

The sums are done in a thread, so that the Lease is renewed however long they take.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import structlog
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.results import Plan, ResultSpec, ResultStatus
from compliance_operator.api.scan import ComplianceScan
from compliance_operator.core.evidence import signing
from compliance_operator.core.knowledge import references
from compliance_operator.core.results import seal
from compliance_operator.core.results.ages.clocks import Clocks
from compliance_operator.core.results.checks import Rule
from compliance_operator.core.results.deadlines import USUAL_DAYS, AllowedDays
from compliance_operator.core.results.drift.earlier import EarlierFindings
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.known import Known
from compliance_operator.core.results.parts import Joiner
from compliance_operator.core.results.records import (
    CLUSTER,
    MAX_OBJECT_BYTES,
    NodeRecord,
    SkippedNode,
    rule_set_name,
    stored_size,
)
from compliance_operator.core.results.tally import Tally, has_failed
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.scans.run.status import outcome_in_words
from compliance_operator.store import chain, writing
from compliance_operator.store.ages import clocks_so_far
from compliance_operator.store.baseline import known_so_far
from compliance_operator.store.exceptions import exceptions_for
from compliance_operator.store.history import look_back
from compliance_operator.store.kinds import NODE_RESULTS, RESULTS
from compliance_operator.store.reading import StoredRun

log = structlog.get_logger()

# Up to this, a result lists every exception in force. Past it, only those that excused something.
_ALL_EXCEPTIONS_BYTES = 400_000
# About 3,000 of the usual size.
MAX_USED_EXCEPTION_BYTES = 1_000_000
_NODES_AT_ONCE = 50


class ResultsMissing(Exception):
    """Somebody deleted part of the run while it was going."""


async def complete(
    client: Client,
    scan: ComplianceScan,
    result_name: str,
    now: datetime,
    key: Ed25519PrivateKey | None,
    passed_over: Mapping[str, str] | None = None,
    max_exception_days: int = 0,
    allowed_days: AllowedDays = USUAL_DAYS,
) -> ResultSpec:
    """Returns the complete record. Once that is stored, repeating this changes nothing."""
    if not (stored := await StoredRun.read(client, scan.metadata.uid, result_name)):
        raise ResultsMissing
    if not stored.record.scan_end_time:
        now = now.replace(microsecond=0)
        exceptions = await exceptions_for(
            client, scan.metadata.uid, stored, scan.status.scan_history, now, max_exception_days, pin=True
        )
        spec, digest = await completed_spec(client, scan, stored, now, passed_over or {}, exceptions, allowed_days)
        spec["seal"] = (signing.sign(digest, key) if key else seal.Seal(digest=digest)).stored()
        result = stored.result | {"spec": spec}
        answer = await client.replace(RESULTS, result, metadata_only=True)
        stored = StoredRun(client, scan.metadata.uid, result | {"metadata": answer["metadata"]})
    await chain.advance(client, stored)
    record = stored.record
    status = ResultStatus(
        phase="Failed" if has_failed(record) else "Completed",
        completion_time=record.scan_end_time,
        message=outcome_in_words(record),
    )
    await writing.set_result_status(client, stored.result, status)
    return record


async def completed_spec(
    client: Client,
    scan: ComplianceScan,
    stored: StoredRun,
    now: datetime,
    passed_over: Mapping[str, str],
    exceptions: Sequence[AppliedException],
    allowed_days: AllowedDays = USUAL_DAYS,
) -> tuple[Json, str]:
    """The result's spec, and the run's digest."""
    if not (plan := stored.record.plan):
        raise ResultsMissing
    record, earlier = _without(passed_over, stored.record), None
    try:
        earlier = await _earlier_findings(client, scan)
    except ValidationError:
        log.warning("an earlier run cannot be read, so every new finding counts as a regression")
    known = await known_so_far(client, scan.metadata, scan.status.scan_history)
    link = await chain.link_for(client, scan, record, now)
    record = record.model_copy(update={"chain": link})
    clocks = await clocks_so_far(client, scan.metadata.uid, scan.status.scan_history, link)
    from_cache = True
    while True:
        tally = Tally(record, exceptions, now, earlier, known, clocks, allowed_days)
        try:
            files = await _add_up(client, stored, plan, tally, passed_over, from_cache)
        except ResultsMissing:
            if not from_cache:
                raise
            from_cache = False
            continue
        spec = await asyncio.to_thread(_spec, record, plan, tally)
        used = stored_size({"exceptions": spec.get("exceptions", [])})
        if not exceptions or (used <= MAX_USED_EXCEPTION_BYTES and stored_size(spec) <= MAX_OBJECT_BYTES):
            return spec, await asyncio.to_thread(files.digest, spec, stored.rule_sets)
        message = (
            f"The {len(spec.get('exceptions', [])):,} exceptions that this run needs take {used:,} bytes, and a "
            f"result holds at most {MAX_USED_EXCEPTION_BYTES:,}, so none was applied. Merge them, or shorten them."
        )
        failure = record.failure or Failure(reason="TooManyExceptions", message=message)
        record, exceptions = record.model_copy(update={"failure": failure}), []


def _without(passed_over: Mapping[str, str], record: ResultSpec) -> ResultSpec:
    gone = [SkippedNode(node_name=name, reason=reason) for name, reason in sorted(passed_over.items())]
    counts = {"skipped_nodes": [*record.skipped_nodes, *gone], "node_count": record.node_count - len(gone)}
    return record.model_copy(update=counts)


async def _add_up(
    client: Client, stored: StoredRun, plan: Plan, tally: Tally, passed_over: Collection[str], from_cache: bool
) -> seal.Files:
    """Only what the plan names is counted and signed."""
    run = stored.record
    awaited = {
        names.node_result_name(run.scan_name, run.scan_id, node): node
        for group in plan.nodes
        for node in group.names
        if node not in passed_over
    }
    files, joiner = seal.Files(), Joiner()
    parts: seal.Files | None = None  # those of the result that comes next
    batch: list[tuple[str, Json, Mapping[str, Rule]]] = []

    def add_batch() -> None:
        for name, spec, rules in batch:
            files.add_node(name, spec)
            if node := joiner.take(name, NodeRecord.model_validate(spec)):
                tally.add(name, node, rules)
        batch.clear()

    def add_part(to: seal.Files, name: str, spec: Json) -> None:
        to.add_node(name, spec)
        joiner.take(name, NodeRecord.model_validate(spec))

    cluster_result = names.node_result_name(run.scan_name, run.scan_id, CLUSTER)
    async for name, spec in stored.specs(may_be_stale=from_cache):
        if "moreObjects" in spec:
            await asyncio.to_thread(add_part, parts := parts or seal.Files(), name, spec)
            continue
        own_parts, parts = parts, None
        # A node may have turned out to have another role than its labels gave it.
        is_cluster = name == cluster_result
        is_planned = awaited.get(name) == spec["nodeName"] and is_cluster == (spec["nodeType"] == NodeType.CLUSTER)
        if not is_planned or (own_parts and not is_cluster):
            if from_cache:
                raise ResultsMissing  # nothing is deleted on a cache's word
            log.warning("a node result that the plan does not name is removed", name=name)
            await client.delete_some(NODE_RESULTS, labels=stored.selector, fields=f"metadata.name={name}")
            continue
        del awaited[name]
        if own_parts:
            files.add_all(own_parts)
        batch.append((name, spec, await _rules(stored, spec.get("ruleSetRef", ""), tally)))
        if len(batch) >= _NODES_AT_ONCE or own_parts or "rawResult" in spec:
            await asyncio.to_thread(add_batch)
    if awaited:
        raise ResultsMissing
    await asyncio.to_thread(add_batch)
    return files


async def _rules(stored: StoredRun, name: str, tally: Tally) -> Mapping[str, Rule]:
    """The text decides each finding's severity, so a run is not signed as whole without it."""
    is_first = name not in stored.rule_sets
    text = await stored.rule_text(name)
    if name and (not text or (is_first and rule_set_name(stored.rule_sets[name]) != name)):
        message = f"The ComplianceRuleSet {name} was deleted or changed during the run. Scan again."
        tally.fail(Failure(reason="RuleSetLost", message=message))
    return text.by_id if text else {}


def _spec(record: ResultSpec, plan: Plan, tally: Tally) -> Json:
    for benchmark, check_ids in tally.check_ids.items():
        tally.attest(rule.id for rule in references.left_out(record.scanner, benchmark, check_ids))
    outcome = tally.outcome(require_full_coverage=plan.scan.require_full_coverage)
    ended = record.model_copy(update=outcome | {"plan": plan.model_copy(update={"nodes": []})})
    # The API server would fill in schemaVersion, after the digest was taken.
    spec: Json = ended.stored() | {"schemaVersion": ended.schema_version}
    if stored_size({"exceptions": (exceptions := spec.get("exceptions", []))}) > _ALL_EXCEPTIONS_BYTES:
        spec["exceptions"] = [each for each in exceptions if each.get("excused") or each.get("exceeded")]
        # The run shows what each object did, and `exceeded` which of them did more.
        for pattern in (pattern for each in spec["exceptions"] for pattern in each.get("objects", ())):
            pattern.pop("accepts", None)
    if stored_size(spec) > MAX_OBJECT_BYTES:
        spec.pop("nodeSummaries", None)
    # Dates give way to exceptions, which decide the verdict.
    if (excess := stored_size(spec) - MAX_OBJECT_BYTES) > 0:
        clocks = spec["ages"]["clocks"]
        spec["ages"]["clocks"] = Clocks.unpacked(clocks).packed(len(clocks) - excess)
    return spec


async def _earlier_findings(client: Client, scan: ComplianceScan) -> Known | None:
    """Only their digests are kept, so that two runs' objects are never in memory together."""
    entries = [entry for entry in scan.status.scan_history if entry.has_results]
    if not entries or not (stored := await StoredRun.read(client, scan.metadata.uid, entries[0].result_ref)):
        return None
    earlier = await asyncio.to_thread(EarlierFindings, stored.record)
    async for _, _, node in stored.nodes():
        if node.node_name == CLUSTER:
            await asyncio.to_thread(earlier.add, node)
        else:
            earlier.add(node)
    await look_back(client, scan.metadata.uid, earlier, entries[1:])
    return await asyncio.to_thread(earlier.seen)
