"""Each category's share of the verdict."""

from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence, without_libraries
from wqtop.model import CategoryStatus, Finding, Fit, Resources, State, TaskCounts


def categories(evidence: Evidence, findings: tuple[Finding, ...]) -> tuple[CategoryStatus, ...]:
    """Worst first. The task list supplies those that the summary leaves out."""
    counts = {
        one.name: without_libraries(one.tasks, evidence.libraries[one.name]) for one in evidence.manager.categories
    }
    declared = {one.name: one.request for one in evidence.manager.categories}
    fits = {group[0].category: group for group in phrases.by_category(evidence.fits)}
    given = {group.category: group.size for group in evidence.running_groups if not group.is_library}
    if evidence.lists.groups is not None:
        for name in (given.keys() | fits.keys()) - counts.keys():
            counts[name] = TaskCounts(phrases.count(fits.get(name, [])), evidence.running[name])
    worst = {name: finding for finding in reversed(findings) for name in finding.categories}
    general = next((one for one in findings if not one.categories and one.code in ("stale", "retrying")), None)
    able = {one.name: one.workers_able for one in evidence.manager.categories}

    def status(name: str, tasks: TaskCounts) -> CategoryStatus:
        finding = (general if tasks.unfinished else None) or worst.get(name)
        progress = evidence.past.categories.get(name)
        sizes = [fit.size for fit in fits.get(name, ())] or [
            declared.get(name, Resources()),
            given.get(name, Resources()),
        ]
        needs = Resources.most(sizes)
        return CategoryStatus(
            name=name,
            state=max(State.of(tasks), finding.state if finding else State.IDLE),
            tasks=tasks,
            needs=needs if any(needs) or any(fit.group for fit in fits.get(name, ())) else None,
            library=any(fit.library for fit in fits.get(name, ())),
            fits=_fewest_fitting(fits[name], able.get(name)) if name in fits else None,
            finding=finding,
            last_success=progress.last_success if progress else None,
        )

    rows = (status(name, tasks) for name, tasks in counts.items())
    return tuple(sorted(rows, key=lambda row: (-row.state, -(row.tasks.waiting or 0), row.name)))


def _fewest_fitting(fits: list[Fit], workers_able: int | None) -> int | None:
    if fits[0].ruled_out is None:
        return 0 if fits[0].lacking else workers_able or None
    return min(fit.if_empty.bit_count() for fit in fits)
