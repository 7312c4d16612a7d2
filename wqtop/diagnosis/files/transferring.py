"""Tasks that only wait for a file: one that their worker fetches, or that the manager sends."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.diagnosis.phrases import verb
from wqtop.diagnosis.tasks.pace import busy_workers, hosts_of, sending
from wqtop.model import Code, Finding, State
from wqtop.run.run import Run

_GRACES = 10
"""No log shows a transfer's progress, so one that takes this many times the grace may never end."""
_LEAST_SECONDS = 30  # so that a grace of 0 does not alarm at every transfer


def transferring(run: Run) -> Iterator[Finding]:
    if file := sending(run):
        name, seconds = words.name(file.name), run.clock - file.since
        summary = (
            f'The manager has been sending "{name}" for {words.duration(seconds)}, and does nothing else meanwhile.'
        )
        yield _finding(f"sending {name}", summary, seconds, run)
        return
    workers = [worker for worker in busy_workers(run) if worker.fetching]
    if not workers:
        return
    files = [worker.fetching for worker in workers if worker.fetching]
    names = [words.name(name) for name, _ in Counter(file.name for file in files).most_common()]
    tasks = sum(worker.unstarted or worker.tasks for worker in workers)
    seconds = run.clock - min(file.since for file in files)
    wait = f"{words.tasks(tasks)} {words.agree(tasks, 'wait')} for"
    quoted = words.listing((f'"{name}"' for name in names), 3)
    summary = (
        f"{words.tasks(tasks)} {verb(run, 'wait', tasks)} for {quoted}, which {words.count(len(workers), 'worker')} "
        f"began to fetch up to {words.duration(seconds)} ago."
    )
    categories = tuple(sorted({worker.category for worker in workers if worker.category}))
    finding = _finding(f"{wait} {names[0]}", summary, seconds, run)
    code = Code.STALLED if finding.state is State.WARNING else finding.code
    yield replace(finding, code=code, hosts=hosts_of(workers), categories=categories, tasks=tasks, phase="running")


def _finding(brief: str, summary: str, seconds: float, run: Run) -> Finding:
    state = State.WARNING if seconds >= max(_GRACES * run.grace, _LEAST_SECONDS) else State.BUSY
    advice = "No log shows how much has arrived. To see that, watch the file grow in the worker's cache."
    return Finding(Code.TRANSFERRING, state, brief, summary, advice)
