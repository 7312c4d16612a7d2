"""Slurm, through squeue, scontrol, sinfo and sstat."""

import asyncio
import os
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Resources
from wqtop.model.batch import SPENT_ALLOCATION, Destination, EndedBy, Job, JobState, NodeKind, System
from wqtop.sources.batch.scheduler import Postponed, Scheduler, SchedulerError, configured_environment, first_line
from wqtop.sources.batch.worker_command import ENGINES, WorkerCommand, find_worker, read_script

_CONFIGURATIONS = (
    *("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"),
    *("etc/slurm.conf", "etc/slurm/slurm.conf"),
)
_NEXT_FIELD, _NEXT_ROW = "\x1f", "\x1e"  # a job's name may hold any printable character, and newlines

_ENDED_BY: dict[str, EndedBy] = {
    "TIMEOUT": "time-limit",
    "OUT_OF_MEMORY": "memory",
    "PREEMPTED": "preemption",
    "NODE_FAIL": "node-failure",
    "CANCELLED": "cancel",
}
_STATES: dict[str, JobState] = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", "EXPEDITING", "SUSPENDED"), "queued"),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "STOPPED"), "held"),
    **dict.fromkeys(("RUNNING", "RESIZING", "SIGNALING"), "running"),
    **dict.fromkeys(("COMPLETED", "FAILED", *_ENDED_BY), "ended"),
}
_WITHDRAWN = {"COMPLETING", "STAGE_OUT", "BOOT_FAIL", "DEADLINE", "REVOKED"}
_RELEASABLE = re.compile(
    r"JobHeldUser|(launch|user.env.retrieval).failed.requeued.held|job.requeued.in.(held|special.exit).state",
    re.IGNORECASE,
)
"""The holds that Slurm counts as the user's own. A job that was requeued too often needs an administrator."""
_NEVER_STARTS = re.compile(
    r"JobHeld.*|JobHoldMaxRequeue|.*requeued.held"
    r"|Partition(Down|Inactive|Config|TimeLimit|NodeLimit)|BadConstraints|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|MaxMemPerLimit|QOSMin.*|(QOS|Assoc)Max.*Per(Job|Node).*"
    r"|Reservation(Deleted|Invalid| .* was deleted| .* is invalid)|.* permitted to use this partition.*"
    rf"|{SPENT_ALLOCATION.pattern}"
)
_HINT_OF_A_WORKER = re.compile(r"worker|vine|wq|work_?queue|parsl\.", re.IGNORECASE)
_FRUITLESS_REQUESTS_PER_READING = 5
_MOST_MEASURED_JOBS = 50  # sstat asks the node of each
_NOT_SET = ("", "(null)", "N/A")
_NOT_IN_AN_ARRAY = "4294967294"  # the index that such a job has in a file's name
_WIDEST_NUMBER = 10
_MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
_STEP_PEAK = re.compile(r"^(\d{1,11})\.\w+\|(\d{1,15}(?:\.\d+)?)([KMGTP])$", re.MULTILINE)
_SAMPLING = re.compile(r"^JobAcctGatherFrequency *= (?:.*task=)?([1-9]\d{0,5})\b", re.MULTILINE)
_GPUS = re.compile(r"gpu(?::[^:=,(]+)??[:=](\d{1,6})(?![\w.:])")


class Row(NamedTuple):
    """One job as squeue prints it. The names are squeue's own for these fields."""

    JobID: str
    ArrayJobID: str
    ArrayTaskID: str
    State: str
    Reason: str
    Partition: str
    SubmitTime: str
    StartTime: str
    EndTime: str
    exit_code: str
    BatchFlag: str
    BatchHost: str
    tres_alloc: str
    tres_per_node: str
    Name: str
    WorkDir: str
    Command: str
    STDERR: str
    STDOUT: str
    UserName: str
    RestartCnt: str

    @property
    def from_factory(self) -> bool:
        return self.Command.endswith("/slurm.wrapper")

    @property
    def script_key(self) -> str:
        """The same for jobs that share a script: the tasks of an array, or the jobs of a factory."""
        return self.WorkDir if self.from_factory else self.ArrayJobID

    @property
    def kind(self) -> tuple[str, ...]:
        """The same for jobs that look alike."""
        return self.Name.rstrip("0123456789"), self.tres_alloc, self.State

    @property
    def hints_at_a_worker(self) -> bool:
        return self.from_factory or any(map(_HINT_OF_A_WORKER.search, (self.Name, Path(self.Command).name)))


