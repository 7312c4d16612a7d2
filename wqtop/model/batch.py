"""The user's workers in a batch system. Only extracted facts: no script, environment or password is kept."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from wqtop.model.local import LocalFactory
from wqtop.model.manager import Engine, endpoint
from wqtop.model.reading import Reading
from wqtop.model.resources import Resources
from wqtop.model.value import Redacted, Value

System = Literal["slurm", "condor", "uge"]
BatchChoice = Literal["auto", "slurm", "condor", "uge", "none"]
JobState = Literal["queued", "held", "running", "ended"]
Starter = Literal["script", "factory", "parsl"]
EndedBy = Literal["time-limit", "memory", "preemption", "node-failure", "requeue", "cancel"]
"""Why a batch system ended a job whose worker would have gone on."""

SYSTEM_NAMES: dict[System, str] = {"slurm": "Slurm", "condor": "HTCondor", "uge": "UGE"}
SPENT_ALLOCATION = re.compile(r"(Assoc|QOS)Grp(\w+(?<!Run)Minutes(Limit)?|WallLimit)")
"""Slurm's reasons for a budget of time that is used up. A limit on RunMinutes frees itself as jobs end."""
_SETS_ENVIRONMENT = re.compile(r"--export=|env(ironment)?\s*=", re.IGNORECASE)


def _without_arguments(reason: str | None) -> str | None:
    """HTCondor's reason for a hold can quote the command that it could not run."""
    before, marker, _ = (reason or "").partition(" with arguments ")
    return f"{before}{marker}..." if marker else reason


def _without_environment(options: tuple[str, ...]) -> tuple[str, ...]:
    """The site's options without those that set variables. The others stay, since verdicts depend on the partition."""
    kept = []
    for before, word in zip(("", *options), options, strict=False):
        if setting := _SETS_ENVIRONMENT.match(word):
            kept.append(f"{setting[0]}...")
        else:
            kept.append("..." if before in ("--export", "-v") else word)
    return tuple(kept)


class Destination(Value, frozen=True):
    """The manager that a worker was told to look for. All is None where its command does not say."""

    engine: Engine | None = None
    project: str | None = None
    """A regular expression for the manager's name."""
    host: str | None = None
    port: int | None = None
    address: str | None = None
    """What `host` resolved to on this machine."""

    def __str__(self) -> str:
        if self.host and self.port:
            return endpoint(self.host, self.port)
        return f"-M {self.project}" if self.project else "an unknown manager"


class Job(Value, frozen=True):
    """A batch job that runs a worker. Times are seconds since the epoch."""

    system: System
    id: str
    state: JobState
    """`held` is any job that cannot start until someone acts."""
    destination: Destination = Destination()
    starter: Starter = "script"
    count: Annotated[int, Meta(ge=1)] = 1
    """The waiting part of a job array is one job."""
    reason: Annotated[str | None, Redacted(_without_arguments)] = None
    """Why it waits, is held or ended, in the scheduler's words."""
    releasable: bool = False
    """It is held, and its owner can release it."""
    size: Resources = Resources()
    """What it asks of the scheduler."""
    offers: Resources = Resources()
    """What the worker tells its manager that it has. None is all of its node's."""
    partition: str | None = None
    submitted: float | None = None
    starts: float | None = None
    """When it started or, while it waits, is expected to."""
    deferred: bool = False
    """It was told not to start sooner. Any other expected start assumes that all jobs run to their limits."""
    ends: float | None = None
    """When it ended or, while it runs, reaches its time limit."""
    exit_code: int | None = None
    output: str | None = None
    """The file with the worker's messages, unless they are thrown away."""
    folder: str | None = None
    """The working directory of a factory's job, which is that factory's scratch folder."""
    number: int | None = None
    """Slurm's own for it. That of an array's task is not in `id`."""
    host: str | None = None
    """The node on which its worker runs."""
    ended_by: EndedBy | None = None
    peak: float | None = None
    """The most MB that Slurm has seen it use: the worker and all its tasks together."""

    @property
    def time_limit(self) -> float | None:
        """Known while it runs, and once it has been ended for reaching it."""
        was_reached = self.ended_by == "time-limit" or self.reason == "TIMEOUT"  # older recordings have only this
        if not (self.starts and self.ends and (was_reached or self.state == "running")):
            return None
        seconds = self.ends - self.starts
        # Slurm's limits are whole minutes, and it enforces them every half minute.
        return seconds - seconds % 60 if was_reached and self.system == "slurm" else seconds

    def ends_before(self, moment: float) -> bool:
        return self.ends is not None and self.ends < moment

    def seconds_left(self, at: float) -> float | None:
        if self.state != "running" or self.ends is None:
            return None
        return max(self.ends - at, 0)


class JobEnd(Value, frozen=True):
    """A worker's job that the batch system has ended."""

    system: System
    id: str
    by: EndedBy
    at: float
    time_limit: float | None = None


class NodeKind(Value, frozen=True):
    """Nodes of one size in one partition."""

    size: Resources
    partition: str | None = None
    default: bool = False
    """A job that names no partition goes here."""
    open: bool = True
    time_limit: float | None = None


class Cluster(Value, frozen=True):
    """What a command that submits workers has to know."""

    system: System
    options: Annotated[tuple[str, ...], Redacted(_without_environment)] = ()
    """The site's own arguments for every submission, such as a partition and an account."""
    nodes: tuple[NodeKind, ...] = ()
    """Empty if they are not known."""
    sampled_every: float | None = None
    """The seconds from one measurement of a job's memory to the next. None if the site takes none."""


class Machine(Value, frozen=True):
    """The machine on which wqtop runs, and commands will be typed."""

    host: str | None = None
    """The name by which other nodes reach it."""
    addresses: tuple[str, ...] = ()
    utc_offset: int = 0
    """In seconds, to tell a time of day."""


class BatchReading(Reading, frozen=True):
    """All of the user's worker jobs. It replaces the reading before it."""

    cluster: Cluster | None = None
    """None if no batch system has answered or was named."""
    machine: Machine = Machine()
    jobs: tuple[Job, ...] = ()
    unread: int = 0
    """Jobs whose scripts are still to be looked into: any of them may be a worker."""
    faults: tuple[str, ...] = ()
    awaited: bool = False
    """There is a scheduler, which will be asked as soon as one of the user's managers is listed."""


class Batch(Value, frozen=True):
    """One manager's part of the batch system, and the factories on this machine that serve it."""

    at: float | None = None
    """When the scheduler was asked."""
    cluster: Cluster | None = None
    machine: Machine = Machine()
    jobs: tuple[Job, ...] = ()
    factories: tuple[LocalFactory, ...] = ()
    unread: int = 0
    awaited: bool = False
    """The scheduler is about to be asked, so it is too early to say that no worker is on its way."""

    def in_state(self, state: JobState) -> list[Job]:
        return [job for job in self.jobs if job.state == state]

    def count(self, state: JobState) -> int:
        return sum(job.count for job in self.jobs if job.state == state)
