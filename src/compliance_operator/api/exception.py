"""ComplianceException: a waiver or an attestation."""

from typing import Literal, Self

from pydantic import Field

from compliance_operator.api import names
from compliance_operator.api.meta import ObjectMeta
from compliance_operator.core.model import Model, Time
from compliance_operator.core.results.acceptance import Pins, pins_from
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.exceptions import AppliedException, ExceptionTerms
from compliance_operator.core.results.seal import canonical, sha256


def approval_mark(terms: ExceptionTerms) -> dict[str, str]:
    """As annotations. It shows an edit that was made while no admission policy refused that."""
    return {names.APPROVED: sha256(canonical(terms.stored()))[:32]}


class ExceptionStatus(Model):
    """Whether the exception has any effect."""

    phase: Literal["Active", "Expired", "Unused", "Rejected"] | None = Field(
        None, description="Active; Unused if the runs since it was made needed it for nothing; Expired; or Rejected."
    )
    excused: int = Field(0, description="How many checks it excused in the scans' latest runs.")
    message: str = Field("", description="Why it is Rejected, or why some of it excuses nothing.")
    announced_expiry: str = Field("", description="The expiry of which the webhook has been told.")
    accepted: list[str] = Field([], description="Digests of each object that it applied to, and of what that did then.")
    accepted_until: Time | None = Field(None, description="Its expiry then. A later one renews it, and starts afresh.")
    meanings: dict[str, str] = Field({}, description="For a ComplianceBenchmark: each check's rule when it applied.")
    meanings_until: Time | None = Field(None, description="Its expiry then. A later one takes up a changed rule.")


class ComplianceException(Model):
    """Excuses checks until a date. They still run and keep their status, but do not count against the verdict."""

    metadata: ObjectMeta
    spec: ExceptionTerms
    status: ExceptionStatus = ExceptionStatus()

    @property
    def is_as_approved(self) -> bool:
        return self.spec.approval is not None and approval_mark(self.spec).items() <= self.metadata.annotations.items()

    def without_approval(self) -> Self:
        return self.model_copy(update={"spec": self.spec.model_copy(update={"approval": None})})

    @property
    def has_pins(self) -> bool:
        """Its status holds what it has accepted, and it was not renewed since."""
        until = self.status.accepted_until
        return until is not None and self.spec.expires.replace(microsecond=0) <= until

    @property
    def pins(self) -> Pins:
        stored = self.status.accepted if self.has_pins else []
        return pins_from([*stored, *self.metadata.annotations.get(names.SEEN, "").split(",")])

    def applied_to(self, edition: Edition) -> AppliedException | None:
        """With that benchmark's IDs, or None if it is about no check there. Its expiry is not looked at."""
        written = AppliedException(name=self.metadata.name, **dict(self.spec))
        return edition.applying(written, self.pinned_meanings(edition))

    def pinned_meanings(self, edition: Edition) -> dict[str, str]:
        """A renewal lets go of the rules that are gone, and keeps to those that were only renumbered."""
        until, pinned = self.status.meanings_until, self.status.meanings
        if until and self.spec.expires.replace(microsecond=0) > until:
            return {check_id: meaning for check_id, meaning in pinned.items() if meaning in edition.meanings.values()}
        return pinned
