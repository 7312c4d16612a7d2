"""Each category's share of the verdict."""

from msgspec.structs import replace

from wqtop.diagnosis import phrases
from wqtop.diagnosis.evidence import Evidence, stopped, without_bad_exits, without_libraries
from wqtop.diagnosis.rules import RULE_OF
from wqtop.model import Category, CategoryStatus, Finding, Fit, Resources, State, TaskCounts
from wqtop.model.log import LoggedCategory
from wqtop.model.rebuilt import category_of


def categories(evidence: Evidence, findings: tuple[Finding, ...], *, ended: bool) -> tuple[CategoryStatus, ...]:
    """Worst first."""
    fits = {group[0].category: group for group in phrases.by_category(evidence.fits)}
    given = {group.category: group.size for group in evidence.running_tasks}
    worst = {name: finding for finding in reversed(findings) for name in finding.categories}
    general = _of_whole_manager(findings)
    rows = []
    for category in _listed(evidence, fits):
        name = category.name
        finding = general if general and category.tasks.unfinished else worst.get(name)
        row = _status(category, finding, fits.get(name, []), given.get(name, Resources()), evidence)
        rows.append(_after_the_end(row) if ended else row)
    return tuple(sorted(rows, key=lambda row: (-row.state, -(row.tasks.waiting or 0), row.name)))


def _after_the_end(row: CategoryStatus) -> CategoryStatus:
    state = max(row.finding.state, State.IDLE) if row.finding else State.IDLE
    return replace(row, state=state, tasks=stopped(row.tasks), fits=None)


def _of_whole_manager(findings: tuple[Finding, ...]) -> Finding | None:
    return next((one for one in findings if RULE_OF[one.code].whole_manager and not one.categories), None)


def _listed(evidence: Evidence, fits: dict[str, list[Fit]]) -> list[Category]:
    """Without libraries. The task list supplies the categories that the summary leaves out."""
    listed = {
        one.name: replace(one, tasks=without_libraries(one.tasks, evidence.libraries[one.name]))
        for one in evidence.manager.categories
    }
    if evidence.lists.groups is not None:
        for name in (evidence.running.keys() | fits.keys()) - listed.keys():
            listed[name] = Category(name, TaskCounts(phrases.count(fits.get(name, [])), evidence.running[name]))
    if evidence.log and not evidence.source.is_rebuilt:
        for logged in evidence.log.categories.values():
            listed[logged.name] = _with_log(listed.get(logged.name), logged, whole=evidence.log.whole)
    return list(listed.values())


def _with_log(category: Category | None, logged: LoggedCategory, *, whole: bool) -> Category:
    """A manager no longer lists a category once all its tasks have failed."""
    if category is None:
        return category_of(logged)
    return replace(
        category, tasks=without_bad_exits(category.tasks, logged.tasks if whole else None, logged.exited_badly)
    )


def _last_success(name: str, evidence: Evidence) -> float | None:
    if evidence.log and name in evidence.log.categories:
        return evidence.log.categories[name].last_success
    return evidence.history.of(name).last_success


def _status(
    category: Category, finding: Finding | None, fits: list[Fit], given: Resources, evidence: Evidence
) -> CategoryStatus:
    return CategoryStatus(
        name=category.name,
        state=max(State.of(category.tasks), finding.state if finding else State.IDLE),
        tasks=category.tasks,
        needs=_needs(category, fits, given),
        library=any(fit.library for fit in fits),
        fits=_fewest_fitting(fits, category.workers_able),
        finding=finding,
        last_success=_last_success(category.name, evidence),
    )


def _needs(category: Category, fits: list[Fit], given: Resources) -> Resources | None:
    """What its waiting tasks ask for or, if none waits, what it declares and its running tasks were given."""
    needs = Resources.most([fit.size for fit in fits] or [category.request, given])
    is_known = any(needs) or any(fit.group for fit in fits)
    return needs if is_known else None


def _fewest_fitting(fits: list[Fit], workers_able: int | None) -> int | None:
    if not fits:
        return None
    if fits[0].ruled_out is None:
        return 0 if fits[0].lacking else workers_able or None
    return min(fit.if_empty.bit_count() for fit in fits)
