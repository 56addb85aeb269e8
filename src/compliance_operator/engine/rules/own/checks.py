"""A check that a ComplianceBenchmark adds: on objects, on nodes, by a built-in rule, or for a person."""

from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from compliance_operator.api.benchmark import OwnCheck
from compliance_operator.core.results.checks import Rule
from compliance_operator.core.text.words import some_names
from compliance_operator.engine.facts.components import Component
from compliance_operator.engine.rules.benchmarks import Row
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.engine.rules.criteria import Criterion
from compliance_operator.engine.rules.definitions import Definition
from compliance_operator.engine.rules.node_expressions import Expression
from compliance_operator.engine.rules.own.sources import POLICY, Json, Sources, spec_of
from compliance_operator.engine.rules.parameters import digest_of, listed, meaning_of, with_parameters
from compliance_operator.engine.rules.policies import ByPolicy


class Added(NamedTuple):
    row: Row
    meaning: str  # empty while its policy cannot be had
    basis: str  # what it judges by, for the report


def added(check: OwnCheck, section: str, catalog: Catalog, sources: Sources) -> Added:
    """Raises ValueError."""
    if sum(map(bool, (check.rule, check.policy, check.node, check.manual))) != 1:
        raise ValueError("it is no check of the parent, so it needs exactly one of rule, policy, node and manual")
    if check.rule:
        return _by_rule(check, section, catalog)
    if check.parameters:
        raise ValueError("parameters are for built-in rules. A policy takes its own from a binding's paramRef")
    if check.node:
        component = _component(check.node.component, catalog)
        row = _own_row(check, section, component, Expression(expression=check.node.expression))
        meaning = f"node {digest_of([component.name, check.node.expression.strip()])}"
        return Added(row, meaning, f"{component.name}: {check.node.expression.strip()}")
    cluster = catalog.components["cluster"]
    if check.manual:
        return Added(_own_row(check, section, cluster, None), f"manual {digest_of(check.title)}", "manual")
    criterion, meaning = _by_policy(check.policy, sources)
    scope = criterion.narrowing() if isinstance(criterion, ByPolicy) else ""
    basis = f"policy {check.policy}{scope and f'. {scope[:-1]}'}"
    return Added(_own_row(check, section, cluster, criterion), meaning, basis)


def problems_of(rule: Definition) -> list[str]:
    """It compiles, and never evaluates."""
    if isinstance(rule.criterion, Expression):
        return rule.criterion.problems(rule.component)
    return rule.criterion.problems() if isinstance(rule.criterion, ByPolicy) else []


def _by_rule(check: OwnCheck, section: str, catalog: Catalog) -> Added:
    if check.rule not in catalog.rules:
        near = get_close_matches(check.rule, catalog.rules)
        raise ValueError(f"there is no built-in rule {check.rule}{f', but there is {some_names(near)}' * bool(near)}")
    (rule,) = with_parameters([catalog.rules[check.rule]], check.parameters)
    rule = replace(
        rule,
        title=check.title or rule.title,
        severity=check.severity or rule.severity,
        why=check.why or rule.why,
        fix=check.fix or rule.fix,
        nist=check.controls or rule.nist,
    )
    row = _row(check.id, section, rule)
    basis = ", ".join(filter(None, (f"rule {rule.name}", listed(check.parameters))))
    return Added(row, meaning_of(row, catalog.rules), basis)


def _component(name: str, catalog: Catalog) -> Component:
    with_settings = [each.name for each in catalog.components.values() if each.specs]
    if name not in with_settings:
        raise ValueError(f"node.component must be one of {', '.join(with_settings)}")
    return catalog.components[name]


def _by_policy(name: str, sources: Sources) -> tuple[Criterion, str]:
    if name in sources.unreadable or not (policy := sources.named(POLICY, name)):
        missing = f"The {POLICY} {name} is missing. Apply it, or put it in the benchmark's file."
        return ByPolicy(name=name, spec=None, cause=sources.unreadable.get(name, missing)), ""
    spec, bindings, parameters = spec_of(policy), sources.bindings_of(name), sources.parameters_of(policy)
    # Enforcing a policy, or rewording its messages, does not change what it asks.
    scopes = [_without(spec_of(each), "policyName", "validationActions") for each in bindings]
    validations = spec["validations"] if isinstance(spec.get("validations"), list) else []
    tests = [each.get("expression") if isinstance(each, dict) else each for each in validations]
    asked = _without(spec, "validations", "failurePolicy", "auditAnnotations")
    parts = [asked, tests, sorted({digest_of(each) for each in scopes or [{}]}), sorted(map(digest_of, parameters))]
    criterion = ByPolicy(name=name, spec=spec, bindings=bindings, params=parameters, is_sealed=sources.is_sealed)
    return criterion, f"policy {digest_of(parts)}"


def _without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _own_row(check: OwnCheck, section: str, component: Component, criterion: Criterion | None) -> Row:
    if not check.title.strip() or not check.severity:
        raise ValueError("a new check needs a title and a severity")
    name = f"policy/{check.policy}" if check.policy else f"own/{check.id}"
    words = check.title, check.severity, check.why, check.fix, "", check.controls
    return _row(check.id, section, Definition(name, component, *words, criterion, check.manual))


def _row(check_id: str, section: str, rule: Definition) -> Row:
    text = Rule(
        id=check_id,
        description=rule.title,
        remediation=rule.fix,
        rationale=rule.why,
        risk=rule.risk,
        severity=rule.severity,
        controls=list(rule.nist),
        category=rule.component.title,
        section=section,
    )
    return Row(text, [rule], rule.component.roles)
