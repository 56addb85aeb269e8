"""What a run stores of its findings' ages. Each run carries them on, so they outlast the run that first saw them."""

from datetime import timedelta

from compliance_operator.core.model import Field, Model
from compliance_operator.core.results.checks import Severity


# No field has a default: a default is not stored, and a later release could change it under a sealed run.
class AllowedDays(Model):
    high: int = Field(ge=1, le=36500, description="Days that a finding of high severity may stay open.")
    medium: int = Field(ge=1, le=36500, description="The same for medium severity.")
    low: int = Field(ge=1, le=36500, description="The same for low severity.")

    def of(self, severity: Severity) -> timedelta | None:
        """A finding on an unscored rule is never due."""
        return None if severity is Severity.INFO else timedelta(days=getattr(self, severity))


USUAL_DAYS = AllowedDays(high=30, medium=90, low=180)


class Ages(Model):
    allowed_days: AllowedDays = Field(description="The chart's remediationDays when the run ended.")
    clocks: str = Field(description="When each rule was first seen to fail on each node or object: gzip then base64.")
