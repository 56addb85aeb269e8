"""The little that the rules need of each object. No object is kept whole, and no value of a variable at all."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from compliance_operator.core.results.kinds import (
    ADD_ON_POLICY_KINDS,
    BINDING_KINDS,
    CLUSTER_WIDE_POLICY_KINDS,
    OTHER_KINDS,
    ROLE_KINDS,
    RUNNER_KINDS,
    WORKLOAD_KINDS,
)
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.engine.facts.gaps import Unknown, View
from compliance_operator.engine.facts.holdings import Holdings
from compliance_operator.engine.facts.network_policies import coverage_of, ways_of
from compliance_operator.engine.facts.pod_traits import Json, containers_of, require_shape, typed
from compliance_operator.engine.facts.rights import PolicyRule
from compliance_operator.engine.facts.roles import Aggregation, Binding, Role
from compliance_operator.engine.facts.sight import Sight
from compliance_operator.engine.facts.stock_rights import (
    doubt_about,
    shipped_bindings,
    shipped_roles,
    stock,
    system_subjects,
)
from compliance_operator.engine.facts.verdicts import Coverage, Examines, PolicyFacts, Verdict, Verdicts
from compliance_operator.engine.facts.workloads import (
    Owner,
    PodFacts,
    Runner,
    Token,
    group_of,
    has_ended,
    owner_of,
    pod_templates,
    shown_kind,
    top_owner,
)

_T = TypeVar("_T")
Place = tuple[str, int, str]  # a file, a line and a group
IN_NO_NAMESPACE = ("ClusterRole", "ClusterRoleBinding", "Namespace", *CLUSTER_WIDE_POLICY_KINDS)


@dataclass(frozen=True, slots=True)
class Plain:
    named: NamedObject
    # A ServiceAccount's automountServiceAccountToken, or a policy's Ways or Coverage.
    value: Any = None
    labels: Mapping[str, str] = field(default_factory=dict)  # only a Namespace's


@dataclass
class Inventory:
    live: bool  # and not made from files
    server_version: str = ""
    gaps: dict[str, Unknown] = field(default_factory=dict)  # the kinds that could not be listed
    # The kinds, each as its group and name, of which every object is here.
    listed_owners: set[tuple[str, str]] = field(
        default_factory=lambda: {(group_of(version), kind) for kind, (version, _) in WORKLOAD_KINDS.items()}
    )
    sight: Sight = field(default_factory=Sight)
    examiner: Examines | None = None
    policies: PolicyFacts = field(default_factory=PolicyFacts)
    _items: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    _shared: dict[Any, Any] = field(default_factory=dict)

    def forget(self, kind: str) -> None:
        self._items.pop(kind, None)
        self.policies.objects.pop(kind, None)

    def add(self, kind: str, item: Json, place: Place | None = None) -> None:
        """Raises AttributeError, LookupError or TypeError on an object that the API server would refuse."""
        metadata = item["metadata"]
        named = _named(shown_kind(item["apiVersion"], item["kind"]) if kind == OTHER_KINDS else kind, metadata, place)
        namespace = named.namespace
        if kind in RUNNER_KINDS:
            self._add_runners(kind, named, item)
            return
        found: Any
        if kind in ROLE_KINDS:
            selectors = (item.get("aggregationRule") or {}).get("clusterRoleSelectors") or ()
            labels = {key: str(value) for key, value in (metadata.get("labels") or {}).items()}
            # A bad one shows now, where its file is known.
            for selector in selectors:
                _check_selector(selector)
            found = Role(named, tuple(self._share(_rule(rule)) for rule in item.get("rules") or ()), labels, selectors)
        elif kind in BINDING_KINDS:
            role_kind, role = _texts([item["roleRef"]["kind"], item["roleRef"]["name"]])
            subjects = tuple(_subject(each, namespace) for each in item.get("subjects") or ())
            found = Binding(named, (namespace if role_kind == "Role" else "", role_kind, role), subjects)
        elif kind == "Namespace":
            labels = metadata.get("labels") or {}
            found = Plain(named, None, labels)
        elif kind == "NetworkPolicy":
            found = Plain(named, ways_of(item))
        elif kind in ADD_ON_POLICY_KINDS:
            found = Plain(named, coverage_of(kind, item))
        else:
            found = Plain(named, typed(item, "automountServiceAccountToken", bool))
        verdicts = self.examiner.of_kind(kind, item) if self.examiner else ()
        # A namespace that is being deleted can be given nothing that it lacks.
        if not (kind == "Namespace" and metadata.get("deletionTimestamp")):
            self._items[kind].append(found)
            self.policies.objects.setdefault(kind, []).extend([(named, verdicts)] if verdicts else [])

    def add_verdicts(self, source: object, item: Json, verdicts: Verdicts, place: Place | None = None) -> None:
        """On an object of a kind that only a user's policy is about. `source` stands for its list."""
        if verdicts:
            named = _named(shown_kind(item["apiVersion"], item["kind"]), item["metadata"], place)
            self.policies.objects.setdefault(source, []).append((named, verdicts))

    def gap_in(self, kinds: Collection[str]) -> Unknown | None:
        if not (gaps := [self.gaps[kind] for kind in kinds if kind in self.gaps]):
            return None
        return Unknown(" ".join(map(str, gaps[:2])) + (f" So it is with {len(gaps) - 2} more." if gaps[2:] else ""))

    def of(self, *kinds: str) -> list[Any]:
        """Raises Unknown."""
        if gap := self.gap_in(kinds):
            raise gap
        return [item for kind in kinds for item in self._items[kind]]

    @cached_property
    def _by_uid(self) -> dict[str, Runner]:
        return {runner.uid: runner for runner in self.of(*RUNNER_KINDS) if runner.uid}

    @cached_property
    def workloads(self) -> dict[NamedObject, list[PodFacts]]:
        """By top owner: its template and its pods, each distinct one once."""
        runners: list[Runner] = self.of(*RUNNER_KINDS)
        ended = {runner.owner.uid for runner in runners if runner.owner and not runner.facts}
        found: dict[NamedObject, list[PodFacts]] = defaultdict(list)
        for runner in runners:
            # A Job's condition comes some time after its only pod's end.
            if runner.facts and not (runner.runs_once and runner.uid in ended):
                known = found[top_owner(runner, self._by_uid, self.listed_owners)]
                known += [] if runner.facts in known else [runner.facts]
        return found

    @cached_property
    def verdicts_on_workloads(self) -> Mapping[str, Sequence[tuple[NamedObject, Verdict]]]:
        """By policy."""
        pairs = [(top, each) for top, pods in self.workloads.items() for pod in pods for each in pod.verdicts]
        for job in self.of("Job"):
            pairs += [(top_owner(job, self._by_uid, self.listed_owners), each) for each in job.lasting]
        found = defaultdict(list)
        for workload, verdict in dict.fromkeys(pairs):
            found[verdict.policy].append((workload, verdict))
        return found

    @cached_property
    def aggregation(self) -> Aggregation:
        return Aggregation(self.of("ClusterRole"))

    @cached_property
    def holdings(self) -> Holdings:
        roles, bindings = self.of(*ROLE_KINDS), self.of(*BINDING_KINDS)
        if self.live and "ClusterRole" not in self.sight.unseen:
            return Holdings(roles, bindings, self.aggregation, system_subjects())
        roles += shipped_roles()
        aggregation = Aggregation([role for role in roles if role.named.kind == "ClusterRole"])
        return Holdings(roles, [*bindings, *shipped_bindings()], aggregation, system_subjects())

    def add_shipped_bindings(self) -> None:
        """Those of the roles that a file redefines: what it adds reaches their subjects. They stand at its line."""
        shipped = defaultdict(list)
        for binding in shipped_bindings():
            shipped[binding.role].append(binding)
        for role in self.of(*ROLE_KINDS):
            for binding in shipped.get(role.named.key, ()):
                named = replace(role.named, kind=binding.named.kind, name=binding.named.name)
                self._items[named.kind].append(replace(binding, named=named))

    def unlisted_owners(self) -> set[Owner]:
        owners = {runner.owner for kind in RUNNER_KINDS for runner in self._items[kind] if runner.owner}
        return {owner for owner in owners if (group_of(owner.api_version), owner.kind) not in self.listed_owners}

    def _add_runners(self, kind: str, named: NamedObject, item: Json) -> None:
        """One for each of its templates."""
        metadata, spec = item["metadata"], item.get("spec") or {}
        uid, owner = (metadata["uid"], self._share(owner_of(metadata))) if self.live else ("", None)
        is_history = kind in ("ReplicaSet", "ReplicationController") and owner and spec.get("replicas") == 0
        runs_once = kind == "Job" and spec.get("backoffLimit") == 0 and spec.get("completions") == 1
        found = [
            None
            if is_history or (self.live and has_ended(kind, template["spec"], item.get("status") or {}))
            else self._pod_facts(kind, item, template)
            for template in pod_templates(kind, item)
        ]
        lasting = self.examiner.of_kind(kind, item) if kind == "Job" and self.examiner else ()
        self._items[kind] += [Runner(named, uid, owner, facts, runs_once, lasting) for facts in found or [None]]

    def _pod_facts(self, kind: str, item: Json, template: Json) -> PodFacts:
        pod = template["spec"]
        if not self.live:
            require_shape(pod)
        images = _texts([container.get("image") or "" for container in containers_of(pod)])
        verdicts = self.examiner.of_template(kind, item, template) if self.examiner else ()
        mounted = typed(pod, "automountServiceAccountToken", bool)
        if self.live and kind == "Pod":
            mounted = any(each["name"].startswith("kube-api-access-") for each in pod.get("volumes") or ())
        account = typed(pod, "serviceAccountName", str) or typed(pod, "serviceAccount", str) or "default"
        return self._share(PodFacts(verdicts, bool(pod.get("hostNetwork")), images, Token(account, mounted)))

    def _share(self, value: _T) -> _T:
        shared: _T = self._shared.setdefault((type(value), value), value)
        return shared


