"""What policies need of a cluster: the kinds that they are about, their parameters, and the exclusions in force."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import datetime
from functools import partial

from compliance_operator.api import names
from compliance_operator.core.results.kinds import RUNNER_KINDS, WORKLOAD_KINDS
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.scanners.limits import bounded
from compliance_operator.core.text.words import timestamp
from compliance_operator.engine.facts.gaps import Unknown
from compliance_operator.engine.facts.inventory import Inventory
from compliance_operator.engine.facts.workloads import group_of
from compliance_operator.engine.policies.examiner import Examiner
from compliance_operator.engine.policies.model import SECRETS, ParamKind, Policy, Target, built_in_kind
from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import Json, Resource
from compliance_operator.runtime.transport import ApiError

_POLICIES = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
# The API server applies no policy to these.
_EXEMPT = (_POLICIES.kind, f"{_POLICIES.kind}Binding")
_GRANT = f' Grant it in a ClusterRole with the label {names.AGGREGATE_TO_SCAN}: "true".'
_PAGE = 50  # an object of a kind that we do not know can be a megabyte

# Tries a read again if it fails. It takes the name of what is read, and raises Unknown.
Insist = Callable[[Callable[[], Awaitable[None]], str], Awaitable[None]]


class PolicyReader:
    """What cannot be read is an ERROR for the policies that need it, and for no other."""

    def __init__(self, client: Client, examiner: Examiner, inventory: Inventory, insist: Insist) -> None:
        self._client, self._examiner, self._inventory, self._insist = client, examiner, inventory, insist
        self._theirs = [policy for policy in examiner.policies if not policy.is_ours]
        self._versions: list[str] = []
        self._served: dict[str, list[Target]] = {}
        self._targets: dict[Policy, list[Target]] = {}

    async def prepare(self) -> None:
        for policy in self._theirs:
            await self._for([policy], partial(self._find_targets, policy), f"the kinds of {policy.key}")
            lacks_params = not (policy.params or policy.is_sealed) and any(each.param_ref for each in policy.bindings)
            if lacks_params and (kind := policy.spec.param_kind):
                await self._for(
                    [policy], partial(self._read_params, policy, kind), f"{kind.kind} objects, its parameters,"
                )

    @property
    def whole_kinds(self) -> set[str]:
        """Those of the built-in rules' kinds that must be listed with more than their metadata."""
        return {kind for policy in self._theirs for kind in self._kinds_of(policy)}

    @property
    def wants_namespaces(self) -> bool:
        return any(map(self._examiner.wants_namespaces, self._theirs))

    async def read_the_rest(self, now: datetime) -> None:
        """Once the built-in rules' kinds are read."""
        for target in dict.fromkeys(each for targets in self._targets.values() for each in targets):
            users = [policy for policy in self._examiner.policies if target in self._targets.get(policy, ())]
            if users and not built_in_kind(target):
                name = ".".join(filter(None, (target.plural, target.group)))
                await self._for(users, partial(self._judge_all, target), name)
        for policy in self._theirs:
            if gap := self._inventory.gap_in(sorted(self._kinds_of(policy))):
                self._fail(policy, gap)
        await self._for(self._examiner.policies, partial(self._find_outlived, now), _POLICIES.plural)

    def _kinds_of(self, policy: Policy) -> set[str]:
        kinds = {kind for each in self._targets.get(policy, ()) if (kind := built_in_kind(each))}
        kinds.update(RUNNER_KINDS if kinds & WORKLOAD_KINDS.keys() else ())
        return kinds | {"Namespace"} if self._examiner.wants_namespaces(policy) else kinds

    async def _for(self, policies: list[Policy], read: Callable[[], Awaitable[None]], name: str) -> None:
        try:
            await self._insist(read, name)
        except Unknown as gap:
            for policy in policies:
                self._fail(policy, gap)

    def _fail(self, policy: Policy, gap: Unknown) -> None:
        coverage = self._examiner.coverage[policy.key]
        coverage.gap = coverage.gap or f"{gap}{_GRANT * ('The right to' in str(gap))}"

    async def _find_targets(self, policy: Policy) -> None:
        """Each kind once, in the first version that the policy names and the server has."""
        self._versions = self._versions or await self._client.api_versions()
        groups = {group for rule in policy.spec.match_constraints.resource_rules for group in rule.api_groups}
        found: dict[tuple[str, str], Target] = {}
        for version in self._versions:
            for target in await self._served_in(version) if groups & {"*", group_of(version)} else ():
                if policy.is_about(target) and target.kind not in _EXEMPT and policy.may_take(target):
                    found.setdefault((target.group, target.plural), target)
        self._targets[policy] = list(found.values())
        self._examiner.coverage[policy.key].unserved = not found

    async def _served_in(self, version: str) -> list[Target]:
        if version not in self._served:
            stored = (each for each in await self._client.kinds_in(version) if {"create", "list"} <= {*each["verbs"]})
            self._served[version] = [Target(version, each["name"], each["kind"], each["namespaced"]) for each in stored]
        return self._served[version]

    async def _read_params(self, policy: Policy, kind: ParamKind) -> None:
        served = await self._served_in(kind.api_version) if kind.api_version in self._versions else []
        if not (target := next((each for each in served if each.kind == kind.kind), None)):
            raise Unknown(f"Its parameters are of the kind {kind.kind}, which the cluster does not serve.")
        refs = [binding.param_ref for binding in policy.bindings if binding.param_ref]
        found = [item async for item in self._items(target) if any(ref.may_mean(item["metadata"]) for ref in refs)]
        self._examiner.give_params(policy, found)

    async def _judge_all(self, target: Target) -> None:
        self._inventory.policies.objects.pop(target, None)
        async for item in self._items(target):
            self._inventory.add_verdicts(target, item, self._examiner.of_object(target, item))

    async def _items(self, target: Target) -> AsyncIterator[Json]:
        """A Secret's data is never asked for. Only a table gives its type without that."""
        identity = {"apiVersion": target.api_version, "kind": target.kind}
        async for page in self._client.pages(Resource(*target[:3]), size=_PAGE, as_table=target == SECRETS):
            if target == SECRETS:
                column = [each["name"] for each in page["columnDefinitions"]].index("Type")
                page["items"] = [row["object"] | {"type": row["cells"][column]} for row in page["rows"] or ()]
            elif not str(page.get("kind")).endswith("List"):
                raise Unknown(f"The answer to the list of {target.plural} is no such list.")
            for item in page["items"]:
                yield item | identity

    async def _find_outlived(self, now: datetime) -> None:
        """Whoever may not list policies can still check the rest, as in release 0.1.0."""
        outlived = self._inventory.policies.outlived
        outlived.clear()
        try:
            async for item in self._client.items(_POLICIES, labels=names.ADMISSION, metadata_only=True):
                annotations = item["metadata"].get("annotations", {})
                named = NamedObject(_POLICIES.kind, item["metadata"]["name"])
                for text in _ended(annotations.get(names.EXCLUSIONS, "{}"), now):
                    outlived.setdefault(annotations.get(names.ADMISSION_RULE, ""), []).append((named, text))
        except ApiError as error:
            if error.status not in (403, 404):
                raise


def _ended(annotation: str, now: datetime) -> Iterator[str]:
    again = "apply what `admission` prints now"
    try:
        ended = [(name, end) for name, end in json.loads(annotation).items() if end <= timestamp(now)]
    except (AttributeError, TypeError, ValueError, RecursionError):
        yield f"does not say when its exclusions end: {again}"
        return
    yield from (bounded(f"still excludes the waiver {name}, which expired at {end}: {again}") for name, end in ended)
