"""Replies of any size, made from those that real managers gave."""

import functools
import json
import random
import time
from contextlib import suppress

import msgspec

from tests.servers import LOOPBACK, STARTED, captures

# As they are painted, so that a benchmark can tell which row the cursor is on.
PROJECT, CATEGORY, HOST, COMMAND = r"run-\d{5}", r"step-\d{4}", r"node\d{4}", r"simulate \d{6}"
_CORES = 4
_EXECUTING = ("time_workers_execute", "time_workers_execute_good")


def array(records):
    return b"[\n" + b",\n".join(map(msgspec.json.encode, records)) + b"\n]\n"


@functools.cache
def _captured(request):
    return json.loads(captures("7.16.4")[f"vine-flowing.{request}"])


@functools.cache
def _captured_managers():
    """Both engines in every staged state, and the flowing ones again so that about half make progress."""
    records = []
    for line in captures("7.16.4")["catalog"].splitlines():
        with suppress(ValueError):  # headers, brackets, and records in which JX is not JSON
            records.append(json.loads(line.rstrip(b",")))
    managers = sorted((one for one in records if "tasks_submitted" in one), key=lambda one: one["project"])
    return managers + [one for one in managers if one["project"].endswith("flowing")] * (len(managers) // 2)


def _identity(number):
    place = {"working_dir": f"/scratch/run-{number:05}", "starttime": STARTED - number}
    return place | {"project": f"run-{number:05}", "owner": f"user{number % 40}"}


def _advanced(counts, tasks):
    grown = ("tasks_done", "tasks_complete", "tasks_dispatched", "tasks_submitted")
    waiting = {"tasks_waiting": counts["tasks_waiting"] + tasks % 97}
    return counts | waiting | {key: counts[key] + tasks for key in grown if key in counts}


def listed(number, minute, heard, categories=None):
    """A manager's record in the catalog, as of its report in that minute of its life."""
    record = random.Random(number).choice(_captured_managers())
    if categories:
        record = _captured("resources_status")[0]
        names = (f"step-{index:04}" for index in range(categories))
        record = record | {"categories": [record["categories"][0] | {"category": name} for name in names]}
        record |= {key: record[key] * categories for key in ("tasks_waiting", "tasks_done", "tasks_submitted")}
    if record["tasks_done"] and record["tasks_waiting"]:
        tasks = minute * (200 + number % 50)
        parts = [_advanced(category, tasks) for category in record["categories"]]
        record = _advanced(record, tasks * len(parts)) | {"categories": parts}
        record |= dict.fromkeys(_EXECUTING, record["tasks_done"] * 10**6)
    place = {"name": f"login{number % 9}.example.edu", "address": LOOPBACK, "port": 10_000 + number % 50_000}
    polled = record["time_polling"] + minute * 60_000_000
    return record | _identity(number) | place | {"lastheardfrom": int(heard), "time_polling": polled}


def _unevenly(per_second, now):
    """A counter that never falls. One that rose evenly would compress far better than a real one."""
    second = int(now - STARTED)
    return int(per_second * (second + random.Random(second + per_second).random()))


class Busy:
    """A manager whose workers finish each task in about a minute, and whose queue is kept topped up.

    No two workers have the same memory or disk. With one size of task they are full. With more `sizes`, each has
    cores to spare and some memory, so that every size has to be held against every worker.
    """

    def __init__(self, number, workers, tasks, clock=time.time, sizes=1):
        self._sizes = sizes
        self._number, self._workers, self._running = number, workers, workers * _CORES
        self._waiting = tasks - self._running
        self._clock = clock

    def _done(self):
        return _unevenly(self._running / 60, self._clock())

    def summary(self):
        record, done, now = _captured("resources_status")[0], self._done(), self._clock()
        counts = {"tasks_waiting": self._waiting, "tasks_done": done}
        counts |= dict.fromkeys(("tasks_running", "tasks_on_workers"), self._running)
        return (
            record
            | _identity(self._number)
            | counts
            | {"tasks_complete": done, "tasks_dispatched": done + self._running}
            | {"tasks_submitted": done + self._running + self._waiting}
            | {f"workers_{key}": self._workers for key in ("connected", "joined", "busy", "able", "total")}
            | {
                f"{resource}_{key}": record[f"{resource}_total"] * self._workers
                for resource in ("cores", "memory", "disk")
                for key in ("total", "inuse")
            }
            | {key: _unevenly(record[key] / 75, now) for key in record if key.startswith("time_") and "when" not in key}
            | dict.fromkeys(_EXECUTING, _unevenly(self._running * 10**6, now))
            | {"categories": [record["categories"][0] | counts | {"workers_able": self._workers}]}
        )

    def workers(self):
        record, now, done = _captured("worker_status")[0], int(self._clock() * 1e6), self._done()
        for index in range(self._workers):
            complete = (done + random.Random(index).randrange(self._running)) // self._workers
            times = {"current_time": now, "start_time": int(STARTED * 1e6) + index * 10**4}
            own = self._place(index, "hostname") | self._size(index, record) | {"total_tasks_complete": complete}
            yield record | times | own

    def _size(self, index, record):
        size = {"memory_total": record["memory_total"] + index, "disk_total": record["disk_total"] + 7 * index}
        return size if self._sizes == 1 else size | {"cores_total": 4 * _CORES}

    def tasks(self):
        captured, now, done = _captured("task_status"), int(self._clock() * 1e6), self._done()
        running = next(task for task in captured if task["state"] == "RUNNING")
        for index in range(self._running + self._waiting):
            number, since = done + index, now - (self._running - index) * 60_000_000 // self._running
            task = {"task_id": number, "command": f"simulate {number % 10**6:06}", "current_time": now}
            if index < self._running:
                task |= self._place(number % self._workers, "host") | {"time_when_commit_start": since}
            elif self._sizes > 1:
                task |= {"memory": 1 + index % self._sizes * 5}
            yield (running if index < self._running else captured[0]) | task | {"time_when_submitted": now - 10**8}

    @staticmethod
    def _place(index, host_key):
        return {host_key: f"node{index:04}", "addrport": f"{LOOPBACK}:{20_000 + index}"}
