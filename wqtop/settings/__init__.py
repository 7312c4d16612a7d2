"""The user's settings: flags, then the environment, then the settings file, as one frozen value.

Importing this package is cheap, so that --version and --help answer at once.
"""

import os
import pwd
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from wqtop.settings import flags
from wqtop.settings.flags import TABLES, TABLES_OF_ONE_MANAGER, Sort, Theme, UsageError

if TYPE_CHECKING:
    from wqtop.model.options import Options

__all__ = ["DEMO", "NARROW_OUTPUTS", "TABLES", "TABLES_OF_ONE_MANAGER", "Settings", "UsageError", "read"]

NARROW_OUTPUTS = ("check", "wait", "failed", *TABLES_OF_ONE_MANAGER)
"""The outputs that cover only the user's own managers, unless others are asked for."""
DEMO = Path(__file__).parent.parent / "demo.wqtop"


class Settings(NamedTuple):
    options: "Options"
    output: str
    """'screen', 'report', 'explain', 'check', 'wait', 'failed', 'follow', or one of TABLES."""
    form: Literal["text", "json", "csv"]
    files: tuple[str, ...]
    record: Path | None
    replay: Path | None
    mine: bool
    theme: Theme
    sort: Sort
    ascii: bool
    mouse: bool
    bell: bool
    debug_file: str | None

    @property
    def saved(self) -> bool:
        """Whether files or a recording take the place of a live pool."""
        return bool(self.files or self.replay)

    @property
    def offers_runs(self) -> bool:
        """Whether to offer the current folder's runs if no manager is found: only when the user chose nothing."""
        return self.options.discover and not self.options.named and not self.options.projects

    @property
    def only_own(self) -> bool:
        """Whether to report only the user's own and named managers."""
        asked_for = self.options.projects or self.options.where or self.saved
        return self.mine or (self.output in NARROW_OUTPUTS and not asked_for)


def read(arguments: Sequence[str], environment: Mapping[str, str], *, terminal: bool) -> Settings:
    """The settings of this call. `terminal` says whether there is one to put a screen on."""
    given = flags.parse(arguments)
    from wqtop.settings.options import load_preferences, read_options  # imports the model, which --version can spare

    preferred, config = load_preferences(environment)
    output = _output(given, terminal)
    options = read_options(given, environment, preferred, config, output, _user())
    debug_file = given.debug_file
    if given.debug is not None and debug_file is None:
        if output == "screen":
            raise UsageError("--debug would write over the screen: add --debug-file FILE, or --once")
        debug_file = ":stderr"
    as_json = given.json or given.verbose
    return Settings(
        options=options,
        output=output,
        form="csv" if given.csv else "json" if as_json else "text",
        files=tuple(dict.fromkeys(given.file)),
        record=given.record,
        replay=DEMO if given.demo else given.replay,
        mine=given.mine,
        theme=given.theme or preferred.theme,
        sort=given.sort or preferred.sort,
        ascii=given.ascii or preferred.ascii or not _is_utf8(environment),
        mouse=given.mouse and preferred.mouse,
        bell=given.bell or preferred.bell,
        debug_file=debug_file,
    )


def _output(given: Namespace, terminal: bool) -> str:
    if given.output:
        return str(given.output)
    if given.csv or given.verbose:
        return "managers"
    if given.once or given.json or not terminal or "-" in given.file:
        return "report"
    return "screen"


def _user() -> str:
    """The login name of our user id, as a manager names its owner. $USER can be left over from before `su`."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        return ""


def _is_utf8(environment: Mapping[str, str]) -> bool:
    """Whether the locale is UTF-8. The LC_CTYPE that Python sets for itself in the C locale does not count."""
    ctype = environment.get("LC_CTYPE")
    if sys.flags.utf8_mode and ctype == "C.UTF-8":
        ctype = None
    name = environment.get("LC_ALL") or ctype or environment.get("LANG", "")
    return "utf8" in name.lower().replace("-", "")
