"""Read a scan's runs from the cluster, with no more than two pages of node results in memory."""

import argparse
import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Self

from pydantic import ValidationError

from compliance_operator.api import names
from compliance_operator.api.meta import ObjectMeta
from compliance_operator.api.scan import HistoryEntry, Phase, ScanStatus
from compliance_operator.cli.errors import CommandError
from compliance_operator.core.records import NodeRecord, RuleText
from compliance_operator.core.report.builder import ReportBuilder, run_record
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.text import one_line, some_names
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.scans.resources import NODE_RESULTS, RESULTS, RULE_SETS, SCANS

_PAGE_SIZE = 500
# With raw output, one node result can be 700 KB.
_PAGE_SIZE_WITH_RAW_OUTPUT = 10


def add_scan_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the ComplianceScan")


def add_run_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scan-id", metavar="ID", help="the run, as `history` lists it; default: the latest that ended"
    )


class StoredScan:
    def __init__(self, client: Client, stored: Json) -> None:
        self._client = client
        self._rule_texts: dict[str, RuleText | None] = {}
        with readable("the scan"):
            self.metadata = ObjectMeta.model_validate(stored["metadata"])
            self.status = ScanStatus.model_validate(stored.get("status", {}))
        self.spec: Json = stored["spec"]
        self.name = self.metadata.name

    @classmethod
    async def read(cls, client: Client, name: str) -> Self:
        if re.fullmatch(r"[a-z0-9][-.a-z0-9]{0,252}", name) and (stored := await client.get(SCANS, name)):
            return cls(client, stored)
        others = [scan["metadata"]["name"] async for scan in client.items(SCANS, metadata_only=True)]
        hint = f"the cluster has {some_names(others, 10)}" if others else "the cluster has none"
        raise CommandError(f"ComplianceScan {name!r} not found; {hint}")

    def condition_message(self, kind: str) -> str:
        return next((one_line(one.message) for one in self.status.conditions if one.type == kind), "")

    def ended_run(self, scan_id: str | None = None) -> HistoryEntry:
        history = self.status.scan_history
        wanted = (scan_id or "").strip().lower()
        if entry := next((entry for entry in history if wanted in ("", entry.scan_id)), None):
            return entry
        if wanted and wanted != self.status.last_scan_id:
            kept = ", ".join(entry.scan_id for entry in history) or "none"
            raise CommandError(f"run {scan_id!r} not found in the history of {self.name}, which has {kept}")
        phase = self.status.phase or "not started"
        detail = self.condition_message("Failed" if phase is Phase.FAILED else "Progressing")
        what = f"run {wanted} of {self.name} has not ended" if wanted else f"no run of {self.name} has ended"
        raise CommandError(f"{what}: the scan is {phase}. {detail}")

    def earlier_runs(self, entry: HistoryEntry) -> list[HistoryEntry]:
        """The newest first."""
        return self.status.scan_history[self.status.scan_history.index(entry) + 1 :]

    def run_before(self, entry: HistoryEntry) -> HistoryEntry | None:
        """What the operator counts new findings against. A run that scanned nothing would hide a regression."""
        return next((earlier for earlier in self.earlier_runs(entry) if earlier.scanned_nodes), None)

    async def result_spec(self, entry: HistoryEntry) -> Json:
        result = await self._client.get(RESULTS, entry.result_ref)
        if not result:
            raise RunGone(f"ComplianceScanResult {entry.result_ref} of run {entry.scan_id} has been deleted")
        return dict(result["spec"])

    async def rule_set_spec(self, name: str) -> Json | None:
        rule_set = await self._client.get(RULE_SETS, name) if name else None
        return rule_set["spec"] if rule_set else None

    async def node_results(
        self, scan_id: str, *, with_raw_output: bool, may_be_stale: bool = False
    ) -> AsyncIterator[Json]:
        """The server prepares the next page while the caller works on this one."""
        size = _PAGE_SIZE_WITH_RAW_OUTPUT if with_raw_output else _PAGE_SIZE
        selector = names.run_selector(self.metadata.uid, scan_id)
        pages = self._client.pages(NODE_RESULTS, labels=selector, size=size, may_be_stale=may_be_stale)
        coming = asyncio.ensure_future(anext(pages, None))
        try:
            while page := await coming:
                coming = asyncio.ensure_future(anext(pages, None))
                items = page["items"]
                while items:
                    if len(items) % 20 == 0:
                        await asyncio.sleep(0)  # lets the next request go out, and its answer come in
                    yield items.pop()
        finally:
            coming.cancel()
            await asyncio.gather(coming, return_exceptions=True)

    async def report(self, entry: HistoryEntry, *, only_node: str = "", keep_evidence: bool = True) -> Report:
        """With `only_node`, the report has no nodes if the run did not have that one."""
        # The API server's cache is faster than etcd. Node results never change, so at worst it lacks some.
        report = await self._report(entry, only_node, keep_evidence, may_be_stale=True)
        return await self._report(entry, only_node, keep_evidence, may_be_stale=False) if report.incomplete else report

    async def _report(self, entry: HistoryEntry, only_node: str, keep_evidence: bool, *, may_be_stale: bool) -> Report:
        with readable(f"run {entry.scan_id}"):
            spec = await self.result_spec(entry)
            with_raw_output = keeps_raw_output(spec)
            builder = ReportBuilder(run_record(spec), only_node=only_node, keep_evidence=keep_evidence)
            del spec
            if only_node:
                name = names.node_result_name(self.name, entry.scan_id, only_node)
                if stored := await self._client.get(NODE_RESULTS, name):
                    await self._add(builder, stored)
            else:
                results = self.node_results(entry.scan_id, with_raw_output=with_raw_output, may_be_stale=may_be_stale)
                async for stored in results:
                    await self._add(builder, stored)
            return builder.finish()

    async def _add(self, builder: ReportBuilder, node_result: Json) -> None:
        record = NodeRecord.model_validate(node_result["spec"])
        reference = record.rule_set_ref
        if reference not in self._rule_texts:
            spec = await self.rule_set_spec(reference)
            self._rule_texts[reference] = RuleText.model_validate(spec) if spec else None
        builder.add(record, self._rule_texts[reference])


class RunGone(CommandError):
    """The history lists the run, but its result is no longer there."""


def keeps_raw_output(result_spec: Json) -> bool:
    return bool(result_spec.get("plan", {}).get("scan", {}).get("keepRawResult"))


@contextmanager
def readable(what: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise CommandError(f"this version cannot read {what}: {error.title}.{field} is not as it expects") from None
