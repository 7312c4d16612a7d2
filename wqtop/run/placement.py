"""The waiting tasks, by category and size, against the workers."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop.model import RESOURCES, Category, Lists, Manager, Resources, TaskCounts, TaskGroup, WaitingGroup
from wqtop.run.pool import Pool, shared_out, without

_UNLISTED = Category("", TaskCounts())


def waiting_groups(manager: Manager, lists: Lists) -> tuple[WaitingGroup, ...]:
    if manager.tasks.waiting == 0:
        return ()
    categories = {category.name: category for category in manager.categories}
    groups = list(_listed(manager, lists, categories)) if _has_tasks(lists) else _inferred(manager)
    if not groups:
        return ()
    if lists.workers is None:
        return tuple(_estimated(group, categories.get(group.category, _UNLISTED), manager) for group in groups)
    pool = Pool(lists.workers, manager)
    # TaskVine takes the cache off a worker's disk, and remembers the most that this has ever left.
    least = pool.largest
    if pool.style == "exact":
        disks = (shared_out(worker, pool.style).disk or 0 for worker in pool.workers)
        least = least._replace(disk=max(disks, default=None))
    return tuple(_placed(group, categories.get(group.category, _UNLISTED), pool, least) for group in groups)


def groups_still_hold(before: Manager, manager: Manager, lists: Lists) -> bool:
    """Whether a new summary leaves the waiting groups as they were with the same lists, as most do."""

    def what_matters(summary: Manager) -> object:
        categories = [(one.name, one.request, one.measured.disk, one.tasks.waiting == 0) for one in summary.categories]
        return summary.engine, summary.allocation, summary.blocked_hosts, summary.tasks.waiting == 0, categories

    return lists.workers is not None and _has_tasks(lists) and what_matters(before) == what_matters(manager)


def as_listed(logged: tuple[TaskGroup, ...], manager: Manager) -> tuple[TaskGroup, ...] | None:
    """A log's waiting groups in place of the task list. None unless it has every category that waits.

    A category's request that exceeds every worker is logged as the largest worker's size, so the summary's counts.
    """
    declared = {one.name: one.request for one in manager.categories if one.tasks.waiting}
    groups = [group for group in logged if group.phase == "waiting" and group.category in declared]
    if not groups or {group.category for group in groups} != declared.keys():
        return None
    return tuple(replace(one, size=Resources.most((one.size, declared[one.category]))) for one in groups)


def _has_tasks(lists: Lists) -> bool:
    """Whether the task list can be used. An empty one needs a worker, or the summary's tasks could not have left."""
    return bool(lists.groups or (lists.groups is not None and lists.workers))


def _listed(manager: Manager, lists: Lists, categories: dict[str, Category]) -> Iterator[WaitingGroup]:
    for group in lists.groups or ():
        category = categories.get(group.category)
        if group.phase != "waiting" or group.is_library or (category and category.tasks.waiting == 0):
            continue
        size = group.size
        if category and not group.library:
            declared = category.request
            # Only a category can request part of a core, and a task's size is listed in whole ones.
            if declared.cores and int(declared.cores) == (size.cores or 0):
                size = size._replace(cores=declared.cores)
            if not manager.engine_facts.lists_category_request:
                size = size.otherwise(declared)
        yield WaitingGroup(group.category, size, group.count, group.library, group.key, lists.age(group.oldest))


def _inferred(manager: Manager) -> list[WaitingGroup]:
    """The groups by the summary. Where one category alone waits, the sum of requests gives its tasks' average."""
    groups = [WaitingGroup(one.name, one.request, one.tasks.waiting) for one in manager.categories if one.tasks.waiting]
    if not manager.categories and manager.tasks.waiting:
        groups = [WaitingGroup("", Resources(), manager.tasks.waiting)]
    if len(groups) != 1:
        return groups
    (only,) = groups
    average = Resources(*((total or 0) // only.count or None for total in manager.requested))
    return [replace(only, size=only.size.otherwise(average))]


def _placed(group: WaitingGroup, category: Category, pool: Pool, least_largest: Resources) -> WaitingGroup:
    if pool.style not in ("whole", "unrequested"):  # older managers list only what a task requested itself
        group = _deflated(group, category.request, least_largest, pool.largest)
    too_small = pool.capacities.too_little(group.size, pool.everyone)
    too_small["disk"] |= pool.without_disk
    if_empty = without(pool.everyone, too_small)
    ruled_out = tuple(len(workers) for workers in too_small.values())
    group = replace(group, ruled_out=ruled_out, if_empty=if_empty, blocked=if_empty & pool.blocked)
    if not if_empty:
        somewhere = tuple(resource for resource, workers in too_small.items() if workers)
        everywhere = tuple(resource for resource in somewhere if too_small[resource] == pool.everyone)
        return replace(group, lacking=everywhere or somewhere)
    open_hosts = if_empty - pool.blocked
    if group.library:  # a function call takes nothing but a slot in its library
        return replace(group, room=open_hosts)
    room, lacking = pool.room(group.size, category, open_hosts)
    only_shared_room = bool(room) and not room & pool.empty
    # A category's minimum is listed just like a request, but earns no share: each task takes a whole worker.
    may_be_a_minimum = pool.style in ("shares", "unrounded") and any(group.size) and not any(category.request)
    return replace(group, room=room, lacking=lacking, may_need_whole_worker=only_shared_room and may_be_a_minimum)


def _estimated(group: WaitingGroup, category: Category, manager: Manager) -> WaitingGroup:
    """The group against the summary's totals, for lack of a worker list."""
    workers = manager.workers.machines
    if not workers:
        return group
    # TaskVine does not report its largest worker, which lies between the average one and all of them together.
    average = Resources(*(total and total / workers for total in manager.total))
    least, most = manager.largest.otherwise(average), manager.largest.otherwise(manager.total)
    if manager.cache:
        least = least.minus(Resources(disk=manager.cache / workers))
    group = _deflated(group, category.request, least, most)
    lacking = group.size.over(most)
    if not lacking and category.workers_able == 0 and not category.learning:
        lacking = group.size.over(average)
    return replace(group, lacking=lacking)


def _deflated(group: WaitingGroup, declared: Resources, least: Resources, most: Resources) -> WaitingGroup:
    """The group without the amounts that the manager may have made up. Its largest worker lies within the two bounds.

    When one resource exceeds every worker, those that a task did not request are listed as the largest worker's.
    A task may also request just that much, so all that is known of such an amount is that it is no larger.
    """
    exceeding = [resource for resource in group.size.over(least) if most.get(resource)]
    if not exceeding:
        return group
    suspect = []
    for resource, amount, asked, low, high in zip(RESOURCES, group.size, declared, least, most, strict=True):
        if not amount or amount == asked:
            continue
        if low is not None and high is not None and low <= amount <= high:
            suspect.append(resource)
    if suspect == exceeding and len(suspect) == 1:  # it cannot have inflated itself
        return group
    if group.size.over(least) == ("disk",) and "disk" in suspect:  # nor can a request that a cache leaves no room for
        suspect.remove("disk")
    size = group.size._replace(**{resource: declared.get(resource) for resource in suspect})
    return replace(group, size=size, hidden=tuple(resource for resource in suspect if not declared.get(resource)))
