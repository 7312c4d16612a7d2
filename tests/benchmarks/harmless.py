"""What watching costs real managers, by their own counters. These run inside the lab."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.benchmarks.figure import Figure
from tests.benchmarks.terminal import Terminal, wqtop
from tests.servers import LOOPBACK

_STATUS_TOOLS = {"wq": "work_queue_status", "vine": "vine_status"}


def _managers():
    return json.loads(Path(os.environ["LAB_TRUTH"]).read_text())


def _ask(manager, request):
    with socket.create_connection((LOOPBACK, manager["port"]), timeout=60) as link, link.makefile("rb") as reply:
        link.sendall(f"{request}\n".encode())
        return reply.read()


def _counters(manager):
    """The time, the seconds spent on status requests before this one, and the tasks done."""
    record = json.loads(_ask(manager, "resources_status"))[0]
    return time.monotonic(), record["time_status_msgs"] / 1e6, record["tasks_done"]


def _stall(manager, *requests):
    """Of these requests and one summary."""
    before = _counters(manager)[1]
    for request in requests:
        _ask(manager, request)
    return _counters(manager)[1] - before


@contextmanager
def _nothing(_manager):
    yield


@contextmanager
def _wqtop(manager):
    with Terminal(wqtop(f"{LOOPBACK}:{manager['port']}")) as terminal:
        terminal.wait_for(manager["project"][:10])
        yield
        terminal.cpu_seconds()


@contextmanager
def _status_tool(manager):
    tool = Path(os.environ["CCTOOLS_PREFIX"], "bin", _STATUS_TOOLS[manager["engine"]])
    with Terminal(["sh", "-c", f'while :; do "$0" {LOOPBACK} {manager["port"]} & sleep 2; done', tool]) as terminal:
        terminal.wait_for("WAITING")
        yield


def _share(manager, monitor, seconds, summary_stall):
    """From before the monitor starts, so that its first requests count. Our own first reading does not."""
    began, before, _ = _counters(manager)
    with monitor(manager):
        time.sleep(seconds)
    ended, after, _ = _counters(manager)
    return 100 * (after - before - summary_stall) / (ended - began)


def _deep(manager):
    engine = manager["engine"]
    summary = median(_stall(manager) for _ in range(5))
    task_list = median(_stall(manager, "task_status") for _ in range(3)) - summary
    ours, tool = _share(manager, _wqtop, 60, summary), _share(manager, _status_tool, 11, summary)
    return [
        Figure(f"{engine}: share of its time", ours, "%", tool, most=2),
        Figure(f"{engine}: stall per summary", 1000 * summary, "ms"),
        Figure(f"{engine}: stall per task list", 1000 * task_list, "ms"),
    ]


def deep():
    """The time that real managers with 100,000 tasks spend on wqtop's first minute, by their own `time_status_msgs`.

    Peer: `work_queue_status` or `vine_status` every 2 s. A stall is what one request costs the manager, which has
    one thread and dispatches nothing meanwhile: the median of 5 summaries, and of 3 task lists.
    """
    with ThreadPoolExecutor() as threads:
        for figures in threads.map(_deep, _managers()):
            yield from figures


def _tasks_a_second(manager, monitor):
    """`time_status_msgs` would tell nothing here: it also counts the workers' messages about each task."""
    with monitor(manager):
        time.sleep(0.5)
        began, _, before = _counters(manager)
        time.sleep(4)
        ended, _, after = _counters(manager)
    return (after - before) / (ended - began)


def throughput():
    """Tasks a second of a real manager that runs `true` on 12 slots, median of four turns of 4 s. Peer: no monitor.

    The monitor shares the machine's cores with the workers, so its own CPU is taken from the tasks.
    """
    [manager] = _managers()
    monitors, engine = (_nothing, _wqtop, _status_tool), manager["engine"]
    runs = {monitor: [] for monitor in monitors}
    for turn in range(4):
        for monitor in monitors[:: -1 if turn % 2 else 1]:  # a drift in speed then favours none
            runs[monitor].append(_tasks_a_second(manager, monitor))
    alone, ours, tool = (median(runs[monitor]) for monitor in monitors)
    yield f"Unwatched, {engine} finished from {min(runs[_nothing]):.0f} to {max(runs[_nothing]):.0f} tasks a second."
    yield Figure(f"{engine}: tasks a second", ours, "", alone, least_times=0.98)
    yield Figure("  with the status tool", tool, "", alone)
