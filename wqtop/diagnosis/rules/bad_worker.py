"""Workers that fail what others succeed at. One that fails quickly swallows a queue, and looks like throughput."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis import applications, failures, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.rule import Rule
from wqtop.diagnosis.suspects import Record, Suspects, has_good_worker, suspects, suspects_beside_long_tasks
from wqtop.model import Code, Finding, Lists, State
from wqtop.model.log import RECENT_SECONDS, Failures, LoggedWorker, RunLog

_CHECK_FIRST = "The later tasks may be at fault instead: first see that one succeeds on another worker. "


def bad_worker(evidence: Evidence) -> Iterator[Finding]:
    if (found := _suspects(evidence)) is None or evidence.log is None:
        return
    record, main = Record.of(found.workers), _main_failure(found.workers, evidence.log)
    hosts = sorted({worker.host for worker in found.workers})
    bad_hosts = _bad_hosts(found, evidence.log)
    who = _who(found.workers, hosts, whole_hosts=bad_hosts == hosts)
    finding = Finding(
        Code.BAD_WORKER,
        State.WARNING,
        phrases.likely(f"{_who_in_brief(found.workers, hosts, bad_hosts)}: {failures.in_brief(main)}", found.certain),
        f"{_capital(who)} failed {record.failed:,} of {words.count(record.outcomes, 'task')}, "
        f"while {_the_others(found)}. They {failures.how_it_ended(main)}.{failures.asked_and_used(main.excess)}",
        ("" if found.certain else _CHECK_FIRST) + _advice(bad_hosts, evidence),
        cause=main.cause,
        hosts=tuple(hosts),
        categories=(main.category,),
        tasks=record.failed,
        certain=found.certain,
    )
    yield _after_blocking(finding) if _are_blocked(hosts, evidence) else finding


def _the_others(found: Suspects) -> str:
    if found.outlasting:
        running = sum(worker.running for worker in found.outlasting)
        return f"the others failed {found.others.failed:,} and have run {running:,} for far longer"
    return f"the others failed {found.others.failed:,} of {found.others.outcomes:,}"


def _bad_hosts(found: Suspects, log: RunLog) -> list[str]:
    hosts = {worker.host for worker in found.workers} - {worker.host for worker in found.outlasting}
    return [host for host in sorted(hosts) if not has_good_worker(host, log)]


def _are_blocked(hosts: list[str], evidence: Evidence) -> bool:
    names = {_name_known_to_manager(host, evidence.lists) for host in hosts}
    return not evidence.ended and names.issubset(evidence.manager.blocked_hosts)


def _after_blocking(finding: Finding) -> Finding:
    summary = f"{finding.summary} {'It is' if len(finding.hosts) == 1 else 'They are'} blocked now."
    return replace(finding, state=State.NOTE, summary=summary, advice="Run the tasks that failed again.")


def failures_of_bad_workers(evidence: Evidence) -> Counter[str]:
    """By category. The log has that for each host, but for a single worker only its main failure."""
    log, found, counts = evidence.log, _suspects(evidence), Counter[str]()
    if found is None or log is None:
        return counts
    bad_hosts = _bad_hosts(found, log)
    for one in log.failures.values():
        counts[one.category] += sum(tasks for host, tasks in one.hosts.items() if host in bad_hosts)
    for worker in found.workers:
        main = _main_failure([worker], log)
        if worker.host not in bad_hosts or worker.host not in main.hosts:
            counts[main.category] += worker.failed
    return counts


def _suspects(evidence: Evidence) -> Suspects | None:
    if evidence.log is None:
        return None
    if evidence.ended:
        return suspects(evidence.log, None)
    now = evidence.log_clock
    return suspects(evidence.log, now - RECENT_SECONDS) or suspects_beside_long_tasks(evidence.log, now)


def _main_failure(workers: list[LoggedWorker], log: RunLog) -> Failures:
    return log.failures[max(workers, key=lambda worker: worker.failed).main_failure or ""]


def _who(workers: list[LoggedWorker], hosts: list[str], *, whole_hosts: bool) -> str:
    if whole_hosts:
        return f"{'host' if len(hosts) == 1 else 'hosts'} {words.listing(map(words.name, hosts))}"
    if len(workers) == 1:
        return f"worker {words.name(workers[0].address or workers[0].id)} on {words.name(hosts[0])}"
    return f"{len(workers):,} workers on {words.listing(map(words.name, hosts))}"


def _who_in_brief(workers: list[LoggedWorker], hosts: list[str], bad_hosts: list[str]) -> str:
    if len(hosts) == 1 and bad_hosts:
        return f"bad host {words.name(hosts[0])}"
    return "bad worker" if len(workers) == 1 else f"{len(workers):,} bad workers"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _advice(bad_hosts: list[str], evidence: Evidence) -> str:
    if not bad_hosts:
        return "Stop such a worker, and compare how it was started with the good ones on its host."
    return applications.keep_away(evidence, [_name_known_to_manager(host, evidence.lists) for host in bad_hosts])


def _name_known_to_manager(host: str, lists: Lists) -> str:
    """A manager blocks hosts by name, and a transactions log has only their addresses."""
    return next((one.host for one in lists.workers or () if one.host and one.address.startswith(f"{host}:")), host)


RULE = Rule(Code.BAD_WORKER, bad_worker)
