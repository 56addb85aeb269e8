"""Labels, annotations, and the names of a run's objects. Names derive from the plan, so a step can repeat."""

import hashlib
import re
import secrets
from datetime import UTC, datetime

GROUP = "compliance.openfuyao.cn"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

SCAN_ID = f"{GROUP}/scan-id"
SCAN_NAME = f"{GROUP}/scan-name"  # a label, cut to fit; on Jobs also an annotation with the whole name
SCAN_UID = f"{GROUP}/scan-uid"  # tells a scan from an earlier one of the same name
SCANNER = f"{GROUP}/scanner"
NODE = f"{GROUP}/node"  # as SCAN_NAME
NODE_TYPE = f"{GROUP}/node-type"
ATTEMPT = f"{GROUP}/attempt"
COLLECTED = f"{GROUP}/collected"  # on a Job that is kept only for jobTTL
PART = f"{GROUP}/part"  # on a node result that only holds some of another's objects
ARCHIVED = f"{GROUP}/archived"  # on a result: "true" if its run is in the archive, "never" if its seal is broken
AWAITS_ARCHIVE = f"{GROUP}/awaits-archive"  # on a result: "true" while it is held, "false" once someone gives it up
SCAN_DELETED = f"{GROUP}/scan-deleted"  # on a result that follows its scan once the archive has it
NOTIFIED = f"{GROUP}/notified"  # on a result of which the webhook has been told
TRIGGER = f"{GROUP}/trigger"
BASELINE = f"{GROUP}/baseline"  # on a scan: the ID of the run whose open findings someone has accepted
SEEN = f"{GROUP}/seen"  # on a drafted attestation: digests of the objects that its check listed then
APPROVED = f"{GROUP}/approved"  # on an exception that came of a request: the digest of the terms that were approved
PING = f"{GROUP}/ping"  # on a scan: the operator removes it, which shows that one is at work
AGGREGATE_TO_SCAN = f"{GROUP}/aggregate-to-scan"  # on a ClusterRole whose rights the cluster-wide scan pod gets
AGGREGATE_TO_MANAGER = f"{GROUP}/aggregate-to-manager"  # on one whose rights the manager gets, to read parameters
ADMISSION = f"{GROUP}/admission"  # on what `admission` prints: the benchmark
ADMISSION_RULE = f"{GROUP}/rule"  # an annotation on such a policy
EXCLUSIONS = f"{GROUP}/exclusions"  # another: by waiver, when its exclusion should end, as JSON
FINALIZER = f"{GROUP}/scan-cleanup"  # set by version 0.1.0, and only ever removed

_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?")


def new_scan_id(now: datetime) -> str:
    """The archive orders runs by ID, so the suffix starts with the fraction of the second."""
    return f"{now.astimezone(UTC):%Y%m%d-%H%M%S}-{now.microsecond * 256 // 10**6:02x}{secrets.token_hex(1)}"


def label_value(name: str) -> str:
    """The name itself where it is a valid label value, or else its start and a hash."""
    return name if _LABEL_VALUE.fullmatch(name) else f"{_stem(name, 50)}-{_hash(name)}"


def result_name(scan_name: str, scan_id: str) -> str:
    return f"{_fitted(scan_name)}-{scan_id}"


def node_result_name(scan_name: str, scan_id: str, node_name: str) -> str:
    return f"{result_name(scan_name, scan_id)}-{_hash(scan_name, node_name)}"


def job_name(scan_name: str, scan_id: str, node_name: str, attempt: int) -> str:
    """At most 63 characters, because the Job controller puts it in a label."""
    name = f"{_stem(scan_name, 20)}-{scan_id}-{_hash(scan_name, node_name)}"
    return name if attempt == 1 else f"{name}-{attempt}"


def run_labels(scan_name: str, scan_uid: str, scan_id: str, scanner: str) -> dict[str, str]:
    return {SCAN_ID: scan_id, SCAN_NAME: label_value(scan_name), SCAN_UID: scan_uid, SCANNER: scanner}


def run_selector(scan_uid: str, scan_id: str) -> str:
    """Selects the results, Jobs and pods of one run."""
    return f"{SCAN_UID}={scan_uid},{SCAN_ID}={scan_id}"


def _fitted(scan_name: str) -> str:
    return scan_name if len(scan_name) <= 200 else f"{_stem(scan_name, 180)}-{_hash(scan_name)}"


def _stem(name: str, length: int) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name)[:length].strip("-")


def _hash(*names: str) -> str:
    return hashlib.sha256("/".join(names).encode()).hexdigest()[:12]
