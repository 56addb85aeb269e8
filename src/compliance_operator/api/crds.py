"""Our CustomResourceDefinitions: their names, printer columns and CEL rules."""

from functools import partial

from compliance_operator.api import certificate
from compliance_operator.api.benchmark import ComplianceBenchmark
from compliance_operator.api.chain import ComplianceChain
from compliance_operator.api.exception import ComplianceException
from compliance_operator.api.names import GROUP, VERSION
from compliance_operator.api.namespace_report import ComplianceHeartbeat, ComplianceNamespaceReport
from compliance_operator.api.request import ComplianceExceptionRequest
from compliance_operator.api.results import ComplianceRuleSet, ComplianceScanNodeResult, ComplianceScanResult
from compliance_operator.api.scan import ComplianceScan
from compliance_operator.api.schema import AGE, Column, CustomResource
from compliance_operator.core.results.records import SCHEMA_VERSION

_ours = partial(CustomResource, group=GROUP, version=VERSION)
_IMMUTABLE = {"rule": "self == oldSelf", "message": "a stored result cannot be changed"}

CUSTOM_RESOURCES = [
    _ours(
        ComplianceScan,
        short_names=["cscan"],
        categories=["compliance"],
        columns=[
            Column("Scanner", "string", ".spec.scanner"),
            Column("Phase", "string", ".status.phase"),
            Column("Progress", "string", ".status.progress"),
            Column("Result", "string", ".status.lastScanResult"),
            Column("LastScan", "date", ".status.lastScanTime"),
            AGE,
            Column("ScanID", "string", ".status.lastScanID", wide=True),
            Column("Benchmark", "string", ".status.scanHistory[0].benchmark", wide=True),
            Column("Pass", "integer", ".status.scanHistory[0].summary.pass", wide=True),
            Column("Fail", "integer", ".status.scanHistory[0].summary.fail", wide=True),
            Column("Warn", "integer", ".status.scanHistory[0].summary.warn", wide=True),
            Column("Next", "string", ".status.nextScheduleTime", wide=True),
        ],
    ),
    _ours(
        ComplianceScanResult,
        short_names=["csres"],
        categories=["compliance"],
        written_by_users=False,
        spec_defaults={"schemaVersion": SCHEMA_VERSION},
        spec_rules=[_IMMUTABLE | {"rule": "!has(oldSelf.scanEndTime) || self == oldSelf"}],
        columns=[
            Column("ScanName", "string", ".spec.scanName"),
            Column("ScanID", "string", ".spec.scanID"),
            Column("Result", "string", ".spec.result"),
            Column("Pass", "integer", ".spec.summary.pass"),
            Column("Fail", "integer", ".spec.summary.fail"),
            Column("Total", "integer", ".spec.summary.total"),
            AGE,
        ],
    ),
    _ours(
        ComplianceScanNodeResult,
        short_names=["csnsr"],
        atomic_spec=True,
        written_by_users=False,
        spec_rules=[_IMMUTABLE],
        columns=[
            Column("ScanName", "string", ".spec.scanName"),
            Column("Node", "string", ".spec.nodeName"),
            Column("Pass", "integer", ".spec.passCount"),
            Column("Fail", "integer", ".spec.summary.fail"),
            Column("Warn", "integer", ".spec.summary.warn"),
            Column("Error", "integer", ".spec.summary.error"),
            AGE,
        ],
    ),
    _ours(
        ComplianceRuleSet,
        short_names=["csrules"],
        written_by_users=False,
        spec_rules=[_IMMUTABLE],
        columns=[Column("Scanner", "string", ".spec.scanner"), Column("Benchmark", "string", ".spec.benchmark"), AGE],
    ),
    _ours(
        ComplianceChain,
        short_names=["cschain"],
        written_by_users=False,
        columns=[Column("Runs", "integer", ".spec.number"), Column("Latest", "string", ".spec.latest.scanID"), AGE],
    ),
    _ours(
        ComplianceException,
        short_names=["cexc"],
        categories=["compliance"],
        columns=[
            Column("Type", "string", ".spec.type"),
            Column("Benchmark", "string", ".spec.benchmark"),
            Column("Phase", "string", ".status.phase"),
            Column("Owner", "string", ".spec.owner"),
            Column("Expires", "string", ".spec.expires"),
            AGE,
            Column("Checks", "string", ".spec.checkIDs", wide=True),
            Column("Excused", "integer", ".status.excused", wide=True),
            Column("Message", "string", ".status.message", wide=True),
        ],
    ),
    _ours(
        ComplianceExceptionRequest,
        short_names=["cexr"],
        namespaced=True,
        columns=[
            Column("Checks", "string", ".spec.checkIDs"),
            Column("RequestedBy", "string", ".spec.requestedBy"),
            Column("Phase", "string", ".status.phase"),
            AGE,
            Column("Message", "string", ".status.message"),
            Column("Expires", "string", ".spec.expires", wide=True),
            Column("Exception", "string", ".status.exception", wide=True),
        ],
    ),
    _ours(
        ComplianceBenchmark,
        short_names=["cbench"],
        categories=["compliance"],
        columns=[
            Column("Extends", "string", ".spec.extends"),
            Column("Checks", "integer", ".status.checks"),
            Column("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
            Column("Message", "string", '.status.conditions[?(@.type=="Ready")].message'),
            AGE,
            Column("Title", "string", ".spec.title", wide=True),
        ],
    ),
    _ours(
        ComplianceNamespaceReport,
        short_names=["cnr"],
        categories=["findings"],
        namespaced=True,
        atomic_spec=True,
        written_by_users=False,
        columns=[
            Column("Result", "string", ".spec.result"),
            *(Column(name, "integer", f".spec.counts.{name.lower()}") for name in ("High", "Medium", "Low", "Overdue")),
            Column("Problem", "string", ".spec.problem.reason"),
            Column("Changed", "date", ".spec.changed"),
            Column("Fix first", "string", ".spec.fixFirst"),
            Column("Excused", "integer", ".spec.counts.excused", wide=True),
            Column("Manual", "integer", ".spec.counts.manual", wide=True),
            Column("Owner", "string", ".spec.owner", wide=True),
            Column("Benchmark", "string", ".spec.benchmark", wide=True),
        ],
    ),
    _ours(
        ComplianceHeartbeat,
        short_names=["cbeat"],
        categories=["findings"],
        written_by_users=False,
        columns=[
            Column("State", "string", ".spec.state"),
            Column("Last run", "date", ".spec.scanEndTime"),
            Column("Stale at", "string", ".spec.staleAt"),
            Column("ScanID", "string", ".spec.scanID", wide=True),
        ],
    ),
    CustomResource(
        certificate.KdcCertificate,
        group=certificate.GROUP,
        version=certificate.VERSION,
        short_names=[],
        # The API server fills in a field's default only where its parent is there.
        spec_defaults={"deliveryPolicy": {}},
        columns=[
            Column("Domains", "string", ".spec.domains"),
            Column("Expires", "string", ".status.notAfter"),
            Column("Clusters", "string", ".status.clustersSynced"),
            Column("AutoReplace", "boolean", ".spec.deliveryPolicy.autoReplace"),
            Column("Targets", "integer", ".status.targetCounts.total"),
            Column("Status", "string", '.status.conditions[?(@.type=="Ready")].reason'),
            AGE,
            Column("LeftAlone", "integer", ".status.targetCounts.leftAlone", wide=True),
            Column("Failed", "integer", ".status.targetCounts.failed", wide=True),
            Column("LastSync", "date", ".status.lastSyncTime", wide=True),
        ],
    ),
]
