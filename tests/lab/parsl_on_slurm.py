"""A Parsl run whose workers are Slurm jobs: `parsl_on_slurm.py ENGINE PORT`."""

import sys

import parsl
from parsl.executors import WorkQueueExecutor
from parsl.executors.taskvine import TaskVineExecutor, TaskVineManagerConfig
from parsl.providers import SlurmProvider


@parsl.bash_app
def step():
    return "sleep 3600"


def executor(engine, port):
    provider = SlurmProvider(init_blocks=1, max_blocks=1, exclusive=False)
    if engine == "wq":
        return WorkQueueExecutor(port=port, provider=provider)
    manager = TaskVineManagerConfig(port=port)
    return TaskVineExecutor(manager_config=manager, worker_launch_method="provider", provider=provider)


if __name__ == "__main__":
    parsl.load(parsl.Config(executors=[executor(sys.argv[1], int(sys.argv[2]))]))
    step().result()
