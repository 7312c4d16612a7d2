"""HTCondor, through condor_q. Its nodes are not asked for: a pool may borrow machines that it does not list."""

import asyncio
import os
import pwd
import shlex
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from wqtop.model import Resources
from wqtop.model.batch import EndedBy, Job, JobState, System
from wqtop.sources.batch.scheduler import Scheduler, SchedulerError, configured_environment, first_line
from wqtop.sources.batch.worker_command import (
    ENGINES,
    MAX_SCRIPT,
    WorkerCommand,
    find_worker,
    read_arguments,
    read_script,
)

_CONFIGURATIONS = ("/etc/condor/condor_config", "/usr/local/etc/condor_config", "etc/condor_config")
_STATES: dict[int, JobState] = {1: "queued", 2: "running", 4: "ended", 5: "held", 7: "queued", 10: "queued"}
"""7 is suspended, and 10 being prepared. The worker of a job in 3 or 6 is being removed, or has exited."""
_SUSPENDED = 7
_HELD_ON_REQUEST = {1, 15}  # by condor_hold, or submitted with hold = true
_HELD_WHILE_RUNNING: dict[int | None, EndedBy] = {34: "memory", 46: "time-limit", 47: "time-limit"}
_OUT_OF_DISK = 104  # the subcode with which 34 is about the disk
_SPOOLING = 16

Amount = float | str | None
"""An expression, such as the default request for memory, comes as a string."""


class Ad(msgspec.Struct, rename="pascal", gc=False):
    """The attributes of a job that are asked for. Its environment is not among them."""

    cluster_id: int
    proc_id: int
    job_status: int
    cmd: str | None = None
    args: str | None = None
    arguments: str | None = None
    transfer_input: str | None = None
    iwd: str | None = None
    err: str | None = None
    remote_host: str | None = None
    hold_reason: str | None = None
    hold_reason_code: int | None = None
    hold_reason_sub_code: int | None = None
    request_cpus: Amount = None
    request_memory: Amount = None
    request_disk: Amount = None
    request_gpus: Amount = msgspec.field(default=None, name="RequestGPUs")
    q_date: Amount = None
    job_current_start_date: Amount = None
    job_current_start_executing_date: Amount = None
    entered_current_status: Amount = None
    completion_date: Amount = None
    allowed_execute_duration: Amount = None
    allowed_job_duration: Amount = None
    exit_code: int | None = None
    exit_signal: int | None = None

    @property
    def program(self) -> str:
        return PurePosixPath(self.cmd or "").name

    @property
    def argument_text(self) -> str:
        return self.arguments or self.args or ""

    @property
    def script_key(self) -> str:
        """The same for the jobs of one submission that have the same arguments."""
        return f"{self.cluster_id} {self.argument_text}"


_ATTRIBUTES = {name.lower(): name for name in Ad.__struct_encode_fields__}


class Condor(Scheduler):
    system: System = "condor"

    @staticmethod
    def environment() -> dict[str, str] | None:
        return configured_environment("condor_q", "CONDOR_CONFIG", _CONFIGURATIONS)

    async def read_jobs(self) -> tuple[Job, ...]:
        owner = []  # without a name, condor_q shows the caller's jobs unless the site says otherwise
        with suppress(KeyError):
            owner = [pwd.getpwuid(os.getuid()).pw_name]
        listing = await self.run("condor_q", *owner, "-json", "-attributes", ",".join(_ATTRIBUTES.values()))
        ads = await asyncio.to_thread(_ads, listing)
        submissions = {ad.script_key: ad for ad in ads}
        named = await asyncio.to_thread(lambda: {key: _named_worker(ad) for key, ad in submissions.items()})
        scripts = {key: ad.cmd for key, ad in submissions.items() if named[key] is None}
        scripted = await self.read_scripts(scripts, lambda key: asyncio.to_thread(_scripted_worker, submissions[key]))
        workers = named | scripted
        return await asyncio.to_thread(lambda: tuple(_job(ad, one) for ad in ads if (one := workers[ad.script_key])))


