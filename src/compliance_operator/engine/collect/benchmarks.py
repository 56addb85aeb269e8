"""Fetch what defines a ComplianceBenchmark from a cluster: its parents, policies, bindings and parameters."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from compliance_operator.api.names import AGGREGATE_TO_MANAGER, API_VERSION
from compliance_operator.core.results.records import stored_size
from compliance_operator.core.scanners.redaction import REDACTED, redact
from compliance_operator.engine.cel.reads import Reads
from compliance_operator.engine.facts.gaps import Unknown
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.engine.rules.own.sources import (
    BENCHMARK,
    BINDING,
    MAX_DEFINITION_BYTES,
    MAX_DEPTH,
    POLICY,
    Sources,
    essence,
    name_of,
    namespace_of,
    refers_to,
    spec_of,
)
from compliance_operator.engine.rules.policies import ByPolicy
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json, Resource
from compliance_operator.runtime.transport import ApiError

BENCHMARKS = Resource(API_VERSION, "compliancebenchmarks", BENCHMARK)
POLICIES = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies", POLICY)
BINDINGS = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings", BINDING)
_FOUND_BY = ("name", "namespace", "labels")
_GRANT = f'Grant it in a ClusterRole with the label {AGGREGATE_TO_MANAGER}: "true".'


async def sources_named(client: Client, catalog: Catalog, name: str) -> Sources | None:
    """None if that is a built-in benchmark, or none at all. Raises ApiError."""
    name = name.strip().lower()
    if not name or name in catalog.benchmark_names or not (found := await client.get(BENCHMARKS, name)):
        return None
    return await completed(client, catalog, Sources(name, [essence(found)]))


async def completed(client: Client, catalog: Catalog, given: Sources) -> Sources:
    """With what it refers to and lacks, as far as the cluster has that. Raises ApiError."""
    documents, unreadable = list(given.documents), dict(given.unreadable)
    for _ in range(MAX_DEPTH):
        parent = Sources(given.name, documents).missing_parent(catalog.benchmark_names)
        if not parent or not (found := await client.get(BENCHMARKS, parent)):
            break
        documents.append(essence(found))
    bindings = None
    parameters: dict[tuple[str, ...], Json] = {}  # policies may share one, and read different parts of it
    for name in Sources(given.name, documents).missing_policies():
        try:
            if policy := await client.get(POLICIES, name):
                if bindings is None:
                    bindings = Sources(given.name, [each async for each in _listed(client, BINDINGS)])
                own = bindings.bindings_of(name)
                for each in await _parameters(client, policy, own, given.all(POLICY)):
                    key = each["apiVersion"], each["kind"], namespace_of(each), name_of(each)
                    parameters[key] = _joined(parameters.get(key), each)
                documents += [each for each in (essence(policy), *own) if each not in documents]
        except Unknown as gap:
            unreadable[name] = str(gap)
        except ApiError as error:
            if error.status != 403:
                raise
            unreadable[name] = f"The right to get {POLICIES.plural} and to list {BINDINGS.plural} is missing."
    return Sources(given.name, documents + [each for each in parameters.values() if each not in documents], unreadable)


async def _listed(client: Client, resource: Resource, fields: str = "") -> AsyncIterator[Json]:
    async for item in client.items(resource, fields=fields, size=50):
        yield essence({**item, "apiVersion": resource.api_version, "kind": resource.kind})


async def _parameters(client: Client, policy: Json, bindings: Sequence[Json], others: Sequence[Json]) -> list[Json]:
    """Those that some binding refers to. A run stores them, so only what it or the `others` read. Raises Unknown."""
    references = [reference for each in bindings if (reference := spec_of(each).get("paramRef"))]
    if not (kind := spec_of(policy).get("paramKind")) or not references:
        return []
    whose = f"The parameters of {name_of(policy)}"
    if (kind["apiVersion"], kind["kind"]) == ("v1", "Secret"):
        raise Unknown(f"{whose} are Secrets, which no rule may read.")
    if not (plural := (await client.plurals(kind["apiVersion"])).get(kind["kind"])):
        raise Unknown(f"{whose} are of the kind {kind['kind']}, which the cluster does not serve.")
    resource = Resource(kind["apiVersion"], plural, kind["kind"])
    readers = [each for each in (policy, *others) if spec_of(each).get("paramKind") == kind]
    reads = await asyncio.to_thread(_read_of_parameters, readers)
    found, size = {}, 0
    try:
        for reference in references:
            async for item in _referred_to(client, resource, reference):
                found[namespace_of(item), name_of(item)] = kept = reads.part_of(item)
                if (size := size + stored_size(kept)) > MAX_DEFINITION_BYTES:
                    raise Unknown(f"{whose} are larger than the {MAX_DEFINITION_BYTES:,} bytes that a run stores.")
    except ApiError as error:
        if error.status != 403:
            raise
        raise Unknown(
            f"{whose} cannot be read: the right to get and list {resource.plural} is missing. {_GRANT}"
        ) from None
    if secret := next((name for (_, name), item in found.items() if _holds_a_secret(item)), None):
        raise Unknown(f"{whose} would be stored with the run, and {secret} seems to hold a credential. Move that out.")
    return list(found.values())


def _read_of_parameters(policies: Sequence[Json]) -> Reads:
    """With all that a binding finds one by. The policies are compiled, and not run."""
    from compliance_operator.engine.policies.programs import compile_policy

    compiled = (compile_policy(ByPolicy(name=name_of(each), spec=spec_of(each)).policy) for each in policies)
    reads = Reads.of_all(each.reads for each in compiled).at("params")
    for each in (*map(reads.at, ("apiVersion", "kind")), *map(reads.at("metadata").at, _FOUND_BY)):
        each.whole = True
    return reads


def _joined(one: Any, other: Any) -> Any:
    """Two parts of one value. True stands for a field that is only asked for."""
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _joined(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_joined, one, other))
    return other if one is None or (one is True and other is not None) else one


async def _referred_to(client: Client, resource: Resource, reference: Json) -> AsyncIterator[Json]:
    name, namespace = reference.get("name"), reference.get("namespace", "")
    if name and namespace:
        if found := await client.get(resource.within(namespace), name):
            yield essence(found)
        return
    async for item in _listed(client, resource.within(namespace), f"metadata.name={name}" if name else ""):
        if refers_to(reference, item):
            yield item


def _holds_a_secret(item: Json) -> bool:
    return any(REDACTED in redact(text) for text in _texts(item))


def _texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(each, f"{name}: ")
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield key + value
