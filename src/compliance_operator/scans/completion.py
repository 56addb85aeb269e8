"""Complete a run's result from its stored node results: tally, exceptions, drift and seal."""

from collections.abc import Mapping
from datetime import datetime

import structlog
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from compliance_operator.api.results import ResultSpec, ResultStatus
from compliance_operator.api.scan import ComplianceScan
from compliance_operator.core import seal, signing
from compliance_operator.core.checks import Rule
from compliance_operator.core.exceptions import AppliedException
from compliance_operator.core.records import MAX_OBJECT_BYTES, RuleText, stored_size
from compliance_operator.core.tally import EarlierFindings, Tally, has_failed
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.scans import store
from compliance_operator.scans.resources import EXCEPTIONS, RESULTS, RULE_SETS
from compliance_operator.scans.status import outcome_in_words

log = structlog.get_logger()

# About 1,000 exceptions of the usual size. Those past it excuse nothing.
_MAX_EXCEPTION_BYTES = 400_000


class ResultsMissing(Exception):
    """Somebody deleted part of the run while it was going."""


async def complete(
    client: Client, scan: ComplianceScan, result_name: str, now: datetime, key: Ed25519PrivateKey | None
) -> ResultSpec:
    """Returns the complete record. Once that is stored, repeating this changes nothing."""
    result = await client.get(RESULTS, result_name)
    if not result:
        raise ResultsMissing
    record = ResultSpec.model_validate(result["spec"])
    if not record.scan_end_time:
        spec = await _completed_spec(client, scan, record, now.replace(microsecond=0), key)
        result = await client.replace(RESULTS, result | {"spec": spec})
        record = ResultSpec.model_validate(result["spec"])
    status = ResultStatus(
        phase="Failed" if has_failed(record) else "Completed",
        completion_time=record.scan_end_time,
        message=outcome_in_words(record),
    )
    await store.set_result_status(client, result, status)
    return record


async def _completed_spec(
    client: Client, scan: ComplianceScan, record: ResultSpec, now: datetime, key: Ed25519PrivateKey | None
) -> Json:
    if not (plan := record.plan):
        raise ResultsMissing
    tally = Tally(record, await _exceptions(client, record, now), now, await _earlier_findings(client, scan))
    awaited = {name for group in plan.nodes for name in group.names}
    rules: dict[str, Mapping[str, Rule]] = {"": {}}
    digests = {}
    async for name, spec, node in store.node_results(client, scan.metadata.uid, record):
        awaited.discard(node.node_name)
        digests[seal.node_path(name)] = seal.sha256(seal.canonical(spec))
        if node.rule_set_ref not in rules:
            rules[node.rule_set_ref] = {}
            if rule_set := await client.get(RULE_SETS, node.rule_set_ref):
                digests[seal.rules_path(node.rule_set_ref)] = seal.sha256(seal.canonical(rule_set["spec"]))
                rules[node.rule_set_ref] = {rule.id: rule for rule in RuleText.model_validate(rule_set["spec"]).rules}
        tally.add(name, node, rules[node.rule_set_ref])
    if awaited:
        raise ResultsMissing

    outcome = tally.outcome(require_full_coverage=plan.scan.require_full_coverage)
    ended = record.model_copy(update=outcome | {"plan": plan.model_copy(update={"nodes": []})})
    # The API server would fill in schemaVersion, after the digest was taken.
    spec = ended.stored() | {"schemaVersion": ended.schema_version}
    if stored_size(spec) > MAX_OBJECT_BYTES:
        del spec["nodeSummaries"]
    digests[seal.RESULT_PATH] = seal.sha256(seal.result_file(spec))
    digest = seal.run_digest(seal.manifest(digests))
    return spec | {"seal": (signing.sign(digest, key) if key else seal.Seal(digest=digest)).stored()}


async def _exceptions(client: Client, record: ResultSpec, now: datetime) -> list[AppliedException]:
    exceptions, size = [], 0
    async for item in client.items(EXCEPTIONS):
        name = item["metadata"]["name"]
        try:
            exception = AppliedException.model_validate(item["spec"] | {"name": name})
        except ValidationError:
            log.warning("an exception is not valid, and excuses nothing", name=name)
            continue
        if not exception.in_force(record.scanner, record.benchmark or exception.benchmark, now):
            continue
        size += stored_size(exception.stored())
        if size > _MAX_EXCEPTION_BYTES:
            log.warning("too many exceptions for one result; the rest excuse nothing", first_left_out=name)
            break
        exceptions.append(exception)
    return exceptions


async def _earlier_findings(client: Client, scan: ComplianceScan) -> EarlierFindings | None:
    # A run that scanned nothing must not hide a regression from the one after it.
    entry = next((entry for entry in scan.status.scan_history if entry.scanned_nodes), None)
    if not entry or not (result := await client.get(RESULTS, entry.result_ref)):
        return None
    record = ResultSpec.model_validate(result["spec"] | {"nodeSummaries": []})
    del result
    earlier = EarlierFindings(record)
    async for _, _, node in store.node_results(client, scan.metadata.uid, record):
        earlier.add(node)
    return earlier
