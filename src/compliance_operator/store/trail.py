"""All the runs that a scan has, in a cluster or in the archive, for those who read them one after another."""

from abc import ABC, abstractmethod
from typing import IO

from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.chain import Break, BreakKind, Stub
from compliance_operator.store.archived import ArchivedScan
from compliance_operator.store.chain import stub_of
from compliance_operator.store.history import Runs, StoredScan
from compliance_operator.store.reading import RunUnreadable, readable
from compliance_operator.store.verified import FailsVerification


class Trail(ABC):
    """Both reads raise FailsVerification or RunGone."""

    name: str
    scan_ids: list[str]  # the oldest first
    evicts: bool  # so a run that is absent is no sign of tampering
    strays: list[str]

    @abstractmethod
    async def read(self, scan_id: str) -> tuple[Stub, Report]: ...

    @abstractmethod
    async def copy(self, scan_id: str, file: IO[bytes]) -> None:
        """As an evidence archive."""

    @abstractmethod
    async def folder(self) -> str:
        """Its cluster's, in an archive."""


def trail_of(runs: Runs) -> Trail:
    if isinstance(runs, StoredScan):
        return _InCluster(runs)
    assert isinstance(runs, ArchivedScan)
    return _InArchive(runs)


def break_for(scan_id: str, fault: CommandError) -> Break:
    if isinstance(fault, FailsVerification):
        return Break(BreakKind.FAILS_VERIFICATION, scan_id, str(fault))
    return Break(BreakKind.UNREADABLE if isinstance(fault, RunUnreadable) else BreakKind.MISSING, scan_id, str(fault))


class _InArchive(Trail):
    def __init__(self, scan: ArchivedScan) -> None:
        self.name, self.scan_ids, self.evicts, self.strays = scan.name, scan.scan_ids[::-1], False, scan.strays
        self._scan = scan

    async def read(self, scan_id: str) -> tuple[Stub, Report]:
        report = await self._scan.report_of(scan_id)
        return self._scan.stubs.pop(scan_id), report

    async def copy(self, scan_id: str, file: IO[bytes]) -> None:
        await self._scan.copy(scan_id, file)

    async def folder(self) -> str:
        return self._scan.cluster


class _InCluster(Trail):
    def __init__(self, scan: StoredScan) -> None:
        self.name, self.evicts, self.strays = scan.name, True, []
        self.scan_ids = sorted(entry.scan_id for entry in scan.history)
        self._scan = scan

    async def read(self, scan_id: str) -> tuple[Stub, Report]:
        stored = await self._scan.run(self._scan.ended_run(scan_id))
        with readable(f"run {scan_id}"):
            report = await stored.report(keep_evidence=False)
        if report.seal_is_broken or report.run.scan_id != scan_id:
            raise FailsVerification(f"run {scan_id} fails verification: it does not match its digest")
        return stub_of(report.run, stored.result["spec"]), report

    async def copy(self, scan_id: str, file: IO[bytes]) -> None:
        stored = await self._scan.run(self._scan.ended_run(scan_id))
        try:
            with readable(f"run {scan_id}"):
                await stored.export(file)
        except BadArchive as error:
            raise FailsVerification(str(error)) from None

    async def folder(self) -> str:
        origin = (await self._scan.run(self._scan.ended_run())).record.origin
        return origin.cluster_name or origin.cluster_id or "unnamed"
