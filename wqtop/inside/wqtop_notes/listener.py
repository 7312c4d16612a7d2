"""Wraps the functions of CCTools' C extension, which every kind of application ends up calling.

There a task is only an address, so no object is kept alive.
"""

from __future__ import annotations

import atexit
import glob
import os
import re
import sys
import time
import traceback
from functools import partial
from typing import Any

from . import SUFFIX, disk, texts
from .harmless import harmlessly, wrapped
from .notes import Notes, line
from .tasks import Files, Task
from .texts import address

_PARSL_NOTES = ("runinfo/*/*/transaction_log" + SUFFIX, "runinfo/*/*/vine-logs/transactions" + SUFFIX)
_PYTHON_TASK = re.compile(r"\bw_[\da-f-]{36} f_")
_TRACEBACK = re.compile(r'Traceback \(most recent call last\)|\n  File ".+", line \d+')
_MOST_RECENT_VALUES = 100
_INPUT = 0  # WORK_QUEUE_INPUT
_LONGEST_INPUTS = 4000

_latest: list[Notes] = []
"""The notes of the managers that exist, and of the last one."""
_recent_values: dict[str, None] = {}
"""Of any task's environment, since an application may repeat in its own exception what a task has printed."""


class Listener:
    """Hears the calls to one extension. Each method gets a call's result, and then its arguments."""

    def __init__(self, extension: Any, started_in: str) -> None:
        self.c, self.started_in = extension, started_in
        self.is_vine = hasattr(extension, "vine_submit")
        self.managers: dict[int, Notes] = {}
        self.tasks: dict[int, Task] = {}
        self.inputs: dict[int, str | None] = {}
        """Those of Work Queue's tasks, each after a NUL, or None if too long. TaskVine's are in its own logs."""
        self.files, self.outputs = Files(), texts.Outputs(extension)
        names = {"performance": "work_queue_specify_log", "transactions": "work_queue_specify_transactions_log"}
        self.log_switches = {} if self.is_vine else {log: getattr(extension, name) for log, name in names.items()}
        """As they are before we wrap them."""
        self.library_values: dict[str, tuple[str, ...]] = {}
        """By library, the values in its environment, which its function calls share."""
        self.unread_call: tuple[Task, Notes, dict[str, Any]] | None = None
        """The last function call to return, if its result is in no file."""

    def listen(self) -> None:
        """Wrap the functions that this version has. Both engines' names are tried."""
        atexit.unregister(harmlessly)  # Parsl imports both engines
        atexit.register(harmlessly, _at_exit, os.getpid(), time.time())
        before: dict[object, Any] = {self.submitted: self.about_to_log, self.returned: self.about_to_wait}
        before.update({self.cancelled: _leave_room, self.deleted: _leave_room})
        for hear, names in (
            (self.created, "create ssl_create"),
            (self.deleted, "delete"),
            (self.logs, "specify_transactions_log"),
            (self.logs_performance, "specify_log"),
            (self.tuned, "tune"),
            (self.limited, "set_category_max_concurrent specify_category_max_concurrent"),
            (self.drained, "set_draining_by_hostname specify_draining_by_hostname"),
            (self.installed, "manager_install_library"),
            (self.removed, "manager_remove_library"),
            (self.new_task, "task_create"),
            (self.copied_task, "task_clone task_copy"),
            (self.has_variable, "task_set_env_var task_specify_environment_variable task_specify_enviroment_variable"),
            (self.needs_feature, "task_add_feature task_specify_feature"),
            (self.needs_time, "task_set_time_min task_specify_running_time_min"),
            (self.needs_library, "task_set_library_required task_needs_library"),
            (self.new_temporary_file, "declare_temp"),
            (self.forgot_file, "undeclare_file"),
            (self.reads, "task_add_input"),
            (self.writes, "task_add_output"),
            (self.has_file, "task_specify_file task_specify_directory task_specify_url"),
            (self.submitted, "submit"),
            (self.returned, "wait wait_for_tag wait_for_task_id"),
            (self.result_was_read, "file_contents_as_bytes"),
            (self.cancelled, "" if self.is_vine else "cancel_by_taskid cancel_by_tasktag"),
        ):
            for name in names.split():
                full_name = ("vine_" if self.is_vine else "work_queue_") + name
                if hasattr(self.c, full_name):
                    setattr(self.c, full_name, wrapped(getattr(self.c, full_name), before.get(hear), hear, _note_fault))

    def task(self, pointer: Any) -> Task:
        return self.tasks.get(address(pointer)) or self.tasks.setdefault(address(pointer), Task())

    # Managers

    def created(self, manager: Any, *_: Any) -> None:
        if manager is None:
            return
        notes = self.managers[address(manager)] = Notes(None if self.is_vine else self.c.work_queue_port(manager))
        _latest[:] = [other for other in _latest if other.has_manager] + [notes]
        if self.is_vine:
            path_of = getattr(self.c, "vine_get_path_log", None) or self.c.vine_get_runtime_path_log
            notes.begin(path_of(manager, "transactions"))

    def deleted(self, _: None, manager: Any) -> None:
        self.managers.pop(address(manager)).end()

    def logs(self, succeeded: int, manager: Any, path: str) -> None:
        if succeeded:
            self.managers[address(manager)].has_own_log(path)

    def logs_performance(self, _: int, manager: Any, _path: str) -> None:
        self.managers[address(manager)].has_performance_log = True

    def about_to_wait(self, manager: Any, *_: Any) -> None:
        self.about_to_log(manager)
        self.managers[address(manager)].write()

    def about_to_log(self, manager: Any, *_: Any) -> None:
        """Give Work Queue its logs, if it has none by its first task.

        Not the debug log: a failed write to that one aborts the process, and it holds the tasks' environments.
        """
        _leave_room()
        notes = self.managers[address(manager)]
        if not notes.has_log and not self.is_vine:
            switches: dict[str, Any] = {name: partial(switch, manager) for name, switch in self.log_switches.items()}
            if notes.has_performance_log:
                del switches["performance"]
            notes.turn_logs_on(self.started_in, switches)

    def tuned(self, _: int, manager: Any, name: str, value: float) -> None:
        if name == "wait-for-workers":
            self.managers[address(manager)].put(name, "", int(value))

    def limited(self, _: None, manager: Any, category: str, most: int) -> None:
        self.managers[address(manager)].put("limit", category, most)

    def drained(self, _: int, manager: Any, host: str, is_draining: int) -> None:
        self.managers[address(manager)].put("draining", host, int(is_draining))

    def installed(self, _: None, manager: Any, pointer: Any, name: str) -> None:
        self.library_values[name] = self.task(pointer).values
        self.managers[address(manager)].put("library", name, 1)

    def removed(self, _: None, manager: Any, name: str) -> None:
        self.managers[address(manager)].put("library", name, 0)

    # What tasks need

    def new_task(self, pointer: Any, *_: Any) -> None:
        deleted = self.tasks.pop(address(pointer), None)  # it has left its address to the new one
        if deleted:
            self.files.forget_reader(deleted)
        self.inputs.pop(address(pointer), None)

    def copied_task(self, pointer: Any, original: Any) -> None:
        self.new_task(pointer)
        if address(original) in self.inputs:
            self.inputs[address(pointer)] = self.inputs[address(original)]
        if address(original) in self.tasks:
            self.task(pointer).values = self.task(original).values

    def has_variable(self, _: None, pointer: Any, _name: str, value: str | None) -> None:
        if value:
            self.task(pointer).values += (value,)
            _recent_values[value] = _recent_values.pop(value, None)
            if len(_recent_values) > _MOST_RECENT_VALUES:
                del _recent_values[next(iter(_recent_values))]

    def needs_feature(self, _: None, pointer: Any, name: str) -> None:
        task = self.task(pointer)
        task.features = tuple(sorted({*task.features, name}))

    def needs_time(self, _: None, pointer: Any, seconds: int) -> None:
        self.task(pointer).seconds = max(seconds, 0)

    def needs_library(self, _: None, pointer: Any, name: str) -> None:
        self.task(pointer).library = name

    def new_temporary_file(self, file: Any, manager: Any) -> None:
        if not self.files.expect(address(file)):
            self.managers[address(manager)].put("fault", "too many temporary files to follow", 1)

    def forgot_file(self, _: None, _manager: Any, file: Any) -> None:
        self.files.forget(address(file))

    def reads(self, _: int, pointer: Any, file: Any, *_rest: Any) -> None:
        if self.files.follows_readers_of(address(file)):
            self.files.is_read_by(address(file), self.task(pointer))

    def writes(self, _: int, pointer: Any, file: Any, name: str, *_rest: Any) -> None:
        if self.files.expect(address(file)):
            self.task(pointer).outputs += (address(file),)
        task = self.tasks.get(address(pointer))
        if task and task.library and name == "outfile":
            source = self.c.vine_file_source(file) if hasattr(self.c, "vine_file_source") else None
            task.result = source if source and "/outputs/" in source else address(file)

    def has_file(self, _: int, pointer: Any, path: str, name: str, way: int, *_rest: Any) -> None:
        before = self.inputs.get(address(pointer), "")
        if way == _INPUT and path and before is not None:
            self.inputs[address(pointer)] = f"{before}\0{path}" if len(before) < _LONGEST_INPUTS else None
        if name.startswith("out_") and "wq-py-staging" in (path or ""):
            self.task(pointer).result = path

    def submitted(self, number: int, manager: Any, pointer: Any) -> None:
        notes, task = self.managers[address(manager)], self.tasks.get(address(pointer))
        if task and number:
            task.category = (self.c.vine_task_get_category(pointer) if self.is_vine else pointer.category) or "default"
            task.count(notes)
            self.files.tell_consumers(task)

    # How tasks end

    def cancelled(self, pointer: Any, *_: Any) -> None:
        if pointer is not None and address(pointer) in self.tasks:
            self.task(pointer).count(None)

    def returned(self, pointer: Any, manager: Any, *_: Any) -> None:
        _leave_room()
        if pointer is None:
            return
        if self.is_vine:
            failed = self.c.vine_task_get_result(pointer) or self.c.vine_task_get_exit_code(pointer)
        else:
            failed = pointer.result or pointer.return_status
        if not failed and address(pointer) not in self.tasks:
            return
        notes, about = self.managers[address(manager)], self.about(pointer)
        task = self.tasks.get(address(pointer)) or Task()
        task.count(None)
        self.files.forget_reader(task)
        self.files.tell_consumers(task, about["task"] if failed else 0, made=not failed)
        if failed:
            output = self.outputs.last(address(pointer), self.secrets(task))
            has_raised = _PYTHON_TASK.search(about["command"]) and _TRACEBACK.search(output)
            self.note_failure(notes, "traceback" if has_raised else "failure", output, task, about)
        elif isinstance(task.result, int):
            self.unread_call = task, notes, about
        elif task.result:
            self.look_for_exception(notes, texts.first_bytes(task.result, texts.LARGEST_PICKLE), task, about, pointer)

    def result_was_read(self, pickle: bytes, file: Any) -> None:
        if self.unread_call and self.unread_call[0].result == address(file):
            (task, notes, about), self.unread_call = self.unread_call, None
            self.look_for_exception(notes, pickle, task, about, None)

    def look_for_exception(self, notes: Notes, pickle: bytes, task: Task, about: dict[str, Any], pointer: Any) -> None:
        text = texts.traceback_in(pickle) if self.is_vine else texts.exception_class(pickle)
        if text and not self.is_vine:  # the last that Work Queue's wrapper prints is the exception's message
            output = texts.end(self.outputs.last(address(pointer), self.secrets(task)), self.secrets(task))
            text += ": " + output.rstrip().rpartition("\n")[2][: texts.LONGEST_COMMAND]
        if text:
            self.note_failure(notes, "exception", text, task, about)

    def note_failure(self, notes: Notes, kind: str, output: str, task: Task, about: dict[str, Any]) -> None:
        secrets = self.secrets(task)
        about["command"] = texts.beginning(about["command"], secrets)
        about["inputs"] = about["inputs"] and [
            texts.beginning(one, secrets) if "://" in one else one for one in about["inputs"]
        ]
        notes.add_failure(kind, texts.end(output, secrets), **about)

    def secrets(self, task: Task) -> set[str]:
        return texts.secrets_in([*task.values, *self.library_values.get(task.library, ())])

    def about(self, pointer: Any) -> dict[str, Any]:
        if self.is_vine:
            names = "id", "category", "hostname", "command"
            facts = [getattr(self.c, f"vine_task_get_{name}")(pointer) for name in names]
        else:
            facts = [pointer.taskid, pointer.category, pointer.hostname, pointer.command_line]
        inputs = None if self.is_vine else self.inputs.get(address(pointer), "")
        facts.append(None if inputs is None else inputs.split("\0")[1:])
        return dict(zip(("task", "category", "host", "command", "inputs"), facts))


