"""Loads `wqtop_notes` once an application imports CCTools, and runs the `sitecustomize` that this one hides.

Every Python that inherits PYTHONPATH runs this, in tasks and batch jobs too. So it is in the syntax of any version.
"""

import os
import sys

VARIABLE = "WQTOP_RUN"
_WORKERS = ["WORKER_TMPDIR", "WORK_QUEUE_SANDBOX"]
_JOBS = ["SLURM_JOB_ID", "_CONDOR_SCRATCH_DIR", "JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"]
PLACE = ":".join(os.environ.get(name, "") for name in _WORKERS + _JOBS)
"""The worker or batch job in which this process runs, if any. Notes are taken only where `wqtop --run` was typed."""
FOLDER = os.path.dirname(__file__)


class _Finder:
    """Stands first in `sys.meta_path`, where it finds only CCTools' C extensions, and as Python would."""

    def find_spec(self, name, path, target=None):
        if name.rpartition(".")[2] not in ("_cvine", "_cwork_queue", "_work_queue"):
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module
            vars(spec.loader)["exec_module"] = lambda extension: (load(extension), _listen(extension))
        return spec


def _listen(extension):
    from contextlib import suppress

    sys.path.append(FOLDER)
    with suppress(Exception):  # wqtop then says that there are no notes
        __import__("wqtop_notes").listen(extension)
    sys.path.remove(FOLDER)


if __name__ == "sitecustomize":
    if os.environ.get(VARIABLE) == PLACE and sys.hexversion >= 0x03070000:
        sys.meta_path.insert(0, _Finder())
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = _this
        if __name__ not in str(error):
            raise
