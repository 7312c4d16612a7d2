"""From the threads of a process and its descendants to their one View."""

import math
import re
from functools import cache, lru_cache
from typing import get_args

from msgspec.structs import replace

from wqtop.model.views import Doing, Role, Used, View, Wait, WaitKind
from wqtop.sources.processes.files import TAIL_BYTES, Tail
from wqtop.sources.processes.threads import Look, Stat, Thread
from wqtop.sources.quotes.picking import Collector, Weight, plain_lines, shape, weigh

_AWAKE_SECONDS = 3  # inside wait(), a manager wakes every second
_COMPUTING_CORES = 0.1  # a shell that starts `sleep` ten times a second stays well below
_AVERAGE_SECONDS = 30
_RANK = {kind: rank for rank, kind in enumerate(get_args(WaitKind))}
_DOING: dict[WaitKind, Doing] = {"signal": "suspended", "clock": "sleeps"}
_LED_BY_ITS_MAIN_THREAD = ("manager", "script", "worker", "factory")
"""Their other threads and processes serve the main one, and tick on when that hangs."""
_LAST_LINES = 8
_collector = cache(Collector)
_PEAK = re.compile(rb"VmHWM:\s*(\d+)")


class Watch:
    """Follows one process, with those of its descendants that belong to it, from look to look."""

    def __init__(self, role: Role, root: Stat) -> None:
        self.view = View(role, root.pid, root.program, "awake", root.started, round(root.started, 1))
        self.used = Used()
        """By this one, up to the last look."""
        self.seen: float | None = None
        self._threads = self._cores = 0.0

    def update(self, look: Look, family: list[Stat]) -> View:
        """`family` begins with the process itself."""
        by_process = [threads for process in family if (threads := look.threads_of(process))]
        threads = [thread for some in by_process for thread in some]
        view = self._with_use(self.view, look, family, threads)
        if self.seen is None or any(thread.last_ran >= self.seen for thread in threads):
            view = _with_output(_with_peak(view, look, family), look, family)
        doing, since, wait = _doing(view, look, by_process)
        if since is None:
            since = view.since if self.seen and doing == view.doing else look.now
        elif self.seen and view.doing == "computes":
            since = max(since, self.seen)
        pids = tuple(process.pid for process in family[1:])
        self.view = replace(view, program=family[0].program, doing=doing, since=round(since, 1), wait=wait, pids=pids)
        self.seen, self.used = look.now, replace(self.used, memory=view.peak)
        return self.view

    def _with_use(self, view: View, look: Look, family: list[Stat], threads: list[Thread]) -> View:
        age = max(look.now - view.started, 0.1)
        elapsed = max(look.now - self.seen, 0.1) if self.seen else age
        cpu_seconds = sum(process.cpu_seconds for process in family)
        is_still = not self.seen and all(look.now - thread.last_ran >= _AWAKE_SECONDS for thread in threads)
        cores = max(cpu_seconds - self.used.cpu_seconds, 0) / elapsed
        most, gap = max(self.used.cores, round(cores, 2)), max(self.used.gap, round(elapsed, 1))
        self.used = Used(1, view.peak, most, cpu_seconds, age, gap=gap)
        cores = 0 if is_still else cores
        weight = min(elapsed / min(age, _AVERAGE_SECONDS), 1)
        self._threads += weight * (max(sum(thread.busy for thread in threads), cores) - self._threads)
        self._cores += weight * (cores - self._cores)
        return replace(
            view,
            cpu=round(cores, 2),
            threads=round(self._threads, 1),
            starved=math.floor(20 * (1 - self._cores / self._threads)) / 20 if self._threads >= 0.5 else 0,
            memory=math.ceil(sum(process.megabytes for process in family)),
        )


def _doing(view: View, look: Look, by_process: list[list[Thread]]) -> tuple[Doing, float | None, Wait | None]:
    """What they do, since when if the threads tell that, and what they wait for."""
    if not by_process:
        return "gone", None, None
    main = by_process[0][0]
    leads = view.role in _LED_BY_ITS_MAIN_THREAD and not (main.call and main.call.kind in ("child", "pipe"))
    is_suspended = leads and main.call is not None and main.call.kind == "signal"
    wants_a_cpu = sum(thread.busy for threads in by_process for thread in threads if thread.call is None) >= 0.5
    if not is_suspended and (view.cpu >= _COMPUTING_CORES or wants_a_cpu):
        return "computes", None, None
    telling = [main] if leads else [thread for threads in by_process for thread in _telling(threads)]
    asleep = [(thread.call, thread) for thread in telling if thread.call]
    if len(asleep) < len(telling):
        return "awake", None, None
    call, first = min(asleep, key=lambda one: (_RANK[one[0].kind], -one[1].last_ran))
    # A thread that ticks by the clock beside a blocked one is no sign of progress.
    since = max(first.last_ran, *(thread.last_ran for its, thread in asleep if its.kind != "clock"), 0)
    if look.now - since < _AWAKE_SECONDS:
        return "awake", None, None
    wait = look.tables.wait(first.process.pid, first.process.parent, first.process.program, call)
    if holder := look.processes.get(wait.holder or 0):
        wait = replace(wait, holder_program=holder.program)
    return _DOING.get(call.kind, "blocked"), since, wait


def _telling(threads: list[Thread]) -> list[Thread]:
    """The threads that tell what a process does: the main one, unless that waits for the others."""
    main = threads[0].call
    if main and main.kind in ("thread", "child", "poll"):
        return threads
    return [threads[0], *(thread for thread in threads[1:] if thread.call and thread.call.kind != "clock")]


def _with_peak(view: View, look: Look, family: list[Stat]) -> View:
    peaks = (_PEAK.search(look.files.read(f"{process.pid}/status")) for process in family)
    return replace(view, peak=max(view.peak, view.memory, math.ceil(sum(int(one[1]) for one in peaks if one) / 1024)))


def _with_output(view: View, look: Look, family: list[Stat]) -> View:
    """A task's command may send its output elsewhere, so that of its descendants counts too."""
    speakers = family[:1] if view.role in _LED_BY_ITS_MAIN_THREAD else family
    links = {look.files.link(link): link for one in speakers for link in (f"{one.pid}/fd/1", f"{one.pid}/fd/2")}
    paths = [path for path in links if path.startswith("/") and not path.startswith("/dev/")]
    tails = {path: tail for path in paths if (tail := look.files.tail(links[path])) and b"\0" not in tail.data}
    if not tails:
        return view
    outputs = sorted(tails, key=lambda path: (not tails[path].data, -tails[path].written))
    newest = tails[outputs[0]]
    lines, repeats = _lines_of(newest)
    written = round(newest.written, 1) if newest.data else None
    return replace(view, outputs=tuple(outputs), written=written, lines=lines, repeats_complaint=repeats)


@lru_cache(maxsize=1024)
def _lines_of(tail: Tail) -> tuple[tuple[str, ...], bool]:
    """The last lines, and whether they all are the same complaint."""
    text = tail.data.decode(errors="replace").replace("\r", "\n")
    if len(tail.data) >= TAIL_BYTES:  # half a line may hold half a secret
        text = text.partition("\n")[2]
    lines = [line for line in plain_lines(text) if line.strip()][-_LAST_LINES:]
    repeats = len(lines) == _LAST_LINES and len(set(map(shape, lines))) == 1 and weigh(lines[-1]) >= Weight.COMPLAINT
    return tuple(map(_collector().safe, lines)), repeats
