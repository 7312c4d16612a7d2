"""One run with one fault, watched by wqtop, in namespaces of its own: `trial.py SEED FOLDER SCRATCH STILL_SECONDS`.

FOLDER gets truth.json, the watcher's recording and events, a last report, and a copy of the run's folder. When this
process ends, the kernel ends every other of the trial, stopped or not, and drops its disks and its network.
"""

from __future__ import annotations

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from faults import WORKER_CORES, Plan, plan_of
from healthy import PORT
from lab import CATALOG, Lab, isolate

GRACE = 10
WQTOP = [sys.executable, "-m", "wqtop", f"--grace={GRACE}"]
WORKERS_WAY = (
    "127.0.0.2"  # the manager's address for workers alone, so that wqtop still reaches it when this is blocked
)
DISK = "size=200m"
TICK = 0.25
PATIENCE = 600  # seconds for any one wait, after which the trial is void


class Trial:
    def __init__(self, plan: Plan, scratch: Path, kept: Path) -> None:
        self.plan = plan
        self.kept = kept
        self.chance = random.Random(plan.seed)
        self.lab = Lab(Path(os.environ["CCTOOLS_PREFIX"]), scratch, [])
        self.home = new_disk(scratch / "run")
        self.worker_disks: list[Path] = []
        self.full_disk: Path | None = None
        self.has_signalled = False
        self.truth = scratch / "truth"
        for name in ("started", "done"):
            (self.truth / name).mkdir(parents=True)
        for name in ("tasks-read", "application-reads"):
            (self.truth / name).write_text("data\n")

    def start(self) -> None:
        plan = self.plan
        self.lab.start_catalog()
        with (self.kept / "events.jsonl").open("w") as events:
            flags = ["--follow", "--json", f"--record={self.kept / 'run.wqtop'}"]
            self.watcher = subprocess.Popen([*WQTOP, *flags], cwd=self.home, stdout=events)
        wait_until((self.kept / "run.wqtop").exists, "the watcher's start")
        script = shutil.copy(Path(__file__).with_name("healthy.py"), self.home)
        shutil.copy(Path(__file__).with_name("applications.py"), self.home)
        self.application = self.launch("run.out", "python3", script, plan.kind, plan.engine, plan.tasks, self.truth)
        self.wait_while_healthy(manager_pid, "the manager's start")
        self.start_workers()

    def start_workers(self) -> None:
        tool = "vine" if self.plan.engine == "vine" else "work_queue"
        count = self.plan.workers
        common = (f"--cores={WORKER_CORES}", WORKERS_WAY, PORT)
        for number in range(1 if self.plan.has_factory else count):
            disk = new_disk(self.lab.scratch / f"node-{number}")
            self.worker_disks.append(disk)
            if self.plan.has_factory:
                flags = ("-Tlocal", f"-w{count}", f"-W{count}", f"--scratch-dir={self.home}/factory")
                own_folder = "/$$" * (tool == "vine")  # a worker of Work Queue makes one by itself
                workdir = f"--extra-options=--workdir={disk}{own_folder}"
                self.factory = self.launch("factory.out", f"{tool}_factory", *flags, workdir, *common)
            else:
                self.launch(f"worker-{number}.out", f"{tool}_worker", f"--workdir={disk}", *common)

    def launch(self, output: str, program: str, *arguments: object) -> subprocess.Popen[bytes]:
        """As a user would, in the run's folder and with its output in a file there."""
        environment = os.environ | {"PATH": f"{self.lab.bin}:{os.environ['PATH']}"}
        with (self.home / output).open("ab") as out:
            return subprocess.Popen(
                [program, *map(str, arguments)],
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
                env=environment,
            )

    def wait_while_healthy(self, condition: Callable[[], object], what: str) -> None:
        wait_until(lambda: condition() or self.application.poll() is not None, what)
        if not condition():
            sys.exit(f"The application ended before {what}")

    def tasks(self, which: str) -> set[str]:
        return {path.name for path in (self.truth / which).iterdir()}

    def inject(self) -> None:
        target, action = self.plan.target, self.plan.action
        if action in ("stop", "kill"):
            self.wait_while_healthy(lambda: self.has_signalled or self.try_signal(), f"a {target} was found")
        elif action == "fill":
            self.full_disk = self.home if target == "manager-disk" else self.chance.choice(self.worker_disks)
            fill(self.full_disk)
        elif action == "cut":
            run("ss", "--kill", "--tcp", "dst", WORKERS_WAY)
        elif target == "connection":
            block_workers_way()
        else:
            block_readers(self.truth / ("tasks-read" if target == "task" else "application-reads"))

    def try_signal(self) -> bool:
        """False if there is no such process just now, as between two tasks."""
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            if pids := self.pids_of_target():
                os.kill(self.chance.choice(pids), signal.SIGSTOP if self.plan.action == "stop" else signal.SIGKILL)
                self.has_signalled = True
        return self.has_signalled

    def pids_of_target(self) -> list[int]:
        match self.plan.target:
            case "application":
                return [self.application.pid]
            case "manager":
                return [manager_pid()]
            case "factory":
                return [self.factory.pid]
            case "worker":
                return eldest(lambda words: words[0].endswith("_worker"))
            case "library":
                return eldest(lambda words: "python" in words[0] and "library_code.py" in " ".join(words))
        running = sorted(self.tasks("started") - self.tasks("done"))
        return [int(pid) for name in running if (pid := (self.truth / "started" / name).read_text())]

    def has_ended(self) -> bool:
        """Parsl's manager may outlive the application, and go on with its tasks."""
        return self.application.poll() is not None and not manager_pid()

    def wait_for_rest(self, still_seconds: float) -> None:
        """Until the run has ended, or no new task has been done for so long."""
        done, stopwatch = self.tasks("done"), Stopwatch(self.watcher.pid)

        def is_at_rest() -> bool:
            nonlocal done, stopwatch
            if self.full_disk:
                fill(self.full_disk)  # whatever filled it also takes what is freed
            if (now_done := self.tasks("done")) != done:
                done, stopwatch = now_done, Stopwatch(self.watcher.pid)
            return self.has_ended() or stopwatch.read() > still_seconds

        wait_until(is_at_rest, "the run's end or standstill")

    def report(self) -> None:
        """A run that has ended is found by its folder."""
        folder = ["."] * self.has_ended()
        with (self.kept / "report.json").open("w") as out:
            subprocess.run([*WQTOP, "--json", *folder], cwd=self.home, stdout=out, timeout=PATIENCE)

    def let_watcher_tell_the_end(self) -> None:
        """An event waits up to 10 s for its outcome, and a problem may be pending for the grace."""
        stopwatch = Stopwatch()
        wait_until(lambda: stopwatch.read() > GRACE + 5, "the watcher's last events")

    def conduct(self, still_seconds: float) -> None:
        self.start()
        self.wait_while_healthy(lambda: self.tasks("done"), "its first task")
        flowing = time.time()
        self.wait_while_healthy(lambda: len(self.tasks("done")) >= self.plan.after_tasks, "the fault's moment")
        time.sleep(self.plan.after_seconds)
        injected = time.time()
        if self.plan.target:
            self.inject()
        while True:  # a run that moves while it is reported on was only slow
            self.wait_for_rest(still_seconds)
            before = self.tasks("done"), self.has_ended()
            if self.has_ended():
                self.let_watcher_tell_the_end()
            self.report()
            if before == (self.tasks("done"), self.has_ended()):
                break
        if self.watcher.poll() is not None:
            sys.exit(f"The watcher ended by itself, with status {self.watcher.returncode}")
        self.watcher.terminate()
        self.watcher.wait(PATIENCE)
        self.write_truth(flowing, injected)

    def write_truth(self, flowing: float, injected: float) -> None:
        status, failed = self.application.poll(), self.truth / "failed"
        has_finished = status == 0 and failed.exists()
        truth = {
            "outcome": "finished" if has_finished else "hangs" if status is None else "ended",
            "status": status,
            "failed": int(failed.read_text()) if has_finished else None,
            "done": len(self.tasks("done")),
            "flowing": flowing,
            "injected": injected,
        }
        (self.kept / "truth.json").write_text(json.dumps(truth, indent=1))

    def keep_outputs(self) -> None:
        (self.kept / "processes.txt").write_text(run("ps", "-e", "--forest", "-o", "pid,stat,time,wchan:20,args"))
        bulk = shutil.ignore_patterns("filler", "in.*", "out.*", "*_worker", "staging", "__pycache__")
        with contextlib.suppress(shutil.Error):  # a live run's files come and go
            shutil.copytree(self.home, self.kept / "run", symlinks=True, ignore=bulk)