_FORMAT = ",".join(f"{name.replace('tres_', 'tres-').replace('per_', 'per-')}:{_NEXT_FIELD}" for name in Row._fields)


class Slurm(Scheduler):
    system: System = "slurm"
    _fruitless_requests = 0
    _knows_its_sampling = False
    _worker_kinds: frozenset[tuple[str, ...]] = frozenset()

    @staticmethod
    def environment() -> dict[str, str] | None:
        if os.environ.get("SLURM_CONF_SERVER") and not os.environ.get("SLURM_CONF") and shutil.which("squeue"):
            found: dict[str, str] | None = dict(os.environ)
        else:
            found = configured_environment("squeue", "SLURM_CONF", _CONFIGURATIONS)
        if found is None:
            return None
        # These variables hold the user's own filters and formats.
        plain = {name: value for name, value in found.items() if not name.startswith(("SQUEUE_", "SINFO_"))}
        return plain | {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}  # or an array's indices are cut short

    async def read_jobs(self) -> tuple[Job, ...]:
        listing = await self.run(
            "squeue", f"--user={os.getuid()}", "--all", "--states=all", "--noheader", f"--Format={_FORMAT}{_NEXT_ROW}"
        )
        rows, unreadable = await asyncio.to_thread(_rows, listing)
        if unreadable:
            self.faults.append(f"squeue printed {words.count(unreadable, 'job')} in an unexpected form")
        likeliest_first = sorted(rows, key=lambda row: (not row.hints_at_a_worker, -int(row.ArrayJobID)))
        scripts = {row.script_key: row for row in likeliest_first}
        kinds = {key: row.kind for key, row in scripts.items()}
        self._fruitless_requests = 0
        workers = await self.read_scripts(kinds, lambda key: self._worker_of(scripts[key]))
        return await asyncio.to_thread(
            lambda: tuple(_job(row, worker) for row in rows if (worker := workers.get(row.script_key)))
        )

    async def _worker_of(self, row: Row) -> WorkerCommand | None:
        if row.from_factory:
            # Its command is only in the job's environment. Makeflow has the same wrapper, but no worker beside it.
            programs = [Path(row.WorkDir, program) for program in ENGINES]
            has_worker = await asyncio.to_thread(lambda: any(os.access(path, os.F_OK) for path in programs))
            return WorkerCommand(Destination()) if has_worker else None
        by_its_file = await asyncio.to_thread(_file_starts_a_worker, row)
        if by_its_file is False:
            return None
        is_likely = by_its_file or row.hints_at_a_worker or row.kind in self._worker_kinds
        if not is_likely and self._fruitless_requests >= _FRUITLESS_REQUESTS_PER_READING:
            raise Postponed
        # The file may have been overwritten since, so a worker's script comes from Slurm.
        script = await self.run("scontrol", "write", "batch_script", row.JobID, "-")
        if not script:
            raise SchedulerError(f"scontrol did not give the script of job {row.JobID}")
        worker = await asyncio.to_thread(find_worker, script, row.Command.split()[1:])
        if worker:
            self._worker_kinds |= {row.kind}
        else:
            self._fruitless_requests += 1
        return worker

    async def read_nodes(self) -> tuple[NodeKind, ...]:
        listing = await self.run("sinfo", "--noheader", "--exact", "--format=%P|%a|%c|%m|%l|%G")
        return tuple(dict.fromkeys(map(_node_kind, listing.splitlines())))

    async def measure(self) -> None:
        """Add their peaks to the oldest running jobs. sstat starts nothing, and a failure only leaves them unknown."""
        running = sorted((job for job in self.jobs if job.state == "running"), key=lambda job: job.starts or 0)
        with suppress(SchedulerError):
            if running and not self._knows_its_sampling:
                settings = await self.run("scontrol", "show", "config")
                sampling = _SAMPLING.search(settings) if re.search("jobacct_gather/(linux|cgroup)", settings) else None
                self.sampled_every, self._knows_its_sampling = int(sampling[1]) if sampling else None, True
            if running and self.sampled_every:
                numbers = ",".join(str(job.number) for job in running[:_MOST_MEASURED_JOBS])
                peaks = _peaks(await self.run("sstat", "-a", "-n", "-P", "-o", "JobID,MaxRSS", "-j", numbers))
                self.jobs = tuple(replace(job, peak=peaks.get(job.number) or None) for job in self.jobs)


