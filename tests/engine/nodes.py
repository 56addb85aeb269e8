"""A node as a folder: its files, and the parts of /proc that a scan pod can read."""

import hashlib
import os
import shutil
import struct
import time
import uuid
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from compliance_operator.core.report.converted import converted_report
from compliance_operator.core.results.evaluation import Role
from compliance_operator.engine.collect.node.reader import NodeReader
from compliance_operator.engine.judge.node import judge_node
from tests.fixtures.catalog import CATALOG

SECRET = "CANARY"
# The time of a file's last change cannot be set, so the processes start tomorrow.
BOOTED = int(time.time()) + 86400
EDITED = BOOTED + 7200
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
PKI = "/etc/kubernetes/pki"
MANIFESTS = "/etc/kubernetes/manifests"
ROOT_MOUNT = "30 1 8:1 / / rw - ext4 /dev/sda1 rw"
# Of the kind that kubeadm gives kube-proxy.
POD_KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: own
clusters: [{name: own, cluster: {server: "https://cp:6443", certificate-authority: /ca.crt}}]
contexts: [{name: own, context: {cluster: own, user: own}}]
users: [{name: own, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
"""


def kubelet_yaml(text=""):
    return f"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n{text}\n"


def go_program(version):
    """The parts of an ELF file in which a build of Kubernetes leaves its version."""
    names, stamps = b"\0.rodata\0", f"\0v1.7.23\0{version}\0{version}\0".encode()
    sections = [(0, 64, len(names)), (1, 64 + len(names), len(stamps))]
    header = struct.pack("<40sQ12xHH", b"\x7fELF\x02\x01", 64 + len(names + stamps), len(sections), 0)
    return header + names + stamps + b"".join(struct.pack("<I20xQQ24x", *each) for each in sections)


@cache
def certificate(authority, serial=1, issuer=""):
    key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(authority.encode()).digest())
    name, now = x509.Name.from_rfc4514_string(f"CN={authority}"), datetime.now(UTC)
    signer = x509.Name.from_rfc4514_string(f"CN={issuer or authority}")
    builder = x509.CertificateBuilder(signer, name, key.public_key(), serial, now, now + timedelta(days=1))
    return builder.sign(key, None).public_bytes(serialization.Encoding.PEM).decode()


class FakeNode:
    """Everything was written before the processes started, unless it is `edited`."""

    def __init__(self, root):
        self.root = Path(root)
        self.pids = {}
        self._last_pid = 0
        self.write("/proc/stat", f"cpu 1 2 3\nbtime {BOOTED}\n")
        self.write("/etc/hostname", "Node-7\n")
        self.process(["/sbin/init"], "/init.scope")

    def path(self, path):
        return self.root / path.lstrip("/")

    def write(self, path, text="", mode=0o600, *, edited=False):
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        file.chmod(mode)
        self.stamp(path, edited=edited)

    def stamp(self, path, *, edited):
        os.utime(self.path(path), (moment := EDITED if edited else BOOTED, moment))

    def delete(self, path):
        """After the processes started."""
        self.path(path).unlink()
        self.stamp(path.rpartition("/")[0], edited=True)

    def link(self, path, target):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).unlink(missing_ok=True)
        self.path(path).symlink_to(target)

    def process(self, argv, cgroup, mounts=(ROOT_MOUNT,), *, parent=1, user=0):
        pid = self._last_pid = self._last_pid + 1
        name = Path(argv[0]).name
        files = {
            "comm": f"{name[:15]}\n",
            "cmdline": "".join(f"{word}\0" for word in argv),
            "cgroup": f"0::{cgroup}\n",
            "status": f"Name:\t{name[:15]}\nUid:\t{user}\t{user}\t{user}\t{user}\n",
            "stat": " ".join([str(pid), f"({name[:15]})", "S", str(parent), *"0" * 17, "3000", "0"]),
            "mountinfo": "".join(f"{line}\n" for line in mounts),
        }
        for file, text in files.items():
            self.write(f"/proc/{pid}/{file}", text)
        self.pids.setdefault(name, pid)
        return pid

    def stop(self, name):
        if name in self.pids:
            shutil.rmtree(self.path(f"/proc/{self.pids.pop(name)}"))

    def remove(self, name):
        """As if it had never been here."""
        self.stop(name)
        self.path(f"{MANIFESTS}/{name}.yaml").unlink(missing_ok=True)
        for folder in self.path("/var/log/pods").glob(f"kube-system_{name}-*"):
            folder.rmdir()

    def service(self, name, *flags, unit=""):
        """`unit` is more lines for its [Service] section."""
        self.remove(name)
        self.write(f"/usr/lib/systemd/system/{name}.service", f"[Service]\nExecStart=/usr/bin/{name}\n{unit}\n")
        self.write(f"/usr/bin/{name}", go_program("v1.34.1"), 0o755)
        self.process([f"/usr/bin/{name}", *flags], f"/system.slice/{name}.service")

    def pod(self, argv, namespace, *, uid=None, name="", mounts=None):
        """`mounts` maps paths in the container to paths on the root device, or to (device, path)."""
        uid = uid or str(uuid.uuid4())
        self.path(f"/var/log/pods/{namespace}_{name or argv[0]}-node-7_{uid}").mkdir(parents=True, exist_ok=True)
        lines = ["70 69 0:51 / / rw - overlay overlay rw"]
        for inside, outside in (mounts or {}).items():
            device, source = outside if isinstance(outside, tuple) else ("8:1", outside)
            lines.append(f"71 70 {device} {source.replace(' ', chr(92) + '040')} {inside} ro - ext4 /dev/sda1 rw")
        return self.process(argv, f"/../../pod{uid}/{'c' * 64}", lines)

    def static_pod(self, name, *flags, mounts=None, **container):
        self.remove(name)
        container = {"name": name, "image": f"registry.test/{name}:v1.34.1", "command": [name, *flags], **container}
        manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}
        self.write(f"{MANIFESTS}/{name}.yaml", yaml.safe_dump(manifest))
        usual = {"/etc/kubernetes": "/etc/kubernetes", "/var/lib/etcd": "/var/lib/etcd"}
        uid = hashlib.md5(name.encode()).hexdigest()
        self.pod([name, *flags], "kube-system", uid=uid, mounts=usual | (mounts or {}))

    def kubelet(self, *flags, config=""):
        self.write(KUBELET_CONFIG, kubelet_yaml(f"staticPodPath: {MANIFESTS}\n{config}"))
        self.service("kubelet", f"--config={KUBELET_CONFIG}", "--kubeconfig=/etc/kubernetes/kubelet.conf", *flags)

    def kube_proxy(self, *flags, config="", kubeconfig=f"token: {SECRET}", mode=0o644, kind="configmap"):
        self.remove("kube-proxy")
        uid = str(uuid.uuid4())
        volume = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~{kind}/kube-proxy"
        # As the kubelet lays out a volume.
        self.write(f"{volume}/..2026_01_01/config.conf", f"kind: KubeProxyConfiguration\n{config}", 0o644)
        self.write(f"{volume}/..2026_01_01/kubeconfig.conf", kubeconfig, mode)
        self.link(f"{volume}/..data", "..2026_01_01")
        for name in ("config.conf", "kubeconfig.conf"):
            self.link(f"{volume}/{name}", f"..data/{name}")
        self.pod(["kube-proxy", *flags], "kube-system", uid=uid, mounts={"/conf": volume})

    def api_server(self, *flags, **options):
        self.static_pod("kube-apiserver", f"--client-ca-file={PKI}/ca.crt", *flags, **options)

    def etcd(self, *flags, **options):
        self.static_pod("etcd", "--data-dir=/var/lib/etcd", *flags, **options)

    def as_worker(self):
        self.write("/etc/kubernetes/kubelet.conf", f"token: {SECRET}")
        self.write(f"{PKI}/ca.crt", certificate("cluster"), 0o644)
        self.kubelet()
        self.kube_proxy("--config=/conf/config.conf", config="clientConnection: {kubeconfig: /conf/kubeconfig.conf}")
        return self

    def as_control_plane(self):
        self.as_worker()
        self.write(f"{PKI}/ca.key", SECRET)
        self.write(f"{PKI}/etcd/ca.crt", certificate("etcd"), 0o644)
        self.write("/var/lib/etcd/member/snap/db", SECRET)
        self.path("/var/lib/etcd").chmod(0o700)
        self.api_server("--authorization-mode=Node,RBAC", "--etcd-servers=https://127.0.0.1:2379")
        self.etcd(f"--trusted-ca-file={PKI}/etcd/ca.crt")
        for name in ("scheduler", "controller-manager"):
            self.write(f"/etc/kubernetes/{name}.conf", f"token: {SECRET}")
            self.static_pod(f"kube-{name}", f"--kubeconfig=/etc/kubernetes/{name}.conf")
        return self

    def facts(self):
        node = NodeReader(str(self.root), CATALOG)
        return node.facts(node.role)

    def evaluate(self, benchmark="cis-1.12", role=None):
        node = NodeReader(str(self.root), CATALOG)
        role = Role(role) if role else node.role
        evaluation = judge_node(node.facts(role), CATALOG.benchmark(benchmark), role)
        assert SECRET not in repr(evaluation)
        return evaluation

    def checks(self, benchmark="cis-1.12", role=None):
        return {check.id: check for check in self.evaluate(benchmark, role).checks}

    def statuses(self, ids, benchmark="cis-1.12"):
        """For "4.2.1 4.2.2", such as "PASS FAIL"."""
        checks = self.checks(benchmark)
        return " ".join(checks[each].status for each in ids.split())

    def errors(self):
        return {check.id: check.reason for check in self.checks().values() if check.status == "ERROR"}

    def remediation(self, check_id, benchmark="cis-1.12"):
        report = converted_report({"node": self.evaluate(benchmark)}, datetime.now(UTC))
        return report.chosen([check_id])[0].remediation
