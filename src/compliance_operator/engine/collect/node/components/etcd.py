"""etcd: its --config-file alone if it has one, and otherwise its flags, then its ETCD_ variables."""

from dataclasses import replace
from typing import Any

from compliance_operator.engine.collect.node.components.certificates import authority_keys
from compliance_operator.engine.collect.node.running import NoEnvironment, Running
from compliance_operator.engine.collect.node.settings import Settings, attempt, from_file, resolved, value_at
from compliance_operator.engine.facts.components import Spec
from compliance_operator.engine.facts.gaps import Unknown, known
from compliance_operator.engine.facts.node import Setting, Source

_SET_BESIDE = {"listen-client-http-urls": "listen-client-urls", "wal-dir": "data-dir"}


def settings(etcd: Running) -> Settings:
    environment = attempt(etcd.environment)

    def follows_a_flag(spec: Spec) -> bool:
        """Where nothing could ever show its environment, flags that give some listeners or folders give all."""
        return spec.flag in _SET_BESIDE and bool(etcd.flags.given(etcd.specs[_SET_BESIDE[spec.flag]]))

    def without_file(spec: Spec) -> Setting:
        if flag := etcd.flags.given(spec):
            return flag
        name = f"ETCD_{spec.flag.upper().replace('-', '_')}"
        if isinstance(environment, NoEnvironment) and follows_a_flag(spec):
            return etcd.flags.default(spec)
        variables, newer_file = known(environment)
        if not (variable := variables.get(name)) or variable.value == "":
            return replace(etcd.flags.default(spec), newer_file=newer_file)
        if variable.value is None:
            raise Unknown(f"{variable.file.path} takes {name} from elsewhere, so its value cannot be seen.")
        try:
            return Setting(spec.from_words([variable.value]), Source.ENVIRONMENT, name, variable.file.path, newer_file)
        except (KeyError, ValueError):
            raise Unknown(f"{variable.file.path} is malformed: {name} is not a valid {spec.type}.") from None

    # Where nothing ever shows the environment, flags are believed. But a file that is lost may have set
    # ETCD_CONFIG_FILE, with which etcd ignores them all.
    find = etcd.flags.effective if isinstance(environment, NoEnvironment) else without_file
    config = attempt(find, etcd.specs["config-file"])
    file = attempt(lambda: etcd.load(path) if (path := known(config).value) else None)

    def effective(spec: Spec) -> Setting:
        if not spec.key or not (loaded := known(file)):
            return without_file(spec)
        value = value_at(_lowered(loaded.document), spec.key, loaded.place)
        if isinstance(value, str) and (spec.type == "list" or not value):
            value = value.split(",") if value else None
        return from_file(spec, value, loaded.place, loaded.newer_file or known(config).newer_file)

    found = resolved(etcd.specs, effective)
    return found | {"trusted-ca-keys": attempt(authority_keys, etcd, found["trusted-ca-file"])}


def _lowered(document: Any) -> Any:
    """etcd's keys are in any letter case. Of two that differ only so, the later in byte order wins."""
    if not isinstance(document, dict):
        return document
    return {str(key).lower(): _lowered(document[key]) for key in sorted(document, key=str)}
