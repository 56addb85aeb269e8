"""ComplianceExceptionRequest: a team asks for a waiver of its own objects.

The chart's admission policies hold `requestedBy` and `decision.by` to the users who wrote them.
"""

from typing import Annotated, Literal

from pydantic import Field

from compliance_operator.api import names
from compliance_operator.api.meta import ObjectMeta
from compliance_operator.core.model import Model, Time
from compliance_operator.core.results.exceptions import Approval, ExceptionTerms, ExceptionType, ObjectPattern

_Name = Annotated[str, Field(min_length=1, max_length=253)]


class RequestedObject(Model):
    """It has no namespace of its own and no *, so that an approver sees all that the waiver will ever accept."""

    kind: str = Field(max_length=512, pattern=r"^[^*/]+$", description="Such as Deployment, as the report gives it.")
    name: str = Field(max_length=512, pattern=r"^[^*]+$", description="Its name, in the request's namespace.")
    accepts: list[Annotated[str, Field(max_length=512)]] = Field(
        min_length=1, description="What it may do, as `waive` lists that."
    )

    def within(self, namespace: str) -> ObjectPattern:
        is_the_namespace = (self.kind, self.name) == ("Namespace", namespace)
        return ObjectPattern(namespace="" if is_the_namespace else namespace, **dict(self))


class RequestSpec(Model):
    """What is asked, why, by whom and until when."""

    benchmark: _Name = Field(description="The benchmark, as results name it.")
    check_ids: list[_Name] = Field(alias="checkIDs", min_length=1, max_length=200, description="The checks.")
    objects: list[RequestedObject] = Field(
        min_length=1, max_length=500, description="Objects in the request's namespace, or that Namespace itself."
    )
    reason: str = Field(max_length=2000, pattern=r"\S", description="Why this is acceptable, for the approver.")
    owner: str = Field(max_length=253, pattern=r"\S", description="Who answers for it.")
    expires: Time = Field(description="When the waiver ends, such as 2027-06-30T00:00:00Z.")
    requested_by: str = Field(description="Your name in `kubectl auth whoami`. The API server accepts no other.")


class Decision(Model):
    outcome: Literal["Approved", "Rejected"] = Field(description="What was decided.")
    by: str = Field(description="The user who decided. The API server accepts no other name.")
    generation: int = Field(description="The generation of the spec that was decided. It holds for no other.")
    reason: str = Field("", max_length=2000, description="Why it was rejected.")


class RequestStatus(Model):
    """An approver writes the decision, and the operator the rest."""

    decision: Decision | None = Field(None, description="The latest decision.")
    phase: Literal["Pending", "Approved", "Rejected", "Blocked"] | None = Field(
        None, description="Pending; Approved, once the exception is made; Rejected; or Blocked, if it cannot be made."
    )
    message: str = Field("", description="Who decided, and why it is Rejected or Blocked.")
    exception: str = Field("", description="The ComplianceException that its latest approval made.")
    observed_generation: int = Field(0, description="The generation of the spec that the phase speaks of.")


class RequestMeta(ObjectMeta):
    namespace: str


class ComplianceExceptionRequest(Model):
    """Asks for a waiver of objects in its namespace. It excuses nothing until someone else approves it."""

    metadata: RequestMeta
    spec: RequestSpec
    status: RequestStatus = RequestStatus()

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def exception_name(self) -> str:
        """A namespace's name has no dot, so no two namespaces share one."""
        namespace, name = self.metadata.namespace, self.metadata.name
        return f"{namespace}.{name if len(namespace + name) < 253 else names.label_value(name)}"

    @property
    def decision(self) -> Decision | None:
        """Of the spec as it is now."""
        decision = self.status.decision
        return decision if decision and decision.generation == self.metadata.generation else None

    @property
    def is_settled(self) -> bool:
        """The operator has carried out the decision."""
        is_current = self.status.observed_generation == self.metadata.generation
        return is_current and self.status.phase in ("Approved", "Rejected")

    def terms(self, approved_by: str) -> ExceptionTerms:
        spec = self.spec
        return ExceptionTerms(
            type=ExceptionType.WAIVER,
            benchmark=spec.benchmark,
            check_ids=spec.check_ids,
            objects=[each.within(self.metadata.namespace) for each in spec.objects],
            reason=spec.reason,
            owner=spec.owner,
            expires=spec.expires,
            approval=Approval(request=self.key, requested_by=spec.requested_by, approved_by=approved_by),
        )
