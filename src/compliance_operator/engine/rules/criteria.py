"""A criterion is a rule's `test`: what is asked of the facts, with its thresholds."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.facts.components import Component
from compliance_operator.engine.facts.inventory import ClusterView
from compliance_operator.engine.facts.node import NodeView
from compliance_operator.engine.facts.pod_traits import Summarised
from compliance_operator.engine.facts.versions import Minor
from compliance_operator.engine.rules.conclusions import Conclusion

# An object, and what is wrong with it. None for that where the files do not tell.
Offence = tuple[NamedObject, str | Summarised | None]


class Entry(BaseModel):
    """A table in one of the catalog's files. A misspelt key must not be a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    def tuned(self, thresholds: Mapping[str, Any]) -> Self:
        return self.model_validate({**dict(self), **thresholds})


class NodeCriterion(Entry):
    until: Annotated[str, Field(pattern=r"^(\d{1,3}\.\d{1,3})?$")] = ""  # the last version that it applies to

    def applies(self, node: NodeView, component: str) -> bool | None:
        """None if the component's version does not tell."""
        if not self.until:
            return True
        version, last = node.version(component), Minor.of(self.until)
        return version.newest <= last if version and not version.oldest <= last < version.newest else None

    @abstractmethod
    def conclude(self, node: NodeView, component: str) -> Conclusion:
        """It need not guard against what is unknown: the judge makes that an ERROR, whatever this returns."""

    def require_fit(self, component: Component) -> None:
        """Raises ValueError if it asks for what that component cannot have."""


class ComponentCriterion(Entry):
    """One on a node that may ask for any of its component's settings."""

    @abstractmethod
    def conclude(self, node: NodeView, component: Component) -> Conclusion: ...


class ClusterCriterion(Entry):
    kinds: ClassVar[Collection[str]]  # those that it reads, and that are therefore listed
    subjects_in_files: ClassVar[Collection[str]] = ()  # what it judges in manifests; none if it needs the cluster
    can_fail_in_files: ClassVar[bool] = False  # though only the cluster can show that it passes
    harmless_unseen: ClassVar[Collection[str]] = ()  # among `kinds`: no object of these makes a namespace fail

    if_none: str = ""  # for a manual rule: what to say when there is nothing to look at
    watched: bool = False  # for a manual rule: an attestation holds only for the objects that it was of

    @abstractmethod
    def offences(self, cluster: ClusterView) -> Iterator[Offence]: ...

    def without_offences(self, cluster: ClusterView) -> str:
        return self.if_none


Criterion = NodeCriterion | ComponentCriterion | ClusterCriterion
