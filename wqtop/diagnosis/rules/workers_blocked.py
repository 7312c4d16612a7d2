"""Waiting tasks that fit only workers on hosts that the manager has blocked."""

from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.diagnosis.batch.submit import supply
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.worker_sets import members
from wqtop.model import Code, Finding, State


def workers_blocked(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.lists.workers or ()
    for fits in phrases.by_category(fit for fit in evidence.fits if fit.blocked and fit.blocked == fit.if_empty):
        hosts = sorted({words.name(workers[index].host or "") for fit in fits for index in members(fit.blocked)})
        more = supply(fits, evidence)
        yield phrases.about(
            fits,
            Finding(
                Code.WORKERS_BLOCKED,
                State.STUCK,
                f"{phrases.subject(fits)} fits only blocked hosts",
                f"{phrases.waiting(fits, 'fit')} only workers on blocked hosts: {words.listing(hosts)}.",
                phrases.lead_in(
                    f"Call unblock_host() in the application, or {more.action} on another host", more.command
                ),
                more.command,
            ),
        )


RULE = Rule(Code.WORKERS_BLOCKED, workers_blocked, overruled_by=(Code.STALE, Code.NO_WORKERS))
