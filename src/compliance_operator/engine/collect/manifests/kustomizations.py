"""Copy a kustomization, with every path in it vetted and written anew.

kustomize has no switch against the network or against `..`. So it gets our reading of each file that can name another.
"""

import io
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from compliance_operator.core.scanners.streams.sections import Sections
from compliance_operator.core.text.printable import UNPRINTABLE
from compliance_operator.engine.collect.manifests.bounds import Bounds, Refused
from compliance_operator.engine.collect.manifests.finding import KUSTOMIZATIONS
from compliance_operator.engine.collect.manifests.programs import Workshop, values_from, values_in

_REMOTE = re.compile(r"[\w+.-]+://|git::|[\w-]+@[\w.-]+[:/]|github\.com[:/]", re.IGNORECASE)
_GENERATORS = ("configmapgenerator", "secretgenerator")
_PLUGINS = ("generators", "transformers", "validators")
_DATA = ("files", "envs", "env")
# The fields that name files, in a kustomization and in the settings of a built-in plugin. kustomize ignores case.
_PATHS = (
    *(("resources",), ("bases",), ("components",), ("crds",), ("configurations",), ("openapi", "path")),
    *((key, "path") for key in ("patches", "patchesjson6902", "replacements")),
    *((generator, key) for generator in _GENERATORS for key in _DATA),
    *((key,) for key in ("patchesstrategicmerge", *_PLUGINS)),
)
_PLUGIN_PATHS = (("path",), ("paths",), ("targetfilepath",), ("replacements", "path"), *((key,) for key in _DATA))
# With more, a folder of plugin settings could put a URL together after we have looked.
_PLAIN_FIELDS = {"apiversion", "kind", "metadata", "resources", "bases", "nameprefix", "namesuffix", "namespace"}


@dataclass
class Kustomization:
    folder: Path
    file: Path  # in that folder, perhaps a link
    is_component: bool = False
    bases: list[Path] = field(default_factory=list)  # folders, with those of components
    plugin_folders: list[Path] = field(default_factory=list)
    resources: set[Path] = field(default_factory=set)
    patches: set[Path] = field(default_factory=set)  # and settings
    faults: list[str] = field(default_factory=list)  # with one, it must not be built


def is_kustomization(file: Path, bounds: Bounds) -> bool:
    """Flux has a resource of that kind, which is often in a file of that name."""
    try:
        first = next(iter(values_in(bounds.real(file))), None)
    except Refused:
        return True
    version = first.get("apiVersion") if isinstance(first, dict) else None
    return not isinstance(version, str) or not version or version.startswith("kustomize.config.k8s.io/")


