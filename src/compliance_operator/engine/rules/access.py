"""The rules about roles, bindings and service accounts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated

from pydantic import Field

from compliance_operator.core.results.faults import faults_of_grant
from compliance_operator.core.results.kinds import BINDING_KINDS, ROLE_KINDS, RUNNER_KINDS
from compliance_operator.core.text.words import some_names
from compliance_operator.engine.facts.holdings import CLUSTER_ADMIN
from compliance_operator.engine.facts.inventory import ClusterView, Plain
from compliance_operator.engine.facts.pod_traits import Summarised
from compliance_operator.engine.facts.rights import REQUESTS
from compliance_operator.engine.facts.roles import Binding
from compliance_operator.engine.facts.source_groups import groups_meant, source_group
from compliance_operator.engine.rules.criteria import ClusterCriterion, Offence

_ALL_ACCOUNTS = "Group system:serviceaccounts"


def _strangers(cluster: ClusterView, binding: Binding, rights: Sequence[str]) -> list[str]:
    """Its subjects, less those to whom Kubernetes itself gives these rights through this very binding."""
    default = cluster.stock("bindings", binding.named)
    as_made = default.get("role") == " ".join(binding.role[1:])
    as_made = as_made and (binding.role == CLUSTER_ADMIN or set(rights) <= set(default.get("rights", ())))
    return [subject for subject in binding.subjects if not (as_made and subject in default["subjects"])]


class Holders(ClusterCriterion):
    kinds = (*BINDING_KINDS, *ROLE_KINDS)
    subjects_in_files = tuple(BINDING_KINDS)

    of: Annotated[str, Field(pattern=f"^({'|'.join(REQUESTS)})$")]

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        concern, holdings = self.of, cluster.holdings()
        for binding in cluster.of(*BINDING_KINDS):
            found = holdings.rights(binding, concern)
            if not cluster.live and (found is None or concern == "escalation") and holdings.missing_roles(binding):
                yield binding.named, None
            if found and (subjects := _strangers(cluster, binding, found)):
                role, what = " ".join(binding.role[1:]), ["everything"] if concern == "everything" else found
                text = f"{role} allows {some_names(what, 4)} to {some_names(subjects, 10)}"
                yield binding.named, Summarised(text, faults_of_grant(role, what, subjects))


class Wildcards(ClusterCriterion):
    kinds = tuple(ROLE_KINDS)
    subjects_in_files = tuple(ROLE_KINDS)
    harmless_unseen = ("ClusterRole",)

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        roles = cluster.of(*ROLE_KINDS)
        gathered = cluster.aggregation().gathered(lambda role: (each for each in role.rules if each.has_wildcard))
        # What aggregation copied in is named where it is stated.
        copied = {role.named: below for role, _, below in gathered}
        for role in roles:
            for each in (each for each in role.rules if each.has_wildcard):
                made = cluster.stock("wildcards", role.named)
                if each not in copied.get(role.named, ()) and not (
                    made and set(map(str, each.wildcards())) <= set(made)
                ):
                    yield (
                        role.named,
                        Summarised(str(each), tuple(f"{each} named {name}" for name in each.names) or (str(each),)),
                    )


class BoundTo(ClusterCriterion):
    kinds = tuple(BINDING_KINDS)
    subjects_in_files = tuple(BINDING_KINDS)

    subject: str

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        for binding in cluster.of(*BINDING_KINDS):
            if self.subject in (binding.subjects if self.watched else _strangers(cluster, binding, ())):
                yield binding.named, f"binds {' '.join(binding.role[1:])} to {self.subject}"


def _bound_accounts(cluster: ClusterView) -> dict[str, list[Binding]]:
    """By NAMESPACE/NAME."""
    bound: dict[str, list[Binding]] = {}
    for binding in cluster.of(*BINDING_KINDS):
        for subject, start in product(binding.subjects, ("ServiceAccount ", "User system:serviceaccount:")):
            if subject.startswith(start):
                bound.setdefault(subject.removeprefix(start).replace(":", "/"), []).append(binding)
    return bound


def _bound_groups(cluster: ClusterView) -> dict[str, list[Binding]]:
    """Less what Kubernetes itself gives every account, which is to read public keys from URLs and trust bundles."""
    public = {
        role.named.key
        for role in cluster.of("ClusterRole")
        if all(set(rule.resources) <= {"clustertrustbundles"} for rule in role.rules)
    }
    bound: dict[str, list[Binding]] = {}
    for binding in cluster.of(*BINDING_KINDS):
        for subject in binding.subjects:
            if subject.startswith(_ALL_ACCOUNTS) and binding.role not in public:
                bound.setdefault(subject, []).append(binding)
    return bound


class DefaultAccounts(ClusterCriterion):
    kinds = (*BINDING_KINDS, "ClusterRole", "ServiceAccount")
    can_fail_in_files = True

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        bound = _bound_accounts(cluster) | _bound_groups(cluster)
        accounts = [each for each in cluster.of("ServiceAccount") if each.named.name == "default"]
        if not cluster.live:
            # Every namespace has one, though no file defines it. It stands at the line that gives it a role.
            defined = {each.named.namespace for each in accounts}
            accounts += [
                Plain(replace(bindings[0].named, kind="ServiceAccount", name="default", namespace=namespace), False)
                for name, bindings in bound.items()
                if name.endswith("/default") and (namespace := name.removesuffix("/default")) not in defined
            ]
        for account in accounts:
            if account.value is not False:
                yield account.named, "automountServiceAccountToken is not false"
            known_as = (
                f"{account.named.namespace}/default",
                f"{_ALL_ACCOUNTS}:{account.named.namespace}",
                _ALL_ACCOUNTS,
            )
            for binding in (each for name in known_as for each in bound.get(name, ())):
                fault = f"has {' '.join(binding.role[1:])} in {binding.named.namespace or 'every namespace'}"
                yield account.named, Summarised("a role is bound to it", (fault,))


class NeedlessTokens(ClusterCriterion):
    """A token is taken as needed if its account is the workload's own, and has a role."""

    kinds = (*RUNNER_KINDS, *BINDING_KINDS, "ServiceAccount")
    subjects_in_files = tuple(RUNNER_KINDS)
    harmless_unseen = tuple(BINDING_KINDS)

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        bound = _bound_accounts(cluster)
        # By account, then by the chart or overlay that defines it: whether it withholds its token.
        accounts: dict[str, dict[str, bool]] = defaultdict(dict)
        for each in cluster.of("ServiceAccount"):
            own, group = accounts[f"{each.named.namespace}/{each.named.name}"], source_group(each.named)
            own[group] = own.get(group, True) and each.value is False
        rivals = defaultdict(set)
        for workload in filter(source_group, cluster.workloads()):
            rivals[workload.key].add(source_group(workload))
        for workload, pods in cluster.workloads().items():
            for name, mounted in dict.fromkeys(pod.token for pod in pods):
                account = f"{workload.namespace}/{name}"
                defined = accounts.get(account, {})
                withheld = bool(defined) and all(
                    defined[group] for group in groups_meant(source_group(workload), defined)
                )
                if withheld if mounted is None else not mounted:
                    continue
                # Another overlay of this workload is applied in its place, so its bindings give this one nothing.
                others = rivals.get(workload.key, set()) - {source_group(workload)}
                if mounted is None and cluster.sight.lacking(["ServiceAccount"]):
                    yield workload, None
                elif name == "default":
                    yield workload, "mounts the token of the default service account"
                elif all(source_group(each.named) in others for each in bound.get(account, ())):
                    can_tell = (cluster.live or bool(defined)) and not cluster.sight.lacking(BINDING_KINDS)
                    yield workload, f"mounts the token of {name}, which has no role" if can_tell else None


FUNCTIONS = (Holders, Wildcards, BoundTo, DefaultAccounts, NeedlessTokens)
