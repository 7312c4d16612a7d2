"""Work on disks that may hang, as a shared one does while its server is away."""

import functools
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path, PurePath
from typing import Any, TypeVar

_MOUNT_TABLE = Path("/proc/self/mounts")
_LOCAL_FILE_SYSTEMS = frozenset(("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"))
_THREADS_PER_DISK = 2

T = TypeVar("T")


def mounts() -> dict[PurePath, str]:
    """The kind of file system at each mount point, from the kernel's table, which touches no disk."""
    try:
        rows = [line.split(" ") for line in os.fsdecode(_MOUNT_TABLE.read_bytes()).splitlines()]
    except OSError:
        return {}
    return {PurePath(row[1].replace("\\040", " ")): row[2] for row in rows}  # a later mount hides an earlier one


def _mount_point(path: PurePath, table: dict[PurePath, str]) -> PurePath | None:
    return next((folder for folder in (path, *path.parents) if folder in table), None)


def is_local(path: Path) -> bool:
    """Whether the file is on a disk that no other machine writes to."""
    table = mounts()
    mount_point = _mount_point(Path(os.path.realpath(path)), table)
    return mount_point is not None and table[mount_point] in _LOCAL_FILE_SYSTEMS


class DaemonPool(ThreadPoolExecutor):
    """At most so many threads, started as needed. Unlike in the standard pool, a hung one does not delay the exit."""

    def __init__(self, threads: int) -> None:
        super().__init__()  # asyncio accepts only this class as its default
        self._most = threads
        self._started = 0
        self._unfinished = 0
        self._counting = threading.Lock()
        self._jobs = queue.SimpleQueue[Callable[[], None] | None]()

    def submit(self, work: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future = Future[T]()
        job = functools.partial(self._run, future, functools.partial(work, *arguments, **keywords))
        with self._counting:
            self._unfinished += 1
            if self._started < min(self._unfinished, self._most):
                self._start_thread()
        if self._started:
            self._jobs.put(job)
        else:
            job()  # slow, and still right
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _start_thread(self) -> None:
        try:
            threading.Thread(target=self._serve, daemon=True).start()
        except RuntimeError:  # a limit on processes or on address space
            return
        self._started += 1

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # or an idle thread would keep a long reply alive

    def _run(self, future: Future[T], work: Callable[[], T]) -> None:
        try:
            if future.set_running_or_notify_cancel():
                future.set_result(work())
        except BaseException as error:
            future.set_exception(error)
        finally:
            with self._counting:
                self._unfinished -= 1


class Disks:
    """Threads for each disk. A read cannot be interrupted, so a disk that hangs holds its own threads, and no more."""

    def __init__(self, patience: float = 0.5) -> None:
        self._patience = patience
        self._mounts = mounts()
        self._pools: dict[PurePath | None, DaemonPool] = {}
        self._late: dict[str, Future[Any]] = {}

    def threads(self, path: PurePath) -> DaemonPool:
        """The threads for all work on that path."""
        mount_point = _mount_point(path, self._mounts)
        if mount_point not in self._pools:
            self._pools[mount_point] = DaemonPool(_THREADS_PER_DISK)
        return self._pools[mount_point]

    @property
    def stuck(self) -> list[str]:
        """The places for which `read` gave up waiting, and that have still not answered."""
        return [place for place, result in self._late.items() if not result.done()]

    def read(self, place: str, work: Callable[[], T]) -> T | None:
        """The result of `work`. None if it takes too long, or was not begun because earlier work is stuck."""
        self._late = {stuck: self._late[stuck] for stuck in self.stuck}
        if place in self._late or len(self._late) >= _THREADS_PER_DISK:
            return None
        result = self.threads(PurePath(place)).submit(work)
        if wait([result], self._patience).done:
            return result.result()
        self._late[place] = result
        return None

    def close(self) -> None:
        """The threads end once they have done the work that they were given."""
        for pool in list(self._pools.values()):
            pool.shutdown()
