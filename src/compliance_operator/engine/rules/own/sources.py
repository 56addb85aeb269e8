"""The documents that define a ComplianceBenchmark: itself, its parents, and their policies, bindings and parameters."""

import base64
import json
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic import ValidationError

from compliance_operator.api.meta import LabelSelector
from compliance_operator.core.results.failure import ScanProblem
from compliance_operator.core.results.records import stored_size
from compliance_operator.core.results.seal import canonical, sha256
from compliance_operator.core.text.words import some_names

Json = dict[str, Any]

BENCHMARK = "ComplianceBenchmark"
POLICY = "ValidatingAdmissionPolicy"
BINDING = "ValidatingAdmissionPolicyBinding"
INVALID = "InvalidBenchmark"
MAX_DEPTH = 8
# The plan holds them, beside the names of all nodes.
MAX_DEFINITION_BYTES = 300_000
# Linux starts no program that has a variable of 128 KiB.
_MAX_PACKED_BYTES = 120_000
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class InvalidBenchmark(ScanProblem):
    """It cannot be run at all."""

    def __init__(self, name: str, problems: Sequence[str]) -> None:
        more = f" There are {len(problems) - 3} more problems." if len(problems) > 3 else ""
        super().__init__(INVALID, f"The benchmark {name} cannot be used. {' '.join(problems[:3])}{more}")
        self.problems = problems


@dataclass(frozen=True)
class Sources:
    name: str
    documents: Sequence[Json]
    unreadable: Mapping[str, str] = field(
        default_factory=dict
    )  # by policy: why it, or its parameters, could not be had
    is_sealed: bool = field(default=False, compare=False)  # by a run, so what it lacks is not looked for

    @classmethod
    def of(cls, documents: Iterable[Json], place: str, unreadable: Mapping[str, str] | None = None) -> Self:
        """Of the one benchmark among them that no other extends. Raises InvalidBenchmark."""
        documents = [essence(each) for each in documents]
        benchmarks = [each for each in documents if each["kind"] == BENCHMARK]
        parents = {parent_of(each) for each in benchmarks}
        names = sorted({name_of(each) for each in benchmarks})
        if len(leaves := [name for name in names if name not in parents] or names[:1]) != 1:
            found = f"{some_names(leaves)}, and none of them extends the others" if leaves else f"no {BENCHMARK}"
            raise InvalidBenchmark(f"in {place}", [f"It holds {found}."])
        return cls(leaves[0], documents, unreadable or {})

    @classmethod
    def from_text(cls, text: str) -> Self:
        stored = json.loads(text)
        return replace(cls.of(stored["items"], "the plan", stored.get("unreadable")), is_sealed=True)

    @classmethod
    def unpacked(cls, packed: str) -> Self:
        return cls.from_text(zlib.decompress(base64.b64decode(packed)).decode())

    @property
    def text(self) -> str:
        """A List, which `--benchmark` reads as it does any file."""
        items = sorted(self.documents, key=lambda each: (each["kind"], namespace_of(each), name_of(each)))
        gaps = {"unreadable": self.unreadable} if self.unreadable else {}
        return canonical({"apiVersion": "v1", "kind": "List", "items": items, **gaps}).decode()

    @property
    def packed(self) -> str:
        return base64.b64encode(zlib.compress(self.text.encode())).decode()

    @property
    def digest(self) -> str:
        return f"sha256:{sha256(self.text.encode())}"

    def require_storable(self) -> None:
        """Raises InvalidBenchmark."""
        if stored_size({"text": self.text}) > MAX_DEFINITION_BYTES or len(self.packed) > _MAX_PACKED_BYTES:
            limits = f"{MAX_DEFINITION_BYTES:,} bytes, or {_MAX_PACKED_BYTES:,} once compressed"
            raise InvalidBenchmark(self.name, [f"With its policies and parameters it is over {limits}. Divide it."])

    def for_nodes(self) -> Self:
        """A node's pod judges no policy, and has no business with their parameters."""
        return replace(self, documents=self.all(BENCHMARK), unreadable={})

    def trimmed(self) -> Self:
        """Without the documents that no check refers to."""
        policies = [each for each in self.all(POLICY) if name_of(each) in self._policy_names()]
        used = [
            each for policy in policies for each in (*self.bindings_of(name_of(policy)), *self.parameters_of(policy))
        ]
        kept = {id(each) for each in (*self.all(BENCHMARK), *policies, *used)}
        return replace(self, documents=[each for each in self.documents if id(each) in kept])

    def is_whole(self, built_in: Collection[str]) -> bool:
        return not self.missing_parent(built_in) and not self.missing_policies()

    def missing_parent(self, built_in: Collection[str]) -> str:
        parents = set(map(parent_of, self.all(BENCHMARK)))
        return min(parents - {"", *built_in, *map(name_of, self.all(BENCHMARK))}, default="")

    def missing_policies(self) -> list[str]:
        return sorted(self._policy_names() - set(map(name_of, self.all(POLICY))))

    def _policy_names(self) -> set[str]:
        lists = (spec_of(each).get("checks") for each in self.all(BENCHMARK))
        checks = (check for each in lists if isinstance(each, list) for check in each if isinstance(check, dict))
        return {name for check in checks if isinstance(name := check.get("policy"), str) and name}

    def all(self, kind: str) -> list[Json]:
        return [each for each in self.documents if each["kind"] == kind]

    def named(self, kind: str, name: str) -> Json | None:
        return next((each for each in self.all(kind) if name_of(each) == name), None)

    def bindings_of(self, policy: str) -> list[Json]:
        return [each for each in self.all(BINDING) if spec_of(each).get("policyName") == policy]

    def parameters_of(self, policy: Json) -> list[Json]:
        """Only those that its bindings refer to, so that an edit of another policy's is no change of this one."""
        kind = spec_of(policy).get("paramKind")
        wanted = (kind.get("apiVersion"), kind.get("kind")) if isinstance(kind, dict) else None
        references = [spec_of(each).get("paramRef") for each in self.bindings_of(name_of(policy))]
        of_kind = (each for each in self.documents if (each["apiVersion"], each["kind"]) == wanted)
        return [each for each in of_kind if any(refers_to(reference, each) for reference in references)]


