"""Which namespaces a network policy isolates: Kubernetes' own, Cilium's or Calico's.

A namespaced one counts for its namespace if it blocks anything. A cluster-wide one counts for a namespace only if it
selects every pod there, whatever that pod's labels: one for `k8s-app: kube-dns` must not pass the whole cluster.
Nor must one that blocks a single address, or only logs, and lets all else through.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from compliance_operator.engine.facts import calico_selectors
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.facts.roles import selects

# Given a namespace's name and labels.
Coverage = Callable[[str, Mapping[str, str]], bool]

_CILIUM_NAME = "io.kubernetes.pod.namespace"
_CILIUM_LABEL = "io.cilium.k8s.namespace.labels."


class Ways(NamedTuple):
    """Of a NetworkPolicy. Each is "ingress" or "egress"."""

    limited: frozenset[str]  # for some pod
    opened: frozenset[str]  # to everything, for every pod, which undoes the namespace's other policies


def ways_of(item: Json) -> Ways:
    spec = item.get("spec") or {}
    ways = frozenset(map(str.lower, spec.get("policyTypes") or ["Ingress", *["Egress"] * bool(spec.get("egress"))]))
    opened = frozenset(way for way in ways if any(_allows_all(rule or {}, way) for rule in spec.get(way) or ()))
    return Ways(ways - opened, opened if _selects_all(spec.get("podSelector")) else frozenset())


def block_something(policies: Sequence[Ways]) -> bool:
    """Those of one namespace."""
    opened = {way for each in policies for way in each.opened}
    return any(each.limited - opened for each in policies)


def _allows_all(rule: Json, way: str) -> bool:
    def is_anyone(peer: Json) -> bool:
        if block := peer.get("ipBlock"):
            return block["cidr"].endswith("/0") and not block.get("except")
        is_any_pod = _selects_all(peer.get("namespaceSelector")) and _selects_all(peer.get("podSelector"))
        return way == "ingress" and peer.get("namespaceSelector") is not None and is_any_pod

    peers = rule.get("from" if way == "ingress" else "to")
    return not rule.get("ports") and (not peers or any(map(is_anyone, peers)))


def _selects_all(selector: Json | None) -> bool:
    return not any((selector or {}).values())


def coverage_of(kind: str, item: Json) -> Coverage | None:
    """None if it isolates no pod."""
    if kind.startswith("Cilium"):
        rules = [rule for rule in (item.get("spec"), *(item.get("specs") or ())) if rule and _isolates(rule)]
        enough = ("ingressDeny", "egressDeny") if kind == "CiliumNetworkPolicy" else ()
        rules = [rule for rule in rules if any(map(rule.get, enough)) or _cilium_denies_the_rest(rule)]
        return (
            partial(_cilium_covers, [_without_sources(rule["endpointSelector"]) for rule in rules]) if rules else None
        )
    spec = item.get("spec") or {}
    if spec.get("doNotTrack") or spec.get("preDNAT"):  # only for the nodes' own interfaces
        return None
    actions = (each["action"] for way in ("ingress", "egress") for each in spec.get(way) or ())
    if not _calico_denies_the_rest(spec) and (kind.startswith("Global") or "Deny" not in actions):
        return None
    keys = ("namespaceSelector", "selector", "serviceAccountSelector")
    namespaces, pods, accounts = (calico_selectors.parse(spec.get(key) or "") for key in keys)
    return partial(_calico_covers, namespaces, pods, accounts)


def _isolates(rule: Json) -> bool:
    denies_the_rest = rule.get("enableDefaultDeny") or {}
    return rule.get("endpointSelector") is not None and any(
        rule.get(f"{way}Deny") or (rule.get(way) and denies_the_rest.get(way) is not False)
        for way in ("ingress", "egress")
    )


def _cilium_denies_the_rest(rule: Json) -> bool:
    def is_about_all(key: str, entities: str) -> bool:
        return any(each.keys() == {entities} and "all" in each[entities] for each in rule.get(key) or ())

    def denies(way: str, entities: str) -> bool:
        by_default = (rule.get(way) or rule.get(f"{way}Deny")) and (rule.get("enableDefaultDeny") or {}).get(way, True)
        return is_about_all(f"{way}Deny", entities) or bool(by_default and not is_about_all(way, entities))

    return denies("ingress", "fromEntities") or denies("egress", "toEntities")


def _calico_denies_the_rest(spec: Json) -> bool:
    """The first rule with no condition decides what becomes of the rest. With none, it is denied."""

    def denies(way: str) -> bool:
        rules = (each for each in spec.get(way) or () if each["action"] != "Log")
        for_all = (each for each in rules if not any(each[key] for key in each.keys() - {"action", "metadata"}))
        return next((each["action"] == "Deny" for each in for_all), True)

    ways = spec.get("types") or [way for way in ("ingress", "egress") if spec.get(way)] or ["ingress"]
    return any(denies(way.lower()) for way in ways)


def _without_sources(selector: Json) -> Json:
    wanted = (selector.get("matchLabels") or {}).items()
    terms = [{"key": key, "operator": "In", "values": [value]} for key, value in wanted]
    terms += selector.get("matchExpressions") or ()
    return {"matchExpressions": [term | {"key": re.sub(r"^(k8s|any):", "", term["key"])} for term in terms]}


def _cilium_covers(selectors: list[Json], name: str, labels: Mapping[str, str]) -> bool:
    shared = {_CILIUM_NAME: name} | {_CILIUM_LABEL + key: value for key, value in labels.items()}
    return any(
        all(term["key"].startswith((_CILIUM_NAME, _CILIUM_LABEL)) for term in selector["matchExpressions"])
        and selects(selector, shared)
        for selector in selectors
    )


def _calico_covers(
    namespaces: calico_selectors.Selector,
    pods: calico_selectors.Selector,
    accounts: calico_selectors.Selector,
    name: str,
    labels: Mapping[str, str],
) -> bool:
    shared = {"projectcalico.org/namespace": name, "projectcalico.org/orchestrator": "k8s"}
    return bool(
        namespaces({**labels, "projectcalico.org/name": name}, True) and pods(shared, False) and accounts({}, False)
    )
