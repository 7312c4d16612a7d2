"""Commands that submit workers and return at once. Each tells both the scheduler and the worker the size."""

import math
import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from wqtop.diagnosis import commands
from wqtop.diagnosis.batch.hosts import is_loopback
from wqtop.diagnosis.batch.order import Order
from wqtop.diagnosis.commands import size_flags
from wqtop.model import Manager
from wqtop.model.batch import Batch, Cluster, Machine, System

_PLAIN_WORD = re.compile(r"\w[\w.-]{0,252}", re.ASCII)
_INERT = re.compile(r"[\w '\[\].+:@=/-]*", re.ASCII)
_FIRST_WITH_UGE = (7, 13)


class Route(NamedTuple):
    """How a worker on another node finds the manager."""

    options: tuple[str, ...]
    place: tuple[str, ...] = ()
    """The host and port, unless it is found by name."""

    @property
    def arguments(self) -> commands.Route:
        return (*self.place, *self.options)


def route_from_a_node(route: tuple[str, ...], manager: Manager, batch: Batch) -> Route:
    """On another node, a loopback address means that node."""
    here = _reachable_name(batch.machine)
    if route[0] != "-M":
        host, port, *options = route
        return Route(tuple(options), (here if is_loopback(host) else host, port))
    catalog = route[3].rpartition(":")[0].strip("[]") if route[2:3] == ("-C",) else ""
    if is_loopback(catalog) and manager.port:  # it lists the manager at a loopback address too
        return Route(route[4:], (here, str(manager.port)))
    return Route(route)


def _reachable_name(machine: Machine) -> str:
    """A machine without one is a cluster of its own, where HTCondor's scripts still refuse `localhost`."""
    names = (machine.host or "", *machine.addresses)
    return next((name for name in names if _PLAIN_WORD.fullmatch(name) and not is_loopback(name)), "127.0.0.1")


def submit_command(manager: Manager, route: Route, order: Order, cluster: Cluster) -> str:
    return _WRITERS[cluster.system](manager, route, order, cluster.options)


def _worker(manager: Manager, route: Route, order: Order) -> str:
    """As one word. Double quotes read better around single ones, where nothing inside means anything to a shell."""
    command = commands.worker_command(manager, route.arguments, [order.size]) or ""
    return f'"{command}"' if "'" in command and _INERT.fullmatch(command) else shlex.quote(command)


def _sbatch(manager: Manager, route: Route, order: Order, site: tuple[str, ...]) -> str:
    array = ["-a", f"1-{order.count}"] if order.count > 1 else []
    size = ["-c", f"{order.size.cores:.0f}", "--mem", f"{order.size.memory:.0f}"]
    sbatch = shlex.join(["sbatch", *site, *array, *size, *slurm_extras(order)])
    return f"{sbatch} --wrap {_worker(manager, route, order)}"


def slurm_extras(order: Order) -> list[str]:
    """What neither a factory nor a submit script asks for by itself."""
    extras = []
    if order.partition and _PLAIN_WORD.fullmatch(order.partition):
        extras += ["-p", order.partition]
    if order.size.gpus:
        extras.append(f"--gres=gpu:{order.size.gpus:.0f}")
    if order.seconds:
        extras += ["-t", str(math.ceil(order.seconds / 60))]
    return extras


def _qsub(manager: Manager, route: Route, order: Order, site: tuple[str, ...]) -> str:
    """h_vmem counts for each core."""
    cores, memory = order.size.cores or 1, order.size.memory or 0
    array = ["-t", f"1-{order.count}"] if order.count > 1 else []
    limits = [f"h_vmem={math.ceil(memory / cores)}M"]
    if order.size.gpus:
        limits.append(f"gpu={order.size.gpus:.0f}")
    size = ["-pe", "smp", f"{cores:.0f}", "-l", ",".join(limits)]
    qsub = shlex.join(["qsub", *site, "-S", "/bin/sh", "-V", "-cwd", *array, *size])
    return f"echo {_worker(manager, route, order)} | {qsub}"


def _condor_script(manager: Manager, route: Route, order: Order, site: tuple[str, ...]) -> str:
    """CCTools' scripts carry the worker to nodes that share no disk. They know no GPUs, and quote nothing."""
    program = ["vine_submit_workers", "-T", "condor"] if manager.engine == "vine" else ["condor_submit_workers"]
    server_name = [word for word in route.options if word.startswith("--tls-sni")]
    known = [word for word in commands.without_spaces(route.options) if word not in server_name]
    for_worker = server_name + size_flags(order.size.only(["gpus"]))
    words = [
        *commands.environment(manager, route.arguments),
        *program,
        *known,
        *size_flags(order.size._replace(gpus=None)),
    ]
    if for_worker:
        words += ["-E", " ".join(for_worker)]
    words += [word for line in (*site, *_condor_extras(order)) for word in ("--class-ad", line)]
    return shlex.join([*words, *route.place, str(order.count)])


def _condor_extras(order: Order) -> list[str]:
    amounts = {"request_gpus": order.size.gpus, "allowed_execute_duration": order.seconds}
    return [f"{name}={amount:.0f}" for name, amount in amounts.items() if amount]


_WRITERS: dict[System, Callable[[Manager, Route, Order, tuple[str, ...]], str]] = {
    "slurm": _sbatch,
    "condor": _condor_script,
    "uge": _qsub,
}


def factory_command(manager: Manager, route: Route, order: Order, cluster: Cluster) -> str | None:
    """A factory that keeps up to that many workers in the queue."""
    extra = size_flags(order.size.only(["disk"])) if cluster.system == "condor" else []
    if passed_on := _batch_options(order, cluster):
        extra += ["-B", passed_on]
    batch_type = _batch_type(manager, cluster.system)
    return commands.factory_command(manager, route.arguments, [order.size], order.count, batch_type, extra)


def _batch_type(manager: Manager, system: System) -> str:
    version = tuple(int(part) for part in re.findall(r"\d{1,4}", manager.version or "")[:2])
    return "sge" if system == "uge" and version and version < _FIRST_WITH_UGE else system


def _batch_options(order: Order, cluster: Cluster) -> str:
    if cluster.system == "condor":
        return r"\n".join(cluster.options)
    if cluster.system == "slurm":
        return shlex.join([*cluster.options, *slurm_extras(order)])
    gpus = ["-l", f"gpu={order.size.gpus:.0f}"] if order.size.gpus else []
    return shlex.join([*cluster.options, *gpus])
