"""Saves what a real Slurm prints for some jobs: `lab.py -- slurm.py python -m tests.batch.capture`."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from wqtop.sources.batch.slurm import _FORMAT, Slurm

OUTPUTS = Path(__file__).with_name("real")
WORKER = "/nowhere/vine_worker -M genome"
SPARSE = ",".join(str(number**2) for number in range(2, 32))
SUBMISSIONS = {
    "missing": ["--wrap", WORKER],
    "killed": ["--wrap", f"{WORKER}; kill -9 $$"],
    "array": ["-a", "3,5", "--wrap", WORKER],
    "both-streams": ["-o", "out-%j", "-e", "err-%j", "--wrap", WORKER],
    "patterns": ["-a", "12", "-o", "%x-%u-%A-%3a-%j-%J-%N-%n-%2t-%s-%%", "--wrap", WORKER],
    "no-index": ["-o", "%x-%A-%a", "--wrap", WORKER],
    "silent": ["-o", os.devnull, "--wrap", WORKER],
    "running": ["-c", "4", "--mem", "64000", "--gres=gpu:1", "-t", "30", "--wrap", f"{WORKER}; sleep 600"],
    "sparse": ["--hold", "-a", SPARSE, "--wrap", WORKER],
    "stepped": ["--begin", "now+1hour", "-a", "1-99:7%2", "--wrap", WORKER],
    "closed": ["-p", "closed", "--wrap", WORKER],
}


def printed(*command):
    return subprocess.check_output(command, text=True, env=Slurm.environment())


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, arguments in SUBMISSIONS.items():
            printed("sbatch", "-J", name, *arguments)
        while set(printed("squeue", "-h", "-o%j").split()) != {"running", "sparse", "stepped", "closed"}:
            time.sleep(1)
        time.sleep(5)  # until the scheduler has given its reasons
        outputs = {
            "squeue": printed("squeue", "--states=all", "--noheader", f"--Format={_FORMAT}\x1e"),
            "sinfo": printed("sinfo", "--noheader", "--exact", "--format=%P|%a|%c|%m|%l|%G"),
            "scontrol": printed("scontrol", "write", "batch_script", "1", "-"),
            "files": sorted(map(str, Path(folder).iterdir())),
        }
        version = printed("squeue", "-V").split()[1]
        (OUTPUTS / f"{version}.json").write_text(json.dumps(outputs, indent=1).replace(folder, "/home/user1") + "\n")


if __name__ == "__main__":
    main()
