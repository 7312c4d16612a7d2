"""Commands that start a worker or a factory on this machine."""

import math
import shlex
from collections.abc import Iterable

from wqtop import words
from wqtop.advice.route import Route
from wqtop.model import Manager, Resources, WaitingGroup

MOST_KEPT_WORKERS = 10
LEAST_MEMORY = 1000  # a tiny request is often a first guess, after which a task is retried with more
_SMALL_DISK = 500  # half of 1 GB: a machine with less free is rare
_FIRST_RELEASE_THAT_HOLDS_DISK_BACK = (7, 7)


def worker_command(
    manager: Manager, route: Route | None, sizes: Iterable[Resources], extra: Iterable[str] = ()
) -> str | None:
    """A worker that fits every one of `sizes`."""
    return _command(manager, "worker", route, [*size_flags(worker_size(sizes)), *extra])


def factory_command(
    manager: Manager,
    route: Route | None,
    sizes: Iterable[Resources],
    most: int = 10,
    batch_type: str = "local",
    extra: Iterable[str] = (),
) -> str | None:
    if route is None:
        return None
    # To a factory, -C means a configuration file.
    route = tuple("--catalog" if word == "-C" else word for word in without_spaces(route))
    # A factory counts every connected worker as its own. It would also replace its minimum of them, needed or not.
    connected = manager.workers.connected or 0
    least = min(connected + 1, MOST_KEPT_WORKERS)
    flags = ["-T", batch_type, "-w", str(least), "-W", str(connected + most), *size_flags(worker_size(sizes)), *extra]
    return _command(manager, "factory", route, flags)


def without_spaces(route: Route) -> Route:
    """For the programs that pass a name on to their workers unquoted."""
    return tuple(word.replace(" ", "[[:blank:]]") for word in route)


def environment(manager: Manager, route: Route) -> list[str]:
    """The words that must come before the program: CCTools uses no IPv6 unless it is told to."""
    is_ipv6 = ":" in route[0] or (route[0] == "-M" and ":" in (manager.address or ""))
    return ["env", "CCTOOLS_IP_MODE=AUTO"] if is_ipv6 else []


def worker_size(sizes: Iterable[Resources]) -> Resources:
    """With no disk: see `disk_flags`."""
    size = Resources.most(sizes)
    return size._replace(memory=size.memory and max(size.memory, LEAST_MEMORY), disk=None)


def disk_flags(manager: Manager, groups: Iterable[WaitingGroup], *, for_factory: bool = False) -> list[str]:
    """What makes a worker offer all of its free disk, if these tasks may need that. TaskVine's offers only half.

    `--disk MB` would too, but a worker quits when its cache outgrows that figure, or when less than that is free.
    """
    if manager.engine != "vine" or (manager.release and manager.release < _FIRST_RELEASE_THAT_HOLDS_DISK_BACK):
        return []
    if not any("disk" in group.lacking or (group.size.disk or 0) > _SMALL_DISK for group in groups):
        return []
    return ["-E", "--disk-percent=100"] if for_factory else ["--disk-percent", "100"]


def feature_flags(features: Iterable[str]) -> list[str]:
    return [word for feature in features for word in ("--feature", words.printable(feature))]


def size_flags(size: Resources) -> list[str]:
    return [word for flag, need in size._asdict().items() if need for word in (f"--{flag}", str(math.ceil(need)))]


def _command(manager: Manager, role: str, route: Route | None, flags: list[str]) -> str | None:
    program = manager.engine_facts.program
    if program is None or route is None:
        return None
    return shlex.join([*environment(manager, route), f"{program}_{role}", *route, *flags])
