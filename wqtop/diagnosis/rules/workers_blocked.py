from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.pool import members
from wqtop.model import Finding, State


def workers_blocked(evidence: Evidence) -> Iterator[Finding]:
    workers = evidence.lists.workers or ()
    for fits in phrases.by_category(fit for fit in evidence.fits if fit.blocked and fit.blocked == fit.if_empty):
        hosts = sorted({words.name(workers[index].host or "") for fit in fits for index in members(fit.blocked)})
        yield phrases.about(
            fits,
            Finding(
                "workers-blocked",
                State.STUCK,
                f"{phrases.subject(fits)} fits only blocked hosts",
                f"{phrases.waiting(fits, 'fit')} only workers on blocked hosts: {words.listing(hosts)}.",
                "Call unblock_host() in the application, or start a worker on another host:",
                commands.worker_command(evidence.manager, evidence.route, (fit.size for fit in fits)),
            ),
        )
