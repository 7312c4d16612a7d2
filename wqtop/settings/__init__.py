"""From flags, the environment and the settings file, in that order of precedence, to one frozen value."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from wqtop.ledger.options import Options
from wqtop.model import Target, Value
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS
from wqtop.settings import file, flags, values
from wqtop.settings.file import Preferences, Sort, Theme
from wqtop.settings.values import UsageError

__all__ = ["DEMO", "NARROW_OUTPUTS", "TABLES", "TABLES_OF_ONE_MANAGER", "Settings", "UsageError", "read"]

TABLES_OF_ONE_MANAGER = ("workers", "tasks", "categories")
TABLES = ("managers", "resources", "capacity", *TABLES_OF_ONE_MANAGER)
NARROW_OUTPUTS = ("check", *TABLES_OF_ONE_MANAGER)
"""These cover only the user's own managers, unless others are asked for."""
DEMO = Path(__file__).parent.parent / "demo.wqtop"
_DEMO_GRACE = 20  # its story lasts only minutes
_LISTS_FOR: dict[str, Literal["workers", "all"]] = {"workers": "workers", "tasks": "all"}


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


def read(arguments: Sequence[str], environment: Mapping[str, str], *, terminal: bool) -> Settings:
    """`terminal`: there is one to put a screen on."""
    given = flags.parser().parse_intermixed_args(arguments)
    _check_combination(given)
    path = file.location(environment)
    preferred = file.load(path)
    wants_report = given.once or given.json or not terminal or "-" in given.file
    output = given.output or ("managers" if given.csv or given.verbose else "report" if wants_report else "screen")
    return Settings(
        options=_options(given, environment, preferred, str(path), output),
        output=output,
        form="csv" if given.csv else "json" if given.json or given.verbose else "text",
        files=tuple(dict.fromkeys(given.file)),
        record=None if given.record is None else Path(given.record),
        replay=DEMO if given.demo else None if given.replay is None else Path(given.replay),
        mine=given.mine,
        theme=given.theme or preferred.theme,
        sort=given.sort or preferred.sort,
        ascii=given.ascii or preferred.ascii or not _is_utf8(environment),
        mouse=given.mouse is None and preferred.mouse,
        bell=given.bell or preferred.bell,
        debug_file=given.debug_file,
    )


def _check_combination(given: Namespace) -> None:
    saved = [
        flag
        for flag, on in (("--file", given.file), ("--replay", given.replay is not None), ("--demo", given.demo))
        if on
    ]
    live = (("a named manager", given.managers), ("--record", given.record), ("--where", given.where))
    conflicts = [(saved[0], other) for other in (*saved[1:], *(name for name, on in live if on))] if saved else []
    if given.json and (given.csv or given.output == "check"):
        conflicts.append(("--json", "--csv" if given.csv else "--check"))
    if (given.csv or given.verbose) and given.output in ("explain", "check", "follow"):
        conflicts.append(("--csv" if given.csv else "-l", f"--{given.output}"))
    if saved and given.output in _LISTS_FOR:
        conflicts.append((saved[0], f"--{given.output}: only a live manager has that list"))
    if given.once and given.output == "follow":
        conflicts.append(("--once", "--follow"))
    if given.managers and given.live == "none" and given.catalog is None:
        conflicts.append(("--live none", "a named manager and no -C: nothing would be asked"))
    if given.managers and given.where and given.catalog is None:
        conflicts.append(("--where", "a named manager and no -C: only a catalog evaluates it"))
    if conflicts:
        raise UsageError(f"{conflicts[0][0]} cannot be used with {conflicts[0][1]}")
    if given.where is not None and not (given.where.strip() and given.where.isascii()):
        raise UsageError("--where: the expression must be ASCII, and not empty")


def _options(
    given: Namespace, environment: Mapping[str, str], preferred: Preferences, path: str, output: str
) -> Options:
    def setting(name: str, least: float) -> float:
        flag = getattr(given, name)
        if flag is not None:
            return values.seconds(flag, least, f"--{name}")
        return values.seconds(getattr(preferred, name), least, f"{path}: {name}")

    saved = given.file or given.replay is not None or given.demo
    named = pinned = values.managers(given.managers)
    if not named and not saved:
        named = tuple(
            one for entry in preferred.managers for one in values.managers(str(entry).split(), f"{path}: managers")
        )
    about_lists = output in ("workers", "tasks", "explain")
    return Options(
        user=_user(),
        named=named,
        pinned=pinned,
        catalogs=() if saved else _catalogs(given, environment, preferred, path),
        projects=None if given.project_name is None else values.pattern(given.project_name),
        where=given.where,
        live="all" if about_lists and given.project_name and given.live == "auto" else given.live,
        lists=_LISTS_FOR.get(output, "none" if output in TABLES else "all" if given.all_tasks else "cheap"),
        keep_records=output in _LISTS_FOR,
        interval=setting("interval", 0.1),
        timeout=values.seconds(given.timeout, 0.1, "--timeout"),
        grace=_DEMO_GRACE if given.demo and given.grace is None else setting("grace", 0),
        tls=given.ssl or given.tls_sni is not None,
        server_name=given.tls_sni and values.target(given.tls_sni, 1, "--tls-sni").host,
    )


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
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""


def _is_utf8(environment: Mapping[str, str]) -> bool:
    """In the C locale Python sets LC_CTYPE to C.UTF-8 for itself, which says nothing of the terminal."""
    ctype = environment.get("LC_CTYPE")
    coerced = sys.flags.utf8_mode and ctype == "C.UTF-8"
    name = environment.get("LC_ALL") or (None if coerced else ctype) or environment.get("LANG", "")
    return "utf8" in name.lower().replace("-", "")
