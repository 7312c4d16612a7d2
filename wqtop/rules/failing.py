"""Tasks that fail, the workers that fail them, and tasks that are sent again and again."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import cures, phrases
from wqtop.facts.failures import LARGE_SHARE, MANY_FAILURES, Tally
from wqtop.facts.loops import Loop
from wqtop.facts.run import Run
from wqtop.model import Cause, Code, Finding, State
from wqtop.model.failures import Failures

_ENOUGH_IF_ALL_FAIL = 3
_LEAST_QUIET = 10


def failing(run: Run) -> Iterator[Finding]:
    for tally in sorted(filter(_is_alarming, run.failures), key=lambda tally: -tally.outcomes.failed):
        yield _of_failures(Code.FAILING, State.WARNING, tally, run)


def few_failures(run: Run) -> Iterator[Finding]:
    return (_of_failures(Code.FEW_FAILURES, State.NOTE, one, run) for one in run.failures if not _is_alarming(one))


def _is_alarming(tally: Tally) -> bool:
    succeeded, failed = tally.outcomes
    if failed < LARGE_SHARE * tally.outcomes.total:
        return False
    if tally.main and not succeeded and failed >= _ENOUGH_IF_ALL_FAIL:
        return True
    return failed >= MANY_FAILURES or (tally.is_over and failed >= succeeded)


def _of_failures(code: Code, state: State, tally: Tally, run: Run) -> Finding:
    failed, total, main = tally.outcomes.failed, tally.outcomes.total, tally.main
    # A share, because a count of the recent outcomes would differ from the totals beside it.
    share = words.percent(failed / total) if failed >= total / 100 else "under 1%"
    brief = f"{share} {'failed' if tally.is_over else 'fail'}"
    who = (
        f"{failed:,} of {'the last ' if tally.is_recent else ''}{phrases.tasks(total, tally.category, run.what_fails)}"
    )
    finding = Finding(
        code,
        state,
        brief,
        f"{who} failed.",
        "The counters do not say why.",
        categories=(tally.category,) if tally.category else (),
        tasks=failed,
    )
    if main is None:
        return cures.with_rerun(finding, run, "that")
    if tally.main_count < failed:
        who += f" failed, of which {tally.main_count:,}"
    summary = f"{who} {cures.sentence(main, run)}"
    if tally.only_host:  # too little to blame the host, as the others may have had no such task since
        summary += f" All ran on {words.name(tally.only_host)}; none did so on the other hosts."
    brief += f": {cures.label(main)}" if 2 * tally.main_count > failed else f": {cures.label(main)} and others"
    return cures.with_cure(replace(finding, brief=brief, summary=summary, cause=main.cause), main, run)


def bad_worker(run: Run) -> Iterator[Finding]:
    """One that fails quickly swallows a queue, and looks like throughput."""
    if (bad := run.bad_workers) is None:
        return
    hosts = words.listing(map(words.name, bad.hosts))
    if bad.bad_hosts == bad.hosts:
        who = f"Host {hosts}" if len(bad.hosts) == 1 else f"Hosts {hosts}"
    elif len(bad.addresses) == 1:
        who = f"Worker {words.name(bad.addresses[0])} on {hosts}"
    else:
        who = f"{len(bad.addresses):,} workers on {hosts}"
    if len(bad.hosts) == 1 and bad.bad_hosts:
        brief = f"bad host {hosts}"
    else:
        brief = "bad worker" if len(bad.addresses) == 1 else f"{len(bad.addresses):,} bad workers"
    beside = f"and have run {bad.outlasting:,} for far longer" if bad.outlasting else f"of {bad.others.total:,}"
    summary = (
        f"{who} failed {bad.outcomes.failed:,} of {words.count(bad.outcomes.total, 'task')}, "
        f"while the others failed {bad.others.failed:,} {beside}. They {cures.sentence(bad.main, run)}"
    )

    # A manager blocks hosts by name, and a transactions log has only their addresses.
    names = {one.address.rpartition(":")[0]: one.host for one in run.lists.workers or () if one.host}
    state = State.WARNING
    if not run.ending and {names.get(host, host) for host in bad.hosts}.issubset(run.manager.blocked_hosts):
        state, advice = State.NOTE, "Run the tasks that failed again."
        summary += f" {'It is' if len(bad.hosts) == 1 else 'They are'} blocked now."
    elif bad.bad_hosts:
        advice = cures.keep_away(run, [names.get(host, host) for host in bad.bad_hosts])
    elif run.ending:
        advice = "Before the next run, compare how such a worker was started with the good ones on its host."
    else:
        advice = "Stop such a worker, and compare how it was started with the good ones on its host."
    if state is State.WARNING and not bad.certain:
        advice = f"The later tasks may be at fault instead: first see that one succeeds on another worker. {advice}"
    yield Finding(
        Code.BAD_WORKER,
        state,
        phrases.likely(f"{brief}: {cures.label(bad.main)}", bad.certain),
        summary,
        advice,
        cause=bad.main.cause,
        hosts=bad.hosts,
        categories=(bad.main.category,),
        tasks=bad.outcomes.failed,
        certain=bad.certain,
    )


def retrying(run: Run) -> Iterator[Finding]:
    if (loop := run.loop) is None:
        return
    quiet, succeeded = run.seconds_without_success, run.tasks.succeeded
    # However short the grace, a run is not stuck between two successes.
    others_succeed = bool(succeeded) and quiet is not None and quiet < _LEAST_QUIET
    if not succeeded:
        successes = "Nothing has succeeded." if quiet is None else f"Nothing has succeeded in {words.duration(quiet)}."
    elif others_succeed or quiet is None:
        successes = f"{phrases.tasks(succeeded)} succeeded."
    else:
        successes = f"Nothing has succeeded for {words.duration(quiet)}."
    subject = f'"{words.name(loop.categories[0])}" tasks' if len(loop.categories) == 1 else "Tasks"
    left = f", and {words.count(loop.workers_left, 'worker')} left" if loop.workers_left else ""
    brief, why, advice = _explained(loop, loop.cause, run) if loop.cause else _unexplained(loop, run)
    finding = Finding(
        Code.RETRYING,
        State.STUCK if run.is_past_grace(quiet) and not others_succeed else State.WARNING,
        brief,
        f"{why} {subject} were sent again {words.count(loop.attempts, 'time')} in all{left}. {successes}".strip(),
        advice,
        cause=loop.cause,
        categories=loop.categories,
        tasks=run.tasks.unfinished,
        certain=loop.certain,
        at_least=quiet,
    )
    if loop.cause:
        yield cures.with_cure(finding, _as_failures(loop), run)
    else:
        finding = replace(finding, advice_if_quoted="" if loop.common_age is None else None)
        yield finding if run.knows_why_attempts_end else cures.with_rerun(finding, run, "the manager's own reasons")


def _as_failures(loop: Loop) -> Failures:
    category = loop.categories[0] if loop.categories else ""
    return Failures(category, loop.cause, None, "", 1, 0, 0, name=loop.name, excess=loop.excess)


def _explained(loop: Loop, cause: Cause, run: Run) -> tuple[str, str, str]:
    """The brief and the reason of a loop whose cause is known, and no advice yet."""
    tasks_limit = loop.excess if cause in (Cause.MEMORY, Cause.DISK) else None  # any other is the worker's
    why = f"Tasks {phrases.likely(cures.sentence(replace(_as_failures(loop), excess=tasks_limit), run), loop.certain)}"
    if loop.common_age is not None:
        why += f" Every worker leaves after {words.duration(loop.common_age)}, near its job's time limit."
    elif cause in (Cause.WORKER_WALL_TIME, Cause.KEEPALIVE) and loop.excess and loop.excess.limit:
        why += f" They had {words.duration(loop.excess.limit)}."
    return f"resent: {phrases.likely(cause.label, loop.certain)}", why, ""


def _unexplained(loop: Loop, run: Run) -> tuple[str, str, str]:
    """The brief, what is known, and what would tell more."""
    unknown = "Look near a task's id in the debug log." if run.knows_why_attempts_end else "Nothing shows why."
    if loop.manager_removes_workers:
        return "the manager keeps removing workers", "The manager itself removed their workers.", unknown
    if loop.common_age is not None:
        return (
            "tasks keep losing workers",
            f"Every worker leaves after {words.duration(loop.common_age)}.",
            "If the workers or their jobs have a time limit, raise it above a task's run time. "
            "If they have none, run one task by hand, to see whether it kills its worker.",
        )
    if loop.workers_left is None or loop.workers_left >= 2:
        return "tasks keep losing workers", "", "Nothing shows why the workers leave. A worker's own output would tell."
    return "tasks are resent in a loop", "", unknown
