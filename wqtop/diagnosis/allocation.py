"""Room for a request is not always room for the task: a manager pads what it gives.

A task's share of a worker is the largest fraction that it requests of any resource, or all of it if it requests
nothing. It is then given that share of each padded resource. `Allocation` names how versions differ.
"""

import math

from wqtop.model import Category, Resources, Worker
from wqtop.model.manager import Allocation

_PADDED = ("cores", "memory", "disk")
_DISK_FOR_SANDBOXES = 0.75
_HAIR = 1e-6


def least_given(size: Resources) -> Resources:
    """Whatever it requests, a task takes a little of everything; only a task on GPUs can do without a core."""
    cores = None if _takes_no_core(size) else max(size.cores or 0, 1)
    return Resources(cores, size.memory or 1, size.disk or 1, size.gpus)


def padded(size: Resources, category: Category, style: Allocation) -> tuple[str, ...]:
    """The resources of which the task is given its share, rather than what it requested."""
    resources = _PADDED[1:] if _takes_no_core(size) else _PADDED
    if style in ("whole", "unrequested"):
        return tuple(resource for resource in resources if not size.get(resource))
    if style == "exact":
        return tuple(resource for resource in resources if not _is_own_request(resource, size, category))
    return resources


def may_be_only_a_minimum(size: Resources, category: Category, style: Allocation) -> bool:
    """A category's minimum is listed just like a request, but earns no share: each task takes a whole worker."""
    return style in ("shares", "unrounded") and any(size) and not any(category.request)


def inflates_lists(style: Allocation) -> bool:
    """Older managers list only what a task requested itself."""
    return style not in ("whole", "unrequested")


def shared_out(worker: Worker, style: Allocation) -> Resources:
    """The amounts of which shares are taken."""
    size = worker.largest or worker.size
    cache = worker.used.disk if worker.running == 0 else worker.cache
    return size.minus(Resources(disk=cache)) if style == "exact" and cache else size


def largest_share(resource: str, whole: float | None, free: float | None, style: Allocation) -> float | None:
    """The largest share whose padding fits into what is free of one resource. None if it sets no limit."""
    if not whole or free is None:
        return None
    if style == "exact" and resource == "disk":
        free /= _DISK_FOR_SANDBOXES
    share = (math.floor(free) + 1 - _HAIR) / whole  # what is given is rounded down
    if style == "shares":  # a share is rounded up to 1/n
        return 1 / (math.ceil(1 / share) - _HAIR / whole)
    return share


def _takes_no_core(size: Resources) -> bool:
    return bool(size.gpus) and not size.cores


def _is_own_request(resource: str, size: Resources, category: Category) -> bool:
    amount = size.get(resource)
    if not amount or amount == category.request.get(resource):
        return False
    # Once a task has ended, those that request no disk are listed with what its sandbox held.
    return resource != "disk" or amount >= (category.measured.disk or 0)
