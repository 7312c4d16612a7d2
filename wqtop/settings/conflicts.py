"""Flags that cannot be used together."""

from argparse import Namespace
from collections.abc import Iterator

from wqtop.settings.values import UsageError

_Pair = tuple[str, str]
_LIST_FLAGS = {"workers": "-W/--workers", "tasks": "-T/--tasks"}


def check(given: Namespace) -> None:
    for first, second in (*_with_saved(given), *_of_outputs(given), *_without_catalog(given), *_without_local(given)):
        raise UsageError(f"{first} cannot be used with {second}")
    if given.where is not None and not (given.where.strip() and given.where.isascii()):
        raise UsageError("--where: the expression must be ASCII, and not empty")


def saved_sources(given: Namespace) -> list[str]:
    """What takes the place of a live pool, as the user typed it."""
    files = f"the path {given.paths[0]!r}" if given.paths else "--file"
    flags = {files: given.file, "--replay": given.replay is not None, "--demo": given.demo}
    return [flag for flag, is_given in flags.items() if is_given]


def _with_saved(given: Namespace) -> Iterator[_Pair]:
    saved = saved_sources(given)
    if not saved:
        return
    live = {"a named manager": given.managers, "--record": given.record, "--where": given.where}
    for other in (*saved[1:], *(name for name, is_given in live.items() if is_given)):
        yield saved[0], other
    if flag := _LIST_FLAGS.get(given.output):
        yield saved[0], f"{flag}: only a live manager gives that table. The screen has a {given.output.title()} tab"


def _of_outputs(given: Namespace) -> Iterator[_Pair]:
    if given.json and given.csv:
        yield "--json", "--csv"
    if given.json and given.output == "check":
        yield "--json", "--check"
    if given.output in ("explain", "check", "follow"):
        if given.csv:
            yield "--csv", f"--{given.output}"
        if given.verbose:
            yield "-l", f"--{given.output}"
    if given.once and given.output == "follow":
        yield "--once", "--follow"


def _without_local(given: Namespace) -> Iterator[_Pair]:
    if not given.local and given.batch not in (None, "none"):
        yield "--no-local", "--batch"


def _without_catalog(given: Namespace) -> Iterator[_Pair]:
    if not given.managers or given.catalog is not None:
        return
    if given.live == "none":
        yield "--live none", "a named manager and no -C: nothing would be asked"
    if given.where:
        yield "--where", "a named manager and no -C: only a catalog evaluates it"
