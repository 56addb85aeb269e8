"""A root shell on the lab's nodes. Each change is a context manager that undoes it."""

from contextlib import contextmanager
from dataclasses import dataclass

from e2e.support.cluster import REPOSITORY, eventually, get, run


@dataclass(frozen=True)
class Node:
    name: str

    def shell(self, script, *arguments, stdin=None):
        lab = REPOSITORY / "e2e" / "lab" / "lab"
        return run(lab, "on", self.name, "bash", "-ec", script, "bash", *arguments, stdin=stdin).stdout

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

    def _is_ready(self):
        found = get("nodes", "--field-selector", f"metadata.name={self.name}")["items"]
        return any(is_ready(node) and not node["spec"].get("taints") for node in found)

    def command_line(self, program):
        return self.shell('pgrep --list-full --full "^$1 " || true', program)


def is_ready(node):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
