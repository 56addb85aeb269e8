"""Read what a user names: charts, overlays, the files that neither took, and what deployers add."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from compliance_operator.core.errors import CommandError
from compliance_operator.engine.collect.manifests.bounds import Bounds, cause_of
from compliance_operator.engine.collect.manifests.charts import PARTS, Chart, PipedCharts
from compliance_operator.engine.collect.manifests.deployers import is_deployer
from compliance_operator.engine.collect.manifests.finding import CHART, KUSTOMIZATIONS, Exclusions, Finder, Place
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.kustomizations import is_kustomization
from compliance_operator.engine.collect.manifests.orders import Orders
from compliance_operator.engine.collect.manifests.overlays import Overlays
from compliance_operator.engine.collect.manifests.programs import Workshop
from compliance_operator.engine.collect.manifests.reading import manifests_in

_PATCH = re.compile(r"(?<![a-z])patch", re.IGNORECASE)
_SELECTING_KINDS = ("Deployment", "DaemonSet", "StatefulSet", "ReplicaSet")


@dataclass
class Repository:
    names: Sequence[str]  # files and folders; - is standard input
    values: Sequence[str] = ()  # each FILE, or CHART=FILE
    exclude: Sequence[str] = ()  # globs
    namespace: str = ""  # of a chart's release
    account: Account = field(default_factory=Account)  # whole once all manifests are taken

    def manifests(self) -> Iterator[Manifest]:
        """One at a time, and those of one group together. Raises CommandError if what is asked makes no sense."""
        files = self._find()
        charts = _take_charts(files)
        with closing(Workshop()) as workshop:
            tools = self._bounds, self._exclusions, workshop, self.account
            overlays = Overlays(self._bounds, workshop, self.account)
            deployers: list[Manifest] = []

            def noted(manifests: Iterable[Manifest]) -> Iterator[Manifest]:
                for manifest in manifests:
                    deployers.extend([manifest] if is_deployer(manifest.item) else ())
                    yield manifest

            for place, values in _values_by_chart(self.values, charts).items():
                yield from noted(self._not_excluded(Chart(place, *tools).manifests(values, self.namespace)))
            kustomizations = {
                real: Place(shown.parent, real.parent)
                for real, shown in files.items()
                if shown.name in KUSTOMIZATIONS and is_kustomization(real, self._bounds)
            }
            folders = {folder.real: folder for folder in kustomizations.values()}
            yield from noted(self._not_excluded(overlays.manifests(list(folders.values()))))
            yield from noted(self._loose(files, overlays.built.union(kustomizations), overlays.patches))
            rendered = overlays.tops.union(chart.real for chart in charts)
            orders = Orders(self._folders, rendered, self.namespace, overlays, *tools)
            # The list grows, since what one applies may be more of them.
            for group, found in chain.from_iterable(map(orders.manifests, deployers)):
                yield from noted(each._replace(group=group) for each in self._not_excluded(found))

    def _loose(self, files: dict[Path, Path], built: set[Path], patches: set[Path]) -> Iterator[Manifest]:
        named = set(self._paths)
        for shown, real in sorted((str(shown), real) for real, shown in files.items() if real not in built):
            may_be_a_patch = real in patches or _PATCH.search("/".join(Path(shown).parts[-2:]))
            for manifest in self._read(shown, real, is_found=Path(shown) not in named):
                if may_be_a_patch and _is_partial(manifest.item):
                    self.account.passed_over["patch"] += 1
                else:
                    yield manifest
        if "-" in self.names:
            yield from manifests_in("standard input", sys.stdin.buffer, self.account, locate=PipedCharts().locate)

    @cached_property
    def _paths(self) -> list[Path]:
        """A part of a chart stands for the chart."""
        return [_chart_around(Path(name)) or Path(name) for name in self.names if name != "-"]

    @cached_property
    def _folders(self) -> list[Path]:
        around = [each.parent for each in self._paths if each.name in (CHART, *KUSTOMIZATIONS)]
        return [*filter(os.path.isdir, self._paths), *around]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self._folders)

    @cached_property
    def _exclusions(self) -> Exclusions:
        return Exclusions(self.exclude, self._folders)

    def _find(self) -> dict[Path, Path]:
        for name in self.names:
            try:
                if name != "-":
                    Path(name).lstat()
            except OSError as error:
                raise CommandError(f"cannot read {name}: {error.strerror}") from None
        finder = Finder(self._bounds, self._exclusions, self.account)
        for path in dict.fromkeys(self._paths):
            if self._exclusions.cover(path):
                self.account.excluded.append(str(path))
            elif path.is_dir():
                finder.walk(path)
            elif path.name in (CHART, *KUSTOMIZATIONS) or not path.is_file():
                finder.add(Place(path, Path(os.path.realpath(path.parent), path.name)))
            else:
                finder.add(Place(path, Path(os.path.realpath(path))))
        return finder.files

    def _read(self, name: str, real: Path, *, is_found: bool) -> Iterator[Manifest]:
        try:
            with real.open("rb") as source:
                locate = PipedCharts().locate if not source.seekable() else None
                yield from manifests_in(name, source, self.account, is_found=is_found, locate=locate)
        except OSError as error:
            self.account.unread.append(Unread(name, 0, cause_of(error, real)))

    def _not_excluded(self, manifests: Iterable[Manifest]) -> Iterator[Manifest]:
        """An overlay keeps what it takes from an excluded base."""
        for manifest in manifests:
            excluded = self._exclusions.cover(Path(manifest.file))
            is_base = excluded and any(os.path.lexists(excluded / name) for name in KUSTOMIZATIONS)
            if not excluded or is_base or Path(manifest.group) not in excluded.parents:
                yield manifest
            elif str(excluded) not in self.account.excluded:
                self.account.excluded.append(str(excluded))


def _chart_around(path: Path) -> Path | None:
    inside = (each for each in (path, *path.parents) if each.name in ("templates", "values.yaml"))
    return next((chart for each in inside if os.path.lexists(chart := each.parent / CHART)), None)


def _take_charts(files: dict[Path, Path]) -> list[Place]:
    """Removes their parts from `files`, and with them their subcharts."""
    folders = {real.parent for real, shown in files.items() if shown.name == CHART}
    parts = {str(folder / part) for folder in folders for part in PARTS}
    charts = []
    for real, shown in list(files.items()) if folders else ():
        is_inside = any(str(each) in parts for each in real.parents)
        if shown.name == CHART and not is_inside:
            charts.append(Place(shown.parent, real.parent))
        if is_inside or str(real) in parts:
            del files[real]
    return sorted(charts)


def _values_by_chart(given: Sequence[str], charts: Sequence[Place]) -> dict[Place, list[Path]]:
    """A FILE by itself is for the chart that it lies in, or else for all. Raises CommandError."""
    found: dict[Place, list[Path]] = {chart: [] for chart in charts}
    for each in given:
        chart, _, name = ("", "", each) if os.path.lexists(each) else each.rpartition("=")
        try:
            Path(name).open("rb").close()
        except OSError as error:
            raise CommandError(f"cannot read the values {name}: {error.strerror}") from None
        real = Path(os.path.realpath(chart or name))
        if chart:
            meant = [one for one in charts if one.real == real] or [one for one in charts if one.real.name == chart]
        else:
            meant = [one for one in charts if one.real in real.parents][-1:] or list(charts)
        if not meant:
            raise CommandError(f"{name} is given as values, but no chart {f'{chart} ' if chart else ''}was found")
        for one in meant:
            found[one].append(Path(name))
    return found


def _is_partial(item: dict[str, Any]) -> bool:
    """Whether it lacks what the API server needs to create it."""
    if "$patch" in item or (not _at(item, "metadata", "name") and not _at(item, "metadata", "generateName")):
        return True
    if item["kind"] in ("RoleBinding", "ClusterRoleBinding"):
        return "roleRef" not in item
    pod = {"Pod": (), "CronJob": ("spec", "jobTemplate", "spec", "template")}.get(item["kind"], ("spec", "template"))
    if item["kind"] not in (*_SELECTING_KINDS, "Pod", "Job", "CronJob"):
        return False
    containers = _at(item, *pod, "spec", "containers")
    has_images = isinstance(containers, list) and all(_at(each, "image") for each in containers)
    return not has_images or (item["kind"] in _SELECTING_KINDS and not _at(item, "spec", "selector"))


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
