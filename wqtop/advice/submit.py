"""Advice on more workers: how many and how large, the command that submits them, and a factory's corrected command.

Every submission returns at once, and tells the size to both the scheduler and the worker.
"""

import math
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wqtop import words
from wqtop.advice import commands
from wqtop.advice.commands import disk_flags, feature_flags, size_flags
from wqtop.advice.route import Route, route_of
from wqtop.model import Manager, Resources, Value, WaitingGroup
from wqtop.model.batch import SYSTEM_NAMES, Batch, Cluster, NodeKind
from wqtop.model.local import LocalFactory
from wqtop.run.job_matching import factory_offers, is_loopback
from wqtop.run.run import Run

_USUAL_WORKER = Resources(cores=8, memory=32_000)
"""Large enough to share a cache among tasks, and small enough to start soon."""
_CORES_FOR_UNSIZED_TASKS = 4
_MEMORY_PER_CORE = 2000
_CACHE_MB = 4000
_MOST_WORKERS = 10
_MOST_IN_ALL = Resources(cores=80, memory=320_000, gpus=4)
_NO_MACHINE_HAS = Resources(memory=50_000_000, disk=500_000_000)
_TASKS_PER_JOB = 4  # so that at most a quarter of a job is lost at its end
_LEAST_JOB_SECONDS = 3600  # a shorter job is not worth its wait in the queue
_LEAVING_SECONDS = 60  # for the job to start its worker, and the worker to leave
_BYTES_PER_MB = 2**20
_FIRST_VERSION_WITH_UGE = (7, 13)

_PARTITION_OPTION = re.compile(r"(?:^| )(?:-p ?|--partition[ =])(\S+)")
_PLAIN_WORD = re.compile(r"\w[\w.-]{0,252}", re.ASCII)
_SAFE_IN_DOUBLE_QUOTES = re.compile(r"[\w '\[\].+:@=/-]*", re.ASCII)


class Supply(Value, frozen=True):
    """More workers: the command that brings them, and the words for a finding's advice."""

    command: str | None
    verb: str = "start"
    count: int = 1

    @property
    def workers(self) -> str:
        return "a worker" if self.count == 1 else words.count(self.count, "worker")

    @property
    def action(self) -> str:
        """'start a worker', 'submit 4 workers'."""
        return f"{self.verb} {self.workers}"

    @property
    def fitting(self) -> str:
        """'start a worker that fits'."""
        return f"{self.action} that {words.agree(self.count, 'fit')}"


def supply(
    groups: Sequence[WaitingGroup],
    run: Run,
    seconds: float | None = None,
    features: tuple[str, ...] = (),
    count: int | None = None,
) -> Supply:
    """Workers for these tasks: a plain one, or on a cluster some jobs that may run for `seconds`.

    Unless told which `features`, they offer all that the tasks' categories are known to need.
    """
    manager, batch = run.manager, run.batch
    groups = servable(groups, batch.cluster)
    route = route_of(run)
    if not groups or route is None or manager.engine is None:
        return Supply(None)
    flags = feature_flags(features or features_needed(run, groups))
    if batch.cluster is None or batch.cluster.system != "condor":  # HTCondor tells a worker the disk of its slot
        flags += disk_flags(manager, groups)
    if batch.cluster is None:
        return Supply(commands.worker_command(manager, route, [group.size for group in groups], flags))
    order = order_for(groups, batch.cluster, seconds)
    order = replace(order, flags=tuple(flags), count=count or order.count)
    from_node = route_from_a_node(route, manager, batch)
    return Supply(submit_command(manager, from_node, order, batch.cluster), "submit", order.count)


# What the nodes can hold


def usable_nodes(cluster: Cluster | None) -> list[NodeKind]:
    """The nodes of the partitions that the site's options name, or else all."""
    if cluster is None:
        return []
    named = _named_partitions(cluster)
    return [node for node in cluster.nodes if not named or node.partition in named]


def _named_partitions(cluster: Cluster) -> list[str]:
    named = _PARTITION_OPTION.findall(" ".join(cluster.options))
    return named[-1].split(",") if named else []


def can_hold(nodes: Sequence[NodeKind], size: Resources) -> bool:
    """Whether some node is that large. True if the nodes are not known."""
    return not nodes or any(not size.over(node.size) for node in nodes)


def servable(groups: Sequence[WaitingGroup], cluster: Cluster | None) -> list[WaitingGroup]:
    """The tasks that some worker could run."""
    nodes = usable_nodes(cluster)
    return [group for group in groups if not group.size.over(_NO_MACHINE_HAS) and can_hold(nodes, group.size)]


