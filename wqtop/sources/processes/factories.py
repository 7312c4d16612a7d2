"""What a running factory was told to do, from its arguments and its configuration file."""

import getopt
import os
import re
import time
from contextlib import suppress
from pathlib import Path, PurePath

from msgspec.structs import replace

from wqtop.model import RESOURCES, Engine, Resources
from wqtop.model.local import LocalFactory
from wqtop.sources import jx
from wqtop.sources.failure import SourceError
from wqtop.sources.jx import Fields
from wqtop.sources.logs.lines import LogFile
from wqtop.sources.processes.proc import Process

TITLES: dict[str, Engine] = {"vine_factory": "vine", "work_queue_fact": "wq"}

_SHORT_OPTIONS = "B:C:F:N:M:T:t:w:W:E:P:S:cd:o:O:"
_LONG_NAMES = {
    "-B": "--batch-options",
    "-C": "--config-file",
    "-E": "--extra-options",
    "-F": "--foremen-name",
    "-M": "--manager-name",
    "-N": "--manager-name",
    "-O": "--debug-file-size",
    "-P": "--password",
    "-S": "--scratch-dir",
    "-T": "--batch-type",
    "-W": "--max-workers",
    "-c": "--capacity",
    "-d": "--debug",
    "-o": "--debug-file",
    "-t": "--timeout",
    "-w": "--min-workers",
}
_SWITCHES = (
    "--autosize",
    "--capacity",
    "--condor-spool",
    "--debug-workers",
    "--disable-afs-check",
    "--parent-death",
    "--run-factory-as-manager",
    "--single-shot",
    "--ssl",
)
_KNOWN = {*_LONG_NAMES.values(), *_SWITCHES, "--master-name", *(f"--{resource}" for resource in RESOURCES)}


def from_arguments(process: Process, engine: Engine) -> LocalFactory:
    program, *arguments = process.arguments()
    options, places = _split(arguments)
    given = dict(options)
    scratch = process.folder()  # it moves there as it starts
    folder = _starting_folder(process, scratch, given.get("--scratch-dir") or f"{engine}-factory-{os.getuid()}")
    config_file = given.get("--config-file")
    host, port = places if len(places) == 2 else (None, None)
    return LocalFactory(
        pid=process.pid,
        engine=engine,
        program=program,
        options=options,
        folder=folder,
        scratch=scratch,
        config_file=config_file and str(PurePath(folder or "", config_file)),
        batch_type=given.get("--batch-type"),
        project=given.get("--manager-name") or given.get("--master-name"),
        host=host,
        port=_whole_number(port),
        size=Resources(*(_whole_number(given.get(f"--{resource}")) for resource in RESOURCES)),
        max_workers=_whole_number(given.get("--max-workers")),
        started=round(time.time() - process.age()),
        outputs=process.outputs(),
    )


def with_configuration(factory: LocalFactory, path: str) -> LocalFactory:
    """The factory with its configuration file's settings. A file that is JX but not JSON leaves the size unknown."""
    record = None
    if PurePath(path).is_absolute():
        with suppress(SourceError, ValueError, RecursionError), LogFile(Path(path), allow_other_owners=True) as file:
            record = jx.decode((file.block() or b"") + file.unfinished)
    if not isinstance(record, dict):
        return replace(factory, size=Resources(), max_workers=None)
    fields = Fields(record)
    return replace(
        factory,
        configured=tuple(record),
        project=fields.text("manager-name", "master-name") or factory.project,
        size=fields.resources().otherwise(factory.size),
        max_workers=fields.count("max-workers") if "max-workers" in record else factory.max_workers,
    )


def _split(arguments: list[str]) -> tuple[tuple[tuple[str, str | None], ...], list[str]]:
    """The options and the other arguments."""
    used = {argument.partition("=")[0] for argument in arguments if argument.startswith("--")}
    unknown = {name for name in used if not any(known.startswith(name) for known in _KNOWN)}
    # An option that we do not know is taken to have a value, as nearly all do.
    long_options = [name[2:] if name in _SWITCHES else f"{name[2:]}=" for name in _KNOWN | unknown]
    try:
        options, places = getopt.gnu_getopt(arguments, _SHORT_OPTIONS, long_options)
    except getopt.GetoptError:
        return (), []
    named = ((_LONG_NAMES.get(name, name), value) for name, value in options)
    return tuple((name, None if name in _SWITCHES else value) for name, value in named), places


def _starting_folder(process: Process, scratch: str, scratch_option: str) -> str | None:
    """Where it was started. The way back from a relative scratch folder is surer than $PWD, which only shells keep."""
    steps = PurePath(scratch_option).parts
    if not steps:
        return scratch
    if PurePath(scratch).parts[-len(steps) :] == steps and not PurePath(scratch_option).is_absolute():
        return str(PurePath(scratch).parents[len(steps) - 1])
    return process.starting_folder()


def _whole_number(text: str | None) -> int | None:
    """The number as atoi() reads it: "8GB" is 8."""
    digits = re.match(r"\s*([0-9]{1,18})", text or "")
    return int(digits[1]) if digits else None
