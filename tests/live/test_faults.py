import os
import subprocess
import sys

import pytest

from tests.live.lab import LAB, PREFIXES

# No fault, a stopped worker, a blocked application and a killed one. None has a factory, whose cure may take 30 s.
SEEDS = "6,42,43,49"


def test_injected_faults_are_placed_and_a_finished_run_has_no_alarm(tmp_path):
    if not PREFIXES:
        pytest.skip("no CCTools: set WQTOP_CCTOOLS to its prefixes, separated by colons")
    command = [sys.executable, LAB / "inject.py", SEEDS, "--jobs=4", "--still=60", f"--keep={tmp_path}"]
    trials = subprocess.run(command, env=os.environ | {"CCTOOLS_PREFIX": PREFIXES[0]}, capture_output=True, text=True)
    score = "0 of 3 stopped runs called well; right place in 3 of 3; false alarms in 0 of 1 finished runs"
    totals = ["4 trials, 0 void", f"watcher: {score}", f"report: {score}"]
    assert trials.stdout.splitlines()[-3:] == totals, trials.stdout + trials.stderr
