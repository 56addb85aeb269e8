"""Render a chart or an overlay as a resource of Argo CD or Flux orders it."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from compliance_operator.core.results.objects import ManifestObject
from compliance_operator.engine.collect.manifests.bounds import Bounds, Refused
from compliance_operator.engine.collect.manifests.charts import Chart
from compliance_operator.engine.collect.manifests.deployers import Order, orders_of
from compliance_operator.engine.collect.manifests.finding import CHART, KUSTOMIZATIONS, Exclusions, Place, shown_near
from compliance_operator.engine.collect.manifests.found import Account, Manifest, Unread
from compliance_operator.engine.collect.manifests.kustomizations import is_kustomization
from compliance_operator.engine.collect.manifests.overlays import Overlays
from compliance_operator.engine.collect.manifests.programs import Workshop

_RELEASE = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,51}[a-z0-9])?")


@dataclass
class Orders:
    named: Collection[Path]  # the folders that are checked
    rendered: set[Path]  # the charts and overlays that are judged as they stand
    namespace: str
    overlays: Overlays
    bounds: Bounds
    exclusions: Exclusions
    workshop: Workshop
    account: Account
    _done: set[str] = field(default_factory=set)  # Flux applies its own resource too

    def manifests(self, deployer: Manifest) -> Iterator[tuple[str, list[Manifest]]]:
        """Each rendering, with the name of its group."""
        item, file, line, group = deployer
        metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
        name, namespace = str(metadata.get("name") or ""), str(metadata.get("namespace") or self.namespace)
        for order in orders_of(item):
            known = len(self.account.unread)
            try:
                if isinstance(order, Refused):
                    raise order
                found = self._render(order)
            except Refused as refusal:
                named = ManifestObject(item["kind"], name, namespace, file=file, line=line, group=group)
                self.account.not_rendered.append((named, str(refusal)))
                continue
            # It is these values or patches that fail.
            causes = (f"{item['kind']} {name}: {each.cause}" for each in self.account.unread[known:])
            self.account.unread[known:] = [Unread(file, line, cause) for cause in causes]
            for each in found if order.namespace else ():
                if isinstance(own := each.item.get("metadata"), dict):
                    own["namespace"] = own.get("namespace") or order.namespace
            yield f"{group or file}#{name}", found

    def _render(self, order: Order) -> list[Manifest]:
        """Nothing if it is judged anyway. Raises Refused."""
        if not (real := self.bounds.from_the_top(order.folder)) or not real.is_dir():
            raise Refused("applies a folder that is not in the repository")
        near = next((Place(each, Path(os.path.realpath(each))) for each in self.named), Place(real, real))
        folder = Place(shown_near(real, near), real)
        if self.exclusions.cover(folder.shown) or repr(order) in self._done:
            return []
        if any(real.glob(".argocd-source*.yaml")) or any(real.glob("*.jsonnet")):
            raise Refused("applies a folder with Jsonnet or .argocd-source.yaml")
        if real in self.rendered and not order.changes_something:
            return []
        if any(os.path.lexists(file := real / name) and is_kustomization(file, self.bounds) for name in KUSTOMIZATIONS):
            found = self.overlays.changed(folder, order.patches, order.components)
        elif os.path.lexists(real / CHART):
            found = self._chart(folder, order)
        elif order.changes_something:
            raise Refused("changes a folder that has no kustomization.yaml")
        elif any(real.is_relative_to(os.path.realpath(each)) for each in self.named):
            return []
        else:
            raise Refused(f"applies {folder.shown}, which is not among the folders that are checked")
        self._done.add(repr(order))
        return list(found)

    def _chart(self, folder: Place, order: Order) -> Iterator[Manifest]:
        found = [self.bounds.from_the_top(name) for name in order.value_files]
        values = [each for each in found if each and each.is_file()]
        if len(values) < len(found) and not order.files_may_lack:
            raise Refused("takes a file of values that is not in the repository")
        if order.replaces_defaults and (defaults := folder.real / "values.yaml").exists() and defaults not in values:
            raise Refused("leaves the chart's values.yaml out of valuesFiles")
        if order.values:
            values.append(inline := self.workshop.folder / "its values")
            inline.write_text(order.values, encoding="utf-8", errors="replace")
        release = [f"--name-template={order.release}"] if _RELEASE.fullmatch(order.release) else []
        chart = Chart(folder, self.bounds, self.exclusions, self.workshop, self.account)
        return chart.manifests(values, order.namespace or self.namespace, [*release, *order.flags])