def _peaks(listing: str) -> dict[int | None, float]:
    """In MB, by the job's number: the sum over its steps, since srun starts a worker in one of its own."""
    peaks = defaultdict[int | None, float](float)
    for number, amount, unit in _STEP_PEAK.findall(listing):
        peaks[int(number)] += round(float(amount) * _MEGABYTES[unit])
    return peaks


def _file_starts_a_worker(row: Row) -> bool | None:
    """What the file that was submitted shows. None if there is none, or it has no worker but has changed since."""
    program, *arguments = row.Command.split() or [""]
    script = None if program in _NOT_SET else read_script(Path(row.WorkDir, program))
    if script is None:
        return None
    if find_worker(script.text, arguments):
        return True
    return False if int(script.changed) <= (_number(row.SubmitTime) or 0) else None


def _rows(listing: str) -> tuple[list[Row], int]:
    """The batch jobs that run, may run or have run, and the number of jobs that could not be read."""
    texts = [text.lstrip("\n") for text in listing.split(_NEXT_ROW) if text.strip()]
    rows, readable = [], 0
    for text in texts:
        fields = text.split(_NEXT_FIELD)[:-1]
        if len(fields) != len(Row._fields):
            continue
        fields[0] = fields[0].rpartition("\n")[2]  # a site's wrapper may print a notice first
        row = Row(*fields)
        is_known_state = row.State in _STATES or row.State in _WITHDRAWN
        if not (is_known_state and _number(row.JobID) and _number(row.ArrayJobID)):
            continue
        readable += 1
        is_interactive = row.BatchFlag == "0"
        was_refused = _STATES.get(row.State) == "ended" and row.BatchHost == "n/a"
        if not (is_interactive or was_refused or row.State in _WITHDRAWN):
            rows.append(row)
    if texts and not readable:
        raise SchedulerError(f"squeue printed something unexpected: {first_line(texts[0].replace(_NEXT_FIELD, ' '))}")
    return rows, len(texts) - readable


def _job(row: Row, worker: WorkerCommand) -> Job:
    state = _STATES[row.State]
    reason = None if row.State == "RUNNING" else row.State
    # The waiting tasks of an array may have several reasons, which squeue joins.
    reasons = [row.Reason] if " " in row.Reason else row.Reason.split(",")
    is_releasable = any(map(_RELEASABLE.fullmatch, reasons))
    if row.State == "PENDING":
        reason = None if row.Reason == "None" else row.Reason
        if all(_RELEASABLE.fullmatch(one) or _NEVER_STARTS.fullmatch(one) for one in reasons):
            state = "held"
    return Job(
        system="slurm",
        # As scontrol takes it: 12, 12_3 for one task of an array, and 12 again for those that still wait together.
        id=row.ArrayJobID if _number(row.ArrayTaskID) is None else f"{row.ArrayJobID}_{row.ArrayTaskID}",
        state=state,
        destination=worker.destination,
        starter="factory" if row.from_factory else "parsl" if row.Name.startswith("parsl.") else "script",
        count=_array_length(row.ArrayTaskID),
        reason=reason,
        releasable=state == "held" and is_releasable,
        size=_size(row),
        offers=worker.offers,
        partition=row.Partition,
        submitted=_number(row.SubmitTime),
        starts=_number(row.StartTime),
        deferred=row.Reason == "BeginTime",
        ends=_number(row.EndTime) if state in ("running", "ended") else None,
        exit_code=_exit_code(row) if state == "ended" else None,
        output=_output(row),
        folder=os.path.normpath(row.WorkDir) if row.from_factory else None,
        number=int(row.JobID),
        host=row.BatchHost if state == "running" else None,
        ended_by=_ENDED_BY.get(row.State),
    )


def _array_length(tasks: str) -> int:
    """The number of tasks in a range such as "1-9:2,20%4", where %4 only limits how many run at once."""
    ranges = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?(?::([1-9]\d{0,8}))?", tasks.partition("%")[0])
    return sum(len(range(int(first), int(last or first) + 1, int(step or 1))) for first, last, step in ranges) or 1


