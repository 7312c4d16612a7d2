"""Made-up logs, for runs that no lab of one machine can stage."""

from typing import Any

from msgspec.structs import replace

from tests.diagnosis.scene import KEY, NOW, Watch
from wqtop.explain.account import Account, account
from wqtop.ledger.snapshot import Status
from wqtop.model import Cause, Resources
from wqtop.model.failures import Failures, Retries
from wqtop.model.log import Counts, LoggedCategory, LoggedWorker, LogReading, Recent, RunLog


def category(name="work", *, waiting=0, running=0, succeeded=0, failed=0, **fields: Any) -> LoggedCategory:
    tasks = Counts(waiting, running, 0, succeeded, failed)
    last_success = NOW - 1 if succeeded else None
    usual = LoggedCategory(name, tasks, Recent(succeeded, failed), tasks.outcomes + running, last_success=last_success)
    return replace(usual, **{"last_dispatch": NOW - 5 if running else None} | fields)


def node(host="node", **fields: Any) -> LoggedWorker:
    size = Resources(8, 16_000, 50_000)
    return replace(LoggedWorker(f"id-{host}", host, f"{host}:4000", size, joined=NOW - 3000), **fields)


def failures(tasks, cause=Cause.EXIT_CODE, **fields: Any) -> Failures:
    code = 1 if cause is Cause.EXIT_CODE else None
    return replace(Failures("work", cause, code, "SUCCESS", tasks, NOW - 500, NOW - 1, recent=tasks), **fields)


def retries(attempts, cause=None, **fields: Any) -> Retries:
    return replace(Retries("work", cause, False, attempts, NOW - 500, NOW - 1, unfinished=4), **fields)


def run(*categories: LoggedCategory, workers=(), failed=(), retried=(), rejected=(), **fields: Any) -> RunLog:
    def keyed(values):
        return {str(number): value for number, value in enumerate(values)}

    names = ("waiting", "running", "succeeded", "failed")
    usual = RunLog(
        "log",
        engine="vine",
        started=NOW - 3600,
        last=NOW,
        tasks=Counts(**{name: sum(getattr(one.tasks, name) for one in categories) for name in names}),
        categories={one.name: one for one in categories},
        failures=keyed(failed),
        retries=keyed(retried),
        rejections=keyed(rejected),
        workers={one.id: one for one in workers},
        joined=len(workers),
    )
    return replace(usual, **fields)


def read(log: RunLog, watch: Watch | None = None, alive: bool | None = True) -> Status:
    """Alone, or beside what `watch` has seen of the same manager."""
    watch = watch or Watch()
    return watch.read(LogReading(watch.now, KEY, log, alive))


def account_of(log: RunLog, alive: bool | None) -> Account:
    """Of a log that was opened on its own, long after its last line."""
    watch = Watch()
    watch.now = (log.last or NOW) + 7200
    return account(read(log, watch, alive).run)
