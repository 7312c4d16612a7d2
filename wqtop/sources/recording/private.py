"""What a recording leaves out. It is made to be shared, and any argument of a command line may be a secret."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop.model import ListsReading, Reading
from wqtop.model.batch import BatchReading, Job
from wqtop.model.local import ProcessesReading

_LEFT_OUT = "..."
_PROGRAM = re.compile(r"[\w./+-]+(?=\s|$)")
_SETS_ENVIRONMENT = re.compile(r"--export=|env(ironment)?\s*=", re.IGNORECASE)
_BEFORE_ENVIRONMENT = ("--export", "-v")


def without_arguments(reading: Reading) -> Reading:
    match reading:
        case ProcessesReading():
            return replace(reading, factories=tuple(replace(one, pid=None, options=()) for one in reading.factories))
        case ListsReading(lists=lists) if lists.groups:
            groups = tuple(replace(group, command=_program_of(group.command)) for group in lists.groups)
            return replace(reading, lists=replace(lists, groups=groups))
        case BatchReading(cluster=cluster) if cluster:
            cluster = replace(cluster, options=tuple(_without_environment(cluster.options)))
            return replace(reading, cluster=cluster, jobs=tuple(map(_without_quoted_command, reading.jobs)))
    return reading


def _program_of(command: str) -> str:
    """A command that begins with anything but a plain path, such as TOKEN=x, is left out whole."""
    if not command or _PROGRAM.fullmatch(command):
        return command
    program = _PROGRAM.match(command)
    return f"{program[0]} {_LEFT_OUT}" if program else _LEFT_OUT


def _without_quoted_command(job: Job) -> Job:
    """HTCondor's reason for a hold can quote the command that it could not run."""
    reason, marker, _ = (job.reason or "").partition(" with arguments ")
    return replace(job, reason=reason + marker + _LEFT_OUT) if marker else job


def _without_environment(options: tuple[str, ...]) -> Iterator[str]:
    """The site's other options stay, as verdicts depend on the partition."""
    for before, word in zip(("", *options), options, strict=False):
        if setting := _SETS_ENVIRONMENT.match(word):
            yield setting[0] + _LEFT_OUT
        else:
            yield _LEFT_OUT if before in _BEFORE_ENVIRONMENT else word
