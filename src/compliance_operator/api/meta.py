"""The parts of Kubernetes' own API that our resources embed."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from compliance_operator.core.model import Model, Time

_QUANTITY = r"^[+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$"

Quantity = Annotated[
    int | Annotated[str, Field(pattern=_QUANTITY)],
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": _QUANTITY, "maxLength": 32}),
]


class ObjectMeta(Model):
    name: str
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    annotations: dict[str, str] = Field({})
    finalizers: list[str] = Field([])


class Condition(Model):
    type: str = Field(description="What the condition is about.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The cause, as one word.")
    message: str = Field("", description="The cause, and what to do about it.")
    last_transition_time: Time = Field(description="When the status last changed.")
    observed_generation: int = Field(0, description="The generation of the spec that it speaks of.")


def with_condition(
    conditions: Sequence[Condition],
    kind: str,
    holds: bool,
    reason: str,
    message: str,
    *,
    now: datetime,
    generation: int,
) -> list[Condition]:
    """Set one condition. Its place in the list is kept, and so is its time unless the status changes."""
    status: Literal["True", "False"] = "True" if holds else "False"
    by_type = {condition.type: condition for condition in conditions}
    old = by_type.get(kind)
    by_type[kind] = Condition(
        type=kind,
        status=status,
        reason=reason,
        message=message,
        last_transition_time=old.last_transition_time if old and old.status == status else now,
        observed_generation=generation,
    )
    return list(by_type.values())


_VALUES_FIT_OPERATOR: dict[str, Any] = {
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}


class LabelRequirement(Model):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [_VALUES_FIT_OPERATOR]})

    key: str = Field(max_length=317, description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: list[str] = Field([], max_length=256, description="For In and NotIn.")

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    match_labels: dict[str, str] = Field({}, max_length=64, description="Labels that must all be there.")
    match_expressions: list[LabelRequirement] = Field([], max_length=64, description="Tests that must all hold.")

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )


class Toleration(Model):
    key: str = Field("", description="The taint's key.")
    operator: Literal["Exists", "Equal"] | None = Field(None, description="How the value is compared.")
    value: str = Field("", description="The taint's value.")
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = Field("", description="The taint's effect.")
    toleration_seconds: int | None = Field(None, ge=0, description="How long a NoExecute taint is tolerated.")


class LocalObjectReference(Model):
    name: str = Field(max_length=253, description="The name of a Secret in the operator's namespace.")


class ResourceRequirements(Model):
    requests: dict[str, Quantity] = Field({}, max_length=8, description="What is reserved, such as cpu: 100m.")
    limits: dict[str, Quantity] = Field({}, max_length=8, description="The most that may be used.")
