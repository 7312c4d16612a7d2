"""No worker is connected, or the workers do not stay."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import applications
from wqtop.advice.submit import supply
from wqtop.diagnosis import phrases, quotes
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.workers.batch_queue import with_queue
from wqtop.model import Cause, Code, Finding, Resources, State
from wqtop.model.failures import Rejections
from wqtop.run.run import Run

_STRANGERS = 2  # one may be a port scan
_YOUNG_SECONDS = 120  # the default grace
_KNOCKING_SECONDS = 900  # a rejected worker keeps knocking for its idle time-out
_KNOCKS = 4  # a status tool tries fewer times
_KNOCK_SECONDS = 12  # a worker waits 8 s at most between two attempts
_CHURN_JOINED = 5  # a share of fewer means little
_MISMATCHES = {
    (Cause.TLS, True): ("lack", "TLS", "The manager uses TLS, so its workers need --ssl."),
    (Cause.TLS, False): ("use", "TLS", "The manager does not use TLS, so its workers must not have --ssl."),
    (Cause.PASSWORD, True): ("lack", "the password", "Give the workers the manager's password file with -P."),
    (Cause.PASSWORD, False): ("have", "a password", "The manager has no password, so its workers must not have -P."),
}
"""By the cause, and whether the manager has that thing: what the workers do wrong, and the cure."""


class _Story(NamedTuple):
    """What became of the workers."""

    brief: str
    full: str
    check: str = ""
    cause: Cause | None = None


def no_workers(run: Run) -> Iterator[Finding]:
    if run.machines != 0 or not run.waiting or run.is_outside_wait or run.is_spared:
        return
    is_quoted = quotes.state_the_cause(run, Finding(Code.NO_WORKERS, State.STUCK, "", "", "", place="workers"))
    story = _story(run, is_quoted)
    too_early = story.cause is None and _is_first_record(run)
    if too_early:
        full = "likely no worker has joined, though a first record never shows one"
        story = story._replace(brief="likely no worker yet", full=full)
    factories, factory_check = ("", "") if run.ending else _factories(run, is_quoted)
    most = Resources.most(group.size for group in run.waiting)
    gpus = f" They {verb(run, 'need', 2)} up to {words.count(most.gpus, 'GPU')} each." if most.gpus else ""
    more = supply(run.waiting, run)
    finding = Finding(
        Code.NO_WORKERS,
        State.STUCK,
        story.brief,
        f"{phrases.waiting(run, run.waiting)}, and {story.full}.{gpus}{factories}",
        phrases.lead_in(f"{story.check or factory_check}{more.action.capitalize()}", more.command),
        more.command,
        cause=story.cause,
        certain=not too_early,
        at_least=run.uptime if run.manager.workers.joined == 0 else None,
        just_begun=too_early,
    )
    finding = phrases.about(run.waiting, finding)
    if not run.ending:
        yield with_queue(finding, run.waiting, run)
    elif not too_early:
        yield replace(finding, advice=story.check.strip(), command=None)


def _story(run: Run, is_quoted: bool) -> _Story:
    workers = run.manager.workers
    if workers.connected and run.lists.workers != ():
        return _Story("its foreman has no workers", f"only foremen without any worker {verb(run, 'be', 2)} connected")
    if rejected := rejections_of(run):
        return _turned_away(rejected, run)
    if workers.joined is None:
        return _Story("no workers", f"no worker {verb(run, 'be')} connected")
    if workers.joined:
        ways = {"when idle": workers.idled_out, "lost": workers.lost, "released": workers.released}
        ways["removed by the manager"] = (workers.dismissed or 0) + (workers.slow or 0)
        how = ", ".join(f"{amount:,} {way}" for way, amount in ways.items() if amount)
        who = "only worker" if workers.joined == 1 else f"{workers.joined:,} workers"
        left = f"its {who} {verb(run, 'have', workers.joined)} left"
        return _Story("all workers have left", f"{left} ({how})" if how else left)

    how_long = f" in {words.duration(run.uptime)}" if run.uptime else ""
    never = f"no worker {verb(run, 'have')} joined{how_long}"
    brief = f"no worker has joined{how_long if (run.uptime or 0) >= _YOUNG_SECONDS else ' yet'}"
    if (workers.never_joined or 0) < _STRANGERS:
        return _Story(brief, never)
    return _Story(  # the counters cannot tell a rejected worker from a port scan or a monitor
        brief,
        f"{never}; {workers.never_joined:,} connections came and went without joining",
        "" if is_quoted else "If those were workers, their own output tells why they left. ",
    )


def _turned_away(rejected: Rejections, run: Run) -> _Story:
    other_engine, version = run.manager.engine_facts.other_name, run.manager.version
    if rejected.other_engine:
        does, what, cure = "be", f"{other_engine}'s", f"{other_engine}'s workers cannot serve this manager."
    elif rejected.cause is Cause.PROTOCOL:
        which = f" ({words.name(version)})" if version else ""
        does, what, cure = "be", "of another version", f"Use workers of the manager's version of CCTools{which}."
    else:
        does, what, cure = _MISMATCHES[rejected.cause, bool(rejected.manager_has_it)]
    times = words.count(rejected.count, "time")
    full = f"workers {verb(run, 'be', 2)} turned away because they {verb(run, does, 2)} {what} ({times})"
    return _Story(f"workers {'are' if does == 'be' else does} {what}", full, f"{cure} ", rejected.cause)


def _is_first_record(run: Run) -> bool:
    """All that is known is the record sent on first entering wait(), which cannot show a worker yet."""
    spent = dict(run.manager.time)
    has_waited = spent.get("waiting", 1) >= 1
    # Before the first wait(), most of the time is the application's. The start is told in whole seconds.
    was_starting_up = spent.get("application", 0) >= (run.uptime or 0) / 2 - 1
    return run.source.is_record and was_starting_up and not has_waited


def _factories(run: Run, is_quoted: bool) -> tuple[str, str]:
    """What its factories do, and what to check."""
    factories = run.factories
    look = "" if is_quoted else "The factory's output would tell why none has come. "
    if run.batch.factories and not factories:
        process = run.batch.factories[0].pid
        where = f"here as process {process}" if process else "on the same machine"
        return f" Its factory runs {where}.", look
    if not factories:
        return "", ""
    if any(factory.shared for factory in factories):
        coming = sum(factory.to_connect or 0 for factory in factories)
        return f" Its factory serves other managers too, and has {words.count(coming, 'worker')} on the way.", ""
    if submitted := sum(factory.submitted or 0 for factory in factories):
        look = (
            "" if is_quoted else f"To keep their logs, give the factory {run.manager.engine_facts.factory_debug_flag}. "
        )
        return f" Its factory has submitted {words.count(submitted, 'worker')}, and none is connected.", look
    return " Its factory has no worker submitted.", look


def rejections_of(run: Run) -> Rejections | None:
    """The commonest reason for which workers were turned away since one last joined."""
    if run.log is None:
        return None
    since = max(run.log.last_join or 0, run.clock - _KNOCKING_SECONDS)
    kinds = []
    for one in run.log.rejections.values():
        # A status request, our own too, fails on a password or TLS just as a worker does. But a worker keeps knocking.
        keeps_knocking = one.count >= _KNOCKS and (one.last - one.first) / one.count <= _KNOCK_SECONDS
        if one.last >= since and (keeps_knocking or one.cause is Cause.PROTOCOL):
            kinds.append(one)
    return max(kinds, key=lambda one: one.count, default=None)


def worker_churn(run: Run) -> Iterator[Finding]:
    workers = run.manager.workers
    joined, idled_out, lost = workers.joined or 0, workers.idled_out or 0, workers.lost or 0
    if joined < _CHURN_JOINED or 2 * (idled_out + lost) <= joined:  # in any pool some leave, but not most
        return
    if run.log and run.log.max_workers:  # each one that is turned away counts as joined and lost
        return
    advice = ""
    if idled_out < lost:
        advice = "The manager does not say why they were lost. Their own output does."
    elif not run.tasks.waiting and (run.factories or run.batch.factories):
        advice = f"Its factory starts more workers than there is work for: lower {applications.factory_limit(run)}."
    summary = f"{joined:,} workers joined; {idled_out:,} left when idle, and {lost:,} were lost."
    yield Finding(Code.WORKER_CHURN, State.NOTE, "workers come and go", summary, advice)
