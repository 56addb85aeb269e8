"""What the reading of a repository comes to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from compliance_operator.core.results.objects import NamedObject


class Manifest(NamedTuple):
    """One object. Its `apiVersion` and `kind` are text, and it is no List."""

    item: dict[str, Any]
    file: str  # as the user would name it
    line: int
    # The folder of the chart or overlay that gave it, whose objects are applied together. Empty for a loose file.
    group: str = ""


class Unread(NamedTuple):
    file: str
    line: int  # 0 if the cause is in no one line
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


@dataclass
class Account:
    """Of all that gave no manifest."""

    unread: list[Unread] = field(default_factory=list)  # any one makes the verdict Error
    passed_over: Counter[str] = field(default_factory=Counter)  # by what they are, such as "with no kind"
    excluded: list[str] = field(default_factory=list)  # files and folders
    # The resources of Argo CD and Flux that apply what cannot be rendered here, and why.
    not_rendered: list[tuple[NamedObject, str]] = field(default_factory=list)