class ClusterView(View):
    """Each method raises Unknown."""

    def __init__(self, inventory: Inventory) -> None:
        super().__init__()
        self.live, self.server_version = inventory.live, inventory.server_version
        self.sight = inventory.sight
        self.doubt = ""  # why what was taken for Kubernetes' own may not be this version's
        self._inventory = inventory

    def of(self, *kinds: str) -> list[Any]:
        self.touch(kinds)
        return self._inventory.of(*kinds)

    def workloads(self) -> Mapping[NamedObject, Sequence[PodFacts]]:
        self.touch(RUNNER_KINDS)
        return self._inventory.workloads

    def aggregation(self) -> Aggregation:
        self.touch(["ClusterRole"])
        return self._inventory.aggregation

    def stock(self, section: str, named: NamedObject) -> Any:
        """What Kubernetes itself puts in the role or binding of that name."""
        if (found := stock(section, named)) and self.live:
            self.doubt = doubt_about(self.server_version)
        return found

    def holdings(self) -> Holdings:
        self.touch([*ROLE_KINDS, *BINDING_KINDS])
        return self._inventory.holdings

    def coverage_of(self, policy: str) -> Coverage:
        examiner = self._inventory.examiner
        return (examiner and examiner.coverage.get(policy)) or Coverage(gap="The policy was not run.")

    def verdicts_on_workloads(self, policy: str) -> Sequence[tuple[NamedObject, Verdict]]:
        self.touch(RUNNER_KINDS)
        return self._inventory.verdicts_on_workloads.get(policy, ())

    def verdicts_on_others(self, policy: str) -> Iterator[tuple[NamedObject, Verdict]]:
        """On the objects that are no workloads."""
        for found in self._inventory.policies.objects.values():
            yield from ((named, each) for named, verdicts in found for each in verdicts if each.policy == policy)

    def outlived_exclusions(self, rule: str) -> Sequence[tuple[NamedObject, str]]:
        return self._inventory.policies.outlived.get(rule, ())

    def touch(self, kinds: Collection[str]) -> None:
        for kind in kinds:
            self._take(self._inventory.gap_in(kinds), "list", kind)


def _named(kind: str, metadata: Json, place: Place | None) -> NamedObject:
    name = typed(metadata, "name", str) or typed(metadata, "generateName", str) + "*"
    namespace = "" if kind in IN_NO_NAMESPACE else sys.intern(typed(metadata, "namespace", str) or "")
    if not place:
        return NamedObject(kind, name, namespace)
    return ManifestObject(kind, name, namespace, file=place[0], line=place[1], group=place[2])


def _texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError
    return tuple(values)


def _check_selector(selector: Json) -> None:
    _texts([*(selector.get("matchLabels") or {}), *(selector.get("matchLabels") or {}).values()])
    for term in selector.get("matchExpressions") or ():
        _texts([term["key"], term["operator"], *(term.get("values") or ())])


def _rule(rule: Json) -> PolicyRule:
    keys = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
    return PolicyRule(*(_texts(rule.get(key) or []) for key in keys))


def _subject(subject: Json, namespace: str) -> str:
    kind, name = _texts([subject["kind"], subject["name"]])
    return f"{kind} {subject.get('namespace') or namespace}/{name}" if kind == "ServiceAccount" else f"{kind} {name}"
