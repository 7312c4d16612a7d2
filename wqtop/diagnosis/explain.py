"""The proof behind a verdict: each group of waiting tasks against the workers."""

from collections import Counter

from wqtop import words
from wqtop.diagnosis import commands
from wqtop.diagnosis.pool import capacity
from wqtop.model import RESOURCES, Fit, Resources, Status, Value, Worker

FACTORY_HINT = "A factory for them (after -T, put your batch system: condor, slurm, uge):"


class Miss(Value, frozen=True):
    worker: Worker
    short: Resources
    """How much more of each resource it would need."""


class Explanation(Value, frozen=True):
    fit: Fit
    workers: int | None
    ruled_out: dict[str, int] | None
    nearest_miss: Miss | None
    worker_command: str | None
    factory_command: str | None

    @property
    def title(self) -> str:
        what = "function call" if self.fit.library else "task"
        asks = f"to library {words.name(self.fit.library)}" if self.fit.library else f"of {self.fit.size.spelled()}"
        if asks == "of nothing":
            asks = "with no request" if self.fit.group else "of unknown size"
        category = f' in "{words.name(self.fit.category)}"' if self.fit.category else ""
        return f"{words.count(self.fit.count, what)} {asks}{category}"

    def sentences(self) -> list[str]:
        fit = self.fit
        lines = [] if fit.group else ["The size is inferred from the summary; single tasks may ask for more."]
        if self.workers is None or self.ruled_out is None:
            return [*lines, "The worker list was not read."]
        if not self.workers:
            return [*lines, "No worker is connected."]
        total = words.count(self.workers, "worker")
        lines += [f"{resource}: rules out {out:,} of {total}" for resource, out in self.ruled_out.items() if out]
        lines.append(f"{fit.if_empty.bit_count():,} of {total} would fit if empty")
        if fit.blocked:
            lines.append(f"{fit.blocked.bit_count():,} of those on a blocked host")
        ran_out = f"; out of {words.listing(fit.lacking)}" if fit.if_empty and fit.lacking else ""
        lines.append(f"{fit.room.bit_count():,} with room now{ran_out}")
        if miss := self.nearest_miss:
            where = words.name(miss.worker.host or miss.worker.address)
            lines.append(f"nearest miss: {where}, short of {miss.short.spelled()}")
        return lines


def explain(status: Status, fit: Fit) -> Explanation:
    workers = [worker for worker in status.lists.workers or () if worker.machines]
    listed = fit.ruled_out is not None
    # A worker with room does not take these tasks, so another of their size would not either.
    held_back = any(one.code == "not-dispatched" and fit.group in one.groups for one in status.findings)
    route = None if held_back else status.route
    return Explanation(
        fit=fit,
        workers=len(workers) if listed else None,
        ruled_out=dict(zip(RESOURCES, fit.ruled_out, strict=True)) if fit.ruled_out else None,
        nearest_miss=None if fit.room else _nearest_miss(fit, workers),
        worker_command=commands.worker_command(status.manager, route, [fit.size], fit.lacking),
        factory_command=commands.factory_command(status.manager, route, [fit.size]),
    )


def _nearest_miss(fit: Fit, workers: list[Worker]) -> Miss | None:
    """The worker that lacks the smallest part of the request: when empty if none fits, otherwise as it is now."""
    if fit.if_empty:
        offers = {w.size.minus(w.used): w for w in workers if not fit.size.over(capacity(w))}
    else:
        offers = {capacity(worker): worker for worker in workers}
    misses = [Miss(w, fit.size.minus(has).only(over)) for has, w in offers.items() if (over := fit.size.over(has))]

    def distance(miss: Miss) -> float:
        return sum(short / need for short, need in zip(miss.short, fit.size, strict=True) if short and need)

    return min(misses, key=distance, default=None)


def worker_sizes(status: Status) -> list[tuple[Resources, int]]:
    """Workers by size, the most common first. Disks differ from host to host, so each size shows its smallest."""
    counts = Counter[Resources]()
    disks: dict[Resources, float | None] = {}
    for worker in status.lists.workers or ():
        size = worker.largest or worker.size
        kind = size._replace(disk=None)
        counts[kind] += worker.machines
        disks[kind] = min((disk for disk in (disks.get(kind), size.disk) if disk is not None), default=None)
    return [(kind._replace(disk=disks[kind]), count) for kind, count in counts.most_common() if count]
