"""Choose a run's nodes and baseline. Pure."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from compliance_operator.api.config import JobSettings
from compliance_operator.api.results import NodeGroup, Plan, ResultSpec
from compliance_operator.api.scan import ComplianceScan, ScanSpec, ScanType
from compliance_operator.core.durations import parse_duration
from compliance_operator.core.results.checks import Summary
from compliance_operator.core.results.evaluation import Role, ScannerName
from compliance_operator.core.results.failure import ScanProblem
from compliance_operator.core.results.records import CLUSTER, Origin, SkippedNode
from compliance_operator.core.scanners.interface import Baseline, Scanner
from compliance_operator.core.scanners.platforms import DELETED, NO_HOST_ACCESS, VIRTUAL
from compliance_operator.core.scanners.roles import widest
from compliance_operator.core.schedule import InvalidSchedule, allowed_schedule
from compliance_operator.engine.rules.benchmarks import Benchmark
from compliance_operator.engine.rules.catalog import Catalog
from compliance_operator.engine.rules.own.sources import INVALID
from compliance_operator.engine.scanner import Builtin
from compliance_operator.scans.observed import Node
from compliance_operator.scans.run.pod_resources import INVALID_RESOURCES, resources_for
from compliance_operator.scans.run.survey import Survey
from compliance_operator.scans.scanners import scanner_for

INVALID_SPEC = "InvalidSpec"
INVALID_SCHEDULE = "InvalidSchedule"
_PRIORITY_REFUSED = "PriorityClassNotAllowed"
# Only an edit can mend these, so a scan that has one does not hold others back.
SPEC_REASONS = frozenset(
    {
        INVALID_SPEC,
        INVALID_SCHEDULE,
        INVALID_RESOURCES,
        _PRIORITY_REFUSED,
        INVALID,
        "UnknownBenchmark",
        "UnknownProfile",
        "ProfileRequired",
    }
)

# The plan and the skipped nodes must fit in one object: 5,000 names of 253 characters just do.
_MAX_PLAN_BYTES = 1_350_000
_MAX_SKIPPED_BYTES = 900_000
_ROLE_PREFIX = "node-role.kubernetes.io/"
_APPLY_TIME = timedelta(seconds=4)


def plan_run(
    catalog: Catalog,
    scan: ComplianceScan,
    started: datetime,
    nodes: Iterable[Node],
    origin: Origin,
    settings: JobSettings,
    seen: Survey | None = None,
    owner_label: str = "",
) -> ResultSpec:
    """A run that cannot go ahead has a plan too: one with a failure and no nodes."""
    spec, seen = scan.spec, seen or Survey()
    baseline, failure, tailoring = Baseline(), None, None
    groups: list[NodeGroup] = []
    skipped: list[SkippedNode] = []
    try:
        _validate(spec, settings)
        if seen.refused and spec.scan_type is ScanType.CONTROL_PLANE:
            message = "The manager may not list the pods of kube-system, or read the EndpointSlice default/kubernetes,"
            raise ScanProblem("ApiForbidden", f"{message} and so cannot find the control plane. Run helm upgrade.")
        roles = ((node, role_of(node, seen)) for node in sorted(nodes, key=lambda node: node.name))
        matching = [(node, role) for node, role in roles if _matches(spec, node, role)]
        platforms = Counter(node.platform for node, _ in matching if node.platform)
        options = replace(spec.scanner_options(), platform=max(platforms, key=platforms.__getitem__, default=""))
        if seen.sources:
            seen.sources.require_storable()
            options = replace(options, definition=seen.sources.text)
        scanner = scanner_for(spec.scanner, catalog)
        baseline = scanner.choose_baseline(options, origin.kubernetes_version)
        baseline = baseline.model_copy(update={"pinned_image": seen.pinned_image})
        if spec.scanner is ScannerName.BUILTIN:
            baseline = baseline.model_copy(update={"owner_label": owner_label})
        benchmark = scanner.benchmark_of(baseline) if isinstance(scanner, Builtin) else None
        tailoring = benchmark.tailoring if benchmark else None
        if benchmark and benchmark.is_of_objects_alone:
            groups = _only_the_cluster(spec, benchmark)
        else:
            if benchmark and _chooses_its_nodes(benchmark, catalog):
                matching = [(node, role) for node, role in matching if benchmark.rows_for(role)] or matching
            groups, skipped = _choose_nodes(scanner, spec, baseline, matching)
        if not groups:
            raise _nothing_to_scan(spec, skipped)
    except ScanProblem as problem:
        failure = problem.failure
    return ResultSpec(
        scan_id=scan.status.last_scan_id,
        scan_name=scan.metadata.name,
        scanner=spec.scanner,
        benchmark=baseline.benchmark,
        tailoring=tailoring,
        profile=baseline.profile,
        node_count=sum(len(group.names) for group in groups if group.role is not Role.CLUSTER),
        summary=Summary.of(),
        scan_start_time=started,
        failure=failure,
        skipped_nodes=skipped,
        origin=origin.model_copy(update={"scanner_image": settings.images.of(spec.scanner)}),
        plan=Plan(
            scan=spec,
            generation=scan.metadata.generation,
            baseline=baseline,
            deadline=started + parse_duration(spec.timeout),
            nodes=groups,
        ),
    )


def awaits_benchmark(catalog: Catalog, scan: ComplianceScan, seen: Survey, now: datetime) -> bool:
    """One `kubectl apply` may bring a scan a moment before its benchmark, or before that one's policies."""
    name, created = scan.spec.benchmark.lower(), scan.metadata.creation_timestamp
    if scan.spec.scanner is not ScannerName.BUILTIN or not name or catalog.is_reserved(name):
        return False
    is_whole = seen.sources and seen.sources.is_whole(catalog.benchmark_names)
    return bool(not is_whole and created and abs(now - created) < _APPLY_TIME)


