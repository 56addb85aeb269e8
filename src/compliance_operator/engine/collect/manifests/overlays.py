"""Build the kustomizations that no other builds on, with `kubectl kustomize`."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from compliance_operator.engine.collect.manifests.bounds import Bounds, Refused
from compliance_operator.engine.collect.manifests.finding import Place, shown_near
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.kustomizations import Kustomization, Kustomizations
from compliance_operator.engine.collect.manifests.programs import Workshop
from compliance_operator.engine.collect.manifests.reading import manifests_in
from compliance_operator.engine.collect.manifests.sources import SourceLines

_ORIGIN = "config.kubernetes.io/origin"
_ORIGIN_FILE = re.compile(r"\.file-\d+")


class Overlays:
    def __init__(self, bounds: Bounds, workshop: Workshop, account: Account) -> None:
        self.built: set[Path] = set()  # the files that went into what was built
        self.tops: set[Path] = set()  # the folders that were built, or tried, by themselves
        self.patches: set[Path] = set()  # also of what was not
        self._kustomizations = Kustomizations(bounds, workshop)
        self._workshop, self._account = workshop, account

    def manifests(self, folders: Sequence[Place]) -> Iterator[Manifest]:
        """If an overlay cannot be built, its bases are."""
        parts = {folder: self._parts_of(folder.real) for folder in folders}
        self.patches = {patch for each in parts.values() for part in each for patch in part.patches}
        covered: set[Path] = set()
        # An overlay has more parts than any of its bases.
        for folder in sorted(folders, key=lambda folder: (-len(parts[folder]), folder)):
            if folder.real in covered or parts[folder][0].is_component:
                continue
            self.tops.add(folder.real)
            if (output := self._build(folder, parts[folder])) is not None:
                covered.update(part.folder for part in parts[folder])
                self.built.update(*(part.resources | part.patches for part in parts[folder]))
                yield from self._read(folder, output)
        unused = (folder for folder in folders if folder.real not in covered and parts[folder][0].is_component)
        self._account.passed_over.update("unused component" for _ in unused)

    def changed(self, folder: Place, patches: list[Any], components: list[str]) -> Iterator[Manifest]:
        above = self._kustomizations.above(folder.real, patches, components)
        return self._read(folder, self._build(folder, self._parts_of(above)) or b"")

    def _read(self, folder: Place, output: bytes) -> Iterator[Manifest]:
        locate = partial(self._locate, folder, SourceLines())
        name = str(folder.shown / self._kustomizations.of(folder.real).file.name)
        for manifest in manifests_in(name, io.BytesIO(output), self._account, locate=locate):
            yield manifest._replace(group=str(folder.shown))

    def _parts_of(self, folder: Path) -> list[Kustomization]:
        """Itself first."""
        wanted, parts = [(folder, False)], []
        seen = set(wanted)
        for each in wanted:
            parts.append(part := self._kustomizations.of(*each))
            named = [*((base, False) for base in part.bases), *((other, True) for other in part.plugin_folders)]
            wanted += [new for new in dict.fromkeys(named) if new not in seen]
            seen.update(named)
        return parts

    def _build(self, folder: Place, parts: list[Kustomization]) -> bytes | None:
        def shown(part: Kustomization) -> str:
            return str(shown_near(part.folder, folder) / part.file.name)

        faults = [Unread(shown(part), 0, fault) for part in parts for fault in part.faults]
        self._account.unread += [each for each in faults if each not in self._account.unread]
        if parts[0].faults:
            return None
        try:
            if faults:
                raise Refused(f"builds on {faults[0].file}, which cannot be built")
            copy = self._kustomizations.copy_of(parts[0].folder)
            names = {
                r"(?:\./)?\.file-\d+/": "",
                re.escape(str(copy)): str(folder.shown),
                re.escape(str(self._kustomizations.copy_of(Path("/")))): "",
            }
            return self._workshop.run("kubectl", ["kustomize", str(copy)], names)
        except Refused as refusal:
            self._account.unread.append(Unread(shown(parts[0]), 0, str(refusal)))
            return None

    def _locate(self, folder: Place, lines: SourceLines, _source: str, item: dict[str, Any]) -> tuple[str, int]:
        """Takes the annotation that we asked for off the object. What is generated points to the overlay."""
        metadata = item.get("metadata")
        annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
        origin = str(annotations.pop(_ORIGIN, "")) if isinstance(annotations, dict) else ""
        if isinstance(metadata, dict) and annotations == {}:
            del metadata["annotations"]
        if (copy := _ORIGIN_FILE.search(origin)) and (real := self._kustomizations.originals.get(copy[0])):
            return str(shown_near(real, folder)), lines.line_of(item, real)
        return str(folder.shown / self._kustomizations.of(folder.real).file.name), 1
