"""A report's open findings, counted for each owner."""

from collections import Counter
from dataclasses import dataclass, field

from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Severity
from compliance_operator.core.results.outcomes import Standing
from compliance_operator.core.results.records import CLUSTER


@dataclass
class Owned:
    """A finding is one check on one object or node. Each is counted for one owner."""

    name: str
    open: Counter[Severity] = field(default_factory=Counter)
    excused: int = 0
    namespaces: set[str] = field(default_factory=set)  # those in which it has findings
    nodes: set[str] = field(default_factory=set)  # likewise


def by_owner(report: Report) -> list[Owned]:
    """The one with the most severe open findings first. Empty for a run that recorded no owners."""
    if not report.owners.names:
        return []
    is_whole = not report.owner and not report.only_node
    found = {name: Owned(name) for name in report.owners.names if is_whole}
    for entry in report.entries:
        if entry.manual or entry.standing not in (Standing.OPEN, Standing.EXCUSED):
            continue
        on_objects = ((each.named, "", each.standing) for each in entry.objects)
        on_nodes = ((None, node, entry.standing) for node in entry.nodes)
        for named, node, standing in on_objects if entry.objects else on_nodes:
            name = report.owner_of(named)
            owned = found.get(name) or found.setdefault(name, Owned(name))
            owned.open[entry.severity] += standing is Standing.OPEN
            owned.excused += standing is Standing.EXCUSED
            owned.namespaces.update([named.home] if named and named.home else ())
            owned.nodes.update([node] if node not in ("", CLUSTER) else ())
    return sorted(found.values(), key=lambda each: (*(-each.open[severity] for severity in Severity), each.name))
