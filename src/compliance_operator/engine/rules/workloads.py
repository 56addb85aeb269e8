"""The rules about workloads and namespaces."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from compliance_operator.core.results.kinds import ADD_ON_POLICY_KINDS, RUNNER_KINDS
from compliance_operator.core.text.words import counted, some_names
from compliance_operator.engine.facts.gaps import Absent
from compliance_operator.engine.facts.inventory import ClusterView
from compliance_operator.engine.facts.network_policies import block_something
from compliance_operator.engine.rules.criteria import ClusterCriterion, Offence


class WithoutNetworkPolicy(ClusterCriterion):
    kinds = ("Namespace", "NetworkPolicy", *ADD_ON_POLICY_KINDS)
    harmless_unseen = kinds
    can_fail_in_files = True

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        own = defaultdict(list)
        for policy in cluster.of("NetworkPolicy"):
            own[policy.named.namespace].append(policy.value)
        if not (bare := [each for each in cluster.of("Namespace") if not block_something(own[each.named.name])]):
            return
        others = [policy for policy in cluster.of(*ADD_ON_POLICY_KINDS) if policy.value]
        covered = {policy.named.namespace for policy in others}
        wide = [policy.value for policy in others if not policy.named.namespace]
        for each in bare:
            if each.named.name not in covered and not any(covers(each.named.name, each.labels) for covers in wide):
                fault = "its NetworkPolicies block nothing" if own[each.named.name] else "has no NetworkPolicy"
                yield each.named, None if cluster.sight.lacking(self.kinds) else fault


class NamespaceSizes(ClusterCriterion):
    kinds = (*RUNNER_KINDS, "Namespace")

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        counts = Counter(workload.namespace for workload in cluster.workloads())
        return ((each.named, counted(counts[each.named.name], "workload")) for each in cluster.of("Namespace"))


def _image_parts(image: str) -> tuple[str, str, str]:
    """Its registry, repository and version."""
    name, _, digest = image.partition("@")
    tag = re.search(r":([^/:]*)$", name)
    first, slash, rest = (name[: tag.start()] if tag else name).partition("/")
    if not slash or not re.search(r"[.:]|^localhost$", first):
        first, rest = "docker.io", f"{first}{slash}{rest}"
    return first, rest.removeprefix("library/"), tag[1] if tag else digest or "latest"


class SeveralVersions(ClusterCriterion):
    kinds = RUNNER_KINDS

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        used = {
            workload: sorted({_image_parts(image) for pod in pods for image in pod.images})
            for workload, pods in cluster.workloads().items()
        }
        versions = defaultdict(set)
        for registry, repository, version in (image for images in used.values() for image in images):
            versions[registry, repository].add(version)
        for workload, images in used.items():
            for registry, repository, version in images:
                if len(versions[registry, repository]) > 1:
                    yield workload, f"runs {registry}/{repository} at {version}, and other versions are in use"


class Registries(ClusterCriterion):
    kinds = (*RUNNER_KINDS, "Namespace")

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        by_namespace: dict[str, set[str]] = defaultdict(set)
        for workload, pods in cluster.workloads().items():
            by_namespace[workload.namespace].update(_image_parts(image)[0] for pod in pods for image in pod.images)
        for namespace in cluster.of("Namespace"):
            if found := by_namespace[namespace.named.name]:
                yield namespace.named, f"pulls from {some_names(sorted(found), 10)}"


class NetworkAgents(ClusterCriterion):
    """A network plugin is nearly always a DaemonSet on the node's network."""

    kinds = RUNNER_KINDS

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        for workload, pods in cluster.workloads().items():
            if workload.kind == "DaemonSet" and pods[0].on_host_network:
                yield workload, f"runs {some_names([_image_parts(image)[1] for image in pods[0].images])}"


class ServerVersion(ClusterCriterion):
    """For a manual rule that is about no object."""

    kinds = ()

    gone_since: int | None = None  # the minor version that removed what the rule is about

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        minor = re.match(r"v1\.(\d+)", cluster.server_version)
        if minor and self.gone_since and int(minor[1]) >= self.gone_since:
            raise Absent(f"Kubernetes 1.{self.gone_since} removed it.")
        return iter(())

    def without_offences(self, cluster: ClusterView) -> str:
        return f"The API server is {cluster.server_version}."


FUNCTIONS = (
    WithoutNetworkPolicy,
    NamespaceSizes,
    SeveralVersions,
    Registries,
    NetworkAgents,
    ServerVersion,
)