class Stopwatch:
    """Seconds in which the trial could have worked: those that a process spent waiting for a CPU do not count."""

    def __init__(self, *ignored_pids: int) -> None:
        self.ignored = {os.getpid(), *ignored_pids}
        self.seconds = 0.0
        self.last = time.monotonic()
        self.waits = self.read_waits()

    def read(self) -> float:
        now, waits = time.monotonic(), self.read_waits()
        lost = max((wait - self.waits.get(pid, 0) for pid, wait in waits.items()), default=0)
        self.seconds += max(0, min(now - self.last, 2 * TICK) - lost)
        self.last, self.waits = now, waits
        return self.seconds

    def read_waits(self) -> dict[int, float]:
        waits = {}
        for pid in set(psutil.pids()) - self.ignored:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                waits[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
        return waits


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Waited {PATIENCE} s for {what}")
        time.sleep(TICK)


def run(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def manager_pid() -> int | None:
    listeners = (one for one in psutil.net_connections("tcp") if one.status == psutil.CONN_LISTEN)
    return next((one.pid for one in listeners if one.laddr.port == PORT), None)


def eldest(matches: Callable[[list[str]], bool]) -> list[int]:
    """The processes whose command line matches, without their forks."""
    everyone = [process.info for process in psutil.process_iter(["pid", "ppid", "cmdline"])]
    parents = {one["pid"]: one["ppid"] for one in everyone if one["cmdline"] and matches(one["cmdline"])}
    return [pid for pid, parent in parents.items() if parent not in parents]


def new_disk(folder: Path) -> Path:
    folder.mkdir()
    run("mount", "-t", "tmpfs", "-o", DISK, "tmpfs", folder)
    return folder


def fill(disk: Path) -> None:
    with contextlib.suppress(OSError), (disk / "filler").open("ab") as filler:  # the run may take the room first
        os.posix_fallocate(filler.fileno(), filler.tell(), shutil.disk_usage(disk).free)


def block_readers(file: Path) -> None:
    """Whoever opens it from now on waits for ever, as on a file server that hangs."""
    pipe = file.with_suffix(".pipe")
    os.mkfifo(pipe)
    pipe.replace(file)


def block_workers_way() -> None:
    """Packets vanish, and neither end is told. The rule for local addresses comes first unless it is moved."""
    run("ip", "rule", "add", "pref", 100, "lookup", "local")
    run("ip", "rule", "del", "pref", 0)
    for direction in ("to", "from"):
        run("ip", "rule", "add", "pref", 10, direction, WORKERS_WAY, "blackhole")


def reap_orphans() -> None:
    """Go on in a child. The first process of a namespace inherits the orphans, which would stay as zombies."""
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        os._exit(os.waitstatus_to_exitcode(ended[1]))


def main() -> None:
    seed, folder, empty_folder, still_seconds = sys.argv[1:]
    if os.getpid() != 1:
        os.environ.pop("LAB_ISOLATED", None)  # even within a lab, it must not change any network but its own
    isolate()
    reap_orphans()
    kept, scratch = Path(folder), Path(empty_folder)
    for private in (scratch, "/dev/shm"):
        run("mount", "-t", "tmpfs", "tmpfs", private)
    for name in ("WQTOP_NO_LOCAL", "HTTP_PROXY"):
        os.environ.pop(name, None)
    os.environ["CATALOG_HOST"] = CATALOG
    os.environ["TMPDIR"] = str(scratch)
    os.environ["SLURM_CONF"] = os.environ["CONDOR_CONFIG"] = os.environ["XDG_CONFIG_HOME"] = "/nonexistent"
    trial = Trial(plan_of(int(seed)), scratch, kept)
    try:
        trial.conduct(float(still_seconds))
    finally:
        trial.keep_outputs()


if __name__ == "__main__":
    main()