def _leave_room(*_: Any) -> None:
    for notes in _latest:
        notes.leave_room()


def _note_fault(error: Exception) -> None:
    for notes in _latest[-1:]:
        notes.put("fault", str(error) if isinstance(error, AttributeError) else type(error).__name__, 1)


def _at_exit(pid: int, began: float) -> None:
    """Note the uncaught exception, if any. Parsl's managers are child processes, whose notes must be looked for."""
    if os.getpid() != pid:
        return
    for notes in _latest:
        notes.leave_room(at_once=True)
        notes.write(at_once=True)
    error = getattr(sys, "last_value", None)
    if error is None or hasattr(sys, "ps1"):  # at a prompt, an exception ends nothing
        return
    paths = [notes.path for notes in _latest if notes.path]
    for path in [path for pattern in _PARSL_NOTES if "parsl" in sys.modules for path in glob.glob(pattern)]:
        if b'"parent": %d,' % pid in texts.first_bytes(path, 200) and os.stat(path).st_mtime >= began - 1:
            paths.append(path)
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    for path in set(map(os.path.realpath, paths)):
        if disk.has_room_in(os.path.dirname(path)):
            file = disk.File(path)
            file.append(line(kind="uncaught", output=texts.end(text, texts.secrets_in(_recent_values)), at=time.time()))
            file.close()
