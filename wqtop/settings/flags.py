"""The command line."""

import argparse
from typing import NoReturn, get_args

from wqtop import __version__
from wqtop.model.batch import BatchChoice
from wqtop.settings.file import Sort, Theme
from wqtop.settings.values import UsageError

_EXAMPLES = """examples:
  wqtop --demo                  try it, without a network
  wqtop login.example.edu 9123  one manager, asked directly
  wqtop .                       what became of the runs in this folder
  wqtop -M genome --explain     why its tasks wait
  wqtop 9123 -W --csv           its workers, for a spreadsheet
Settings: ~/.config/wqtop/config.toml. The manual: press ? on the screen."""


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
    """The status tools ignore any unit, so that their 5m is 5 s. Only the unit that they get right is taken."""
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
    add(
        "--batch",
        type=str.lower,
        choices=get_args(BatchChoice),
        metavar="SYSTEM",
        help="slurm, condor, uge or none (auto)",
    )
    add("--batch-options", metavar="TEXT", help="the site's own, as in --batch-options='-p gpu'")
    add("--all-tasks", action="store_true", help="fetch long task lists too (2 s stall per 100,000)")
    add("-n", "--interval", type=_seconds, metavar="SECONDS", help="between readings (2)")
    add("-t", "--timeout", type=_seconds, default=30, metavar="SECONDS", help="for one whole reply (30)")
    add("--grace", type=_seconds, metavar="SECONDS", help="a younger problem is pending, not stuck (120)")
    add("--ssl", action="store_true", help="speak TLS at once to named managers")
    add("--tls-sni", metavar="NAME", help="TLS server name; implies --ssl")
    add("--file", action="append", default=[], metavar="PATH", help="a run's logs or folder, or saved records")
    add("--record", metavar="FILE", help="save the readings to a new file")
    add("--replay", metavar="PATH", help="play a recording or a log")
    add("--demo", action="store_true", help="play the bundled recording")

    group = root.add_argument_group("what to show (the screen, unless a flag asks for something else)")
    add = group.add_argument
    add("--once", action="store_true", help="print one report (implied in a pipe)")
    add("--json", action="store_true", help="as JSON")
    add = group.add_mutually_exclusive_group().add_argument
    for flags, output, text in (
        (["--explain"], "explain", "waiting tasks against workers, size by size"),
        (["--check"], "check", "one line; exit 0 ok, 1 warning, 2 stuck, 3 unknown"),
        (["--follow"], "follow", "print each event as it happens"),
        (["-Q", "--statistics"], "managers", "table of managers"),
        (["-W", "--workers"], "workers", "table of workers"),
        (["-T", "--tasks"], "tasks", "table of tasks"),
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
    add("--ascii", action="store_true", default=None, help="send nothing but ASCII")
    add("--no-mouse", dest="mouse", action="store_false", default=None, help="leave selection to the terminal")
    add("--bell", action="store_true", default=None, help="ring when a manager of yours is stuck or finishes")
    add("-o", "--debug-file", metavar="FILE", help="log each request with its duration")
    add("-d", "--debug", metavar="SUBSYSTEM", help=argparse.SUPPRESS)
    add("-v", "--version", action="version", version=f"wqtop {__version__}", help="print the version")
    add("-h", "--help", action="help", help=argparse.SUPPRESS)
    return root
