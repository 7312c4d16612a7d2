"""The settings file, and the Options made of it, the flags and the environment: what to watch, and how to judge it."""

import os
import re
import shlex
import tomllib
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import replace

from wqtop import words
from wqtop.model import Target, Value
from wqtop.model.batch import BatchChoice
from wqtop.model.options import Options, ProjectPattern, WhichLists
from wqtop.model.reading import CATALOG_PORT, PUBLIC_CATALOGS
from wqtop.settings.flags import TABLES, Sort, Theme, UsageError, saved_sources
from wqtop.sources.failure import reason

_MANAGER_PORT = 9123
_DEMO_GRACE = 20  # its story lasts only minutes
_ENDPOINT = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w][\w.-]{0,252}))(?::(\w*))?", re.ASCII)

_MAX_FILE_BYTES = 2**20
_CHOICES = {"theme": Theme, "sort": Sort, "batch": BatchChoice}
_EXPECTED = {
    "catalogs": 'a list such as ["host:9097"]',
    "managers": 'a list such as ["host:9123", 9124]',
    "batch-options": 'a text such as "-p gpu -A mylab"',
    **{key: f"one of {', '.join(get_args(choices))}" for key, choices in _CHOICES.items()},
    **dict.fromkeys(("interval", "grace"), "a number of seconds"),
    **dict.fromkeys(("ascii", "mouse", "bell", "local"), "true or false"),
}


class Preferences(Value, frozen=True, rename="kebab"):
    """What the optional settings file holds. wqtop only ever reads it."""

    catalogs: list[str] | None = None
    managers: list[str | int] = []
    interval: float = 2
    grace: float = 120
    theme: Theme = "auto"
    sort: Sort = "state"
    ascii: bool = False
    mouse: bool = True
    bell: bool = False
    local: bool = True
    batch: BatchChoice = "auto"
    batch_options: str = ""


def load_preferences(environment: Mapping[str, str]) -> tuple[Preferences, str]:
    """The settings file's content, and its path for error messages."""
    folder = environment.get("XDG_CONFIG_HOME", "")
    if not folder.startswith("/"):
        if not environment.get("HOME"):
            return Preferences(), ""
        folder = f"{environment['HOME']}/.config"
    path = Path(folder, "wqtop", "config.toml")
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        if os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a home that we may not enter
            raise UsageError(f"{path}: {reason(error)}") from None
        return Preferences(), ""
    if len(data) > _MAX_FILE_BYTES:
        raise UsageError(f"{path}: larger than {words.size(_MAX_FILE_BYTES)}")
    try:
        table = tomllib.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None

    keys = Preferences.__struct_encode_fields__
    for key, value in table.items():
        if key not in keys:
            raise UsageError(f"{path}: unknown key {key!r}; the keys are {', '.join(keys)}")
        if key in _CHOICES and isinstance(value, str):
            table[key] = value.lower()
        try:
            msgspec.convert({key: table[key]}, Preferences)
        except msgspec.ValidationError:
            raise UsageError(f"{path}: {key} = {table[key]!r:.60} is wrong: expected {_EXPECTED[key]}") from None
    return msgspec.convert(table, Preferences), str(path)


def read_options(
    given: Namespace, environment: Mapping[str, str], preferred: Preferences, config: str, output: str, user: str
) -> Options:
    """`given` are the flags, and `preferred` is the content of the file at `config`."""

    def seconds(name: str, least: float) -> float:
        value: float | None = getattr(given, name)
        where = f"--{name}"
        if value is None:
            value, where = getattr(preferred, name), f"{config}: {name}"
        if not least <= value <= 86_400:
            raise UsageError(f"{where}: {value:g} is not from {least:g} to 86400 seconds")
        return value

    saved = saved_sources(given)
    named = pinned = _managers(given.managers, "manager")
    if not pinned and not saved:
        entries = (_managers(str(entry).split(), f"{config}: managers") for entry in preferred.managers)
        named = tuple(manager for entry in entries for manager in entry)
    # CCTools takes HTTP_PROXY for a list with semicolons, and passes over all but http:// URLs.
    proxies = map(str.strip, environment.get("HTTP_PROXY", "").split(";"))
    # Only a manager itself has the lists that these outputs are made from.
    needs_lists = given.project_name and output in ("workers", "tasks", "explain")
    options = Options(
        user=user,
        named=named,
        pinned=pinned,
        catalogs=() if saved else _catalogs(given, environment, preferred, config),
        proxies=tuple(url for url in proxies if url.startswith("http://")),
        projects=None if given.project_name is None else _pattern(given.project_name),
        where=given.where,
        live="all" if given.live == "auto" and needs_lists else given.live,
        lists=_lists(given, output),
        keep_records=output in ("workers", "tasks"),
        newest_only=output in ("check", "wait", "failed"),
        interval=seconds("interval", 0.1),
        timeout=seconds("timeout", 0.1),
        grace=_DEMO_GRACE if given.demo and given.grace is None else seconds("grace", 0),
        look=given.look,
        tls=given.ssl or given.tls_sni is not None,
        server_name=given.tls_sni and _target(given.tls_sni, 1, "--tls-sni").host,
    )

    local_is_off = not given.local or environment.get("WQTOP_NO_LOCAL") or not preferred.local
    if local_is_off or given.demo or given.replay:
        return options
    if given.file:
        return replace(options, local=True)  # only to see whether a process still writes a log
    if given.batch_options is None:
        batch_options = _shell_words(preferred.batch_options, f"{config}: batch-options")
    else:
        batch_options = _shell_words(given.batch_options, "--batch-options")
    chosen = given.managers or given.catalog is not None or given.where is not None
    batch = given.batch or preferred.batch
    return replace(options, local=True, discover=not chosen, batch=batch, batch_options=batch_options)


