"""The operator, as the real program in a process of its own."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.control_plane import NAMESPACE, free_port
from tests.cluster.waiting import eventually

PROGRAM = Path(sys.prefix) / "bin/compliance-operator"


class Operator:
    def __init__(self, kubeconfig, log_path, *flags, command=("manager",)):
        self.health_port, self.metrics_port = free_port(), free_port()
        self._log_path = log_path
        arguments = [
            *command,
            f"--kubeconfig={kubeconfig}",
            f"--namespace={NAMESPACE}",
            f"--health-probe-bind-address=127.0.0.1:{self.health_port}",
            f"--metrics-bind-address=127.0.0.1:{self.metrics_port}",
            *flags,
        ]
        with log_path.open("ab") as log:
            self.process = subprocess.Popen([PROGRAM, *arguments], stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_path.read_text()

    async def probe(self, path):
        """The HTTP status, or None if nothing listens."""
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{self.health_port}{path}") as response:
                return response.status
        except aiohttp.ClientError:
            return None

    async def ready(self):
        async def answers():
            assert self.process.poll() is None, self.log
            return await self.probe("/readyz") == 200

        await eventually(answers)
        return self

    async def metric(self, name, **labels):
        """The sum of the samples with these labels, or None if there is none."""
        async with aiohttp.request("GET", f"http://127.0.0.1:{self.metrics_port}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        samples = [sample for family in families for sample in family.samples]
        values = [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]
        return sum(values) if values else None

    async def exited(self):
        return await asyncio.to_thread(self.process.wait, 120)

    async def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return await self.exited()

    def kill(self):
        self.process.kill()
        self.process.wait()
