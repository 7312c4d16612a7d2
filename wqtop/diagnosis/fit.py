"""The waiting tasks, by category and size, against the workers."""

from msgspec.structs import replace

from wqtop.diagnosis import allocation
from wqtop.diagnosis.demand import LargestWorker, deflated, demand, is_listed
from wqtop.diagnosis.pool import Pool, without
from wqtop.model import Category, Fit, Lists, Manager, Resources, TaskCounts

_UNLISTED = Category("", TaskCounts())


def fits(manager: Manager, lists: Lists) -> tuple[Fit, ...]:
    waiting = [] if manager.tasks.waiting == 0 else demand(manager, lists)
    if not waiting:
        return ()
    categories = {category.name: category for category in manager.categories}
    if lists.workers is None:
        return tuple(_estimated(fit, categories.get(fit.category, _UNLISTED), manager) for fit in waiting)
    pool = Pool(lists.workers, manager)
    largest = _largest_listed(pool)
    return tuple(_placed(fit, categories.get(fit.category, _UNLISTED), pool, largest) for fit in waiting)


def fits_still_hold(before: Manager, manager: Manager, lists: Lists) -> bool:
    """Whether a new summary leaves `fits` as they were with the same lists, as most do."""
    return lists.workers is not None and is_listed(lists) and _what_placing_uses(before) == _what_placing_uses(manager)


def _what_placing_uses(manager: Manager) -> object:
    categories = [(one.name, one.request, one.measured.disk, one.tasks.waiting == 0) for one in manager.categories]
    return manager.engine, manager.allocation, manager.blocked_hosts, manager.tasks.waiting == 0, categories


def _largest_listed(pool: Pool) -> LargestWorker:
    """TaskVine takes the cache off a worker's disk, and remembers the most that this has ever left."""
    if pool.style != "exact":
        return LargestWorker(pool.largest, pool.largest)
    disks = (allocation.shared_out(worker, pool.style).disk or 0 for worker in pool.workers)
    return LargestWorker(pool.largest._replace(disk=max(disks, default=None)), pool.largest)


def _placed(fit: Fit, category: Category, pool: Pool, largest: LargestWorker) -> Fit:
    if allocation.inflates_lists(pool.style):
        fit = deflated(fit, category.request, largest)
    too_small = pool.capacities.too_little(fit.size, pool.everyone)
    if_empty = without(pool.everyone, too_small)
    ruled_out = tuple(workers.bit_count() for workers in too_small.values())
    fit = replace(fit, ruled_out=ruled_out, if_empty=if_empty, blocked=if_empty & pool.blocked)
    if not if_empty:
        return replace(fit, lacking=_why_none_fits(too_small, pool.everyone))
    open_hosts = if_empty & ~pool.blocked
    if fit.library:  # a function call takes nothing but a slot in its library
        return replace(fit, room=open_hosts)
    room, lacking = pool.room(fit.size, category, open_hosts)
    only_shared_room = bool(room) and not room & pool.empty
    doubtful = only_shared_room and allocation.may_be_only_a_minimum(fit.size, category, pool.style)
    return replace(fit, room=room, lacking=lacking, may_need_whole_worker=doubtful)


def _why_none_fits(too_small: dict[str, int], everyone: int) -> tuple[str, ...]:
    """The resources that no worker has enough of or, failing that, those that none has together."""
    somewhere = tuple(resource for resource, workers in too_small.items() if workers)
    return tuple(resource for resource in somewhere if too_small[resource] == everyone) or somewhere


def _estimated(fit: Fit, category: Category, manager: Manager) -> Fit:
    """Without a worker list."""
    workers = manager.workers.machines
    if not workers:
        return fit
    # TaskVine does not report its largest worker, which lies between the average one and all of them together.
    average = Resources(*(total and total / workers for total in manager.total))
    largest = LargestWorker(manager.largest.otherwise(average), manager.largest.otherwise(manager.total))
    if manager.cache:
        largest = replace(largest, least=largest.least.minus(Resources(disk=manager.cache / workers)))
    fit = deflated(fit, category.request, largest)
    lacking = fit.size.over(largest.most)
    if not lacking and category.workers_able == 0 and not category.learning:
        lacking = fit.size.over(average)
    return replace(fit, lacking=lacking)
