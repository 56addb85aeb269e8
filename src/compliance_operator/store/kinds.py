"""Our kinds, as the client addresses them."""

from compliance_operator.api.names import API_VERSION
from compliance_operator.runtime.resources import Resource

SCANS = Resource(API_VERSION, "compliancescans", "ComplianceScan")
RESULTS = Resource(API_VERSION, "compliancescanresults", "ComplianceScanResult")
NODE_RESULTS = Resource(API_VERSION, "compliancescannoderesults", "ComplianceScanNodeResult")
RULE_SETS = Resource(API_VERSION, "compliancerulesets", "ComplianceRuleSet")
CHAINS = Resource(API_VERSION, "compliancechains", "ComplianceChain")
EXCEPTIONS = Resource(API_VERSION, "complianceexceptions", "ComplianceException")
REQUESTS = Resource(API_VERSION, "complianceexceptionrequests", "ComplianceExceptionRequest")
NAMESPACE_REPORTS = Resource(API_VERSION, "compliancenamespacereports", "ComplianceNamespaceReport")
HEARTBEATS = Resource(API_VERSION, "complianceheartbeats", "ComplianceHeartbeat")
