"""A root shell on the lab's nodes. Each change is a context manager that undoes it."""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from e2e.support.cluster import REPOSITORY, eventually, get, run


@dataclass(frozen=True)
class Node:
    name: str

    def shell(self, script, *arguments, stdin=None):
        lab = REPOSITORY / "e2e" / "lab" / "lab"
        return run(lab, "on", self.name, "bash", "-ec", script, "bash", *arguments, stdin=stdin).stdout

    @property
    def init_pid(self):
        return int(run(REPOSITORY / "e2e" / "lab" / "lab", "pid", self.name).stdout)

    @property
    def root(self):
        """The node's root folder, from outside it. Only root can enter it."""
        return f"/proc/{self.init_pid}/root"

    def read(self, path):
        return self.shell('cat "$1"', path)

    def write(self, path, text):
        """In one step, and by way of a hidden name, so that the kubelet never reads half a manifest."""
        script = 'umask 077; new=${1%/*}/.new; cat >"$new"; [ ! -e "$1" ] || chmod --reference "$1" "$new"'
        self.shell(script + '; mv "$new" "$1"', path, stdin=text)

    @contextmanager
    def with_file(self, path, text):
        """With this text in the file, or with no such file if it is None."""
        before = self.read(path) if self.shell('[ ! -e "$1" ] || echo exists', path) else None
        try:
            self._replace(path, text)
            yield
        finally:
            self._replace(path, before)

    def _replace(self, path, text):
        if text is None:
            self.shell('rm -f "$1"', path)
        else:
            self.write(path, text)

    @contextmanager
    def with_mode(self, path, mode):
        before = self.shell('stat --format %a "$1"', path).strip()
        self.shell('chmod "$1" "$2"', mode, path)
        try:
            yield
        finally:
            self.shell('chmod "$1" "$2"', before, path)

    @contextmanager
    def holding_scans(self):
        """The real oscap, on a HOLDABLE scan, hashes this sparse terabyte until it is emptied."""
        self.shell("truncate --size 1T /var/lib/ballast")
        try:
            yield
        finally:
            self.shell("truncate --size 0 /var/lib/ballast")

    @contextmanager
    def without_kubelet(self):
        self.shell('touch /run/kubelet-off; kill "$(cat /run/kubelet.pid)"')
        try:
            yield
        finally:
            self.shell("rm /run/kubelet-off")
            eventually(self._is_ready, f"{self.name} to be Ready again")

    def restart_kubelet(self):
        """Returns once the new one answers."""
        old = self.read("/run/kubelet.pid").strip()
        self.shell('kill "$1"; while [ -e "/proc/$1" ]; do sleep 0.1; done', old)
        eventually(self.kubelet_configuration, f"the kubelet of {self.name} to answer", patience=90)

    def kubelet_configuration(self):
        answer = run("kubectl", "get", "--raw", f"/api/v1/nodes/{self.name}/proxy/configz", check=False)
        return answer.returncode == 0 and json.loads(answer.stdout)["kubeletconfig"]

    @contextmanager
    def with_kubelet(self, flags, files):
        """Restarted with more flags, and with these files in place."""
        with ExitStack() as stack:
            stack.callback(self.restart_kubelet)
            for path, text in files.items():
                self.shell('mkdir -p "${1%/*}"', path)
                stack.enter_context(self.with_file(path, text))
            stack.enter_context(self.with_file("/var/lib/kubelet/kubeadm-flags.env", f"KUBELET_KUBEADM_ARGS='{flags}'"))
            self.restart_kubelet()
            yield

    def await_heartbeat(self):
        """After an outage of the API server, a node that reads Ready may be about to be marked NotReady."""

        def renewed():
            return get("lease", self.name, "--namespace", "kube-node-lease")["spec"]["renewTime"]

        def is_ready_with_a_new_lease():
            return renewed() != before and is_ready(get("node", self.name))

        before = renewed()
        eventually(is_ready_with_a_new_lease, f"the heartbeat of {self.name}")

    def _is_ready(self):
        found = get("nodes", "--field-selector", f"metadata.name={self.name}")["items"]
        return any(is_ready(node) and not node["spec"].get("taints") for node in found)

    def command_line(self, program):
        return self.shell('pgrep --list-full --full "^$1 " || true', program)


def is_ready(node):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
