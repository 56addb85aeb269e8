"""What the table shows of manifests, for whoever has to mend a pull request: a few places, and the fix."""

from collections.abc import Iterator
from heapq import nsmallest

from compliance_operator.core.report.counts import excused_by
from compliance_operator.core.report.manifest_scope import ManifestScope
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import departure_in_words
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.core.results.outcomes import Entry, Offender, Standing
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.streams import columns
from compliance_operator.core.text.words import counted

_MOST_OBJECTS = 5
_MOST_EXCEPTIONS = 20


def coverage(scope: ManifestScope) -> str:
    others = sum(scope.passed_over.values())
    return counted(scope.read, "object") + f", and {others:,} passed over that no rule is about" * bool(others)


def details(report: Report, entry: Entry) -> Iterator[str]:
    return (f"    {one_line(line)}\n" for line in _lines(report, entry))


def _lines(report: Report, entry: Entry) -> Iterator[str]:
    def order(each: Offender) -> tuple[bool, bool]:
        return bool(each.exception), not report.is_new(entry, each)

    for each in nsmallest(_MOST_OBJECTS, entry.objects, key=order):
        mark = "[new] " * report.is_new(entry, each)
        if each.exception and each.exception is not entry.exception:
            mark = f"[under {each.exception.name}] "
        departure = entry.departures.get(each.named.key) if not each.exception else None
        beyond = f". {departure_in_words(departure)}" if departure else ""
        yield f"{mark}{_subject(each.named)}: {each.named.detail}{beyond}"
    if len(entry.objects) > _MOST_OBJECTS:
        yield f"and {len(entry.objects) - _MOST_OBJECTS:,} more; --format json lists them"
    for evidence in entry.evidence if entry.standing is Standing.ERROR else ():
        yield from filter(None, [f"{evidence.reason} {evidence.actual}".strip()])
    if entry.remediation and entry.objects and not entry.exception:
        yield f"Fix: {entry.remediation}"


def _subject(named: NamedObject) -> str:
    if not isinstance(named, ManifestObject):
        return str(named)
    return named.place if named.name == named.file else f"{named} ({named.place})"


def exceptions(report: Report) -> Iterator[str]:
    """Those that excuse the most first: a reviewer should see a wide one."""
    uses = excused_by(report.entries)
    if not (listed := sorted(report.exceptions, key=lambda each: -uses[each.name])):
        return
    yield f"\nExceptions ({len(listed):,}):\n"
    rows = (
        (each.name, uses[each.name], each.owner, each.expires.date(), each.reason) for each in listed[:_MOST_EXCEPTIONS]
    )
    yield from columns([("NAME", "EXCUSES", "OWNER", "UNTIL", "REASON"), *rows])
    if len(listed) > _MOST_EXCEPTIONS:
        yield f"and {len(listed) - _MOST_EXCEPTIONS:,} more\n"
