"""From flags, the environment and the settings file, in that order of precedence, to one frozen value."""

import os
import pwd
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from wqtop.ledger.options import Live, Options, WhichLists
from wqtop.model import Target, Value
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS
from wqtop.settings import conflicts, file, flags, values
from wqtop.settings.file import Preferences, Sort, Theme
from wqtop.settings.values import UsageError

__all__ = ["DEMO", "NARROW_OUTPUTS", "TABLES", "TABLES_OF_ONE_MANAGER", "Settings", "UsageError", "read"]

TABLES_OF_ONE_MANAGER = ("workers", "tasks", "categories")
TABLES = ("managers", "resources", "capacity", *TABLES_OF_ONE_MANAGER)
NARROW_OUTPUTS = ("check", *TABLES_OF_ONE_MANAGER)
"""These cover only the user's own managers, unless others are asked for."""
DEMO = Path(__file__).parent.parent / "demo.wqtop"
_DEMO_GRACE = 20  # its story lasts only minutes


class Settings(Value, frozen=True):
    options: Options = Options()
    output: str = "screen"
    """'screen', 'report', 'explain', 'check', 'follow', or one of TABLES."""
    form: Literal["text", "json", "csv"] = "text"
    files: tuple[str, ...] = ()
    record: Path | None = None
    replay: Path | None = None
    mine: bool = False
    theme: Theme = "auto"
    sort: Sort = "state"
    ascii: bool = False
    mouse: bool = True
    bell: bool = False
    debug_file: str | None = None

    @property
    def saved(self) -> bool:
        """Files or a recording take the place of a live pool."""
        return bool(self.files or self.replay)

    @property
    def offers_runs(self) -> bool:
        """Nothing was chosen, so for want of a manager the runs in the current folder are of interest."""
        return self.options.discover and not self.options.named and not self.options.projects

    @property
    def only_own(self) -> bool:
        """Only the user's own and named managers are reported."""
        asked_for = self.options.projects or self.options.where or self.saved
        return self.mine or (self.output in NARROW_OUTPUTS and not asked_for)


def read(arguments: Sequence[str], environment: Mapping[str, str], *, terminal: bool) -> Settings:
    """`terminal`: there is one to put a screen on."""
    given = _parsed(arguments)
    path = file.location(environment)
    preferred = file.load(path)
    output = _output(given, terminal)
    options = _options(given, environment, preferred, str(path), output)
    if _may_read_this_machine(given, environment, preferred):
        options = _with_this_machine(options, given, preferred, str(path))
    return Settings(
        options=options,
        output=output,
        form=_form(given),
        files=tuple(dict.fromkeys(given.file)),
        record=_path(given.record),
        replay=DEMO if given.demo else _path(given.replay),
        mine=given.mine,
        theme=given.theme or preferred.theme,
        sort=given.sort or preferred.sort,
        ascii=given.ascii or preferred.ascii or not _is_utf8(environment),
        mouse=given.mouse is None and preferred.mouse,
        bell=given.bell or preferred.bell,
        debug_file=_debug_file(given, output),
    )


def _parsed(arguments: Sequence[str]) -> Namespace:
    given = flags.parser().parse_intermixed_args(arguments)
    given.paths = list(filter(values.is_path, given.managers))
    given.file = [*given.file, *given.paths]
    given.managers = [word for word in given.managers if not values.is_path(word)]
    conflicts.check(given)
    return given


def _path(text: str | None) -> Path | None:
    return None if text is None else Path(text)


def _output(given: Namespace, terminal: bool) -> str:
    if given.output:
        return str(given.output)
    if given.csv or given.verbose:
        return "managers"
    if given.once or given.json or not terminal or "-" in given.file:
        return "report"
    return "screen"


def _debug_file(given: Namespace, output: str) -> str | None:
    if given.debug is None or given.debug_file is not None:
        name: str | None = given.debug_file
        return name
    if output == "screen":
        raise UsageError("--debug would write over the screen: add --debug-file FILE, or --once")
    return ":stderr"


def _form(given: Namespace) -> Literal["text", "json", "csv"]:
    if given.csv:
        return "csv"
    return "json" if given.json or given.verbose else "text"


