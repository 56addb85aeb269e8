"""Write the chart's CRDs from the pydantic models."""

from pathlib import Path

from compliance_operator.api.crds import CUSTOM_RESOURCES

FOLDER = Path(__file__).parent.parent / "helm/compliance-operator/crds"

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for resource in CUSTOM_RESOURCES:
        (FOLDER / f"{resource.group}_{resource.plural}.yaml").write_text(resource.as_yaml())
