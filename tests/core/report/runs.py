"""Runs as the operator would store them, made from the sample outputs with the real parsers and the real tally."""

import io
import json
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from compliance_operator.core.evidence import signing
from compliance_operator.core.evidence.writer import ArchiveWriter
from compliance_operator.core.report import formats
from compliance_operator.core.report.builder import ReportBuilder
from compliance_operator.core.report.model import TrendPoint
from compliance_operator.core.results import seal
from compliance_operator.core.results.ages.clocks import Clocks
from compliance_operator.core.results.drift.comparison import as_baseline, compare
from compliance_operator.core.results.evaluation import NodeType, Role
from compliance_operator.core.results.exceptions import AppliedException
from compliance_operator.core.results.failure import scan_error
from compliance_operator.core.results.records import CLUSTER, NodeRecord, Origin, RuleText, RunRecord, SkippedNode
from compliance_operator.core.results.tally import Tally
from tests.core.scanners.support import RECORDED, read_saved
from tests.fixtures.builtin_output import builtin_evaluation, cluster_evaluation
from tests.fixtures.outputs import kube_bench_output, xccdf_output

STARTED = datetime(2026, 5, 28, 14, 30, 22, tzinfo=UTC)
_TARGETS = {"worker": "node", "control-plane": "master,controlplane,etcd,node", "cluster": "policies"}


def cis(role="worker", statuses=None, *, benchmark="cis-1.12", all_pass=False):
    return _read(kube_bench_output(_TARGETS[role], benchmark, statuses, all_pass=all_pass), role)


def stig(role="worker", results=None):
    return _read(xccdf_output(role, results), role)


@cache
def _read(output, role):
    return read_saved(output, Role(role))


def broken(evaluation, *, keep_checks=False):
    error = scan_error("ScannerFailed", "The scanner ran out of memory.")
    if keep_checks:
        return replace(evaluation, checks=[*evaluation.checks, error])
    return replace(evaluation, checks=[error], rules=[])


def exception(name, kind, check_ids, **terms):
    usual = {
        "scanner": "kube-bench",
        "benchmark": "cis-1.12",
        "reason": "The next node image corrects it.",
        "owner": "platform team",
        "expires": STARTED + timedelta(days=20),
    }
    return AppliedException(name=name, type=kind, check_ids=check_ids, **usual | terms)


@dataclass
class StoredRun:
    run: RunRecord
    records: dict[str, NodeRecord]  # by the name of the resource
    rule_texts: dict[str, RuleText]
    scan_spec: dict | None = None

    def report(self, only_node="", namespace=""):
        builder = ReportBuilder(self.run, only_node=only_node, namespace=namespace)
        for record in self.records.values():
            builder.add(record, self.rule_texts[record.rule_set_ref])
        return builder.finish()

    def archive(self, key):
        """Sealed as the operator seals it, and unsigned without a key."""
        spec = self.run.stored() | ({} if self.scan_spec is None else {"plan": {"scan": self.scan_spec}})
        files = {seal.RESULT_PATH: spec}
        files |= {seal.rules_path(name): text.stored() for name, text in self.rule_texts.items()}
        files |= {seal.node_path(name): record.stored() for name, record in self.records.items()}
        digest = seal.run_digest(seal.manifest({path: seal.sha256(seal.canonical(one)) for path, one in files.items()}))
        sealed = signing.sign(digest, key) if key else seal.Seal(digest=digest)
        output = io.BytesIO()
        with closing(ArchiveWriter(output, spec | {"seal": sealed.stored()})) as writer:
            for name, text in self.rule_texts.items():
                writer.add_rule_set(name, text.stored())
            for name, record in self.records.items():
                writer.add_node(name, record.stored())
            writer.finish()
        return output.getvalue()


def stored_run(by_node, *, exceptions=(), skipped=None, days_later=0, known=None, after=None):
    started = STARTED + timedelta(days=days_later)
    ended, scan_id, first = (
        started + timedelta(seconds=48),
        f"{started:%Y%m%d-%H%M%S}-a7f3",
        next(iter(by_node.values())),
    )
    run = RunRecord(
        scan_id=scan_id,
        scan_name="weekly",
        scanner=first.scanner,
        benchmark=first.benchmark,
        tailoring=first.tailoring,
        node_count=sum(one.node_type is not NodeType.CLUSTER for one in by_node.values()),
        summary=dict.fromkeys(("pass", "fail", "warn", "info", "error", "total", "notApplicable", "notChecked"), 0),
        scan_start_time=started,
        skipped_nodes=[SkippedNode(node_name=name, reason=reason) for name, reason in (skipped or {}).items()],
        origin=Origin(cluster_id="0b7e6c1a-5d0c-4f4e-9d53-2a1c8e7f6b90", kubernetes_version="v1.34.3"),
    )
    clocks = after and Clocks.unpacked(after.run.ages.clocks)
    tally, records, rule_texts, named = Tally(run, exceptions, ended, None, known, clocks), {}, {}, {}
    for number, (node, evaluation) in enumerate(by_node.items()):
        if id(evaluation.rules) not in named:
            text = RuleText.of(evaluation)
            named[id(evaluation.rules)] = text.name()
            rule_texts[text.name()] = text
        name = f"weekly-{scan_id}-{number}"
        records[name] = NodeRecord.of(
            evaluation,
            scan_name=run.scan_name,
            scan_id=scan_id,
            node_name=node,
            started=started,
            ended=ended,
            rule_set_ref=named[id(evaluation.rules)],
        )
        tally.add(name, records[name], {rule.id: rule for rule in evaluation.rules})
    return StoredRun(run.model_copy(update=tally.outcome(require_full_coverage=False)), records, rule_texts)


