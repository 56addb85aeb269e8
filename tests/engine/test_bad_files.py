"""A bad file is an ERROR for the rules that need it, with its path and the cause."""

import json
import os
import socket

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from compliance_operator.engine.collect.node import filesystem
from tests.engine.nodes import KUBELET_CONFIG, MANIFESTS, SECRET, kubelet_yaml

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def bind_socket(file):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"/proc/self/fd/{os.open(file.parent, os.O_RDONLY)}/{file.name}")


def outside(file, relative):
    target = file.parents[4] / "outside.yaml"
    target.write_text(kubelet_yaml())
    file.symlink_to(os.path.relpath(target, file.parent) if relative else target)


def sparse(file):
    file.write_text(kubelet_yaml())
    os.truncate(file, 2**36)


SPOILERS = {
    "missing": (lambda file: None, "does not exist"),
    "a fifo": (os.mkfifo, "not a regular file"),
    "a socket": (bind_socket, "not a regular file"),
    "a folder": (lambda file: file.mkdir(), "not a regular file"),
    "a loop": (lambda file: file.symlink_to(file.name), "loops"),
    "an absolute link out": (lambda file: outside(file, relative=False), "link"),
    "a relative link out": (lambda file: outside(file, relative=True), "link"),
    "huge": (sparse, "larger than 1 MiB"),
    "empty": (lambda file: file.touch(), "malformed"),
    "another kind": (lambda file: file.write_text(f"kind: Config\ntoken: {SECRET}"), "malformed"),
    "broken": (lambda file: file.write_text(kubelet_yaml(f"a: [{SECRET}\nb: }}")), "not valid YAML (line 4)"),
    "binary": (lambda file: file.write_bytes(bytes(range(256))), "not valid YAML"),
    "a python tag": (lambda file: file.write_text(kubelet_yaml("a: !!python/name:os.system")), "not valid YAML"),
    "deep": (lambda file: file.write_text("[" * 100 + "]" * 100), "64 levels"),
    "very deep": (lambda file: file.write_text("- " * 500_000), "(line 1)"),
    "deep json": (lambda file: file.write_text('{"a":' * 100_000), "64 levels"),
    "aliases": (lambda file: file.write_text(kubelet_yaml(BOMB)), "200,000 values"),
    "an alias of itself": (lambda file: file.write_text(kubelet_yaml("a: &a [*a]")), "200,000 values"),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_configuration_file_affects_only_what_rests_on_it(master, spoiler):
    spoil, cause = SPOILERS[spoiler]
    master.kubelet("--read-only-port=0")
    master.path(KUBELET_CONFIG).unlink()
    spoil(master.path(KUBELET_CONFIG))

    errors = master.errors()

    assert {"4.2.1", "4.2.2", "4.2.14"} <= errors.keys()
    assert all(KUBELET_CONFIG in reason and cause in reason for reason in errors.values()), errors
    assert master.statuses("4.2.4 4.2.7 4.1.5 4.3.1 1.1.1 1.2.6") == "PASS PASS PASS PASS PASS PASS"


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_bad_manifest_affects_only_its_component(master, spoiler):
    path = f"{MANIFESTS}/etcd.yaml"
    master.path(path).unlink()
    SPOILERS[spoiler][0](master.path(path))

    errors = master.errors()

    assert {"1.1.7", "1.1.8", "2.3", "2.7"} <= errors.keys()
    assert all(MANIFESTS in reason for reason in errors.values()), errors
    assert master.statuses("1.1.1 1.2.6") == "PASS PASS"


def test_a_file_that_may_not_be_read_is_named(worker, monkeypatch):
    really_open = os.open

    # The tests may run as root, whom no mode keeps out.
    def refusing(path, *arguments):
        if path.endswith(KUBELET_CONFIG):
            raise PermissionError(13, "Permission denied")
        return really_open(path, *arguments)

    monkeypatch.setattr(filesystem.os, "open", refusing)

    assert worker.errors()["4.2.1"] == f"{KUBELET_CONFIG} cannot be read: Permission denied."


def test_a_value_of_the_wrong_type_is_an_error_that_does_not_quote_it(worker):
    worker.kubelet(config=f"readOnlyPort: {SECRET}\nauthorization: {SECRET}")

    assert sorted(worker.errors()) == ["4.2.2", "4.2.4"]


def test_links_in_folders_resolve_inside_the_root(worker):
    worker.path("/var/lib/kubelet").rename(worker.path("/data"))
    worker.link("/var/lib/kubelet", "/../../data")

    assert worker.errors() == {}


@pytest.mark.parametrize("folder", ["/etc/gone.d", KUBELET_CONFIG])
def test_a_drop_in_folder_that_is_none_is_an_error(worker, folder):
    worker.kubelet(f"--config-dir={folder}")

    assert folder in worker.errors()["4.2.1"]


KEYS = "kind authentication anonymous enabled featureGates resources providers rules level plugins name path spec"
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "secrets", "PodSecurity", "None", "/", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)
FILES = {
    "authentication-config": ("AuthenticationConfiguration", "anonymous"),
    "authorization-config": ("AuthorizationConfiguration", "authorizers"),
    "encryption-provider-config": ("EncryptionConfiguration", "resources"),
    "audit-policy-file": ("Policy", "rules"),
    "admission-control-config-file": ("AdmissionConfiguration", "plugins"),
}


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=DATA)
def test_no_shape_of_a_file_stops_the_other_checks(master, data):
    master.api_server(*(f"--{flag}=/etc/kubernetes/{flag}" for flag in FILES), "--profiling=false")
    for flag, (kind, key) in FILES.items():
        master.write(f"/etc/kubernetes/{flag}", json.dumps({"kind": kind, key: data}))
    master.kubelet("--config-dir=/etc/kubelet.d")
    for path in (KUBELET_CONFIG, "/etc/kubelet.d/a.conf"):
        keys = dict.fromkeys(("authentication", "featureGates", "tlsCipherSuites", "podLogsDir"), data)
        master.write(path, json.dumps({"kind": "KubeletConfiguration", "staticPodPath": MANIFESTS, **keys}))
    container = {"name": "etcd", "env": data, "workingDir": data}
    for name, spec in (("etcd", {"containers": [container]}), ("other", data)):
        master.write(f"{MANIFESTS}/{name}.yaml", json.dumps({"kind": "Pod", "metadata": {"name": name}, "spec": spec}))

    assert master.statuses("1.2.15") == "PASS"
    assert master.statuses("V-242409", "stig-v2r4") == "FAIL"
