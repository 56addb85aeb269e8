"""The kubelet's and kube-proxy's settings. e2e/test_oracles.py holds the same reading against real ones."""

import os

import pytest

from tests.engine.nodes import KUBELET_CONFIG, kubelet_yaml

DROP_INS = "/etc/kubelet.d"
OPEN = "authentication: {anonymous: {enabled: true}}"
CLOSED = "authentication: {anonymous: {enabled: false}}"


def with_drop_ins(node, files, *flags, config=""):
    node.kubelet(f"--config-dir={DROP_INS}", *flags, config=config)
    for name, text in files.items():
        node.write(f"{DROP_INS}/{name}", kubelet_yaml(text))


def test_a_finding_gives_the_value_its_source_what_was_expected_and_the_fix(worker):
    with_drop_ins(worker, {"20-debug.conf": OPEN}, config=CLOSED)

    check = worker.checks()["4.2.1"]

    assert (check.status, check.expected_value) == ("FAIL", "false")
    assert check.actual_value == f"authentication.anonymous.enabled: true (in {DROP_INS}/20-debug.conf)"
    assert worker.remediation("4.2.1").startswith(
        f"Set authentication.anonymous.enabled: false in {DROP_INS}/20-debug.conf."
    )


def test_the_fix_of_a_flag_names_the_file_that_holds_it(worker):
    worker.service("kubelet", "--read-only-port=10255", unit="EnvironmentFile=-/etc/default/%p")
    worker.write("/etc/default/kubelet", 'EXTRA="--read_only_port=10255"\n')

    assert worker.remediation("4.2.4").startswith("Set --read-only-port=0 in /etc/default/kubelet.")
    assert "in /usr/lib/systemd/system/kubelet.service." in worker.remediation("4.2.1")


def test_a_safe_default_passes_and_says_so(worker):
    worker.kubelet(config="authorization: {mode: Webhook}")

    by_default = worker.evaluate().passed_by_default

    assert ("4.2.1" in by_default, "4.2.2" in by_default) == (True, False)


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"10.conf": OPEN, "9.conf": CLOSED}, "PASS"),
        ({"a.conf": CLOSED, "B.conf": OPEN}, "PASS"),
        ({"a.conf": CLOSED, "z/deep/b.conf": OPEN}, "FAIL"),
        ({"a/z.conf": OPEN, "a.conf": CLOSED}, "PASS"),
        ({"a.yaml": OPEN, "b.conf.bak": OPEN, "c.CONF": OPEN}, "PASS"),
        ({".hidden.conf": OPEN}, "FAIL"),
        ({"a.conf": OPEN, "b.conf": "authentication: {webhook: {enabled: true}}"}, "FAIL"),
        ({"a.conf": OPEN, "b.conf": "authentication: null"}, "PASS"),
    ],
)
def test_drop_ins_merge_in_the_order_of_a_walk(worker, files, status):
    with_drop_ins(worker, files)

    assert worker.statuses("4.2.1") == status


def test_a_flag_overrules_a_drop_in(worker):
    with_drop_ins(worker, {"a.conf": OPEN}, "--anonymous-auth=F")

    assert worker.statuses("4.2.1") == "PASS"


def test_drop_ins_with_no_main_file_start_from_the_old_defaults(worker):
    worker.service("kubelet", f"--config-dir={DROP_INS}")
    worker.write(f"{DROP_INS}/a.conf", kubelet_yaml(CLOSED))

    assert worker.statuses("4.2.1 4.2.2 4.2.4") == "PASS FAIL FAIL"


def test_letter_case_counts_in_the_main_file_but_hardly_in_a_drop_in(worker):
    worker.kubelet(config="ReadOnlyPort: 10255\nseccompdefault: true")
    assert worker.statuses("4.2.4 4.2.14") == "PASS FAIL"

    with_drop_ins(worker, {"a.conf": "ReadOnlyPort: 10255\nSeccompDefault: true"})
    assert worker.statuses("4.2.4 4.2.14") == "FAIL FAIL"


