"""The digest of a run. It covers the stored JSON itself, so that later models cannot change it.

A run is a set of files: the result without its seal, each node's result, and each rule set. The manifest
lists their SHA-256 digests as `sha256sum` does. The run's digest is that of the manifest, and the
signature is Ed25519 over the digest's text.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from compliance_operator.core.model import Field, Model

RESULT_PATH = "result.json"


class Seal(Model):
    digest: str = Field(description="sha256: and the digest of the run's manifest.")
    signature: str = Field("", description="Ed25519 over the digest's text, in base64. Absent without a key.")
    key_id: str = Field("", alias="keyID", description="sha256: and the digest of the raw public key.")


def canonical(value: Mapping[str, Any]) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def node_path(node_result_name: str) -> str:
    return f"nodes/{node_result_name}.json"


def rules_path(rule_set_name: str) -> str:
    return f"rules/{rule_set_name}.json"


def result_file(result_spec: Mapping[str, Any]) -> bytes:
    return canonical({key: value for key, value in result_spec.items() if key != "seal"})


def manifest(digests_by_path: Mapping[str, str]) -> bytes:
    return "".join(f"{digests_by_path[path]}  {path}\n" for path in sorted(digests_by_path)).encode()


def run_digest(manifest_content: bytes) -> str:
    return f"sha256:{sha256(manifest_content)}"


class Files:
    """Gathers a run's node results, one at a time."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def add_node(self, name: str, spec: Mapping[str, Any]) -> None:
        self._digests[node_path(name)] = sha256(canonical(spec))

    def add_all(self, others: "Files") -> None:
        self._digests |= others._digests

    def digest(self, result_spec: Mapping[str, Any], rule_sets: Mapping[str, Mapping[str, Any]]) -> str:
        rules = {rules_path(name): sha256(canonical(spec)) for name, spec in rule_sets.items()}
        return run_digest(manifest({**self._digests, **rules, RESULT_PATH: sha256(result_file(result_spec))}))
