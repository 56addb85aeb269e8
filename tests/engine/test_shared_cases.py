"""The reference cases, where they are present, through the command."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.cluster.control_plane import ROOT
from tests.cluster.forked import run_command

SHARED = ROOT.parent / "shared/cases"
FILES = [file for name in ("nodes.toml", "more-nodes.toml") if (file := SHARED / name).exists()]
CASES = {name: (file, case) for file in FILES for name, case in tomllib.loads(file.read_text()).items()}
OUTCOMES = {
    "pass": {"PASS"},
    "fail": {"FAIL"},
    "not_applicable": {"NOT_APPLICABLE"},
    "unsure": {"WARN", "NOT_CHECKED", "ERROR"},
}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can set the files' owners")
@pytest.mark.skipif(not CASES, reason="../shared/cases is absent")
@pytest.mark.parametrize("name", CASES or ["absent"])
def test_each_case_comes_out_right(name, tmp_path):
    file, case = CASES[name]
    subprocess.run([sys.executable, SHARED / "build_node.py", file, name, tmp_path], check=True)
    flags = [f"--root={tmp_path}", f"--benchmark={case.get('benchmark', 'cis-1.12')}", "--format=json"]

    done = run_command("check", "node", *flags)

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    statuses = {each["id"]: each.get("status", "PASS") for each in report["findings"] + report["passed"]}
    wrong = [
        (each, statuses[each]) for key in OUTCOMES for each in case.get(key, []) if statuses[each] not in OUTCOMES[key]
    ]
    assert (wrong, report["nodes"][0]["nodeType"]) == ([], case["role"])
    assert "CANARY" not in done.stdout
