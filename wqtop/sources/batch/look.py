"""A look inside a Slurm job: a shell script copies the node's /proc, from which views are made as on this machine."""

import asyncio
import os
import re
from collections import defaultdict

from msgspec.structs import replace

from wqtop.model.views import SeenWorker
from wqtop.sources.batch.scheduler import SchedulerError
from wqtop.sources.batch.slurm import Slurm
from wqtop.sources.processes.files import TAIL_BYTES, ProcFiles, Tail, last_ran
from wqtop.sources.processes.viewer import Viewer

_STEP = (
    *("--overlap", "--nodes=1", "--ntasks=1", "--mem=0", "--cpu-bind=none", "--mpi=none", "--immediate=5"),
    *("--time=1", "--job-name=wqtop", "--input=none", "--export=NONE", "--chdir=/proc"),
)
"""It takes nothing from the worker. With --time, Slurm ends it even if it hangs on a disk after we have given up."""

# It prints each line of each file as PATH:LINE, and a link as the file PATH@. So no task's output can pass for a file.
_SCRIPT = rf"""
export PATH=/usr/bin:/bin LC_ALL=C; cd /proc || exit; exec 2>/dev/null
own=$(for p in [0-9]*; do [ -O $p ] && echo $p; done)
each() {{ for p in $own; do for name; do printf '%s\n' $p/$name; done; done; }}
echo "node:$(uname -m) $(getconf CLK_TCK) $(getconf PAGESIZE) $(date +%s.%N)"
grep -H '' uptime locks net/tcp net/tcp6
each stat status cmdline 'task/*/stat' 'task/*/schedstat' 'task/*/wchan' 'task/*/syscall' | xargs grep -aH ''
each 'task/*/sched' 'fdinfo/*' | xargs grep -HE '^(se.exec_start|ino:)'
each environ | xargs grep -azHE '^(SLURM_JOB_ID|CORES|MEMORY|DISK|GPUS|TMPDIR|\w+_SANDBOX)=' | tr '\0\n' '\n '
find $(each cwd fd) -maxdepth 1 -type l -printf '%p@:%l\0' | tr '\0\n' '\n '
find -L $(each fd/1 fd/2) -maxdepth 0 -type f -printf '%D.%i %p %T@\n' | sort -u -k1,1 | while read -r _ path time; do
    echo "$path/written:$time"; tail -c {TAIL_BYTES} $path | grep -aH --label=$path/tail ''
done
for cpu in $(seq 0 $(nproc --all)); do taskset -c $cpu grep se.exec_start self/sched | sed "s|^|clock/$cpu:|"; done
exit 0
"""


class CopiedFiles(ProcFiles):
    """What the script has printed. `now` is when that arrived, by our clock."""

    def __init__(self, copy: str, now: float) -> None:
        self._lines = defaultdict[str, list[str]](list)
        self._names = defaultdict[str, set[str]](set)
        for line in copy.split("\n"):
            path, _, text = line.partition(":")
            self._lines[path].append(text)
            parts = path.removesuffix("@").split("/")
            for depth, name in enumerate(parts):
                self._names["/".join(parts[:depth])].add(name)
        self.architecture, ticks, page, clock = self.text("node").split()
        self.ticks_per_second, self.page_bytes = int(ticks), int(page)
        self._tails = {
            self.link(link): Tail(self.read(f"{link}/tail"), float(self.read(path)) + now - float(clock))
            for path in self._lines
            if (link := path.removesuffix("/written")) != path
        }

    def pids(self) -> list[int]:
        return sorted(int(name) for name in self._names[""] if name.isdecimal())

    def read(self, path: str) -> bytes:
        end = "\0" if path.endswith("environ") else "" if path.endswith(("wchan", "cmdline", "@")) else "\n"
        return "".join(line + end for line in self._lines.get(path, ())).encode()

    def link(self, path: str) -> str:
        return self.read(re.sub(r"/task/\d+/", "/", path) + "@").decode()  # threads share their process's files

    def names(self, path: str) -> list[str]:
        return sorted(self._names.get(path, ()))

    def tail(self, path: str) -> Tail | None:
        return self._tails.get(self.link(path))

    def cpu_clock(self, cpu: int) -> float | None:
        return last_ran(self.read(f"clock/{cpu}"))


async def copy_of_node(job: int, timeout: float) -> str:
    """Run the script as one step of the job. Raises SchedulerError with Slurm's words if that is refused."""
    found = await asyncio.to_thread(Slurm.environment) or dict(os.environ)
    # Inside another job, Slurm's variables would size the step like that job.
    kept = {name: value for name, value in found.items() if "_CONF" in name or not name.startswith(("SLURM_", "SRUN_"))}
    return await Slurm(kept, timeout).run("srun", f"--jobid={job}", *_STEP, "/bin/sh", "-c", _SCRIPT)


def workers_in(copy: str, now: float) -> list[SeenWorker]:
    """The user's workers on that node, each marked with the job that it runs in."""
    try:
        files = CopiedFiles(copy, now)
        workers = Viewer(files).look(now)
    except (ValueError, IndexError) as error:
        raise SchedulerError("srun printed something unexpected") from error
    marked = []
    for worker in workers:
        job = files.variables(f"{worker.view.pid}/environ").get("SLURM_JOB_ID")
        view, *tasks = (replace(one, job=job) for one in (worker.view, *worker.tasks))
        marked.append(replace(worker, view=view, tasks=tuple(tasks)))
    return marked
