"""Takes notes inside an application, for `wqtop --run`. `docs/run.md` describes their format.

It wraps the functions of CCTools' C extension, which every kind of application ends up calling. There a task is only
an address, so no object is kept alive. It must run on Python 3.7, and let no error of its own reach the application.
"""

from __future__ import annotations

import atexit
import contextlib
import glob
import json
import os
import pickletools
import re
import signal
import sys
import tempfile
import time
import traceback
from typing import Any, Callable

FORMAT = "wqtop notes"
VERSION = 1
SUFFIX = ".wqtop-notes"
FOLDER = "wqtop-run-info"

_PARSL_NOTES = ("runinfo/*/*/transaction_log" + SUFFIX, "runinfo/*/*/vine-logs/transactions" + SUFFIX)
_MB = 2**20
_TEXT_BYTES_PER_SECOND = 0.5
_LONGEST_OUTPUT = 2000
_LONGEST_COMMAND = 500
_PICKLE_HEAD = 400
_LARGEST_TRACEBACK = 2**16
_RAISED_IN_A_CALL = re.compile(rb"Result.{0,3}N.{1,5}Success.{0,3}\x89.{1,5}Reason", re.DOTALL)
_PICKLED_OBJECT = re.compile(rb"\x80.(\x95.{8})?\x8c.[\w.]+\x94\x8c.\w+\x94\x93\x94[^.]", re.DOTALL)
_NUMBER_OR_ID = re.compile(r"[\da-f-]*\d[\da-f-]*")
_PYTHON_TASK = re.compile(r"\bw_[\da-f-]{36} f_")

_latest: list[Notes] = []
"""The notes of the managers that exist, and of the last one."""


class Notes:
    """One manager's notes: things that are each described once, and then have a number that changes."""

    def __init__(self) -> None:
        self.pid, self.started = os.getpid(), time.time()
        self.path: str | None = None
        self.own_folder: str | None = None
        self.has_manager, self.has_performance_log = True, False
        self._file: int | None = None
        self.indices: dict[object, int] = {}
        self._descriptions: list[bytes] = []
        self._values: list[list[float]] = []
        self._changed: set[int] = set()
        self._text_bytes = self._size = self._described = 0
        self._unwritten = b""
        self._due = 0.0

    def begin(self, transactions_log: str) -> None:
        """Write from now on beside this log, beginning with all that is known so far."""
        self.close()
        self.path = os.path.abspath(transactions_log) + SUFFIX
        if os.path.isfile(transactions_log):  # and not /dev/stdout
            self._file = _open(self.path)
            header = {"format": FORMAT, "version": VERSION, "pid": os.getpid(), "parent": os.getppid()}
            self._unwritten = b"\n" + _line(**header, at=time.time())  # an earlier run may have left half a line
            self._described, self._changed = 0, set(range(len(self._values)))
            self.write(at_once=True)

    def close(self) -> None:
        if self._file is not None and os.getpid() == self.pid:  # a forked child's numbers are out of date
            self.write(at_once=True)
            os.close(self._file)
        self._file = None

    def has_room(self, megabytes: float) -> bool:
        """Whether descriptions take less than that. It grows slowly, so that a late fault is still described."""
        return self._text_bytes < megabytes * _MB + (time.time() - self.started) * _TEXT_BYTES_PER_SECOND

    def describe(self, key: object, **description: object) -> int:
        """Returns a thing's index. Once there is no room, all new things of one kind count as one."""
        if key not in self.indices and not self.has_room(1.5):
            key, description = description["kind"], {"kind": description["kind"]}
        if key not in self.indices:
            self.indices[key] = len(self._values)
            self._descriptions.append(_line(index=len(self._values), **description))
            self._text_bytes += len(self._descriptions[-1])
            self._values.append([len(self._values), 0])
        return self.indices[key]

    def add(self, index: int, amount: int, *task_and_time: float) -> None:
        self._values[index] = [index, self._values[index][1] + amount, *task_and_time]
        self._changed.add(index)

    def put(self, kind: str, name: str, number: int) -> None:
        index = self.describe((kind, name), kind=kind, name=name)
        self.add(index, number - int(self._values[index][1]))

    def write(self, at_once: bool = False) -> None:
        """Append what has changed. Past 2 MB that happens ever more seldom, which bounds the file."""
        if self._file is None or not (self._changed or at_once):
            return
        if time.monotonic() < self._due and self._described == len(self._descriptions) and not at_once:
            return
        try:
            self._append(self._file)  # what a full disk has refused comes first, and nothing piles up behind it
            changed, self._changed = self._changed, set()
            values = "".join(f"{self._values[index]}\n" for index in changed).encode()
            self._unwritten = b"".join(self._descriptions[self._described :]) + values
            self._described = len(self._descriptions)
            self._append(self._file)
        except OSError as error:
            if error.errno is None:  # it is not the disk's, but such as the TimeoutError of a signal handler
                raise
        if self._size > 2 * _MB:
            self._due = time.monotonic() + (self._size / _MB) ** 3

    def _append(self, file: int) -> None:
        while self._unwritten:
            written = os.write(file, self._unwritten)
            self._size, self._unwritten = self._size + written, self._unwritten[written:]


