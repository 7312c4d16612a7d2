"""Made-up jobs beside the made-up managers of the diagnosis tests."""

from msgspec.structs import replace

from tests.diagnosis.scene import NOW, TARGET, Watch
from wqtop.model import Resources
from wqtop.model.batch import BatchReading, Cluster, Destination, Job, Machine, NodeKind
from wqtop.model.local import LocalFactory, ProcessesReading

NODE = NodeKind(Resources(32, 128_000, None, 0), "batch", default=True, time_limit=7200)
SLURM = Cluster("slurm", nodes=(NODE,))
MACHINE = Machine("login1", ("127.0.0.1", "10.0.0.9"), utc_offset=3600)
GENOME = Destination("wq", None, TARGET.host, TARGET.port)
SIZE = Resources(4, 8000, None, 0)


def job(state="queued", **fields) -> Job:
    usual = Job("slurm", "11", state, GENOME, size=SIZE, offers=SIZE, submitted=NOW - 600, output="/home/slurm-11.out")
    return replace(usual, **fields)


def factory(**fields) -> LocalFactory:
    options = (("--batch-type", "slurm"), ("--manager-name", "genome"), ("--memory", "8000"), ("--ssl", None))
    usual = LocalFactory(
        77, "wq", "work_queue_factory", options, "/home", "/home/scratch", batch_type="slurm", project="genome"
    )
    return replace(usual, **{"size": Resources(memory=8000)} | fields)


class ClusterWatch(Watch):
    def jobs(self, *jobs: Job, cluster=SLURM, factories=(), managers=(), machine=MACHINE, **fields) -> None:
        self._ledger.apply(
            ProcessesReading(self.now, "processes", tuple(managers), tuple(factories), lists_managers=False)
        )
        self._ledger.apply(BatchReading(self.now, "batch", cluster, machine, jobs, **fields))


def judged(state, *jobs: Job, **facts):
    watch = ClusterWatch()
    watch.ask(state)
    watch.jobs(*jobs, **facts)
    return watch.ask(state)
