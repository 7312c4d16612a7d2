"""Tasks wait, and no worker is connected."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import phrases, rejections
from wqtop.diagnosis.batch.queued_workers import with_queue
from wqtop.diagnosis.batch.submit import supply
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.model import Cause, Code, Factory, Finding, Resources, State, WorkerCounts

_STRANGERS = 2
_YOUNG_SECONDS = 120
_READ_ITS_OUTPUT = "Read the factory's output: its jobs may die on start. "


class _Story(NamedTuple):
    """What became of the workers."""

    brief: str
    full: str
    check: str = ""
    cause: Cause | None = None


def no_workers(evidence: Evidence) -> Iterator[Finding]:
    if evidence.machines != 0 or not evidence.fits or not _can_be_told(evidence):
        return
    fits, story = evidence.fits, _story(evidence)
    finding = phrases.about(fits, _finding(story, evidence))
    if evidence.ended:
        yield replace(finding, state=State.WARNING, advice=story.check.strip(), command=None)
    else:
        yield with_queue(finding, fits, evidence)


def _finding(story: _Story, evidence: Evidence) -> Finding:
    too_early = story.cause is None and _is_first_record(evidence)
    if too_early:
        story = story._replace(
            brief="likely no worker yet", full="likely no worker has joined, though a first record never shows one"
        )
    factories, factory_check = _factories(evidence)
    most = Resources.most(fit.size for fit in evidence.fits)
    gpus = f" They need up to {words.count(most.gpus, 'GPU')} each." if most.gpus else ""
    more = supply(evidence.fits, evidence)
    return Finding(
        Code.NO_WORKERS,
        State.STUCK,
        story.brief,
        f"{phrases.waiting(evidence.fits, 'wait')}, and {story.full}.{gpus}{factories}",
        phrases.lead_in(f"{story.check or factory_check}{more.action.capitalize()}", more.command),
        more.command,
        cause=story.cause,
        certain=not too_early,
        at_least=evidence.uptime if evidence.manager.workers.joined == 0 else None,
        just_begun=too_early,
    )


def _can_be_told(evidence: Evidence) -> bool:
    """Of a run that has ended, only that its workers were turned away. A silent manager's log shows no one knocking."""
    if evidence.ended:
        return rejections.current(evidence) is not None
    return not (evidence.is_silent and evidence.source.is_rebuilt)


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
    if rejected := rejections.current(evidence):
        fault, cure = rejections.wording(rejected, evidence)
        turned_away = f"workers are turned away because they {fault} ({words.count(rejected.count, 'time')})"
        return _Story(f"workers {fault}", turned_away, f"{cure} ", rejected.cause)
    if workers.joined is None:
        return _Story("no workers", "no worker is connected")
    return _all_left(workers) if workers.joined else _with_strangers(_none_came(evidence.uptime), evidence)


def _with_strangers(story: _Story, evidence: Evidence) -> _Story:
    """The counters cannot tell a rejected worker from a port scan or a monitor."""
    strangers = evidence.manager.workers.never_joined or 0
    if strangers < _STRANGERS:
        return story
    other = evidence.manager.engine_facts.other_name
    return story._replace(
        full=f"{story.full}; {strangers:,} connections came and went without joining",
        check=f"If those were workers, check that they are not {other}'s, and match its version, TLS and password. ",
    )


def _all_left(workers: WorkerCounts) -> _Story:
    ways = {"idled out": workers.idled_out, "lost": workers.lost, "released": workers.released}
    ways["removed by the manager"] = (workers.dismissed or 0) + (workers.slow or 0)
    how = ", ".join(f"{amount:,} {way}" for way, amount in ways.items() if amount)
    who = "its only worker has" if workers.joined == 1 else f"its {workers.joined:,} workers have"
    return _Story("all workers have left", f"{who} left ({how})" if how else f"{who} left")


def _none_came(uptime: float | None) -> _Story:
    never = f"no worker has joined in {words.duration(uptime)}" if uptime else "no worker has joined"
    return _Story(never if (uptime or 0) >= _YOUNG_SECONDS else "no worker has joined yet", never)


def _factories(evidence: Evidence) -> tuple[str, str]:
    """What they do, and what to check."""
    if evidence.batch.factories and not evidence.factories:
        process = evidence.batch.factories[0].pid
        where = f"here as process {process}" if process else "on the same machine"
        return f" Its factory runs {where}.", _READ_ITS_OUTPUT
    return ("", "") if evidence.factories is None else _listed_factories(evidence.factories, evidence)


def _listed_factories(factories: tuple[Factory, ...], evidence: Evidence) -> tuple[str, str]:
    if not factories:
        return " No factory serves it.", ""
    if any(factory.shared for factory in factories):
        coming = sum(factory.to_connect or 0 for factory in factories)
        return f" Its factory serves other managers too, and has {words.count(coming, 'worker')} on the way.", ""
    if submitted := sum(factory.submitted or 0 for factory in factories):
        flag = evidence.manager.engine_facts.factory_debug_flag
        where = f"{flag} keeps their logs" if flag else "each writes a worker.log"
        return (
            f" Its factory has submitted {words.count(submitted, 'worker')}, of which none is connected.",
            f"Check whether the factory's jobs are queued in the batch system or die on start ({where}). ",
        )
    return " Its factory has no worker submitted.", _READ_ITS_OUTPUT


RULE = Rule(Code.NO_WORKERS, no_workers, overruled_by=(Code.RETRYING,), whole_manager=True, shows_in_summary=True)