def _open(path: str) -> int:
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    if os.fstat(file).st_uid != os.geteuid():
        os.close(file)
        raise PermissionError(path)
    return file


def _line(**fields: object) -> bytes:
    text = json.dumps({key: value for key, value in fields.items() if value or key == "index"}, ensure_ascii=False)
    return text.encode(errors="replace") + b"\n"


class Task:
    """What was said of a task that needs more than room, or that has an output. Files are known by their addresses."""

    def __init__(self) -> None:
        self.features: tuple[str, ...] = ()
        self.seconds = 0
        self.library = self.category = ""
        self.outputs: list[int] = []
        self.awaited: set[int] = set()
        self.failed_producers: dict[int, int] = {}
        self.pickled_result: Any = None
        self.notes: Notes | None = None
        """Its manager's, from its submission until it returns."""
        self._index: int | None = None

    def count(self, notes: Notes | None) -> None:
        """Count it among the unfinished tasks that have the same needs, in these notes or in none."""
        if self.notes and self._index is not None:
            self.notes.add(self._index, -1)
        self.notes, self._index = notes, None
        if notes and (self.features or self.seconds or self.library or self.awaited):
            awaits = "failed" if self.failed_producers else "unfinished" if self.awaited else ""
            producer = next(iter(self.failed_producers.values()), 0) if notes.has_room(1) else 0
            need = {"category": self.category, "features": self.features, "seconds": self.seconds}
            need.update(library=self.library, awaits=awaits, producer=producer)
            self._index = notes.describe(tuple(need.values()), kind="need", **need)
            notes.add(self._index, 1)


