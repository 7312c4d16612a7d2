"""A finding whose cure is another worker, beside the jobs that were submitted for its manager."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, Fit, Resources, State
from wqtop.model.batch import Job, JobState


@dataclass(frozen=True)
class Case:
    """The questions that are put to the queue about these waiting tasks."""

    finding: Finding
    fits: Sequence[Fit]
    evidence: Evidence

    @property
    def has_workers(self) -> bool:
        return self.evidence.machines != 0

    @property
    def is_stuck(self) -> bool:
        return self.finding.state is State.STUCK

    @cached_property
    def _alike(self) -> list[list[Job]]:
        """The jobs of the manager's engine, by state and size, so that thousands cost a few comparisons."""
        engine = self.evidence.manager.engine
        groups: dict[tuple[object, ...], list[Job]] = {}
        for job in self.evidence.batch.jobs:
            if engine in (None, job.destination.engine):
                groups.setdefault((job.state, job.offers, job.size), []).append(job)
        return list(groups.values())

    def jobs(self, *states: JobState) -> list[Job]:
        return [job for alike in self._alike if alike[0].state in states for job in alike]

    def useful(self, *states: JobState) -> list[Job]:
        """The jobs whose workers could take some of the tasks."""
        groups = [alike for alike in self._alike if alike[0].state in states and self._takes_some(alike[0])]
        return [job for alike in groups for job in alike]

    def _takes_some(self, job: Job) -> bool:
        (room,) = self.rooms([job])
        return any(not fit.size.over(room) for fit in self.fits)

    def rooms(self, jobs: Iterable[Job]) -> set[Resources]:
        """A worker that is not told its size takes the node's. Where that has proved too small, the job's counts."""
        sizes = {(job.offers, job.size) for job in jobs}
        if self.is_stuck and self.has_workers:
            return {offers.otherwise(size) for offers, size in sizes}
        return {offers for offers, _ in sizes}

    def left_out(self, jobs: Iterable[Job]) -> list[Fit]:
        """The tasks that none of these jobs could take."""
        rooms = self.rooms(jobs)
        return [fit for fit in self.fits if all(fit.size.over(room) for room in rooms)]

    def unconnected(self) -> list[Job]:
        """Running jobs that would help. Only one that was told a larger size is surely not among the connected."""
        if not self.has_workers:
            return self.useful("running")
        lacking = self.finding.resources
        if not self.is_stuck or "disk" in lacking:  # a cache takes an unknown part of a disk
            return []
        return [job for job in self.useful("running") if None not in map(job.offers.get, lacking)]

    def age(self, job: Job) -> float:
        """For how long it is known to have run without being connected."""
        known_until = min(self.evidence.at, self.evidence.batch.at or 0)
        return max(known_until - (job.starts or known_until), 0)

    def revised(self, brief: str, news: str, advice: str, command: str | None = None) -> Finding:
        """Without any worker, the news replaces the guesses at why there is none."""
        known = self.finding.summary if self.has_workers else f"{phrases.waiting(self.fits, 'wait')}."
        return replace(
            self.finding,
            brief=brief if self.is_stuck else self.finding.brief,
            summary=f"{known} {news}.",
            advice=phrases.lead_in(advice, command),
            command=command,
        )
