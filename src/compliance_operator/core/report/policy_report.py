"""A run as OpenReports or wgpolicyk8s.io reports, which have the same fields.

Policy Reporter reads only a result's first resource, so each node and each object has a result of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from compliance_operator.core.report.model import Report
from compliance_operator.core.report.sentences import approval_in_words
from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.kinds import KINDS
from compliance_operator.core.results.outcomes import Entry, Offender, Standing
from compliance_operator.core.results.records import CLUSTER, stored_size
from compliance_operator.core.results.seal import canonical, sha256
from compliance_operator.core.text.printable import one_line
from compliance_operator.core.text.words import counted

SOURCE = "compliance-operator"

# Well under etcd's 1.5 MB, with room for the metadata that the caller and the server add.
MAX_BYTES = 900_000
# About 12 MB, for each of the two APIs, in the cluster's etcd.
_MOST_NODE_RESULTS = 30_000
_ID_LENGTH = 32

_RESULTS = {Status.PASS: "pass", Status.FAIL: "fail", Status.WARN: "warn", Status.ERROR: "error"}


def policy_reports(report: Report, api_version: str, kinds: tuple[str, str], name: str) -> Iterator[dict[str, Any]]:
    """`kinds` are the cluster's and the namespaces'. The last report is the cluster's, under `name` itself."""
    by_namespace = defaultdict(list)
    for entry in report.entries:
        for offender in _offenders(entry):
            by_namespace[offender.named.namespace].append((entry, offender))
    for namespace, found in by_namespace.items():
        pages = _pages(_of_object(report, *pair) for pair in found) if namespace else ()
        for number, page in enumerate(pages, 1):
            yield _body(api_version, kinds[1], {"name": _numbered(name, number), "namespace": namespace}, page)
    if report.summary.total - report.summary.passed > _MOST_NODE_RESULTS:
        own: Iterable[dict[str, Any]] = (_of_object(report, *pair) for pair in by_namespace[""])
        pages, first = _pages(own), cluster_report(report, api_version, kinds[0], name)
    else:
        pages = _pages(chain(_of_nodes(report), (_of_object(report, *pair) for pair in by_namespace[""])))
        first = _body(api_version, kinds[0], {"name": name}, next(pages, []))
    for number, page in enumerate(pages, 2):
        yield _body(api_version, kinds[0], {"name": _numbered(name, number)}, page)
    yield first


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}.part-{number}"


def _offenders(entry: Entry) -> Sequence[Offender]:
    return () if entry.manual else entry.objects


