"""Where a run's time went, and what its categories needed."""

import math
import statistics
from bisect import bisect_right
from typing import Literal

from msgspec.structs import asdict

from wqtop.model.cause import Cause
from wqtop.model.log import Departure, LoggedCategory, LoggedWorker, RunLog, Timeline
from wqtop.model.resources import Resources
from wqtop.model.value import Value

Ending = Literal["exited", "died", "ended", "running", "unknown"]

EVICTION_SECONDS = 10
_FEWEST_EVICTED = 10
_EVICTED_SHARE = 0.5
_FEW_OF_PEAK = 0.1
_LEAST_PEAK = 4
_SHORTEST_TAIL = 10
_MARGIN = 1.25
_MB_STEP = 50


class Tail(Value, frozen=True):
    """The end of a run, when nothing waited and a tenth at most of its usual tasks still ran."""

    seconds: float
    tasks: int
    """How many ran for most of it."""


class Eviction(Value, frozen=True):
    """The most workers that were lost at once, if they were half of the pool or more."""

    at: float
    """Seconds into the run."""
    lost: int
    connected: int


class Advised(Value, frozen=True):
    size: Resources
    is_least: bool
    """Tasks were stopped at their limit, so they may need more than they were seen to use."""


class Account(Value, frozen=True):
    log: RunLog
    ending: Ending
    seconds: float
    """From the log's first line to its last."""
    time: dict[str, float]
    """Those seconds, as `running` and by each reason that no task did."""
    tail: Tail | None
    eviction: Eviction | None
    core_seconds: dict[str, float]
    """What the workers offered, by what held it, and `idle`."""
    advised: dict[str, Advised]
    """For the categories whose use was measured."""


def account(log: RunLog, alive: bool | None) -> Account:
    seconds = (log.last or 0) - (log.started or 0)
    still = {str(why): spent for why, spent in log.standstill.items()}
    held = asdict(log.core_seconds)
    offered = held.pop("offered")
    return Account(
        log=log,
        ending=_ending(log, alive),
        seconds=round(seconds, 1),
        time={"running": round(max(seconds - sum(still.values()), 0), 1), **still},
        tail=_tail(log.timeline),
        eviction=_eviction(log),
        core_seconds={**held, "idle": round(max(offered - sum(held.values()), 0), 1)},
        advised={name: advised for name, one in log.categories.items() if (advised := _advised(one, log))},
    )


def _ending(log: RunLog, alive: bool | None) -> Ending:
    if log.exited:
        return "exited"
    if alive:
        return "running"
    if alive is None or log.end_missing:
        return "unknown"
    return "died" if log.tasks.left else "ended"  # a script that simply returns need not close its manager


def _tail(timeline: Timeline) -> Tail | None:
    slices = [timeline.slices[number] for number in sorted(timeline.slices)]
    peak = max((one.running for one in slices), default=0)
    if peak < _LEAST_PEAK:
        return None
    few = max(peak * _FEW_OF_PEAK, 1)
    last_busy = max(number for number, one in enumerate(slices) if one.waiting or one.running > few)
    running = [one.running for one in slices[last_busy + 1 :] if one.running]
    seconds = len(running) * timeline.step
    return Tail(seconds, statistics.median_high(running)) if seconds >= _SHORTEST_TAIL else None


def _eviction(log: RunLog) -> Eviction | None:
    workers = log.workers.values()
    losses = sorted(worker.left for worker in workers if worker.left and worker.why_left is Departure.LOST)
    if not losses or len(workers) != log.joined:  # of very many workers, only some are remembered
        return None
    windows = (range(first, bisect_right(losses, at + EVICTION_SECONDS)) for first, at in enumerate(losses))
    at_once = [losses[index] for index in max(windows, key=len)]
    connected = sum(_was_there(worker, at_once[0], at_once[-1]) for worker in workers)
    if len(at_once) < max(_FEWEST_EVICTED, connected * _EVICTED_SHARE):
        return None
    return Eviction(statistics.median(at_once) - (log.started or 0), len(at_once), connected)


def _was_there(worker: LoggedWorker, begin: float, end: float) -> bool:
    return (worker.joined or 0) <= end and (worker.left is None or worker.left >= begin)


def _advised(category: LoggedCategory, log: RunLog) -> Advised | None:
    if category.measured is None:
        return None
    most = category.measured.most
    size = Resources(max(math.ceil(most.cores or 0), 1), _with_margin(most.memory), _with_margin(most.disk))
    failures = [one for one in log.failures.values() if one.category == category.name]
    was_stopped = any(one.cause in (Cause.MEMORY, Cause.DISK) for one in failures)
    if was_stopped or not category.tasks.succeeded:
        return Advised(Resources.most((size, category.request)), is_least=True)
    return Advised(size, is_least=False)


def _with_margin(megabytes: float | None) -> float | None:
    return None if megabytes is None else max(math.ceil(megabytes * _MARGIN / _MB_STEP), 1) * _MB_STEP
