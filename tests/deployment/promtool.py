"""promtool, which conda-forge's Prometheus lacks: from PATH, or unpacked from Debian's package without root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path


def find_promtool():
    cache = Path(os.environ.get("COMPLIANCE_CACHE", Path.home() / ".cache" / "compliance-operator")) / "promtool"
    found = shutil.which("promtool") or shutil.which("promtool", path=cache)
    if found or not shutil.which("apt-get"):
        return found
    cache.mkdir(parents=True, exist_ok=True)
    for package in ("promtool", "prometheus"):  # a package of its own since Debian 13
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True, timeout=300)
            for archive in Path(folder).glob("*.deb"):
                subprocess.run(["dpkg", "--extract", archive, folder], check=True)
            if unpacked := shutil.which("promtool", path=f"{folder}/usr/bin"):
                return Path(unpacked).replace(cache / "promtool")
    return None
