"""The command line: its flags, and which of them cannot be used together. Only the standard library is imported."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NoReturn, get_args

from wqtop import VERSION_LINE

Theme = Literal["auto", "dark", "light", "terminal"]
Sort = Literal["state", "project", "owner", "waiting", "running", "done", "workers"]

TABLES_OF_ONE_MANAGER = ("workers", "tasks", "categories")
TABLES = ("managers", "resources", "capacity", *TABLES_OF_ONE_MANAGER)

_BATCH_SYSTEMS = ("auto", "slurm", "condor", "uge", "none")
_LIST_FLAGS = {"workers": "-W/--workers", "tasks": "-T/--tasks"}
_EXAMPLES = """examples:
  wqtop --demo                  try it, without a network
  wqtop login.example.edu 9123  one manager, asked directly
  wqtop .                       what became of the runs in this folder
  wqtop --run python fit.py     run a command, noting what only it knows
  wqtop -M genome --explain     why its tasks wait
Settings: ~/.config/wqtop/config.toml. The manual: press ? on the screen."""


class UsageError(Exception):
    """A wrong call. The message is for the user."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see wqtop --help)")


class _Layout(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28, width=80)

    def _format_action_invocation(self, action: argparse.Action) -> str:
        """Names a flag's value once, as Python 3.13 does, so that each flag takes one line."""
        value = "" if action.nargs == 0 else f" {action.metavar}"
        return ", ".join(action.option_strings) + value


