"""Compare what `check manifests .` names in each folder with what `check cluster` names on a real API server.

Each chart and overlay is rendered by plain helm or kubectl, parsed by kubectl, created, checked and deleted in turn.
Only the kinds that the rules read are created, so no webhook or API service of a repository is ever called.
Those plain programs are not confined, so use this on repositories that you have looked at.
"""

import argparse
import asyncio
import json
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

from compliance_operator.core.results.kinds import KINDS
from compliance_operator.engine.collect.cluster import check_cluster
from compliance_operator.engine.collect.manifests.repository import Repository
from compliance_operator.engine.policies.traits import NEWEST_VERSION
from compliance_operator.runtime.client import connect
from compliance_operator.runtime.credentials import ambient
from compliance_operator.runtime.resources import Resource
from compliance_operator.runtime.transport import ApiError
from tests.cluster.control_plane import TOOLS, ControlPlane
from tests.cluster.operator import PROGRAM
from tests.fixtures.catalog import CATALOG
from tests.fixtures.objects import plain

BENCHMARK = "cis-1.12"
IN_NO_NAMESPACE = ("Namespace", "ClusterRole", "ClusterRoleBinding")


def output_of(*command, given=None):
    return subprocess.run(command, input=given, capture_output=True, text=True).stdout


def parsed_by_kubectl(text):
    printed = output_of(TOOLS / "kubectl", "patch", "--local", "-f-", "--type=merge", "-p{}", "-ojson", given=text)
    items = [json.loads(each) for each in re.split(r"(?m)(?<=^\})\n", printed) if each.strip()]
    return [placed(each) for each in items if KINDS.get(each["kind"], [None])[0] == each["apiVersion"]]


def placed(item):
    metadata = item.setdefault("metadata", {})
    metadata["namespace"] = "" if item["kind"] in IN_NO_NAMESPACE else metadata.get("namespace") or "default"
    return item


def key_of(item):
    return item["kind"], item["metadata"]["namespace"], item["metadata"].get("name")


def is_of_a_deployer(group):
    """Only Argo CD or Flux could render it for the comparison."""
    return "#" in group


def installations():
    """The objects of each chart and overlay. Loose files go together, as far as their names allow."""
    found = (each for each in Repository(["."]).manifests() if not is_of_a_deployer(each.group))
    sources = {(each.group, "" if each.group else each.file) for each in found}
    rounds = []
    for group, file in sorted(sources):
        if file:
            items = parsed_by_kubectl(Path(file).read_text())
            keys = set(map(key_of, items))
            if (free := next((each for each in rounds if keys.isdisjoint(map(key_of, each))), None)) is None:
                rounds.append(free := [])
            free += items
        elif Path(group, "Chart.yaml").exists():
            options = ["--include-crds", "--skip-schema-validation", f"--kube-version={NEWEST_VERSION}.0", "-ndefault"]
            yield group, parsed_by_kubectl(output_of(TOOLS / "helm", "template", f"./{group}", *options))
        else:
            options = ["--load-restrictor=LoadRestrictionsNone"]
            yield group, parsed_by_kubectl(output_of(TOOLS / "kubectl", "kustomize", f"./{group}", *options))
    yield from (("loose files", each) for each in rounds)


def resource_of(item):
    return Resource(*KINDS[item["kind"]], item["kind"], item["metadata"].get("namespace", ""))


async def create(api, item):
    """With no controller, a Namespace cannot be deleted, so it is given the labels of each installation."""
    name = item["metadata"].get("name")
    if item["kind"] == "Namespace":
        await api.create_if_absent(resource_of(item), item)
        labels = {"op": "add", "path": "/metadata/labels", "value": item["metadata"].get("labels") or {}}
        return await api.patch(resource_of(item), name, [labels])
    return await api.create(resource_of(item), item)


async def named_in_cluster(api, items, refused):
    homes = {item["metadata"]["namespace"] for item in items} - {""}
    pods = [item for item in items if item["kind"] == "Pod"]
    accounts = {(pod["spec"].get("serviceAccountName") or "default", pod["metadata"]["namespace"]) for pod in pods}
    given = set(map(key_of, items))
    needed = [placed(plain("v1", "Namespace", home)) for home in homes]
    needed += [plain("v1", "ServiceAccount", *each) for each in accounts]
    order = ["Namespace", "ServiceAccount"]
    made, own = [], set()
    for item in sorted(
        [*(each for each in needed if key_of(each) not in given), *items],
        key=lambda each: [*order, each["kind"]].index(each["kind"]),
    ):
        try:
            made.append(await create(api, item))
            own |= {key_of(placed(made[-1]))} if key_of(item) in given else set()
        except ApiError as error:
            refused[key_of(item)] = error.message
    evaluation = await check_cluster(api, CATALOG, BENCHMARK)
    for item in made:
        if item["kind"] != "Namespace":
            with suppress(ApiError):
                await api.delete(resource_of(item), item["metadata"]["name"], options={"gracePeriodSeconds": 0})
    named = {(check.id, each.kind, each.namespace, each.name) for check in evaluation.checks for each in check.objects}
    return {each for each in named if each[1:] in own}


async def compare(api):
    report = json.loads(output_of(PROGRAM, "check", "manifests", ".", f"--benchmark={BENCHMARK}", "--format=json"))
    named = [(finding["id"], each) for finding in report["findings"] for each in finding.get("objects", ())]
    named = [(check, each) for check, each in named if not is_of_a_deployer(each.get("group") or "")]
    checks = {row.text.id for row in CATALOG.benchmark(BENCHMARK).rows} - set(report["manifests"]["outOfScope"])
    in_files = {(check, one["kind"], one.get("namespace", ""), one["name"]) for check, one in named if check in checks}
    starts = {name.removesuffix("*") for *_, name in in_files if name.endswith("*")}
    in_cluster, refused, count = {}, {}, Counter()
    for source, items in installations():
        count.update(installations=1, objects=len(items))
        for check, kind, namespace, name in await named_in_cluster(api, items, refused):
            steady = next((f"{start}*" for start in starts if name.startswith(start)), name)
            in_cluster |= {(check, kind, namespace, steady): source} if check in checks else {}
    for side, only in (("files", in_files - in_cluster.keys()), ("cluster", in_cluster.keys() - in_files)):
        for each in sorted(only):
            print(f"  only in the {side}:", *each, in_cluster.get(each) or refused.get(each[1:], "")[:160])
    return {
        "result": report["result"],
        "unread": sum(check == "unread" for check, _ in named),
        **count,
        "same": len(in_files & in_cluster.keys()),
        "only_in_files": len(in_files - in_cluster.keys()),
        "only_in_cluster": len(in_cluster.keys() - in_files),
    }


async def compare_all(folders):
    with tempfile.TemporaryDirectory() as scratch, ControlPlane(scratch) as plane:
        async with connect(ambient(str(plane.kubeconfig))) as api:
            for folder in folders:
                with chdir(folder):
                    print(json.dumps({"folder": folder.name, **await compare(api)}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="./dev compare-manifests", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    asyncio.run(compare_all(parser.parse_args().folders))
