"""ComplianceChain: where the chain of a scan's runs ends. It outlives the runs, and the scan."""

from pydantic import Field

from compliance_operator.api.meta import ObjectMeta
from compliance_operator.core.model import Model
from compliance_operator.core.results.chain import RunRef


class ChainSpec(Model):
    """The latest run that was sealed under a scan's name."""

    folder: str = Field(description="Its cluster's folder in the archive.")
    number: int = Field(ge=0, description="Its place in the chain.")
    latest: RunRef = Field(description="That run, which the next one will name.")
    previous: RunRef | None = Field(None, description="The run that it names.")


class ComplianceChain(Model):
    """The end of the chain of runs. It has its scan's name, and stays when the scan is deleted."""

    metadata: ObjectMeta
    spec: ChainSpec