@pytest.mark.parametrize(
    ("flags", "config", "check", "status"),
    [
        ([], "streamingConnectionIdleTimeout: 0s", "4.2.5", "PASS"),
        (["--streaming-connection-idle-timeout", "0"], "", "4.2.5", "FAIL"),
        (["--streaming_connection_idle_timeout=0h0m"], "", "4.2.5", "FAIL"),
        (["--anonymous-auth", "--read-only-port=1"], "", "4.2.4", "FAIL"),
        (["--fail-swap-on", "--read-only-port=0x0"], "readOnlyPort: 1", "4.2.4", "PASS"),
        (["--brand-new", "--read-only-port=0"], "readOnlyPort: 1", "4.2.4", "ERROR"),
        (["--node-ip", "10.0.0.1", "--read-only-port=0"], "readOnlyPort: 1", "4.2.4", "PASS"),
        (["--hostname-override", "--read-only-port=0"], "readOnlyPort: 1", "4.2.4", "FAIL"),
        (["--pod-max-pids=-1"], "podPidsLimit: 100", "4.2.13", "FAIL"),
        ([], "podPidsLimit: 0", "4.2.13", "FAIL"),
        (["--seccomp-default=false"], "seccompDefault: yes", "4.2.14", "PASS"),
        (["--seccomp-default"], "", "4.2.14", "PASS"),
        ([], "makeIPTablesUtilChains: n", "4.2.6", "FAIL"),
        ([], "", "4.2.10", "FAIL"),
        (["--feature-gates=A=true"], "featureGates: {RotateKubeletServerCertificate: false}", "4.2.11", "FAIL"),
        (["--feature-gates=RotateKubeletServerCertificate=false", "--feature-gates=A=true"], "", "4.2.11", "FAIL"),
        (["--feature-gates=AllBeta=false"], "", "4.2.11", "FAIL"),
        (["--feature-gates=AllBeta=false"], "featureGates: {RotateKubeletServerCertificate: true}", "4.2.11", "PASS"),
        ([], "serverTLSBootstrap: true", "4.2.9", "PASS"),
        ([], "tlsCertFile: a.crt", "4.2.9", "FAIL"),
        (["--tls-private-key-file=/a.key"], "tlsCertFile: a.crt", "4.2.9", "PASS"),
        ([], "tlsMinVersion: VersionTLS13", "4.2.12", "PASS"),
        ([], "tlsCipherSuites: [TLS_AES_128_GCM_SHA256, TLS_RSA_WITH_RC4_128_SHA]", "4.2.12", "FAIL"),
        ([], "eventRecordQPS: 1", "4.2.8", "FAIL"),
        ([], "eventRecordQPS: 0", "4.2.8", "PASS"),
    ],
)
def test_values_are_read_as_the_kubelet_reads_them(worker, flags, config, check, status):
    worker.kubelet(*flags, config=config)

    assert worker.statuses(check) == status


def test_a_relative_path_starts_at_the_main_file(worker):
    worker.kubelet(config="authentication: {x509: {clientCAFile: pki/../ca.pem}}")
    worker.write("/var/lib/kubelet/ca.pem", "", 0o666)

    assert worker.checks()["4.1.7"].actual_value == "/var/lib/kubelet/ca.pem has mode 666"


@pytest.mark.parametrize(
    "content",
    [
        kubelet_yaml(OPEN).replace("\n", "\r\n").encode(),
        kubelet_yaml(OPEN).encode("utf-8-sig"),
        kubelet_yaml(OPEN).encode("utf-16"),
        f"# a remark\n\n---\n{kubelet_yaml(OPEN)}---\n{kubelet_yaml(CLOSED)}".encode(),
        kubelet_yaml(f"{CLOSED}\n{OPEN}").encode(),
        b'{\n\t"kind": "KubeletConfiguration",\n\t"authentication": {"anonymous": {"enabled": true}}\n}',
    ],
    ids=["crlf", "bom", "utf-16", "two documents", "a key twice", "json with tabs"],
)
def test_a_file_reads_the_same_however_it_was_saved(worker, content):
    worker.write(KUBELET_CONFIG, content)

    assert worker.statuses("4.2.1 4.2.2") == "FAIL PASS"


def test_a_pass_that_rests_on_an_edited_file_waits_for_a_restart(worker):
    worker.kubelet("--read-only-port=0")
    worker.write(KUBELET_CONFIG, kubelet_yaml("seccompDefault: true"), edited=True)

    assert worker.statuses("4.2.14 4.2.1 4.2.4 4.2.13 4.1.9") == "WARN WARN PASS FAIL PASS"
    assert KUBELET_CONFIG in worker.checks()["4.2.14"].reason


def test_an_edited_file_that_a_later_one_overrules_needs_no_restart(worker):
    with_drop_ins(worker, {"b.conf": CLOSED})
    worker.write(f"{DROP_INS}/a.conf", kubelet_yaml(), edited=True)

    assert worker.statuses("4.2.1 4.2.2") == "PASS WARN"