def _size(row: Row) -> Resources:
    """What the job asks of each of its nodes."""
    amounts = dict(re.findall(r"(?:^|,)(cpu|node)=([1-9]\d{0,8})", row.tres_alloc))
    nodes = int(amounts.get("node", 1))
    memory = re.search(r"mem=(\d{1,15}(?:\.\d+)?)([KMGTP])", row.tres_alloc)
    all_gpus = _gpus(row.tres_alloc.replace("gres/gpu=", "gpu:"))
    return Resources(
        cores=int(amounts["cpu"]) / nodes if "cpu" in amounts else None,
        memory=round(float(memory[1]) * _MEGABYTES[memory[2]] / nodes) if memory else None,
        gpus=max(_gpus(row.tres_per_node), default=0) or max(all_gpus, default=0) / nodes or None,
    )


def _gpus(text: str) -> list[int]:
    return [int(amount) for amount in _GPUS.findall(text)]


def _exit_code(row: Row) -> int | None:
    """The worker's exit code as a shell gives it. A factory's wrapper exits with 0 whatever its worker did."""
    found = re.fullmatch(r"([0-9]{1,5})(?::([0-9]{1,3}))?", row.exit_code)
    if found is None or row.from_factory:
        return None
    if found[2]:
        code, signal = int(found[1]), int(found[2])
    else:  # before 23.02, a wait status
        code, signal = int(found[1]) >> 8, int(found[1]) & 0x7F
    return 128 + signal if signal else code


def _output(row: Row) -> str | None:
    """The path of the job's error output, or None if that is thrown away."""
    name = row.STDOUT if row.STDERR in _NOT_SET else row.STDERR
    if name == os.devnull:
        return None
    # Before 24.05, squeue gives even an array's task the default name of a plain job.
    if name in (*_NOT_SET, f"{row.WorkDir}/slurm-{row.JobID}.out"):
        name = "slurm-%j.out" if row.ArrayTaskID == "N/A" else "slurm-%A_%a.out"
    return str(Path(row.WorkDir, _filled_in(name, row)))


def _filled_in(name: str, row: Row) -> str:
    """A file's name with sbatch's patterns, such as %j, replaced. Those whose value is not known stay."""
    if "\\" in name:  # a backslash switches all patterns off
        return name.replace("\\", "")
    numbers = {"A": row.ArrayJobID, "n": "0", "t": "0", "r": row.RestartCnt}
    index = _NOT_IN_AN_ARRAY if row.ArrayTaskID == "N/A" else row.ArrayTaskID
    if index.isdecimal():
        numbers |= {"a": index, "b": index[-1], "j": row.JobID, "J": row.JobID}
    texts = {"%": "%", "s": "batch", "u": row.UserName, "x": row.Name}
    if row.BatchHost != "n/a":
        texts["N"] = row.BatchHost

    def value(use: re.Match[str]) -> str:
        width, letter = min(int(use[1] or 0), _WIDEST_NUMBER), use[2]
        return numbers[letter].zfill(width) if letter in numbers else texts.get(letter, use[0])

    return re.sub(r"%([0-9]{0,9})(.)", value, name, count=100)


def _node_kind(line: str) -> NodeKind:
    found = re.fullmatch(r"([^|*]+)(\*?)\|(\w+)\|(\d{1,9})\+?\|(\d{1,15})\+?\|([^|]*)\|(.*)", line.strip())
    if found is None:
        raise SchedulerError(f"sinfo printed something unexpected: {first_line(line)}")
    partition, default, availability, cores, memory, limit, gres = found.groups()
    # A site that does not schedule memory leaves every node at Slurm's default of 1 MB.
    size = Resources(int(cores), int(memory) if int(memory) > 1 else None, None, sum(_gpus(gres)))
    return NodeKind(size, partition, bool(default), availability == "up", _seconds(limit))


def _seconds(duration: str) -> float | None:
    found = re.fullmatch(r"(?:(\d{1,5})-)?(?:(\d\d?):)?(\d\d?):(\d\d)", duration)
    if found is None:
        return None
    return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86_400, 3_600, 60, 1), strict=True))


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,11}", text) else None
