"""The sentences that several formats share."""

from compliance_operator.core.results.acceptance import Departure
from compliance_operator.core.results.exceptions import AppliedException, Approval
from compliance_operator.core.results.outcomes import Entry, Evidence
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import some_names, timestamp


def title_of(entry: Entry) -> str:
    return one_line(f"{entry.id} {entry.rule.description}")


def explained(evidence: Evidence) -> Evidence:
    """XCCDF results on their own hold only a rule's outcome, which is stored as if it were a value."""
    if evidence.expected != "pass" or evidence.actual not in ("fail", "error", "unknown"):
        return evidence
    reason = evidence.reason or "The rule's test did not hold. These results do not record what it saw on the node."
    return evidence._replace(actual="", expected="", reason=reason)


def evidence_in_words(evidence: Evidence) -> str:
    evidence = explained(evidence)
    parts = {"Found": evidence.actual, "Expected": evidence.expected, "Reason": evidence.reason}
    return "\n".join(f"{label}: {text}" for label, text in parts.items() if text)


def exception_in_words(exception: AppliedException) -> str:
    approval = f" ({approval_in_words(exception.approval)})" if exception.approval else ""
    return (
        f"{exception.type} {exception.name}, by {exception.owner}{approval}, until {timestamp(exception.expires)}: "
        f"{exception.reason}"
    )


def approval_in_words(approval: Approval) -> str:
    return f"requested by {approval.requested_by}, approved by {approval.approved_by}"


def departure_in_words(departure: Departure) -> str:
    if departure.beyond:
        return f"More than {departure.exception.name} accepts: {some_names(departure.beyond, 10)}"
    return f"Came after {departure.exception.name} first applied"


def objects_in_words(entry: Entry, most: int = 100) -> str:
    """For formats with one text for a check. STIG Manager cuts that at 32,767 characters."""
    offenders = sorted(entry.objects, key=lambda each: bool(each.exception))[:most]
    lines = [f"{each.named}{' (excused)' * bool(each.exception)}: {each.named.detail}"[:300] for each in offenders]
    more = [f"and {len(entry.objects) - most:,} more, which the JSON and CSV reports list"] * (
        len(entry.objects) > most
    )
    return "\n".join([*lines, *more])
