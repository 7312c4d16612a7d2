"""The event loop that feeds run on, and its threads."""

import asyncio
import functools
import queue
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from wqtop import key_priority

_WORK_THREADS = 6
_LOOK_UP_THREADS = 6
_HEARTBEAT = 0.5

T = TypeVar("T")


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
        key_priority.allow_pauses()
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


class _FeedLoop(asyncio.SelectorEventLoop):
    """Its time stands still while the process is stopped, so that no manager is blamed or charged for that.

    Name look-ups cannot be interrupted, and so have threads of their own.
    """

    def __init__(self) -> None:
        self._last_seen = super().time()
        self._stopped_for = 0.0
        super().__init__()
        self._work = DaemonPool(_WORK_THREADS)
        self._look_ups = DaemonPool(_LOOK_UP_THREADS)
        self.set_default_executor(self._work)
        self._beat()

    def time(self) -> float:
        now = super().time()
        if now - self._last_seen > 2 * _HEARTBEAT:
            self._stopped_for += now - self._last_seen
        self._last_seen = now
        return now - self._stopped_for

    def _beat(self) -> None:
        self.call_later(_HEARTBEAT, self._beat)

    async def getaddrinfo(self, host: Any, port: Any, **hints: int) -> Any:
        return await self.run_in_executor(self._look_ups, functools.partial(socket.getaddrinfo, host, port, **hints))

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """Without the thread that asyncio would start for it."""
        self._work.shutdown()
        self._look_ups.shutdown()


def new_loop() -> asyncio.AbstractEventLoop:
    return _FeedLoop()
