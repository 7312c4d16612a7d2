"""One rule for each finding. `docs/verdicts.md` says what each means."""

from wqtop.diagnosis.batch import queued_workers
from wqtop.diagnosis.rules import (
    bad_worker,
    contact,
    failing,
    fast_worker,
    manager_bound,
    no_workers,
    not_dispatched,
    notes,
    retrying,
    rules_left,
    stale,
    stalled,
    too_big,
    whole_worker,
    workers_blocked,
    workers_full,
)

RULES = (
    stale.RULE,
    contact.UNREACHABLE,
    retrying.RULE,
    no_workers.RULE,
    too_big.RULE,
    workers_blocked.RULE,
    bad_worker.RULE,
    failing.FAILING,
    rules_left.RULE,
    queued_workers.EXPIRING_RULE,
    manager_bound.RULE,
    stalled.RULE,
    not_dispatched.RULE,
    whole_worker.RULE,
    workers_full.RULE,
    contact.NOT_ANSWERING,
    failing.FEW_FAILURES,
    fast_worker.RULE,
    notes.SLOWED_DOWN,
    notes.HIDDEN_ERRORS,
    notes.INSTANT_TASKS,
    notes.WORKER_CHURN,
)
"""In the order in which they are tried, and in which findings of one state are shown."""

RULE_OF = {rule.code: rule for rule in RULES}
