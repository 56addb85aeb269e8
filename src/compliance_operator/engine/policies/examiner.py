"""Judge objects one at a time, by all the policies at once. Objects that a policy cannot tell apart are judged once."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from compliance_operator.core.results.kinds import WORKLOAD_KINDS
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.cel.evaluation import UNKNOWN, Input, Result
from compliance_operator.engine.cel.reads import Reads
from compliance_operator.engine.cel.sandbox import Sandbox
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.facts.verdicts import OWNER_NAME, Coverage, Verdict, Verdicts
from compliance_operator.engine.policies import objects
from compliance_operator.engine.policies.model import (
    BUILT_IN,
    NAME_LABEL,
    NAMESPACES,
    PODS,
    SECRETS,
    Policy,
    Target,
    built_in_kind,
)
from compliance_operator.engine.policies.programs import compile_policy
from compliance_operator.engine.policies.scope import Subject, Use, uses_of
from compliance_operator.engine.policies.traits import scan_variables

_K = TypeVar("_K")
_V = TypeVar("_V")
_MOST_REMEMBERED = 20_000
_SECRET_DATA = "No rule can read a Secret's data: only its metadata and its type."
_ANY_CREATION = {"request": {"operation": "CREATE"}, "object": UNKNOWN, "params": UNKNOWN, "namespaceObject": UNKNOWN}
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


class _Manner(NamedTuple):
    """Policies of one manner are run together. One that reads a name would spoil the memory of those that do not."""

    is_ours: bool
    decides_on_name: bool
    reads_spec: bool
    reads_more: bool


@dataclass(eq=False)
class _Batch:
    manner: _Manner
    uses: Sequence[tuple[int, Use]]  # each with its policy's place
    reads: Reads
    # A list gives the pods of one template together, and comparing is far cheaper than looking up.
    last_pod: tuple[Json, Verdicts] | None = None


@dataclass
class _Plan:
    batches: list[_Batch] = field(default_factory=list)
    settled: list[Verdict] = field(default_factory=list)  # those that need no evaluation


class Examiner:
    """Give it the namespaces and parameters that it wants, then the objects, and close it."""

    def __init__(self, policies: Iterable[Policy], server_version: str, *, live: bool) -> None:
        self._live = live
        self._policies = list({policy.key: policy for policy in policies}.values())
        own = scan_variables(server_version)
        self._compiled = [compile_policy(policy, own if policy.is_ours else ()) for policy in self._policies]
        self._params: dict[str, Sequence[Json]] = {}
        self.coverage: dict[str, Coverage] = {}
        for policy, compiled in zip(self._policies, self._compiled, strict=True):
            self.coverage[policy.key] = Coverage("\n".join(compiled.problems), compiled.not_at_rest)
            self.give_params(policy, policy.params)
        self._sandbox = Sandbox([each.program for each in self._compiled])
        for place in range(len(self._policies)):
            self._note_if_blind(place)
        matches = [match for policy in self._policies for match in policy.matches]
        rules = (rule for match in matches for rule in (*match.resource_rules, *match.exclude_resource_rules))
        self._names = {name for rule in rules for name in rule.resource_names}
        self._labels = sorted({term.key for match in matches for term in match.object_selector.terms})
        self._of_namespaces = Reads.of_all(each.reads.fields.get("namespaceObject", Reads()) for each in self._compiled)
        self._of_namespaces.at("metadata").at("labels").whole = True
        self._manners = list(map(self._manner, range(len(self._policies))))
        self._namespaces: dict[str, Json] = {}
        self._by_target: dict[Target, list[tuple[int, Policy]]] = {}
        self._plans: dict[tuple[Any, ...], _Plan] = {}
        self._batches: dict[tuple[tuple[int, Use], ...], _Batch] = {}
        self._remembered: dict[tuple[_Batch, bytes], Verdicts] = {}
        self._results: dict[tuple[int, int | None, bytes], Result] = {}

    @property
    def policies(self) -> list[Policy]:
        """Those that can be judged."""
        return [each for each in self._policies if self._can_run(each)]

    def wants_namespaces(self, policy: Policy) -> bool:
        keys = {term.key for match in policy.matches for term in match.namespace_selector.terms}
        return bool(keys - {NAME_LABEL}) or self._compiled[self._policies.index(policy)].reads.sees("namespaceObject")

    def give_namespace(self, item: Json) -> None:
        whole = {"metadata": item["metadata"], "spec": item.get("spec"), "status": item.get("status")}
        if (name := item["metadata"].get("name", "")) in self._namespaces:
            self._plans.clear()  # they went by its other definition's labels
        self._namespaces[name] = self._of_namespaces.part_of(whole)

    def give_params(self, policy: Policy, params: Sequence[Json]) -> None:
        compiled, coverage = self._compiled[self._policies.index(policy)], self.coverage[policy.key]
        if (kind := policy.spec.param_kind) and (kind.api_version, kind.kind) == (SECRETS.api_version, SECRETS.kind):
            params = list(map(objects.without_data, params))
            coverage.gap = coverage.gap or _SECRET_DATA * _sees_data(compiled.reads, "params")
        reads = Reads.of_all([compiled.reads.fields.get("params", Reads())])
        for key in ("name", "namespace", "labels"):
            reads.at("metadata").at(key).whole = True
        self._params[policy.key] = kept = [objects.as_json(reads.part_of(each)) for each in params]
        coverage.parameters = hashlib.sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()[:12] if kept else ""

    def of_object(self, target: Target, item: Json) -> Verdicts:
        if target == PODS:
            objects.level_token_volume(item)
        return self._verdicts(target, objects.without_data(item) if target == SECRETS else item)

    def of_kind(self, kind: str, item: Json) -> Verdicts:
        if kind == NAMESPACES.kind:
            self.give_namespace(item)
        return self.of_object(BUILT_IN[kind], item) if kind in BUILT_IN else ()

    def of_template(self, kind: str, item: Json, template: Json) -> Verdicts:
        """Of a pod or a workload. A built-in kind is judged as itself too, and its top owner answers for that."""
        own = self.of_kind(kind, item)
        if kind == PODS.kind:
            return own
        return own + self._verdicts(PODS, objects.as_pod(template, item, live=self._live), item["kind"])

    def close(self) -> None:
        self._sandbox.close()

    def _can_run(self, policy: Policy) -> bool:
        return not (self.coverage[policy.key].gap or self.coverage[policy.key].not_at_rest)

    def _note_if_blind(self, place: int) -> None:
        """One that forbids a change, or waits for its parameters, would pass whatever exists without a look."""
        policy, reads = self._policies[place], self._compiled[place].decides_on
        lacks_params = policy.spec.param_kind and not any(binding.param_ref for binding in policy.bindings)
        if self._can_run(policy) and (lacks_params or reads.sees("oldObject") or reads.sees("request", "operation")):
            (result,) = self._sandbox.run([(place, None)], _ANY_CREATION | ({"params": None} if lacks_params else {}))
            coverage = self.coverage[policy.key]
            if self._sandbox.has_stopped(place):
                coverage.gap = f"On any object, {result.error}."
            elif result.faults or result.error:
                return
            elif lacks_params:
                coverage.gap = "No binding gives the policy its parameters, and without them it passes any object."
            else:
                coverage.not_at_rest = "asks nothing of a new object"

    def _verdicts(self, target: Target, item: Json, source_kind: str = "") -> Verdicts:
        metadata = item["metadata"]
        name, labels = metadata.get("name") or "", metadata.get("labels") or {}
        namespace = "" if target.namespaced is False else metadata.get("namespace") or ""
        key = (
            target,
            namespace,
            name if name in self._names or target == NAMESPACES else "",
            *map(labels.get, self._labels),
        )
        if (plan := self._plans.get(key)) is None:
            home = self._namespaces.get(namespace)
            subject = Subject(target, namespace, name, labels, home["metadata"].get("labels", {}) if home else None)
            plan = _remember(self._plans, key, self._plan(subject))
        found, named = tuple(plan.settled), NamedObject(source_kind or target.kind, name, namespace)
        whole = {**item, "apiVersion": target.api_version, "kind": target.kind}
        for batch in plan.batches:
            data = self._input(batch, target, whole, namespace)
            if target != PODS or not self._live:
                found += self._judged(batch, data, named, target)
                continue
            outline = batch.reads.part_of(data, whole_lists=True)
            if not batch.last_pod or batch.last_pod[0] != outline:
                batch.last_pod = outline, self._judged(batch, outline, named, target)
            found += batch.last_pod[1]
        return found

    def _input(self, batch: _Batch, target: Target, item: Json, namespace: str) -> Json:
        if batch.manner.reads_more and not batch.manner.decides_on_name and _is_workload(target):
            item = {**item, "metadata": {**item["metadata"], "name": OWNER_NAME}}
        data = {"object": item}
        if "request" in batch.reads.fields:
            data["request"] = objects.request_for(target, item["metadata"])
        if "namespaceObject" in batch.reads.fields and namespace:
            data["namespaceObject"] = self._namespaces.get(namespace) or {"metadata": {"name": namespace}}
        return data

    def _judged(self, batch: _Batch, data: Json, named: NamedObject, target: Target) -> Verdicts:
        text = _encode(seen := batch.reads.part_of(data))
        if (verdicts := self._remembered.get(key := (batch, _digest(text)))) is None:
            is_unfit = "null" in text or "\\u0000" in text or "\\ud" in text
            verdicts = self._run(batch, objects.as_json(seen) if is_unfit else seen, named, _is_workload(target))
            _remember(self._remembered, key, verdicts)
        return verdicts

    def _results_of(self, batch: _Batch, data: Json) -> list[Result]:
        """Two objects that differ mostly do so in what few of the policies read."""
        keys = [(n, use.param, _digest(_encode(self._compiled[n].reads.part_of(data)))) for n, use in batch.uses]
        known = {key: self._results[key] for key in keys if key in self._results}
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            if batch.manner.is_ours:
                given = Input(data)
                results = [given.run(self._compiled[place].program) for place, _, _ in new]
            else:
                results = self._sandbox.run([(place, self._param(place, param)) for place, param, _ in new], data)
            known |= {key: _remember(self._results, key, each) for key, each in zip(new, results, strict=True)}
        return [known[key] for key in keys]

    def _plan(self, subject: Subject) -> _Plan:
        plan, by_manner = _Plan(), defaultdict(list)
        for place, policy in self._about(subject.target):
            for use in self._uses(place, subject) if self._can_run(policy) else ():
                if use.missing:
                    self.coverage[policy.key].judged_any = True
                    plan.settled.append(Verdict(policy.key, error=use.missing if self._live else ""))
                else:
                    by_manner[self._manners[place]].append((place, use))
        for manner, uses in by_manner.items():
            if (key := tuple(uses)) not in self._batches:
                self._batches[key] = _Batch(
                    manner, uses, Reads.of_all(self._compiled[place].reads for place, _ in uses)
                )
            plan.batches.append(self._batches[key])
        return plan

    def _about(self, target: Target) -> list[tuple[int, Policy]]:
        """In a cluster, each policy has its kinds listed in a version that it names. A file cannot be converted."""
        if target not in self._by_target:
            about = (each for each in enumerate(self._policies) if each[1].is_about(target, any_version=not self._live))
            self._by_target[target] = list(about)
        return self._by_target[target]

    def _uses(self, place: int, subject: Subject) -> list[Use]:
        policy, compiled, target = self._policies[place], self._compiled[place], subject.target
        lacks_home = target.namespaced is not False and subject.namespace_labels is None
        if self._live and lacks_home and self.wants_namespaces(policy):
            return []  # its namespace was made after the scan began
        coverage, uses = self.coverage[policy.key], uses_of(policy, subject, self._params[policy.key], live=self._live)
        if uses == []:
            coverage.left_out.add(subject.name if target == NAMESPACES else subject.namespace)
        if not uses:
            return []
        if target == SECRETS and _sees_data(compiled.reads, "object"):
            coverage.gap = _SECRET_DATA
            return []
        if self._live:
            return uses
        paths = (("metadata", "labels"), ("metadata", "annotations"), ("spec",), ("status",), ())
        needs_home = any(
            compiled.decides_on.sees("namespaceObject", *path) for path in paths if path or not subject.namespace
        )
        if (lacks_home and needs_home) or not policy.is_about(target):
            return [Use(None, False, "more than the files hold")]
        return uses

    def _manner(self, place: int) -> _Manner:
        compiled = self._compiled[place]
        reads, decides = compiled.reads, compiled.decides_on
        return _Manner(
            self._policies[place].is_ours,
            decides.sees("object", "metadata", "name") or decides.sees("request", "name"),
            reads.sees("object", "spec"),
            any(reads.sees(*path) for path in (("object", "metadata"), ("object", "status"), ("request",))),
        )

    def _run(self, batch: _Batch, data: Json, named: NamedObject, is_workload: bool) -> Verdicts:
        verdicts = []
        for (place, use), result in zip(batch.uses, self._results_of(batch, data), strict=True):
            policy, (faults, error, applies) = self._policies[place], result
            coverage = self.coverage[policy.key]
            coverage.judged_any |= applies
            if not faults and not error:
                continue
            if error and self._sandbox.has_stopped(place):
                coverage.gap = coverage.gap or f"On {named}, {error}."
                continue
            if error and policy.spec.param_kind and use.param is None:
                error += ", and no binding gives the policy its parameters"
            if is_workload and batch.manner.decides_on_name and not policy.is_ours:
                faults = tuple(_without_name(fault, data) for fault in faults)
            verdicts.append(Verdict(policy.key, faults, error) if use.certain else Verdict(policy.key))
        return tuple(verdicts)

    def _param(self, place: int, param: int | None) -> Json | None:
        return None if param is None else self._params[self._policies[place].key][param]


def _is_workload(target: Target) -> bool:
    return built_in_kind(target) in WORKLOAD_KINDS


def _without_name(message: str, data: Json) -> str:
    """A field that is only asked for is True."""
    item = data.get("object", {})
    holders = item.get("metadata"), data.get("request")
    name = next((each["name"] for each in holders if type(each) is dict and type(each.get("name")) is str), "")
    return re.sub(rf"(?<![-\w]){re.escape(name)}(?![-\w])", OWNER_NAME, message) if name else message


def _sees_data(reads: Reads, variable: str) -> bool:
    return any(reads.sees(variable, key) for key in ("data", "stringData", "immutable"))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _remember(memory: dict[_K, _V], key: _K, value: _V) -> _V:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
    return value