def hosts_for_objects(spec: ScanSpec, nodes: Iterable[Node]) -> dict[str, Role]:
    """Where the one Job of a benchmark with no node checks may run."""
    roles = ((node, _labelled_role(node)) for node in nodes if node.is_linux and node.obstacle != VIRTUAL)
    return {node.name: role for node, role in roles if _matches(spec, node, role)}


def role_of(node: Node, seen: Survey) -> Role:
    """The most that the API server shows. The node's own Job may find more."""
    serves_api = node.address in seen.api_addresses
    running = Role.CONTROL_PLANE if serves_api else seen.static_roles.get(node.name, Role.WORKER)
    return widest(running, _labelled_role(node))


def _labelled_role(node: Node) -> Role:
    if any(_ROLE_PREFIX + name in node.labels for name in ("control-plane", "master", "controlplane")):
        return Role.CONTROL_PLANE
    if "node.kubernetes.io/microk8s-controlplane" in node.labels:
        return Role.CONTROL_PLANE
    return Role.ETCD_ONLY if _ROLE_PREFIX + "etcd" in node.labels else Role.WORKER


def _validate(spec: ScanSpec, settings: JobSettings) -> None:
    resources_for(spec.resources, settings)
    if not settings.images.of(spec.scanner):
        message = "The manager runs outside a pod, or has no POD_NAME, and cannot tell its own image."
        raise ScanProblem("ScannerImageUnknown", f"{message} Set scanJob.images.builtin.")
    if not settings.allows_priority_class(spec.priority_class_name):
        message = f"scanJob.allowedPriorityClasses in the chart does not list {spec.priority_class_name}."
        raise ScanProblem(_PRIORITY_REFUSED, f"{message} Remove spec.priorityClassName, or choose one that it lists.")
    if spec.schedule:
        try:
            allowed_schedule(spec.schedule, spec.time_zone, parse_duration(settings.min_schedule_interval))
        except InvalidSchedule as error:
            raise ScanProblem(INVALID_SCHEDULE, schedule_advice(error)) from None


