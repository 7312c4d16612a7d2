"""Finds the worker's command in a job's script, and keeps only whom it seeks and what it offers."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby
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
_AMOUNT = re.compile(r"\d{1,15}(\.\d+)?")


class WorkerCommand(NamedTuple):
    destination: Destination
    offers: Resources = Resources()


def find_worker(script: str, arguments: Sequence[str] = ()) -> WorkerCommand | None:
    """None if the script starts no worker. One that starts workers for several managers is tied to none."""
    found = [
        command for line in _worker_lines(script[:MAX_SCRIPT], arguments) for command in _commands(line, _MAX_NESTING)
    ]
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


def _commands(line: str, nesting: int) -> Iterator[WorkerCommand]:
    for is_command, words in groupby(_split(line), _is_argument):
        if is_command:
            yield from _started_by(list(words), nesting)


def _started_by(words: list[str], nesting: int) -> Iterator[WorkerCommand]:
    """The worker may stand behind a wrapper, such as srun, or inside quotes, as after sh -c."""
    if words[0] in _ONLY_PRINT:
        return
    for place, word in enumerate(words):
        engine = ENGINES.get(word.rpartition("/")[2])
        if engine and _looks_like_a_start(words[place + 1 :]):
            yield read_arguments(engine, words[place + 1 :])
            return
        if nesting and " " in word and _names_worker(word):
            yield from _commands(word, nesting - 1)


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(_REDIRECTED_STREAM.sub(" ", line), posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a quotation that goes on in the next line
        return line.split()


def _is_argument(word: str) -> bool:
    return bool(word.strip(";&|<>"))


def _looks_like_a_start(arguments: list[str]) -> bool:
    """Not `which vine_worker`, `cp vine_worker /tmp` or `vine_worker --version`."""
    if len(arguments) == 1:
        return arguments[0].startswith(("$", "-M", "--manager-name")) or ":" in arguments[0]
    return bool(arguments)


def read_arguments(engine: Engine | None, arguments: Sequence[str]) -> WorkerCommand:
    options, positional = _options(arguments)
    offers = Resources(*(_amount(options.get(f"--{resource}", "")) for resource in RESOURCES))
    if options.get("--gpus", "0") == "0":  # all else it takes from its node, but no GPU
        offers = offers._replace(gpus=0)
    if project := options.get("-M"):
        # A final $ is the regular expression's own; any other is a variable whose value is not known.
        known = "$" not in project.removesuffix("$") and "`" not in project
        return WorkerCommand(Destination(engine, project if known else None), offers)
    return WorkerCommand(Destination(engine, None, *_host_and_port(positional)), offers)


def _options(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    options, positional = {}, []
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            positional.append(word)
        elif word not in _WITHOUT_VALUE:
            name, _, value = word.partition("=") if word.startswith("--") else (word[:2], "", word[2:])
            options["-M" if name in _NAME_OPTIONS else name] = value or next(words, "")
    return options, positional


def _host_and_port(positional: list[str]) -> tuple[str | None, int | None]:
    given = re.fullmatch(r"\[?([\w.:-]{1,253}?)\]?[ :](\d{1,5})", " ".join(positional[:2]), re.ASCII)
    return (given[1], int(given[2])) if given else (None, None)


def _amount(text: str) -> float | None:
    """0 tells a worker to find out for itself."""
    return (float(text) or None) if _AMOUNT.fullmatch(text) else None
