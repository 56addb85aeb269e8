"""Run the built-in scanner here, with no operator."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from compliance_operator.cli.common.benchmarks import add_benchmark_argument, benchmark_of
from compliance_operator.cli.common.fail_on import add_fail_on_argument, exit_code
from compliance_operator.cli.common.kubeconfig_options import add_cluster_arguments
from compliance_operator.cli.common.report_options import (
    add_namespace_argument,
    add_report_arguments,
    require_node,
    write_report,
)
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.converted import converted_report
from compliance_operator.core.results.evaluation import Evaluation, Role
from compliance_operator.core.results.owners import DEFAULT_OWNER_LABEL
from compliance_operator.core.results.records import CLUSTER
from compliance_operator.core.scanners.roles import widest
from compliance_operator.engine.collect.node.reader import NodeReader
from compliance_operator.engine.judge.node import judge_node
from compliance_operator.engine.rules.catalog import NEWEST, Catalog, newest_for

_EXIT_CODES = "\nExits 0 when the report was written, 1 when --fail-on is met, and 2 when there is no report.\n"
_NODE = """Check the Kubernetes components that run on this machine. Run it as root.

examples:
  %(prog)s --format table
  %(prog)s --benchmark stig-v2r4 -o node.ckl
  %(prog)s --root /host --format junit --fail-on high
"""
_CLUSTER = """Check a cluster's roles, workloads and namespaces, with your kubeconfig.
It only lists, and never asks for a Secret or a ConfigMap.

examples:
  %(prog)s -o report.html
  %(prog)s --namespace shop --format table --fail-on high
"""
_MANIFESTS = """Check a repository's manifests, charts and overlays before they are applied.
A check that no file can answer is out of scope. The file .compliance.yaml can hold the options.

examples:
  %(prog)s . --format table --fail-on high
  %(prog)s . --format json -o baseline.json
  %(prog)s . --baseline baseline.json --exceptions waivers.yaml -o results.sarif
  helm template shop ./chart | %(prog)s - --namespace shop --format table

If a manifest cannot be read, it reports on the rest and exits 2.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    catalog = Catalog.load()
    subjects = parser.add_subparsers(title="what to check", metavar="SUBJECT", required=True)

    def subject(
        name: str, summary: str, text: str, check: Callable[..., object] | None, usual: str
    ) -> argparse.ArgumentParser:
        own = subjects.add_parser(
            name, help=summary, description=text + _EXIT_CODES, formatter_class=parser.formatter_class
        )
        own.set_defaults(check=check, subject=name, namespace="", catalog=catalog)
        add_benchmark_argument(own, catalog, usual)
        add_report_arguments(own)
        add_fail_on_argument(own, with_new=name == "manifests")
        return own

    fitting = "the one for the API server's version"
    node = subject("node", "this machine", _NODE, _check_node, f"{fitting}, or {NEWEST} where the node has none")
    node.add_argument("--root", default="/", metavar="DIR", help="the node's root folder, with its proc; default: /")
    node.add_argument(
        "--role",
        type=str.lower,
        choices=[role.value for role in Role if role is not Role.CLUSTER],
        help="default: what its processes and manifests show",
    )
    cluster = subject("cluster", "the objects of a live cluster", _CLUSTER, _check_cluster, fitting)
    add_namespace_argument(cluster, "report on this namespace alone; its `admin` role is then enough")
    cluster.add_argument(
        "--owner-label",
        default=DEFAULT_OWNER_LABEL,
        metavar="KEY",
        help=f"the label of a namespace that names its owner; default: {DEFAULT_OWNER_LABEL}",
    )
    add_cluster_arguments(cluster)
    _add_manifest_arguments(subject("manifests", "files, charts and overlays", _MANIFESTS, None, NEWEST))


def _add_manifest_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_on_manifests)
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file or a folder; - is standard input")
    add_namespace_argument(parser, "the namespace of an object that names none; default: default")
    for option, metavar, meaning in (
        ("--values", "[CHART=]FILE", "values for every chart, or for the one in that folder"),
        ("--exclude", "GLOB", "leave these files and folders out, and say so in the report"),
        ("--exceptions", "FILE", "a file or folder of ComplianceExceptions, as `waive` drafts them"),
    ):
        parser.add_argument(option, action="append", default=[], metavar=metavar, help=f"{meaning}; can be repeated")
    parser.add_argument(
        "--baseline",
        default="",
        metavar="FILE",
        help="an earlier report in JSON: fail only on what it lacks; without --fail-on, on any of that",
    )
    settings = parser.add_mutually_exclusive_group()
    settings.add_argument(
        "--settings",
        default="",
        metavar="FILE",
        help="default: .compliance.yaml in the one folder that is checked, or else in the current one",
    )
    settings.add_argument("--no-settings", action="store_true", help="read no settings file")


def run(arguments: argparse.Namespace) -> int:
    if asked := benchmark_of(arguments, arguments.catalog, live=arguments.subject == "cluster"):
        arguments.catalog = arguments.catalog.including(asked)
        if not any((role is Role.CLUSTER) != (arguments.subject == "node") for row in asked.rows for role in row.roles):
            other = "cluster" if arguments.subject == "node" else "node"
            raise CommandError(f"{asked.name} has no check for `check {arguments.subject}`: use `check {other}`")
    name, evaluation = arguments.check(arguments, asked.name if asked else "")
    command = f"check {arguments.subject}"
    report = converted_report({name: evaluation}, datetime.now(UTC), command=command, namespace=arguments.namespace)
    require_node(report)
    write_report(arguments, report)
    return exit_code(arguments, report, evaluation.unseen_ids)


def _check_node(arguments: argparse.Namespace, asked: str) -> tuple[str, Evaluation]:
    node = NodeReader(arguments.root, arguments.catalog)
    if node.distribution and not asked:
        asked = newest_for(node.distribution)
    version = node.kubernetes_version
    name = arguments.catalog.choose(asked, version).benchmark if asked or version else NEWEST
    role = Role(arguments.role) if arguments.role else node.role
    evaluation = judge_node(node.facts(role), arguments.catalog.benchmark(name), role)
    if widest(role, node.role) is not role:
        left_out = f"This node has the role {node.role}. With --role={role}, some of what it runs was not checked."
        evaluation = replace(evaluation, remarks=[left_out])
    return node.name, evaluation


# These two import what they need themselves, which would double the time of `check node`.
def _check_cluster(arguments: argparse.Namespace, asked: str) -> tuple[str, Evaluation]:
    from compliance_operator.cli.common.cluster import with_cluster
    from compliance_operator.engine.collect.cluster import check_cluster

    scope = {"owner_label": arguments.owner_label, "namespace": arguments.namespace}
    return CLUSTER, with_cluster(arguments, lambda client: check_cluster(client, arguments.catalog, asked, **scope))


def _run_on_manifests(arguments: argparse.Namespace) -> int:
    from compliance_operator.cli.common.manifests import check_manifests

    return check_manifests(arguments)
