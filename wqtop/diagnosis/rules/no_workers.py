"""Tasks wait, and no worker is connected."""

from collections.abc import Iterator
from typing import NamedTuple

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Code, Finding, Resources, State, WorkerCounts

_REJECTIONS = 2  # one stray connection can be a port scan or a monitor; a rejected worker keeps knocking
_YOUNG_SECONDS = 120


class _Story(NamedTuple):
    """What became of the workers."""

    brief: str
    full: str
    check: str = ""


def no_workers(evidence: Evidence) -> Iterator[Finding]:
    if evidence.machines != 0 or not evidence.fits:
        return
    manager, fits = evidence.manager, evidence.fits
    story, too_early = _story(evidence), _is_first_record(evidence)
    if too_early:
        story = story._replace(
            brief="likely no worker yet", full="likely no worker has joined, though a first record never shows one"
        )
    factories, factory_check = _factories(evidence)
    most = Resources.most(fit.size for fit in fits)
    gpus = f" They need up to {words.count(most.gpus, 'GPU')} each." if most.gpus else ""
    command = commands.worker_command(manager, evidence.route, [most])
    yield phrases.about(
        fits,
        Finding(
            Code.NO_WORKERS,
            State.STUCK,
            story.brief,
            f"{phrases.waiting(fits, 'wait')}, and {story.full}.{gpus}{factories}",
            phrases.lead_in(f"{story.check or factory_check}Start a worker", command),
            command,
            certain=not too_early,
            at_least=evidence.uptime if manager.workers.joined == 0 else None,
            just_begun=too_early,
        ),
    )


def _is_first_record(evidence: Evidence) -> bool:
    """The record that a manager sends on first entering wait() cannot show a worker yet."""
    spent = dict(evidence.manager.time)
    has_waited = spent.get("waiting", 1) >= 1
    was_starting_up = spent.get("application", 0) >= (evidence.uptime or 0) / 2 - 1
    return evidence.source.is_record and was_starting_up and not has_waited


def _story(evidence: Evidence) -> _Story:
    workers = evidence.manager.workers
    if workers.connected and evidence.lists.workers != ():
        return _Story("its foreman has no workers", "only foremen without any worker are connected")
    if (rejected := (workers.lost or 0) - (workers.joined or 0)) >= _REJECTIONS:
        other = evidence.manager.engine_facts.other_name
        return _Story(
            "connections are rejected",
            f"connections are being rejected: {rejected:,} came and went without joining",
            f"Check that the workers are not {other}'s, and match its version, TLS and password. ",
        )
    if workers.joined is None:
        return _Story("no workers", "no worker is connected")
    return _all_left(workers) if workers.joined else _none_came(evidence.uptime)


def _all_left(workers: WorkerCounts) -> _Story:
    ways = {"idled out": workers.idled_out, "lost": phrases.really_lost(workers), "released": workers.released}
    how = ", ".join(f"{amount:,} {way}" for way, amount in ways.items() if amount)
    who = "its only worker has" if workers.joined == 1 else f"its {workers.joined:,} workers have"
    return _Story("all workers have left", f"{who} left ({how})" if how else f"{who} left")


def _none_came(uptime: float | None) -> _Story:
    never = f"no worker has joined in {words.duration(uptime)}" if uptime else "no worker has joined"
    return _Story(never if (uptime or 0) >= _YOUNG_SECONDS else "no worker has joined yet", never)


def _factories(evidence: Evidence) -> tuple[str, str]:
    """What they do, and what to check."""
    if evidence.factories is None:
        return "", ""
    if not evidence.factories:
        return " No factory serves it.", ""
    if submitted := sum(factory.submitted or 0 for factory in evidence.factories):
        return (
            f" Its factory has submitted {words.count(submitted, 'worker')} that never connected.",
            "Check whether the factory's jobs are queued in the batch system or die on start (--debug-workers). ",
        )
    return " Its factory has no worker submitted.", "Read the factory's output: its jobs may die on start. "


RULE = Rule(
    Code.NO_WORKERS, no_workers, overruled_by=(Code.STALE, Code.RETRYING), whole_manager=True, shows_in_summary=True
)
