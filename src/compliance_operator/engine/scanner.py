"""The built-in scanner behind the scanner interface: its Job, and what the operator asks of its result."""

from dataclasses import replace

from compliance_operator.core.results.checks import SCAN_ERROR_ID
from compliance_operator.core.results.evaluation import Evaluation, Role
from compliance_operator.core.results.failure import Failure, ScanProblem
from compliance_operator.core.scanners import limits, sockets
from compliance_operator.core.scanners.builtin import (
    DEFINITION_VARIABLE,
    OWNER_LABEL_VARIABLE,
    SERVER_VERSION_VARIABLE,
    payload_of,
    read_frame,
)
from compliance_operator.core.scanners.framing import unframe
from compliance_operator.core.scanners.interface import NOBODY, Baseline, ScanOptions, Task
from compliance_operator.core.scanners.roles import widest
from compliance_operator.core.scanners.runtime_units import RUNTIME_FOLDERS
from compliance_operator.engine.rules.benchmarks import Benchmark
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.engine.rules.own.resolution import resolve
from compliance_operator.engine.rules.own.sources import Sources

_MAX_PAYLOAD_BYTES = 2 * limits.MIB
# About 250,000 objects, counted once for each check that names them.
_MAX_CLUSTER_PAYLOAD_BYTES = 32 * limits.MIB
_ROOT = "/host"


class Builtin:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._own: dict[str, Benchmark] = {}  # by definition

    def choose_baseline(self, options: ScanOptions, server_version: str) -> Baseline:
        if options.profile or options.content or options.tailoring:
            message = "spec.profile, content and tailoring are for `scanner: openscap`. Set that, or remove them."
            raise ScanProblem("UnknownProfile", message)
        if options.definition:
            chosen = Baseline(benchmark=Sources.from_text(options.definition).name, definition=options.definition)
        else:
            chosen = self._catalog.choose(options.benchmark, server_version, options.platform)
        known = {"platform": chosen.platform or options.platform, "rules_digest": self._catalog.digest}
        return chosen.model_copy(update=known)

    def benchmark_of(self, baseline: Baseline) -> Benchmark:
        """Raises ScanProblem."""
        if not (definition := baseline.definition):
            return self._catalog.benchmark(baseline.benchmark)
        if definition not in self._own:
            self._own[definition] = resolve(Sources.from_text(definition), self._catalog)
        return self._own[definition]

    def plan_task(self, options: ScanOptions, baseline: Baseline, role: Role) -> Task | None:
        if not self.benchmark_of(baseline).rows_for(role):
            return None
        command = ["/compliance-operator", "agent", f"--role={role}", f"--benchmark={baseline.benchmark}"]
        environment = {}
        if baseline.definition:
            sources = Sources.from_text(baseline.definition)
            environment[DEFINITION_VARIABLE] = (sources if role is Role.CLUSTER else sources.for_nodes()).packed
        if role is Role.CLUSTER:
            environment |= {OWNER_LABEL_VARIABLE: baseline.owner_label} if baseline.owner_label else {}
            return Task(command=command, environment=environment, user=NOBODY, api_token=True)
        return Task(
            command=[*command, f"--root={_ROOT}"],
            environment=environment | {SERVER_VERSION_VARIABLE: options.server_version},
            # The host's own /proc lists its processes, so the pod need not join them with hostPID. It is mounted
            # again because, before containerd 2, "read-only" does not reach the mounts below a folder.
            host_paths={_ROOT: "/", f"{_ROOT}/proc": "/proc"},
            hidden_paths=[*sockets.runtime_folders(baseline.platform, _ROOT), f"{_ROOT}/sys"],
            # kube-proxy's configuration is among the pods' volumes.
            hidden_if_present=sockets.kubelet_folders(_ROOT, with_pods=False),
            systemd_paths={_ROOT + folder: folder for folder in RUNTIME_FOLDERS},
            capabilities=("DAC_READ_SEARCH",),
        )

    def read_log(self, log: bytes, baseline: Baseline, role: Role, *, keep_raw: bool = False) -> Evaluation:
        found = unframe(log, _MAX_CLUSTER_PAYLOAD_BYTES if role is Role.CLUSTER else _MAX_PAYLOAD_BYTES)
        # A plan that an earlier release stored names no rules.
        if baseline.rules_digest and found.all("rules") != [baseline.rules_digest]:
            message = (
                "The scan pod's image has other rules than the operator's, so its result is refused. Give each build "
                "a tag of its own, on every node and in scanJob.images.builtin, or set spec.imagePullPolicy to Always."
            )
            raise ScanProblem("RulesMismatch", message)
        evaluation = read_frame(found)
        role = widest(role, *(each for each in Role if each is not Role.CLUSTER and each in found.all("role")))
        if evaluation.benchmark != baseline.benchmark or evaluation.node_type is not role.node_type:
            raise limits.invalid(f"is not that of {baseline.benchmark} for the role {role}")
        printed = {check.id for check in evaluation.checks}
        rows = self.benchmark_of(baseline).rows_for(role)
        if SCAN_ERROR_ID not in printed and (missing := [row.text.id for row in rows if row.text.id not in printed]):
            message = f"The scan pod left out {len(missing)} checks, such as {missing[0]}. Scan again."
            evaluation = evaluation.failed(Failure(reason="ChecksMissing", message=message))
        return limits.require_storable(replace(evaluation, raw=payload_of(evaluation) if keep_raw else b""))
