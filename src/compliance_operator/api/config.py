"""The operator's settings: `config.yaml` in the immutable ConfigMap that --operator-config-name names."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import ConfigDict, Field

from compliance_operator.api.meta import LocalObjectReference, Quantity, ResourceRequirements
from compliance_operator.core import durations
from compliance_operator.core.model import Model
from compliance_operator.core.results.deadlines import USUAL_DAYS, AllowedDays
from compliance_operator.core.results.evaluation import ScannerName
from compliance_operator.core.results.owners import DEFAULT_CLUSTER_OWNER, DEFAULT_OWNER_LABEL

CONFIG_KEY = "config.yaml"


def manager_container(pod_spec: Mapping[str, Any]) -> Mapping[str, Any]:
    containers: list[Mapping[str, Any]] = pod_spec["containers"]
    return next((each for each in containers if each["name"] == "manager"), containers[0])


class _Settings(Model):
    # A misspelt setting must not be a silent default.
    model_config = ConfigDict(extra="forbid")


class Images(_Settings):
    builtin: str = ""  # empty is the manager's own
    kube_bench: str = "docker.io/aquasec/kube-bench:v0.15.6"
    open_scap: str = Field("cr.openfuyao.cn/openfuyao/openscap:1.4.4", alias="openSCAP")

    def of(self, scanner: ScannerName) -> str:
        return {ScannerName.KUBE_BENCH: self.kube_bench, ScannerName.OPENSCAP: self.open_scap}.get(
            scanner, self.builtin
        )


class JobSettings(_Settings):
    images: Images = Images()
    image_pull_secrets: list[LocalObjectReference] = Field([])
    service_account_name: str = "compliance-scan-job"  # for node Jobs: no rights, and no token
    cluster_service_account_name: str = "compliance-scan-cluster"  # for the cluster-wide Job
    priority_class_name: str = ""
    resources: ResourceRequirements = ResourceRequirements(
        requests={"cpu": "100m", "memory": "128Mi"}, limits={"cpu": "500m", "memory": "512Mi"}
    )
    # A scan may ask for no more than this, and for no resource that is not listed.
    max_resources: dict[str, Quantity] = Field({"cpu": "4", "memory": "4Gi", "ephemeral-storage": "4Gi"})
    start_grace_period: str = Field("2m", pattern=durations.PATTERN, min_length=2)
    # For pods that read a node's files. With no type of its own, SELinux keeps a container from them.
    se_linux_options: dict[str, str] = Field({"type": "spc_t"})
    allowed_priority_classes: list[str] | None = Field([])  # beside the default one; "*" allows any
    min_schedule_interval: str = Field("", pattern=durations.PATTERN)

    def allows_priority_class(self, name: str) -> bool:
        listed = self.allowed_priority_classes or ()
        return "*" in listed or name in ("", self.priority_class_name, *listed)

    def with_own_image(self, pod_spec: Mapping[str, Any]) -> Self:
        """From the manager's pod, so that it is right however that was named: by Helm, kustomize or a webhook."""
        secrets = [LocalObjectReference(**each) for each in pod_spec.get("imagePullSecrets", []) if each.get("name")]
        images = self.images.model_copy(update={"builtin": manager_container(pod_spec)["image"]})
        return self.model_copy(update={"images": images, "image_pull_secrets": [*self.image_pull_secrets, *secrets]})


class ArchiveSettings(_Settings):
    url: str = ""
    backlog: int = Field(50, ge=1, le=1000)  # runs of each scan that may wait beyond its history


class OwnerSettings(_Settings):
    label: str = Field(DEFAULT_OWNER_LABEL, min_length=1, max_length=317)
    cluster: str = Field(DEFAULT_CLUSTER_OWNER, min_length=1, max_length=63)


class OperatorConfig(_Settings):
    scan_job: JobSettings = JobSettings()
    cluster_name: str = Field("", max_length=63, pattern=r"^([A-Za-z0-9][-_.A-Za-z0-9]*)?$")
    owners: OwnerSettings = OwnerSettings()
    namespace_reports: bool = True
    archive: ArchiveSettings = ArchiveSettings()
    max_exception_days: int = Field(0, ge=0, le=36500)  # 0 is no cap
    remediation_days: AllowedDays = USUAL_DAYS
