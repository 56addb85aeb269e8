"""Check one node, or the cluster, and print the result for the operator to read.
This is what a scan pod runs. People want `check`, or `convert` on a pod's log.
"""

import argparse
import os

from compliance_operator.cli.common.output import write
from compliance_operator.core.errors import CommandError
from compliance_operator.core.results.evaluation import Evaluation, Role, ScannerName
from compliance_operator.core.results.failure import ScanProblem
from compliance_operator.core.scanners.builtin import (
    DEFINITION_VARIABLE,
    OWNER_LABEL_VARIABLE,
    SERVER_VERSION_VARIABLE,
    log_of,
)
from compliance_operator.core.scanners.redaction import excerpt_line
from compliance_operator.core.scanners.roles import widest
from compliance_operator.engine.collect.node.reader import NodeReader
from compliance_operator.engine.facts.versions import minor_in
from compliance_operator.engine.judge.node import judge_node
from compliance_operator.engine.rules.catalog import Catalog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    roles = [role.value for role in Role]
    parser.add_argument("--role", required=True, choices=roles, help="what to check, beside all else that a node runs")
    parser.add_argument("--benchmark", required=True, metavar="NAME", help="such as cis-1.12")
    parser.add_argument("--root", default="/", metavar="DIR", help="where the node's root is mounted; default: /")


def run(arguments: argparse.Namespace) -> int:
    role, catalog = Role(arguments.role), Catalog.load()
    try:
        if packed := os.environ.get(DEFINITION_VARIABLE):
            catalog = _with_own_benchmark(catalog, packed)
        benchmark = catalog.benchmark(arguments.benchmark)
        if role is Role.CLUSTER:
            evaluation = _check_cluster(catalog, benchmark.name)
        else:
            node = NodeReader(arguments.root, catalog)
            role = widest(role, node.role)
            server_version = minor_in(os.environ.get(SERVER_VERSION_VARIABLE, ""))
            evaluation = judge_node(node.facts(role, server_version), benchmark, role)
    except ScanProblem as problem:
        evaluation = Evaluation(ScannerName.BUILTIN, arguments.benchmark, [], [], role.node_type).failed(
            problem.failure
        )
    write("-", [log_of(evaluation, catalog.digest, role)])
    return 0


def _with_own_benchmark(catalog: Catalog, packed: str) -> Catalog:
    """A built-in benchmark's pod is spared these imports."""
    from compliance_operator.engine.rules.own.resolution import resolve
    from compliance_operator.engine.rules.own.sources import Sources

    return catalog.including(resolve(Sources.unpacked(packed), catalog))


def _check_cluster(catalog: Catalog, benchmark: str) -> Evaluation:
    """A node's pod has no need of the client, which is slow to import."""
    from compliance_operator.cli.common.cluster import with_cluster
    from compliance_operator.engine.collect.cluster import check_cluster

    in_pod, label = argparse.Namespace(kubeconfig=None, context=None), os.environ.get(OWNER_LABEL_VARIABLE, "")
    try:
        return with_cluster(in_pod, lambda api: check_cluster(api, catalog, benchmark, owner_label=label))
    except CommandError as error:
        advice = "Check that pods can reach the API server, and networkPolicy.apiServer in the chart."
        raise ScanProblem("ApiUnreachable", f"{excerpt_line(str(error))}. {advice}") from None
