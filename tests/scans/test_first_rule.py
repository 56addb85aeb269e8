"""The manual's pages on a benchmark of one's own, run as they are written."""

import os
import re
import shlex

import yaml

from compliance_operator.engine.rules.own.resolution import check_problems
from tests.cluster.agents import run_real_agents
from tests.cluster.control_plane import ROOT, TOOLS
from tests.cluster.operator import PROGRAM
from tests.cluster.waiting import eventually
from tests.fixtures.own import resolved

# The sentence before a block of commands, the block, and what the page shows of its output.
STEP = re.compile(r"([^\n]*)\n\n```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)


async def test_a_first_rule_is_tested_scanned_and_enforced(cluster, tmp_path):
    await cluster.add_node("worker-1")
    await cluster.start_operator(scan_job={"images": {"builtin": "operator.test/image:1"}})
    run_real_agents(cluster)
    path = os.pathsep.join(map(str, (PROGRAM.parent, TOOLS, os.environ["PATH"])))
    setting = f"cd {shlex.quote(str(tmp_path))}; export PATH={shlex.quote(path)} KUBECACHEDIR=$PWD/.cache; exec 2>&1\n"
    *steps, clean_up = STEP.findall((ROOT / "docs/first-rule.md").read_text())

    async def follow(sentence, commands, shown):
        async def attempt():
            done = await cluster.run(["bash", "-eo", "pipefail", "-c", setting + commands])
            is_as_said = done.returncode == ("exits 1" in sentence)
            assert is_as_said or "After a few seconds" in sentence, done.stdout
            return is_as_said and done

        output = (await eventually(attempt)).stdout
        assert [line for line in shown.splitlines() if line not in output] == [], output

    try:
        assert len(steps) == 6
        for step in steps:
            await follow(*step)
    finally:
        await follow(*clean_up)
    kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings"
    left = await cluster.kubectl("get", kinds, "--selector=!helm.sh/chart", "-o=name")
    assert (left.returncode, left.stdout) == (0, "")


def test_the_reference_pages_benchmark_resolves_and_compiles():
    (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/own-benchmarks.md").read_text(), re.DOTALL)

    assert check_problems(resolved(yaml.safe_load(text))) == []