def three_nodes(**changed):
    usual = {"cp-1": cis("control-plane"), "worker-1": cis(), "worker-2": cis(), CLUSTER: cis("cluster")}
    return usual | {name.replace("_", "-"): evaluation for name, evaluation in changed.items()}


def eventful_run():
    """A waiver, an attestation, a node that differs, one whose scan failed and one that was skipped."""
    return stored_run(
        three_nodes(worker_2=cis(statuses={"4.2.1": "FAIL"}), worker_3=broken(cis())),
        exceptions=[
            exception("old-image", "Waiver", ["4.1.9"], nodes=["worker-1"]),
            exception("single-sign-on", "Attestation", ["3.1.1"], reason="People sign in through OIDC."),
        ],
        skipped={"worker-4": "NotReady"},
    )


def with_history():
    """The report of a third run, in which one check is new, one is fixed and two are excused."""
    earlier = three_nodes(worker_1=cis(statuses={"4.2.4": "FAIL"}))
    reports = [stored_run(earlier, days_later=days).report() for days in (-14, -7)]
    latest = three_nodes(worker_2=cis(statuses={"4.2.1": "FAIL"}))
    exceptions = eventful_run().run.exceptions
    reports.append(stored_run(latest, exceptions=exceptions, known=as_baseline(reports[-1])).report())
    trend = [
        TrendPoint(one.run.scan_id, one.ended, one.verdict, one.run.benchmark, one.summary, one.run.findings, 3, 3)
        for one in reports
    ]
    return replace(reports[-1], trend=trend, drift=compare(*reports[-2:]))


def eventful_stig_run():
    terms = {"scanner": "openscap", "benchmark": stig().benchmark}
    results = {"V-900003": "notchecked", "V-900004": "error", "V-900006": "informational"}
    return stored_run(
        {"cp-1": stig("control-plane", results), "worker-1": stig(), "worker-2": stig(results={"V-900005": "fail"})},
        exceptions=[exception("old-image", "Waiver", ["V-900007"], nodes=["worker-1"], **terms)],
    )


def workload(namespace, name, **pod):
    template = {"spec": {"containers": [{"name": "app", "image": "shop/app:1"}], **pod}}
    return {"kind": "Deployment", "metadata": {"namespace": namespace, "name": name}, "spec": {"template": template}}


def _teams():
    admin = {
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "everyone-is-admin"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "staff"}],
    }
    open_to_the_node = {"hostPID": True, "volumes": [{"name": "root", "hostPath": {"path": "/"}}]}
    return [
        workload("shop", "cart", hostPID=True),
        workload("shop", "web"),
        workload("ops", "agent", **open_to_the_node),
        admin,
    ]


@cache
def builtin_run(benchmark="cis-1.12"):
    """Two teams' workloads, of which one has a waiver, a node whose scan failed, and two that were skipped."""
    worker = builtin_evaluation("worker", benchmark)
    nodes = {"cp-1": builtin_evaluation("control-plane", benchmark), "worker-1": worker, "worker-2": broken(worker)}
    agent = {"kind": "Deployment", "namespace": "ops", "name": "agent"}
    return stored_run(
        nodes | {CLUSTER: cluster_evaluation(_teams(), benchmark)},
        exceptions=[exception("node-agent", "Waiver", ["5.2.3"], scanner="builtin", objects=[agent])],
        skipped={"worker-3": "NotReady", "windows-1": "NotLinux"},
    )


def many_workloads(count):
    """Ten to a namespace, and each fails seven checks."""
    return {CLUSTER: cluster_evaluation([workload(f"team-{n // 10}", f"service-{n}") for n in range(count)])}


def recorded_run(**files):
    """Of what a real scanner printed. The keys are roles."""
    roles = {role.replace("_", "-"): (RECORDED / name).read_bytes() for role, name in files.items()}
    return stored_run({CLUSTER if role == "cluster" else role: _read(output, role) for role, output in roles.items()})


def openscap_run():
    return recorded_run(control_plane="openscap/control-plane-arf.xml", worker="openscap/worker.xml")


def long_name(number):
    return f"ip-10-{number // 250}-{number % 250}.general-purpose-pool.eu-central-1.compute.".ljust(63, "x")[:63]


def many_nodes(count):
    """Names of 63 characters, and one worker in ten fails a check that the others pass."""
    rare = ("4.1.1", "4.1.2", "4.1.5", "4.1.6", "4.1.10", "4.2.1", "4.2.2", "4.2.4")
    kinds = [cis(statuses={check: "FAIL"}) for check in rare]
    usual, control_plane = cis(), cis("control-plane")
    workers = {long_name(n): usual if n % 10 else kinds[n // 10 % len(kinds)] for n in range(3, count)}
    return {long_name(n): control_plane for n in range(3)} | workers | {CLUSTER: cis("cluster")}


def rendered(report, format_name, language="en"):
    return b"".join(formats.render(report, format_name, language))


def as_json(report, format_name="json"):
    return json.loads(rendered(report, format_name))
