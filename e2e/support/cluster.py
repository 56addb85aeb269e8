"""The cluster as a user reaches it: kubectl, helm and the command line, on $KUBECONFIG."""

import json
import subprocess
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
CHART = REPOSITORY / "helm" / "compliance-operator"
NAMESPACE = "compliance-operator-system"
RELEASE = "compliance-operator"
GROUP = "compliance.openfuyao.cn"
PATIENCE = 300  # seconds; a busy machine is no failure


def run(*command, stdin=None, check=True, **options):
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin or "", capture_output=True, text=True, timeout=2 * PATIENCE, check=False, **options
    )
    assert not check or done.returncode == 0, f"{' '.join(words)}: exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def kubectl(*arguments, stdin=None):
    return run("kubectl", "--namespace", NAMESPACE, *arguments, stdin=stdin).stdout


def helm(*arguments):
    return run("helm", "--namespace", NAMESPACE, *arguments).stdout


def cli(*arguments, **options):
    """The command line as run on a laptop."""
    return run("compliance-operator", *arguments, **options)


def in_operator(*arguments):
    """The command line as run in the operator's pod."""
    return kubectl("exec", f"deploy/{RELEASE}", "--", "/compliance-operator", *arguments)


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "--output", "json"))


def items(*arguments):
    return get(*arguments)["items"]


def names(*arguments):
    return sorted(item["metadata"]["name"] for item in items(*arguments))


def apply(manifest):
    kubectl("apply", "--filename", "-", stdin=manifest if isinstance(manifest, str) else json.dumps(manifest))


def eventually(observe, what, patience=PATIENCE):
    """The first true value that `observe` returns."""
    deadline = time.monotonic() + patience
    while not (value := observe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)
    return value
