"""Why an attempt fails or is lost: for each cause a label, a sentence and a cure."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice.applications import parsl_log, request, tuning, with_rerun
from wqtop.diagnosis import quotes
from wqtop.model import Cause, Finding
from wqtop.model.failures import Excess, Failures
from wqtop.run.run import Run

_KEEPALIVE_SECONDS = 900  # outlasts a pause of a quarter of an hour
_HEADROOM = 1.25  # the monitor samples, and may miss the peak
MB_STEP = 50  # for a round figure


class Wording(NamedTuple):
    label: str
    """For a narrow column."""
    sentence: str
    """It follows "5 tasks". {input}, {output} and {library} stand for such a thing, by name where that is known."""
    cure: str = ""
    """Empty where the cause alone does not tell one."""


_WORDINGS = {
    Cause.EXIT_CODE: Wording("exit", "exited with {exit}"),
    Cause.EXCEPTION: Wording("exception", "raised an exception"),
    Cause.INPUT_MISSING: Wording(
        "input missing",
        "lacked {input}",
        "Create the input, or correct its path: a relative one begins in the manager's folder.",
    ),
    Cause.INPUT_FETCH: Wording("input not fetched", "could not fetch {input}"),
    Cause.MINI_TASK: Wording(
        "mini-task failed",
        "lacked {input}, as the mini-task that makes it failed",
        "To see why, run that mini-task's command by hand.",
    ),
    Cause.COMMAND_TOO_LONG: Wording(
        "command too long",
        "could not start, as their command is longer than Linux's limit of 128 kB",
        "Put the arguments in a file, and send that as an input.",
    ),
    Cause.OUTPUT_MISSING: Wording(
        "output missing",
        "did not write {output}",
        "Have the command write the output under that name, in its own folder, or do not declare it.",
    ),
    Cause.MEMORY: Wording("out of memory", "ran out of memory", "Ask for more{request}"),
    Cause.DISK: Wording("out of disk", "ran out of disk", "Ask for more{request}"),
    Cause.TIME_LIMIT: Wording(
        "out of time", "ran out of time", "Raise the tasks' wall time or end time, or make them shorter."
    ),
    Cause.LIBRARY: Wording(
        "library failed", "could not run in {library}", "Correct the name, or install that library."
    ),
    Cause.MONITOR: Wording(
        "monitor failed",
        "exited with {exit} under the resource monitor, which left no report",
        "Run them without it: turn resource monitoring off in the application.",
    ),
    Cause.MANAGER_DISK: Wording(
        "manager's disk full",
        "could not store their outputs, because the manager's disk is full",
        "Free space, or raise the quota, where the outputs are written.",
    ),
    Cause.WORKER_DISK: Wording(
        "worker's disk full",
        "lost their workers, which outgrew their --disk",
        "Start workers with a larger --disk, or have the tasks ask for the disk that they use.",
    ),
    Cause.WORKER_WALL_TIME: Wording(
        "worker's wall time",
        "lost their workers, which reached their wall time",
        "Give the workers more time than a task takes, with --wall-time and in the batch system.",
    ),
    Cause.WORKER_ENDED: Wording(
        "lost with the worker",
        "were lost as their worker ended, and came back as failed",
        "Run them again: the manager will not.",
    ),
    Cause.KEEPALIVE: Wording(
        "keepalive check",
        "lost their workers, which did not answer the manager's keepalive check",
        "If the workers or their links only pause, give them longer to answer{longer_keepalive}",
    ),
    Cause.SLOW_WORKER_GUARD: Wording(
        "slow-worker guard",
        "were stopped by the slow-worker guard, for taking longer than others of their category",
        "Raise its multiplier, turn it off, or give the long tasks a category of their own.",
    ),
}
_CRASHING_LIBRARY = Wording("library failed", "lost {library}, which keeps failing")
"""Takes the place of `library`, where the library is known to be installed."""

_EXIT_CODES = {
    4: "or signal 4, an illegal instruction",
    6: "or signal 6, an abort",
    9: "or signal 9, a kill",
    11: "or signal 11, a segmentation fault",
    126: "a program could not be run",
    127: "a program was not found, or did not start",
    137: "killed by signal 9",
    139: "segmentation fault",
}
"""What each means. A worker reports the signal that ended a task as if it were its exit code."""


def label_of(cause: Cause, exit_code: int | None = None) -> str:
    """For a narrow column.

    >>> label_of(Cause.EXIT_CODE, 127), label_of(Cause.MEMORY)
    ('exit 127', 'out of memory')
    """
    word = _WORDINGS[cause].label if cause in _WORDINGS else cause
    return f"{word} {exit_code}" if cause is Cause.EXIT_CODE and exit_code is not None else word


def has_crashed(run: Run, library: str | None) -> bool:
    """Whether the log shows calls that were lost because this library failed."""
    retries = run.log.retries.values() if run.log else ()
    return any(one.cause is Cause.LIBRARY and one.name in (library, None) for one in retries)


def label(failures: Failures) -> str:
    return label_of(failures.cause, failures.exit_code) if failures.cause else words.name(failures.result)


def sentence(failures: Failures, run: Run) -> str:
    """What follows a count of tasks, with the amounts: 'ran out of memory. Asked 30 MB, used 84.'"""
    if failures.cause not in _WORDINGS:
        return f"ended with {words.name(failures.result)}."
    code = "an unknown code" if failures.exit_code is None else failures.exit_code
    told = _wording(failures.cause, failures, run).sentence.format(
        exit=f"{code} ({_EXIT_CODES[code]})" if code in _EXIT_CODES else code,
        **{kind: _named(kind, failures) for kind in ("input", "output", "library")},
    )
    return f"{told}.{_asked_and_used(failures.excess)}"


def _wording(cause: Cause, failures: Failures, run: Run) -> Wording:
    is_installed = cause is Cause.LIBRARY and (has_crashed(run, failures.name) or run.manager.libraries_fail)
    return _CRASHING_LIBRARY if is_installed else _WORDINGS[cause]


def _named(kind: str, failures: Failures) -> str:
    if not failures.name:
        return f"their {kind}"
    name = words.printable(failures.name) if "://" in failures.name else words.name(failures.name)
    if failures.tasks > 1 and kind != "library":  # the name is the last task's, and the others may have their own
        return f'an {kind}, such as "{name}"'
    return f'the {kind} "{name}"'


def details(name: str | None, excess: Excess | None) -> str:
    """What follows a label: the file or library, or the limit that was exceeded.

    >>> details(None, Excess("memory", 30, 84))
    ' (limit 30 MB, used 84 MB)'
    """
    parts = [words.name(name)] if name else []
    if excess and excess.resource != "end":  # that limit is a moment, and no amount
        amounts = (("limit", excess.limit), ("used", excess.used))
        parts += [f"{what} {words.number(amount)} {excess.unit}" for what, amount in amounts if amount is not None]
    return f" ({', '.join(parts)})" if parts else ""


def _asked_and_used(excess: Excess | None) -> str:
    if excess is None or excess.limit is None or excess.resource == "end":
        return ""
    used = f", used {words.number(round(excess.used))}" if excess.used else ""
    return f" Asked {words.number(excess.limit)} {excess.unit}{used}."


def with_cure(finding: Finding, failures: Failures, run: Run) -> Finding:
    """The finding with the cure for its cause or, if neither that nor a quote tells one, the way to see more."""
    finding = replace(finding, advice=cure(failures, run))
    if finding.advice or quotes.state_the_cause(run, replace(finding, place=finding.place or "results")):
        return finding
    if where := _where_output_is(failures.cause, run):
        return replace(finding, advice=where)
    return with_rerun(finding, run, "its output" if failures.cause is Cause.LIBRARY else "what they printed")


def cure(failures: Failures, run: Run) -> str:
    cause = failures.cause
    if cause not in _WORDINGS:
        return ""
    if cause is Cause.INPUT_MISSING and "://" in (failures.name or ""):
        cause = Cause.INPUT_FETCH
    limit = (failures.excess and failures.excess.limit) or 0
    return _wording(cause, failures, run).cure.format(
        request=_larger_request(cause, failures, run),
        longer_keepalive=tuning(run, "keepalive-timeout", max(_KEEPALIVE_SECONDS, 2 * limit)),
    )


def _larger_request(cause: Cause, failures: Failures, run: Run) -> str:
    if cause not in (Cause.MEMORY, Cause.DISK):
        return ""
    amount = megabytes_to_ask(run, failures.category, cause, failures.excess)
    if amount is None:
        return f" {cause}."
    return f", and raise it again if they still run out: {request(run, cause, amount)}"


def _where_output_is(cause: Cause | None, run: Run) -> str | None:
    """Where the application keeps what a failed task printed. No log of CCTools holds that."""
    if cause is Cause.LIBRARY:
        return "Its output is in library-logs, beside vine-logs." if run.log and run.log.keeps_library_logs else None
    if cause in (Cause.INPUT_FETCH, Cause.INPUT_MISSING):
        return "To see why, fetch it by hand on a worker's machine."
    if run.application == "makeflow":
        return "Makeflow prints each failed rule's output, and keeps its command in makeflow.failed.*."
    if run.application == "parsl":
        return f"Read {parsl_log(run)}."
    return None


def megabytes_to_ask(run: Run, category: str, resource: str, excess: Excess | None = None) -> int | None:
    """How much memory or disk a category's tasks should request: the most that one used, plus a quarter.

    A task is stopped on passing its limit and may need far more, so a limit that was fatal is at least doubled.
    """
    broken = [excess] if excess else []
    used = [excess.used] if excess else []
    if log := run.log:
        fatal = [one.excess for one in log.failures.values() if one.category == category]
        fatal += [one.excess for one in log.retries.values() if one.category == category and one.same_limit]
        broken += [one for one in fatal if one and one.resource == resource]
        used += [one.used for one in broken]
        if category in log.categories and (measured := log.categories[category].measured):
            used.append(measured.most.get(resource))
    if (most := max((amount for amount in used if amount is not None), default=None)) is None:
        return None
    limit = max((one.limit or 0 for one in broken), default=0)
    return MB_STEP * max(math.ceil(max(most * _HEADROOM, 2 * limit) / MB_STEP), 1)
