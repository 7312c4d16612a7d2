"""Commands to paste. Whatever the network supplied is either checked against a narrow pattern or left out."""

import math
import re
import shlex
from collections.abc import Iterable

from wqtop.model import Manager, Resources

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+:@=/ -]{0,127}")
_HOST = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}")
_MOST_KEPT_WORKERS = 10
_LEAST_MEMORY = 1000  # a tiny request is often a first guess, after which a task is retried with more

Route = tuple[str, ...]
"""The arguments with which a worker finds its manager."""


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
) -> Route | None:
    """`by_name`: a catalog knows the manager, and only it, by its name. `catalog` is None for CCTools' default."""
    place = (_by_name(manager.project, catalog) if by_name else None) or _by_address(host, port)
    if place is None:
        return None
    options = []
    if tls or manager.tls:
        options.append("--ssl")
    if password:
        options += ["-P", "PASSWORD_FILE"]
    if server_name and manager.engine_facts.has_tls_sni and _HOST.fullmatch(server_name):
        options.append(f"--tls-sni={server_name}")
    return (*place, *options)


def _by_name(project: str | None, catalog: str | None) -> Route | None:
    if project is None or not _PLAIN_NAME.fullmatch(project):
        return None
    pattern = re.sub(r"[.+]", r"[\g<0>]", project)  # -M is a POSIX regex
    if catalog is None:
        return ("-M", pattern)
    # Without its -C, a worker would ask the public catalog. It cannot ask one at an IPv6 address.
    return ("-M", pattern, "-C", catalog) if _HOST.fullmatch(catalog) else None


def _by_address(host: str | None, port: int | None) -> Route | None:
    return (host, str(port)) if host and port and _HOST.fullmatch(host) else None


def worker_command(manager: Manager, way: Route | None, sizes: Iterable[Resources]) -> str | None:
    """A worker that fits every one of `sizes`."""
    return _command(manager, "worker", way, size_flags(worker_size(sizes)))


def factory_command(
    manager: Manager,
    way: Route | None,
    sizes: Iterable[Resources],
    most: int = 10,
    batch_type: str = "local",
    extra: Iterable[str] = (),
) -> str | None:
    if way is None:
        return None
    # To a factory, -C means a configuration file.
    way = tuple("--catalog" if word == "-C" else word for word in without_spaces(way))
    # A factory counts every connected worker as its own. It would also replace its minimum of them, needed or not.
    connected = manager.workers.connected or 0
    least = min(connected + 1, _MOST_KEPT_WORKERS)
    flags = ["-T", batch_type, "-w", str(least), "-W", str(connected + most), *size_flags(worker_size(sizes)), *extra]
    return _command(manager, "factory", way, flags)


def without_spaces(way: Route) -> Route:
    """For the programs that pass a name on to their workers unquoted."""
    return tuple(word.replace(" ", "[[:blank:]]") for word in way)


def environment(manager: Manager, way: Route) -> list[str]:
    """The words that must come before the program: CCTools uses no IPv6 unless it is told to."""
    is_ipv6 = ":" in way[0] or (way[0] == "-M" and ":" in (manager.address or ""))
    return ["env", "CCTOOLS_IP_MODE=AUTO"] if is_ipv6 else []


def worker_size(sizes: Iterable[Resources]) -> Resources:
    """With no disk: --disk can only lower the real one, which must also hold a cache of unknown size."""
    size = Resources.most(sizes)
    return size._replace(memory=size.memory and max(size.memory, _LEAST_MEMORY), disk=None)


def size_flags(size: Resources) -> list[str]:
    return [word for flag, need in size._asdict().items() if need for word in (f"--{flag}", str(math.ceil(need)))]


def _command(manager: Manager, role: str, way: Route | None, flags: list[str]) -> str | None:
    program = manager.engine_facts.program
    if program is None or way is None:
        return None
    return shlex.join([*environment(manager, way), f"{program}_{role}", *way, *flags])
