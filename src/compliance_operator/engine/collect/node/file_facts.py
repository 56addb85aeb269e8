"""The modes and owners of the files that the components use, in the groups that rules name."""

import posixpath
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from compliance_operator.engine.collect.node.components.kubelet import drop_in_paths
from compliance_operator.engine.collect.node.container_runtime import CONTAINERD_CONFIG, cni_folders, of_containerd
from compliance_operator.engine.collect.node.discovery import CONTROL_PLANE, Discovery, NotRunning
from compliance_operator.engine.collect.node.filesystem import Located, Missing, tree
from compliance_operator.engine.collect.node.kubeconfigs import holds_no_credential
from compliance_operator.engine.collect.node.running import Running, volume_in_words, volume_of
from compliance_operator.engine.collect.node.settings import Settings, attempt
from compliance_operator.engine.facts.gaps import Absent, Gap, Unknown, known
from compliance_operator.engine.facts.node import File

if TYPE_CHECKING:
    from compliance_operator.engine.collect.node.rancher.distribution import Distribution

_PKI = "/etc/kubernetes/pki"
_ADMIN_NAMES = ("admin.conf", "super-admin.conf")
# Of kubeadm, k0s and minikube.
_ADMIN_KUBECONFIGS = (
    *(f"/etc/kubernetes/{name}" for name in _ADMIN_NAMES),
    *("/var/lib/k0s/pki/admin.conf", "/var/lib/minikube/kubeconfig"),
)
_KUBECONFIGS = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig")
_SIGNERS = ("kubelet-client", "kubelet-serving", "kube-apiserver-client", "legacy-unknown")
# The flags that name them, wherever they are kept.
_CERTIFICATES = {
    "kube-apiserver": (
        *("tls-cert-file", "client-ca-file", "etcd-certfile", "etcd-cafile", "kubelet-client-certificate"),
        *("kubelet-certificate-authority", "proxy-client-cert-file", "requestheader-client-ca-file"),
    ),
    "kube-controller-manager": (
        *("root-ca-file", "tls-cert-file", "cluster-signing-cert-file"),
        *(f"cluster-signing-{signer}-cert-file" for signer in _SIGNERS),
    ),
    "kube-scheduler": ("tls-cert-file",),
    "etcd": ("cert-file", "peer-cert-file", "trusted-ca-file", "peer-trusted-ca-file"),
}
_KEYS = {
    "kube-apiserver": (
        *("tls-private-key-file", "etcd-keyfile", "kubelet-client-key"),
        *("service-account-signing-key-file", "proxy-client-key-file"),
    ),
    "kube-controller-manager": (
        *("service-account-private-key-file", "tls-private-key-file", "cluster-signing-key-file"),
        *(f"cluster-signing-{signer}-key-file" for signer in _SIGNERS),
    ),
    "kube-scheduler": ("tls-private-key-file",),
    "etcd": ("key-file", "peer-key-file"),
}
_KEY_ENDS, _CERTIFICATE_ENDS = (".key", "-key.pem", ".key.pem"), (".crt", ".cert")
# What lies beside a file here belongs to the whole machine, and not to the cluster.
_SHARED_FOLDERS = ("/etc/ssl/certs", "/etc/ssl/private", "/etc/pki/tls/certs", "/etc/pki/tls/private")


