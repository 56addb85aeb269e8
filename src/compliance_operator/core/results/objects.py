"""The objects that a cluster-wide check names."""

from dataclasses import dataclass, field
from typing import Any

ObjectKey = tuple[str, str, str]


def _described(description: str, **default: Any) -> Any:
    return field(metadata={"description": description}, **default)


# Not a Model, which is eight times the size: a run can name hundreds of thousands.
@dataclass(frozen=True, slots=True)
class NamedObject:
    """One object of the cluster, and what is wrong with it."""

    kind: str = _described("Such as Deployment. A pod is named by its top owner.")
    name: str = _described("Its name.")
    namespace: str = _described("Empty if it has none.", default="")
    detail: str = _described("What was found.", default="")
    faults: tuple[str, ...] = _described(
        "Each thing that it does, where `detail` does not list them all.", default=(), kw_only=True
    )

    @property
    def key(self) -> ObjectKey:
        return self.namespace, self.kind, self.name

    @property
    def home(self) -> str:
        """The namespace whose team answers for it."""
        return self.name if self.kind == "Namespace" else self.namespace

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


@dataclass(frozen=True, slots=True)
class ManifestObject(NamedObject):
    """One that is still in a file."""

    file: str = ""
    line: int = 0  # 0 if it is the whole file
    group: str = ""  # the folder of the chart or overlay that gave it

    @property
    def place(self) -> str:
        """Several overlays can build on one line of a base."""
        at = f"{self.file}:{self.line}" if self.line else self.file
        is_plain = self.group in ("", ".") or self.file.startswith(f"{self.group}/")
        return at if is_plain else f"{at}, in {self.group}"
