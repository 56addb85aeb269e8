"""The API server's files, the scheduler and etcd."""

import pytest

from tests.engine.nodes import MANIFESTS, PKI, ROOT_MOUNT, SECRET, certificate

FILE = "/etc/kubernetes/file.yaml"
KEY = f"{{keys: [{{name: a, secret: {SECRET}}}]}}"


def with_file(node, flag, kind, text, *flags, edited=False):
    node.api_server(f"--{flag}={FILE}", *flags)
    node.write(FILE, f"kind: {kind}\n{text}", edited=edited)


@pytest.mark.parametrize(
    ("flags", "checks", "statuses"),
    [
        ([], "1.2.6 1.2.7 1.2.8", "FAIL FAIL FAIL"),
        (["--authorization-mode=Node", "--authorization_mode", "RBAC"], "1.2.6 1.2.7 1.2.8", "PASS PASS PASS"),
        (["--authorization-mode=RBAC,AlwaysAllow"], "1.2.6 1.2.8", "FAIL PASS"),
        (["--profiling", "--anonymous-auth=false"], "1.2.15 1.2.1", "FAIL PASS"),
        (["--profiling=maybe"], "1.2.15 1.2.1", "ERROR FAIL"),
        (["--audit-log-maxage=030", "--audit-log-maxsize=0x64"], "1.2.17 1.2.19", "FAIL PASS"),
        (["--audit-log-path=/a", "--audit-log-path="], "1.2.16", "FAIL"),
        (["--disable-admission-plugins=ServiceAccount"], "1.2.12 1.2.13", "FAIL PASS"),
        (["--enable-admission-plugins=NotNodeRestriction,AlwaysAdmit"], "1.2.14 1.2.10", "FAIL FAIL"),
        (["--admission-control=NodeRestriction"], "1.2.14 1.2.12", "PASS FAIL"),
        (["--", "--profiling=false"], "1.2.15", "FAIL"),
    ],
)
def test_the_api_servers_flags(master, flags, checks, statuses):
    master.api_server(*flags)

    assert master.statuses(checks) == statuses


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("jwt: []", "FAIL"),
        ("anonymous: {}", "PASS"),
        ("anonymous: {enabled: true}", "FAIL"),
        ("anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}]}", "PASS"),
        ("anonymous: {enabled: true, conditions: [{path: /livez}, {path: /api}]}", "FAIL"),
        ("anonymous: {enabled: true, conditions: [/livez]}", "ERROR"),
    ],
)
def test_anonymous_access_in_a_file(master, text, status):
    with_file(master, "authentication-config", "AuthenticationConfiguration", text)

    assert master.statuses("1.2.1") == status


@pytest.mark.parametrize(
    ("entries", "status"),
    [
        (f"[{{resources: [secrets], providers: [{{aescbc: {KEY}}}, {{identity: {{}}}}]}}]", "PASS"),
        (f"[{{resources: [secrets], providers: [{{identity: {{}}}}, {{aescbc: {KEY}}}]}}]", "FAIL"),
        (f"[{{resources: ['*.*'], providers: [{{secretbox: {KEY}}}]}}]", "PASS"),
        ("[{resources: ['*.'], providers: [{kms: {name: a}}]}]", "PASS"),
        (f"[{{resources: ['*.apps', configmaps], providers: [{{aescbc: {KEY}}}]}}]", "FAIL"),
        ("[{resources: [secrets], providers: [{identity: {}}]}, {resources: ['*.*'], providers: [{kms: {}}]}]", "FAIL"),
        (f"[{{resources: [secrets], providers: [{{{SECRET}: {{}}}}]}}]", "ERROR"),
        (f"[{{resources: secrets, providers: [{{aescbc: {KEY}}}]}}]", "ERROR"),
        (f"[{SECRET}: {{", "ERROR"),
    ],
)
def test_secrets_are_encrypted_only_by_the_first_provider_of_the_first_entry(master, entries, status):
    with_file(master, "encryption-provider-config", "EncryptionConfiguration", f"resources: {entries}")

    assert master.statuses("1.2.27 1.2.28") == f"PASS {status}"


@pytest.mark.parametrize(
    ("flags", "status"), [([], "WARN"), (["--encryption-provider-config-automatic-reload"], "PASS")]
)
def test_an_edited_file_counts_only_if_it_is_reloaded(master, flags, status):
    text = "resources: [{resources: [secrets], providers: [{kms: {}}]}]"
    with_file(master, "encryption-provider-config", "EncryptionConfiguration", text, *flags, edited=True)

    assert master.statuses("1.2.28") == status


