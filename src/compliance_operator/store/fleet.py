"""Gather a fleet, from the archive or from each cluster. One cluster's trouble is only that cluster's row."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from compliance_operator.api.scan import HistoryEntry, Phase
from compliance_operator.core.errors import CommandError
from compliance_operator.core.evidence.keyring import Keyring
from compliance_operator.core.report.fleet import Member, State, month_of, months_until
from compliance_operator.core.results.chain import Break, BreakKind, breaks_among, id_at, overdue
from compliance_operator.core.text.words import some_names
from compliance_operator.runtime.client import Client, connect
from compliance_operator.runtime.credentials import CredentialsError, ambient
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.archived import ArchivedScan
from compliance_operator.store.bucket import Bucket, BucketError, Place
from compliance_operator.store.chain import stub_of
from compliance_operator.store.exceptions import exceptions_in_force
from compliance_operator.store.history import StoredScan, trend_point
from compliance_operator.store.orphans import all_scans
from compliance_operator.store.reading import RunGone, RunUnreadable
from compliance_operator.store.trail import break_for
from compliance_operator.store.verified import FailsVerification, Faults, SignedScan, entries_to_show, split_faults

_CLUSTERS_AT_ONCE = 4
RECENT_RUNS = 31
_DELETED = "The scan has been deleted, so no more runs will come."


@dataclass(frozen=True)
class Survey:
    now: datetime
    stale_after: timedelta
    keys: Keyring
    since: datetime  # what became of older runs is not asked
    only_scan: str = ""
    every_run: bool = False

    async def of_archive(self, bucket: Bucket, clusters: Sequence[str]) -> list[Member]:
        """For each scan it reads the latest runs, and the last of each month. The others are only counted."""
        turns = asyncio.Semaphore(_CLUSTERS_AT_ONCE)

        async def of_cluster(cluster: str) -> list[Member]:
            async with turns:
                try:
                    by_scan = defaultdict(list)
                    for place in await bucket.places(cluster, self.only_scan):
                        by_scan[place.scan].append(place)
                    members = [await self._archived(bucket, places) for places in by_scan.values()]
                    emptied = {scan for own, scan in bucket.scans if own == cluster} - by_scan.keys()
                    lacking = emptied or ([] if members else [self.only_scan])
                    return members + [without_runs(cluster, scan) for scan in lacking]
                except BucketError as error:
                    return [Member(cluster, state=State.UNREACHABLE, detail=str(error))]

        return [member for found in await asyncio.gather(*map(of_cluster, clusters)) for member in found]

    async def _archived(self, bucket: Bucket, places: list[Place]) -> Member:
        latest = places[0]
        scan = ArchivedScan(bucket, places, self.keys)
        try:
            # That no key was given is said once, for the whole fleet.
            report = replace(await scan.report_of(latest.scan_id), remarks=())
            member = Member.of(latest.cluster, report, report.run.exceptions, self.now, self.stale_after)
            member.signature_checked = bool(self.keys)
        except (FailsVerification, RunUnreadable) as error:
            member = Member(latest.cluster, latest.scan, _state_after(error), str(error))
            places = places[1:]
        by_month = {f"{place.scan_id[:4]}-{place.scan_id[4:6]}": place.scan_id for place in reversed(places)}
        shown = [by_month[month] for month in months_until(self.now) if month in by_month]
        entries, faults = await scan.verified_entries(shown)
        _add_trend(member, entries, faults)
        if member.verdict:
            asked = [scan_id for scan_id in scan.scan_ids if scan_id > id_at(self.since)]
            more = {*asked} if self.every_run else {*asked[:RECENT_RUNS], *asked[-1:]} if member.link else set()
            faults = {**faults, **(await scan.verified_entries(more - {*shown, latest.scan_id}))[1]}
            damage = [break_for(scan_id, faults[scan_id]) for scan_id in asked if scan_id in faults]
            member.note_breaks([*scan.breaks(self.since, self.now), *damage])
        if latest in bucket.deleted_after:
            member.doubt(State.DELETED, _DELETED)
        return member

    async def of_contexts(self, kubeconfig: str | None, contexts: Sequence[str]) -> list[Member]:
        turns = asyncio.Semaphore(_CLUSTERS_AT_ONCE)

        async def of_context(context: str) -> list[Member]:
            try:
                async with turns, connect(ambient(kubeconfig, context)) as client:
                    return await self._live(client, context)
            except (ApiError, CredentialsError) as error:
                if isinstance(error, ApiError) and error.status == 404:
                    return [Member(context, state=State.NO_RUN, detail="The operator is not installed.")]
                return [Member(context, state=State.UNREACHABLE, detail=str(error))]

        found = dict(zip(contexts, await asyncio.gather(*map(of_context, contexts)), strict=True))
        # Two clusters can have been given one name.
        owners = defaultdict(set)
        for context, members in found.items():
            for member in members:
                owners[member.cluster].add(context)
        for context, member in [(context, member) for context, members in found.items() for member in members]:
            member.cluster += f" ({context})" if len(owners[member.cluster]) > 1 else ""
        return [member for members in found.values() for member in members]

    async def _live(self, client: Client, context: str) -> list[Member]:
        members, name = [], context
        for item in await all_scans(client):
            scan_name = item["metadata"]["name"]
            if self.only_scan not in ("", scan_name) or item.get("status", {}).get("phase") == Phase.IGNORED:
                continue
            try:
                scan = SignedScan(client, item).requiring(self.keys, context) if self.keys else StoredScan(client, item)
                if not scan.history:
                    members.append(Member(context, scan_name, State.NO_RUN, "No run has ended."))
                    continue
                report = await scan.report(scan.history[0], keep_evidence=False)
                name = report.run.origin.cluster_name or name
                if report.seal_is_broken:
                    raise CommandError(report.problems[0])
            except CommandError as error:
                members.append(Member(context, scan_name, _state_after(error), str(error)))
                continue
            exceptions = await exceptions_in_force(client, report.run, report.ended, None)
            members.append(member := Member.of(context, report, exceptions, self.now, self.stale_after))
            member.signature_checked = bool(self.keys)
            last_of_month = {month_of(entry.scan_time): entry for entry in reversed(scan.history)}
            _add_trend(member, *await entries_to_show(scan, list(last_of_month.values())))
            member.note_breaks(await self._breaks_in_cluster(scan))
            if not scan.metadata.uid or scan.metadata.deletion_timestamp:
                member.doubt(State.DELETED, _DELETED)
        for member in members:
            member.cluster = name
        return members or [Member(context, state=State.NO_RUN, detail="It has no such ComplianceScan.")]

    async def _breaks_in_cluster(self, scan: StoredScan) -> list[Break]:
        stubs, found = {}, []
        for entry in scan.history:
            try:
                stored = await scan.run(entry)
                stubs[entry.scan_id] = stub_of(stored.record, stored.result["spec"])
            except (FailsVerification, RunGone) as error:
                found.append(break_for(entry.scan_id, error))
        # A run that the history does not list was evicted.
        linked = breaks_among((entry.scan_id for entry in scan.history), stubs, self.since)
        found += [each for each in linked if each.kind is not BreakKind.MISSING]
        status, latest = scan.status, stubs.get(scan.history[0].scan_id)
        # The schedule may have been edited since.
        is_on_time = status.next_schedule_time and status.next_schedule_time > self.now
        return [*found, late] if latest and not is_on_time and (late := overdue(latest, self.now)) else found


def without_runs(cluster: str, scan: str) -> Member:
    return Member(cluster, scan, State.NO_RUN, "The archive has no run of it: none was uploaded, or all were removed.")


def _state_after(error: CommandError) -> State:
    return State.UNREACHABLE if isinstance(error, RunUnreadable) else State.FAILS_VERIFICATION


def _add_trend(member: Member, entries: Iterable[HistoryEntry], faults: Faults) -> None:
    member.trend = {month_of(entry.scan_time): trend_point(entry) for entry in entries}
    for why, scan_ids in zip(("fails verification", "cannot be read"), split_faults(faults), strict=True):
        if scan_ids:
            gap = f"The trend leaves out what {why}: {some_names(list(scan_ids))}."
            member.detail = f"{member.detail} {gap}".strip()
