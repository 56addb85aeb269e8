"""Measure `period` and `report --archive` over archives of two lengths. The last line is the figures, as JSON."""

import argparse
import json
import os
import random
import statistics
import tempfile
from pathlib import Path

from bench.processes import peak_mib, seconds
from compliance_operator.core.evidence import signing
from compliance_operator.core.results.records import CLUSTER
from tests.cluster.operator import PROGRAM
from tests.core.report.runs import cis, long_name
from tests.fixtures.archives import KEY
from tests.fixtures.chains import DailyScan

_FLAPPING = ("4.1.1", "4.1.2", "4.1.5", "4.1.6", "4.1.10", "4.2.1", "4.2.2", "4.2.4")


def lay_out(folder, runs, nodes):
    """Each day, a worker in twenty gains or loses a finding, and one in fifty is replaced."""
    chance, scan = random.Random(24), DailyScan(folder / "long")
    kinds = [cis(), *(cis(statuses={check: "FAIL"}) for check in _FLAPPING)]
    fixed = {f"cp-{number}": cis("control-plane") for number in range(min(3, nodes - 1))} | {CLUSTER: cis("cluster")}
    workers = dict.fromkeys(range(nodes + 1 - len(fixed)), kinds[0])
    for days_ago in range(runs - 1, -1, -1):
        for number in list(workers):
            if (luck := chance.random()) < 0.02:
                workers[max(workers) + 1] = workers[number]
                del workers[number]
            elif luck < 0.07:
                workers[number] = chance.choice(kinds[1:]) if workers[number] is kinds[0] else kinds[0]
        scan.run(days_ago, fixed | {long_name(number): kind for number, kind in workers.items()})
    return scan.paths


def measure(folder, options):
    (key := folder / "public.pem").write_bytes(signing.public_pem(KEY))
    paths = lay_out(folder, options.runs, options.nodes)
    archives = {"long": paths, "short": paths[-options.short :]}
    (short := folder / "short/prod/weekly").mkdir(parents=True)
    for path in archives["short"]:
        os.link(path, short / path.name)

    def command(name, archive):
        first = archives[archive][0].name
        dates = [f"--from={first[:4]}-{first[4:6]}-{first[6:8]}"] if name == "period" else []
        source = f"--archive={folder / archive}", f"--public-key={key}"
        return [PROGRAM, name, "weekly", *dates, *source, "-o", folder / f"{name}-{archive}.html"]

    figures = {"runs": options.runs, "short_runs": options.short, "nodes": options.nodes}
    for name in options.commands:
        turns = [[seconds(command(name, each)) for each in ("short", "long")] for _ in range(options.turns)]
        of_short, of_long = map(statistics.median, zip(*turns, strict=True))
        figures |= {f"{name}_seconds": round(of_long, 2), f"{name}_short_seconds": round(of_short, 2)}
        figures |= {f"{name}_ratio": round(of_long / of_short, 2), f"{name}_mib": peak_mib(command(name, "long"))}
        figures[f"{name}_page_kib"] = (folder / f"{name}-long.html").stat().st_size // 1024
    return figures


def main():
    parser = argparse.ArgumentParser(prog="./dev bench-period", description=__doc__)
    parser.add_argument("--runs", type=int, default=400, metavar="N", help="in the long archive; default: 400")
    parser.add_argument("--short", type=int, default=40, metavar="N", help="in the short one; default: 40")
    parser.add_argument("--nodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument("--turns", type=int, default=3, metavar="N", help="timings of each; default: 3")
    commands = ["period", "report"]
    parser.add_argument("--commands", nargs="+", choices=commands, default=commands, help="default: both")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the archives and pages in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="compliance-bench-") as scratch:
        (folder := options.keep or Path(scratch, "period")).mkdir()
        print(json.dumps(measure(folder, options)))


main()
