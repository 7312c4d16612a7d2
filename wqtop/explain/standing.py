"""How a run stands, in the few words that the screen and the reports share."""

from wqtop import words
from wqtop.explain.untied import looks_for
from wqtop.ledger.snapshot import CategoryStatus, Snapshot, Status
from wqtop.model import Finding, State


def state_word(status: Status) -> str:
    """Its state for a person. To a user of Slurm `pending` means queued, but it covers more."""
    if status.state is not State.PENDING:
        return status.state.word
    return word_for(status.findings[0]) if status.findings and status.findings[0].state is State.PENDING else "unknown"


def word_for(finding: Finding) -> str:
    if finding.state is not State.PENDING:
        return finding.state.word
    return "queued" if finding.cause == "queued" else "too early"


def category_name(category: CategoryStatus) -> str:
    return words.category(category.name) or "(no name)"


def began(status: Status) -> float | None:
    run = status.run
    return run.manager.started or (run.log.started if run.log else None)


def when_it_began(status: Status) -> str:
    return words.time_of_day(began(status), "%b %d %H:%M")


def took(status: Status) -> float | None:
    """The seconds that an ended run lasted, as far as it was seen."""
    return status.run.uptime if status.ended else None


def how_long_it_took(status: Status) -> str:
    """For a column, and fine enough to compare two runs: '45s', '12m05s', '3h20m'."""
    if (seconds := took(status)) is None:
        return words.UNKNOWN
    minutes, second = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{second:02}s" if minutes else f"{second}s"


def finished_well(status: Status) -> str | None:
    """All that there is to say of a run that has ended with no task left, and none failed. None for any other."""
    if status.outcome is None or status.outcome.kind != "done" or status.state >= State.PENDING:
        return None
    seconds = took(status)
    in_time = "" if seconds is None else f" in {words.span(seconds)}"
    return f"Finished: {words.count(status.tasks.succeeded or 0, 'task')} done{in_time}."


def stray_job(snapshot: Snapshot) -> str | None:
    """What the first batch job looks for whose worker fits no manager, or several."""
    if not (jobs := [job for job in snapshot.untied_jobs if job.state != "ended"]):
        return None
    more = f" (+{words.count(len(jobs) - 1, 'job')})" if len(jobs) > 1 else ""
    return looks_for(jobs[0], (status.run.manager.project for status in snapshot.managers)) + more
