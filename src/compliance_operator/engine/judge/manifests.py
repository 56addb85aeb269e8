"""A benchmark's checks on files, where some cannot be answered at all, and some only with more files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from compliance_operator.core.results.checks import Check, Rule, Severity, Status
from compliance_operator.core.results.evaluation import Evaluation, Role
from compliance_operator.core.results.kinds import BINDING_KINDS
from compliance_operator.core.results.objects import ManifestObject, NamedObject
from compliance_operator.engine.facts.inventory import ClusterView, Inventory
from compliance_operator.engine.facts.pod_traits import Summarised
from compliance_operator.engine.judge.checks import evaluate
from compliance_operator.engine.judge.cluster import described, judge_rule
from compliance_operator.engine.rules.access import Holders
from compliance_operator.engine.rules.benchmarks import Benchmark, Row
from compliance_operator.engine.rules.conclusions import Conclusion
from compliance_operator.engine.rules.definitions import Definition

# These stand beside any benchmark's checks, and only when they do not pass. What the files leave open is then a
# finding like any other: it fails a gate, has a line, and outlasts a waiver of what else its check found.
UNREAD = Rule(
    id="unread",
    description="Every manifest can be read",
    remediation="Mend each file, or leave it out with --exclude.",
    severity=Severity.HIGH,
)
MISSING_ROLE = Rule(
    id="missing-role",
    description="Every role that is bound is in the files, or ships with Kubernetes",
    remediation="Name the file that defines the role too. If the role is someone else's, waive this.",
    severity=Severity.HIGH,
)
MISSING_CONTEXT = Rule(
    id="missing-context",
    description="The files hold all that is needed to judge each object",
    remediation="Add the ServiceAccount, Namespace or parameters that the object depends on, or waive this.",
)
NOT_RENDERED = Rule(
    id="not-rendered",
    description="All that Argo CD or Flux would apply can be rendered from the files",
    remediation="Keep the chart or folder in the repository. Or check what it renders to by itself, and waive this.",
    severity=Severity.HIGH,
)
WAIVABLE_IDS = (MISSING_ROLE.id, MISSING_CONTEXT.id, NOT_RENDERED.id)
_OUT_OF_SCOPE = "This is out of scope, since no file can answer it."


class Judged(NamedTuple):
    evaluation: Evaluation
    out_of_scope: Sequence[str]  # checks, which are NOT_APPLICABLE


def judge_manifests(
    inventory: Inventory,
    benchmark: Benchmark,
    unread: Sequence[ManifestObject],
    not_rendered: Sequence[tuple[NamedObject, str]] = (),
) -> Judged:
    concluded: dict[int, Conclusion] = {}

    def conclude(rule: Definition) -> Conclusion:
        found = concluded[id(rule)] = judge_rule(rule, ClusterView(inventory))
        return Conclusion(Status.NOT_APPLICABLE) if found.out_of_scope else found

    def conclusions_of(row: Row) -> list[tuple[Definition, Conclusion]]:
        return [(rule, concluded[id(rule)]) for rule in row.rules if id(rule) in concluded]

    evaluation = evaluate(benchmark, Role.CLUSTER, conclude)
    rows = [row for row in benchmark.rows if Role.CLUSTER in row.roles]
    checks, out_of_scope, untold = [], [], []
    for row, check in zip(rows, evaluation.checks, strict=True):
        # A pass of its other rules is no pass of the check.
        is_out = any(each.out_of_scope for _, each in conclusions_of(row))
        if is_out and check.status in (Status.PASS, Status.NOT_APPLICABLE):
            out_of_scope.append(check.id)
            checks.append(Check(id=check.id, status=Status.NOT_APPLICABLE, reason=_OUT_OF_SCOPE))
        else:
            checks.append(check)
        untold += [(row, rule, each.untold) for rule, each in conclusions_of(row) if each.untold]
    extra = [(UNREAD, Check(id=UNREAD.id, status=Status.ERROR, objects=list(unread)))] if unread else []
    if not_rendered:
        extra.append(_failing(NOT_RENDERED, not_rendered))
    if any(isinstance(rule.criterion, Holders) for _, rule, _ in untold):
        extra.append(_failing(MISSING_ROLE, _missing_roles(inventory)))
    if others := [(row.text, objects) for row, rule, objects in untold if not isinstance(rule.criterion, Holders)]:
        severity = min((text.severity or Severity.HIGH for text, _ in others), key=list(Severity).index)
        gaps = ((named, f"{text.id} needs more than the files hold") for text, objects in others for named in objects)
        extra.append(_failing(MISSING_CONTEXT.model_copy(update={"severity": severity}), gaps))
    checks += [check for _, check in extra]
    rules = [*evaluation.rules, *(rule for rule, _ in extra)]
    homes = {named.home for check in checks for named in check.objects}
    return Judged(replace(evaluation, checks=checks, rules=rules, namespaces=sorted(homes - {""})), out_of_scope)


def _missing_roles(inventory: Inventory) -> Iterator[tuple[NamedObject, Summarised]]:
    for binding in inventory.of(*BINDING_KINDS):
        for role in inventory.holdings.missing_roles(binding):
            faults = (f"needs {role}", *(f"to {subject}" for subject in binding.subjects))
            yield binding.named, Summarised(f"{role} is not in the files", faults)


def _failing(rule: Rule, offences: Iterable[tuple[NamedObject, str | Summarised]]) -> tuple[Rule, Check]:
    details = defaultdict(list)
    for named, detail in offences:
        details[named].append(detail)
    objects = [described(named, details[named]) for named in sorted(details, key=lambda each: each.key)]
    return rule, Check(id=rule.id, status=Status.FAIL, objects=objects)
