"""How a heartbeat vouches for reports without naming them."""

from compliance_operator.api import names
from compliance_operator.api.namespace_report import HeartbeatSpec
from compliance_operator.core.results.failure import Failure
from compliance_operator.core.results.faults import DIGEST_LENGTH, short_digest
from compliance_operator.runtime.resources import Json

CONTENT = f"{names.GROUP}/content"  # an annotation on a report: a digest of all but its dates of change
STALE = Failure(
    reason="Stale",
    message="The scan's next run is overdue, so these findings are out of date. Ask a cluster admin to run it.",
)


def content_of(metadata: Json) -> str:
    return str(metadata.get("annotations", {}).get(CONTENT, ""))


def stamp_of(metadata: Json) -> str:
    """Any edit of the spec changes it, and only who may read the report can work it out."""
    return short_digest(metadata["uid"], str(metadata["generation"]), content_of(metadata))


def stamps_in(heartbeat: HeartbeatSpec | None) -> set[str]:
    stamps = heartbeat.stamps if heartbeat else ""
    return {stamps[start : start + DIGEST_LENGTH] for start in range(0, len(stamps), DIGEST_LENGTH)}
