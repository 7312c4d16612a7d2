"""Managers whose workers are to come from a batch system: `lab.py --stages cluster.py -- slurm.py COMMAND`."""

from __future__ import annotations

from stages import FOREVER, Queue, Stage, main


def waiting(q: Queue) -> None:
    q.submit(12, FOREVER, "simulate", cores=1, memory=1000, disk=100)


def nameless(q: Queue) -> None:
    q.project = None
    waiting(q)


def unsized(q: Queue) -> None:
    q.submit(2, FOREVER)


def large(q: Queue) -> None:
    q.submit(2, FOREVER, "assemble", cores=1, memory=64_000, disk=100)


def middling(q: Queue) -> None:
    q.submit(2, FOREVER, "merge", cores=1, memory=3000, disk=100)


def needs_gpu(q: Queue) -> None:
    q.submit(1, FOREVER, "train", cores=1, memory=1000, disk=100, gpus=1)


def large_beside_running(q: Queue) -> None:
    q.submit(1, FOREVER, "simulate", cores=1, memory=1000, disk=100)
    large(q)


def beyond_any_node(q: Queue) -> None:
    q.submit(2, FOREVER, "assemble", cores=1, memory=2_000_000, disk=100)


def without_workers(setup=waiting, **facts) -> Stage:
    return Stage(setup, "stuck", "no-workers", workers=(), **facts)


STAGES = {
    "bare": without_workers(),
    "nameless": without_workers(nameless, in_catalog=False),
    "unsized": without_workers(unsized),
    "tls": without_workers(ssl=True),
    "too-big": Stage(large, "stuck", "too-big", "assemble", ("memory",)),
    "gpu": Stage(needs_gpu, "stuck", "too-big", "train", ("gpus",)),
    "beyond": without_workers(beyond_any_node),
    "queued": without_workers(),
    "closed": without_workers(),
    "held": without_workers(),
    "small": without_workers(large),
    "dying": without_workers(),
    "dying-array": without_workers(),
    "left": without_workers(),
    "astray": without_workers(),
    "factory": without_workers(),
    "small-factory": without_workers(large),
    "filed-factory": without_workers(middling),
    "busy-factory": Stage(large_beside_running, "stuck", "too-big", "assemble", ("memory",)),
    "explained": without_workers(),
    "twin-1": without_workers(),
    "twin-2": without_workers(),
}

if __name__ == "__main__":
    main(STAGES)
