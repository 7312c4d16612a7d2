"""One rule for each finding. `docs/verdicts.md` says what each means."""

from collections.abc import Callable, Iterable

from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rules.contact import not_answering, stale, unreachable
from wqtop.diagnosis.rules.failing import failing
from wqtop.diagnosis.rules.manager_bound import manager_bound
from wqtop.diagnosis.rules.no_workers import no_workers
from wqtop.diagnosis.rules.not_dispatched import not_dispatched
from wqtop.diagnosis.rules.notes import instant_tasks, worker_churn
from wqtop.diagnosis.rules.retrying import retrying
from wqtop.diagnosis.rules.stalled import stalled
from wqtop.diagnosis.rules.too_big import too_big
from wqtop.diagnosis.rules.workers_blocked import workers_blocked
from wqtop.diagnosis.rules.workers_full import whole_worker, workers_full
from wqtop.model import Finding

Rule = Callable[[Evidence], Iterable[Finding]]

# In order of precedence, each with the earlier findings that explain the same tasks better.
RULES: tuple[tuple[Rule, frozenset[str]], ...] = tuple(
    (rule, frozenset(["stale", *overruled_by.split()]))
    for rule, overruled_by in (
        (stale, ""),
        (unreachable, ""),
        (retrying, ""),
        (no_workers, "retrying"),
        (too_big, "no-workers"),
        (workers_blocked, "no-workers"),
        (failing, "retrying"),
        (manager_bound, "no-workers retrying"),
        (stalled, "no-workers retrying failing manager-bound"),
        (not_dispatched, "no-workers retrying manager-bound too-big workers-blocked"),
        (whole_worker, "no-workers retrying manager-bound stalled not-dispatched too-big workers-blocked"),
        (
            workers_full,
            "no-workers retrying manager-bound stalled not-dispatched too-big workers-blocked failing whole-worker",
        ),
        (not_answering, ""),
        (instant_tasks, ""),
        (worker_churn, "retrying"),
    )
)
