"""What the collectors know of a node. Plain data, in which what is not known says why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from compliance_operator.engine.facts.gaps import Absent, Gap, Unknown, View
from compliance_operator.engine.facts.versions import Version


class Source(Enum):
    FLAG = auto()
    FILE = auto()
    ENVIRONMENT = auto()
    DEFAULT = auto()


@dataclass(frozen=True)
class Setting:
    """The value that a component runs with."""

    value: Any
    source: Source
    name: str  # as an admin writes it in `place`: --profiling, enableProfiling or ETCD_AUTO_TLS
    place: str  # where it is set or, for a default, where to set it
    newer_file: str = ""  # one that bears on the value, and changed after the process read it
    origin: str = ""  # in words, if a distribution set it and `place` is only where to overrule that
    doubt: str = ""  # why a default may not be this version's

    @property
    def is_set(self) -> bool:
        """False and 0 are values. Only empty text and an empty list are none."""
        return self.value not in ("", ())

    def equals(self, wanted: object) -> bool:
        """Python would take 0 for false."""
        return type(self.value) is type(wanted) and self.value == wanted


class Authority(NamedTuple):
    """A CA's certificate. Each part is in DER."""

    key: bytes
    subject: bytes
    issuer: bytes


@dataclass(frozen=True)
class File:
    path: str  # on the node, or in words if the kubelet made it from a volume
    mode: int
    owner: str  # user:group, by name where the node has one
    volume: str = ""  # such as configmap/kube-proxy
    is_public: bool = False  # a ConfigMap's text, which was read and holds no credential


@dataclass(frozen=True)
class NodeFacts:
    settings: Mapping[str, Mapping[str, Setting | Gap] | Gap]  # by component, then by flag
    files: Mapping[str, Sequence[File] | Gap]  # by what they are for
    versions: Mapping[str, Version | Gap] = field(default_factory=dict)  # by component
    # Some installers run a second etcd, for Events. These are the node's facts with each such one in etcd's place.
    with_other_etcds: Sequence["NodeFacts"] = ()


class NodeView(View):
    """Each method raises Unknown or Absent."""

    def __init__(self, facts: NodeFacts) -> None:
        super().__init__()
        self._facts = facts

    def setting(self, component: str, name: str) -> Setting:
        settings = self._facts.settings[component]
        return self._take(
            settings if isinstance(settings, Unknown | Absent) else settings[name], "setting", component, name
        )

    def version(self, component: str) -> Version | None:
        """None if it is not known, which is no error by itself: most rules hold for every version."""
        version = self._facts.versions.get(component)
        return version if isinstance(version, Version) else None

    def files(self, group: str) -> Sequence[File]:
        return self._take(self._facts.files[group], "files", group)
