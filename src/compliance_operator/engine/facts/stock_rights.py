"""The roles and bindings that Kubernetes and kubeadm make by themselves."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from compliance_operator.core.knowledge.tables import knowledge_table
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.engine.facts.rights import rule_for
from compliance_operator.engine.facts.roles import Binding, Role
from compliance_operator.engine.facts.versions import Minor, minor_in

_TABLE = "builtin/default-rights.toml"


def stock(section: str, named: NamedObject) -> Any:
    return knowledge_table(_TABLE)[section].get(str(named), {})


def system_subjects() -> set[str]:
    table = knowledge_table(_TABLE)
    return {*table["controllers"], *(each for binding in table["bindings"].values() for each in binding["subjects"])}


def shipped_roles() -> Iterator[Role]:
    """With only the rules that bear on some right. They stand as if in a loose file, so that no overlay hides them."""
    rule = cache(rule_for)
    for name, facts in knowledge_table("builtin/default-roles.toml").items():
        labels, gathered = (dict(each.split("=") for each in facts.get(key, ())) for key in ("labels", "gathers"))
        selectors = [{"matchLabels": {key: value}} for key, value in gathered.items()]
        yield Role(_named(name), tuple(map(rule, facts.get("rights", ()))), labels, selectors)


def shipped_bindings() -> Iterator[Binding]:
    """Those that give a right, or are to everyone."""
    for name, facts in knowledge_table(_TABLE)["bindings"].items():
        named, (kind, role) = _named(name), facts["role"].split()
        yield Binding(named, (named.namespace if kind == "Role" else "", kind, role), tuple(facts["subjects"]))


def _named(text: str) -> ManifestObject:
    kind, place = text.split()
    namespace, _, name = place.rpartition("/")
    return ManifestObject(kind, name, namespace)


def doubt_about(server_version: str) -> str:
    """Empty if the table covers that version."""
    first, last = map(Minor.of, knowledge_table(_TABLE)["covers"])
    if (minor := minor_in(server_version)) and first <= minor <= last:
        return ""
    return (
        f"The table of the roles that Kubernetes makes covers {first} to {last}, and this is {minor or 'unknown'}. "
        "Check who made each role before you change it."
    )
