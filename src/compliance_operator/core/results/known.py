"""The open findings that someone has accepted. Each run carries them on, so they outlast the run that was accepted."""

from typing import Self

from compliance_operator.core.model import Field, Model
from compliance_operator.core.results.editions import Edition
from compliance_operator.core.results.evaluation import NodeType
from compliance_operator.core.results.tailoring import Tailoring


class KnownOnNodes(Model):
    node_type: NodeType | None = Field(None, description="Set if this holds for each such node that no entry names.")
    nodes: list[str] = Field([], description="Otherwise, the nodes that it holds for.")
    check_ids: list[str] = Field([], alias="checkIDs", description="Their accepted findings.")


class KnownOfObjects(Model):
    id: str = Field(description="The check.")
    digests: str = Field(description="Of each accepted fault of each object: 11 characters each, with no separator.")
    first_id: str = Field("", alias="firstID", description="The ID that went into those, if it was renumbered since.")


class Known(Model):
    """The findings of the accepted run that have been open ever since. Any other open finding is new."""

    scan_id: str = Field("", alias="scanID", description="The accepted run. Empty if there is none.")
    scanner: str = Field("", description="Its scanner.")
    benchmark: str = Field("", description="Its benchmark. Under another, only the same rules' findings are known.")
    meanings: dict[str, str] = Field({}, description="For a ComplianceBenchmark: the rule behind each check then.")
    nodes: list[KnownOnNodes] = Field([], description="The findings that name no object.")
    objects: list[KnownOfObjects] = Field([], description="The findings that do.")

    def under(self, edition: Edition) -> Self | None:
        """With that benchmark's IDs, and without the checks that it lacks. None if it lacks them all."""
        own = Edition(self.scanner, self.benchmark, Tailoring(meanings=self.meanings) if self.meanings else None)
        if edition.has_checks_of(own):
            return self
        if not (ids := edition.ids_from(own)):
            return None
        nodes = [
            group.model_copy(update={"check_ids": [ids[each] for each in group.check_ids if each in ids]})
            for group in self.nodes
        ]
        objects = [
            each.model_copy(update={"id": ids[each.id], "first_id": each.first_id or each.id})
            for each in self.objects
            if each.id in ids
        ]
        return self.model_copy(update={"nodes": nodes, "objects": objects})


class NewFinding(Model):
    id: str = Field(description="The check.")
    severity: str = Field(description="Its severity.")
    node: str = Field("", description="The node, if the finding names no object.")
    kind: str = Field("", description="Otherwise the object's kind.")
    namespace: str = Field("", description="Its namespace.")
    name: str = Field("", description="Its name.")
    owner: str = Field("", description="Who answers for it.")


class Regression(Model):
    """Findings that are worse than in the run before: new, or overdue."""

    count: int = Field(description="How many, over all nodes and objects.")
    findings: list[NewFinding] = Field(description="The first 20, the most severe first.")
    owners: dict[str, int] = Field({}, description="How many each owner has, for the 200 with the most.")
