"""The command for more workers that suits this machine: a plain worker, or a submission."""

from collections.abc import Sequence

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.batch import submit
from wqtop.diagnosis.batch.order import can_hold, order_for, usable_nodes
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Fit, Resources, Status, Value
from wqtop.model.batch import SYSTEM_NAMES, Cluster

_BYTES_PER_MB = 2**20
_NO_MACHINE_HAS = Resources(memory=50_000_000, disk=500_000_000)


class Supply(Value, frozen=True):
    """More workers, for a finding's advice and command."""

    command: str | None
    verb: str = "start"
    count: int = 1

    @property
    def workers(self) -> str:
        return "a worker" if self.count == 1 else words.count(self.count, "worker")

    @property
    def fitting(self) -> str:
        """'start a worker that fits'."""
        return f"{self.action} that {words.agree(self.count, 'fit')}"

    @property
    def action(self) -> str:
        """'start a worker', 'submit 4 workers'."""
        return f"{self.verb} {self.workers}"


def supply(fits: Sequence[Fit], evidence: Evidence, seconds: float | None = None) -> Supply:
    """`seconds` is how long a job should be allowed to run."""
    manager, batch = evidence.manager, evidence.batch
    fits = servable(fits, batch.cluster)
    if not fits or evidence.route is None or manager.engine is None:
        return Supply(None)
    if batch.cluster is None:
        return Supply(commands.worker_command(manager, evidence.route, [fit.size for fit in fits]))
    order = order_for(fits, batch.cluster, seconds)
    route = submit.route_from_a_node(evidence.route, manager, batch)
    return Supply(submit.submit_command(manager, route, order, batch.cluster), "submit", order.count)


def cluster_factory(status: Status, fit: Fit) -> str | None:
    """A factory that submits workers for these tasks."""
    cluster = status.batch.cluster
    if cluster is None or status.route is None:
        return None
    route = submit.route_from_a_node(status.route, status.manager, status.batch)
    return submit.factory_command(status.manager, route, order_for([fit], cluster), cluster)


def servable(fits: Sequence[Fit], cluster: Cluster | None) -> list[Fit]:
    """Those that some worker could run."""
    nodes = usable_nodes(cluster) if cluster else []
    return [fit for fit in fits if not fit.size.over(_NO_MACHINE_HAS) and can_hold(nodes, fit.size)]


def why_unservable(fit: Fit, cluster: Cluster | None) -> str:
    if in_bytes := fit.size.over(_NO_MACHINE_HAS):
        amount = fit.size.get(in_bytes[0]) or 0
        meant = words.number(round(amount / _BYTES_PER_MB))
        return f"A request for {words.number(amount)} MB of {in_bytes[0]} looks like bytes: that would be {meant} MB."
    assert cluster is not None
    nodes = usable_nodes(cluster)
    where = SYSTEM_NAMES[cluster.system]
    if len(nodes) < len(cluster.nodes):
        where = f"partition {words.name(nodes[0].partition or '')}"
    largest = Resources.most(node.size for node in nodes)
    lacking = fit.size.over(largest)
    if not lacking:
        return f"No node in {where} has {fit.size._replace(disk=None).spelled()} together."
    who = phrases.tasks(fit.count, fit.category)
    if lacking == ("gpus",) and not largest.gpus:
        return f"No node in {where} could ever hold {who}: none has a GPU."
    return f"No node in {where} could ever hold {who}: the largest has {largest.only(lacking).spelled()}."
