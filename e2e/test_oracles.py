"""Seeded random flags, files and drop-ins, given to a real kubelet. What we compute must be its /configz."""

import json
import os
import random

import pytest
import yaml

from compliance_operator.core.results.evaluation import Role
from compliance_operator.engine.collect.node.reader import NodeReader
from e2e.support.configz import differences_from_configz
from tests.fixtures.catalog import CATALOG
from tests.fixtures.command_lines import BOOLEANS, random_flags

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read a node's files from outside it")

SEEDS = range(int(os.environ.get("ORACLE_SEEDS", 10)))
FOLDER = "/etc/kubernetes/oracle"
HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
GATE = "RotateKubeletServerCertificate"
CIPHERS = ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384"]
# What a kubelet needs on the lab whatever its files say, and so that the API server can still ask it.
ALWAYS = (
    "--cgroup-driver=cgroupfs --fail-swap-on=false --feature-gates=KubeletInUserNamespace=true "
    "--image-gc-high-threshold=100 --eviction-hard=nodefs.available<0%,imagefs.available<0% "
    "--client-ca-file=/etc/kubernetes/pki/ca.crt"
)
FLAGS = {
    **dict.fromkeys(["anonymous-auth", "make-iptables-util-chains", "protect-kernel-defaults"], BOOLEANS),
    "serialize-image-pulls": BOOLEANS,
    "authorization-mode": ["Webhook", "AlwaysAllow"],
    "read-only-port": ["0", "10255", "0x2814"],
    "event-qps": ["0", "7"],
    "pod-max-pids": ["-1", "4096"],
    "streaming-connection-idle-timeout": ["0", "0s", "1.5h"],
    "tls-cipher-suites": CIPHERS,
    "feature-gates": [f"{GATE}=false", f"{GATE}=true,NodeLogQuery=false", "NodeLogQuery=false"],
}
KEYS = {
    "authentication": [{"anonymous": {"enabled": True}}, {"anonymous": {"enabled": False}}, {"anonymous": None}],
    "authorization": [{"mode": "AlwaysAllow"}, {"mode": "Webhook"}, {"mode": ""}, {"Mode": "AlwaysAllow"}],
    "readOnlyPort": [0, 10255],
    "eventRecordQPS": [0, 3],
    "podPidsLimit": [-1, 0, 2048],
    "streamingConnectionIdleTimeout": ["0s", "5m"],
    "tlsCipherSuites": [[], *(each.split(",") for each in CIPHERS)],
    "tlsMinVersion": ["VersionTLS12"],
    "staticPodPath": ["", "../manifests", "/etc/kubernetes/manifests"],
    "featureGates": [{GATE: False}, {GATE: True}, {"NodeLogQuery": False}],
    **{key: [True, False] for key in ("makeIPTablesUtilChains", "protectKernelDefaults", "seccompDefault")},
    "rotateCertificates": [True, False],
}


def random_file(chance):
    document = dict(HEADER)
    for key in chance.sample(list(KEYS), 8):
        spelled = chance.choice([key] * 5 + [key[0].upper() + key[1:], key.lower()])
        # The kubelet refuses a null duration.
        document[spelled] = None if chance.random() < 0.1 and "Timeout" not in key else chance.choice(KEYS[key])
    return chance.choice([json.dumps, yaml.safe_dump])(document)


@pytest.mark.parametrize("seed", [*SEEDS[:5], *(pytest.param(seed, marks=pytest.mark.slow) for seed in SEEDS[5:])])
def test_the_kubelets_settings_equal_its_configz(worker, seed):
    chance = random.Random(seed)
    names = chance.sample(["10.conf", "9.conf", "a/z.conf", "a.conf", "B.conf", "c.yaml"], chance.randrange(1, 5))
    files = {f"{FOLDER}/{name}": random_file(chance) for name in ("main", *(f"d/{name}" for name in names))}
    main = chance.choice([f"--config={FOLDER}/main"] * 3 + ["--config="])
    drop_ins = chance.choice([f"--config-dir={FOLDER}/d"] * 3 + [""])
    flags = " ".join([ALWAYS, main, drop_ins, *random_flags(chance, FLAGS, 4)])

    with worker.with_kubelet(flags, files):
        real, facts = worker.kubelet_configuration(), NodeReader(worker.root, CATALOG).facts(Role.WORKER)

    ours = {name: getattr(each, "value", each) for name, each in facts.settings["kubelet"].items()}
    assert list(differences_from_configz(ours, real)) == [], (flags, files)


def test_kube_proxys_settings_equal_its_configz(worker):
    ask = r"exec 3<>/dev/tcp/127.0.0.1/10249; printf 'GET /configz HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3"
    (real,) = json.loads(worker.shell(ask)).values()

    facts = NodeReader(worker.root, CATALOG).facts(Role.WORKER)

    ours = [facts.settings["kube-proxy"][name].value for name in ("metrics-bind-address", "kubeconfig")]
    assert ours == [real["MetricsBindAddress"], real["ClientConnection"]["Kubeconfig"]]
