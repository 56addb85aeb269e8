"""Draft a waiver for each open finding, naming its nodes, or its objects and
what each does, so that it covers nothing that comes later.

The cluster refuses a draft until it has a reason and an owner. Delete the
drafts, and the objects in them, that you do not accept.

A team that may not create exceptions drafts requests, with --request. Someone
else then decides each, with `approve` or `reject`.

examples:
  %(prog)s cis-scan --system --owner platform-team | kubectl apply -f -
  %(prog)s cis-scan 5.2.2 5.2.5 --namespace monitoring -o waivers.yaml
  %(prog)s report.json 5.2.5 --owner shop-team --reason "It is a node agent."
  %(prog)s cis-scan 5.2.2 -n shop --request -o request.yaml
"""

import argparse
import json

from compliance_operator.cli.common.cluster import user_of, with_cluster
from compliance_operator.cli.common.drafts import add_draft_arguments, draft, draft_name, report_to_draft_from
from compliance_operator.cli.common.output import remark, write
from compliance_operator.cli.common.report_options import add_namespace_argument
from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.drafts import Waiver, narrow_waivers, system_objects
from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import title_of
from compliance_operator.core.results.exceptions import ExceptionType
from compliance_operator.core.results.faults import faults_of
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.results.outcomes import Standing
from compliance_operator.core.results.seal import sha256
from compliance_operator.core.scanners.limits import bounded
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import counted, some_names
from compliance_operator.store.teams.copies import ROLE_ELSEWHERE

_SYSTEM_REASON = "Part of Kubernetes or of the compliance operator, as their installers set it up."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_draft_arguments(parser, "for this node's findings alone")
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="such as 5.2.2; default: every open finding")
    parser.add_argument("--system", action="store_true", help="only for Kubernetes' own workloads, and the operator's")
    parser.add_argument("--reason", default="", help="why they are acceptable, if one reason holds for them all")
    add_namespace_argument(parser, "for this namespace's objects alone")
    parser.add_argument("--request", action="store_true", help="with -n: draft requests for waivers, in your own name")


def run(arguments: argparse.Namespace) -> int:
    if arguments.request and (not arguments.namespace or arguments.node or arguments.system):
        raise CommandError("--request is for one namespace's objects: give -n NS, and neither --node nor --system")
    report = report_to_draft_from(arguments, arguments.namespace)
    entries = [entry for entry in report.chosen(arguments.checks) if entry.standing is Standing.OPEN]
    if broken := sorted({entry.id for entry in entries if entry.inconclusive}):
        remark(f"Warning: left out, since no exception excuses a check whose test broke off: {some_names(broken)}.")
        entries = [entry for entry in entries if not entry.inconclusive]
    if arguments.system and not any(entry.objects for entry in report.entries):
        raise CommandError("--system needs findings that name objects, from the built-in cluster-wide checks")
    waivers = list(narrow_waivers(entries, system_objects(report) if arguments.system else None))
    requester = with_cluster(arguments, user_of) if arguments.request else ""
    if requester:
        if waivers and not (waivers := _within(arguments.namespace, waivers)):
            raise CommandError("a request can cover none of these findings: ask a cluster admin for an exception")
        arguments.owner = arguments.owner or requester
    if starred := [str(each.named) for entry in entries for each in entry.objects if "*" in str(each.named)]:
        remark(f"Warning: left out, since a * in a waiver matches any text: {some_names(sorted(set(starred)))}.")
    if not waivers:
        remark(f"{'The report' if report.converted else f'Run {report.run.scan_id}'} has no such open finding.")
        return 0
    write(arguments.output, (_draft(arguments, report, waiver, requester) for waiver in waivers))
    needs = [
        what
        for what, has in (("a reason", arguments.reason or arguments.system), ("an owner", arguments.owner))
        if not has
    ]
    drafted = counted(len(waivers), "request" if requester else "waiver")
    remark(f"Drafted {drafted}." + (f" Each needs {' and '.join(needs)}." if needs else ""))
    return 0


def _within(namespace: str, waivers: list[Waiver]) -> list[Waiver]:
    """A namespace's report also shows what reaches it from outside, such as a ClusterRoleBinding."""

    def is_own(named: NamedObject) -> bool:
        return named.home == namespace and ROLE_ELSEWHERE not in faults_of(named)

    if outside := sorted({str(named) for waiver in waivers for named in waiver.objects if not is_own(named)}):
        remark(f"Warning: left out, since a request accepts nothing from outside its namespace: {some_names(outside)}.")
    return [waiver._replace(objects=own) for waiver in waivers if (own := list(filter(is_own, waiver.objects)))]


def _draft(arguments: argparse.Namespace, report: Report, waiver: Waiver, requester: str) -> str:
    entry, benchmark = waiver.entries[0], report.run.benchmark
    objects: list[dict[str, object]] = [
        {"kind": named.kind, **({"namespace": named.namespace} if named.namespace else {}), "name": named.name}
        for named in waiver.objects
    ]
    scope = {"objects": objects} if objects else {"nodes": list(waiver.nodes)} if waiver.nodes else {}
    spec = {"type": str(ExceptionType.WAIVER), "benchmark": benchmark, "checkIDs": [entry.id], **scope}
    spec |= {"requestedBy": requester} if requester else {}
    spec["reason"] = arguments.reason or (_SYSTEM_REASON if arguments.system else "")
    found = [] if objects else [each.actual for each in entry.evidence][:3]
    whole = [] if scope else ["This scanner names no objects, so this also covers whatever fails the check later."]
    # The digest keeps a later draft, for other objects, from taking this one's place.
    home = waiver.objects[0].home if objects else ""
    name = draft_name("waive", benchmark, entry.id, home, sha256(json.dumps(scope).encode())[:6])
    # After the name, so that a later draft for the same objects renews this one.
    for pattern, named in zip(objects, waiver.objects, strict=True):
        pattern["accepts"] = [bounded(fault) for fault in faults_of(named)]
    return draft(arguments, name, spec, [title_of(entry), *map(one_line, found), *whole])