def _seconds(text: str) -> float:
    """A number of seconds. No unit but "s" is taken, since to the status tools 5m means 5 s."""
    try:
        return float(text.removesuffix("s"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, such as 5 or 5s") from None


def parser() -> argparse.ArgumentParser:
    root = _Parser(
        prog="wqtop",
        usage="wqtop [HOST:PORT | HOST PORT | PORT | ./PATH]... [flags]\n"
        "top for Work Queue and TaskVine: which tasks are stuck, why, and what to type.",
        epilog=_EXAMPLES,
        formatter_class=_Layout,
        add_help=False,
    )
    root.add_argument("managers", nargs="*", help=argparse.SUPPRESS)

    add = root.add_argument_group("what to watch (a named manager turns the catalog off, unless -C)").add_argument
    add("-C", "--catalog", metavar="LIST", help="default: $CATALOG_HOST, then CCTools' own")
    add("-M", "--project-name", metavar="REGEX", help="only projects whose whole name matches")
    add("--where", metavar="EXPR", help="only records that pass this JX expression")
    add("--mine", action="store_true", help="only your own and named managers")
    add(
        "--live",
        type=str.lower,
        choices=("auto", "all", "none"),
        default="auto",
        metavar="auto|all|none",
        help="whom to ask directly; auto: yours and the selected",
    )
    add("--no-local", dest="local", action="store_false", help="read no processes, logs or batch queue here")
    add("--batch", type=str.lower, choices=_BATCH_SYSTEMS, metavar="SYSTEM", help="slurm, condor, uge or none (auto)")
    add("--batch-options", metavar="TEXT", help="the site's own, as in --batch-options='-p gpu'")
    add("--look", action="store_true", help="see into running tasks' Slurm jobs (starts a step)")
    add("--all-tasks", action="store_true", help="fetch long task lists too (2 s stall per 100,000)")
    add("-n", "--interval", type=_seconds, metavar="SECONDS", help="between readings (2)")
    add("-t", "--timeout", type=_seconds, default=30, metavar="SECONDS", help="for one whole reply (30)")
    add("--grace", type=_seconds, metavar="SECONDS", help="a younger problem is pending, not stuck (120)")
    add("--ssl", action="store_true", help="speak TLS at once to named managers")
    add("--tls-sni", metavar="NAME", help="TLS server name; implies --ssl")
    add("--file", action="append", default=[], metavar="PATH", help="a run's logs or folder, or saved records")
    add("--record", type=Path, metavar="FILE", help="save the readings to a new file")
    add("--replay", type=Path, metavar="PATH", help="play a recording or a log")
    add("--demo", action="store_true", help="play the bundled recording")

    group = root.add_argument_group("what to show (the screen, unless a flag asks for something else)")
    add = group.add_argument
    add("--once", action="store_true", help="print one report (implied in a pipe)")
    add("--json", action="store_true", help="as JSON")
    add = group.add_mutually_exclusive_group().add_argument
    for flags, output, text in (
        (["--explain"], "explain", "waiting tasks against workers, size by size"),
        (["--check"], "check", "one line; exit 0 ok, 1 warning, 2 stuck, 3 unknown"),
        (["--wait"], "wait", "for the end; exit 0 ok, 1 failed, 2 stuck, 3 unknown"),
        (["--failed"], "failed", "table of failed tasks, with their errors and inputs"),
        (["--follow"], "follow", "print each event as it happens"),
        (["-Q", "--statistics"], "managers", "table of managers"),
        (["-W", "--workers"], "workers", "table of workers"),
        (["-T", "--tasks"], "tasks", "table of tasks, of a manager or a log"),
        (["-A", "--able-workers"], "categories", "table of categories"),
        (["-R", "--resources"], "resources", "table of resources"),
        (["--capacity"], "capacity", "table of estimated capacities"),
    ):
        add(*flags, dest="output", action="store_const", const=output, help=text)
    add = group.add_mutually_exclusive_group().add_argument
    add("--csv", action="store_true", help="the table as CSV")
    add("-l", "--verbose", action="store_true", help="the table's raw records as JSON")

    add = group.add_argument
    add("--theme", type=str.lower, choices=get_args(Theme), metavar="NAME", help=", ".join(get_args(Theme)))
    add("--sort", type=str.lower, choices=get_args(Sort), metavar="KEY", help=f"{', '.join(get_args(Sort)[:5])}, ...")
    add("--ascii", action="store_true", help="send nothing but ASCII")
    add("--no-mouse", dest="mouse", action="store_false", help="leave selection to the terminal")
    add("--bell", action="store_true", help="ring when a run of yours has a problem or ends")
    add("-o", "--debug-file", metavar="FILE", help="log each request with its duration")
    add("-d", "--debug", metavar="SUBSYSTEM", help=argparse.SUPPRESS)
    add("-v", "--version", action="version", version=VERSION_LINE, help="print the version")
    add("-h", "--help", action="help", help=argparse.SUPPRESS)
    return root


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """The flags as given. The words that are paths move from `managers` to `paths`, and are added to `file`."""
    given = parser().parse_intermixed_args(arguments)
    given.paths = [word for word in given.managers if word in (".", "..") or ("/" in word and "://" not in word)]
    given.managers = [word for word in given.managers if word not in given.paths]
    given.file = [*given.file, *given.paths]
    for first, second in _conflicts(given):
        raise UsageError(f"{first} cannot be used with {second}")
    if given.where is not None and not (given.where.strip() and given.where.isascii()):
        raise UsageError("--where: the expression must be ASCII, and not empty")
    return given


def saved_sources(given: argparse.Namespace) -> list[str]:
    """What takes the place of a live pool, as the user typed it."""
    files = f"the path {given.paths[0]!r}" if given.paths else "--file"
    flags = {files: given.file, "--replay": given.replay, "--demo": given.demo}
    return [flag for flag, is_given in flags.items() if is_given]


def _conflicts(given: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """The pairs of given flags that cannot be used together."""
    if saved := saved_sources(given):
        live = {"a named manager": given.managers, "--record": given.record, "--where": given.where}
        live["--look"] = given.look
        for other in (*saved[1:], *(name for name, is_given in live.items() if is_given)):
            yield saved[0], other
        if given.output in ("wait", "failed") and not given.file:
            yield saved[0], f"--{given.output}"
        if (flag := _LIST_FLAGS.get(given.output)) and not (given.output == "tasks" and given.file):
            tab = given.output.title()
            yield saved[0], f"{flag}: only a live manager gives that table. The screen has a {tab} tab"

    if given.json and given.csv:
        yield "--json", "--csv"
    if given.json and given.output in ("check", "wait"):
        yield "--json", f"--{given.output}"
    if given.record and given.output in ("wait", "failed"):
        yield "--record", f"--{given.output}"
    if given.output in ("explain", "check", "wait", "follow"):
        if given.csv:
            yield "--csv", f"--{given.output}"
        if given.verbose:
            yield "-l", f"--{given.output}"
    if given.once and given.output in ("follow", "wait"):
        yield "--once", f"--{given.output}"

    if given.managers and given.catalog is None:
        if given.live == "none":
            yield "--live none", "a named manager and no -C: nothing would be asked"
        if given.where:
            yield "--where", "a named manager and no -C: only a catalog evaluates it"
    if not given.local and given.batch not in (None, "none"):
        yield "--no-local", "--batch"
    if given.look and (not given.local or given.batch == "none"):
        yield "--look", "--batch none" if given.local else "--no-local"