def _options(
    given: Namespace, environment: Mapping[str, str], preferred: Preferences, path: str, output: str
) -> Options:
    def seconds(name: str, least: float) -> float:
        flag = getattr(given, name)
        if flag is not None:
            return values.seconds(flag, least, f"--{name}")
        return values.seconds(getattr(preferred, name), least, f"{path}: {name}")

    saved = conflicts.saved_sources(given)
    pinned = values.managers(given.managers)
    return Options(
        user=_user(),
        named=pinned if pinned or saved else _preferred_managers(preferred, path),
        pinned=pinned,
        catalogs=() if saved else _catalogs(given, environment, preferred, path),
        proxies=values.proxies(environment.get("HTTP_PROXY", "")),
        projects=None if given.project_name is None else values.pattern(given.project_name),
        where=given.where,
        live=_live(given, output),
        lists=_lists(given, output),
        keep_records=output in ("workers", "tasks"),
        interval=seconds("interval", 0.1),
        timeout=values.seconds(given.timeout, 0.1, "--timeout"),
        grace=_DEMO_GRACE if given.demo and given.grace is None else seconds("grace", 0),
        tls=given.ssl or given.tls_sni is not None,
        server_name=given.tls_sni and values.target(given.tls_sni, 1, "--tls-sni").host,
    )


def _may_read_this_machine(given: Namespace, environment: Mapping[str, str], preferred: Preferences) -> bool:
    switched_off = not given.local or environment.get("WQTOP_NO_LOCAL") or not preferred.local
    return not (switched_off or given.demo or given.replay is not None)


def _with_this_machine(options: Options, given: Namespace, preferred: Preferences, path: str) -> Options:
    if given.file:
        return replace(options, local=True)  # only to see whether a process still writes a log
    if given.batch_options is None:
        batch_options = values.shell_words(preferred.batch_options, f"{path}: batch-options")
    else:
        batch_options = values.shell_words(given.batch_options, "--batch-options")
    chosen = given.managers or given.catalog is not None or given.where is not None
    batch = given.batch or preferred.batch
    return replace(options, local=True, discover=not chosen, batch=batch, batch_options=batch_options)


def _preferred_managers(preferred: Preferences, path: str) -> tuple[Target, ...]:
    where = f"{path}: managers"
    return tuple(one for entry in preferred.managers for one in values.managers(str(entry).split(), where))


def _live(given: Namespace, output: str) -> Live:
    """These outputs are made from the lists, which only a manager itself has."""
    if given.live == "auto" and given.project_name and output in ("workers", "tasks", "explain"):
        return "all"
    live: Live = given.live
    return live


def _lists(given: Namespace, output: str) -> WhichLists:
    if output == "workers":
        return "workers"
    if output == "tasks":
        return "all"
    if output in TABLES:
        return "none"
    return "all" if given.all_tasks else "cheap"


def _catalogs(
    given: Namespace, environment: Mapping[str, str], preferred: Preferences, path: str
) -> tuple[Target, ...]:
    if given.managers and given.catalog is None:
        return ()
    port = values.port(environment.get("CATALOG_PORT") or str(CATALOG_PORT), "CATALOG_PORT")
    if given.catalog is not None:
        return values.catalogs(given.catalog.split(","), port, "-C")
    if environment.get("CATALOG_HOST"):
        return values.catalogs(environment["CATALOG_HOST"].split(","), port, "CATALOG_HOST")
    if preferred.managers and not preferred.catalogs:
        return ()
    if preferred.catalogs is not None:
        return values.catalogs(preferred.catalogs, port, f"{path}: catalogs")
    return values.catalogs(PUBLIC_CATALOGS, port, "catalog")


def _user() -> str:
    """By the user id, as a manager names its owner. $USER can be left over from before `su`."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user may have no name
        return ""


def _is_utf8(environment: Mapping[str, str]) -> bool:
    """In the C locale Python sets LC_CTYPE to C.UTF-8 for itself, which says nothing of the terminal."""
    ctype = environment.get("LC_CTYPE")
    coerced = sys.flags.utf8_mode and ctype == "C.UTF-8"
    name = environment.get("LC_ALL") or (None if coerced else ctype) or environment.get("LANG", "")
    return "utf8" in name.lower().replace("-", "")