def _pages(results: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    page: list[dict[str, Any]] = []
    size = 0
    for result in results:
        if (size := size + _size(result)) > MAX_BYTES:
            yield page
            page, size = [], _size(result)
        page.append(result)
    if page:
        yield page


def _body(api_version: str, kind: str, metadata: dict[str, str], results: list[dict[str, Any]]) -> dict[str, Any]:
    summary = dict.fromkeys(("pass", "fail", "warn", "error", "skip"), 0)
    for result in results:
        summary[result["result"]] += int(result.get("properties", {}).get("nodes", result["rule"] != "caveat"))
    head = {"apiVersion": api_version, "kind": kind, "metadata": metadata}
    return head | {"summary": summary, "results": list(_with_ids(head, results))}


def _with_ids(head: dict[str, Any], results: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Policy Reporter keeps one result for each ID in the whole cluster, and announces one whose ID is new.

    The ID that it would make has an object's name, but neither its namespace nor its kind, nor the scan.
    """
    seen: Counter[bytes] = Counter()
    for result in results:
        lasting = canonical(
            head | {key: result.get(key) for key in ("policy", "rule", "result", "message", "resources")}
        )
        seen[lasting] += 1
        own = sha256(b"%d %s" % (seen[lasting], lasting))[:_ID_LENGTH]
        yield result | {"properties": result.get("properties", {}) | {"resultID": own}}


def _size(result: dict[str, Any]) -> int:
    """With the ID that it will get."""
    return stored_size(result) + len(',"properties":{"resultID":""}') + _ID_LENGTH


def _remarks(report: Report) -> list[dict[str, Any]]:
    problems = [_remark(report, "run", "error", problem) for problem in report.problems]
    return problems + [_remark(report, "caveat", "skip", caveat) for caveat in report.caveats]


def _of_nodes(report: Report) -> Iterator[dict[str, Any]]:
    yield from _remarks(report)
    for entry in (entry for entry in report.entries if not _offenders(entry)):
        if entry.standing is Standing.PASSED and report.summary.total > _MOST_NODE_RESULTS:
            yield _result(report, [entry], 0)
        else:
            yield from (_result(report, [replace(entry, nodes=[node])], 1) for node in entry.nodes)


def _of_object(report: Report, entry: Entry, offender: Offender) -> dict[str, Any]:
    named, standing, exception = offender
    result = _result(report, [replace(entry, standing=standing, exception=exception)], 0)
    resource = {"apiVersion": KINDS.get(named.kind, ("",))[0], "kind": named.kind, "name": named.name}
    resource["namespace"] = named.namespace
    message = one_line(f"{result['message']}: {named.detail}")[:1000]
    return result | {"message": message, "resources": [{key: value for key, value in resource.items() if value}]}


def cluster_report(report: Report, api_version: str, kind: str, name: str) -> dict[str, Any]:
    """The whole run in one object. The summary counts a check once for each node, as a run's does.

    For wgpolicyk8s.io, use v1alpha2 or later. Where that is too large, a result stands for several nodes, then
    names fewer of them; if that is not enough, the least pressing results are left out, and a last one says so.
    """
    if not any(map(_offenders, report.entries)) and len(pages := list(islice(_pages(_of_nodes(report)), 2))) == 1:
        return _body(api_version, kind, {"name": name}, pages[0])
    groups = defaultdict(list)
    summary = Counter(dict.fromkeys(("pass", "fail", "warn", "error", "skip"), 0))
    for entry in report.entries:
        groups[entry.id, entry.status, entry.standing].append(entry)
        summary[_result_of(entry)] += len(entry.nodes)
    summary["error"] += len(report.problems)
    problems = _remarks(report)
    for most_nodes in (1000, 100, 10, 0):
        results = [*problems, *(_result(report, entries, most_nodes) for entries in groups.values())]
        if len(fitting := _fitting(results)) == len(results):
            break
    else:
        left_out = f"{counted(len(results) - len(fitting), 'result')} did not fit. The summary counts them."
        results = [*fitting, _remark(report, "truncated", "skip", left_out)]
    return _body(api_version, kind, {"name": name}, results) | {"summary": dict(summary)}


def _result_of(entry: Entry) -> str:
    if entry.standing is Standing.MANUAL:
        return "warn"
    return "skip" if entry.exception else _RESULTS.get(entry.status, "skip")


def _remark(report: Report, rule: str, result: str, message: str) -> dict[str, Any]:
    return {
        "source": SOURCE,
        "policy": report.run.benchmark or str(report.run.scanner),
        "rule": rule,
        "result": result,
        "message": one_line(message)[:1000],
        "timestamp": {"seconds": int(report.ended.timestamp()), "nanos": 0},
    }


def _result(report: Report, entries: list[Entry], most_nodes: int) -> dict[str, Any]:
    first = entries[0]
    nodes = [name for entry in entries for name in entry.nodes]
    properties = {"status": str(first.status), "nodes": str(len(nodes)), "scanID": report.run.scan_id}
    if cluster_name := report.run.origin.cluster_name:
        properties["cluster"] = cluster_name
    if exceptions := sorted({entry.exception.name for entry in entries if entry.exception}):
        properties["exceptions"] = ", ".join(exceptions[:10])
    if approvals := {entry.exception.approval for entry in entries if entry.exception and entry.exception.approval}:
        properties["approvals"] = one_line("; ".join(sorted(map(approval_in_words, approvals))[:10]))[:1000]
    named = [name for name in nodes[:most_nodes] if name != CLUSTER]
    return {
        **_remark(report, first.id, _result_of(first), first.rule.description or first.id),
        "category": first.rule.category or first.rule.section,
        "severity": str(first.severity),
        "scored": first.rule.scored,
        "properties": properties,
        **({"resources": [{"apiVersion": "v1", "kind": "Node", "name": name} for name in named]} if named else {}),
    }


def _fitting(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    size = 0
    for count, result in enumerate(results):
        size += _size(result)
        if size > MAX_BYTES:
            return results[:count]
    return results
