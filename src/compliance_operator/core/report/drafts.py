"""The narrowest waivers that would excuse a report's open findings."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from compliance_operator.core.report.model import Report
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.faults import faults_of
from compliance_operator.core.results.objects import NamedObject, ObjectKey
from compliance_operator.core.results.outcomes import Entry, Standing
from compliance_operator.core.results.records import CLUSTER

# What one exception may list.
_MOST_OBJECTS, _MOST_NODES = 500, 200
_OWN_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")


class Waiver(NamedTuple):
    entries: Sequence[Entry]  # of one check
    objects: Sequence[NamedObject] = ()  # all of one namespace
    nodes: Sequence[str] = ()


def narrow_waivers(entries: Sequence[Entry], only: Collection[tuple[str, str, str]] | None = None) -> Iterator[Waiver]:
    """An object whose name holds a * is left out, since a waiver would take that for a pattern."""
    by_check = defaultdict(list)
    for entry in entries:
        by_check[entry.id].append(entry)
    for alike in by_check.values():
        by_namespace: dict[str, dict[ObjectKey, NamedObject]] = defaultdict(dict)
        for named, standing, _ in (offender for entry in alike for offender in entry.objects):
            if standing is Standing.OPEN and "*" not in str(named) and (only is None or named.key in only):
                own = by_namespace[named.home]
                own[named.key] = _joined(own[named.key], named) if named.key in own else named
        for objects in (list(own.values()) for own in by_namespace.values()):
            for start in range(0, len(objects), _MOST_OBJECTS):
                yield Waiver(alike, objects=objects[start : start + _MOST_OBJECTS])
        nodes = [node for entry in alike if not entry.objects and only is None for node in entry.nodes]
        for start in range(0, len(nodes), _MOST_NODES):
            yield Waiver(alike, nodes=[] if nodes == [CLUSTER] else nodes[start : start + _MOST_NODES])


def _joined(one: NamedObject, other: NamedObject) -> NamedObject:
    """Two overlays define this name, and a waiver cannot tell them apart."""
    return replace(one, faults=tuple(dict.fromkeys((*faults_of(one), *faults_of(other)))))


def system_objects(report: Report) -> set[tuple[str, str, str]]:
    """By name, which proves nothing. So these are drafts for a person to read, and never an exemption."""
    masters = [node.name for node in report.nodes if node.type is NodeType.CONTROL_PLANE]
    ours = report.run.origin.operator_namespace
    namespaces = (*_OWN_NAMESPACES, *filter(None, [ours]))
    in_ours = (
        each.named for entry in report.entries for each in entry.objects if ours and each.named.namespace == ours
    )
    return {
        *(named.key for named in in_ours if named.kind == "Deployment" and "compliance-operator" in named.name),
        ("kube-system", "DaemonSet", "kube-proxy"),
        ("kube-system", "Deployment", "coredns"),
        *(("kube-system", "Pod", f"{component}-{node}") for component in _STATIC_PODS for node in masters),
        *(("", "Namespace", name) for name in namespaces),
        *((name, "ServiceAccount", "default") for name in namespaces),
    }
