"""Which findings in manifests an earlier report lacks. As in a cluster, a baseline accepts faults, and not objects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from compliance_operator.core.report.model import Report
from compliance_operator.core.results.drift.new_findings import Open
from compliance_operator.core.results.faults import faults_of
from compliance_operator.core.results.objects import ManifestObject, NamedObject, ObjectKey
from compliance_operator.core.results.outcomes import Standing


def open_findings(report: Report) -> Iterator[Open]:
    for entry in report.having(Standing.OPEN):
        yield from (Open(entry, each) for each in entry.objects if not each.exception)
        if not entry.objects:
            yield Open(entry, None)


def new_since(baseline: Report, report: Report, remains: Callable[[str], bool], own_ids: Collection[str]) -> list[Open]:
    """`remains` is asked of a group or loose file. `own_ids` mean the same under every benchmark."""
    now, then = report.run.edition, baseline.run.edition
    ids = None if now.has_checks_of(then) else now.ids_from(then) | {each: each for each in own_ids}
    known: dict[tuple[str, ObjectKey], list[NamedObject]] = defaultdict(list)
    for entry, offender in open_findings(baseline):
        if offender and (check_id := entry.id if ids is None else ids.get(entry.id)):
            known[check_id, offender.named.key].append(offender.named)
    new = []
    for finding in open_findings(report):
        named = finding.offender and finding.offender.named
        if not named or not _take(known.get((finding.entry.id, named.key), []), named, remains):
            new.append(finding)
    return new


def _take(copies: list[NamedObject], named: NamedObject, remains: Callable[[str], bool]) -> bool:
    """Each copy in the baseline stands for one now: that of its own source, or of any other if its own has gone.

    So a file can be moved, but what staging does is still new in production.
    """
    for place, copy in sorted(enumerate(copies), key=lambda pair: _source(pair[1]) != _source(named)):
        may_be_it = _source(copy) == _source(named) or not remains(_source(copy))
        if may_be_it and set(faults_of(named)) <= set(faults_of(copy)):
            del copies[place]
            return True
    return False


def _source(named: NamedObject) -> str:
    return (named.group or named.file) if isinstance(named, ManifestObject) else ""
