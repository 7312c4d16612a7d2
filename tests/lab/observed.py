"""Runs a command in namespaces of its own, and prints as JSON all that it did: `observed.py DISK_SIZE COMMAND...`.

Its folder is a new disk of that size, with a copy of the files in the current one.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import CATALOG, isolate

if __name__ == "__main__":
    isolate()
    size, *command = sys.argv[1:]
    given = str(Path.cwd())
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", "/mnt"], check=True)
    shutil.copytree(given, "/mnt", dirs_exist_ok=True)
    environment = os.environ | {"CATALOG_HOST": CATALOG, "TMPDIR": given}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:  # a worker would hold a pipe open
        done = subprocess.run(command, cwd="/mnt", env=environment, stdout=out, stderr=err, timeout=150)
        out.seek(0)
        err.seek(0)
        seen = {"status": done.returncode, "out": out.read(), "err": err.read()}
    seen["files"] = [os.path.relpath(path, "/mnt") for path in Path("/mnt").rglob("*")]
    seen["megabytes"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(json.dumps(seen))
