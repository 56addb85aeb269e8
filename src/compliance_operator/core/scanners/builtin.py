"""The log that the built-in scanner's pod prints, and reading it back."""

from dataclasses import replace
from functools import lru_cache

from pydantic import TypeAdapter
from pydantic_core import from_json

from compliance_operator.core.results.checks import Check, Rule, Status
from compliance_operator.core.results.evaluation import Evaluation, Role, ScannerName
from compliance_operator.core.results.findings import Finding
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.scanners import limits
from compliance_operator.core.scanners.framing import Frame, frame
from compliance_operator.core.scanners.redaction import CUT, excerpt, excerpt_line

# Tells this scanner's log from the others'.
FRAME_FACT = ("scanner", ScannerName.BUILTIN.value)
# Brings a ComplianceBenchmark to the pod, which on a node has no way to ask for it.
DEFINITION_VARIABLE = "SCAN_DEFINITION"
# Bounds the versions that a node does not show. Not a flag, which the image of another build would refuse.
SERVER_VERSION_VARIABLE = "SERVER_VERSION"
# Names the namespace label that holds an owner. Not a flag either.
OWNER_LABEL_VARIABLE = "OWNER_LABEL"
_MOST_PATHS = 500
_EVALUATION, _RULES = TypeAdapter(Evaluation), TypeAdapter(list[Rule])


def log_of(evaluation: Evaluation, rules_digest: str, role: Role | None = None) -> bytes:
    """`role` is what the node was judged as."""
    facts = [FRAME_FACT, ("rules", rules_digest), *([("role", role.value)] if role else [])]
    return frame(payload_of(evaluation), facts=facts)


def payload_of(evaluation: Evaluation) -> bytes:
    """Two lines of JSON. The second, the rule text, is the same on like nodes, and so is parsed once."""
    head = _EVALUATION.dump_json(replace(evaluation, rules=[]), exclude_defaults=True)
    return head + b"\n" + _RULES.dump_json(list(evaluation.rules), exclude_defaults=True)


def read_frame(found: Frame) -> Evaluation:
    """The pod ran on a node that may lie, so its text is capped and redacted once more."""
    found.require_success("The scanner")
    head, _, text = found.payload.partition(b"\n")
    try:
        # validate_json would build a tree of its own first, in memory that the process never uses again.
        printed, rules = _EVALUATION.validate_python(from_json(head)), _rules(text)
    except ValueError:
        raise limits.invalid("is not what the built-in scanner prints") from None
    if len(printed.checks) > limits.MAX_CHECKS:
        raise limits.too_large(f"has more than {limits.MAX_CHECKS:,} checks")
    checks, defaults = [_safe_check(check) for check in printed.checks], set(printed.passed_by_default)
    return Evaluation(
        scanner=ScannerName.BUILTIN,
        benchmark=excerpt_line(printed.benchmark, 63),
        checks=checks,
        rules=rules,
        node_type=printed.node_type,
        benchmark_title=excerpt_line(printed.benchmark_title, limits.MAX_TITLE),
        benchmark_id=excerpt_line(printed.benchmark_id),
        scanner_version=excerpt_line(printed.scanner_version, 60),
        passed_by_default=[check.id for check in checks if check.id in defaults and check.status is Status.PASS],
        namespaces=[limits.bounded(name, 63) for name in printed.namespaces],
        owners={limits.bounded(name, 63): limits.bounded(owner, 63) for name, owner in printed.owners.items()},
        tailoring=printed.tailoring,
    )


def _safe_check(check: Check) -> Check:
    texts = {
        "actual_value": limits.MAX_LISTING,
        "expected_value": limits.MAX_VALUE,
        "reason": limits.MAX_VALUE,
        "id": limits.MAX_ID,
    }
    safe = {name: _safe(getattr(check, name), limit) for name, limit in texts.items()}
    objects, findings = list(map(_safe_object, check.objects)), tuple(map(safe_finding, check.findings[:50]))
    return check.model_copy(update={**safe, "objects": objects, "findings": findings})


def safe_finding(finding: Finding) -> Finding:
    """A text or a list that was cut says so, and `fix` then leaves the finding to a person."""

    def safe(value: object) -> object:
        if isinstance(value, tuple):
            return (*map(safe, value[:_MOST_PATHS]), *[CUT] * (len(value) > _MOST_PATHS))
        return _safe(value, limits.MAX_VALUE) if type(value) is str else value

    remedy = finding.remedy and finding.remedy.model_copy(update={name: safe(value) for name, value in finding.remedy})
    return Finding(rule=_safe(finding.rule, limits.MAX_ID), remedy=remedy)


def _safe_object(named: NamedObject) -> NamedObject:
    kind, name, namespace = map(limits.bounded, (named.kind, named.name, named.namespace))
    faults = tuple(map(limits.bounded, named.faults))
    return NamedObject(kind, name, namespace, limits.bounded(named.detail, limits.MAX_LISTING), faults=faults)


def _safe(text: str, limit: int) -> str:
    return _safe_short(text, limit) if len(text) <= limits.MAX_VALUE else excerpt(text, limit)


_safe_short = lru_cache(maxsize=2048)(excerpt)


@lru_cache(maxsize=8)
def _rules(text: bytes) -> tuple[Rule, ...]:
    def safe(value: object) -> object:
        if isinstance(value, list):
            return [_safe(item, limits.MAX_ID) for item in value[:50]]
        return _safe(value, limits.MAX_REMEDIATION) if type(value) is str else value

    rules = _RULES.validate_json(text)[: limits.MAX_CHECKS]
    return tuple(rule.model_copy(update={name: safe(value) for name, value in rule}) for rule in rules)