def essence(document: Json) -> Json:
    """Without what changes by itself, so that the digest does not, and without a Secret's data."""
    metadata, kind = document["metadata"], document["kind"]
    head = {"apiVersion": document["apiVersion"], "kind": kind}
    if kind in (BENCHMARK, POLICY, BINDING):
        return {**head, "metadata": {"name": metadata["name"]}, "spec": document.get("spec")}
    annotations = {key: each for key, each in (metadata.get("annotations") or {}).items() if key != _LAST_APPLIED}
    kept = {key: metadata.get(key) for key in ("name", "namespace", "labels")} | {"annotations": annotations}
    rest = {"type": document.get("type", "Opaque")} if kind == "Secret" else document
    return {**rest, **head, "metadata": {key: each for key, each in kept.items() if each}}


def refers_to(reference: object, parameter: Json) -> bool:
    """A binding's paramRef. One that is not valid is left for the policy's check to report."""
    if not isinstance(reference, dict):
        return False
    try:
        selector = LabelSelector.model_validate(reference.get("selector") or {})
    except ValidationError:
        return True
    is_there = not namespace_of(parameter) or reference.get("namespace") in (None, "", namespace_of(parameter))
    is_named = reference.get("name") in (None, "", name_of(parameter))
    return is_there and is_named and selector.matches(parameter["metadata"].get("labels", {}))


def name_of(document: Json) -> str:
    return str(document["metadata"]["name"])


def namespace_of(document: Json) -> str:
    return str(document["metadata"].get("namespace", ""))


def spec_of(document: Json) -> Json:
    return spec if isinstance(spec := document.get("spec"), dict) else {}


def parent_of(benchmark: Json) -> str:
    return str(spec_of(benchmark).get("extends") or "").strip().lower()
