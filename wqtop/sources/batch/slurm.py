"""Slurm, through squeue, scontrol and sinfo."""

import asyncio
import os
import re
import shutil
from pathlib import PurePosixPath
from typing import NamedTuple

from wqtop import words
from wqtop.model import Resources
from wqtop.model.batch import Destination, Job, JobState, NodeKind, System
from wqtop.sources.batch.client import Client, SchedulerError, configured_environment, first_line
from wqtop.sources.batch.scheduler import Queue, Scheduler
from wqtop.sources.batch.worker_command import ENGINES, WorkerCommand, find_worker

_CONFIGURATIONS = (
    *("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"),
    *("etc/slurm.conf", "etc/slurm/slurm.conf"),
)
_NEXT_FIELD, _NEXT_ROW = "\x1f", "\x1e"  # a job's name may hold any printable character, and newlines

_STATES: dict[str, JobState] = {
    **dict.fromkeys(("PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", "SUSPENDED"), "queued"),
    **dict.fromkeys(("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "STOPPED"), "held"),
    **dict.fromkeys(("RUNNING", "RESIZING", "SIGNALING"), "running"),
    **dict.fromkeys(("COMPLETED", "FAILED", "OUT_OF_MEMORY", "NODE_FAIL", "TIMEOUT", "PREEMPTED"), "ended"),
}
_WITHDRAWN = {"CANCELLED", "COMPLETING", "STAGE_OUT", "BOOT_FAIL", "DEADLINE", "REVOKED"}
_RELEASABLE = re.compile(r"JobHeldUser|JobHoldMaxRequeue|.*requeued.(in.)?held.*", re.IGNORECASE)
_NEVER_STARTS = re.compile(
    r"JobHeld.*|Partition(Down|Inactive|Config|TimeLimit|NodeLimit)|BadConstraints|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|MaxMemPerLimit|QOSMin.*|(QOS|Assoc)Max.*Per(Job|Node).*"
)
_MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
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

    @property
    def from_factory(self) -> bool:
        return self.Command.endswith("/slurm.wrapper")

    @property
    def script_key(self) -> str:
        """The tasks of an array share a script, and so do the jobs of a factory."""
        return self.WorkDir if self.from_factory else self.ArrayJobID


_FORMAT = ",".join(f"{name.replace('tres_', 'tres-').replace('per_', 'per-')}:{_NEXT_FIELD}" for name in Row._fields)


class Slurm(Scheduler):
    system: System = "slurm"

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
        return plain | {"SLURM_TIME_FORMAT": "%s"}

    async def queue(self) -> Queue:
        only_mine = f"--user={os.getuid()}"
        listing = await self.client.run(
            "squeue", only_mine, "--all", "--states=all", "--noheader", f"--Format={_FORMAT}{_NEXT_ROW}"
        )
        rows, faults = await asyncio.to_thread(_rows, listing)
        scripted = {row.script_key: row for row in rows}

        async def read(key: str) -> WorkerCommand | None:
            return await _worker_of(scripted[key], self.client)

        faults += await self.scripts.look_into({key: _kind(row) for key, row in scripted.items()}, read)
        jobs = await asyncio.to_thread(self._jobs, rows)
        return Queue(jobs, len(scripted) - len(self.scripts.workers), tuple(faults))

    def _jobs(self, rows: list[Row]) -> tuple[Job, ...]:
        return tuple(_job(row, worker) for row in rows if (worker := self.scripts.workers.get(row.script_key)))

    async def nodes(self) -> tuple[NodeKind, ...]:
        listing = await self.client.run("sinfo", "--noheader", "--exact", "--format=%P|%a|%c|%m|%l|%G")
        return tuple(dict.fromkeys(map(_node_kind, listing.splitlines())))


def _rows(listing: str) -> tuple[list[Row], list[str]]:
    """The batch jobs that run, may run or have run, and a fault if some could not be read."""
    texts = [text.lstrip("\n") for text in listing.split(_NEXT_ROW) if text.strip()]
    rows = [row for row in map(_row, texts) if row]
    if texts and not rows:
        raise SchedulerError(f"squeue printed something unexpected: {first_line(texts[0].replace(_NEXT_FIELD, ' '))}")
    skipped = len(texts) - len(rows)
    faults = [f"squeue printed {words.count(skipped, 'job')} in an unexpected form"] if skipped else []
    return [row for row in rows if _is_of_interest(row)], faults


def _row(text: str) -> Row | None:
    fields = text.split(_NEXT_FIELD)[:-1]
    if len(fields) != len(Row._fields):
        return None
    fields[0] = fields[0].rpartition("\n")[2]  # a site's wrapper may print a notice first
    row = Row(*fields)
    is_known = row.State in _STATES or row.State in _WITHDRAWN
    return row if is_known and _number(row.JobID) and _number(row.ArrayJobID) else None


def _is_of_interest(row: Row) -> bool:
    if row.BatchFlag == "0" or row.State in _WITHDRAWN:
        return False
    was_refused = _STATES[row.State] == "ended" and row.BatchHost == "n/a"
    return not was_refused


def _kind(row: Row) -> tuple[str, ...]:
    return row.Name.rstrip("0123456789"), row.tres_alloc


async def _worker_of(row: Row, client: Client) -> WorkerCommand | None:
    """The file that squeue names may have been overwritten since, so the script comes from Slurm."""
    if row.from_factory:
        return await asyncio.to_thread(_factory_worker, row.WorkDir)
    script = await client.run("scontrol", "write", "batch_script", row.JobID, "-")
    if not script:
        raise SchedulerError(f"scontrol did not give the script of job {row.JobID}")
    return await asyncio.to_thread(find_worker, script, row.Command.split()[1:])


def _factory_worker(folder: str) -> WorkerCommand | None:
    """Its command is only in the job's environment. Makeflow uses the same wrapper, but keeps no worker beside it."""
    has_worker = any(os.access(PurePosixPath(folder, program), os.F_OK) for program in ENGINES)
    return WorkerCommand(Destination()) if has_worker else None


def _job(row: Row, worker: WorkerCommand) -> Job:
    state = _state(row)
    return Job(
        system="slurm",
        id=_id(row),
        state=state,
        destination=worker.destination,
        starter="factory" if row.from_factory else "parsl" if row.Name.startswith("parsl.") else "script",
        count=_array_length(row.ArrayTaskID),
        reason=_reason(row),
        releasable=state == "held" and _RELEASABLE.fullmatch(row.Reason) is not None,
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
    )


def _state(row: Row) -> JobState:
    if row.State == "PENDING" and (_NEVER_STARTS.fullmatch(row.Reason) or _RELEASABLE.fullmatch(row.Reason)):
        return "held"
    return _STATES[row.State]


def _reason(row: Row) -> str | None:
    if row.State == "RUNNING":
        return None
    if row.State != "PENDING":
        return row.State
    return None if row.Reason == "None" else row.Reason


def _id(row: Row) -> str:
    """As scontrol takes it: 12, 12_3 for one task of an array, and 12 again for those that still wait together."""
    return row.ArrayJobID if _number(row.ArrayTaskID) is None else f"{row.ArrayJobID}_{row.ArrayTaskID}"


def _array_length(tasks: str) -> int:
    """Of "1-9:2,20%4", where %4 only limits how many run at once."""
    ranges = re.findall(r"(\d{1,9})(?:-(\d{1,9}))?(?::([1-9]\d{0,8}))?", tasks.partition("%")[0])
    return sum(len(range(int(first), int(last or first) + 1, int(step or 1))) for first, last, step in ranges) or 1


def _size(row: Row) -> Resources:
    """For each node."""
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
    """squeue prints a wait status. A factory's wrapper exits with 0 whatever its worker did."""
    status = _number(row.exit_code)
    if status is None or row.from_factory:
        return None
    signal = status & 0x7F
    return 128 + signal if signal else status >> 8


def _output(row: Row) -> str | None:
    """squeue leaves the patterns of a file name as the user wrote them."""
    if row.STDERR in (os.devnull, "", "(null)", "N/A"):
        return None
    values = {"j": row.JobID, "A": row.ArrayJobID, "x": row.Name, "N": row.BatchHost, "u": os.environ.get("USER", "%u")}
    values |= {"a": row.ArrayTaskID if row.ArrayTaskID.isdecimal() else "%a", "%": "%"}
    name = re.sub(r"%(\d?)([jAaxNu%])", lambda use: values[use[2]].zfill(int(use[1] or 0)), row.STDERR, count=10)
    return str(PurePosixPath(row.WorkDir, name))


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
