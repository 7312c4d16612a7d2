"""Which application a manager belongs to, and what its user would call it."""

from pathlib import PurePath

from wqtop.model import Value
from wqtop.model.log import Application
from wqtop.sources.processes.process import Process

_INTERPRETERS = ("python", "pypy", "ipython", "perl")
_OPTIONS_WITH_VALUE = ("-W", "-X")
_KERNELS = ("ipykernel", "ipykernel_launcher")


class Owner(Value, frozen=True):
    """The program that has created a manager."""

    script: str
    application: Application | None = None
    parsl_log: str | None = None
    is_foreman: bool = False

    @property
    def is_of_cctools(self) -> bool:
        """It is a program that listens only as a manager."""
        return self.is_foreman or self.application == "makeflow"


def owner_of(process: Process, descriptors: dict[int, str]) -> Owner:
    title = process.title()
    if title == "makeflow":
        journal = _file_ending(descriptors, ".makeflowlog")
        return Owner(PurePath(journal).stem if journal else title, "makeflow")
    if title == "work_queue_work":  # a plain worker listens on no port
        return Owner("foreman", is_foreman=True)
    arguments = process.arguments()
    if arguments[0].startswith("parsl: ") or "--multiprocessing-fork" in arguments:
        parent = process.parent()
        parsl_log = _file_ending(parent.descriptors(), "/parsl.log")
        is_parsl = parsl_log is not None or arguments[0].startswith("parsl: ")
        return Owner(script_name(parent.arguments()), "parsl" if is_parsl else None, parsl_log)
    return Owner(script_name(arguments))


def script_name(arguments: list[str]) -> str:
    """Nothing else of a command line is kept: it may hold a secret."""
    program = PurePath(arguments[0]).name
    if not program.startswith(_INTERPRETERS):
        return program
    rest = iter(arguments[1:])
    for argument in rest:
        if argument == "-m":
            module = next(rest, program)
            return "notebook" if module in _KERNELS else module
        if not argument.startswith("-"):
            return PurePath(argument).name
        if _is_followed_by_code(argument):
            break
        if argument in _OPTIONS_WITH_VALUE:
            next(rest, None)
    return program


def _is_followed_by_code(option: str) -> bool:
    """As in `python -c`, `python -uc`, `perl -e` and `python -`."""
    return option == "-" or (not option.startswith("--") and option.endswith(("c", "e")))


def _file_ending(descriptors: dict[int, str], ending: str) -> str | None:
    """The last opened, as a script that loads Parsl twice has both logs open."""
    return next((target for target in reversed(descriptors.values()) if target.endswith(ending)), None)
