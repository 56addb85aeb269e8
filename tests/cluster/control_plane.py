"""Start and stop the real control plane."""

import datetime
import ipaddress
import json
import secrets
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm/compliance-operator"
TOOLS = Path(sys.prefix) / "tools/bin"
NAMESPACE = "compliance-operator-system"

CONTROLLERS = "job,garbagecollector,serviceaccount,ttl-after-finished,resourcequota,namespace,clusterrole-aggregation"


_CLAIMS = []


def free_port():
    """Below the range that the kernel gives to outgoing connections, so that none takes it before we do.

    Until this process ends, an abstract socket of its name keeps every test process from choosing it again.
    """
    while True:
        port, claim = 12000 + secrets.randbelow(20000), socket.socket(socket.AF_UNIX)
        with socket.socket() as probe:
            try:
                claim.bind(f"\0compliance-operator-test-port-{port}")
                probe.bind(("127.0.0.1", port))
            except OSError:
                claim.close()
                continue
        _CLAIMS.append(claim)
        return port


class ControlPlane:
    def __init__(self, folder, *, api_server_flags=(), programs=TOOLS):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        self.processes = {}
        self._api_server_flags, self._programs = api_server_flags, programs
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self.admin_token = secrets.token_hex(16)
        self._write_certificate()
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", self.admin_token)

    def __enter__(self):
        peer = f"http://127.0.0.1:{free_port()}"
        try:
            self._start(
                "etcd",
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--quota-backend-bytes=8000000000",
                "--unsafe-no-fsync",
            )
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.processes)):
            self.stop(name)

    def start_api_server(self):
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            *self._api_server_flags,
        )
        request = urllib.request.Request(f"{self.url}/readyz", headers={"Authorization": f"Bearer {self.admin_token}"})
        trust = ssl.create_default_context(cafile=self.certificate)
        deadline = time.monotonic() + 240
        while time.monotonic() < deadline and all(process.poll() is None for process in self.processes.values()):
            try:
                urllib.request.urlopen(request, context=trust, timeout=5).close()
                return
            except OSError:
                time.sleep(0.2)
        logs = "\n".join(path.read_text()[-1500:] for path in self.folder.glob("*.log"))
        raise RuntimeError(f"the API server did not start:\n{logs}")

    def start_controller_manager(self, *flags):
        """Start it after the CRDs exist: its garbage collector looks for new kinds only every 30 s."""
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            # Lists of controllers add up, and the first mention of one decides.
            *(flags or ["--kube-api-qps=500", "--kube-api-burst=1000"]),
            f"--controllers={CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--flex-volume-plugin-dir={self.folder / 'flex'}",
        )

    def install_chart(self, *settings):
        """The CRDs and all that the chart renders, hooks aside. No controller here acts on its Deployment."""
        self.kubectl("apply", "--server-side", "-f", CHART / "crds")
        self.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=120s")
        self.kubectl("apply", "-f", "-", stdin=f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {NAMESPACE}}}}}")
        values = [f"--set={each}" for each in ("image.repository=operator.test/image", *settings)]
        command = [TOOLS / "helm", "template", "compliance-operator", CHART, "-n", NAMESPACE, "--no-hooks", *values]
        self.kubectl(
            "apply", "-f", "-", stdin=subprocess.run(command, check=True, capture_output=True, text=True).stdout
        )

    def token_of(self, service_account):
        return self.kubectl("create", "token", service_account, "-n", NAMESPACE, "--duration=24h").strip()

    def write_kubeconfig(self, name, token, url=None):
        path = self.folder / f"{name}.kubeconfig"
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        path.write_text(yaml.safe_dump(config))
        return path

    def kubectl_command(self, *arguments):
        return [
            TOOLS / "kubectl",
            f"--kubeconfig={self.kubeconfig}",
            f"--cache-dir={self.folder / 'cache'}",
            *arguments,
        ]

    def kubectl(self, *arguments, stdin=None):
        text = stdin if isinstance(stdin, str | None) else json.dumps(stdin)
        done = subprocess.run(self.kubectl_command(*arguments), input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def server_context(self):
        """For any other server on 127.0.0.1 that clients of this cluster should trust."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def stop(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def _start(self, name, *flags):
        with (self.folder / f"{name}.log").open("ab") as log:
            folder = self._programs if name.startswith("kube-") else TOOLS
            self.processes[name] = subprocess.Popen([folder / name, *flags], stdout=log, stderr=log)

    def _write_certificate(self):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test cluster")])
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.certificate.write_bytes(certificate.public_bytes(pem))
        self.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )
