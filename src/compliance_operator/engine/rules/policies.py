"""The rules that are policies: ours, each by its trait, and a user's ValidatingAdmissionPolicy."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import Field, ValidationError, field_validator

from compliance_operator.core.knowledge.tables import knowledge_table
from compliance_operator.core.results.kinds import RUNNER_KINDS, WORKLOAD_KINDS
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.scanners.limits import MAX_VALUE, bounded
from compliance_operator.core.scanners.redaction import excerpt_line, redact
from compliance_operator.core.text.printable import one_line
from compliance_operator.engine.facts.gaps import Unknown
from compliance_operator.engine.facts.inventory import ClusterView
from compliance_operator.engine.facts.pod_traits import Summarised
from compliance_operator.engine.facts.verdicts import OWNER_NAME, Verdict
from compliance_operator.engine.rules.criteria import ClusterCriterion, Offence

if TYPE_CHECKING:
    from compliance_operator.engine.policies.model import Policy


class PolicyCriterion(ClusterCriterion):
    """The collector runs its policy as the objects go by. A node's pod loads these too, so imports wait until use."""

    @property
    @abstractmethod
    def policy(self) -> "Policy":
        """Raises Unknown."""

    def offences(self, cluster: ClusterView) -> Iterator[Offence]:
        for named, verdict in self.verdicts(cluster):
            yield from ((named, each) for each in self.details(verdict, named))
            if not verdict.faults and not verdict.error:
                yield named, None

    def verdicts(self, cluster: ClusterView) -> Iterator[tuple[NamedObject, Verdict]]:
        from compliance_operator.engine.policies.model import BUILT_IN

        policy = self.policy
        if any(policy.is_about(BUILT_IN[kind], any_version=not cluster.live) for kind in WORKLOAD_KINDS):
            yield from cluster.verdicts_on_workloads(policy.key)
        yield from cluster.verdicts_on_others(policy.key)

    def details(self, verdict: Verdict, named: NamedObject) -> Iterable[Summarised]:
        from compliance_operator.engine.policies.traits import statements

        return statements(verdict.faults)


class WithTrait(PolicyCriterion):
    kinds = RUNNER_KINDS
    subjects_in_files = RUNNER_KINDS

    trait: str
    except_in: list[str] = Field([])

    @field_validator("trait")
    @classmethod
    def _is_defined(cls, trait: str) -> str:
        if trait not in knowledge_table("builtin/traits.toml")["traits"]:
            raise ValueError("traits.toml has no such trait")
        return trait

    @property
    def policy(self) -> "Policy":
        return _ours(self.trait, except_in=self.except_in)


class InNamespaces(PolicyCriterion):
    kinds = (*RUNNER_KINDS, "Service")
    subjects_in_files = kinds

    namespaces: list[str] = Field(min_length=1)

    @property
    def policy(self) -> "Policy":
        return _ours("in-namespace", only_in=self.namespaces)


class WithoutPodSecurity(PolicyCriterion):
    kinds = ("Namespace",)
    subjects_in_files = kinds

    @property
    def policy(self) -> "Policy":
        return _ours("no-pod-security")


def _ours(trait: str, only_in: Sequence[str] = (), except_in: Sequence[str] = ()) -> "Policy":
    from compliance_operator.engine.policies.traits import policy_of

    return policy_of(trait, tuple(only_in), tuple(except_in))


class ByPolicy(PolicyCriterion):
    kinds = ()  # its policy says which

    name: str
    spec: dict[str, Any] | None  # None if there is no such policy
    cause: str = ""  # why there is none, if it is not just missing
    bindings: list[dict[str, Any]] = Field([])
    params: list[dict[str, Any]] = Field([])  # those of other kinds are passed over
    is_sealed: bool = False

    @cached_property
    def policy(self) -> "Policy":
        from compliance_operator.engine.policies.model import Binding, Policy, Spec

        if self.spec is None:
            raise Unknown(
                self.cause
                or f"There is no ValidatingAdmissionPolicy {self.name}. Apply it, or put it in the benchmark's file."
            )
        place = f"The policy {self.name}"
        try:
            spec = Spec.model_validate(self.spec)
            place = f"A binding of {self.name}"
            bindings = [Binding.model_validate(each.get("spec")) for each in self.bindings]
        except ValidationError as error:
            causes = (f"{'.'.join(map(str, ('spec', *each['loc'])))}: {each['msg']}" for each in error.errors()[:3])
            raise Unknown(excerpt_line(f"{place} is not valid: {'; '.join(causes)}.", 500)) from None
        kind = spec.param_kind and (spec.param_kind.api_version, spec.param_kind.kind)
        params = [each for each in self.params if (each.get("apiVersion"), each.get("kind")) == kind]
        if not all(isinstance(each.get("metadata"), dict) for each in params):
            raise Unknown(f"A parameter of {self.name} has no metadata.")
        return Policy(f"policy {self.name}", spec, bindings or [Binding()], params, is_sealed=self.is_sealed)

    def details(self, verdict: Verdict, named: NamedObject) -> Iterable[Summarised]:
        return (_as_fault(message.replace(OWNER_NAME, named.name)) for message in verdict.faults)

    def problems(self) -> list[str]:
        """It is compiled, and not run."""
        from compliance_operator.engine.policies.programs import compile_policy

        try:
            return [excerpt_line(problem, 500) for problem in compile_policy(self.policy).problems]
        except Unknown as gap:
            return [str(gap)]

    def narrowing(self) -> str:
        """What its bindings leave out, in a sentence. Empty if nothing."""
        try:
            scopes = [str(binding.match_resources) for binding in self.policy.bindings]
        except Unknown:
            return ""
        return excerpt_line(f"Its bindings limit it to: {'; or '.join(scopes)}.", 500) if all(scopes) else ""


@lru_cache(maxsize=4096)
def _as_fault(message: str) -> Summarised:
    """One that is cut ends in a digest, so that a waiver does not accept whatever comes after the cut."""
    return Summarised(excerpt_line(message, MAX_VALUE), (bounded(one_line(redact(message.strip()))),))


FUNCTIONS = (WithTrait, InNamespaces, WithoutPodSecurity)
