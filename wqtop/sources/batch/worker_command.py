"""Finds the worker's command in a job's script, and keeps only whom it seeks and what it offers."""

import os
import re
import shlex
import stat
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from wqtop.model import RESOURCES, Engine, Resources
from wqtop.model.batch import Destination

MAX_SCRIPT = 2**18
_MAX_LINE = 4096
_MAX_LINES = 200
_MAX_NESTING = 2

ENGINES: dict[str, Engine] = {"vine_worker": "vine", "work_queue_worker": "wq"}
_ONLY_PRINT = {"echo", "printf"}
_NAME_OPTIONS = {"-M", "-N", "--manager-name", "--master-name"}
_WITHOUT_VALUE = {
    *("-a", "-c", "-h", "-v", "--advertise", "--disable-symlinks", "--disk-allocation", "--foreman", "--help"),
    *("--keep-workspace", "--measure-capacity", "--parent-death", "--single-shot", "--ssl", "--version"),
}
_ASSIGNMENT = re.compile(r"""(?:export\s+)?(\w+)=(?:(["']?)([^\s"'`;(]{0,256})\2\s*(?:#.*)?|"?(?:\$\(|`).*)""")
_CONTINUATION = re.compile(r"\\\r?\n")
_VARIABLE = re.compile(r'"\$@"|\$\{(\w+)\}|\$(\d|[@*]|\w+)')
_REDIRECTED_STREAM = re.compile(r"\s\d(?=[<>])")
_HOST_AND_PORT = re.compile(r"\[?([\w.:-]{1,253}?)\]?[ :](\d{1,5})", re.ASCII)
_AMOUNT = re.compile(r"\d{1,15}(\.\d+)?")


class WorkerCommand(NamedTuple):
    destination: Destination
    offers: Resources = Resources()


class Script(NamedTuple):
    text: str
    changed: float


def read_script(path: Path) -> Script | None:
    """The file, if it is a short one of the user's own."""
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode) or facts.st_uid != os.getuid() or facts.st_size > MAX_SCRIPT:
            return None
        return Script(path.read_text(errors="replace"), facts.st_ctime)
    except (OSError, ValueError):
        return None


def find_worker(script: str, arguments: Sequence[str] = ()) -> WorkerCommand | None:
    """The worker that a script starts, if any. It has no destination if there are workers for several managers."""
    lines = _worker_lines(script[:MAX_SCRIPT], arguments)
    found = [command for line in lines for command in _workers_in(line, _MAX_NESTING)]
    directed = [command for command in found if command.destination.project or command.destination.port]
    if len({command.destination for command in directed}) > 1:
        return WorkerCommand(Destination())
    return next(iter(directed or found), None)


def _worker_lines(script: str, arguments: Sequence[str]) -> Iterator[str]:
    """The lines that name a worker, with the script's arguments and its plainly assigned variables filled in."""
    everything = shlex.join(arguments)[:_MAX_LINE]
    variables = {str(place): word[:_MAX_LINE] for place, word in enumerate(arguments[:9], 1)}
    variables |= {"@": everything, "*": everything}
    lines_left = _MAX_LINES
    for line in _CONTINUATION.sub(" ", script).splitlines():
        line = line.strip()[:_MAX_LINE]
        if assignment := _ASSIGNMENT.fullmatch(line):
            variables[assignment[1]] = assignment[3] or f"${assignment[1]}"
        elif lines_left and not line.startswith("#"):
            line = _VARIABLE.sub(lambda use: variables.get(use[1] or use[2] or "@", use[0]), line, count=20)
            if _names_worker(line):
                lines_left -= 1
                yield line[:_MAX_LINE]


def _names_worker(text: str) -> bool:
    return any(program in text for program in ENGINES)


def _workers_in(line: str, nesting: int) -> Iterator[WorkerCommand]:
    """The workers that a line starts, also behind a wrapper such as srun, or inside quotes as after sh -c."""
    lexer = shlex.shlex(_REDIRECTED_STREAM.sub(" ", line), posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # a quotation that goes on in the next line
        tokens = line.split()
    for is_operator, group in groupby(tokens, lambda token: not token.strip(";&|<>")):
        words = list(group)
        if is_operator or words[0] in _ONLY_PRINT:
            continue
        for place, word in enumerate(words):
            engine = ENGINES.get(word.rpartition("/")[2])
            if engine and _looks_like_a_start(words[place + 1 :]):
                yield read_arguments(engine, words[place + 1 :])
                break
            if nesting and " " in word and _names_worker(word):
                yield from _workers_in(word, nesting - 1)


def _looks_like_a_start(arguments: list[str]) -> bool:
    """False for `which vine_worker`, `cp vine_worker /tmp` or `vine_worker --version`."""
    if len(arguments) == 1:
        return arguments[0].startswith(("$", "-M", "--manager-name")) or ":" in arguments[0]
    return bool(arguments)


def read_arguments(engine: Engine | None, arguments: Sequence[str]) -> WorkerCommand:
    """Whom a worker with these arguments seeks, and what it offers."""
    options, positional = {}, []
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            positional.append(word)
        elif word not in _WITHOUT_VALUE:
            name, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
            options["-M" if name in _NAME_OPTIONS else name] = value or next(words, "")

    offers = Resources(*(_amount(options.get(f"--{resource}", "")) for resource in RESOURCES))
    if options.get("--gpus", "0") == "0":  # all else it takes from its node, but no GPU
        offers = offers._replace(gpus=0)
    if project := options.get("-M"):
        # A final $ is the regular expression's own; any other is a variable whose value is not known.
        known = "$" not in project.removesuffix("$") and "`" not in project
        return WorkerCommand(Destination(engine, project if known else None), offers)
    if place := _HOST_AND_PORT.fullmatch(" ".join(positional[:2])):
        return WorkerCommand(Destination(engine, None, place[1], int(place[2])), offers)
    return WorkerCommand(Destination(engine), offers)


def _amount(text: str) -> float | None:
    """The number, or None for 0, which tells a worker to find out for itself."""
    return (float(text) or None) if _AMOUNT.fullmatch(text) else None