@pytest.mark.parametrize(
    ("plugin", "status"),
    [
        ("{name: PodSecurity, configuration: {defaults: {enforce: baseline}}}", "PASS"),
        ("{name: PodSecurity, configuration: {defaults: {warn: restricted}}}", "FAIL"),
        ("{name: PodSecurity, path: own.yaml}", "PASS"),
        ("{name: PodSecurity, path: gone.yaml}", "ERROR"),
        ("{name: EventRateLimit, path: gone.yaml}", "FAIL"),
    ],
)
def test_pod_securitys_default_level(master, plugin, status):
    with_file(master, "admission-control-config-file", "AdmissionConfiguration", f"plugins: [{plugin}]")
    master.write("/etc/kubernetes/own.yaml", "kind: PodSecurityConfiguration\ndefaults: {enforce: restricted}")

    assert master.statuses("V-254800", "stig-v2r4") == status


AUTHORIZERS = "kind: AuthorizationConfiguration\nauthorizers: [{type: Node}, {type: %s}]"


def test_a_mount_from_a_separate_partition_is_followed_to_where_the_node_has_it(master):
    master.write("/proc/1/mountinfo", f"{ROOT_MOUNT}\n31 30 8:2 /@var /var rw - btrfs /dev/sda2 rw\n")
    master.api_server("--authorization-config=/conf/a.yaml", mounts={"/conf": ("8:2", "/@var/my conf")})
    master.write("/var/my conf/a.yaml", AUTHORIZERS % "AlwaysAllow")
    for decoy in ("/conf/a.yaml", "/@var/my conf/a.yaml"):
        master.write(decoy, AUTHORIZERS % "RBAC")

    assert master.checks()["1.2.6"].actual_value == "authorizers: [Node, AlwaysAllow] (in /var/my conf/a.yaml)"


def test_a_link_in_a_container_leads_where_it_does_for_the_container(master):
    master.api_server("--authorization-config=/etc/kubernetes/a.yaml", mounts={"/conf": "/srv/conf"})
    master.link("/etc/kubernetes/a.yaml", "/conf/a.yaml")
    master.write("/srv/conf/a.yaml", AUTHORIZERS % "AlwaysAllow")
    master.write("/conf/a.yaml", AUTHORIZERS % "RBAC")

    assert master.statuses("1.2.6") == "FAIL"


def test_a_file_in_the_image_is_not_taken_for_the_nodes_of_that_name(master):
    master.api_server("--authorization-config=/conf/a.yaml")
    master.write("/conf/a.yaml", AUTHORIZERS % "RBAC")

    assert sorted(master.errors()) == ["1.2.6", "1.2.7", "1.2.8"]


def test_a_mounted_file_that_was_replaced_is_not_what_the_container_sees(master):
    master.api_server("--authorization-config=/a.yaml", mounts={"/a.yaml": "/srv/a.yaml//deleted"})
    master.write("/srv/a.yaml", AUTHORIZERS % "RBAC")

    assert master.statuses("1.2.6") == "WARN"


def test_keys_and_certificates_are_checked_wherever_they_are(master):
    master.api_server("--tls-private-key-file=/ssl/server.pem", mounts={"/ssl": "/opt/ssl"})
    master.write("/opt/ssl/server.pem", SECRET, 0o644)
    master.write(f"{PKI}/deep/unused.crt", "", 0o664)

    checks = master.checks()

    assert checks["1.1.21"].actual_value == "/opt/ssl/server.pem has mode 644"
    assert checks["1.1.20"].actual_value == f"{PKI}/deep/unused.crt has mode 664"


def test_a_manifest_is_found_by_what_it_runs_and_a_stray_copy_counts(master):
    text = master.path(f"{MANIFESTS}/kube-scheduler.yaml").read_text()
    master.path(f"{MANIFESTS}/kube-scheduler.yaml").rename(master.path(f"{MANIFESTS}/one.json"))
    master.write(f"{MANIFESTS}/.swap", text, 0o666)
    assert master.statuses("1.1.5") == "PASS"

    master.write(f"{MANIFESTS}/one.json.bak", text, 0o666)
    assert master.statuses("1.1.5 1.1.1") == "FAIL PASS"


