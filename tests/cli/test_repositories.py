"""Whole repositories, through the command and the real helm and kubectl."""

import io
import json
import os
import re
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from compliance_operator.engine.collect.manifests import finding, programs
from tests.cli.outcomes import refusal
from tests.cluster.control_plane import ROOT, TOOLS

FILES = [ROOT / "tests/fixtures/repositories.toml", ROOT.parent / "shared/cases/manifests.toml"]
CASES = {name: case for file in FILES if file.exists() for name, case in tomllib.loads(file.read_text()).items()}
SHORT_FOR = {
    "POD": "apiVersion: v1\nkind: Pod\nmetadata:\n  name: NAME\n"
    "spec: {hostPID: true, containers: [{name: a, image: a}]}\n",
    "CHART": "apiVersion: v2\nname: NAME\nversion: 1.0.0\n",
}
CHART = {"app/Chart.yaml": "@CHART(app)"}


@pytest.fixture(autouse=True)
def _renderers(monkeypatch):
    monkeypatch.setenv("PATH", f"{TOOLS}{os.pathsep}{os.environ['PATH']}")


def write(folder, files, links=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(
            re.sub(r"@(POD|CHART)\((.*?)\)", lambda m: SHORT_FOR[m[1]].replace("NAME", m[2]), text)
        )
    for name, target in (links or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    """In a repository whose parent holds a manifest that is none of its own."""
    write(tmp_path, {"outside/pod.yaml": "@POD(private)", "outside/kustomization.yaml": "resources: [pod.yaml]"})
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")

    def run(files, *arguments, links=None):
        write(Path(), files, links)
        done = cli("check", "manifests", *(arguments or ["."]), "--format=json")
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert bool(done.returncode) == (report["result"] == "Error"), done.stderr
        return report

    return run


def objects_in(report):
    return [(each["id"], one) for each in report["findings"] for one in each.get("objects", ())]


def named_in(report):
    return {f"{check} {one['kind']}/{one['name']}" for check, one in objects_in(report)}


def places_in(report):
    return {f"{one['kind']}/{one['name']} {one.get('file')}:{one.get('line')}" for _, one in objects_in(report)}


def unread_in(report):
    return [f"{one['file']}: {one['detail']}" for check, one in objects_in(report) if check == "unread"]


@pytest.mark.parametrize("name", CASES)
def test_each_case_comes_out_right(check, name):
    case = CASES[name]

    report = check(case["file"], ".", "--benchmark=cis-1.12", *case.get("arguments", ()), links=case.get("link"))

    assert named_in(report) >= set(case.get("named", ())), unread_in(report)
    assert not named_in(report) & set(case.get("clean", ()))
    assert case.get("never") != report["result"] == case.get("result", report["result"]), unread_in(report)
    assert [text for text in case.get("mentions", ()) if text not in json.dumps(report)] == [], unread_in(report)
    assert places_in(report) >= set(case.get("places", ()))


@pytest.fixture
def url():
    """Of a server that fails the test if anybody calls."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"http://127.0.0.1:{server.getsockname()[1]}/a/b"
        with pytest.raises(BlockingIOError):
            server.accept()


PLUGIN = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: 'URL'}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("resources: ['URL']", "resources[0]: is remote"),
        ("Bases: ['URL.git?ref=main']", "Bases[0]: is remote"),
        ("patches: [{path: 'URL'}]", "patches[0].path: is remote"),
        ("patchesStrategicMerge: ['URL']", "is remote"),
        ("openapi: {path: 'URL'}", "is remote"),
        ("secretGenerator: [{name: a, files: ['key=URL']}]", "files[0]: is remote"),
        (f'transformers: ["{PLUGIN}"]', "path: is remote"),
        ("transformers: [plugin.yaml]", "path: is remote"),
        ("transformers: [changed]", "cannot be vetted"),
        ("generators: ['{apiVersion: example.test/v1, kind: Maker, metadata: {name: a}}']", "needs a plugin"),
        ("helmCharts: [{name: a, repo: 'URL'}]", "needs a plugin"),
        ("resources: [../../outside]", "outside the repository"),
        ("resources: [../../outside/pod.yaml]", "outside the repository"),
        ("configMapGenerator: [{name: a, files: [../.git/config]}]", "outside the repository"),
    ],
)
def test_an_overlay_reaches_nothing_beyond_the_repository(check, url, text, cause):
    files = {"app/kustomization.yaml": text, "app/plugin.yaml": PLUGIN, "pod.yaml": "@POD(own)", ".git/config": ""}
    files |= {"app/changed/kustomization.yaml": "patches: [{patch: '[]'}]"} if "changed" in text else {}

    report = check({name: each.replace("URL", url) for name, each in files.items()})

    assert cause in "".join(unread_in(report))
    assert {each for each in named_in(report) if each.startswith("5.2.3")} == {"5.2.3 Pod/own"}


def test_a_chart_reaches_nothing_beyond_the_repository(check, url):
    name = """x{{ .Files.Get "data" | len }}{{ getHostByName "localhost" }}{{ lookup "v1" "Pod" "" "" | len }}"""
    files = {"app/values.schema.json": json.dumps({"$ref": url}), "app/templates/pod.yaml": f"@POD({name})"}
    files["far/Chart.yaml"] = "@CHART(far)dependencies: [{name: a, repository: 'file://../../outside'}]"
    links = {"app/data": "../../outside/pod.yaml", "app/templates/more": "../../../outside", "out": "../outside"}

    report = check(CHART | files, links=links)

    assert {each for each in named_in(report) if each.startswith("5.2.3")} == {"5.2.3 Pod/x00"}
    assert sorted(each.partition(":")[0] for each in unread_in(report) if "outside the repository" in each) == [
        *("app/data", "app/templates/more", "far/Chart.yaml", "out")
    ]


def test_in_a_git_work_tree_an_overlay_may_be_named_without_its_base(check):
    files = {"base/kustomization.yaml": "resources: [pod.yaml]", "base/pod.yaml": "@POD(web)", ".git/HEAD": ""}

    report = check(files | {"live/kustomization.yaml": "resources: [../base]"}, "live")

    assert places_in(report) >= {"Pod/web base/pod.yaml:1"}


@pytest.mark.parametrize(
    ("limit", "value", "template", "cause"),
    [
        ("MAX_SECONDS", 0.3, "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}", "seconds to render"),
        ("MAX_OUTPUT_BYTES", 1000, 'a: {{ repeat 2000 "x" }}', "renders to more than"),
        ("MAX_MEMORY_BYTES", 2**27, '{{ repeat 1000000000 "x" | len }}', "MiB of memory"),
    ],
)
def test_rendering_is_limited(check, monkeypatch, limit, value, template, cause):
    monkeypatch.setattr(programs, limit, value)

    (unread,) = unread_in(check(CHART | {"app/templates/all.yaml": template}))

    assert cause in unread


def test_a_renderer_is_never_taken_from_the_repository(check, monkeypatch):
    Path("helm").write_text("#!/bin/sh\n")
    Path("helm").chmod(0o755)
    monkeypatch.setenv("PATH", ".")

    assert unread_in(check(CHART)) == ["app/Chart.yaml: needs helm, which is not on PATH"]


@pytest.mark.parametrize(
    "files",
    [
        {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": "kind: Secret\nstringData: {a: hunter2}\n"},
        {"kustomization.yaml": "secretGenerator: [{name: a, literals: [a=hunter2, b]}]"},
        {"kustomization.yaml": "patches: [{patch: 'stringData: {a: hunter2}'}]"},
        {"kustomization.yaml": "secretGenerator: [{name: a, literals: [a=hunter2], behavior: merge}]"},
        CHART | {"app/values.yaml": "password: *hunter2"},
        CHART | {"app/templates/a.yaml": "kind: Secret\nstringData:\n  a: hunter2\n b: ["},
    ],
)
def test_an_error_of_a_renderer_quotes_no_secret(check, files):
    report = check(files)

    assert "does not render" in unread_in(report)[0]
    assert "hunter2" not in json.dumps(report)


def test_piped_helm_output_points_to_the_template(check, monkeypatch):
    write(Path(), {"deploy/Chart.yaml": "@CHART(shop)", "deploy/templates/pod.yaml": "{{/* a pod */}}\n@POD(web)"})
    rendered = subprocess.check_output([TOOLS / "helm", "template", "deploy"])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(rendered)))

    assert places_in(check({}, "-")) >= {"Pod/web deploy/templates/pod.yaml:2"}


def test_a_folder_that_may_not_be_opened_is_named(check, monkeypatch):
    """Root may open any, so the refusal is played."""
    scandir = os.scandir

    def refusing(path):
        if Path(str(path)).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    os.mkfifo("pipe.yaml")

    assert sorted(unread_in(check({"locked/pod.yaml": "@POD(a)"}))) == [
        "locked: cannot be read: Permission denied",
        "pipe.yaml: is neither a file nor a folder",
    ]


def test_too_many_files_are_refused_before_any_is_read(cli, tmp_path, monkeypatch):
    write(tmp_path, {f"{number}.yaml": "@POD(a)" for number in range(4)})
    monkeypatch.setattr(finding, "MAX_FILES", 3)
    monkeypatch.delattr("compliance_operator.engine.collect.manifests.repository.manifests_in")

    assert "more than 3 files" in refusal(cli("check", "manifests", "."))
