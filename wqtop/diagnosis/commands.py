"""Commands to paste. Whatever the network supplied is either checked against a narrow pattern or left out."""

import math
import re
import shlex
from collections.abc import Iterable

from wqtop.model import Manager, Resources

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+:@=/ -]{0,127}")
_HOST = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}")
_DISK_HEADROOM = 1.25


def route(
    manager: Manager,
    *,
    by_name: bool,
    catalog: str | None,
    host: str | None,
    port: int | None,
    tls: bool = False,
    server_name: str | None = None,
    password: bool = False,
) -> tuple[str, ...] | None:
    """The arguments with which a worker finds the manager. `by_name`: a catalog knows it, and only it, by its name."""
    options = []
    if tls or manager.tls:
        options.append("--ssl")
    if password:
        options += ["-P", "PASSWORD_FILE"]
    if server_name and _HOST.fullmatch(server_name):
        options.append(f"--tls-sni={server_name}")
    if by_name and _PLAIN_NAME.fullmatch(manager.project or ""):
        pattern = re.sub(r"[.+]", r"[\g<0>]", manager.project or "")  # -M is a POSIX regex
        return ("-M", pattern, *(["-C", catalog] if catalog and _HOST.fullmatch(catalog) else []), *options)
    return (host, str(port), *options) if host and port and _HOST.fullmatch(host) else None


def worker_command(
    manager: Manager, way: tuple[str, ...] | None, sizes: Iterable[Resources], lacking: Iterable[str] = ()
) -> str | None:
    """A worker that fits every one of `sizes`."""
    return _command(manager, "worker", way, _size_flags(sizes, "disk" in lacking))


def factory_command(
    manager: Manager, way: tuple[str, ...] | None, sizes: Iterable[Resources], most: int = 10
) -> str | None:
    return _command(manager, "factory", way, ["-T", "local", "-w", "1", "-W", str(most), *_size_flags(sizes, True)])


def _command(manager: Manager, role: str, way: tuple[str, ...] | None, flags: list[str]) -> str | None:
    if manager.engine is None or way is None:
        return None
    if role == "factory":  # to a factory, -C means a configuration file
        way = tuple("--catalog" if word == "-C" else word for word in way)
    return shlex.join([f"{manager.engine_facts.program}_{role}", *way, *flags])


def _size_flags(sizes: Iterable[Resources], with_disk: bool) -> list[str]:
    """--disk can only lower the real disk, so it is left out unless it matters, and then leaves room to cache."""
    size = Resources.most(sizes)
    size = size._replace(disk=size.disk * _DISK_HEADROOM if size.disk and with_disk else None)
    return [word for flag, need in size._asdict().items() if need for word in (f"--{flag}", str(math.ceil(need)))]