class Listener:
    """Hears the calls to one extension. Each method gets a call's result, and then its arguments."""

    def __init__(self, extension: Any) -> None:
        self.c = extension
        self.is_vine = hasattr(extension, "vine_submit")
        self.managers: dict[int, Notes] = {}
        self.tasks: dict[int, Task] = {}
        self.consumers: dict[int, set[Task]] = {}
        """For each file that has not been made yet."""
        self.failed_producers: dict[int, int] = {}
        self.unread_call: tuple[int, Notes, dict[str, Any]] | None = None
        """The last function call to return, if its result is in no file: that result's address, and whose it is."""

    def listen(self) -> None:
        """Wrap the functions that this version has. Both engines' names are tried."""
        before: dict[object, Any] = {self.submitted: self.turn_logs_on, self.returned: self.about_to_wait}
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
            (self.new_task, "task_create task_clone task_copy"),
            (self.needs_feature, "task_add_feature task_specify_feature"),
            (self.needs_time, "task_set_time_min task_specify_running_time_min"),
            (self.needs_library, "task_set_library_required task_needs_library"),
            (self.new_temporary_file, "declare_temp"),
            (self.forgot_file, "undeclare_file"),
            (self.reads, "task_add_input"),
            (self.writes, "task_add_output"),
            (self.has_file, "task_specify_file"),
            (self.submitted, "submit"),
            (self.returned, "wait wait_for_tag wait_for_task_id"),
            (self.result_was_read, "file_contents_as_bytes"),
            (self.cancelled, "" if self.is_vine else "cancel_by_taskid cancel_by_tasktag"),
        ):
            for name in names.split():
                full_name = ("vine_" if self.is_vine else "work_queue_") + name
                if hasattr(self.c, full_name):
                    setattr(self.c, full_name, _wrapped(getattr(self.c, full_name), before.get(hear), hear))

    def task(self, pointer: Any) -> Task:
        address = _address(pointer)
        return self.tasks.get(address) or self.tasks.setdefault(address, Task())

    # Managers

    def created(self, manager: Any, *_: Any) -> None:
        if manager is None:
            return
        notes = self.managers[_address(manager)] = Notes()
        _latest[:] = [*(other for other in _latest if other.has_manager), notes]
        if self.is_vine:
            path_of = getattr(self.c, "vine_get_path_log", None) or self.c.vine_get_runtime_path_log
            notes.begin(path_of(manager, "transactions"))
            if hasattr(self.c, "vine_get_path_library_log"):  # an older one would complain of the setting aloud
                self.c.vine_tune(manager, "watch-library-logfiles", 1)

    def deleted(self, _: None, manager: Any) -> None:
        notes = self.managers.pop(_address(manager))
        notes.has_manager = False
        notes.close()

    def logs(self, succeeded: int, manager: Any, path: str) -> None:
        notes = self.managers[_address(manager)]
        if not succeeded:
            return
        if notes.own_folder and notes.path:  # the application has turned on a log of its own after all
            os.remove(notes.path)
            os.remove(notes.path[: -len(SUFFIX)])
            notes.own_folder = None
        notes.begin(path)

    def logs_performance(self, _: int, manager: Any, _path: str) -> None:
        self.managers[_address(manager)].has_performance_log = True

    def about_to_wait(self, manager: Any, *_: Any) -> None:
        self.turn_logs_on(manager)
        self.managers[_address(manager)].write()

    def turn_logs_on(self, manager: Any, *_: Any) -> None:
        """Give Work Queue its logs, if it has none by its first task.

        Not the debug log: a failed write to that one aborts the process, and it holds the tasks' environments.
        """
        notes = self.managers[_address(manager)]
        if notes.path is None and not self.is_vine:
            notes.path = ""  # it is tried only once
            os.makedirs(FOLDER, exist_ok=True)
            folder = tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%dT%H%M%S-"), dir=FOLDER)
            if not notes.has_performance_log:
                self.c.work_queue_specify_log(manager, f"{folder}/performance")
            self.c.work_queue_specify_transactions_log(manager, f"{folder}/transactions")
            notes.own_folder = folder

    def tuned(self, _: int, manager: Any, name: str, value: float) -> None:
        if name == "wait-for-workers":
            self.managers[_address(manager)].put(name, "", int(value))

    def limited(self, _: None, manager: Any, category: str, most: int) -> None:
        self.managers[_address(manager)].put("limit", category, most)

    def drained(self, _: int, manager: Any, host: str, is_draining: int) -> None:
        self.managers[_address(manager)].put("draining", host, int(is_draining))

    def installed(self, _: None, manager: Any, _task: Any, name: str) -> None:
        self.managers[_address(manager)].put("library", name, 1)

    def removed(self, _: None, manager: Any, name: str) -> None:
        self.managers[_address(manager)].put("library", name, 0)

    # What tasks need

    def new_task(self, pointer: Any, *_: Any) -> None:
        self.tasks.pop(_address(pointer), None)  # a deleted task has left its address to the new one

    def needs_feature(self, _: None, pointer: Any, name: str) -> None:
        task = self.task(pointer)
        task.features = tuple(sorted({*task.features, name}))

    def needs_time(self, _: None, pointer: Any, seconds: int) -> None:
        self.task(pointer).seconds = max(seconds, 0)

    def needs_library(self, _: None, pointer: Any, name: str) -> None:
        self.task(pointer).library = name

    def new_temporary_file(self, file: Any, _manager: Any) -> None:
        self.consumers[_address(file)] = set()

    def forgot_file(self, _: None, _manager: Any, file: Any) -> None:
        self.consumers.pop(_address(file), None)
        self.failed_producers.pop(_address(file), None)

    def reads(self, _: int, pointer: Any, file: Any, *_rest: Any) -> None:
        address = _address(file)
        if address in self.consumers:
            task = self.task(pointer)
            self.consumers[address].add(task)
            task.awaited.add(address)
            if address in self.failed_producers:
                task.failed_producers[address] = self.failed_producers[address]

    def writes(self, _: int, pointer: Any, file: Any, name: str, *_rest: Any) -> None:
        task = self.task(pointer)
        task.outputs.append(_address(file))
        self.consumers.setdefault(_address(file), set())
        if task.library and name == "outfile":
            source = self.c.vine_file_source(file) if hasattr(self.c, "vine_file_source") else None
            task.pickled_result = source if source and "/outputs/" in source else _address(file)

    def has_file(self, _: int, pointer: Any, path: str, name: str, *_rest: Any) -> None:
        if name.startswith("out_") and "wq-py-staging" in path:
            self.task(pointer).pickled_result = path

    def submitted(self, number: int, manager: Any, pointer: Any) -> None:
        notes, task = self.managers[_address(manager)], self.tasks.get(_address(pointer))
        if task and number:
            task.category = (self.c.vine_task_get_category(pointer) if self.is_vine else pointer.category) or "default"
            task.count(notes)
            self.tell_consumers(task, failed=0)

    def tell_consumers(self, producer: Task, failed: int, made: bool = False) -> None:
        """Its outputs are made, or it has `failed` with that id, or else it has been submitted."""
        for file in producer.outputs:
            if file not in self.consumers:
                continue
            consumers = self.consumers.pop(file) if made else self.consumers[file]
            for producers in (self.failed_producers, *(consumer.failed_producers for consumer in consumers)):
                producers.pop(file, None)
                if failed:
                    producers[file] = failed
            for consumer in consumers:
                if made:
                    consumer.awaited.discard(file)
                consumer.count(consumer.notes)

    # How tasks end

    def cancelled(self, pointer: Any, *_: Any) -> None:
        if pointer is not None:
            self.task(pointer).count(None)

    def returned(self, pointer: Any, manager: Any, *_: Any) -> None:
        if pointer is None:
            return
        c, task = self.c, self.tasks.get(_address(pointer))
        if self.is_vine:
            failed = c.vine_task_get_result(pointer) or c.vine_task_get_exit_code(pointer)
        else:
            failed = pointer.result or pointer.return_status
        if not failed and task is None:
            return
        notes, about = self.managers[_address(manager)], self.about(pointer)
        if task:
            task.count(None)
            self.tell_consumers(task, failed and about["task"], made=not failed)
        if failed:
            output = (c.vine_task_get_stdout(pointer) if self.is_vine else pointer.output) or ""
            has_raised = _PYTHON_TASK.search(about["command"]) and "Traceback (most recent call last)" in output
            _note_failure(notes, "traceback" if has_raised else "failure", output, **about)
        elif task and isinstance(task.pickled_result, int):
            self.unread_call = task.pickled_result, notes, about
        elif task and task.pickled_result:
            with open(task.pickled_result, "rb") as file:
                head = file.read(_PICKLE_HEAD)
                if _RAISED_IN_A_CALL.search(head) and self.is_vine:
                    _note_failure(notes, "exception", _strings(head + file.read(_LARGEST_TRACEBACK))[-1], **about)
            name = None if self.is_vine else _exception_class(head)
            if name:  # the last that Work Queue's wrapper prints is the exception's message
                message = (pointer.output or "").rstrip().rpartition("\n")[2]
                _note_failure(notes, "exception", f"{name}: {message[:_LONGEST_COMMAND]}", **about)

    def result_was_read(self, pickle: bytes, file: Any) -> None:
        if self.unread_call and self.unread_call[0] == _address(file):
            (_, notes, about), self.unread_call = self.unread_call, None
            if _RAISED_IN_A_CALL.search(pickle[:_PICKLE_HEAD]):
                _note_failure(notes, "exception", _strings(pickle[:_LARGEST_TRACEBACK])[-1], **about)

    def about(self, pointer: Any) -> dict[str, Any]:
        if self.is_vine:
            getters = (getattr(self.c, f"vine_task_get_{name}") for name in ("id", "category", "hostname", "command"))
            facts = [get(pointer) for get in getters]
        else:
            facts = [pointer.taskid, pointer.category, pointer.hostname, pointer.command_line]
        return dict(zip(("task", "category", "host", "command"), facts))


