import subprocess

import yaml

from hack.render_manifests import MANIFESTS, RENDERED_FOLDERS, render
from tests.deployment import chart


def build(folder):
    return subprocess.run(["kustomize", "build", folder], check=True, capture_output=True, text=True).stdout


def test_the_manifests_are_what_the_chart_renders():
    files = [path for folder in RENDERED_FOLDERS for path in (MANIFESTS / folder).iterdir()]
    on_disk = {path.relative_to(MANIFESTS): path.read_text() for path in files}
    assert on_disk == render(), "run: ./dev run python hack/render_manifests.py"


def test_installing_makes_the_key_and_only_uninstalling_stops_the_operator():
    for folder, job in ((MANIFESTS, "signing-key"), (MANIFESTS / "uninstall", "release-finalizers")):
        text = build(folder)
        assert "helm.sh" not in text
        assert chart.one(yaml.safe_load_all(text), "Job")["metadata"]["name"] == f"{chart.NAME}-{job}"
