"""The waiting tasks, by category and size, against the workers."""

from collections.abc import Iterator
from functools import reduce
from operator import and_

from msgspec.structs import replace

from wqtop.diagnosis.pool import Pool
from wqtop.model import RESOURCES, Category, Fit, Lists, Manager, Resources


def fits(manager: Manager, lists: Lists) -> tuple[Fit, ...]:
    if manager.tasks.waiting == 0:
        return ()
    categories = {category.name: category for category in manager.categories}
    # Without a worker, the summary's tasks cannot have left the queue before the list was read.
    listed = lists.groups or (lists.groups is not None and lists.workers)
    demand = list(_listed(manager, lists, categories) if listed else _inferred(manager))
    if lists.workers is None or not demand:
        return tuple(
            replace(fit, lacking=_likely_lacking(fit, categories.get(fit.category), manager)) for fit in demand
        )
    pool = Pool(lists.workers, manager)
    known: dict[tuple[Resources, Resources, bool], Fit] = {}

    def placed(fit: Fit) -> Fit:
        declared = categories[fit.category].request if fit.category in categories else Resources()
        key = (fit.size, declared, fit.library is None)
        if key not in known:
            known[key] = _place(fit, declared, pool)
        return replace(
            known[key], category=fit.category, count=fit.count, library=fit.library, group=fit.group, waited=fit.waited
        )

    return tuple(map(placed, demand))


def _listed(manager: Manager, lists: Lists, categories: dict[str, Category]) -> Iterator[Fit]:
    for group in lists.groups or ():
        category = categories.get(group.category)
        if group.phase != "waiting" or group.is_library or (category and category.tasks.waiting == 0):
            continue
        size = group.size
        if category and not group.library and not manager.engine_facts.lists_category_request:
            size = size.otherwise(category.request)
        yield Fit(group.category, size, group.count, group.library, group.key, lists.age(group.oldest))


def _inferred(manager: Manager) -> Iterator[Fit]:
    """Where one category alone waits, the manager's sum of requests tells what its tasks ask for on average."""
    waiting = [(one.name, one.tasks.waiting, one.request) for one in manager.categories if one.tasks.waiting]
    if not manager.categories and manager.tasks.waiting:
        waiting = [("", manager.tasks.waiting, Resources())]
    for name, count, request in waiting:
        if len(waiting) == 1:
            request = request.otherwise(Resources(*((total or 0) // count or None for total in manager.requested)))
        yield Fit(name, request, count)


def _place(fit: Fit, declared: Resources, pool: Pool) -> Fit:
    size = fit.size
    enough = pool.enough(size)
    if pool.everyone and not all(enough):
        size = _deflated(size, pool.largest, declared)
        enough = pool.enough(size)
    if_empty = reduce(and_, enough)
    open_hosts = if_empty & ~pool.blocked
    if not if_empty:
        nowhere = tuple(resource for resource, mask in zip(RESOURCES, enough, strict=True) if not mask)
        somewhere = tuple(resource for resource, mask in zip(RESOURCES, enough, strict=True) if mask != pool.everyone)
        room, lacking = 0, (nowhere or somewhere) if pool.everyone else ()
    elif fit.library:
        room, lacking = open_hosts, ()  # a function call takes nothing but a slot in its library
    else:
        room, lacking = pool.room(size, declared, open_hosts)
    return replace(
        fit,
        size=size,
        ruled_out=tuple((pool.everyone & ~mask).bit_count() for mask in enough),
        if_empty=if_empty,
        blocked=if_empty & pool.blocked,
        room=room,
        lacking=lacking,
    )


def _deflated(size: Resources, largest: Resources, declared: Resources) -> Resources:
    """When one resource exceeds every worker, those that a task did not request are listed as a whole worker's.

    A task may also ask for just that much. So cores and memory, which a worker must be told, are dropped only if the
    disk matches too; a worker takes all its disk unless told otherwise.
    """
    whole = [name for name, need, most in zip(RESOURCES, size, largest, strict=True) if need and need == most]
    unrequested = whole if {"cores", "memory", "disk"} <= set(whole) else ["disk"]
    return size._replace(
        **{
            name: declared.get(name) or (None if name in unrequested and name != "gpus" else size.get(name))
            for name in whole
        }
    )


def _likely_lacking(fit: Fit, category: Category | None, manager: Manager) -> tuple[str, ...]:
    """Without a worker list: the resources of which no worker seems to have enough."""
    workers = manager.workers.machines
    if not workers:
        return ()
    lacking = fit.size.over(manager.largest.otherwise(manager.total))
    if not lacking and category and category.workers_able == 0 and not category.learning:
        # TaskVine does not report its largest worker, so the average one has to say what is missing.
        return fit.size.over(Resources(*(total and total / workers for total in manager.total)))
    return lacking
