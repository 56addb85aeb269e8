"""What each binding gives. A right to one name is a narrowing, unless that name is worth as much as the whole right."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

from compliance_operator.core.results.objects import ManifestObject, ObjectKey
from compliance_operator.engine.facts.rights import (
    ALL_POWERS,
    APPLIED,
    IDENTITIES,
    PolicyRule,
    Request,
    among,
    requests_allowed_by,
)
from compliance_operator.engine.facts.roles import Aggregation, Binding, Role
from compliance_operator.engine.facts.source_groups import groups_meant, source_group

CLUSTER_ADMIN = ("", "ClusterRole", "cluster-admin")
EVERYONE = frozenset({"Group system:authenticated", "Group system:unauthenticated", "User system:anonymous"})
_STOCK_ADMINS = ("cluster-admin", "admin", "edit")
_ACCOUNT, _ACCOUNT_AS_USER, _ACCOUNTS = "ServiceAccount ", "User system:serviceaccount:", "Group system:serviceaccounts"


class Holdings:
    def __init__(
        self, roles: Sequence[Role], bindings: Sequence[Binding], aggregation: Aggregation, system: Collection[str]
    ) -> None:
        """`system` has the subjects that Kubernetes' own parts run as, which count as powerful whatever is listed."""
        self._bindings, self._aggregation, self._system = bindings, aggregation, system
        allowed_by = cache(requests_allowed_by)

        def stated(role: Role) -> Iterator[Request]:
            return (request for rule in role.rules for request in allowed_by(rule))

        # Files can define a role more than once. It then allows what any definition does.
        self._allowed: dict[ObjectKey, frozenset[Request]] = {}
        self._by_group: dict[ObjectKey, dict[str, frozenset[Request]]] = defaultdict(dict)
        in_namespaces = ((role, frozenset(stated(role))) for role in roles if role.named.kind == "Role")
        for role, allowed in chain(in_namespaces, (each[:2] for each in aggregation.gathered(stated))):
            key = role.named.key
            self._allowed[key] = self._allowed[key] | allowed if key in self._allowed else allowed
            if isinstance(role.named, ManifestObject):
                own = self._by_group[key]
                own[role.named.group] = allowed.union(own.get(role.named.group, ()))
        self._allowed.setdefault(CLUSTER_ADMIN, allowed_by(PolicyRule(("*",), ("*",), ("*",))))
        self._aggregating = {role.named.key for role in roles if role.selectors}
        self._among = cache(among)

    def rights(self, binding: Binding, concern: str) -> list[str] | None:
        """None if its role is not there."""
        if binding.role not in self._allowed:
            return None
        found = self._among(self._given_by(binding), concern, bool(binding.named.namespace))
        return [str(request) for request in found if self._counts(request, binding)]

    def missing_roles(self, binding: Binding) -> list[str]:
        """Its own, or those that it lets someone bind or rewrite, if they are nowhere."""
        if not binding.subjects:
            return []
        if binding.role not in self._allowed:
            return [" ".join(binding.role[1:])]
        return sorted(
            {
                f"{'Role' if each.resource == 'roles' else 'ClusterRole'} {each.name}"
                for each in self._among(self._given_by(binding), "escalation", bool(binding.named.namespace))
                if each.name and each.verb in ("bind", "escalate")
                if not self._roles_meant(each, binding.named.namespace)
            }
        )

    def _given_by(self, binding: Binding) -> frozenset[Request]:
        by_group = self._by_group.get(binding.role, {})
        if len(meant := groups_meant(source_group(binding.named), by_group)) == len(by_group):
            return self._allowed[binding.role]
        return frozenset(each for group in meant for each in by_group[group])

    def _counts(self, request: Request, binding: Binding) -> bool:
        if request.mode and request.mode not in self._modes_of(binding):
            return False
        if not request.name:
            return True
        if patch := APPLIED.get(request.whole):
            return not self._allowed[binding.role].isdisjoint((patch, patch._replace(name=request.name)))
        match request.verb, request.resource:
            case "bind", _:
                return self._is_powerful_role(request, binding.named.namespace)
            case "escalate", _:
                return self._can_take_effect(request, binding)
            case _, "serviceaccounts" | "serviceaccounts/token":
                return self._is_powerful_account(request.name, binding)
            case verb, "groups" if request.name == "*":  # the API server asks that, to take any four groups at once
                return verb != "impersonate"
            case _, "users" if request.name.startswith("system:node:"):
                return True
            case _, "users" | "groups":
                return f"{request.resource[:-1].title()} {request.name}" in self._powerful
        return True  # any one webhook sees Secrets, and any one node runs pods

    def _held(self, binding: Binding) -> Iterator[Request]:
        within = binding.named.namespace
        return (each for each in self._allowed.get(binding.role, ()) if each.namespaced or not within)

    def _is_powerful_role(self, request: Request, namespace: str) -> bool:
        if request.resource == "clusterroles" and request.name in _STOCK_ADMINS:
            return True
        return any(
            each.namespaced or not (namespace or role[0])
            for role in self._roles_meant(request, namespace)
            for each in self._allowed[role]
            if _is_power(each)
        )

    def _can_take_effect(self, request: Request, binding: Binding) -> bool:
        """Whether anyone would have what is written into that role. We cannot see who is in a group."""
        return (
            any(role in self._roles_in_use for role in self._roles_meant(request, binding.named.namespace))
            or request._replace(verb="bind", namespaced=True) in self._allowed[binding.role]
            # A label is enough to have a ClusterRole gathered into one that the holder has.
            or (
                request.resource == "clusterroles" and not self._with_aggregated.isdisjoint(_as_known(binding.subjects))
            )
        )

    def _roles_meant(self, request: Request, namespace: str) -> Sequence[ObjectKey]:
        if request.resource == "roles" and not namespace:
            return self._roles_by_name.get(request.name, ())
        key = (namespace, "Role", request.name) if request.resource == "roles" else ("", "ClusterRole", request.name)
        return [key] if key in self._allowed else []

    def _is_powerful_account(self, name: str, binding: Binding) -> bool:
        namespace, holders = binding.named.namespace, set(map(_normal, binding.subjects))
        if _ACCOUNTS in self._powerful:
            return True
        places = self._powerful_accounts.get(name, set()) | self._powerful_accounts.get("", set())
        # An account that may only be itself gains nothing.
        return any(holders - {f"{_ACCOUNT}{place}/{name}"} for place in places if namespace in ("", place))

    def _modes_of(self, binding: Binding) -> set[str]:
        subjects = (*_as_known(binding.subjects), *EVERYONE)
        return {mode for subject in subjects for mode in self._modes.get(subject, ())}

    @cached_property
    def _modes(self) -> dict[str, set[str]]:
        """By subject, the modes of constrained impersonation in which it may be someone who matters."""
        found = defaultdict(set)
        for binding in self._bindings:
            for request in self._held(binding):
                if request.whole in IDENTITIES and self._counts(request, binding):
                    for subject in binding.subjects:
                        found[_normal(subject)].add(request.verb.removeprefix("impersonate:"))
        return found

    @cached_property
    def _powerful(self) -> set[str]:
        """Those whose rights are worth taking. What everyone has, the taker has already."""
        bindings = (
            each
            for each in self._bindings
            if each.role[2].startswith("system:controller:")
            or (each.role[1] == "ClusterRole" and each.role[2] in _STOCK_ADMINS)
            or any(map(_is_power, self._held(each)))
        )
        subjects = {_normal(subject) for binding in bindings for subject in binding.subjects}
        return {*subjects, *self._system, "Group system:nodes"} - EVERYONE

    @cached_property
    def _powerful_accounts(self) -> dict[str, set[str]]:
        """The namespaces, by account's name. Under the empty name are those in which every account is."""
        found = defaultdict(set)
        for subject in self._powerful:
            if subject.startswith(_ACCOUNT):
                namespace, _, name = subject.removeprefix(_ACCOUNT).partition("/")
                found[name].add(namespace)
            elif subject.startswith(f"{_ACCOUNTS}:"):
                found[""].add(subject.removeprefix(f"{_ACCOUNTS}:"))
        return found

    @cached_property
    def _roles_in_use(self) -> set[ObjectKey]:
        bound = {binding.role for binding in self._bindings if binding.subjects}
        return bound | self._aggregation.feeding(lambda role: role.named.key in bound)

    @cached_property
    def _with_aggregated(self) -> set[str]:
        return {_normal(who) for each in self._bindings if each.role in self._aggregating for who in each.subjects}

    @cached_property
    def _roles_by_name(self) -> dict[str, list[ObjectKey]]:
        found = defaultdict(list)
        for key in self._allowed:
            if key[1] == "Role":
                found[key[2]].append(key)
        return found


def _is_power(request: Request) -> bool:
    return request.whole in ALL_POWERS and not request.mode


def _normal(subject: str) -> str:
    if subject.startswith(_ACCOUNT_AS_USER):
        return _ACCOUNT + subject.removeprefix(_ACCOUNT_AS_USER).replace(":", "/", 1)
    return subject


def _as_known(subjects: Iterable[str]) -> Iterator[str]:
    """Each, and the groups that it is sure to be in."""
    for subject in map(_normal, subjects):
        yield subject
        if subject.startswith(_ACCOUNT):
            yield from (_ACCOUNTS, f"{_ACCOUNTS}:{subject.removeprefix(_ACCOUNT).partition('/')[0]}")
