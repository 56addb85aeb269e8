"""The other scanners that we are timed against. Each is installed once, into the cache, and run offline."""

import os
import subprocess
import sys
from pathlib import Path

from hack.install_tools import install
from tests.cluster.control_plane import free_port

TRIVY, CHECKOV = "0.70.0", "3.3.30"
TRIVY_OFFLINE = ["--skip-check-update", "--skip-version-check", "--disable-telemetry", "--timeout=60m"]


async def trivy():
    prefix = Path(os.environ["COMPLIANCE_CACHE"]) / f"trivy-{TRIVY}"
    if not (prefix / "bin/trivy").exists():
        await install(prefix, [f"trivy =={TRIVY}"])
    return prefix / "bin/trivy"


def checkov():
    prefix = Path(os.environ["COMPLIANCE_CACHE"]) / f"checkov-{CHECKOV}"
    if not (prefix / "bin/checkov").exists():
        subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
        subprocess.run([prefix / "bin/pip", "install", "--quiet", f"checkov=={CHECKOV}"], check=True, stdout=sys.stderr)
    return prefix / "bin/checkov"


def offline(home):
    """Nothing listens at that proxy, so they reach no host but loopback, which is never proxied."""
    nowhere = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), f"http://127.0.0.1:{free_port()}")
    return {"HOME": str(home), "PATH": os.defpath, "NO_PROXY": "", **nowhere}
