"""Every cause that wqtop can name, each as one row: its public word, a label, a sentence and a cure."""

from enum import StrEnum
from typing import NamedTuple, Self


class Cause(StrEnum):
    """Why something is happening. A row that lacks a part fails on import.

    `advice/cures.py` fills in the fields of a sentence or cure:
    - {input}, {output}, {library}: such a thing, with its name where the run gives one
    - {exit}: the exit code and its meaning
    - {request}: how this application asks for enough of the resource that ran out
    - {longer_keepalive}: the call that tunes the manager so, where the application can make it
    """

    label: str
    """For a narrow column."""
    sentence: str
    """What happened. For a failure it follows "5 tasks"; any other cause's rule builds a sentence around it."""
    cure: str

    def __new__(cls, word: str, label: str, sentence: str, cure: str) -> Self:
        cause = str.__new__(cls, word)
        cause._value_, cause.label, cause.sentence, cause.cure = word, label, sentence, cure
        return cause

    def label_with(self, exit_code: int | None) -> str:
        return f"{self.label} {exit_code}" if self is Cause.EXIT_CODE and exit_code is not None else self.label

    # Why tasks fail, or are sent again
    EXIT_CODE = ("exit-code", "exit", "exited with {exit}", "Mend what makes the command fail.")
    EXCEPTION = ("exception", "exception", "raised an exception", "Mend what raises it.")
    INPUT_MISSING = (
        "input-missing",
        "input missing",
        "lacked {input}",
        "Create the input, or correct its path: a relative one begins in the manager's folder.",
    )
    INPUT_FETCH = (
        "input-fetch",
        "input not fetched",
        "could not fetch {input}",
        "Correct the URL, or check that the workers' hosts can reach it.",
    )
    OUTPUT_MISSING = (
        "output-missing",
        "output missing",
        "did not write {output}",
        "Have the command write the output under that name, in its own folder, or do not declare it.",
    )
    MEMORY = ("memory", "out of memory", "ran out of memory", "Ask for more{request}")
    DISK = ("disk", "out of disk", "ran out of disk", "Ask for more{request}")
    TIME_LIMIT = (
        "time-limit",
        "out of time",
        "ran out of time",
        "Raise the tasks' wall time or end time, or make them shorter.",
    )
    LIBRARY = (
        "library",
        "library failed",
        "could not run in {library}",
        "Install it or, if it is installed, mend what makes it fail.",
    )
    MANAGER_DISK = (
        "manager-disk",
        "manager's disk full",
        "could not store their outputs, because the manager's disk is full",
        "Free space, or raise the quota, where the outputs are written.",
    )
    WORKER_DISK = (
        "worker-disk",
        "worker's disk full",
        "lost their workers, which outgrew their --disk",
        "Start workers with a larger --disk, or have the tasks ask for the disk that they use.",
    )
    WORKER_WALL_TIME = (
        "worker-wall-time",
        "worker's wall time",
        "lost their workers, which reached their wall time",
        "Give the workers more time than a task takes, with --wall-time and in the batch system.",
    )
    KEEPALIVE = (
        "keepalive",
        "keepalive check",
        "lost their workers, which the manager dropped for not answering its keepalive check",
        "If the workers or their links only pause, give them longer to answer{longer_keepalive}",
    )
    SLOW_WORKER_GUARD = (
        "slow-worker-guard",
        "slow-worker guard",
        "were stopped by the guard against slow workers, for taking longer than their category's others",
        "Raise its multiplier, turn it off, or give the long tasks a category of their own.",
    )

    # Why no worker is connected
    TLS = ("tls", "no TLS", "lack TLS", "The manager uses TLS, so its workers need --ssl.")
    PASSWORD = ("password", "no password", "lack the password", "Give the workers the manager's password file with -P.")
    PROTOCOL = ("protocol", "protocol", "are of another version", "Use workers of the manager's version of CCTools.")
    QUEUED = ("queued", "queued", "wait", "Wait")
    HELD = ("held", "held", "are held", "Release them")

    # Why tasks with room are not sent
    START_TIME = ("start-time", "start time", "have a start time", "Wait, or submit them with an earlier start time.")
    QUEUE_ORDER = (
        "queue-order",
        "behind big tasks",
        "that fit no worker: Work Queue looks only at the head of its queue",
        "Cure those, or have the manager look further",
    )
    FEATURE = ("feature", "feature", "need a feature", "To offer it, on a machine that has it,")
    TIME_LEFT = ("time-left", "time left", "need more time", "Lower that least time, or")
    CONCURRENCY_LIMIT = (
        "concurrency-limit",
        "concurrency limit",
        "because their category has a concurrency limit",
        "More workers will not help. To go faster, raise the category's max_concurrent in the application.",
    )
    INPUT_NOT_PRODUCED = (
        "input-not-produced",
        "input not made",
        "for a file that",
        "Mend what failed and run it again. To go on without it, have the application cancel the tasks that wait.",
    )
    WAIT_FOR_WORKERS = (
        "wait-for-workers",
        "awaits workers",
        "because the manager's wait-for-workers",
        "Lower it, or add",
    )

    # How a manager ended
    EXITED = (
        "exited",
        "exited",
        "its log shows that it closed down in order",
        "Read the application's output for the reason, and start it again.",
    )
    DIED = (
        "died",
        "died",
        "it was killed, crashed or quit without closing its log",
        "Read the application's output for a crash or a kill. To outlast a logout, run it under tmux or nohup.",
    )


class Wording(NamedTuple):
    sentence: str
    cure: str


WORKERS_HAVE_IT = {
    Cause.TLS: Wording("use TLS", "The manager does not use TLS, so its workers must not have --ssl."),
    Cause.PASSWORD: Wording("have a password", "The manager has no password, so its workers must not have -P."),
}
"""The two mismatches the other way round."""

CRASHING_LIBRARY = Wording("lost {library}, which keeps failing", "Mend what makes it fail.")
"""Takes the place of `library`, where the library is known to be installed."""

EXIT_CODES = {
    126: Wording("not executable", "Make the program executable, and check that it is built for the workers."),
    127: Wording("command not found", "Correct its name, send it as an input, or install it on the workers."),
    137: Wording("killed by signal 9", "The usual sender is the kernel or the batch system, when memory runs out."),
    139: Wording("segmentation fault", "Run one of the tasks by hand on a worker's host."),
}

SIGNALS = {
    4: "an illegal instruction: the program may be built for a newer processor",
    6: "an abort",
    9: "a kill, most often for lack of memory",
    11: "a segmentation fault",
}
"""A worker reports the signal that ended a task as if it were its exit code."""