def schedule_advice(error: InvalidSchedule) -> str:
    return f"Correct spec.schedule or spec.timeZone: {error}"


def _only_the_cluster(spec: ScanSpec, benchmark: Benchmark) -> list[NodeGroup]:
    if not spec.cluster_checks or spec.scan_type is ScanType.WORKER:
        message = f"{benchmark.name} has only cluster-wide checks. Remove spec.clusterChecks and spec.scanType."
        raise ScanProblem(INVALID_SPEC, message)
    return [NodeGroup(role=Role.CLUSTER, names=[CLUSTER])]


def _chooses_its_nodes(benchmark: Benchmark, catalog: Catalog) -> bool:
    """All its node checks are the user's own, so a node that they are not about is no gap in the scan."""
    if not benchmark.tailoring:
        return False
    return not (based_on := benchmark.tailoring.based_on) or catalog.benchmark(based_on).is_of_objects_alone


def _choose_nodes(
    scanner: Scanner, spec: ScanSpec, baseline: Baseline, nodes: Iterable[tuple[Node, Role]]
) -> tuple[list[NodeGroup], list[SkippedNode]]:
    options = spec.scanner_options()
    checkable = {role for role in Role if scanner.plan_task(options, baseline, role)}
    by_role: defaultdict[Role, list[str]] = defaultdict(list)
    skipped = []
    for node, role in nodes:
        if reason := _reason_to_skip(node, role in checkable):
            skipped.append(SkippedNode(node_name=node.name, reason=reason))
        else:
            by_role[role].append(node.name)
    # Where no node can ever be scanned, the cluster-wide checks are all that there is.
    can_run = by_role or any(node.reason in (VIRTUAL, NO_HOST_ACCESS) for node in skipped)
    if can_run and spec.cluster_checks and spec.scan_type is not ScanType.WORKER and Role.CLUSTER in checkable:
        by_role[Role.CLUSTER] = [CLUSTER]
    skipped_bytes = sum(len(node.node_name) + 45 for node in skipped)
    planned_bytes = sum(len(name) + 3 for group in by_role.values() for name in group)
    # A ComplianceBenchmark is stored twice over: as it was written, and as its departures.
    planned_bytes += 3 * len(baseline.definition)
    if skipped_bytes > _MAX_SKIPPED_BYTES or skipped_bytes + planned_bytes > _MAX_PLAN_BYTES:
        raise ScanProblem("TooManyNodes", "The nodes' names do not fit in one result. Narrow spec.nodeSelector.")
    return [NodeGroup(role=role, names=by_role[role]) for role in Role if role in by_role], skipped


def _matches(spec: ScanSpec, node: Node, role: Role) -> bool:
    if not spec.node_selector.items() <= node.labels.items():
        return False
    if not all(requirement.matches(node.labels) for requirement in spec.node_selector_expressions):
        return False
    if spec.scan_type is ScanType.CONTROL_PLANE:
        return role is not Role.WORKER
    return spec.scan_type is ScanType.ALL or role is Role.WORKER or _ROLE_PREFIX + "worker" in node.labels


def _reason_to_skip(node: Node, has_checks: bool) -> str:
    if not node.is_linux:
        return "NotLinux"
    if node.being_deleted:
        return DELETED
    if node.obstacle:
        return node.obstacle
    if node.not_ready_since:
        return "NotReady"
    return "" if has_checks else "NoChecksForRole"


def _nothing_to_scan(spec: ScanSpec, skipped: list[SkippedNode]) -> ScanProblem:
    if skipped:
        reasons = ", ".join(sorted({node.reason for node in skipped}))
        message = f"Every matching node was skipped ({reasons}). Make one Ready, then scan again."
    else:
        selector = " and spec.nodeSelector" if spec.node_selector or spec.node_selector_expressions else ""
        message = (
            f"No node matches scanType {spec.scan_type}{selector}. Compare with `kubectl get nodes --show-labels`."
        )
    return ScanProblem("NoMatchingNodes", message)
