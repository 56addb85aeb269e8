"""The roles and bindings that new API servers make, and those that the source lists, with kubeadm's."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from compliance_operator.core.results.kinds import BINDING_KINDS, ROLE_KINDS
from compliance_operator.engine.facts.holdings import EVERYONE
from compliance_operator.engine.facts.inventory import Inventory
from compliance_operator.engine.facts.rights import REQUESTS, requests_allowed_by
from hack.defaults.releases import RELEASES, minors, programs, source
from tests.cluster.control_plane import ControlPlane

HEADING = """\
# What Kubernetes and kubeadm grant by themselves, in any version that this covers. Anything more is a finding.
# An upgrade leaves the old version's rights in place, so the versions are not kept apart.
# Written by `./dev generate-defaults`, from the releases in hack/defaults/releases.toml.
"""
ROLES_HEADING = """\
# The roles that Kubernetes ships, for a manifest that binds one. Each has, of the rights that some rule asks about,
# those that it states in any version that default-rights.toml covers. Aggregation is worked out when they are used.
# Written by `./dev generate-defaults`, from the releases in hack/defaults/releases.toml.
"""
# Some controllers get a role only while their gate is on.
_EVERY_GATE = ["--feature-gates=AllAlpha=true,AllBeta=true", "--runtime-config=api/all=true"]
_LISTS = "kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy/testdata"


def clusters() -> Iterator[list[Any]]:
    for release in RELEASES["kubernetes"]["programs"]:
        with (
            tempfile.TemporaryDirectory() as folder,
            ControlPlane(folder, programs=programs("kubernetes", release), api_server_flags=_EVERY_GATE) as plane,
        ):
            yield json.loads(plane.kubectl("get", ",".join([*ROLE_KINDS, *BINDING_KINDS]), "-A", "-o", "json"))["items"]
    for release in RELEASES["kubernetes"]["source"]:
        files = sorted(source(_LISTS, release).glob("*.yaml"))
        yield [item for file in files for item in yaml.load(file.read_text(), yaml.CSafeLoader)["items"]]


def _kubeadm_bindings() -> Iterator[Any]:
    for binding, facts in RELEASES["kubeadm"].items():
        (kind, place), role, subject = binding.split(), facts["role"].split(), facts["subject"].split()
        namespace, _, name = place.rpartition("/")
        if f'"{name}"' not in source(facts["file"], RELEASES["kubernetes"]["source"][-1]).read_text():
            raise SystemExit(f"{facts['file']} no longer names {name}")
        yield {
            "kind": kind,
            "metadata": {"name": name, "namespace": namespace},
            "roleRef": {"kind": role[0], "name": role[1]},
            "subjects": [{"kind": subject[0], "name": subject[1]}],
        }


def table(new_clusters: Sequence[list[Any]]) -> str:
    roles, controllers = {}, set()
    subjects, rights, wildcards = (defaultdict[str, set[str]](set) for _ in range(3))
    for items in new_clusters:
        inventory = Inventory(live=True)
        for item in (*items, *_kubeadm_bindings()):
            inventory.add(item["kind"], item)
        for role in inventory.of(*ROLE_KINDS):
            wildcards[str(role.named)].update(str(part) for rule in role.rules for part in rule.wildcards())
        for binding in inventory.of(*BINDING_KINDS):
            name = str(binding.named)
            found = {each for concern in REQUESTS for each in inventory.holdings.rights(binding, concern) or ()}
            if binding.role[2].startswith(("system:controller:", "system:kube-scheduler")):
                controllers.update(binding.subjects)
            if found or EVERYONE & set(binding.subjects):
                roles[name] = " ".join(binding.role[1:])
                subjects[name].update(binding.subjects)
                rights[name] |= set() if binding.role[2] == "cluster-admin" else found
    lines = [HEADING, f"covers = {json.dumps([minors('kubernetes')[0], minors('kubernetes')[-1]])}"]
    lines += ["controllers = [", *(f"  {json.dumps(each)}," for each in sorted(controllers)), "]", "", "[wildcards]"]
    lines += [f"{json.dumps(name)} = {json.dumps(sorted(rules))}" for name, rules in sorted(wildcards.items()) if rules]
    for name in sorted(roles):
        lines += ["", f"[bindings.{json.dumps(name)}]", f"role = {json.dumps(roles[name])}"]
        lines += [f"subjects = {json.dumps(sorted(subjects[name]))}", f"rights = {json.dumps(sorted(rights[name]))}"]
    return "\n".join(lines) + "\n"


def roles_table(new_clusters: Sequence[list[Any]]) -> str:
    rights, labels, gathers = (defaultdict[str, set[str]](set) for _ in range(3))
    for items in new_clusters:
        inventory = Inventory(live=True)
        for item in items:
            inventory.add(item["kind"], item)
        for role in inventory.of(*ROLE_KINDS):
            name = str(role.named)
            rights[name].update(str(request) for rule in role.rules for request in requests_allowed_by(rule))
            labels[name].update(f"{key}={value}" for key, value in role.labels.items())
            for selector in role.selectors:
                ((key, value),) = selector["matchLabels"].items()
                gathers[name].add(f"{key}={value}")
    lines = [ROLES_HEADING]
    for name in sorted(rights):
        facts = {"labels": labels[name], "gathers": gathers[name], "rights": rights[name]}
        lines += [f"[{json.dumps(name)}]", *(f"{key} = {json.dumps(sorted(own))}" for key, own in facts.items() if own)]
    return "\n".join(lines) + "\n"
