"""Read a stored run, as records, a report or an archive, with no more than two pages of node results in memory."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import IO, Self

from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.results import ResultSpec
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.writer import ArchiveWriter
from compliance_operator.core.report.builder import ReportBuilder
from compliance_operator.core.report.model import Report
from compliance_operator.core.results import seal
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.parts import Joiner
from compliance_operator.core.results.records import CLUSTER, NodeRecord, RuleText
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.store.kinds import NODE_RESULTS, RESULTS, RULE_SETS

# A node's result: its name, its spec as stored, and that spec parsed.
StoredNode = tuple[str, Json, NodeRecord]
_WORTH_A_LIST = 50
# The manager has less memory to spare than a command.
_SMALL_PAGE, _LARGE_PAGE = 125, 500


class StoredRun:
    def __init__(self, client: Client, scan_uid: str, result: Json) -> None:
        self.result = result
        # nodeSummaries are large, and say nothing that the node results do not.
        self.record = ResultSpec.model_validate(result["spec"] | {"nodeSummaries": []})
        self.rule_sets: dict[str, Json] = {}  # as stored, of those that were asked for and exist
        # An adopted run keeps the labels of the scan that made it.
        scan_uid = result.get("metadata", {}).get("labels", {}).get(names.SCAN_UID, scan_uid)
        self.selector = names.run_selector(scan_uid, self.record.scan_id)
        self._texts: dict[str, RuleText | None] = {}
        self._client = client

    @classmethod
    async def read(cls, client: Client, scan_uid: str, result_name: str) -> Self | None:
        result = await client.get(RESULTS, result_name)
        return cls(client, scan_uid, result) if result else None

    async def specs(
        self, *, may_be_stale: bool = False, with_parts: bool = True, page_size: int = _SMALL_PAGE
    ) -> AsyncIterator[tuple[str, Json]]:
        """The node results by name, each after its parts. A part that none refers to was left by a crash.

        To select them, etcd has every stored run read and decoded. The API server's cache does not, and since node
        results never change, at worst it lacks some.
        """
        # With raw output, one can be 700 KB.
        size = 10 if keeps_raw_output(self.result["spec"]) else page_size
        async for item in node_items(self._client, f"{self.selector},!{names.PART}", size, may_be_stale):
            if "moreObjects" not in item["spec"]:
                async for pair in self._with_parts(item, with_parts):
                    yield pair

    async def nodes(self) -> AsyncIterator[StoredNode]:
        """Of a run that has ended. etcd is asked only if the cache's do not add up to it."""
        seen, checks = set(), 0
        for may_be_stale in (True, False):
            joiner = Joiner()
            async for name, spec in self.specs(may_be_stale=may_be_stale):
                if name not in seen and (whole := joiner.take(name, NodeRecord.model_validate(spec))):
                    seen.add(name)
                    checks += whole.summary.total
                    yield name, spec, whole
            if checks >= self.record.summary.total:
                return

    async def some_nodes(self, wanted: Collection[str]) -> AsyncIterator[NodeRecord]:
        if len(wanted) > _WORTH_A_LIST:
            async for _, _, node in self.nodes():
                if node.node_name in wanted:
                    yield node
            return
        joiner = Joiner()
        for node_name in wanted:
            name = names.node_result_name(self.record.scan_name, self.record.scan_id, node_name)
            if item := await self._client.get(NODE_RESULTS, name):
                async for part_name, spec in self._with_parts(item, True):
                    if whole := joiner.take(part_name, NodeRecord.model_validate(spec)):
                        yield whole

    async def rule_text(self, name: str) -> RuleText | None:
        if name not in self._texts:
            if spec := await rule_set_spec(self._client, name):
                self.rule_sets[name] = spec
            self._texts[name] = RuleText.model_validate(spec) if spec else None
        return self._texts[name]

    async def report(
        self,
        *,
        only_node: str = "",
        keep_evidence: bool = True,
        namespace: str = "",
        exceptions: Sequence[AppliedException] | None = None,
    ) -> Report:
        """With `only_node`, the report has no nodes if the run did not have that one. The seal is of them all."""
        wanted = CLUSTER if namespace else only_node
        for may_be_stale in (True, False):
            builder = ReportBuilder(
                self.record,
                only_node=only_node,
                keep_evidence=keep_evidence,
                namespace=namespace,
                preview_with=exceptions,
            )
            files, joiner = seal.Files(), Joiner()
            async for name, spec in self.specs(may_be_stale=may_be_stale, page_size=_LARGE_PAGE):
                files.add_node(name, spec)
                text = await self.rule_text(spec.get("ruleSetRef", ""))
                if wanted in ("", spec["nodeName"]) and (node := joiner.take(name, NodeRecord.model_validate(spec))):
                    builder.add(node, text)
            digest = files.digest(self.result["spec"], self.rule_sets)
            report = builder.finish(seal_is_broken=not self.record.seal or digest != self.record.seal.digest)
            if not report.incomplete and not report.seal_is_broken:
                break
        return report

    async def export(self, output: IO[bytes]) -> None:
        """Raises BadArchive if what is stored is not what was sealed."""
        written = set()
        with closing(ArchiveWriter(output, self.result["spec"])) as archive:
            async for name, spec in self.specs():
                if (rules := spec.get("ruleSetRef", "")) not in written and await self.rule_text(rules):
                    written.add(rules)
                    archive.add_rule_set(rules, self.rule_sets[rules])
                await asyncio.to_thread(archive.add_node, name, spec)
            await asyncio.to_thread(archive.finish)

    async def _with_parts(self, item: Json, with_parts: bool) -> AsyncIterator[tuple[str, Json]]:
        for name in item["spec"].get("partRefs", ()) if with_parts else ():
            if part := await self._client.get(NODE_RESULTS, name):
                yield name, part["spec"]
        yield item["metadata"]["name"], item["spec"]


async def node_items(client: Client, selector: str, size: int, may_be_stale: bool) -> AsyncIterator[Json]:
    """The server prepares the next page while the caller works on this one."""
    pages = client.pages(NODE_RESULTS, labels=selector, size=size, may_be_stale=may_be_stale)
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while page := await coming:
            coming = asyncio.ensure_future(anext(pages, None))
            items = page["items"]
            items.reverse()
            while items:
                if len(items) % 20 == 0:
                    await asyncio.sleep(0)  # lets the next request go out, and its answer come in
                yield items.pop()
    finally:
        coming.cancel()
        await asyncio.gather(coming, return_exceptions=True)


async def rule_set_spec(client: Client, name: str) -> Json | None:
    rule_set = await client.get(RULE_SETS, name) if name else None
    return rule_set["spec"] if rule_set else None


def keeps_raw_output(result_spec: Json) -> bool:
    return bool(result_spec.get("plan", {}).get("scan", {}).get("keepRawResult"))


class RunGone(CommandError):
    """The history lists the run, but its result is no longer there."""


class RunUnreadable(RunGone):
    """It is there, and may be whole, but cannot be had now."""


@contextmanager
def readable(what: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise RunUnreadable(f"this version cannot read {what}: {error.title}.{field} is not as it expects") from None
