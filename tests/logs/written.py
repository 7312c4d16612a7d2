"""Transactions logs written line by line in the forms of 7.16.4, for runs that are too long or odd to stage."""

import heapq
import random
import time
from collections.abc import Iterator
from pathlib import Path

from wqtop.model.log import RunLog
from wqtop.sources.logs.reader import read_whole
from wqtop.sources.logs.runs import find_runs

START = 1_798_200_000
SIZE = '"memory":[1000,"MB"],"disk":[500,"MB"],"gpus":[0,"gpus"],"cores":[1,"cores"]'
_INPUTS = '"time_input_mgr":[9.3e-05,"s"],"size_input_mgr":[0,"MB"]'
_TRANSFERS = (
    '"wq_output_time":[0.000838,"s"],"wq_input_time":[0.000134,"s"],"wq_output_size":[0,"MB"],"wq_input_size":[0,"MB"]'
)


class Lines:
    """Each method gives the lines of one event. Times are seconds from the start."""

    def __init__(self, engine: str = "vine", pid: int = 4321, start: float = START) -> None:
        self.vine, self.pid, self.began = engine == "vine", pid, start

    def line(self, at: float, text: str) -> str:
        return f"{round((self.began + at) * 1e6)} {self.pid} {text}\n"

    def start(self) -> str:
        return self.line(0, f"MANAGER {self.pid} START 0" if self.vine else "MANAGER START")

    def end(self, at: float) -> str:
        return self.line(at, f"MANAGER {self.pid} END {round(at * 1e6)}" if self.vine else "MANAGER END")

    def join(self, at: float, worker: int, cores: int = 4, memory: int = 8000) -> str:
        name, address = _id(worker), _address(worker)
        connection = f"{name} CONNECTION {address}" if self.vine else f"{name} {address}  CONNECTION"
        size = f'{{"memory":[{memory},"MB"],"disk":[4000,"MB"],"cores":[{cores},"cores"]}}'
        return self.line(at, f"WORKER {connection}") + self.line(at, f"WORKER {name} RESOURCES {size}")

    def leave(self, at: float, worker: int, reason: str = "FAILURE") -> str:
        name = _id(worker) if self.vine else f"{_id(worker)} {_address(worker)} "
        return self.line(at, f"WORKER {name} DISCONNECTION {reason}")

    def submit(self, at: float, task: int, category: str = "fit", size: str = SIZE) -> str:
        state = f"READY {category} FIRST_RESOURCES 1" if self.vine else f"WAITING {category} FIRST_RESOURCES"
        return self.line(at, f"TASK {task} {state} {{{size}}}")

    def run(self, at: float, task: int, worker: int) -> str:
        times = self._sending(at) if self.vine else ""
        return self.line(at, f"TASK {task} RUNNING {self._name(worker)}  FIRST_RESOURCES {{{times}{SIZE}}}")

    def transfer(self, at: float, task: int, worker: int, way: str, name: str, size: int, seconds: float) -> str:
        """`way` is INPUT or OUTPUT for the manager's transfers, and else a worker's own, which only TaskVine logs."""
        if not self.vine:
            return self.line(at, f"TRANSFER {way} {task} 0 {size / 2**20:f} {seconds:f} {name}") if way else ""
        what, began = f"TRANSFER {way}" if way else "CACHE_UPDATE", round((self.began + at - seconds) * 1e6)
        return self.line(at, f"WORKER {_id(worker)} {what} {name} {size} {round(seconds * 1e6)} {began}")

    def finish(self, at: float, task: int, worker: int, seconds: float = 1, exit_code: int = 0) -> str:
        result, report = f"SUCCESS  {exit_code} ", f" {{}} {{{self._report(at - seconds, at)}}}"
        return (
            self.line(at, f"TASK {task} WAITING_RETRIEVAL {self._name(worker)} ")
            + self.line(at + 0.0005, f"TASK {task} RETRIEVED {result}{report}")
            + self.line(at + 0.0007, f"TASK {task} DONE {result}{'' if self.vine else report}")
        )

    def debug(self, at: float) -> str:
        """A line of the debug log."""
        return time.strftime(f"%Y/%m/%d %H:%M:%S.00 manager[{self.pid}]vine: a note\n", time.gmtime(self.began + at))

    def _name(self, worker: int) -> str:
        return _id(worker) if self.vine else _address(worker)

    def _sending(self, at: float) -> str:
        moment = f'[{self.began + at:.6f},"s"]'
        return f'"time_commit_start":{moment},"time_commit_end":{moment},{_INPUTS},'

    def _report(self, sent: float, at: float) -> str:
        if not self.vine:
            return _TRANSFERS
        first, last = (f'[{self.began + moment:.6f},"s"]' for moment in (sent, at))
        return (
            f'"time_worker_start":{first},"time_worker_end":{last},"time_output_mgr":[3e-06,"s"],"size_output_mgr":[0,"MB"],'
            f'{self._sending(sent)}"start":{first},"end":{last},"wall_time":[{at - sent:.6f},"s"],{SIZE}'
        )


