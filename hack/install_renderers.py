"""For the image: put the helm and kubectl that the tests use, both static, into the folder given."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from install_tools import PACKAGES, install

if __name__ == "__main__":
    prefix, folder = Path(tempfile.mkdtemp()), Path(sys.argv[1])
    asyncio.run(
        install(prefix, [each for each in PACKAGES if each.startswith(("kubernetes-helm", "kubernetes-client"))])
    )
    folder.mkdir(parents=True)
    for program in ("helm", "kubectl"):
        shutil.copyfile(prefix / "bin" / program, folder / program)
        (folder / program).chmod(0o755)
    # rattler's threads are still ending, and can crash an interpreter that shuts down at once.
    os._exit(0)
