"""What one rule concludes, and how a setting is shown: its value, and where that came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from compliance_operator.core.results.checks import Status
from compliance_operator.core.results.findings import Action, Remedy
from compliance_operator.core.results.objects import NamedObject
from compliance_operator.engine.facts.node import Setting, Source

_WHERE = {Source.FLAG: "flag in", Source.FILE: "in", Source.ENVIRONMENT: "variable in"}


@dataclass(frozen=True)
class Conclusion:
    status: Status
    found: str = ""
    expected: str = ""
    remedy: Remedy | None = None
    reason: str = ""
    by_default: bool = False
    objects: Sequence[NamedObject] = ()
    # Only of files:
    untold: Sequence[NamedObject] = ()  # those that it would take more files to judge
    out_of_scope: bool = False  # no file could answer it


def about(setting: Setting, holds: bool, expected: str, remedy: Remedy, *, found: str = "") -> Conclusion:
    """`found` takes the place of the setting's name and value."""
    found = described(setting, found)
    if holds and setting.newer_file:
        reason = f"{setting.newer_file} changed after the component started. Restart it, then scan again."
        return Conclusion(Status.WARN, found, expected, Remedy(action=Action.RESTART, file=setting.newer_file), reason)
    if holds and setting.doubt:
        return Conclusion(Status.WARN, found, expected, reason=setting.doubt)
    status = Status.PASS if holds else Status.FAIL
    return Conclusion(status, found, expected, remedy, by_default=holds and setting.source is Source.DEFAULT)


def change(action: Action, setting: Setting, wanted: str = "") -> Remedy:
    return Remedy(action=action, setting=setting.name, wanted=wanted, file=setting.place)


def set_to(setting: Setting, value: Any) -> Remedy:
    return change(Action.SET, setting, _written(setting, value))


def described(setting: Setting, found: str = "") -> str:
    assignment = (
        f"{setting.name}{'=' if _is_a_word(setting) else ': '}{'' if found else _written(setting, setting.value)}"
    )
    if setting.source is not Source.DEFAULT:
        origin = setting.origin or f"{_WHERE[setting.source]} {setting.place}"
        return f"{found or assignment} ({origin})"
    return f"{found or assignment} (default)" if found or setting.is_set else f"{setting.name} is not set"


def _is_a_word(setting: Setting) -> bool:
    """A flag or a variable, as opposed to a key in YAML."""
    return setting.name.startswith(("-", "ETCD_"))


def _written(setting: Setting, value: Any) -> str:
    if _is_a_word(setting):
        return spelled(value)
    return f"[{', '.join(value)}]" if isinstance(value, tuple | list) else spelled(value) or repr("")


def spelled(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
