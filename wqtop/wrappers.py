"""Whether a command can be given the variables of `wqtop --run` unnoticed.

A Python takes them out as it starts, but any other program keeps them: a script's `${PYTHONPATH:-lib}` would miss
`lib`, and a worker would pass them to its tasks. So what is not known to be harmless gets none, and is not noted.
"""

import os
from collections.abc import Iterator
from itertools import takewhile

from wqtop.inside.sitecustomize import is_python, would_load_us

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_BEFORE_A_COMMAND = {"exec", "env", "nohup", "time", "nice", "timeout", "stdbuf", "setsid", "taskset"}
_BEFORE_A_COMMAND |= {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_ENVIRONMENT_TOOLS = {"conda", "mamba", "micromamba", "uv", "poetry", "pixi"}
_START_NOTHING = {"cd", "set", "export", "unset", "umask", "ulimit", "shift", "wait", "exit", "module", "true", ":"}
_START_NOTHING |= {"for", "done", "fi", "}", "[", "[[", "test", "echo", "printf", "cat", "tee", "date", "sleep"}
_START_NOTHING |= {"pwd", "dirname", "hostname", "seq", "mkdir", "touch", "cp", "mv", "rm"}
_LONGEST_SCRIPT = 2**16


def only_python_would_see(command: list[str]) -> bool:
    try:
        is_safe = list(_safety_of(command, may_read_scripts=True))
    except (OSError, ValueError, RecursionError):  # a script that cannot be read, or not line by line
        return False
    return bool(is_safe) and all(is_safe)


def find(program: str) -> str | None:
    """The file that a shell would run. `shutil` is slow to import."""
    folders = [""] if "/" in program else os.get_exec_path()
    paths = (os.path.join(folder, program) for folder in folders)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def head(path: str) -> str:
    if not os.path.isfile(path):  # to read a pipe would empty it
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_LONGEST_SCRIPT))


def _safety_of(command: list[str], may_read_scripts: bool) -> Iterator[bool]:
    """True for each Python that the command starts, and False for each program that could notice the variables."""
    program, *rest = command
    name = os.path.basename(program)
    if "PYTHONPATH" in program or (name in ("env", "set", "export") and not rest):  # alone, they print the variables
        yield False
    elif is_python(program):
        yield would_load_us(command)
    elif name in _BEFORE_A_COMMAND or "=" in program or program[:1] in "-0123456789":  # or such a one's option
        yield from _safety_of(rest, may_read_scripts) if rest else ()
    elif name in _ENVIRONMENT_TOOLS and rest[:1] == ["run"]:
        yield any(would_load_us(rest[start:]) for start in range(len(rest)))
    elif name in _START_NOTHING or _activates(name, rest):
        return
    elif name in _SHELLS and may_read_scripts:
        operands = [word for word in rest if not word.startswith("-")] or [""]
        yield from _safety_of_script(operands[0] if "-c" in rest else head(operands[0]))
    else:
        text = head(find(program) or "")
        interpreter = text[2:].partition("\n")[0].split() if text.startswith("#!") else ["sh"]
        if not _SHELLS.intersection(map(os.path.basename, interpreter)):
            yield from _safety_of(interpreter, may_read_scripts=False)
        else:
            yield from _safety_of_script(text) if may_read_scripts else [False]


def _activates(name: str, rest: list[str]) -> bool:
    """Whether it only enters a virtual environment or one of conda's."""
    what = os.path.basename(rest[0]) if rest else ""
    return name in {".", "source", *_ENVIRONMENT_TOOLS} and what in ("activate", "conda.sh")


def _safety_of_script(text: str) -> Iterator[bool]:
    if "PYTHONPATH" in text or "\0" in text or len(text) >= _LONGEST_SCRIPT:
        yield False
        return
    import shlex

    for line in text.replace("\\\n", "").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";&|()`<>")
        words.whitespace_split, words.commenters = True, ""  # it would take the # of $# for a comment
        command: list[str] = []
        for word in [*takewhile(lambda word: not word.startswith("#"), words), ";"]:
            if word.strip(";&|()`") or not word:
                command.append(word)
            elif command:
                yield from _safety_of(command, may_read_scripts=False)
                command = []
