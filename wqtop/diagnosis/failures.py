"""What to say of tasks that failed in one way: how they ended, with the numbers, and the cure."""

import math

from wqtop import words
from wqtop.diagnosis import applications
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Cause
from wqtop.model.log import Excess, Failures

FREE_SPACE = "Free space, or raise the quota, where the outputs are written."
CHECK_URL = "Correct the URL, or check that the workers' hosts can reach it."

_HEADROOM = 1.25
_EXIT_CODES = {
    126: ("not executable", "Make the program executable, and check that it is built for the workers."),
    127: ("command not found", "Send the program and its libraries as inputs, or install them on the workers."),
    137: ("killed by signal 9", "The usual sender is the kernel or the batch system, when memory runs out."),
    139: ("segmentation fault", "Run one of the tasks by hand on a worker's host."),
}
_OR_SIGNALS = {
    4: "an illegal instruction: the program may be built for a newer processor",
    6: "an abort",
    9: "a kill, most often for lack of memory",
    11: "a segmentation fault",
}
"""A worker reports the signal that ended a task as if it were its exit code."""


def how_it_ended(failures: Failures) -> str:
    """Follows a count of tasks: 'exited with 127 (command not found)'."""
    match failures.cause:
        case Cause.EXIT_CODE:
            return _exited(failures.exit_code)
        case Cause.INPUT_MISSING:
            return f"lacked {_one_of('input', failures)}"
        case Cause.OUTPUT_MISSING:
            return f"did not write {_one_of('output', failures)}"
        case Cause.MEMORY | Cause.DISK:
            return f"ran out of {failures.cause}"
        case Cause.TIME_LIMIT:
            return "ran out of time"
        case Cause.LIBRARY:
            return f"lacked {_file('library', failures.name)}"
        case Cause.MANAGER_DISK:
            return "found the manager's disk full"
    return f"ended with {words.name(failures.result)}"


def in_brief(failures: Failures) -> str:
    """For a narrow column: 'exit 127', 'output missing'."""
    if failures.cause is Cause.EXIT_CODE:
        return f"exit {failures.exit_code}"
    return failures.cause.replace("-", " ") if failures.cause else words.name(failures.result)


def _exited(code: int | None) -> str:
    return f"exited with {code} ({_EXIT_CODES[code][0]})" if code in _EXIT_CODES else f"exited with {code}"


def _one_of(kind: str, failures: Failures) -> str:
    """The log's name is the last task's, and the others may have had files of their own."""
    if failures.name and failures.tasks > 1:
        return f'an {kind}, such as "{words.name(failures.name)}"'
    return _file(kind, failures.name)


def _file(kind: str, name: str | None) -> str:
    return f'the {kind} "{words.name(name)}"' if name else f"their {kind}"


def asked_and_used(excess: Excess | None) -> str:
    """' Asked 30 MB, used 84.', or nothing."""
    if excess is None or excess.limit is None or excess.resource == "end":
        return ""
    unit = {"memory": "MB", "disk": "MB", "wall_time": "s"}.get(excess.resource, excess.resource)
    used = f", used {words.number(round(excess.used))}" if excess.used else ""
    return f" Asked {words.number(excess.limit)} {unit}{used}."


def cure(failures: Failures, evidence: Evidence) -> str:
    match failures.cause:
        case Cause.EXIT_CODE:
            return _cure_for_exit(failures.exit_code, applications.where_output_is(evidence))
        case Cause.INPUT_MISSING if "://" in (failures.name or ""):
            return CHECK_URL
        case Cause.INPUT_MISSING:
            return "Create the input, or correct its path: a relative one begins in the manager's folder."
        case Cause.OUTPUT_MISSING:
            return "Have the command write the output under that name, in its own folder, or do not declare it."
        case Cause.MEMORY | Cause.DISK:
            return ask_for_more(failures.cause, failures.excess, evidence)
        case Cause.TIME_LIMIT:
            return "Raise the tasks' wall time or end time, or make them shorter."
        case Cause.LIBRARY:
            return "Install the library on the manager before its functions are called."
        case Cause.MANAGER_DISK:
            return FREE_SPACE
    return applications.where_output_is(evidence)


def _cure_for_exit(code: int | None, where_output_is: str) -> str:
    if code in _EXIT_CODES:
        return f"{_EXIT_CODES[code][1]} {where_output_is}"
    if code in _OR_SIGNALS:
        return f"{where_output_is} The code may also stand for signal {code}, {_OR_SIGNALS[code]}."
    return where_output_is


def ask_for_more(resource: str, excess: Excess | None, evidence: Evidence) -> str:
    """A task is stopped on passing its limit, so it may need more than it was seen to use."""
    if excess is None or not excess.used:
        return f"Ask for more {resource}."
    amount = 10 * math.ceil(max(excess.used * _HEADROOM, 2 * (excess.limit or 0)) / 10)
    return f"Ask for more, and raise it again if they still run out: {applications.request(evidence, resource, amount)}"