def _ads(listing: str) -> list[Ad]:
    """The jobs in a listing. An empty queue prints nothing, and a name is in whichever case the submit file had."""
    try:
        found = msgspec.json.decode(listing.strip() or "[]", type=list[dict[str, object]])
        spelled = [{_ATTRIBUTES.get(name.lower(), name): value for name, value in ad.items()} for ad in found]
        return [ad for ad in msgspec.convert(spelled, list[Ad]) if ad.job_status in _STATES]
    except (msgspec.MsgspecError, RecursionError) as error:
        raise SchedulerError(f"condor_q printed something unexpected: {first_line(str(error))}") from error


def _words(ad: Ad) -> list[str]:
    """The job's arguments. `Arguments` groups words with single quotes; the older `Args` only has spaces."""
    if not ad.arguments:
        return (ad.args or "").split()
    lexer = shlex.shlex(ad.arguments[:MAX_SCRIPT], posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.escape, lexer.commenters = True, "'", "", ""
    try:
        return list(lexer)
    except ValueError:
        return ad.arguments.split()


def _named_worker(ad: Ad) -> WorkerCommand | None:
    """The worker of a job that shows it without a look at any file."""
    if ad.program in ENGINES:
        return read_arguments(ENGINES[ad.program], _words(ad))
    if ad.program == "worker.sh" and "vine_worker" in (ad.transfer_input or ""):
        return read_arguments("vine", _words(ad))
    if not any(program in ad.argument_text for program in ENGINES):
        return None
    words = _words(ad)
    return find_worker(" ".join(words) if ad.program == "condor.sh" else shlex.join(words))  # condor.sh is an eval


def _scripted_worker(ad: Ad) -> WorkerCommand | None:
    """The worker that the job's program starts, if that is a short script of the user's own."""
    script = read_script(Path(ad.iwd or "/", ad.cmd or ""))
    return find_worker(script.text, _words(ad)) if script else None


def _job(ad: Ad, worker: WorkerCommand) -> Job:
    state = "queued" if ad.hold_reason_code == _SPOOLING else _STATES[ad.job_status]
    disk = _amount(ad.request_disk)
    size = Resources(
        _amount(ad.request_cpus), _amount(ad.request_memory), disk and disk // 1024, _amount(ad.request_gpus)
    )
    ended_by = None
    if state == "held" and ad.hold_reason_sub_code != _OUT_OF_DISK:
        ended_by = _HELD_WHILE_RUNNING.get(ad.hold_reason_code)
    started = _amount(ad.job_current_start_date) if ended_by or state in ("running", "ended") else None
    ended = _amount(ad.entered_current_status if ended_by == "memory" else ad.completion_date)
    exit_code = 128 + ad.exit_signal if ad.exit_signal else ad.exit_code
    from_factory = ad.program == "condor.sh"
    # CCTools' own jobs tell the worker the size of its slot, which is at least what they request.
    is_told_slot_size = "$$(" in ad.argument_text
    return Job(
        system="condor",
        id=f"{ad.cluster_id}.{ad.proc_id}",
        state=state,
        destination=worker.destination,
        starter="factory" if from_factory else "parsl" if ad.program.startswith("parsl.") else "script",
        reason=ad.hold_reason if state == "held" else "suspended" if ad.job_status == _SUSPENDED else None,
        releasable=state == "held" and ad.hold_reason_code in _HELD_ON_REQUEST,
        size=size,
        offers=worker.offers.otherwise(size) if is_told_slot_size else worker.offers,
        submitted=_amount(ad.q_date),
        starts=started,
        ends=ended or (started and _end_of_its_time(ad, started)),
        exit_code=exit_code if state == "ended" else None,
        output=None if ad.err in (None, os.devnull) else str(PurePosixPath(ad.iwd or "/", ad.err or "")),
        folder=os.path.normpath(ad.iwd or "/") if from_factory else None,
        host=ad.remote_host and ad.remote_host.rpartition("@")[2],
        ended_by=ended_by,
    )


def _end_of_its_time(ad: Ad, started: float) -> float | None:
    """Both limits apply. That on executing leaves out the transfer of the job's files."""
    executing = max(_amount(ad.job_current_start_executing_date) or 0, started)
    limits = ((started, _amount(ad.allowed_job_duration)), (executing, _amount(ad.allowed_execute_duration)))
    return min((since + limit for since, limit in limits if limit), default=None)


def _amount(value: Amount) -> float | None:
    return value if isinstance(value, float) and 0 < value < 1e15 else None
