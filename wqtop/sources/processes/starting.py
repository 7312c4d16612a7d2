"""The programs that may be about to create a manager: `python fit.py & wqtop --wait .` must not judge the last run."""

import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from wqtop.sources.processes import proc

_APPLICATION = re.compile(r"python|makeflow|.*\.py$")


class Program(NamedTuple):
    began: float
    name: str

    @property
    def is_application(self) -> bool:
        return bool(_APPLICATION.match(self.name))


def programs_in(folders: Collection[str]) -> dict[int, Program]:
    """The user's processes that work in one of these folders, by id.

    Those that have started this wqtop, that read from a pipe as `tee` does, or that also wait are left out.
    """
    us = proc.Process(proc.PROC, os.getpid())
    our_input, ancestors, found = us.target(0), set(), {}
    while us.pid:
        ancestors.add(us.pid)
        us = us.parent()
    with suppress(OSError):
        for one in (proc.Process(proc.PROC, pid) for pid in proc.pids(proc.PROC) - ancestors):
            if not one.belongs_to(os.getuid()) or one.folder() not in folders:
                continue
            is_in_a_pipeline = one.target(0).startswith("pipe:") and one.target(0) != our_input
            if not is_in_a_pipeline and "--wait" not in one.arguments() and (name := one.title()):
                found[one.pid] = Program(time.time() - one.age(), name)
    return found
