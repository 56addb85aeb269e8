"""Read a JSON report back, as far as a comparison or a draft needs it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from compliance_operator.core.errors import CommandError
from compliance_operator.core.report.builder import ReportBuilder
from compliance_operator.core.report.model import Report
from compliance_operator.core.results.checks import Check, Rule, Status
from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.core.results.records import NodeRecord, RuleText, RunRecord

MAX_REPORT_BYTES = 256 * 2**20
_NO_TIME, _TIMES = "1970-01-01T00:00:00Z", ("scanStartTime", "scanEndTime")
_WITHOUT_A_RUN = {"scanID": "saved", "scanName": "saved", **dict.fromkeys(_TIMES, _NO_TIME)}
_IN_A_FILE = TypeAdapter(ManifestObject)


def report_from_json(content: bytes, only_node: str = "", namespace: str = "") -> Report:
    """Of a run of the operator's."""
    with _parsed(content, "neither an archive from `export` nor a whole JSON report of a run") as saved:
        if saved.get("preview") or not saved["scanID"]:
            raise CommandError("it is a preview, or was not made from a run of the operator's")
        part = saved.get("namespace") or saved["node"]
        if part and part != (namespace or only_node):
            raise CommandError(f"it is the report of {part} alone")
        return _report(saved, only_node, namespace)


def any_report_from_json(content: bytes, only_node: str = "", namespace: str = "") -> Report:
    """Also one from `check`, a preview, or that of a part."""
    with _parsed(content, "no whole report in JSON, as `--format json` writes it") as saved:
        of_a_run = {key: saved[key] or stand_in for key, stand_in in _WITHOUT_A_RUN.items()}
        nodes = [node | {key: node[key] or _NO_TIME for key in _TIMES} for node in saved["nodes"]]
        only_node = only_node or saved["node"] or ""
        report = _report(saved | of_a_run | {"nodes": nodes}, only_node, namespace)
        return replace(report, converted=not saved["scanID"])


@contextmanager
def _parsed(content: bytes, what_it_is_not: str) -> Iterator[Any]:
    if len(content) > MAX_REPORT_BYTES:
        raise CommandError(f"it is larger than {MAX_REPORT_BYTES // 2**20} MiB")
    try:
        text = content.decode(json.detect_encoding(content))
        # `kubectl exec` can put a remark above it.
        yield json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise CommandError(f"it is {what_it_is_not}") from None


def _report(saved: Any, only_node: str, namespace: str) -> Report:
    fields = ("scanID", "scanName", "scanner", "benchmark", "profile", "summary", "scanStartTime", "scanEndTime")
    nodes = sum(node["nodeType"] != "cluster" for node in saved["nodes"]) + saved["coverage"]["missing"]
    more = {name: saved[name] for name in (*fields, "result", "skippedNodes", "exceptions", "origin")}
    more["tailoring"] = saved.get("tailoring")
    run = RunRecord.model_validate({**more, "nodeCount": nodes, "baseline": {} if saved.get("baseline") else None})
    checks, passed, rules = defaultdict(list), defaultdict(list), {}
    for item in (*saved["passed"], *saved["findings"]):
        rules[item["id"]] = Rule(id=item["id"], description=item["description"], severity=item.get("severity"))
        known = {key: item[key] for key in ("id", "status", "manual", "inconclusive") if key in item}
        known["objects"] = [
            _IN_A_FILE.validate_python(each) if "file" in each else each for each in item.get("objects", ())
        ]
        check = Check.model_validate({"status": Status.PASS, **known})
        for name in item["nodes"]:
            if check.status is Status.PASS:
                passed[name].append(check.id)
            else:
                checks[name].append(check)
    builder = ReportBuilder(run, only_node=only_node, namespace=namespace)
    text = RuleText(scanner=run.scanner, rules=list(rules.values()))
    for node in saved["nodes"]:
        name = node["nodeName"]
        own = {"nonPassResults": checks[name], "passedIDs": passed[name], "passCount": len(passed[name])}
        identity = {"scanID": run.scan_id, "scanName": run.scan_name, "namespaces": [namespace]}
        builder.add(NodeRecord.model_validate({**node, **own, **identity}), text)
    return builder.finish()
