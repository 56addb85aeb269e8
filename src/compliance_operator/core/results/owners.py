"""Who answers for a finding, and how much of an object a team may be shown."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from compliance_operator.core.results.faults import faults_of, faults_of_grant
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.text.words import some_names

DEFAULT_OWNER_LABEL = "owner"
DEFAULT_CLUSTER_OWNER = "cluster-admins"

_NAMESPACE = r"[a-z0-9][-a-z0-9]{0,62}"
_ACCOUNT = r"[a-z0-9][-.a-z0-9]*"
# The three ways in which a binding can name a namespace's service accounts.
_OF_A_NAMESPACE = re.compile(
    rf"ServiceAccount ({_NAMESPACE})/{_ACCOUNT}"
    rf"|User system:serviceaccount:({_NAMESPACE}):{_ACCOUNT}"
    rf"|Group system:serviceaccounts:({_NAMESPACE})"
)


@dataclass(frozen=True)
class Owners:
    """Those that one run recorded. A run that recorded none gives the empty name."""

    by_namespace: Mapping[str, str] = field(default_factory=dict)
    of_cluster: str = ""  # answers for nodes, and for all that no team does

    def of(self, named: NamedObject | None) -> str:
        """None stands for a finding that names no object."""
        found = {self.of_namespace(home) for home in homes_of(named)} if named else set()
        return found.pop() if len(found) == 1 else self.of_cluster

    def of_namespace(self, name: str) -> str:
        return self.by_namespace.get(name, self.of_cluster)

    @property
    def names(self) -> list[str]:
        return sorted({*self.by_namespace.values(), self.of_cluster} - {""})


def homes_of(named: NamedObject) -> set[str]:
    """Its namespace, or for a ClusterRoleBinding that of each subject. The empty name stands for none."""
    if named.kind != "ClusterRoleBinding":
        return {named.home}
    return set(map(_namespace_of, _stated(named, "to "))) or {""}


def share_of(named: NamedObject, namespaces: Collection[str]) -> NamedObject | None:
    """What the team of these namespaces may see of it: of a ClusterRoleBinding, only their own subjects."""
    homes = homes_of(named)
    if not (own := {home for home in homes if home in namespaces}):
        return None
    if own == homes:
        return named
    subjects = [subject for subject in _stated(named, "to ") if _namespace_of(subject) in own]
    role, rights = ", ".join(_stated(named, "binds ")), _stated(named, "allows ")
    # Just as if the binding had no other subject, so that one's coming or going changes nothing here.
    share = replace(named, detail=f"{role} allows {some_names(rights, 4)} to {some_names(subjects, 10)}", faults=())
    faults = faults_of_grant(role, rights, subjects)
    return share if faults_of(share) == faults else replace(share, faults=faults)


def _stated(named: NamedObject, start: str) -> list[str]:
    return [fault.removeprefix(start) for fault in faults_of(named) if fault.startswith(start)]


def _namespace_of(subject: str) -> str:
    found = _OF_A_NAMESPACE.fullmatch(subject)
    return "".join(found.groups("")) if found else ""