def why_unservable(group: WaitingGroup, cluster: Cluster | None) -> str:
    if in_bytes := group.size.over(_NO_MACHINE_HAS):
        amount = group.size.get(in_bytes[0]) or 0
        meant = words.number(round(amount / _BYTES_PER_MB))
        return f"A request for {words.number(amount)} MB of {in_bytes[0]} looks like bytes: that would be {meant} MB."
    assert cluster is not None
    nodes = usable_nodes(cluster)
    where = SYSTEM_NAMES[cluster.system]
    if len(nodes) < len(cluster.nodes):
        where = f"partition {words.name(nodes[0].partition or '')}"
    largest = Resources.most(node.size for node in nodes)
    lacking = group.size.over(largest)
    if not lacking:
        return f"No node in {where} has {group.size._replace(disk=None).spelled()} together."
    who = words.tasks(group.count, group.category)
    if lacking == ("gpus",) and not largest.gpus:
        return f"No node in {where} could ever hold {who}: none has a GPU."
    return f"No node in {where} could ever hold {who}: the largest has {largest.only(lacking).spelled()}."


# How many workers, and how large


class Order(Value, frozen=True):
    """Workers to submit."""

    size: Resources
    count: int
    partition: str | None = None
    """Set only if the default one cannot hold them."""
    seconds: float | None = None
    flags: tuple[str, ...] = ()
    """The worker's, beside its size."""


def order_for(groups: Sequence[WaitingGroup], cluster: Cluster, seconds: float | None = None) -> Order:
    """Workers that each of `groups` can use. All of `groups` must be servable."""
    nodes = usable_nodes(cluster)
    task = Resources.most(group.size for group in groups)
    if not can_hold(nodes, task):  # as when some need the nodes with GPUs, and others those with much memory
        groups = [max(groups, key=lambda group: group.count)]
        task = groups[0].size

    def drawbacks(node: NodeKind) -> tuple[float, ...]:
        """Size comes last: a job that fits the smallest node can run on the most."""
        too_brief = bool(seconds and node.time_limit and node.time_limit < seconds)
        return not node.open, too_brief, not node.default, node.size.gpus or 0, node.size.memory or 0

    node = min((node for node in nodes if not task.over(node.size)), key=drawbacks, default=None)
    backlog = sum(group.count for group in groups)
    size, tasks_each = _worker_size(task, backlog, node.size if node else Resources())
    count = min(math.ceil(backlog / tasks_each), _MOST_WORKERS, max(_times_within(size, _MOST_IN_ALL), 1))
    if node is None:
        return Order(size, count, seconds=seconds)
    partition = None if node.default or _named_partitions(cluster) else node.partition
    return Order(size, count, partition, seconds and min(seconds, node.time_limit or seconds))


def job_seconds(task_seconds: float) -> float:
    """The time limit to ask for, for tasks that take so long."""
    return max(_TASKS_PER_JOB * task_seconds, _LEAST_JOB_SECONDS)


def wall_time(limit: float) -> float:
    """When a worker should leave a job with this limit: tasks that Slurm kills can come back as failed, for good."""
    return limit - min(_LEAVING_SECONDS, limit / 10)


