"""What roles allow, worked out as the RBAC authorizer does."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

_RBAC = "rbac.authorization.k8s.io"
_AUTHENTICATION = "authentication.k8s.io"
_ON = "impersonate-on:"
_MODES = ("user-info", "serviceaccount", "arbitrary-node", "associated-node")
_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_SENT = ("get", "list", "watch", *_WRITES)  # the verbs that a request can have


class PolicyRule(NamedTuple):
    verbs: tuple[str, ...]
    groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()

    def __str__(self) -> str:
        groups = ", ".join(group or '""' for group in self.groups)
        target = f"{', '.join(self.resources)} in {groups}" if self.resources else ", ".join(self.urls)
        return f"{', '.join(self.verbs)} on {target}"

    @property
    def has_wildcard(self) -> bool:
        return "*" in (*self.verbs, *self.groups, *self.urls) or any(each[:1] == "*" for each in self.resources)

    def wildcards(self) -> Iterator["PolicyRule"]:
        """One verb on one thing each. An upgrade adds what a role lacks in such pieces."""
        for verb in self.verbs:
            parts = [PolicyRule((verb,), (group,), (each,)) for group in self.groups for each in self.resources]
            parts += [PolicyRule((verb,), urls=(url,)) for url in self.urls]
            yield from (part for part in parts if part.has_wildcard)


class Request(NamedTuple):
    verb: str
    group: str
    resource: str  # such as pods, or nodes/proxy
    namespaced: bool
    name: str = ""
    mode: str = ""  # of constrained impersonation, if it is allowed only as someone else

    def __str__(self) -> str:
        verb = f"{_ON}{self.mode}:{self.verb}" if self.mode else self.verb
        return f"{verb} {self.resource} {self.name}".strip()

    @property
    def whole(self) -> "Request":
        return self._replace(name="", mode="")


def _each(verbs: Iterable[str], group: str, *resources: str, namespaced: bool = False) -> list[Request]:
    return [Request(verb, group, resource, namespaced) for resource in resources for verb in verbs]


# Constrained impersonation takes two rights: one of these, to be someone, and `impersonate-on:MODE:VERB`, to act.
_ANYONE = [
    *_each(["impersonate:serviceaccount"], _AUTHENTICATION, "serviceaccounts", namespaced=True),
    *_each(["impersonate:user-info"], _AUTHENTICATION, "users", "groups"),
    *_each(["impersonate:arbitrary-node"], _AUTHENTICATION, "nodes"),
]
IDENTITIES = frozenset({*_ANYONE, *_each(["impersonate:associated-node"], _AUTHENTICATION, "nodes")})

REQUESTS: Mapping[str, Sequence[Request]] = {
    "everything": [Request("*", "*", "*", namespaced=True)],
    "secrets": _each(("get", "list", "watch"), "", "secrets", namespaced=True),
    "pods": _each(["create"], "", "pods", namespaced=True),
    "escalation": [
        *_each(["bind"], _RBAC, "roles", "clusterroles", namespaced=True),
        *_each(["escalate"], _RBAC, "roles", namespaced=True),
        *_each(["escalate"], _RBAC, "clusterroles"),
        *_each(["impersonate"], "", "serviceaccounts", namespaced=True),
        *_each(["impersonate"], "", "users", "groups"),
        *_ANYONE,
    ],
    "volumes": _each(["create"], "", "persistentvolumes"),
    "node-proxy": _each(("get", "create", "update", "patch", "delete"), "", "nodes/proxy"),
    "approval": _each(("update", "patch"), "certificates.k8s.io", "certificatesigningrequests/approval"),
    "webhooks": _each(
        _WRITES, "admissionregistration.k8s.io", "validatingwebhookconfigurations", "mutatingwebhookconfigurations"
    ),
    "tokens": _each(["create"], "", "serviceaccounts/token", namespaced=True),
}
_PUTS = ("create", "update", "patch")
# What makes an identity or a role worth taking: the above, and running one's own code through a controller.
ALL_POWERS = frozenset(
    {
        *(request for requests in REQUESTS.values() for request in requests),
        *_each(_PUTS, "apps", "deployments", "replicasets", "statefulsets", "daemonsets", namespaced=True),
        *_each(_PUTS, "batch", "jobs", "cronjobs", namespaced=True),
        *_each(_PUTS, "", "replicationcontrollers", "pods/exec", "pods/ephemeralcontainers", namespaced=True),
    }
)
# A server-side apply is a patch, and is the one way to create these for which the right is asked by name.
APPLIED = {each: each._replace(verb="patch") for concern in ("pods", "volumes") for each in REQUESTS[concern]}
_ASKED = ALL_POWERS | IDENTITIES | {*APPLIED.values()}
# Those that one name may leave as strong as they were.
_ASKED_BY_NAME = frozenset(
    {
        *(request for concern in ("escalation", "node-proxy", "tokens") for request in REQUESTS[concern]),
        *(request for request in REQUESTS["webhooks"] if request.verb in ("update", "patch", "delete")),
        *IDENTITIES,
        *APPLIED,
        *APPLIED.values(),
    }
)


def requests_allowed_by(rule: PolicyRule) -> frozenset[Request]:
    """Of those that any concern asks about."""
    found = set()
    for request in _ASKED:
        if _is_about(rule, request):
            modes = [mode for mode in _MODES if request.verb in _SENT and f"{_ON}{mode}:{request.verb}" in rule.verbs]
            modes += [""] if "*" in rule.verbs or request.verb in rule.verbs else []
            names = [name for name in rule.names or [""] if not name or request in _ASKED_BY_NAME]
            found |= {request._replace(name=name, mode=mode) for mode in modes for name in names}
    return frozenset(found)


def rule_for(right: str) -> PolicyRule:
    """The narrowest that allows a request, which is given as its text."""
    verb, resource, *name = right.split(" ", 2)
    request = next(each for each in _ASKED if (each.verb, each.resource) == (verb, resource))
    return PolicyRule((verb,), (request.group,), (resource,), tuple(name))


def _is_about(rule: PolicyRule, request: Request) -> bool:
    if "*" not in rule.groups and request.group not in rule.groups:
        return False
    subresource = request.resource.partition("/")[2]
    return any(
        each in ("*", request.resource) or (subresource and each == f"*/{subresource}") for each in rule.resources
    )


def among(allowed: Collection[Request], concern: str, in_one_namespace: bool) -> list[Request]:
    """Those of the concern, in its order, less what a wider one includes. A RoleBinding gives only namespaced ones."""
    order = REQUESTS[concern]
    found = (each for each in allowed if each.whole in order and (each.namespaced or not in_one_namespace))
    needed = (each for each in found if not any(wider in allowed for wider in _wider(each)))
    return sorted(needed, key=lambda each: (order.index(each.whole), each))


def _wider(request: Request) -> Iterator[Request]:
    if request != request.whole:
        yield request.whole
    if request.whole in IDENTITIES:
        resource = "users" if request.resource == "nodes" else request.resource
        yield Request("impersonate", "", resource, request.namespaced)