def sending(task: int, command: str, path: str, variable: str = "") -> str:
    """The lines of TaskVine's debug log in which it sends a task and its one input."""
    worker, file = "node (10.0.0.1:40001)", f"file-meta-{task:032x}"
    before = [f"put {file} 0 7", f"file {file} 7 0644 {START}", f"task {task}", f"cmd {len(command.encode())}"]
    after = ["category fit", "cores 1.000", "gpus 0", "memory 1000", "disk 500"]
    after += [*[f"env {len(variable)}\n{variable}"] * bool(variable), f"infile {file} in.dat 0", "end"]
    said = [f"{worker} needs file {path} as in.dat", *(f"tx to {worker}: {line}" for line in before), command]
    said += [f"tx to {worker}: {line}" for line in after]
    prefix = Lines().debug(0).removesuffix("a note\n")
    return "".join(f"{prefix}{line}\n" for line in said)


def _id(worker: int) -> str:
    return f"worker-{worker:032x}"


def _address(worker: int) -> str:
    return f"10.0.{worker // 250}.{worker % 250}:{40000 + worker % 20000}"


def long_run(engine: str, tasks: int, workers: int = 700) -> Iterator[str]:
    """All tasks are submitted at once, in three categories. Each takes about two minutes, and each 50th fails.

    Each has an input and an output of its own, and one in ten first waits for its worker to download another file.
    """
    log, chance = Lines(engine), random.Random(1)
    yield log.start()
    yield from (log.submit(task / tasks, task, ("fit", "merge", "plot")[task % 3]) for task in range(1, tasks + 1))
    yield from (log.join(2, worker) for worker in range(workers))
    slots = [(3.0, worker, 0, 0.0) for worker in range(workers) for _ in range(4)]
    waiting, at = iter(range(1, tasks + 1)), 3.0
    while slots:
        due, worker, task, seconds = heapq.heappop(slots)
        at = max(due, at + 0.002)
        if task:
            output = f"file-rnd-{task:015}"
            if task % 10 == 0:
                yield log.transfer(at, task, worker, "", f"url-rnd-{task:015}", 50_000_000 + task, 5)
                seconds -= 5
            yield log.transfer(at, task, worker, "", output, 20_000, seconds)
            ended, *rest = log.finish(at, task, worker, seconds, exit_code=int(task % 50 == 0)).splitlines(True)
            yield "".join([ended, log.transfer(at, task, worker, "OUTPUT", output, 20_000, 0.0004), *rest])
        if task := next(waiting, 0):
            yield log.transfer(at + 0.001, task, worker, "INPUT", f"file-meta-{task:032x}", 200_000 + task, 0.0003)
            yield log.run(at + 0.001, task, worker)
            seconds = chance.uniform(60, 180)
            heapq.heappush(slots, (at + seconds, worker, task, seconds))
    yield log.end(at + 1)


def read(folder: Path, content: str | bytes) -> RunLog:
    """The newest run of a log with this content, once its writer has ended."""
    path = folder / "log"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    run = find_runs(path)[0]
    return read_whole(run.files, run.span)
