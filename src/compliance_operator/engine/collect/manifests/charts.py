"""Render a chart with `helm template`."""

import io
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from compliance_operator.core.results.kinds import KINDS
from compliance_operator.engine.collect.manifests.bounds import VERSION_CONTROL, Bounds, Refused, cause_of
from compliance_operator.engine.collect.manifests.finding import (
    CHART,
    INSTALLED,
    MAX_FILES,
    Exclusions,
    Place,
    shown_near,
)
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.programs import Workshop, values_in
from compliance_operator.engine.collect.manifests.reading import manifests_in
from compliance_operator.engine.collect.manifests.sources import SourceLines
from compliance_operator.engine.policies.traits import NEWEST_VERSION

# What else is in a chart's folder is read like any other file.
PARTS = frozenset((CHART, "values.yaml", "values.schema.json", "requirements.yaml", "templates", "crds", "charts"))
_MAX_DEPTH = 32
_RUN_ONCE = re.compile(rb"\nkind: \W?(?:Pod|Job)\b")
_CHANCE = re.compile(rb"\b(?:rand[A-Z]|uuidv4)")
_UPGRADE = re.compile(rb"\bIs(?:Upgrade|Install)\b")
# A cluster tells helm of each kind too, and `helm template` only of versions.
_SERVED = ",".join(f"{version}/{kind}" for kind, (version, _) in KINDS.items())
_FOR_PEOPLE = ("README", "LICENSE", "NOTICE", "CHANGELOG", "OWNERS")


def description_of(folder: Path, bounds: Bounds) -> dict[str, Any]:
    """Raises Refused."""
    described = next(iter(values_in(bounds.real(folder / CHART))), None)
    if not isinstance(described, dict):
        raise Refused("is not a mapping")
    if os.path.lexists(older := folder / "requirements.yaml"):
        described |= next((each for each in values_in(bounds.real(older)) if isinstance(each, dict)), {})
    dependencies = described.get("dependencies")
    listed = [each for each in dependencies if isinstance(each, dict)] if isinstance(dependencies, list) else []
    return described | {"dependencies": listed}


def source_in(chart: Path, source: str, bounds: Bounds) -> Path:
    """The file that `# Source:` means, or the nearest that exists. It goes by names of charts, not of folders."""
    parts = Path(source).parts[1:]
    with suppress(Refused):
        while len(parts) > 2 and parts[0] == "charts":
            if (below := _subchart(chart, parts[1], bounds)).is_file():
                return below
            chart, parts = below, parts[2:]
        if (file := bounds.real(chart.joinpath(*parts))).is_file():
            return file
    return chart / CHART


def _subchart(chart: Path, name: str, bounds: Bounds) -> Path:
    """Its folder or archive. Raises Refused."""
    listed = description_of(chart, bounds)["dependencies"]
    entry = next((each for each in listed if name == (each.get("alias") or each.get("name"))), {"name": name})
    for each in sorted(chart.glob("charts/*")):
        with suppress(Refused):
            if each.name.startswith(f"{entry.get('name')}-") and each.suffix == ".tgz":
                return bounds.real(each)
            if description_of(each, bounds).get("name") == entry.get("name"):
                return bounds.real(each)
    if (repository := str(entry.get("repository"))).startswith("file://"):
        return bounds.real(chart / repository.removeprefix("file://"))
    raise Refused("is not in charts/: run `helm dependency build` first")