def _worker_size(task: Resources, backlog: int, node: Resources) -> tuple[Resources, int]:
    """A worker's size and how many tasks share it. It always has cores and memory, or it would claim the whole node."""
    tasks = 1
    if task.cores or task.memory:
        each = task._replace(cores=task.cores or 1)
        if not task.gpus:
            room = min(_times_within(each, _USUAL_WORKER), _times_within(each, node.otherwise(_USUAL_WORKER)))
            tasks = max(min(backlog, room), 1)
        cores = math.ceil((task.cores or 1) * tasks)
    else:
        cores = int(min(_CORES_FOR_UNSIZED_TASKS, node.cores or _CORES_FOR_UNSIZED_TASKS))
    memory_per_core = _MEMORY_PER_CORE
    if node.cores and node.memory:
        memory_per_core = int(min(memory_per_core, node.memory // node.cores))
    memory = math.ceil(task.memory * tasks) if task.memory else cores * memory_per_core
    memory = max(memory, int(min(commands.LEAST_MEMORY, node.memory or commands.LEAST_MEMORY)))  # as the worker is told
    disk = math.ceil(2 * (task.disk or 0) * tasks) + _CACHE_MB
    return Resources(cores, memory, disk, math.ceil(task.gpus) if task.gpus else None), tasks


def _times_within(size: Resources, limit: Resources) -> int:
    shares = [int(most // need) for need, most in zip(size, limit, strict=True) if need and most is not None]
    return min(shares, default=_MOST_WORKERS)


# Commands that submit them


class NodeRoute(NamedTuple):
    """How a worker on another node finds the manager."""

    options: tuple[str, ...]
    place: tuple[str, ...] = ()
    """The host and port, unless it is found by name."""

    @property
    def arguments(self) -> Route:
        return (*self.place, *self.options)


def route_from_a_node(route: Route, manager: Manager, batch: Batch) -> NodeRoute:
    """The route with this machine's name for any loopback address, which on another node would mean that node."""
    names = (batch.machine.host or "", *batch.machine.addresses)
    # A machine with no other name is a cluster of its own, where HTCondor's scripts still refuse `localhost`.
    here = next((name for name in names if _PLAIN_WORD.fullmatch(name) and not is_loopback(name)), "127.0.0.1")
    if route[0] != "-M":
        host, port, *options = route
        return NodeRoute(tuple(options), (here if is_loopback(host) else host, port))
    catalog = route[3].rpartition(":")[0].strip("[]") if route[2:3] == ("-C",) else ""
    if is_loopback(catalog) and manager.port:  # it lists the manager at a loopback address too
        return NodeRoute(route[4:], (here, str(manager.port)))
    return NodeRoute(route)


def submit_command(manager: Manager, route: NodeRoute, order: Order, cluster: Cluster) -> str:
    if cluster.system == "condor":
        return _condor_command(manager, route, order, cluster)
    leaving = ["--wall-time", f"{wall_time(order.seconds):.0f}"] if order.seconds and cluster.system == "slurm" else []
    worker = commands.worker_command(manager, route.arguments, [order.size], [*order.flags, *leaving]) or ""
    reads_better_in_double_quotes = "'" in worker and _SAFE_IN_DOUBLE_QUOTES.fullmatch(worker)
    worker = f'"{worker}"' if reads_better_in_double_quotes else shlex.quote(worker)
    cores, memory = order.size.cores or 1, order.size.memory or 0

    if cluster.system == "slurm":
        array = ["-a", f"1-{order.count}"] if order.count > 1 else []
        size = ["-c", f"{cores:.0f}", "--mem", f"{memory:.0f}"]
        sbatch = ["sbatch", "-J", "worker", *cluster.options]  # by this name it is found among any number of jobs
        return f"{shlex.join([*sbatch, *array, *size, *_slurm_extras(order)])} --wrap {worker}"

    array = ["-t", f"1-{order.count}"] if order.count > 1 else []
    limits = f"h_vmem={math.ceil(memory / cores)}M"  # it counts for each core
    if order.size.gpus:
        limits += f",gpu={order.size.gpus:.0f}"
    size = ["-pe", "smp", f"{cores:.0f}", "-l", limits]
    qsub = shlex.join(["qsub", *cluster.options, "-S", "/bin/sh", "-V", "-cwd", *array, *size])
    return f"echo {worker} | {qsub}"


def _slurm_extras(order: Order) -> list[str]:
    """The options for the partition, GPUs and time, which a factory does not ask Slurm for by itself."""
    extras = []
    if order.partition and _PLAIN_WORD.fullmatch(order.partition):
        extras += ["-p", order.partition]
    if order.size.gpus:
        extras.append(f"--gres=gpu:{order.size.gpus:.0f}")
    if order.seconds:
        extras += ["-t", str(math.ceil(order.seconds / 60))]
    return extras


def _condor_command(manager: Manager, route: NodeRoute, order: Order, cluster: Cluster) -> str:
    """A call of CCTools' script, which carries the worker to nodes that share no disk. It quotes nothing."""
    program = ["vine_submit_workers", "-T", "condor"] if manager.engine == "vine" else ["condor_submit_workers"]
    server_name = [word for word in route.options if word.startswith("--tls-sni")]
    command = [*commands.environment(manager, route.arguments), *program]
    command += [word for word in commands.without_spaces(route.options) if word not in server_name]
    command += size_flags(order.size._replace(gpus=None))
    if unknown_to_script := [*server_name, *size_flags(order.size.only(["gpus"])), *order.flags]:
        command += ["-E", shlex.join(unknown_to_script)]
    amounts = {"request_gpus": order.size.gpus, "allowed_execute_duration": order.seconds}
    for line in (*cluster.options, *(f"{name}={amount:.0f}" for name, amount in amounts.items() if amount)):
        command += ["--class-ad", line]
    return shlex.join([*command, *route.place, str(order.count)])


def cluster_factory(run: Run, group: WaitingGroup) -> str | None:
    """The command for a new factory that keeps workers for these tasks in the queue."""
    manager, cluster = run.manager, run.batch.cluster
    route = route_of(run)
    if cluster is None or route is None:
        return None
    order = order_for([group], cluster)
    batch_type: str = cluster.system
    extra = feature_flags(features_needed(run, [group]))
    if cluster.system != "condor":
        extra += disk_flags(manager, [group], for_factory=True)
    if cluster.system == "condor":
        extra += size_flags(order.size.only(["disk"]))
        batch_options = r"\n".join(cluster.options)
    elif cluster.system == "slurm":
        batch_options = shlex.join([*cluster.options, *_slurm_extras(order)])
    else:
        gpus = ["-l", f"gpu={order.size.gpus:.0f}"] if order.size.gpus else []
        batch_options = shlex.join([*cluster.options, *gpus])
        if manager.release and manager.release < _FIRST_VERSION_WITH_UGE:  # each refuses the other's word
            batch_type = "sge"
    if batch_options:
        extra += ["-B", batch_options]
    from_node = route_from_a_node(route, manager, run.batch)
    return commands.factory_command(manager, from_node.arguments, [order.size], order.count, batch_type, extra)


# A factory whose workers are too small


def restart_factory(
    factory: LocalFactory, groups: Sequence[WaitingGroup], cluster: Cluster | None
) -> tuple[str, str | None]:
    """The advice and the command. The old workers must end with it, because any factory counts them as enough."""
    flags = _larger_sizes(factory, groups)
    in_file = [f'"{name}": {amount}' for name, amount in flags.items() if name in factory.configured]
    flags = {name: amount for name, amount in flags.items() if name not in factory.configured}
    advice = "Restart its factory with workers that fit"
    if in_file:
        file = words.printable(factory.config_file or "")
        advice = f"Set {words.listing(in_file)} in {file}, then restart its factory"
    advice, command = _corrected(factory, advice, flags, groups, cluster)
    return advice, command and f"kill {factory.pid}; {command}"


def second_factory(
    factory: LocalFactory, groups: Sequence[WaitingGroup], cluster: Cluster | None, other_workers: int
) -> tuple[str, str | None]:
    """The advice and the command for a factory beside this one. It will count `other_workers` among its own."""
    more = order_for(groups, cluster or Cluster("slurm")).count
    flags = _larger_sizes(factory, groups) | {"min-workers": other_workers + 1, "max-workers": other_workers + more}
    advice = "Start a second factory with workers that fit, so that no running task is lost"
    return _corrected(factory, advice, flags, groups, cluster)


def _larger_sizes(factory: LocalFactory, groups: Sequence[WaitingGroup]) -> dict[str, int]:
    need = Resources.most(group.size for group in groups)
    sizes = {name: math.ceil(need.get(name) or 0) for name in need.over(factory_offers(factory))}
    if "disk" in sizes:
        sizes["disk"] *= 2  # it has to hold the worker's cache too
    return sizes


def _corrected(
    factory: LocalFactory, advice: str, flags: dict[str, int], groups: Sequence[WaitingGroup], cluster: Cluster | None
) -> tuple[str, str | None]:
    """The advice, and the factory's own command with these flags and what else Slurm must be told."""
    changes = {f"--{name}": str(amount) for name, amount in flags.items()}
    batch_options = dict(factory.options).get("--batch-options") or ""
    extras = []
    if factory.batch_type == "slurm":  # with its own options, so that a partition that the user chose stays
        its_cluster = Cluster("slurm", tuple(batch_options.split()), cluster.nodes if cluster else ())
        extras = _slurm_extras(order_for(groups, its_cluster))

    if factory.pid is None:  # a replay: a recording does not have the factory's arguments
        told = [f"{name}={value}" for name, value in changes.items()]
        if extras:
            told.append(f"{shlex.join(extras)} among its --batch-options")
        told.append("a new --scratch-dir")
        return f"{advice}. Give it {words.listing(told, len(told))}", None

    if extras:
        changes["--batch-options"] = " ".join([batch_options, *extras]).strip()
    if factory.scratch:  # it cannot copy the worker into its old folder while one still runs from there
        changes["--scratch-dir"] = f"{factory.scratch}-{factory.pid}"
    options = [*(option for option in factory.options if option[0] not in changes), *changes.items()]
    arguments = [name if value is None else f"{name}={value}" for name, value in options]
    place = [factory.host, str(factory.port)] if factory.host and factory.port else []
    command = shlex.join([factory.program, *arguments, *place])
    if factory.folder:
        command = f"cd {shlex.quote(factory.folder)} && {command}"
    return advice, command if command.isprintable() else None


def features_needed(run: Run, groups: Iterable[WaitingGroup]) -> tuple[str, ...]:
    """The features that unfinished tasks of these groups' categories need, as far as `wqtop --run` noted them."""
    categories, needs = {group.category for group in groups}, run.inside.needs if run.inside else ()
    return tuple(sorted({name for need in needs if need.category in categories for name in need.features}))