class Kustomizations:
    def __init__(self, bounds: Bounds, workshop: Workshop) -> None:
        self.originals: dict[str, Path] = {}  # by the folder that holds the copy, and no other
        self._bounds, self._workshop = bounds, workshop
        self._known: dict[tuple[Path, bool], Kustomization] = {}

    def copy_of(self, real: Path, of_plugins: bool = False) -> Path:
        return self._workshop.folder / ("plugins" if of_plugins else "objects") / real.relative_to(real.anchor)

    def of(self, folder: Path, of_plugins: bool = False) -> Kustomization:
        """The folders that it names are not copied yet."""
        if (folder, of_plugins) not in self._known:
            files = [folder / name for name in KUSTOMIZATIONS if os.path.lexists(folder / name)]
            found = self._known[folder, of_plugins] = Kustomization(folder, (*files, folder / KUSTOMIZATIONS[0])[0])
            try:
                if len(files) > 1:
                    raise Refused(f"has {files[1].name} beside it")
                self._copy(found, next(iter(values_in(self._bounds.real(found.file))), {}), of_plugins)
            except Refused as refusal:
                found.faults.append(str(refusal))
        return self._known[folder, of_plugins]

    def above(self, base: Path, patches: list[Any], components: list[str]) -> Path:
        """The folder of one that is in no file, and changes `base`. kustomize would take one inside it for a cycle."""
        folder = base.parent / f".above-{len(self._known)}"
        found = self._known[folder, False] = Kustomization(folder, self.of(base).file)
        named = [f"../{base.name}/{each}" for each in components]
        self._copy(found, {"resources": [f"../{base.name}"], "patches": patches, "components": named}, False)
        return folder

    def _copy(self, found: Kustomization, given: Any, of_plugins: bool) -> None:
        if not isinstance(given, dict):
            raise Refused("is not a mapping")
        found.is_component = given.get("kind") == "Component"
        used = {key.casefold() for key, value in given.items() if value}
        if used & {"helmcharts", "helmchartinflationgenerator"}:
            found.faults.append("helmCharts: needs a plugin, and none is run. Pipe in what kustomize builds")
        if of_plugins and used - _PLAIN_FIELDS:
            found.faults.append("changes the settings of plugins, so that they cannot be vetted")
        copy = self.copy_of(found.folder, of_plugins)
        for path in _PATHS:
            _rewrite(given, path, "", partial(self._entry, found, copy, of_plugins, path[-1]))
        if not of_plugins:
            options = given.get("buildMetadata")
            given["buildMetadata"] = ["originAnnotations", *(options if isinstance(options, list) else ())]
        _write(copy / KUSTOMIZATIONS[0], _as_text([given]))

    def _entry(self, found: Kustomization, copy: Path, of_plugins: bool, key: str, text: str, at: str) -> str:
        """What the copy says for one entry."""
        try:
            # One that is given in place becomes a file, so that kustomize cannot take its text for a path.
            if key in (*_PLUGINS, "patchesstrategicmerge", "paths") and re.search(r"kind\W*:", text):
                items = values_from(Sections(io.BytesIO(text.encode(errors="replace"))))
                if not items or not all(isinstance(each, dict) for each in items):
                    raise Refused("is neither a path nor an object")
                target = self._new_file(copy, found.file)
                _write(target, _as_text(self._plugins(found, copy, items)) if key in _PLUGINS else text)
                return f"./{target.relative_to(copy)}"
            name, _, path = text.rpartition("=") if key == "files" else ("", "", text)
            if _REMOTE.match(path):
                raise Refused("is remote, and nothing is fetched. Keep a copy in the repository")
            new = self._path(found, copy, path, key, of_plugins or key in _PLUGINS)
            return f"{name or Path(path).name}={new}" if key == "files" else new
        except Refused as refusal:
            # A URL can hold a password.
            found.faults.append(f"{at}: {refusal}" if re.search("[:@]", text) else f"{at}: {text[:200]} {refusal}")
            return ""

    def _path(self, found: Kustomization, copy: Path, text: str, key: str, of_plugins: bool) -> str:
        real = self._bounds.real(Path(os.path.normpath(found.folder / text)))
        if real.is_dir():
            if key not in ("resources", "bases", "components", *_PLUGINS):
                raise Refused("is a folder")
            (found.plugin_folders if of_plugins else found.bases).append(real)
            return f"./{os.path.relpath(self.copy_of(real, of_plugins), copy)}"
        target = self._new_file(copy, real)
        if of_plugins:
            _write(target, _as_text(self._plugins(found, copy, values_in(real))))
        else:
            self._workshop.copy(real, target)
        if key not in _DATA:
            (found.resources if key in ("resources", "bases") and not of_plugins else found.patches).add(real)
        return f"./{target.relative_to(copy)}"

    def _new_file(self, copy: Path, real: Path) -> Path:
        """Beside the kustomization, since kustomize takes no file from elsewhere. Flux, which many use, does."""
        target = copy / f".file-{len(self.originals)}" / real.name.replace("=", "-")
        self.originals[target.parent.name] = real
        return target

    def _plugins(self, found: Kustomization, copy: Path, items: list[Any]) -> list[Any]:
        """Raises Refused."""
        if not all(isinstance(each, dict) and each.get("apiVersion") == "builtin" for each in items):
            raise Refused("needs a plugin, and none is run")
        for item in items:
            if "helm" in str(item.get("kind")).lower() or "items" in map(str.casefold, item):
                raise Refused("needs a plugin, and none is run")
            for path in _PLUGIN_PATHS:
                _rewrite(item, path, "", partial(self._entry, found, copy, False, path[-1]))
        return items


def _rewrite(value: Any, path: tuple[str, ...], at: str, change: Callable[[str, str], str]) -> Any:
    """Changes the texts at that path in place, through any lists."""
    if isinstance(value, list):
        return [_rewrite(each, path, f"{at}[{place}]", change) for place, each in enumerate(value)]
    if not path:
        return change(value, at) if isinstance(value, str) and value else value
    for name in value if isinstance(value, dict) else ():
        if name.casefold() == path[0]:
            value[name] = _rewrite(value[name], path[1:], f"{at}.{name}".lstrip("."), change)
    return value


def _as_text(items: list[Any]) -> str:
    """JSON that a YAML parser reads alike, which takes no surrogate pair and has more line breaks."""
    text = "".join(f"---\n{json.dumps(each, ensure_ascii=False)}\n" for each in items)
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _write(file: Path, text: str) -> None:
    """Raises Refused."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise Refused(f"cannot be copied: {error.strerror}") from None
