"""Write what the replay image holds into a folder: write_recordings.py REFERENCE_DATA FOLDER.

The replay takes the first file that has what it is asked for, so real output goes before made-up output.
"""

import sys
from pathlib import Path

from tests.fixtures.outputs import kube_bench_output

reference, folder = Path(sys.argv[1]) / "kube-bench", Path(sys.argv[2])
recordings = {
    path.name: path.read_bytes()
    for kind in ("worker", "control-plane", "cluster-policies")
    for path in sorted(reference.glob(f"{kind}-cis-*.json"))
}
for benchmark in ("cis-1.12", "cis-1.8"):
    recordings[f"made-up-{benchmark}.json"] = kube_bench_output("master,etcd,controlplane,node,policies", benchmark)
for number, (name, output) in enumerate(recordings.items()):
    (folder / f"{number:02}-{name}").write_bytes(output)
