"""What a scanner must provide: choose a baseline, plan a node's Job, and read its log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from compliance_operator.core.model import Field, Model
from compliance_operator.core.results.evaluation import Evaluation, Role

# The kubelet rotates a log at 10 MiB by default, so a longer one cannot be whole.
MAX_LOG_BYTES = 10 * 1024 * 1024

# The user of a pod that reads no host file.
NOBODY = 65532


class ConfigMapKey(Model):
    name: str = Field(
        max_length=253,
        pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$",
        description="A ConfigMap in the operator's namespace.",
    )
    key: str = Field(
        max_length=253, pattern=r"^[a-zA-Z0-9_][-._a-zA-Z0-9]*$", description="The key that holds the file."
    )


@dataclass(frozen=True)
class ScanOptions:
    """What the user asked of the scanner."""

    benchmark: str = ""
    profile: str = ""
    content: ConfigMapKey | None = None
    tailoring: ConfigMapKey | None = None
    unmodified_content: bool = False
    platform: str = ""  # not asked, but seen on the nodes
    server_version: str = ""  # not asked either
    definition: str = ""  # if `benchmark` names a ComplianceBenchmark


class Baseline(Model):
    """What a run checks against. It is chosen once, and is the same for every node."""

    benchmark: str = Field("", description="The benchmark. Empty where only the output can tell.")
    profile: str = Field("", description="The XCCDF profile.")
    platform: str = Field("", description="The Kubernetes distribution, where it matters to the scanner.")
    rules_digest: str = Field("", description="builtin: the digest of the rules. A result from others is refused.")
    pinned_image: str = Field("", description="builtin: the manager's image by its digest, where it has one.")
    owner_label: str = Field("", description="builtin: the label of a namespace that names its owner.")
    definition: str = Field(
        "", description="builtin: a ComplianceBenchmark with its parents, policies, bindings and parameters, as JSON."
    )


@dataclass(frozen=True)
class Task:
    """The least that one Job needs. The root is read-only and /tmp is an empty, writable folder."""

    script: str = ""  # constant, for /bin/sh; it exits 0 once it has printed its result
    environment: Mapping[str, str] = field(default_factory=dict)  # the only way into a script for a user's values
    host_paths: Mapping[str, str] = field(default_factory=dict)  # path in the pod -> host path, read-only
    config_files: Mapping[str, ConfigMapKey] = field(default_factory=dict)  # folder in the pod -> its one file
    capabilities: Sequence[str] = ()
    user: int = 0
    host_pid: bool = False
    api_token: bool = False
    command: Sequence[str] = ()  # in place of a script
    hidden_paths: Sequence[str] = ()  # folders below a host path, to be covered by empty ones
    hidden_if_present: Sequence[str] = ()  # the same, but a node may lack them, and then the pod cannot start
    systemd_paths: Mapping[str, str] = field(default_factory=dict)  # more host paths, on a node that runs systemd

    def __post_init__(self) -> None:
        if self.api_token and (self.host_paths or self.host_pid):
            raise ValueError("no pod may have both host access and an API token")


class Scanner(Protocol):
    def choose_baseline(self, options: ScanOptions, server_version: str) -> Baseline:
        """`server_version` is the API server's gitVersion. Raises ScanProblem."""

    def plan_task(self, options: ScanOptions, baseline: Baseline, role: Role) -> Task | None:
        """None if the baseline has nothing to check for this role."""

    def read_log(self, log: bytes, baseline: Baseline, role: Role, *, keep_raw: bool = False) -> Evaluation:
        """Parse what the task's script printed. Raises ScanProblem, and nothing else, on any bad input.

        If the node runs more than `role` covers, the result is of its real role, or else the problem is WrongRole.
        """
