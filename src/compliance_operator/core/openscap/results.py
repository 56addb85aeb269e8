"""Turn XCCDF results into checks and rule text, and notice content that did not recognise the node."""

import re
from html import escape, unescape

from compliance_operator.core.checks import Check, Rule, Status, scan_error
from compliance_operator.core.limits import MAX_TITLE, invalid
from compliance_operator.core.openscap.document import Element, read_elements
from compliance_operator.core.openscap.rules import CONTROL_PLANE, WORKER, benchmark_name, name_of, roles_of, rule_of
from compliance_operator.core.redaction import one_line, redact
from compliance_operator.core.scanner import Evaluation, NodeType, Role, ScannerName

_STATUSES = {
    "pass": Status.PASS,
    "fixed": Status.PASS,
    "fail": Status.FAIL,
    "error": Status.WARN,
    "unknown": Status.WARN,
    "informational": Status.INFO,
    "notapplicable": Status.NOT_APPLICABLE,
    "notchecked": Status.NOT_CHECKED,
}
_ADVICE = "Remove spec.unmodifiedContent if it is set, or use content that fits this node."

# The two elements that can quote a node's files; scan.sh drops them too.
_QUOTING = re.compile(rb"<((?:\w{1,40}:)?(?:message|check-import))(?:\s[^<>]*+)?(?<!/)>.*?(?:</\1>|\Z)", re.DOTALL)


def evaluate(content: bytes, role: Role | None, *, keep_raw: bool = False) -> Evaluation:
    found = read_elements(content)
    run = _the_run(found["TestResult"])
    named = run.first("benchmark").get("id")
    benchmark = run.parent or next((one for one in found["Benchmark"] if named in ("", one.get("id"))), None)
    definitions = {rule.get("id"): rule for rule in found["Rule"]}

    checks: list[Check] = []
    rules: dict[str, Rule] = {}
    for result in found["rule-result"]:
        outcome = result.first("result").text.strip().lower()
        if result.parent is not run or outcome == "notselected":
            continue
        rule = rule_of(definitions.get(result.get("idref"), result))
        # A profile or a tailoring file may have rated the rule anew.
        if rule.severity != result.get("severity") and (severity := rule_of(result).severity):
            rule = rule.model_copy(update={"severity": severity})
        if rules.setdefault(rule.id, rule).source_id != rule.source_id:
            rule = rules[rule.source_id] = rule.model_copy(update={"id": rule.source_id})
        checks.append(_check(rule.id, outcome))

    seen = roles_of(run)
    applied = {rules[check.id].category for check in checks if check.status is not Status.NOT_APPLICABLE}
    node_type = NodeType.CONTROL_PLANE if CONTROL_PLANE in seen | applied else NodeType.WORKER
    if problem := _unrecognised(role, seen, applied, {rule.category for rule in rules.values()}):
        checks.append(problem)
    return Evaluation(
        scanner=ScannerName.OPENSCAP,
        benchmark=name_of(benchmark) if benchmark else benchmark_name(named, run.get("version")),
        checks=checks,
        rules=list(rules.values()),
        node_type=role.node_type if role else node_type,
        profile=one_line(run.first("profile").get("idref")),
        benchmark_title=one_line(benchmark.first("title").text, MAX_TITLE) if benchmark else "",
        benchmark_id=one_line(benchmark.get("id") if benchmark else named),
        host_name=one_line(run.first("target").text, 253),
        scanner_version=one_line(run.get("test-system").partition(":openscap:")[2], 60),
        raw=_raw(content) if keep_raw else b"",
    )


def _the_run(runs: list[Element]) -> Element:
    """After a remediation, a document has a second TestResult of the same host and profile."""
    if not runs:
        raise invalid("has no TestResult: it is SCAP content, not the results of a scan")
    if len({(run.first("target").text, run.first("profile").get("idref")) for run in runs}) > 1:
        raise invalid("has results of several hosts or profiles; give each as a file of its own")
    return runs[-1]


def _check(check_id: str, outcome: str) -> Check:
    status = _STATUSES.get(outcome)
    if status is None:
        return Check(id=check_id, status=Status.ERROR, reason=f"Unknown result {one_line(outcome, 40)!r}.")
    if status in (Status.FAIL, Status.WARN):
        return Check(id=check_id, status=status, actual_value=outcome, expected_value="pass")
    return Check(id=check_id, status=status, manual=status is Status.NOT_CHECKED)


def _unrecognised(role: Role | None, seen: set[str], applied: set[str], offered: set[str]) -> Check | None:
    """oscap exits 0 when it passes over the rules of a platform that it did not detect.

    Each set holds roles: those that the content detected, that had a rule applied, and that have rules at all.
    """
    if offered and not applied:
        return scan_error("ContentNotApplicable", f"The content found that no rule applies to this node. {_ADVICE}")
    recognised = seen | applied
    if CONTROL_PLANE in recognised:
        return None
    if role is Role.CONTROL_PLANE and (CONTROL_PLANE in offered or WORKER in seen):
        message = "The content did not see a control plane on this node, and passed over the rules for one."
        return scan_error("RoleNotDetected", f"{message} {_ADVICE}")
    if role is Role.ETCD_ONLY and CONTROL_PLANE in offered:
        message = "The content checks etcd only beside a controller manager, and this node runs none."
        return scan_error("RoleNotDetected", f"{message} Leave it out with spec.nodeSelector, or use kube-bench.")
    if WORKER in offered and WORKER not in recognised:
        return scan_error("RoleNotDetected", f"The content saw neither a control plane nor a worker here. {_ADVICE}")
    return None


def _raw(content: bytes) -> bytes:
    """Text is redacted between tags only, so that the result is still XML."""

    def safe(between: re.Match[bytes]) -> bytes:
        text = unescape(between[0].decode(errors="replace"))
        redacted = redact(text)
        return between[0] if redacted == text else escape(redacted, quote=False).encode()

    return re.sub(rb"(?<=>)[^<]{8,}+", safe, _QUOTING.sub(b"", content))
