"""What `check manifests` judged, and what it did not. A pull request can change that, so every format tells it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from compliance_operator.core.results.drift.new_findings import Open
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.core.text.words import some_names

_MOST_NAMES = 20


@dataclass(frozen=True)
class ManifestScope:
    read: int  # objects
    namespace: str
    placed: int = 0  # the objects that name no namespace
    passed_over: Mapping[str, int] = field(default_factory=dict)  # by what they are
    excluded: Sequence[str] = ()  # files and folders
    out_of_scope: Sequence[str] = ()  # checks
    node_checks: int = 0  # which are out of scope too, and not in the report
    settings_file: str = ""
    settings: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those of that file that took effect
    exceptions: Sequence[str] = ()  # their files
    unbounded: Sequence[str] = ()  # the names of those that excused an object, whatever it does
    not_in_force: Sequence[str] = ()  # the names of those that have expired, or are for other checks
    baseline: str = ""  # its file
    new: Sequence[Open] = ()  # the open findings that it lacks
    known: int = 0  # how many others are open

    @cached_property
    def new_objects(self) -> frozenset[tuple[str, NamedObject]]:
        """Each with its check, and its place: one overlay's can be new while another's is not."""
        return frozenset((entry.id, offender.named) for entry, offender in self.new if offender)

    def notes(self, excused: int) -> Iterator[str]:
        """Those that could hide a finding come first, since some formats have room for only a few."""
        if self.settings:
            settings = ", ".join(f"{key}={'+'.join(values)}" for key, values in self.settings.items())
            yield f"Settings from {self.settings_file}: {settings}."
        if self.excluded:
            yield f"Excluded, and not judged: {some_names(self.excluded, _MOST_NAMES)}."
        if self.exceptions:
            yield f"Findings excused by {some_names(self.exceptions)}: {excused:,}."
        if self.unbounded:
            yield f"Waivers that list no `accepts`, and excuse whatever is done: {some_names(self.unbounded, 10)}."
        if self.baseline:
            yield f"Open findings that fail no gate, since the baseline {self.baseline} has them: {self.known:,}."
        if self.out_of_scope:
            yield f"Out of scope, since no file can answer them: {', '.join(self.out_of_scope)}."
        if self.node_checks:
            yield f"Checks on nodes, which are out of scope: {self.node_checks:,}."
        if self.not_in_force:
            yield f"Exceptions that have expired, or are for other checks: {some_names(self.not_in_force, 10)}."
        if self.placed:
            yield f"Objects that name no namespace, and were judged as in {self.namespace}: {self.placed:,}."
