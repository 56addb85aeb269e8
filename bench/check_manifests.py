"""Time `check manifests` against `trivy config` and checkov, and measure its memory on large inputs.

The last line is the figures, as JSON. Each time is a whole process's.
"""

import argparse
import asyncio
import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from bench import peers, workloads
from bench.processes import peak_mib, seconds
from tests.cluster.control_plane import ROOT
from tests.cluster.operator import PROGRAM
from tests.fixtures.objects import as_list, workload

ROUNDS = 3


def made(kind, index):
    return workload(kind, f"app-{index}", workloads.spec_of(index), f"team-{index // 10}")


def write_deployments(folder, count):
    """A file for each, as a repository has them."""
    for index in range(count):
        (file := folder / f"team-{index // 10}/app-{index}.yaml").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(yaml.dump(made("Deployment", index), Dumper=yaml.CSafeDumper))
    return folder


def write_pods(file, count):
    """Laid out as `kubectl get -o json` does, with a status of the usual size."""
    moment = "2026-01-01T00:00:00Z"
    steps = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [{"lastProbeTime": None, "lastTransitionTime": moment, "status": "True", "type": one} for one in steps]
    container = {"containerID": f"containerd://{'a' * 64}", "name": "app", "state": {"running": {"startedAt": moment}}}
    status = {"conditions": conditions, "containerStatuses": [container], "phase": "Running", "startTime": moment}
    with file.open("w") as output:
        pods = as_list(made("Pod", index) | {"status": status} for index in range(count))
        json.dump(pods, output, indent=4, sort_keys=True)
    return file


def ours(path):
    return [PROGRAM, "check", "manifests", path, "--format=json"]


def privileged_among(count):
    return -(-count // workloads.PRIVILEGED_EVERY)


def measured(path, count):
    """Its seconds and its peak, once the report is known to be right."""
    report, began = path.with_suffix(".report"), time.perf_counter()
    peak = peak_mib([*ours(path), f"--output={report}"])
    taken = time.perf_counter() - began
    (finding,) = (each for each in json.loads(report.read_bytes())["findings"] if each["id"] == "5.2.2")
    assert len(finding["objects"]) == privileged_among(count), "the report is not whole"
    return round(taken, 1), peak


def time_of_peer(command, folder, privileged_in, count):
    """The time of a peer that did not see every file would say nothing."""
    print(f"Running {Path(command[0]).name}", file=sys.stderr)
    began = time.perf_counter()
    done = subprocess.run(command, env=peers.offline(folder), cwd=folder, capture_output=True, check=True)
    taken = time.perf_counter() - began
    assert privileged_in(json.loads(done.stdout)) == privileged_among(count), done.stderr[-2000:]
    return round(taken, 1)


def times_of_peers(folder, files, count):
    def in_trivy(report):
        found = (each for result in report["Results"] for each in result.get("Misconfigurations", ()))
        return sum(each["ID"].replace("-0", "") == "KSV017" for each in found)

    def in_checkov(report):
        return sum(each["check_id"] == "CKV_K8S_16" for each in report["results"]["failed_checks"])

    trivy = [asyncio.run(peers.trivy()), "config", *peers.TRIVY_OFFLINE, "--misconfig-scanners=kubernetes"]
    checkov = [peers.checkov(), "--framework=kubernetes", "--skip-download", "--soft-fail", "--quiet", "--compact"]
    return {
        "trivy_seconds": time_of_peer([*trivy, "--format=json", files], folder, in_trivy, count),
        "checkov_seconds": time_of_peer([*checkov, "--output=json", f"--directory={files}"], folder, in_checkov, count),
    }


def measure(folder, count, large, with_peers):
    files = write_deployments(folder / "timed", count)
    measured(files, count)
    taken = statistics.median(seconds(ours(files)) for _ in range(ROUNDS))
    figures = {"deployments": count, "seconds": round(taken, 2), "peer_ratio": None}
    if with_peers:
        theirs = times_of_peers(folder, files, count)
        figures |= theirs | {"peer_ratio": round(taken / min(theirs.values()), 3)}
    large_seconds, peak = measured(write_deployments(folder / "large", large), large)
    pods = write_pods(folder / "pods.json", large)
    list_seconds, list_peak = measured(pods, large)
    return figures | {
        "large": large,
        "large_seconds": large_seconds,
        "peak_rss_mib": peak,
        "pod_list_mib": round(pods.stat().st_size / 2**20),
        "pod_list_seconds": list_seconds,
        "pod_list_peak_rss_mib": list_peak,
    }


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-manifests", description=__doc__)
    parser.add_argument("--deployments", type=int, default=1000, metavar="N", help="how many are timed; default: 1000")
    parser.add_argument("--large", type=int, default=10_000, metavar="N", help="how many for memory; default: 10000")
    parser.add_argument("--no-peers", action="store_true", help="leave out trivy and checkov, which take minutes")
    arguments = parser.parse_args()
    if min(arguments.deployments, arguments.large) < 1:
        parser.error("each number must be 1 or more")
    # As pip and the image do, so that start-up is timed as users have it.
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), arguments.deployments, arguments.large, not arguments.no_peers)))


main()
