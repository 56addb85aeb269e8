"""One rule, as a file of knowledge/builtin/rules defines it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field
from pydantic.alias_generators import to_snake

from compliance_operator.core.results.checks import Severity
from compliance_operator.engine.facts.components import Component
from compliance_operator.engine.rules import access, components, files, policies, settings, workloads
from compliance_operator.engine.rules.criteria import ClusterCriterion, Criterion, Entry, NodeCriterion

_FUNCTIONS: Mapping[str, type[Criterion]] = {
    to_snake(each.__name__): each
    for each in (*components.FUNCTIONS, *access.FUNCTIONS, *policies.FUNCTIONS, *workloads.FUNCTIONS)
}
_BY_KEY: Mapping[str, type[Criterion]] = {
    to_snake(each.__name__): each for each in (*settings.COMPARISONS, files.Mode, files.Owner)
}
# What `like` does not hand on.
_OWN_KEYS = ("like", "checks", "declares", "zh")
Part = Literal["title", "why", "fix", "risk"]


class RuleEntry(Entry):
    title: str
    severity: Severity = Field(strict=False)
    why: str
    fix: str  # for a manual rule, what the person should look at
    risk: str
    nist: list[str]
    test: dict[str, Any] = Field({})
    manual: bool = False  # its test, if it has one, only gathers facts for the person
    like: str = ""  # an earlier rule, which gives whatever this one leaves out
    checks: dict[str, str] = Field({})  # by benchmark, the check that it is added to
    declares: dict[str, Any] = Field({})  # its test's setting, if components.toml lacks that
    zh: dict[Part, str] = Field({})

    @classmethod
    def of(cls, table: Mapping[str, Any], earlier: Mapping[str, Self]) -> Self:
        parent = dict(earlier[table["like"]]) if "like" in table else {}
        return cls.model_validate({key: value for key, value in parent.items() if key not in _OWN_KEYS} | dict(table))


@dataclass(frozen=True)
class Definition:
    """One rule. Benchmarks give it their own IDs."""

    name: str
    component: Component
    title: str
    severity: Severity
    why: str
    fix: str
    risk: str
    nist: Sequence[str]
    criterion: Criterion | None
    manual: bool

    def __post_init__(self) -> None:
        if not self.criterion and not self.manual:
            raise ValueError("it needs a test, or manual = true")
        if self.criterion and isinstance(self.criterion, ClusterCriterion) != self.component.is_of_the_cluster:
            raise ValueError(f"its test is not one for {self.component.name}")
        if isinstance(self.criterion, NodeCriterion):
            self.criterion.require_fit(self.component)

    @classmethod
    def of(cls, name: str, component: Component, entry: RuleEntry) -> Self:
        words = entry.title, entry.severity, entry.why, entry.fix, entry.risk, entry.nist
        return cls(name, component, *words, _criterion(entry.test) if entry.test else None, entry.manual)

    def tuned(self, thresholds: Mapping[str, Any]) -> Self:
        if not thresholds:
            return self
        if not self.criterion:
            raise ValueError(f"{self.name} has no test to tune")
        return replace(self, criterion=self.criterion.tuned(thresholds))


def _criterion(test: Mapping[str, Any]) -> Criterion:
    if "function" in test:
        return _FUNCTIONS[test["function"]].model_validate({key: test[key] for key in test.keys() - {"function"}})
    if not (kind := next((kind for key, kind in _BY_KEY.items() if key in test), None)):
        raise ValueError(f"its test needs one of {', '.join(_BY_KEY)} or function")
    return kind.model_validate(test)
