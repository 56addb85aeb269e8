"""One of our policies or a user's, as the policies and bindings that enforce it.

A workload is judged when it is applied. What Kubernetes' controllers make of it from then on is let through, so that a
refusal reaches a person, and never stops a pod from being replaced.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from compliance_operator.api import names
from compliance_operator.core.results.kinds import WORKLOAD_KINDS
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import timestamp
from compliance_operator.engine.admission.exclusions import ACCEPTED, ANY_FAULT, Exclusion, variables_of
from compliance_operator.engine.admission.source import all_of, enclosed, literal, record, renamed, template_of, term_on
from compliance_operator.engine.cel.reads import Reads
from compliance_operator.engine.policies.model import NAMESPACES, PODS, Binding, Match, Policy, Validation
from compliance_operator.engine.policies.objects import POD_DEFAULTS, request_for
from compliance_operator.engine.policies.programs import compile_policy
from compliance_operator.engine.policies.traits import minor_variable, scan_variables

Json = dict[str, Any]
_API = "admissionregistration.k8s.io/v1"
_CONTROLLERS = [
    "system:kube-controller-manager",
    *(
        f"system:serviceaccount:kube-system:{name}-controller"
        for name in ("deployment", "replicaset", "replication", "statefulset", "daemon-set", "job", "cronjob")
    ),
]
_IS_OWNED = "object != null && has(object.metadata.ownerReferences)"


@dataclass(frozen=True)
class Terms:
    """What is the same for all the policies of one export."""

    benchmark: str
    actions: Sequence[str]
    operator: str  # its user name
    server_version: str


@dataclass(frozen=True)
class Export:
    terms: Terms
    name: str
    rule: str
    title: str  # with the check's ID
    policy: Policy
    exclusions: Sequence[Exclusion]

    def objects(self) -> Iterator[Json]:
        if self.policy.is_ours:
            yield from self._pair(self.name, self._ours(), {})
            return
        for number, binding in enumerate(self.policy.bindings, 1):
            name = f"{self.name}-{number}" if self.policy.bindings[1:] else self.name
            scope = binding.as_json() | {"matchResources": binding.match_resources.as_json()}
            if binding.param_ref:
                scope["paramRef"]["parameterNotFoundAction"] = binding.param_ref.parameter_not_found_action
            yield from self._pair(name, self._as_written(binding), scope)
            if spec := self._on_templates(binding):
                selector = {"namespaceSelector": binding.match_resources.namespace_selector.as_json()}
                yield from self._pair(f"{name}-templates", spec, scope | {"matchResources": selector})

    def _pair(self, name: str, spec: Json, scope: Json) -> Iterator[Json]:
        annotations = {names.ADMISSION_RULE: self.rule}
        if self.exclusions:
            annotations[names.EXCLUSIONS] = json.dumps(
                {each.waiver: timestamp(each.expires) for each in self.exclusions}
            )
        metadata = {"name": name, "labels": {names.ADMISSION: names.label_value(self.terms.benchmark)}}
        spec["variables"] = [*spec["variables"], *_named(variables_of(self.exclusions))]
        spec["matchConditions"] = [*_named(self._exemptions()), *spec["matchConditions"]]
        kind = "ValidatingAdmissionPolicy"
        yield {"apiVersion": _API, "kind": kind, "metadata": metadata | {"annotations": annotations}, "spec": spec}
        scope = scope | {"policyName": name, "validationActions": list(self.terms.actions)}
        yield {"apiVersion": _API, "kind": f"{kind}Binding", "metadata": metadata, "spec": scope}

    def _exemptions(self) -> Iterator[tuple[str, str]]:
        """Each goes by who asks, which no object can feign."""
        user, kind = "request.userInfo.username", "request.kind.kind"
        yield "not-by-the-compliance-operator", f"{user} != {literal(self.terms.operator)}"
        made = f"{kind} in ['Pod', 'ReplicaSet', 'Job'] && {_IS_OWNED}"
        yield "not-by-a-workload-controller", f"!({user} in {literal(_CONTROLLERS)} && {made})"
        # A static pod runs all the same. To refuse its mirror would only hide it from a scan.
        yield "not-a-mirror-pod", f"!({kind} == 'Pod' && 'system:nodes' in request.userInfo.?groups.orValue([]))"

    def _ours(self) -> Json:
        constraints = self.policy.spec.match_constraints
        resources = constraints.resource_rules[0].resources
        if PODS.plural in resources:
            rules = [_rule("v1", ["CREATE"], resources), _rule("v1", ["UPDATE"], ["pods/ephemeralcontainers"])]
            reads = compile_policy(self.policy, scan_variables(self.terms.server_version)).reads
            rules, is_new = rules + _workload_rules(), f"object.kind == 'Pod' || {_template_is_new(reads)}"
        else:
            rules = [_rule("v1", ["CREATE", "UPDATE"], [NAMESPACES.plural])]
            is_new = "oldObject == null || object.metadata.?labels != oldObject.metadata.?labels"
        # All that can be added to a pod is a debug container, and the rest of the pod is no fault of that.
        faults = "variables.faults.map(group, group.filter(fault, {}))".format(
            "oldObject == null || object.kind != 'Pod' || fault.startsWith('debug container ')"
        )
        variables = [
            minor_variable(self.terms.server_version),
            ("pod", f"object.kind == 'Pod' ? dyn(object) : {template_of('object')}"),
            *((each.name, each.expression) for each in self.policy.spec.variables),
            ("refused", faults),
        ]
        test = "variables.refused.all(group, size(group) == 0)"
        waived = "variables.refused.all(group, group.all(fault, fault in row))"
        listed = "variables.refused.map(group, size(group) > 0, group.join('; ')).join('; ')"
        message = {"message": one_line(self.title), "messageExpression": f"{literal(f'{self.title}: ')} + {listed}"}
        return {
            "failurePolicy": "Fail",
            "matchConstraints": constraints.as_json() | {"resourceRules": rules},
            "matchConditions": _named([("changes-what-is-judged", is_new)]),
            "variables": _named(_only_used(variables)),
            "validations": [{"expression": test + self._or_waived(waived), **message}],
        }

    def _as_written(self, binding: Binding) -> Json:
        spec = self.policy.spec
        # Such as a network plugin's annotation, on a pod that its workload's waiver let in.
        is_same = _pod_is_the_same(self._deciding(binding))
        upkeep = " && ".join(("request.kind.kind == 'Pod'", _IS_OWNED, "oldObject != null", *is_same))
        conditions = [("not-upkeep-of-a-pod", f"!({upkeep})"), *((c.name, c.expression) for c in spec.match_conditions)]
        return spec.as_json() | {
            "matchConditions": _named(conditions),
            "variables": [each.as_json() for each in spec.variables],
            "validations": [self._validation(each, {}, "") for each in spec.validations],
        }

    def _on_templates(self, binding: Binding) -> Json | None:
        """The same expressions, with `object` as the pod that a workload's template would make."""
        spec = self.policy.spec
        matches = (spec.match_constraints, binding.match_resources)
        if not self.policy.is_about(PODS) or any(_pod_names(match) == "false" for match in matches):
            return None
        terms = [term for match in matches for term in match.object_selector.terms]
        new = {
            "object": "variables.compliance_pod",
            "request": "variables.compliance_request",
            "oldObject": "dyn(null)",
        }
        applies = [
            *(each for match in matches if (each := _pod_names(match)) != "true"),
            *(term_on(term, "variables.compliance_pod.metadata.?labels") for term in terms),
            *(renamed(each.expression, new) for each in spec.match_conditions),
        ]
        variables = [
            *_pod_variables(compile_policy(self.policy).reads),
            ("compliance_applies", all_of(applies)),
            *((each.name, renamed(each.expression, new)) for each in spec.variables),
        ]
        selector = spec.match_constraints.namespace_selector.as_json()
        return {key: value for key, value in spec.as_json().items() if key in ("paramKind", "failurePolicy")} | {
            "matchConstraints": {"resourceRules": _workload_rules(), "namespaceSelector": selector},
            "matchConditions": _named([("changes-what-is-judged", _template_is_new(self._deciding(binding)))]),
            "variables": _named(variables),
            "validations": [
                self._validation(each, new, "!variables.compliance_applies || ") for each in spec.validations
            ],
        }

    def _deciding(self, binding: Binding) -> Reads:
        """What its expressions and its selectors read."""
        reads = Reads.of_all([compile_policy(self.policy).decides_on])
        for match in (self.policy.spec.match_constraints, binding.match_resources):
            for term in match.object_selector.terms:
                reads.at("object").at("metadata").at("labels").at(term.key)
        return reads

    def _validation(self, written: Validation, new: dict[str, str], unless: str) -> Json:
        """A message is what a waiver accepts."""
        said = renamed(written.message_expression, new)
        fault = f"{enclosed(said)}.trim()" if said else literal(written.plain_message)
        return written.as_json() | {
            "expression": unless + enclosed(renamed(written.expression, new)) + self._or_waived(f"{fault} in row"),
            "message": written.plain_message,
            **({"messageExpression": said} if said else {}),
        }

    def _or_waived(self, row_accepts: str) -> str:
        """For another's object no message is worked out. If that failed, `failurePolicy: Ignore` would admit it."""
        accepts = f"size(row) > 0 && ({literal(ANY_FAULT)} in row || {row_accepts})"
        return f"\n|| {ACCEPTED}.exists(row, {accepts})" if self.exclusions else ""


