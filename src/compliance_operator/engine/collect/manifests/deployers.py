"""What a resource of Argo CD or Flux asks to have applied. It can change a chart or an overlay in any way."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from compliance_operator.engine.collect.manifests.bounds import Refused
from compliance_operator.engine.facts.pod_traits import Json
from compliance_operator.engine.facts.workloads import group_of


@dataclass(frozen=True)
class Order:
    """Its paths start at the top of the repository."""

    folder: str
    namespace: str = ""
    # Of a chart. Each of the last three overrules those before it.
    release: str = ""
    replaces_defaults: bool = False
    files_may_lack: bool = False
    value_files: list[str] = field(default_factory=list)
    values: str = ""
    flags: list[str] = field(default_factory=list)
    # Of an overlay.
    patches: list[Json] = field(default_factory=list)
    components: list[str] = field(default_factory=list)

    @property
    def changes_something(self) -> bool:
        return any((self.value_files, self.values, self.flags, self.patches, self.components))


def is_deployer(item: Json) -> bool:
    return (group_of(item["apiVersion"]), item["kind"]) in _READERS


def orders_of(item: Json) -> Iterator[Order | Refused]:
    """One for each of its sources."""
    try:
        yield from _READERS[group_of(item["apiVersion"]), item["kind"]](item["metadata"], item.get("spec") or {})
    except (AttributeError, LookupError, TypeError):
        yield Refused("has a field that is missing or of the wrong type")


def _application(metadata: Json, spec: Json) -> Iterator[Order | Refused]:
    namespace = _text((spec.get("destination") or {}).get("namespace"))
    for source in spec.get("sources") or [spec["source"]]:
        helm, kustomize, folder = source.get("helm") or {}, source.get("kustomize") or {}, _text(source.get("path"))
        if source.get("chart"):
            yield _remote(source["chart"])
        elif "plugin" in source or helm.get("fileParameters"):
            yield Refused("uses a plugin or fileParameters")
        elif folder or not source.get("ref"):
            files = map(_text, helm.get("valueFiles") or ())
            yield Order(
                folder,
                namespace,
                _text(helm.get("releaseName") or metadata.get("name")),
                files_may_lack=bool(helm.get("ignoreMissingValueFiles")),
                value_files=[top[1] if (top := _FROM_THE_TOP.match(each)) else f"{folder}/{each}" for each in files],
                values=_as_values(helm.get("valuesObject")) or _text(helm.get("values")),
                flags=[_flag(each) for each in helm.get("parameters") or ()],
                **_changes(kustomize),
            )


def _application_set(metadata: Json, spec: Json) -> Iterator[Order | Refused]:
    template = spec["template"]
    sources = [template["spec"].get(key) for key in ("source", "sources")]
    # A generator can have a template of its own.
    if "{{" in json.dumps(sources, indent=0) or '"template"' in json.dumps(spec.get("generators")) or _patched(spec):
        yield Refused("takes its source from a generator")
    else:
        yield from _application(metadata, template["spec"])


def _patched(spec: Json) -> bool:
    return any(map(spec.get, ("templatePatch", "postRenderers", "patchesStrategicMerge", "patchesJson6902")))


def _helm_release(metadata: Json, spec: Json) -> Iterator[Order | Refused]:
    chart = (spec.get("chart") or {}).get("spec") or {}
    if not chart or not _is_of_git(chart):
        yield _remote(chart.get("chart") or spec["chartRef"]["name"])
    elif spec.get("valuesFrom") or _patched(spec):
        yield Refused("uses valuesFrom or postRenderers")
    else:
        target, files = _text(spec.get("targetNamespace")), [*map(_text, chart.get("valuesFiles") or ())]
        yield Order(
            _text(chart["chart"]),
            target or _text(metadata.get("namespace")),
            _text(spec.get("releaseName")) or "-".join(filter(None, [target, metadata["name"]])),
            replaces_defaults=bool(files),
            files_may_lack=bool(chart.get("ignoreMissingValuesFiles")),
            value_files=files,
            values=_as_values(spec.get("values")),
        )


def _flux_kustomization(_metadata: Json, spec: Json) -> Iterator[Order | Refused]:
    if not _is_of_git(spec):
        yield Refused("has a source that is no GitRepository")
    elif _patched(spec):
        yield Refused("uses patchesStrategicMerge or patchesJson6902")
    else:
        yield Order(_text(spec.get("path")), _text(spec.get("targetNamespace")), **_changes(spec))


def _k3s_chart(_metadata: Json, spec: Json) -> Iterator[Refused]:
    yield _remote(spec.get("chart"))


def _is_of_git(spec: Json) -> bool:
    return (spec.get("sourceRef") or {}).get("kind") in (None, "GitRepository")


def _remote(chart: Any) -> Refused:
    # A URL can hold a password.
    name = f"the chart {chart}" if re.fullmatch(r"[\w./-]{1,200}", _text(chart)) else "a chart"
    return Refused(f"installs {name}, which is not in the repository")


def _changes(spec: Json) -> dict[str, Any]:
    patches = [{**each, "patch": _text(each["patch"])} for each in spec.get("patches") or ()]
    return {"patches": patches, "components": [*map(_text, spec.get("components") or ())]}


def _flag(parameter: Json) -> str:
    value = _text(parameter.get("value"))
    value = value if value.startswith("{") else re.sub(r"(?<!\\),", r"\\,", value)
    return f"--set{'-string' * bool(parameter.get('forceString'))}={_text(parameter['name'])}={value}"


def _as_values(values: Any) -> str:
    return json.dumps(values, ensure_ascii=False) if values else ""


def _text(value: Any) -> str:
    """Fit for a command line."""
    if not isinstance(value, str | None) or re.search("[\0\ud800-\udfff]", value or ""):
        raise TypeError
    return value or ""


_FROM_THE_TOP = re.compile(r"(?:\$[^/]+)?/(.*)")
_READERS: dict[tuple[str, str], Callable[[Json, Json], Iterator[Order | Refused]]] = {
    ("argoproj.io", "Application"): _application,
    ("argoproj.io", "ApplicationSet"): _application_set,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _helm_release,
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _flux_kustomization,
    ("helm.cattle.io", "HelmChart"): _k3s_chart,
}
