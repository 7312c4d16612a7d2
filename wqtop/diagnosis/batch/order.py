"""How many workers to ask a cluster for, and how large."""

import math
import re
from collections.abc import Sequence

from wqtop.model import Fit, Resources, Value
from wqtop.model.batch import Cluster, NodeKind

# Large enough to share a cache among tasks, and small enough to start soon.
_USUAL = Resources(cores=8, memory=32_000)
_CORES_FOR_A_WHOLE_WORKER = 4
_MEMORY_PER_CORE = 2000
_CACHE = 4000
_MOST_WORKERS = 10
_MOST_IN_ALL = Resources(cores=80, memory=320_000, gpus=4)
_PARTITION_OPTION = re.compile(r"(?:^| )(?:-p ?|--partition[ =])(\S+)")


class Order(Value, frozen=True):
    """Workers to submit."""

    size: Resources
    count: int
    partition: str | None = None
    """Only if the default one cannot hold them."""
    seconds: float | None = None


def usable_nodes(cluster: Cluster) -> list[NodeKind]:
    """Those of the partitions that the site's options name, or else all."""
    named = _named_partitions(cluster)
    return [node for node in cluster.nodes if not named or node.partition in named]


def _named_partitions(cluster: Cluster) -> list[str]:
    named = _PARTITION_OPTION.findall(" ".join(cluster.options))
    return named[-1].split(",") if named else []


def can_hold(nodes: Sequence[NodeKind], size: Resources) -> bool:
    """Nodes that are not known rule nothing out."""
    return not nodes or any(not size.over(node.size) for node in nodes)


def order_for(fits: Sequence[Fit], cluster: Cluster, seconds: float | None = None) -> Order:
    """Workers that each of `fits` can use. Some node must be able to hold each of them."""
    nodes = usable_nodes(cluster)
    task = Resources.most(fit.size for fit in fits)
    if not can_hold(nodes, task):  # as when some need the nodes with GPUs, and others those with much memory
        fits = [max(fits, key=lambda fit: fit.count)]
        task = fits[0].size
    node = _best_node(nodes, task, seconds)
    limit = node.size if node else Resources()
    backlog = sum(fit.count for fit in fits)
    sharing = _tasks_per_worker(task, limit, backlog)
    size = _worker_size(task, sharing, limit)
    count = min(math.ceil(backlog / sharing), _MOST_WORKERS, max(_times_within(size, _MOST_IN_ALL), 1))
    if node is None:
        return Order(size, count, seconds=seconds)
    partition = None if node.default or _named_partitions(cluster) else node.partition
    return Order(size, count, partition, seconds and min(seconds, node.time_limit or seconds))


def _best_node(nodes: Sequence[NodeKind], task: Resources, seconds: float | None) -> NodeKind | None:
    """The smallest that serves, so that the job can run on as many as possible."""

    def rank(node: NodeKind) -> tuple[float, ...]:
        too_brief = bool(seconds and node.time_limit and node.time_limit < seconds)
        return not node.open, too_brief, not node.default, node.size.gpus or 0, node.size.memory or 0

    return min((node for node in nodes if not task.over(node.size)), key=rank, default=None)


def _times_within(size: Resources, limit: Resources) -> int:
    shares = [int(most // need) for need, most in zip(size, limit, strict=True) if need and most is not None]
    return min(shares, default=_MOST_WORKERS)


def _tasks_per_worker(task: Resources, limit: Resources, backlog: int) -> int:
    if task.gpus or not (task.cores or task.memory):
        return 1
    task = task._replace(cores=task.cores or 1)
    return max(min(backlog, _times_within(task, _USUAL), _times_within(task, limit.otherwise(_USUAL))), 1)


def _worker_size(task: Resources, sharing: int, limit: Resources) -> Resources:
    """A worker must be told its cores and memory even if its tasks name neither, or it claims the whole node."""
    if task.cores or task.memory:
        cores = math.ceil((task.cores or 1) * sharing)
    else:
        cores = int(min(_CORES_FOR_A_WHOLE_WORKER, limit.cores or _CORES_FOR_A_WHOLE_WORKER))
    memory_per_core = _MEMORY_PER_CORE
    if limit.cores and limit.memory:
        memory_per_core = int(min(memory_per_core, limit.memory // limit.cores))
    memory = math.ceil(task.memory * sharing) if task.memory else cores * memory_per_core
    disk = math.ceil(2 * (task.disk or 0) * sharing) + _CACHE
    return Resources(cores, memory, disk, math.ceil(task.gpus) if task.gpus else None)