def _lists(given: Namespace, output: str) -> WhichLists:
    if output == "workers":
        return "workers"
    if output == "tasks":
        return "all"
    if output in (*TABLES, "failed"):
        return "none"
    return "all" if given.all_tasks else "cheap"


def _catalogs(
    given: Namespace, environment: Mapping[str, str], preferred: Preferences, config: str
) -> tuple[Target, ...]:
    if given.managers and given.catalog is None:
        return ()
    port = _port(environment.get("CATALOG_PORT") or str(CATALOG_PORT), "CATALOG_PORT")
    if given.catalog is not None:
        hosts, where = given.catalog.split(","), "-C"
    elif environment.get("CATALOG_HOST"):
        hosts, where = environment["CATALOG_HOST"].split(","), "CATALOG_HOST"
    elif preferred.managers and not preferred.catalogs:
        return ()
    elif preferred.catalogs is not None:
        hosts, where = preferred.catalogs, f"{config}: catalogs"
    else:
        hosts, where = PUBLIC_CATALOGS, "catalog"
    catalogs = tuple(dict.fromkeys(_target(host, port, where) for host in hosts if host.strip()))
    if not catalogs:
        raise UsageError(f"{where}: no catalog is named")
    return catalogs


def _managers(typed: Sequence[str], where: str) -> tuple[Target, ...]:
    """The managers in words such as HOST:PORT, a PORT on this machine, or HOST PORT as the status tools take them."""
    named: list[Target] = []
    awaits_port = False
    for word in typed:
        if word.isdecimal():
            host = named.pop().host if awaits_port else "localhost"
            named.append(Target(host, _port(word, where)))
            awaits_port = False
            continue
        try:
            named.append(_target(word, _MANAGER_PORT, where))
        except UsageError as error:
            if ":" in word or not word.isprintable():
                raise
            raise UsageError(f"{error}; for a project, use -M {shlex.quote(word)}") from None
        awaits_port = ":" not in word or word.endswith("]") or _is_bare_ipv6(word)
    return tuple(dict.fromkeys(named))


def _target(text: str, default_port: int, where: str) -> Target:
    found = _ENDPOINT.fullmatch(f"[{text}]" if _is_bare_ipv6(text) else text.strip())
    if not found:
        raise UsageError(f"{where}: {text!r} is not HOST, HOST:PORT or [IPV6]:PORT")
    ipv6, host, port = found.groups()
    return Target(ipv6 or host, default_port if port is None else _port(port, where))


def _is_bare_ipv6(text: str) -> bool:
    return text.count(":") > 1 and "[" not in text


def _port(text: str, where: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65_536):
        raise UsageError(f"{where}: {text!r} is not a port from 1 to 65535")
    return int(text)


def _pattern(text: str) -> ProjectPattern:
    try:
        return ProjectPattern(text)
    except ValueError as error:
        raise UsageError(f"-M: {text!r} is not a regular expression: {error}") from None


def _shell_words(text: str, where: str) -> tuple[str, ...]:
    if not text.isprintable():
        raise UsageError(f"{where}: {text!r} holds a control character")
    try:
        return tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"{where}: {text!r}: {str(error).lower()}") from None