def _note_failure(notes: Notes, kind: str, output: str, task: int, category: str, host: str, command: str) -> None:
    """Count a failed task. The first ones each have their own text, and later ones share that of the first alike."""
    if len(output) > _LONGEST_OUTPUT:
        output = output[-_LONGEST_OUTPUT:]
        output = output.partition("\n")[2] or output
    about = {"kind": kind, "category": category or "default"}
    if notes.has_room(0.5):
        index = notes.describe(object(), **about, output=output, host=host, command=command[:_LONGEST_COMMAND])
    else:
        alike = kind, category, _NUMBER_OR_ID.sub("", output[-200:])
        if alike not in notes.indices and not notes.has_room(1):
            alike, output = (kind, category, ""), ""
        index = notes.describe(alike, **about, output=output)
    notes.add(index, 1, task, round(time.time(), 2))
    notes.write()


def _strings(pickle: bytes) -> list[str]:
    """The strings in a pickle's beginning. Loading it would run code, and a result can be huge."""
    strings = []
    with contextlib.suppress(ValueError):  # it may have been cut short
        for _, argument, _ in pickletools.genops(pickle):
            if isinstance(argument, str):
                strings.append(argument)
    return strings


def _exception_class(head: bytes) -> str | None:
    """The class of a pickled object, if it is an exception. Only modules that the application has imported are seen."""
    if not _PICKLED_OBJECT.match(head):
        return None
    module, name, *rest = _strings(head)
    if name == "_make_skeleton_class":  # the script's own class: its metaclass, its name and its ancestors follow
        return rest[2] if any(base.endswith(("Error", "Exception")) for base in rest[3:8]) else None
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    is_exception = issubclass(found, BaseException) if isinstance(found, type) else name.endswith("Error")
    return name if is_exception else None


