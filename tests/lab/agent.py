#!/usr/bin/env python3
"""Lets a test outside the lab's namespaces run shell commands inside: a line of JSON in, a line of JSON out."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    truth = Path(os.environ["LAB_TRUTH"])
    os.environ["PATH"] = f"{os.environ['CCTOOLS_PREFIX']}/bin:{os.environ['PATH']}"
    print(json.dumps(json.loads(truth.read_text())), flush=True)
    for line in sys.stdin:
        command, wait = json.loads(line)
        options = {"shell": True, "cwd": tempfile.mkdtemp(dir=truth.parent), "stdin": subprocess.DEVNULL}
        if wait:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=90, **options)
            print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
        else:  # it ends with the lab's process namespace
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
            print(json.dumps([0, "", ""]), flush=True)


if __name__ == "__main__":
    main()
