from collections.abc import Iterator

from wqtop import words
from wqtop.diagnosis import commands, phrases
from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Finding, Resources, State


def no_workers(evidence: Evidence) -> Iterator[Finding]:
    if evidence.machines != 0 or not evidence.fits:
        return
    manager, fits = evidence.manager, evidence.fits
    brief, history, check = _history(evidence)
    factories, factory_check = _factories(evidence)
    most = Resources.most(fit.size for fit in fits)
    gpus = f" They need up to {words.count(most.gpus, 'GPU')} each." if most.gpus else ""
    # The record that a manager sends on first entering wait() cannot show a worker yet.
    spent = dict(manager.time)
    first_record = spent.get("waiting", 1) < 1 and spent.get("application", 0) >= (evidence.uptime or 0) / 2 - 1
    if first_record and not evidence.live:
        brief, history = "likely no worker yet", "likely no worker has joined, though a first record never shows one"
    yield phrases.about(
        fits,
        Finding(
            "no-workers",
            State.STUCK,
            brief,
            f"{phrases.waiting(fits, 'wait')}, and {history}.{gpus}{factories}",
            f"{check or factory_check}Start a worker:",
            commands.worker_command(manager, evidence.route, [most]),
            certain=evidence.live or not first_record,
            at_least=evidence.uptime if manager.workers.joined == 0 else None,
            at_most=0 if first_record and not evidence.live else None,
        ),
    )


def _history(evidence: Evidence) -> tuple[str, str, str]:
    """In brief, in full, and what to check."""
    workers = evidence.manager.workers
    joined, lost = workers.joined or 0, workers.lost or 0
    if workers.connected and (evidence.lists.workers or evidence.lists.workers is None):
        return "its foreman has no workers", "only foremen without any worker are connected", ""
    # One stray connection can be a port scan or a monitor; a rejected worker keeps knocking.
    if lost - joined >= 2:
        other = "TaskVine" if evidence.manager.engine == "wq" else "Work Queue"
        return (
            "connections are rejected",
            f"connections are being rejected: {lost - joined:,} came and went without joining",
            f"Check that the workers are not {other}'s, and match its version, TLS and password. ",
        )
    if joined:
        ways = (
            ("idled out", workers.idled_out),
            ("lost", phrases.really_lost(workers)),
            ("released", workers.released),
        )
        how = ", ".join(f"{amount:,} {way}" for way, amount in ways if amount)
        who = "its only worker has" if joined == 1 else f"its {joined:,} workers have"
        return "all workers have left", f"{who} left{f' ({how})' if how else ''}", ""
    if workers.joined is None:
        return "no workers", "no worker is connected", ""
    never = f"no worker has joined{f' in {words.duration(evidence.uptime)}' if evidence.uptime else ''}"
    return never if (evidence.uptime or 0) >= 120 else "no worker has joined yet", never, ""


def _factories(evidence: Evidence) -> tuple[str, str]:
    if evidence.factories is None:
        return "", ""
    if not evidence.factories:
        return " No factory serves it.", ""
    if submitted := sum(factory.submitted or 0 for factory in evidence.factories):
        return (
            f" Its factory has submitted {words.count(submitted, 'worker')} that never connected.",
            "Check whether the factory's jobs are queued in the batch system or die on start (--debug-workers). ",
        )
    return " Its factory has no worker submitted.", "Read the factory's output: its jobs may die on start. "
