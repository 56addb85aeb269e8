"""Run a hook as its pod would: the rendered command, under the rendered rights."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tests.deployment.chart import NAME, one, pod_of, render


class Hook:
    def __init__(self, control_plane, task, namespace):
        name = f"{NAME}-{task}"
        objects = [item for item in render(namespace=namespace) if item["metadata"]["name"] == name]
        job = one(objects, "Job")
        apply(control_plane, *(item for item in objects if item is not job))
        account = pod_of(job)["serviceAccountName"]
        token = control_plane.kubectl("create", "token", account, "-n", namespace).strip()
        self._kubeconfig = control_plane.write_kubeconfig(f"{task}-{namespace}", token)
        program, *arguments = pod_of(job)["containers"][0]["command"]
        self._command = [Path(sys.prefix, "bin", Path(program).name), *arguments]

        # The authorizer learns of a binding a moment after it is stored.
        rule = one(objects, "Role")["rules"][0]
        right = [rule["verbs"][0], "/".join([rule["resources"][0].split("/")[0], *rule["resourceNames"]])]
        subresource = rule["resources"][0].partition("/")[2]
        ask = ["auth", "can-i", *right, f"--subresource={subresource}", "-n", namespace]
        command = control_plane.kubectl_command(*ask, f"--as=system:serviceaccount:{namespace}:{account}")
        for _ in range(100):
            if subprocess.run(command, capture_output=True).returncode == 0:
                break
            time.sleep(0.1)

    def start(self, *flags):
        environment = os.environ | {"KUBECONFIG": str(self._kubeconfig)}
        return subprocess.Popen(
            [*self._command, *flags], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def run(self, *flags, exit_code=0):
        return output_of(self.start(*flags), exit_code)


def output_of(process, exit_code=0):
    output, _ = process.communicate(timeout=300)
    assert process.returncode == exit_code, output
    return output


def apply(control_plane, *objects):
    control_plane.kubectl("apply", "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": objects})
