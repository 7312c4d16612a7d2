"""As much of TaskVine's C extension as the notes hear, with no network. Each task ends as its `outcome` says."""

import ctypes
import itertools
import os
import time
import types
from collections import deque
from pathlib import Path

_ids = itertools.count(1)


class Pointer:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __int__(self):
        return id(self)


def vine_ssl_create(*_):
    Path("vine-logs").mkdir(exist_ok=True)
    with Path("vine-logs/transactions").open("a") as log:
        log.write(f"{time.time() * 1e6:.0f} {os.getpid()} MANAGER {os.getpid()} START 0\n")
    return Pointer(tasks=deque())


def vine_task_create(command, category="fit", exit_code=0, stdout=""):
    return Pointer(command=command, category=category, exit_code=exit_code, stdout=stdout, result=0, hostname="node")


def vine_submit(manager, task):
    task.id = next(_ids)
    manager.tasks.append(task)
    return task.id


def vine_wait(manager, _timeout):
    return manager.tasks.popleft() if manager.tasks else None


def vine_get_path_log(_manager, name):
    return f"vine-logs/{name}"


def vine_declare_temp(_manager):
    return Pointer()


for _name in ("id", "category", "hostname", "command", "result", "exit_code", "stdout"):
    globals()[f"vine_task_get_{_name}"] = lambda task, name=_name: getattr(task, name)
for _name in ("task_add_feature", "task_add_input", "task_add_output", "task_set_env_var", "delete"):
    globals()[f"vine_{_name}"] = lambda *_: 1


def _stdout_address(task):
    task = ctypes.cast(task, ctypes.py_object).value
    task.buffer = ctypes.create_string_buffer(task.stdout.encode())
    return ctypes.addressof(task.buffer)


library = types.SimpleNamespace(vine_task_get_stdout=_stdout_address)
"""What `ctypes` finds in the real extension's file."""
ctypes.PyDLL = lambda _path: library