def _named(pairs: Iterable[tuple[str, str]]) -> list[Json]:
    return [{"name": name, "expression": expression} for name, expression in pairs]


def _only_used(variables: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The last, and those that it needs."""
    used = [variables[-1]]
    for name, expression in reversed(variables[:-1]):
        if any(re.search(rf"variables\.{name}\b", text) for _, text in used):
            used.insert(0, (name, expression))
    return used


def _rule(api_version: str, operations: list[str], resources: Sequence[str]) -> Json:
    group, _, version = api_version.rpartition("/")
    return {"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": list(resources)}


def _workload_rules() -> list[Json]:
    plurals: dict[str, list[str]] = defaultdict(list)
    for version, plural in WORKLOAD_KINDS.values():
        plurals[version] += [] if plural == PODS.plural else [plural]
    return [_rule(version, ["CREATE", "UPDATE"], resources) for version, resources in plurals.items()]


def _template_is_new(reads: Reads) -> str:
    """So a workload that is there already can still be scaled, restarted and deleted."""
    parts = [f".?metadata.?{key}" for key in ("labels", "annotations") if reads.sees("object", "metadata", key)]
    changes = (f"{template_of('object')}{part} != {template_of('oldObject')}{part}" for part in (".spec", *parts))
    return " || ".join(("oldObject == null", *changes))


def _pod_is_the_same(reads: Reads) -> Iterator[str]:
    """In all that is read. Where that is every label or annotation, a plugin or a controller may still set its own."""
    yield "object.spec == oldObject.spec"
    for key in ("labels", "annotations"):
        if reads.sees("object", "metadata", key):
            new, old = (f"{each}.metadata.?{key}" for each in ("object", "oldObject"))
            named = map(literal, reads.at("object").at("metadata").at(key).names)
            yield from (f"{new}[?{name}] == {old}[?{name}]" for name in named)
            if reads.sees("object", "metadata", key, "any other"):
                yield f"({new} == {old} || request.userInfo.username.startsWith('system:'))"


def _pod_names(match: Match) -> str:
    """Whether its rules take a pod of the workload's name."""
    listed = sorted(
        {name for rule in (*match.resource_rules, *match.exclude_resource_rules) for name in rule.resource_names}
    )
    usually = match.takes(PODS, "")
    if not (others := [name for name in listed if match.takes(PODS, name) != usually]):
        return literal(usually)
    return f"{'!' * usually}(object.metadata.name in {literal(others)})"


def _pod_variables(reads: Reads) -> Iterator[tuple[str, str]]:
    """What `as_pod` and `request_for` give a scan."""
    template = "variables.compliance_template"
    yield "compliance_template", template_of("object")
    owner = record(
        {"apiVersion": "object.apiVersion", "kind": "object.kind", "name": "object.metadata.name", "controller": "true"}
    )
    metadata = {"name": "object.metadata.name", "namespace": "request.namespace", "ownerReferences": f"[{owner}]"}
    metadata |= {f"?{key}": f"{template}.?metadata.?{key}" for key in ("labels", "annotations")}
    spec, of_spec = f"{template}.spec", reads.at("object").at("spec")
    # CEL cannot add a key to a map, so one with defaults is made anew from the fields that are read.
    if POD_DEFAULTS.keys() & set(of_spec.names) and not of_spec.has_unnamed:
        fields = {
            f"?{name}": f"{spec}.?{name}" for name in of_spec.names if name.isalnum() and name not in POD_DEFAULTS
        }
        spec = record(
            fields | {name: f"{spec}.?{name}.orValue({literal(value)})" for name, value in POD_DEFAULTS.items()}
        )
    yield "compliance_pod", record({"apiVersion": "'v1'", "kind": "'Pod'", "metadata": record(metadata), "spec": spec})
    request = {key: literal(value) for key, value in request_for(PODS, {}).items()}
    yield "compliance_request", record(request | {key: f"request.{key}" for key in ("name", "namespace", "userInfo")})