def test_a_drop_in_that_was_deleted_may_still_be_in_force(worker):
    with_drop_ins(worker, {"a.conf": OPEN})
    worker.delete(f"{DROP_INS}/a.conf")

    assert worker.statuses("4.2.1") == "WARN"


def test_every_drop_in_and_unit_file_has_its_mode_checked(worker):
    with_drop_ins(worker, {"a.conf": ""})
    worker.path(f"{DROP_INS}/a.conf").chmod(0o604)
    worker.write("/etc/systemd/system/kubelet.service.d/10-a.conf", "", 0o640)
    worker.write("/usr/lib/systemd/system/kubelet.service.d/10-a.conf", "hidden by the one in /etc", 0o666)
    worker.link("/etc/systemd/system/kubelet.service.d/20-masked.conf", "/dev/null")

    checks = worker.checks()

    assert checks["4.1.9"].actual_value == f"{DROP_INS}/a.conf has mode 604"
    assert checks["4.1.1"].actual_value == "/etc/systemd/system/kubelet.service.d/10-a.conf has mode 640"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_is_the_user_with_the_number_0_whatever_passwd_says(worker):
    assert worker.statuses("4.1.6") == "PASS"
    worker.write("/etc/passwd", "root:x:1000:0::/:/bin/sh\n")
    os.chown(worker.path("/etc/kubernetes/kubelet.conf"), 1000, 0)

    assert worker.checks()["4.1.6"].actual_value == "/etc/kubernetes/kubelet.conf has owner 1000:root"


def test_a_path_in_a_fix_stays_one_word(worker):
    worker.kubelet("--kubeconfig=/etc/a b; reboot")
    worker.write("/etc/a b; reboot", "", 0o644)

    assert worker.remediation("4.1.5").startswith("chmod 600 '/etc/a b; reboot'\n")


@pytest.mark.parametrize(
    ("flags", "config", "status"),
    [
        (["--config=/conf/config.conf", "--metrics-bind-address=0.0.0.0"], "", "PASS"),
        (["--config=/conf/config.conf", "--metrics-bind-address=127.0.0.1"], "metricsBindAddress: '[::]:1'", "FAIL"),
        (["--config", "/conf/config.conf"], "metricsBindAddress: '[::1]:10249'", "PASS"),
        (["--metrics-bind-address", "10.127.0.0"], "", "FAIL"),
        (["--config=/in/the/image.conf"], "", "ERROR"),
    ],
)
def test_kube_proxy_takes_its_file_or_else_its_flags(worker, flags, config, status):
    worker.kube_proxy(*flags, config=config)

    assert worker.statuses("4.3.1") == status


def test_a_file_from_a_volume_is_fixed_in_the_pod_and_named_the_same_on_every_node(worker):
    assert (
        worker.checks()["4.1.3"].actual_value == "kubeconfig.conf of the pod's configmap volume kube-proxy has mode 644"
    )
    assert "defaultMode: 0600" in worker.remediation("4.1.3")


def test_the_stig_wants_some_settings_written_down_and_in_the_file(worker):
    assert worker.statuses("V-242391", "stig-v2r4") == "FAIL"
    worker.kubelet("--anonymous-auth=false")
    assert worker.statuses("V-242391", "stig-v2r4") == "FAIL"
    worker.kubelet(config=CLOSED)
    assert worker.statuses("V-242391", "stig-v2r4") == "PASS"


def test_an_ssh_server_counts_unless_it_is_in_a_pod(worker):
    worker.pod(["sshd"], "team")
    assert worker.statuses("V-242393 V-242394", "stig-v2r4") == "PASS PASS"

    worker.process(["/usr/sbin/sshd"], "/system.slice/ssh.service")
    worker.link("/etc/systemd/system/sockets.target.wants/ssh.socket", "/usr/lib/systemd/system/ssh.socket")
    assert worker.statuses("V-242393 V-242394", "stig-v2r4") == "FAIL FAIL"


def test_a_benchmark_sets_its_own_thresholds(worker):
    worker.kubelet(config="authentication: {x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}}")

    assert [worker.statuses("4.1.7", name) for name in ("cis-1.10", "cis-1.12")] == ["FAIL", "PASS"]
    assert worker.statuses("4.2.15", "cis-1.11") == "FAIL"
    worker.service("kubelet", unit="IPAddressDeny=any")
    assert worker.statuses("4.2.15", "cis-1.11") == "PASS"
