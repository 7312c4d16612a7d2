"""Runs a command or a script with and without `wqtop --run`."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import LogFiles

THROUGH = [sys.executable, "-m", "wqtop", "--run"]
PYTHON = os.environ.get("WQTOP_OLDEST_PYTHON", sys.executable)
"""The application's own."""
MOCK = Path(__file__).with_name("mock")
_PREAMBLE = """\
import os, signal, sys
import _cvine as c
m = c.vine_ssl_create()
def finish(*arguments, **outcome):
    c.vine_submit(m, c.vine_task_create(*arguments, **outcome))
    return c.vine_wait(m, 1)
"""


def install(folder):
    """Puts the `wqtop` command there as an installer does, and returns it."""
    scripts = Path(__file__).parents[2] / "wqtop" / "bin"
    (folder / ".wqtop-python").write_text((scripts / "wqtop-python").read_text().replace("python", sys.executable, 1))
    return shutil.copy(scripts / "wqtop", folder)


def call(command, folder, variables=None, **options):
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(MOCK)} | (variables or {})
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240, **options)
    return done.returncode, done.stdout, done.stderr


def script(code, folder, variables=None, through=THROUGH, python=PYTHON):
    """`m` is a manager, `c` the extension, and `finish` takes one task from its submission to its return."""
    (folder / "app.py").write_text(_PREAMBLE + textwrap.dedent(code))
    return call([*through, python, "app.py"], folder, variables)


def notes_in(folder):
    return folder / "vine-logs" / "transactions.wqtop-notes"


def log_in(folder):
    return read_whole(LogFiles(folder / "vine-logs" / "transactions"))
