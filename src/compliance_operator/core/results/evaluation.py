"""What one scanner found in one Job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from compliance_operator.core.results.checks import Check, Rule
from compliance_operator.core.results.failure import Failure, scan_error
from compliance_operator.core.results.tailoring import Tailoring


class ScannerName(StrEnum):
    KUBE_BENCH = "kube-bench"
    OPENSCAP = "openscap"
    BUILTIN = "builtin"

    @property
    def title_name(self) -> str:
        return {"openscap": "OpenSCAP", "builtin": "compliance-operator"}.get(self, self.value)


class NodeType(StrEnum):
    CONTROL_PLANE = "control-plane"
    WORKER = "worker"
    CLUSTER = "cluster"


class Role(StrEnum):
    """What a Job scans. CLUSTER is no node: it is the checks that ask the API server."""

    CLUSTER = "cluster"
    CONTROL_PLANE = "control-plane"
    ETCD_ONLY = "etcd"
    WORKER = "worker"

    @property
    def node_type(self) -> NodeType:
        return NodeType.CONTROL_PLANE if self is Role.ETCD_ONLY else NodeType(self.value)


@dataclass(frozen=True)
class Evaluation:
    """One scanner run, parsed. Everything in it is redacted and capped."""

    scanner: ScannerName
    benchmark: str
    checks: Sequence[Check]  # passes too
    rules: Sequence[Rule]
    node_type: NodeType  # as the caller said, or else as the output shows
    profile: str = ""
    benchmark_title: str = ""
    benchmark_id: str = ""  # the XCCDF ID
    host_name: str = ""  # where the output names it
    scanner_version: str = ""
    content_digests: Sequence[str] = ()  # "content sha256:...", one for each file of rules
    adaptations: Sequence[str] = ()  # each change that we made to the content, in words
    raw: bytes = b""  # the scanner's whole output, redacted; only if asked for
    passed_by_default: Sequence[str] = ()  # the checks that pass because a component's default is safe
    namespaces: Sequence[str] = ()  # those that the cluster-wide checks looked at
    owners: Mapping[str, str] = field(default_factory=dict)  # of those that have the owner label
    tailoring: Tailoring | None = None  # for a report with no operator: a run has its own, from its plan
    unseen_ids: Sequence[str] = ()  # the checks that are open because the caller may not list what they depend on
    # The rest is only ever read from saved output, and is not stored.
    source: str = ""  # what it came from, if not from `scanner`
    remarks: Sequence[str] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # by check: how a person changed its result

    def failed(self, failure: Failure | None) -> Self:
        """With the failure, if there is one."""
        return replace(self, checks=[*self.checks, scan_error(failure.reason, failure.message)]) if failure else self
