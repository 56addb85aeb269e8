"""Read and write what a run stores. Each write can be repeated."""

import asyncio
from collections.abc import AsyncIterator

import structlog

from compliance_operator.api import names
from compliance_operator.api.results import ResultSpec, ResultStatus
from compliance_operator.core.records import NodeRecord, RuleText
from compliance_operator.core.tally import error_of
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json, Resource
from compliance_operator.runtime.transport import ApiError
from compliance_operator.scans.resources import NODE_RESULTS, RESULTS, RULE_SETS
from compliance_operator.scans.run import Run, RunIdentity

log = structlog.get_logger()

# With keepRawResult a node's result can be 700 KB.
_RAW_PAGE_SIZE = 20


async def create_child(client: Client, resource: Resource, identity: RunIdentity, body: Json) -> Json:
    """Finding it already there is success, if it is this scan's."""
    child = await client.create_if_absent(resource, body)
    if not identity.owns(child):
        raise ApiError(409, "NameTaken", f"{resource.kind} {body['metadata']['name']} belongs to something else")
    return child


async def store_plan(client: Client, identity: RunIdentity, record: ResultSpec) -> Json:
    """Returns the stored result, whose plan is an earlier one if there was one."""
    metadata = {"name": identity.result_name, "labels": identity.labels(), "ownerReferences": [identity.owner()]}
    result = await create_child(client, RESULTS, identity, RESULTS.new(metadata, spec=record.stored()))
    return result if "status" in result else await set_result_status(client, result, ResultStatus(phase="Processing"))


async def set_result_status(client: Client, result: Json, status: ResultStatus) -> Json:
    if result.get("status") == status.stored():
        return result
    return await client.replace(RESULTS, result | {"status": status.stored()}, "status")


async def load_run(client: Client, identity: RunIdentity) -> Run | None:
    """None if the run's result has been deleted."""
    result = await client.get(RESULTS, identity.result_name)
    if not result:
        return None
    record = ResultSpec.model_validate(result["spec"])
    if not record.plan:
        return None
    run = Run(identity, record, record.plan, result["metadata"]["uid"])
    async for _, _, node in node_results(client, identity.scan_uid, record):
        run.finish(node.node_name, error_of(node))
    return run


async def node_results(client: Client, scan_uid: str, run: ResultSpec) -> AsyncIterator[tuple[str, Json, NodeRecord]]:
    """Each node's result: its name, its spec as stored, and its spec parsed."""
    size = _RAW_PAGE_SIZE if run.plan and run.plan.scan.keep_raw_result else 250
    async for item in client.items(NODE_RESULTS, labels=names.run_selector(scan_uid, run.scan_id), size=size):
        yield item["metadata"]["name"], item["spec"], NodeRecord.model_validate(item["spec"])


async def store_node(client: Client, identity: RunIdentity, record: NodeRecord) -> NodeRecord:
    """Returns what is stored, which is an earlier record if there was one."""
    metadata = {
        "name": names.node_result_name(identity.scan_name, identity.scan_id, record.node_name),
        "labels": identity.node_labels(record.node_name),
        "ownerReferences": [identity.owner()],
    }
    spec = record.stored()
    stored = await create_child(client, NODE_RESULTS, identity, NODE_RESULTS.new(metadata, spec=spec))
    return record if stored["spec"] == spec else NodeRecord.model_validate(stored["spec"])


class RuleSets:
    """A rule set is owned by every result that uses it, so the garbage collector removes it with the last."""

    def __init__(self, client: Client, run: Run) -> None:
        self._client = client
        self._owner = RESULTS.reference(run.identity.result_name, run.result_uid)
        self._references: dict[str, str] = {}
        self._lock = asyncio.Lock()

    async def reference_to(self, text: RuleText) -> str:
        """Store the text once. Empty if there is none, or too much: a result without text is still a result."""
        if not text.rules:
            return ""
        name = text.name()
        async with self._lock:
            if name not in self._references:
                self._references[name] = await self._store(name, text)
        return self._references[name]

    async def _store(self, name: str, text: RuleText) -> str:
        metadata = {"name": name, "labels": {names.SCANNER: text.scanner}, "ownerReferences": [self._owner]}
        try:
            stored = await self._client.create_if_absent(RULE_SETS, RULE_SETS.new(metadata, spec=text.stored()))
        except ApiError as error:
            if not error.is_too_large:
                raise
            log.warning("the rule text is too large to store", benchmark=text.benchmark, rules=len(text.rules))
            return ""
        owners = stored["metadata"].get("ownerReferences", [])
        if self._owner not in owners:
            version = stored["metadata"]["resourceVersion"]
            patch = {"metadata": {"resourceVersion": version, "ownerReferences": [*owners, self._owner]}}
            await self._client.patch(RULE_SETS, name, patch)
        return name
