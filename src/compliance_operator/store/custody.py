"""Who owns a stored run, and so what the garbage collector may take.

A result owns its node results, and a scan owns the results in its history. A result that the archive still lacks has
no owner. So no way of deleting a scan can reach it, whether or not an operator is running, and no finalizer is needed.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from compliance_operator.api import names
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json
from compliance_operator.runtime.transport import ApiError
from compliance_operator.store.kinds import NODE_RESULTS, RESULTS

_PATCHES_AT_ONCE = 10


@dataclass(frozen=True)
class KeptRun:
    """A result's metadata."""

    name: str
    uid: str
    version: str
    labels: Mapping[str, str]
    owner_uids: frozenset[str]

    @classmethod
    def of(cls, metadata: Json) -> Self:
        return cls(
            metadata["name"], metadata["uid"], metadata["resourceVersion"], metadata["labels"], _owners(metadata)
        )

    @property
    def scan_id(self) -> str:
        return self.labels[names.SCAN_ID]

    @property
    def scan_uid(self) -> str:
        """Of the scan that made it, whichever has adopted it since."""
        return self.labels[names.SCAN_UID]

    @property
    def is_archived(self) -> bool:
        return self.labels.get(names.ARCHIVED) == "true"

    @property
    def is_given_up(self) -> bool:
        return self.labels.get(names.AWAITS_ARCHIVE) == "false"

    @property
    def is_dispensable(self) -> bool:
        return self.is_archived or self.is_given_up

    def is_held(self, *, archive_is_on: bool) -> bool:
        """An upgrade that drops archive.url by mistake must not cost the runs that were waiting."""
        return not self.is_dispensable and (archive_is_on or names.AWAITS_ARCHIVE in self.labels)


async def kept_runs(client: Client, scan_name: str = "") -> list[KeptRun]:
    """Those of every scan that ever had this name, or else all. The oldest first."""
    named = f"{names.SCAN_NAME}={names.label_value(scan_name)}" if scan_name else names.SCAN_NAME
    results = client.items(RESULTS, labels=f"{named},{names.SCAN_UID},{names.SCAN_ID}", metadata_only=True)
    # One that waits for somebody's finalizer is neither ours to hurry nor to count on.
    found = [KeptRun.of(item["metadata"]) async for item in results if "deletionTimestamp" not in item["metadata"]]
    return sorted(found, key=lambda run: run.scan_id)


async def runs_of(client: Client, scan_name: str, scan_uid: str) -> list[KeptRun]:
    """The scan's own, and the orphans of its name. What a deleted scan still owns is about to be collected."""
    return [run for run in await kept_runs(client, scan_name) if run.owner_uids <= {scan_uid}]


async def read_again(client: Client, run: KeptRun) -> KeptRun | None:
    result = await client.get(RESULTS, run.name, metadata_only=True)
    return KeptRun.of(result["metadata"]) if result and "deletionTimestamp" not in result["metadata"] else None


async def has_ended(client: Client, run: KeptRun) -> bool:
    result = await client.get(RESULTS, run.name)
    return bool(result and result["spec"].get("scanEndTime"))


async def hand_over(client: Client, run: KeptRun, owner: Json | None, labels: Json | None = None) -> None:
    """Give the whole run to that owner, or to none. A label whose value is None is removed."""
    await gather_node_results(client, run)
    metadata = {"resourceVersion": run.version, "ownerReferences": [owner] if owner else None, "labels": labels or {}}
    await client.patch(RESULTS, run.name, {"metadata": metadata})


async def gather_node_results(client: Client, run: KeptRun) -> None:
    """Version 0.1.0 gave node results to the scan, so they would go with it, or outlive their result."""
    patch = {"metadata": {"ownerReferences": [RESULTS.reference(run.name, run.uid)]}}

    async def gather(name: str) -> None:
        try:
            await client.patch(NODE_RESULTS, name, patch)
        except ApiError as error:
            if error.status != 404:
                raise

    items = client.items(NODE_RESULTS, labels=names.run_selector(run.scan_uid, run.scan_id), metadata_only=True)
    strays = [item["metadata"]["name"] async for item in items if _owners(item["metadata"]) != {run.uid}]
    for start in range(0, len(strays), _PATCHES_AT_ONCE):
        await asyncio.gather(*map(gather, strays[start : start + _PATCHES_AT_ONCE]))


def _owners(metadata: Json) -> frozenset[str]:
    return frozenset(owner["uid"] for owner in metadata.get("ownerReferences", ()))
