"""Tasks that keep more threads busy than they have cores, or that wait for a CPU."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from wqtop import words
from wqtop.diagnosis import phrases
from wqtop.model import Code, Finding, State
from wqtop.model.views import View
from wqtop.run.run import Run

_SECONDS = 20  # a program's start often keeps several threads busy for a moment
_TIMES_THE_CORES = 2.5  # a pipeline of two programs on one core is usual
_STARVED = 0.5  # they then take twice as long


def oversubscribed(run: Run) -> Iterator[Finding]:
    """Only a warning where the tasks' own threads make them wait. A machine that others load is worth a note."""
    computing = defaultdict[str, list[View]](list)
    for view in run.views.tasks:
        if view.doing == "computes" and view.age >= _SECONDS:
            computing[view.category or ""].append(view)
    for category, views in computing.items():
        greedy = [one for one in views if one.reserved.cores and one.threads >= _TIMES_THE_CORES * one.reserved.cores]
        if greedy:
            yield _finding(run, category, greedy, are_greedy=True)
        elif mean(view.starved for view in views) >= _STARVED:
            yield _finding(run, category, views, are_greedy=False)


def _finding(run: Run, category: str, views: list[View], *, are_greedy: bool) -> Finding:
    count, starved = len(views), mean(view.starved for view in views)
    threads, cores = round(mean(view.threads for view in views)), max(view.reserved.cores or 0 for view in views)
    subject, waiting = words.tasks(count, category), f"for a CPU {words.percent(starved)} of the time"
    if are_greedy:
        brief = "runs too many threads"
        summary = f"{subject} {phrases.verb(run, 'keep', count)} {threads} threads busy{' each' * (count > 1)}, "
        summary += f"with {words.count(cores, 'core')} reserved." + f" The threads wait {waiting}." * (starved > 0)
        would_fit = threads <= (run.manager.largest.cores or 0)
        advice = f"Have each task keep {words.count(cores, 'thread')} busy"
        advice += f", or reserve {threads} cores for it." if would_fit else f". No worker has {threads} cores."
    else:
        brief = "waits for a CPU"
        summary = f"{subject} {phrases.verb(run, 'wait', count)} {waiting}."
        advice = "The worker's machine has more to run than it has CPUs for. `top` there shows what."
    return Finding(
        Code.OVERSUBSCRIBED,
        State.WARNING if are_greedy and starved >= _STARVED else State.NOTE,
        phrases.brief(category or "a task", brief),
        summary,
        advice,
        categories=(category,) if category else (),
        tasks=count,
        resources=("cores",),
        phase="running",
    )
