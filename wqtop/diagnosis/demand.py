"""What the waiting tasks ask for, by category and size."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop.model import RESOURCES, Category, Fit, Lists, Manager, Resources, TaskGroup, Value


class LargestWorker(Value, frozen=True):
    """Bounds on what the manager takes to be the most of each resource on any worker."""

    least: Resources
    most: Resources


def demand(manager: Manager, lists: Lists) -> list[Fit]:
    """Not yet compared with any worker."""
    return list(_listed(manager, lists) if is_listed(lists) else _inferred(manager))


def is_listed(lists: Lists) -> bool:
    """Without a worker, the summary's tasks cannot have left the queue before an empty list was read."""
    return bool(lists.groups or (lists.groups is not None and lists.workers))


def _listed(manager: Manager, lists: Lists) -> Iterator[Fit]:
    categories = {category.name: category for category in manager.categories}
    for group in lists.groups or ():
        category = categories.get(group.category)
        if group.phase != "waiting" or group.is_library or (category and category.tasks.waiting == 0):
            continue
        size = _listed_size(group, category, manager)
        yield Fit(group.category, size, group.count, group.library, group.key, lists.age(group.oldest))


def _listed_size(group: TaskGroup, category: Category | None, manager: Manager) -> Resources:
    if category is None or group.library:
        return group.size
    size = _with_part_of_a_core(group.size, category.request)
    return size if manager.engine_facts.lists_category_request else size.otherwise(category.request)


def _with_part_of_a_core(size: Resources, declared: Resources) -> Resources:
    """Only a category can request part of a core, and a task's size is given in whole ones."""
    if declared.cores and int(declared.cores) == (size.cores or 0):
        return size._replace(cores=declared.cores)
    return size


def _inferred(manager: Manager) -> Iterator[Fit]:
    """Where one category alone waits, the manager's sum of requests tells what its tasks ask for on average."""
    waiting = [Fit(one.name, one.request, one.tasks.waiting) for one in manager.categories if one.tasks.waiting]
    if not manager.categories and manager.tasks.waiting:
        waiting = [Fit("", Resources(), manager.tasks.waiting)]
    if len(waiting) != 1:
        yield from waiting
        return
    (only,) = waiting
    average = Resources(*((total or 0) // only.count or None for total in manager.requested))
    yield replace(only, size=only.size.otherwise(average))


def deflated(fit: Fit, declared: Resources, largest: LargestWorker) -> Fit:
    """When one resource exceeds every worker, those that a task did not request are given as the largest worker's.

    A task may also request just that much, so all that is known of such an amount is that it is no larger.
    """
    size = fit.size
    exceeding = [resource for resource in size.over(largest.least) if largest.most.get(resource)]
    if not exceeding:
        return fit
    suspect = [resource for resource in RESOURCES if _may_be_inflated(resource, size, declared, largest)]
    if suspect == exceeding and len(suspect) == 1:  # it cannot have inflated itself
        return fit
    return _as_declared(fit, suspect, declared)


def _as_declared(fit: Fit, resources: list[str], declared: Resources) -> Fit:
    size = fit.size._replace(**{resource: declared.get(resource) for resource in resources})
    return replace(fit, size=size, hidden=tuple(resource for resource in resources if not declared.get(resource)))


def _may_be_inflated(resource: str, size: Resources, declared: Resources, largest: LargestWorker) -> bool:
    amount, least, most = size.get(resource), largest.least.get(resource), largest.most.get(resource)
    if not amount or amount == declared.get(resource) or least is None or most is None:
        return False
    return least <= amount <= most
