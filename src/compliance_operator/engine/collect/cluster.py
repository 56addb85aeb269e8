"""List what the cluster-wide rules need, a page at a time. Only a user's policy makes it ask for other kinds."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from compliance_operator.core.results.evaluation import Evaluation
from compliance_operator.core.results.kinds import ADD_ON_KINDS, KINDS, OTHER_KINDS, RUNNER_KINDS
from compliance_operator.core.results.owners import DEFAULT_OWNER_LABEL
from compliance_operator.core.scanners.platforms import platform_of
from compliance_operator.core.scanners.redaction import excerpt_line
from compliance_operator.engine.collect.examination import examiner_for
from compliance_operator.engine.collect.policies import PolicyReader
from compliance_operator.engine.facts.gaps import Unknown
from compliance_operator.engine.facts.inventory import Inventory
from compliance_operator.engine.facts.sight import Sight
from compliance_operator.engine.facts.workloads import MAX_OWNER_CHAIN, group_of
from compliance_operator.engine.judge.cluster import judge_cluster
from compliance_operator.engine.rules.benchmarks import Benchmark
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.lists import lazy_page
from compliance_operator.runtime.resources import NODES, Json, Resource
from compliance_operator.runtime.transport import ApiError

_PAUSES = (0, 0.5, 2)  # before each attempt
_ONLY_NAMED = ("Namespace", "Service", OTHER_KINDS)
_LISTS_AT_ONCE = 4
_ITEMS_IN_A_TURN = 10
# Anyone can write an owner reference. This keeps out the core group, with its Secrets, and all that is no API's name.
_CUSTOM_API = re.compile(r"[-a-z0-9]+(\.[-a-z0-9]+)+/[-a-z0-9]+")
_MAX_OWNER_KINDS = 100
# The API server makes some of these itself, and makes them again if they are deleted.
_NEVER_EMPTY = ("Namespace", "Service", "ClusterRole", "ClusterRoleBinding")


async def check_cluster(
    client: Client, catalog: Catalog, asked: str, *, owner_label: str = DEFAULT_OWNER_LABEL, namespace: str = ""
) -> Evaluation:
    """With none asked for, by the benchmark that fits. Raises ApiError and ScanProblem.

    A kind that may not be listed in the whole cluster is listed in `namespace`, if there is one.
    """
    version = await client.server_version()
    benchmark = catalog.benchmark(catalog.choose(asked, version, "" if asked else await _platform(client)).benchmark)
    inventory = await read_cluster(client, version, benchmark, namespace)
    namespaces = () if "Namespace" in inventory.gaps else inventory.of("Namespace")
    owners = {each.named.name: owner for each in namespaces if (owner := each.labels.get(owner_label))}
    return replace(judge_cluster(inventory, benchmark), owners=owners)


async def _platform(client: Client) -> str:
    """From one node, if the caller may list them."""
    with suppress(ApiError):
        async for node in client.items(NODES, metadata_only=True, size=1):
            return platform_of(node["metadata"].get("labels", {}), node["metadata"].get("annotations", ()), "")
    return ""


async def read_cluster(client: Client, server_version: str, benchmark: Benchmark, namespace: str = "") -> Inventory:
    with closing(examiner_for(benchmark, server_version, live=True)) as examiner:
        inventory = Inventory(live=True, server_version=server_version, examiner=examiner, sight=Sight(namespace))
        lister = _Lister(client, inventory)
        policies = PolicyReader(client, examiner, inventory, lister.insist)
        await policies.prepare()
        lister.only_named -= policies.whole_kinds
        lister.needed |= policies.whole_kinds
        # Reports list the namespaces that were looked at.
        kinds, every = {*benchmark.kinds, *policies.whole_kinds, "Namespace"}, {**KINDS, **ADD_ON_KINDS}
        for kind in every.keys() - kinds:
            inventory.gaps[kind] = Unknown(f"No rule asked for {every[kind][1]} to be listed.")
        # Pods early: then each one's owners are older than it, and so in the lists that follow.
        first = [kind for kind in (*["Namespace"] * policies.wants_namespaces, "Pod") if kind in kinds]
        for kind in first:
            await lister.read_kind(kind)
        await asyncio.gather(*(lister.read_kind(kind) for kind in every if kind in kinds and kind not in first))
        if OTHER_KINDS in kinds:
            await lister.read_other_owners()
        await policies.read_the_rest(datetime.now(UTC))
    return inventory


class _Lister:
    def __init__(self, client: Client, inventory: Inventory) -> None:
        self._client, self._inventory = client, inventory
        self.only_named = set(_ONLY_NAMED)
        self.needed = {"Namespace", "Pod"}  # if one of these is refused in the namespace too, that is an error
        self._turns = asyncio.Semaphore(_LISTS_AT_ONCE)

    async def read_kind(self, kind: str) -> None:
        """A list that broke off is begun again, since its pages are of one moment."""
        versions, plural = ADD_ON_KINDS.get(kind) or ((KINDS[kind][0],), KINDS[kind][1])

        async def read() -> None:
            self._inventory.forget(kind)
            for version in versions:
                resource = Resource(version, plural, kind.partition(".")[0])
                if kind in KINDS or await self._client.serves(resource):
                    await self._add_allowed(kind, resource)
                    break

        try:
            await self.insist(read, ".".join(filter(None, (plural, group_of(versions[0])))))
        except Unknown as gap:
            self._inventory.gaps[kind] = gap

    async def read_other_owners(self) -> None:
        """Only their metadata, to find their own owners. One that cannot be listed is named as its reference has it."""
        tried: set[tuple[str, str]] = set()
        for _ in range(MAX_OWNER_CHAIN):
            owners = self._inventory.unlisted_owners()
            found = {(each.api_version, each.kind) for each in owners if _CUSTOM_API.fullmatch(each.api_version)}
            if not (kinds := sorted(found - tried)[: _MAX_OWNER_KINDS - len(tried)]):
                return
            tried.update(kinds)
            lists = (self.insist(partial(self._read_owners, *each), each[1]) for each in kinds)
            await asyncio.gather(*map(_if_possible, lists))

    async def _read_owners(self, api_version: str, kind: str) -> None:
        if plural := (await self._client.plurals(api_version)).get(kind):
            await self._add_allowed(OTHER_KINDS, Resource(api_version, plural, kind))

    async def insist(self, read: Callable[[], Awaitable[None]], name: str) -> None:
        """Raises Unknown."""
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            try:
                async with self._turns:
                    return await read()
            except ApiError as error:
                cause = error
            except (AttributeError, LookupError, TypeError, ValueError):
                raise Unknown(f"The list of {name.partition('.')[0]} holds an object that cannot be read.") from None
        if cause.status in (401, 403):
            raise Unknown(f"The right to list {name} in the whole cluster is missing.")
        raise Unknown(f"Could not list {name}: {excerpt_line(cause.message, 150).rstrip('.')}.")

    async def _add_allowed(self, kind: str, resource: Resource) -> None:
        sight = self._inventory.sight
        try:
            await self._add_pages(kind, resource)
        except ApiError as error:
            if error.status != 403 or not sight.namespace:
                raise
            name = ".".join(filter(None, (resource.plural, group_of(resource.api_version) * (kind not in KINDS))))
            if await self._add_own(kind, resource):
                # One of another namespace can give a role to this one's accounts.
                sight.unseen |= {kind: f"other namespaces' {name}"} if kind == "RoleBinding" else {}
            elif kind in self.needed:
                raise Unknown(f"The right to read {name} in the namespace {sight.namespace} is missing.") from None
            elif kind != OTHER_KINDS:
                sight.unseen[kind] = name

    async def _add_own(self, kind: str, resource: Resource) -> bool:
        """Says whether they could be read. A cluster-scoped kind is not found in any namespace."""
        namespace = self._inventory.sight.namespace
        if kind != OTHER_KINDS:
            self._inventory.forget(kind)
        try:
            if kind != "Namespace":
                await self._add_pages(kind, resource.within(namespace))
            elif item := await self._client.get(resource, namespace):
                self._inventory.add(kind, item)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return False
        return True

    async def _add_pages(self, kind: str, resource: Resource) -> None:
        """Raises Unknown for an answer that no API server gives, such as a gateway's."""
        count, identity = 0, {"apiVersion": resource.api_version, "kind": resource.kind}
        pages = self._client.pages(resource, metadata_only=kind in self.only_named, decode=lazy_page)
        async with aclosing(_one_ahead(pages)) as ahead:
            async for page in ahead:
                if page.get("kind") not in (f"{resource.kind}List", "PartialObjectMetadataList"):
                    raise Unknown(f"The answer to the list of {resource.plural} is no such list.")
                for item in page.pop("items"):
                    if count % _ITEMS_IN_A_TURN == 0:
                        await asyncio.sleep(0)
                    count += 1
                    self._inventory.add(kind, item | identity)
        if not count and kind in _NEVER_EMPTY and not resource.namespace:
            raise Unknown(f"The list of {resource.plural} is empty, though every cluster has some.")
        if kind in RUNNER_KINDS:
            self._inventory.listed_owners.add((group_of(resource.api_version), resource.kind))


async def _one_ahead(pages: AsyncIterator[Json]) -> AsyncGenerator[Json]:
    """The API server makes the next page while this one is judged, as long as the caller gives the loop its turns."""
    coming = asyncio.ensure_future(anext(pages, None))
    try:
        while page := await coming:
            coming = asyncio.ensure_future(anext(pages, None))
            yield page
    finally:
        coming.cancel()


async def _if_possible(reading: Awaitable[None]) -> None:
    with suppress(Unknown):
        await reading