@dataclass
class Chart:
    place: Place
    bounds: Bounds
    exclusions: Exclusions
    workshop: Workshop
    account: Account
    _files: int = 0
    _sources: dict[str, Path] = field(default_factory=dict)
    _lines: SourceLines = field(default_factory=SourceLines)

    def manifests(self, values: Sequence[Path], namespace: str, flags: Sequence[str] = ()) -> Iterator[Manifest]:
        stage, file = self.workshop.folder / "chart", str(self.place.shown / CHART)
        # A schema can refer to any URL or file.
        arguments = ["--skip-schema-validation", "--include-crds", f"--kube-version={NEWEST_VERSION}.0"]
        arguments += [f"--namespace={namespace or 'default'}", f"--api-versions={_SERVED}", *flags]
        try:
            if description_of(self.place.real, self.bounds).get("type") == "library":
                self.account.passed_over["library chart"] += 1
                return
            self._copy(self.place.real, stage / "chart", ())
            names = {re.escape(str(stage / "chart")): str(self.place.shown)}
            for number, each in enumerate(values):
                self.workshop.copy(each, copy := stage / f"values-{number}.yaml")
                arguments.append(f"--values={copy.relative_to(self.workshop.folder)}")
                names[f"chart/{copy.name}"] = each.name if each.parent == stage.parent else str(each)
            outputs = [self._render(stage, arguments, names)]
            # Many charts refuse an upgrade when they cannot look up the release's passwords.
            with suppress(Refused):
                if _may_use(_UPGRADE, stage):
                    outputs.append(self._render(stage, [*arguments, "--is-upgrade"], names))
        except Refused as refusal:
            self.account.unread.append(Unread(file, 0, str(refusal)))
            return
        finally:
            shutil.rmtree(stage, ignore_errors=True)
        installed = set()
        for manifest in self._read(file, *outputs[0], self.account):
            installed.add(hash(repr(manifest.item)) if outputs[1:] else 0)
            yield manifest
        for upgrade in outputs[1:]:
            account, self._lines = Account(), SourceLines()
            yield from (each for each in self._read(file, *upgrade, account) if hash(repr(each.item)) not in installed)
            self.account.unread += [each for each in account.unread if each not in self.account.unread]

    def _render(self, stage: Path, arguments: list[str], names: dict[str, str]) -> tuple[bytes, bytes]:
        """Twice if a name may be random. Raises Refused."""
        render = partial(self.workshop.run, "helm", ["template", str(stage / "chart"), *arguments], names)
        output = render()
        return output, render() if _RUN_ONCE.search(output) and _may_use(_CHANCE, stage) else output

    def _read(self, file: str, output: bytes, again: bytes, account: Account) -> Iterator[Manifest]:
        twins = manifests_in(file, io.BytesIO(again), Account()) if again != output else iter(())
        for manifest in manifests_in(file, io.BytesIO(output), account, locate=self._locate):
            if twin := next(twins, None):
                _drop_chance(manifest.item, twin.item)
            yield manifest._replace(group=str(self.place.shown))

    def _locate(self, source: str, item: dict[str, Any]) -> tuple[str, int]:
        if not (real := self._sources.get(source)):
            real = self._sources[source] = source_in(self.place.real, source, self.bounds)
        return str(shown_near(real, self.place)), 1 if real.name == CHART else self._lines.line_of(item, real)

    def _copy(self, folder: Path, copy: Path, above: tuple[Path, ...]) -> None:
        """helm would follow a link to anywhere. Raises Refused."""
        if folder in above or len(above) > _MAX_DEPTH:
            raise Refused(f"holds {shown_near(folder, self.place)}, which leads to itself or lies too deep")
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise Refused(f"holds {shown_near(folder, self.place)}, which {cause_of(error, folder)}") from None
        for path in paths:
            self._files += 1
            if self._files > MAX_FILES:
                raise Refused(f"is of a chart with more than {MAX_FILES:,} files")
            if path.name in VERSION_CONTROL or (path.name in INSTALLED and not above) or path.name.startswith(".#"):
                continue
            try:
                real = self.bounds.real(path) if path.is_symlink() or not path.is_file() else path
                if real.is_file():
                    self.workshop.copy(real, copy / path.name)
                    continue
            except (Refused, OSError) as error:
                cause = str(error) if isinstance(error, Refused) else cause_of(error, path)
                self._leave_out(shown_near(folder, self.place) / path.name, cause)
                continue
            self._copy(real, copy / path.name, (*above, folder))
        if folder / CHART in paths and (not above or copy.parent.name == "charts"):
            self._add_dependencies(folder, copy, (*above, folder))

    def _leave_out(self, shown: Path, cause: str) -> None:
        unread = Unread(str(shown), 0, cause)
        if not (shown.name.startswith(_FOR_PEOPLE) or self.exclusions.cover(shown) or unread in self.account.unread):
            self.account.unread.append(unread)

    def _add_dependencies(self, chart: Path, copy: Path, above: tuple[Path, ...]) -> None:
        """Those that lie elsewhere in the repository. helm itself misses only what the topmost chart lacks."""
        for number, entry in enumerate(description_of(chart, self.bounds)["dependencies"]):
            name = str(entry.get("alias") or entry.get("name"))
            try:
                found = _subchart(chart, name, self.bounds)
            except Refused as refusal:
                whose = f" of {shown_near(chart, self.place)}" if chart != self.place.real else ""
                raise Refused(f"dependencies{whose}: {name} {refusal}") from None
            if found.is_dir() and found not in {Path(os.path.realpath(each)) for each in chart.glob("charts/*")}:
                self._copy(found, copy / "charts" / f"dependency-{number}", above)


def _may_use(feature: re.Pattern[bytes], stage: Path) -> bool:
    files = (each for each in stage.rglob("*") if each.is_file())
    return any(each.suffix == ".tgz" or feature.search(each.read_bytes()) for each in files)


def _drop_chance(item: dict[str, Any], twin: dict[str, Any]) -> None:
    """A test's or a hook's name often has a random end, which no waiver or baseline could match."""
    ours, theirs = item.get("metadata"), twin.get("metadata")
    if item["kind"] == twin["kind"] in ("Pod", "Job") and isinstance(ours, dict) and isinstance(theirs, dict):
        one, other = (str(each.get("name")).split("-") for each in (ours, theirs))
        same = takewhile(lambda words: words[0] == words[1], zip(one, other, strict=False))
        if one != other and (start := "-".join(word for word, _ in same)):
            ours |= {"name": None, "generateName": f"{start}-"}


class PipedCharts:
    """Finds the charts below the working folder that piped `# Source:` lines speak of."""

    def __init__(self) -> None:
        self._here = Place(Path(), Path(os.path.realpath(".")))
        self._bounds = Bounds([self._here.real])
        self._lines = SourceLines()
        self._folders: dict[str, list[Path]] | None = None

    def locate(self, source: str, item: dict[str, Any]) -> tuple[str, int] | None:
        if not source:
            return None
        if self._folders is None:
            self._folders = self._by_name()
        files = [source_in(each, source, self._bounds) for each in self._folders.get(source.partition("/")[0], ())]
        files = [file for file in files if file.name != CHART]
        if len(files) != 1:
            return source, 1
        return str(shown_near(files[0], self._here)), self._lines.line_of(item, files[0])

    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for _, (folder, below, files) in zip(range(MAX_FILES), os.walk(self._here.real), strict=False):
            below[:] = [name for name in below if name not in VERSION_CONTROL | INSTALLED]
            if CHART in files:
                with suppress(Refused):
                    name = str(description_of(Path(folder), self._bounds).get("name"))
                    found.setdefault(name, []).append(Path(folder))
        return found
