"""A policy and its bindings, with Kubernetes' own fields. Nothing here imports CEL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from compliance_operator.core.results.kinds import KINDS
from compliance_operator.core.text.words import some_names

NAME_LABEL = "kubernetes.io/metadata.name"
MAX_EXPRESSIONS = 200  # variables, validations or conditions, in one policy


class Target(NamedTuple):
    """A kind of object, as a request names it."""

    api_version: str
    plural: str
    kind: str
    namespaced: bool | None  # None if the files do not tell

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]


PODS = Target("v1", "pods", "Pod", True)
NAMESPACES = Target("v1", "namespaces", "Namespace", False)
SECRETS = Target("v1", "secrets", "Secret", True)
_CLUSTER_WIDE = ("ClusterRole", "ClusterRoleBinding", "Namespace")
BUILT_IN = {kind: Target(version, plural, kind, kind not in _CLUSTER_WIDE) for kind, (version, plural) in KINDS.items()}


def built_in_kind(target: Target) -> str:
    """Empty unless our own rules read it too."""
    return target.kind if BUILT_IN.get(target.kind) == target else ""


class _Part(BaseModel):
    """A field that we do not know could narrow or widen a policy, so it is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, alias_generator=to_camel)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Term(_Part):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field([])

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {'is' if self.operator == 'In' else 'is not'} {' or '.join(self.values)}"
        return f"{self.key} is {'set' if self.operator == 'Exists' else 'not set'}"

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class Selector(_Part):
    match_labels: dict[str, str] = Field({})
    match_expressions: list[Term] = Field([])

    @property
    def terms(self) -> list[Term]:
        exact = (Term(key=key, operator="In", values=[value]) for key, value in self.match_labels.items())
        return [*exact, *self.match_expressions]

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(t.holds(labels) for t in self.match_expressions)


class ResourceRule(_Part):
    api_groups: list[str] = Field(min_length=1)
    api_versions: list[str] = Field(min_length=1)
    operations: list[Literal["CREATE", "UPDATE", "DELETE", "CONNECT", "*"]] = Field(min_length=1)
    resources: list[str] = Field(min_length=1)
    resource_names: list[str] = Field([])
    scope: Literal["Cluster", "Namespaced", "*"] = "*"

    @property
    def created(self) -> list[str]:
        """The resources whose creation it is about."""
        parts = (each.partition("/") for each in self.resources if {"CREATE", "*"} & set(self.operations))
        return [resource for resource, _, subresource in parts if subresource in ("", "*")]

    def covers(self, target: Target, *, any_version: bool = False) -> bool:
        return (
            _among(target.plural, self.created)
            and _among(target.group, self.api_groups)
            and (any_version or _among(target.version, self.api_versions))
            and (self.scope == "*" or target.namespaced in (None, self.scope == "Namespaced"))
        )


def _among(word: str, words: Sequence[str]) -> bool:
    return word in words or "*" in words


class Match(_Part):
    resource_rules: list[ResourceRule] = Field([])
    exclude_resource_rules: list[ResourceRule] = Field([])
    namespace_selector: Selector = Field(default_factory=Selector)
    object_selector: Selector = Field(default_factory=Selector)
    match_policy: Literal["Exact", "Equivalent"] = "Equivalent"

    def __str__(self) -> str:
        def listed(rules: Sequence[ResourceRule]) -> list[str]:
            return [" ".join((*rule.resources, *rule.resource_names)) for rule in rules]

        parts = {
            "only": listed(self.resource_rules),
            "not": listed(self.exclude_resource_rules),
            "namespaces where": list(map(str, self.namespace_selector.terms)),
            "objects where": list(map(str, self.object_selector.terms)),
        }
        return ", ".join(f"{start} {some_names(each, 5)}" for start, each in parts.items() if each)

    def takes(self, target: Target, name: str) -> bool:
        """By its rules alone. A binding with none takes all that its policy does."""

        def any_of(rules: Sequence[ResourceRule]) -> bool:
            named = (rule for rule in rules if not rule.resource_names or name in rule.resource_names)
            return any(rule.covers(target, any_version=self.match_policy == "Equivalent") for rule in named)

        return not any_of(self.exclude_resource_rules) and (not self.resource_rules or any_of(self.resource_rules))


class NamedExpression(_Part):
    name: str
    expression: str


class Validation(_Part):
    expression: str
    message: str = ""
    message_expression: str = ""
    reason: str = ""

    @property
    def plain_message(self) -> str:
        return self.message.strip() or f"failed expression: {' '.join(self.expression.split())}"


class ParamKind(_Part):
    api_version: str
    kind: str


class Spec(_Part):
    match_constraints: Match
    match_conditions: list[NamedExpression] = Field([], max_length=MAX_EXPRESSIONS)
    variables: list[NamedExpression] = Field([], max_length=MAX_EXPRESSIONS)
    validations: list[Validation] = Field([], max_length=MAX_EXPRESSIONS)
    param_kind: ParamKind | None = None
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    audit_annotations: list[dict[str, str]] = Field([])


class ParamRef(_Part):
    name: str = ""
    namespace: str = ""
    selector: Selector | None = None
    parameter_not_found_action: Literal["Allow", "Deny"] = "Deny"

    def may_mean(self, metadata: Mapping[str, Any]) -> bool:
        """With no namespace, it means the one in the judged object's."""
        chosen = (
            self.selector.selects(metadata.get("labels") or {}) if self.selector else metadata.get("name") == self.name
        )
        return chosen and (not self.namespace or metadata.get("namespace") in (None, self.namespace))


class Binding(_Part):
    policy_name: str = ""
    validation_actions: list[str] = Field([])
    match_resources: Match = Field(default_factory=Match)
    param_ref: ParamRef | None = None


@dataclass(frozen=True, eq=False)
class Policy:
    key: str  # the same for two rules that ask the same
    spec: Spec
    bindings: Sequence[Binding]  # at least one: a policy with none is judged as with one that narrows nothing
    params: Sequence[Mapping[str, Any]] = ()  # those of its paramKind that came with it
    is_ours: bool = False  # then its variable `faults` stands in for validations
    is_sealed: bool = False  # by a run, with all the parameters that there were

    @property
    def matches(self) -> list[Match]:
        return [self.spec.match_constraints, *(binding.match_resources for binding in self.bindings)]

    def may_take(self, target: Target) -> bool:
        """Unless it excludes the whole kind."""
        rules = self.spec.match_constraints.exclude_resource_rules
        return not any(rule.covers(target) and not rule.resource_names for rule in rules)

    def is_about(self, target: Target, *, any_version: bool = False) -> bool:
        return any(rule.covers(target, any_version=any_version) for rule in self.spec.match_constraints.resource_rules)