class FileFacts:
    def __init__(
        self,
        discovery: Discovery,
        running: Mapping[str, Running | Gap],
        settings: Mapping[str, Settings | Gap],
        rancher: "Distribution | None" = None,
    ) -> None:
        self._discovery, self._running, self._settings = discovery, running, settings
        self._node, self._rancher = discovery.node, rancher

    def groups(self) -> dict[str, Sequence[File] | Gap]:
        finders: dict[str, Callable[[], Sequence[Located]]] = {
            **{f"{name}-manifest": partial(self._manifests, name) for name in (*CONTROL_PLANE, "etcd")},
            **{f"{name}-kubeconfig": partial(self._named_by, name, *_KUBECONFIGS) for name in (*CONTROL_PLANE, "etcd")},
            "kubelet-kubeconfig": self._kubelet_kubeconfigs,
            "manifests": self._all_manifests,
            "admin-kubeconfig": self._admin_kubeconfigs,
            "azure-config": partial(self._present, "/etc/kubernetes/azure.json"),
            "cni": self._cni,
            "kubelet-unit": self._kubelet_unit,
            "kubelet-config": self._kubelet_config,
            "kubelet-client-ca": partial(self._named_by, "kubelet", "client-ca-file"),
            "etcd-data-folder": lambda: [files[0] for files in self._etcd_trees()],
            "etcd-data": self._etcd_data,
            "etcd-data-files": lambda: _regular(self._etcd_data()),
            # An etcd service rightly owns its own keys.
            "pki": lambda: [*self._pki, *self._of_the_cluster("etcd")],
            "pki-certificates": lambda: [*self._stored(_CERTIFICATE_ENDS), *self._in_use(_CERTIFICATES)],
            "pki-keys": lambda: [*self._stored(_KEY_ENDS), *self._in_use(_KEYS)],
        }
        groups: dict[str, Sequence[File] | Gap] = {
            name: attempt(self._described, find) for name, find in finders.items()
        }
        groups["kube-proxy-kubeconfig"] = attempt(self._proxy_kubeconfigs)
        if self._rancher and isinstance(pki := groups["pki"], list):
            groups["pki"] = [file for file in pki if not self._rancher.gave_to_etcd(file)]
        return groups

    def _described(self, find: Callable[[], Sequence[Located]]) -> list[File]:
        users, groups = self._names
        files = []
        for file in {each.real: each for each in find()}.values():
            user, group, volume = file.status.st_uid, file.status.st_gid, volume_in_words(file.path)
            owner = f"{users.get(user, user)}:{groups.get(group, group)}"
            files.append(File(volume or file.path, file.status.st_mode & 0o777, owner, volume_of(file.path)))
        return files

    @cached_property
    def _names(self) -> list[dict[int, str]]:
        """Of users, and of groups. Root is whoever has the number 0."""
        tables: list[dict[int, str]] = [{0: "root"}, {0: "root"}]
        for table, path in zip(tables, ("/etc/passwd", "/etc/group"), strict=True):
            with suppress(Unknown):
                for name, *fields in (line.split(":") for line in self._node.text(path).splitlines()):
                    if len(fields) > 1 and fields[1].isdecimal() and len(fields[1]) <= 10 and name != "root":
                        table.setdefault(int(fields[1]), name)
        return tables

    def _manifests(self, name: str) -> list[Located]:
        component = self._running[name]
        stopped = isinstance(component, NotRunning)
        manifests = self._discovery.manifests_of_stopped(name) if stopped else known(component).manifests
        return [manifest.file for manifest in known(manifests)]

    def _all_manifests(self) -> list[Located]:
        known(known(self._settings["kubelet"])["pod-manifest-path"])
        for component in self._running.values():
            if isinstance(component, Running) and isinstance(component.manifests, Unknown):
                raise component.manifests
        return [known(file) for file in self._discovery.static_pods.files]

    def _named_by(self, name: str, *flags: str) -> list[Located]:
        """Raises Unknown or Absent."""
        settings = known(self._settings[name])
        paths = [known(settings[flag]) for flag in flags if flag in settings]
        if not any(path.is_set for path in paths) and (newer := max((path.newer_file for path in paths), default="")):
            raise Unknown(f"{newer} changed after {name} started, and may have named a file. Restart it.")
        return [known(self._running[name]).files.regular(path.value) for path in paths if path.is_set]

    def _in_use(self, flags: Mapping[str, Sequence[str]], *left_out: str) -> Iterator[Located]:
        """Raises Unknown for a component that belongs here and is down: it may keep its files anywhere."""
        for name in flags:
            component = self._running[name]
            # No key of the cluster's is the scheduler's alone.
            is_idle = isinstance(component, NotRunning) and (not component.expected or name == "kube-scheduler")
            if name not in left_out and not is_idle and not isinstance(component, Absent):
                yield from self._named_by(name, *flags[name])

    def _of_the_cluster(self, *left_out: str) -> list[Located]:
        """The keys and certificates in use, and those beside them, such as a CA's key that no flag names."""
        used = [*self._in_use(_CERTIFICATES, *left_out), *self._in_use(_KEYS, *left_out)]
        folders = {posixpath.dirname(file.path) for file in used if not volume_of(file.path)} - {*_SHARED_FOLDERS}
        paths = (f"{folder}/{name}" for folder in sorted(folders) for name in self._node.names_in(folder))
        beside = (path for path in paths if path.endswith((*_KEY_ENDS, *_CERTIFICATE_ENDS)))
        return [*used, *_regular(list(map(self._node.locate, filter(self._node.exists, beside))))]

    def _stored(self, ends: tuple[str, ...]) -> list[Located]:
        return _regular([*self._pki, *self._of_the_cluster()], ends)

    def _present(self, *paths: str) -> list[Located]:
        return [self._node.regular(path) for path in paths if self._node.link_target(path) or self._node.exists(path)]

    @cached_property
    def _pki(self) -> list[Located]:
        return self._rancher.pki() if self._rancher else tree(self._node, _PKI)

    def _admin_kubeconfigs(self) -> list[Located]:
        """An installer keeps them with the cluster's CA, or in the folder above that."""
        if self._rancher:
            return self._rancher.admin_kubeconfigs()
        usual = self._present(*_ADMIN_KUBECONFIGS)
        authorities = attempt(self._named_by, "kube-apiserver", "client-ca-file")
        if usual and isinstance(authorities, Unknown):
            return usual
        folders = [posixpath.dirname(file.path) for file in known(authorities)]
        folders += list(map(posixpath.dirname, folders))
        return [*usual, *self._present(*(f"{folder}/{name}" for folder in folders for name in _ADMIN_NAMES))]

    def _kubelet_kubeconfigs(self) -> list[Located]:
        """The one for bootstrapping is usually deleted once it has served."""
        files = self._named_by("kubelet", "kubeconfig")
        with suppress(Missing):
            files += self._named_by("kubelet", "bootstrap-kubeconfig")
        return files

    def _proxy_kubeconfigs(self) -> list[File]:
        found = self._named_by("kube-proxy", "kubeconfig")
        # After an edit of its configuration, the process may still be using another file.
        is_in_use = not known(known(self._settings["kube-proxy"])["kubeconfig"]).newer_file
        is_public = is_in_use and all(
            volume_of(file.path).startswith("configmap/") and holds_no_credential(self._node, file) for file in found
        )
        return [replace(file, is_public=is_public) for file in self._described(lambda: found)]

    def _kubelet_unit(self) -> Sequence[Located]:
        kubelet = known(self._running["kubelet"])
        if self._rancher and self._rancher.starts(kubelet):
            raise Absent(f"The kubelet has no service of its own: {self._rancher.name} starts it.")
        return known(kubelet.unit).files

    def _kubelet_config(self) -> list[Located]:
        kubelet = known(self._running["kubelet"])
        drop_ins = drop_in_paths(kubelet, known(known(self._settings["kubelet"])["config-dir"]).value)
        return [*self._named_by("kubelet", "config"), *map(kubelet.files.regular, drop_ins)]

    def _etcd_data(self) -> list[Located]:
        return [file for files in self._etcd_trees() for file in files]

    def _etcd_trees(self) -> list[list[Located]]:
        """Its write-ahead log, which can have a disk of its own, holds every recent change."""
        settings, files = known(self._settings["etcd"]), known(self._running["etcd"]).files
        folder = known(settings["data-dir"]).value or f"{known(settings['name']).value}.etcd"
        folders = [folder, *filter(None, [known(settings["wal-dir"]).value])]
        for top in map(files.locate, folders):
            if not stat.S_ISDIR(top.status.st_mode):
                raise Unknown(f"{top.path} is not a folder.")
        return [tree(files, each) for each in folders]

    def _cni(self) -> list[Located]:
        if not self._rancher:
            folders = cni_folders(self._node, self._discovery.runtime_commands())
        elif self._node.exists(own := f"{self._rancher.data_folder}/agent{CONTAINERD_CONFIG}"):
            folders = of_containerd(self._node, own)
        else:
            folders = [*cni_folders(self._node, []), f"{self._rancher.data_folder}/agent/etc/cni/net.d"]
        return _regular([file for folder in folders for file in tree(self._node, folder)])


def _regular(files: Sequence[Located], ends: tuple[str, ...] = ("",)) -> list[Located]:
    return [file for file in files if stat.S_ISREG(file.status.st_mode) and file.path.endswith(ends)]