@pytest.mark.parametrize(
    ("flags", "env", "checks", "statuses"),
    [
        (["-client-cert-auth", "-auto-tls=1"], {}, "2.2 2.3", "PASS FAIL"),
        ([], {"ETCD_CLIENT_CERT_AUTH": "true", "ETCD_AUTO_TLS": "", "TOKEN": SECRET}, "2.2 2.3", "PASS PASS"),
        (["--peer-auto-tls=false"], {"ETCD_PEER_AUTO_TLS": "true"}, "2.6", "PASS"),
        ([], {"ETCD_AUTO_TLS": SECRET}, "2.3 2.6", "ERROR PASS"),
        ([], {"ETCD_AUTO_TLS": "$(OTHER)"}, "2.3 2.6", "ERROR PASS"),
        (["--client-cert-auth"], {"ETCD_CONFIG_FILE": FILE}, "2.2 2.3", "FAIL FAIL"),
        (["--client-cert-auth", f"--config-file={FILE}"], {"ETCD_PEER_AUTO_TLS": "true"}, "2.2 2.6", "FAIL PASS"),
        (["--cert-file", f"{PKI}/ca.crt", "--key-file", f"{PKI}/ca.key"], {}, "2.1", "PASS"),
        (
            [f"--cert-file={PKI}/ca.crt", f"--key-file={PKI}/ca.key", "--listen-client-urls=http://[::]:1"],
            {},
            "2.1",
            "FAIL",
        ),
    ],
)
def test_etcd_takes_its_file_or_else_flags_and_then_variables(master, flags, env, checks, statuses):
    master.etcd(*flags, env=[{"name": name, "value": value} for name, value in env.items()])
    master.write(FILE, "Client-Transport-Security: {Auto-TLS: true}")

    assert master.statuses(checks) == statuses


def test_a_services_environment_is_put_together_as_systemd_does(master):
    unit = 'EnvironmentFile=/etc/etcd/*.env\nEnvironment="ETCD_AUTO_TLS=false" \\\n ETCD_CLIENT_CERT_AUTH=true'
    master.service("etcd", unit=unit)
    master.write("/etc/etcd/a.env", f"# ETCD_PEER_AUTO_TLS=true\r\nTOKEN={SECRET}\r\n ETCD_AUTO_TLS = 'true'\r\n")
    assert master.statuses("2.2 2.3 2.6") == "PASS FAIL PASS"
    assert master.remediation("2.3").startswith("Set ETCD_AUTO_TLS=false in /etc/etcd/a.env.")

    master.write("/etc/systemd/system/etcd.service.d/a.conf", "[Service]\nEnvironment=\nUnsetEnvironment=ETCD_AUTO_TLS")
    assert master.statuses("2.2 2.3") == "FAIL PASS"

    master.write("/etc/etcd/a.env", "", edited=True)
    assert master.statuses("2.3") == "WARN"


@pytest.mark.parametrize(
    ("unit", "by_flag"), [("EnvironmentFile=/etc/gone", "ERROR"), ("ExecStart=\nExecStart=/opt/start.sh", "PASS")]
)
def test_with_an_environment_that_cannot_be_seen_no_default_passes(master, unit, by_flag):
    """A lost file may have set ETCD_CONFIG_FILE, and etcd then ignores every flag."""
    master.service("etcd", "--auto-tls=false", "--client-cert-auth", unit=unit)

    assert master.statuses("2.3 2.2 2.6") == f"{by_flag} ERROR ERROR"


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (certificate("etcd"), "PASS"),
        (certificate("cluster"), "FAIL"),
        (certificate("cluster", serial=2), "FAIL"),
        ("a remark\r\n" + (certificate("etcd") + certificate("cluster")).replace("\n", "\r\n"), "FAIL"),
        (certificate("etcd")[:90] + "\n-----END CERTIFICATE-----", "ERROR"),
        (SECRET, "ERROR"),
    ],
    ids=["its own", "a copy", "renewed", "a bundle", "cut", "no certificate"],
)
def test_etcds_ca_is_told_from_the_clusters_by_its_key(master, content, status):
    master.write(f"{PKI}/etcd/ca.crt", content, 0o644)

    assert master.statuses("2.7") == status


def test_a_password_in_a_url_is_not_shown(master):
    master.api_server(f"--etcd-servers=https://root:{SECRET}@127.0.0.1:2379")

    assert "https://[redacted]@127.0.0.1:2379" in master.checks("stig-v2r4")["V-242410"].actual_value