def _address(pointer: Any) -> int:
    return int(getattr(pointer, "this", pointer))


def _wrapped(function: Any, before: Callable[..., None] | None, after: Callable[..., None]) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            if before:
                _harmlessly(before, *arguments)
            result = function(*arguments, **keywords)
            _harmlessly(after, result, *arguments)
            return result
        except BaseException as error:  # such as ctrl-c: from Python 3.11 on, this keeps us out of its traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    return wrapper


def _harmlessly(function: Callable[..., None], *arguments: Any) -> None:
    """Call it, and note that it failed instead of raising. What a signal handler raises meanwhile is not ours."""
    try:
        function(*arguments)
    except Exception as error:
        handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.Signals}
        if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise
        for notes in _latest[-1:]:
            notes.put("fault", str(error) if isinstance(error, AttributeError) else type(error).__name__, 1)


def _at_exit(pid: int, began: float) -> None:
    """Note the uncaught exception, if any. Parsl's managers are child processes, whose notes must be looked for."""
    if os.getpid() != pid:
        return
    paths = [notes.path for notes in _latest if notes.path and os.path.isfile(notes.path)]
    for notes in _latest:
        notes.close()
    error = getattr(sys, "last_value", None)
    if error is None or hasattr(sys, "ps1"):  # at a prompt, an exception ends nothing
        return
    for path in (path for pattern in _PARSL_NOTES if "parsl" in sys.modules for path in glob.glob(pattern)):
        with open(path, "rb") as file:
            if b'"parent": %d,' % pid in file.read(200) and os.path.getmtime(path) >= began - 1:
                paths.append(path)
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    for path in set(map(os.path.realpath, paths)):
        with open(_open(path), "wb") as notes_file:
            notes_file.write(_line(kind="uncaught", output=text[-_LONGEST_OUTPUT:], at=time.time()))


def listen(extension: Any, started_in: str = "") -> None:
    Listener(extension).listen()
    atexit.unregister(_harmlessly)  # Parsl imports both engines
    atexit.register(_harmlessly, _at_exit, os.getpid(), time.time())
