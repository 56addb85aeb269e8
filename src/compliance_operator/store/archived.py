"""A scan's runs as the archive has them. Commands read these as they read a cluster's."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO, Self

from compliance_operator.api.scan import HistoryEntry
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import Keyring
from compliance_operator.core.evidence.reader import Archive
from compliance_operator.core.evidence.writer import BadArchive
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.chain import Break, Stub, breaks_among, id_at, overdue
from compliance_operator.core.text.words import some_names
from compliance_operator.store.bucket import Bucket, BucketError, FileUnreadable, Place
from compliance_operator.store.chain import stub_of
from compliance_operator.store.reading import RunUnreadable
from compliance_operator.store.verified import FailsVerification, VerifiedRuns

_HEADS_AT_ONCE = 16
# A trend, and the search for a node's last good result, go this far back.
_RUNS_BEHIND = 20
_LAST_IS_MISSING = "A later run was due, and the archive does not have it. So this may not be the latest run."
_ONE_IS_MISSING = "The run before this one is missing from the archive."
_SOME_ARE_DAMAGED = "Other runs in the archive are damaged, renamed or unreadable. `history` names them."


class ArchivedScan(VerifiedRuns):
    """With no key, only the digests are checked."""

    def __init__(self, bucket: Bucket, places: Sequence[Place], keys: Keyring) -> None:
        """`places` are all that the scan has, the newest first."""
        self.name, self.history, self.keys, self.damaged = places[0].scan, [], keys, {}
        self._bucket, self._cluster = bucket, places[0].cluster
        self.scan_ids = [place.scan_id for place in places]
        self.stubs: dict[str, Stub] = {}  # of the runs that have been verified so far
        self.unlisted: list[BucketError] = []  # of other clusters, which may have a scan of this name too

    @classmethod
    async def read(cls, bucket: Bucket, name: str, cluster: str, keys: Keyring) -> Self:
        """It lists the names. `history` is empty until `index` is called."""
        found, unlisted = {}, []
        for each in [cluster] if cluster else await bucket.clusters():
            try:
                if places := await bucket.places(each, name):
                    found[each] = places
            except BucketError as error:
                unlisted.append(error)
        if unlisted and not found:
            raise unlisted[0]
        if not found:
            clusters = await bucket.clusters()
            known = f"the clusters {some_names(clusters, 10)}" if clusters else "nothing"
            raise CommandError(f"the archive has no run of {cluster and f'{cluster}/'}{name}; it has {known}")
        if len(found) > 1:
            raise CommandError(f"several clusters have a scan {name} ({some_names(list(found), 10)}): give --cluster")
        (places,) = found.values()
        scan = cls(bucket, places, keys)
        scan.unlisted = unlisted
        return scan

    @property
    def cluster(self) -> str:
        return self._cluster

    @property
    def strays(self) -> list[str]:
        """The files in its folder that are no run's."""
        return sorted(path for path in self._bucket.strays if path.startswith(f"{self._cluster}/{self.name}/"))

    async def index(self, near: Iterable[str | None] | None = None) -> None:
        """All runs, or those in `near` with as many before each as a report needs. None there is the latest."""
        if near is None:
            await self._index(self.scan_ids)
        for wanted in {(each or self.scan_ids[0]).strip().lower() for each in near or ()} & {*self.scan_ids}:
            start = _start_of(wanted)
            older = [scan_id for scan_id in self.scan_ids if _start_of(scan_id) <= start]
            for first in range(0, len(older), _RUNS_BEHIND + 2):
                await self._index(batch := older[first : first + _RUNS_BEHIND + 2])
                behind = [entry for entry in self.history if batch[-1] <= entry.scan_id < start]
                if any(entry.has_results for entry in behind[: 1 - _RUNS_BEHIND]):
                    break

    async def _index(self, scan_ids: Sequence[str]) -> None:
        """From the start of each file. What that says must not decide which run is the latest, or is passed over."""
        turns = asyncio.Semaphore(_HEADS_AT_ONCE)
        starts = Counter(map(_start_of, self.scan_ids))
        known = {*self.damaged, *(entry.scan_id for entry in self.history)}
        places = [Place(self._cluster, self.name, scan_id) for scan_id in scan_ids if scan_id not in known]

        async def plain_entry(place: Place) -> HistoryEntry | None:
            async with turns:
                try:
                    entry = HistoryEntry.of(await self._bucket.run_at(place))
                except (BadArchive, FileUnreadable):
                    return None
            is_plain = entry.scan_id == place.scan_id and entry.has_results and starts[_start_of(place.scan_id)] == 1
            return entry if is_plain else None

        plain = await asyncio.gather(*map(plain_entry, places))
        others, damaged = await self.verified_entries(
            place.scan_id for place, entry in zip(places, plain, strict=True) if not entry
        )
        self.damaged = dict(sorted({**self.damaged, **damaged}.items(), reverse=True))
        self.history += [*filter(None, plain), *others]
        self.history.sort(key=lambda entry: (_start_of(entry.scan_id), entry.scan_time), reverse=True)

    def breaks(self, since: datetime, now: datetime, *, of_all: bool = False) -> list[Break]:
        """As far as the runs that have been verified show them."""
        found = list(breaks_among((each for each in self.scan_ids if of_all or each > id_at(since)), self.stubs, since))
        latest = self.stubs.get(self.scan_ids[0])
        return [*found, late] if latest and (late := overdue(latest, now)) else found

    def ended_run(self, scan_id: str | None = None) -> HistoryEntry:
        wanted = (scan_id or "").strip().lower()
        entry = next((entry for entry in self.history if wanted in ("", entry.scan_id)), None)
        # An older run must not stand in for a newer one that has been spoilt.
        for spoilt, fault in self.damaged.items():
            if spoilt == wanted or (not wanted and (not entry or spoilt > _start_of(entry.scan_id))):
                raise fault
        if not entry:
            raise CommandError(f"run {scan_id!r} of {self.name} is not in the archive; `history --archive` lists them")
        return entry

    def run_before(self, entry: HistoryEntry) -> HistoryEntry | None:
        before = super().run_before(entry)
        for spoilt, fault in self.damaged.items():
            if (before.scan_id if before else "") < spoilt < entry.scan_id:
                raise fault
        return before

    async def report(
        self, entry: HistoryEntry, *, only_node: str = "", keep_evidence: bool = True, namespace: str = ""
    ) -> Report:
        report = await self.report_of(entry.scan_id, only_node, namespace)
        run = self.stubs[entry.scan_id]
        for later in self.stubs.values():
            named = later.link and later.link.previous
            if named and named.scan_id == run.scan_id and named.digest != run.digest:
                raise FailsVerification(f"run {run.scan_id} was replaced: {later.scan_id} names another digest for it")
        return replace(report, remarks=[*report.remarks, *self._doubts(run)])

    def _doubts(self, run: Stub) -> Iterator[str]:
        if run.scan_id == self.scan_ids[0] and overdue(run, datetime.now(UTC)):
            yield _LAST_IS_MISSING
        if run.link and (named := run.link.previous) and named.for_archive and named.scan_id not in self.scan_ids:
            yield _ONE_IS_MISSING
        if self.damaged or any(".tar.gz" in path for path in self.strays):
            yield _SOME_ARE_DAMAGED

    async def report_of(self, scan_id: str, only_node: str = "", namespace: str = "") -> Report:
        async with self._opened(scan_id) as archive:
            return await asyncio.to_thread(archive.verified_report, self.keys, only_node, namespace, self._cluster)

    async def verified_entry(self, scan_id: str) -> HistoryEntry:
        async with self._opened(scan_id) as archive:
            return HistoryEntry.of(archive.verified_run(self.keys, self._cluster))

    async def copy(self, scan_id: str, file: IO[bytes]) -> None:
        """As it is, unchecked."""
        with _blamed_on(place := Place(self._cluster, self.name, scan_id)):
            await self._bucket.download(place, file)

    @asynccontextmanager
    async def _opened(self, scan_id: str) -> AsyncIterator[Archive]:
        """The caller verifies it."""
        with _blamed_on(place := Place(self._cluster, self.name, scan_id)):
            async with self._bucket.opened(place) as archive:
                place.require(archive.run)
                yield archive
                self.stubs[scan_id] = stub_of(archive.run, archive.result_spec)


@contextmanager
def _blamed_on(place: Place) -> Iterator[None]:
    try:
        yield
    except (BadArchive, FileNotFoundError) as error:
        raise FailsVerification(f"{place.key} in the archive fails verification: {error}") from None
    except FileUnreadable as error:
        raise RunUnreadable(f"{place.key} cannot be read: {error}") from None


def _start_of(scan_id: str) -> str:
    """Two runs can start in one second."""
    return scan_id.rpartition("-")[0]
