"""Keeps our errors from the application, and lets its own through.

Python runs a signal handler between any two steps, so what it raises can surface in our code. Hence errors are caught
only here, and nothing of ours calls what hides them, such as `os.path.exists`.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # built in, so no signal.py can stand in for it
import sys
from types import BuiltinFunctionType
from typing import Any, Callable

_OUR_CODE = (__package__, "ctypes", "glob", "importlib", "json", "linecache", "pickletools", "posixpath", "traceback")
"""This package, and the modules written in Python in which its calls can fail."""


def harmlessly(function: Callable[..., object], *arguments: Any) -> Exception | None:
    """Call it, and return its error instead of raising that."""
    try:
        function(*arguments)
    except Exception as error:
        if not _is_ours(error):
            raise
        return error.with_traceback(None)  # its frames would keep the application's alive
    return None


def _is_ours(error: Exception) -> bool:
    """Whether it arose in our code alone. A handler, however it was made or installed, leaves a frame of its own."""
    step = error.__traceback__
    while step:
        module = f"{step.tb_frame.f_globals.get('__name__')}."
        if not module.startswith(tuple(f"{name}." for name in _OUR_CODE)):
            return False
        step = step.tb_next
    if type(error).__module__ != "builtins":  # another thread has thrown it into this one
        return False
    if isinstance(error, OSError):
        return error.errno is not None
    return isinstance(error, (AttributeError, ImportError)) or not _has_handler_without_frame()


def _has_handler_without_frame() -> bool:
    """Whether one is written in C, as `sys.exit` is. The one for ctrl-c raises what we never catch."""
    for number in range(1, _signal.NSIG):
        handler = _signal.getsignal(number)
        handler = getattr(handler, "func", handler)  # of a functools.partial
        if isinstance(handler, (BuiltinFunctionType, type)) and handler is not _signal.default_int_handler:
            return True
    return False


def wrapped(function: Any, before: Any, after: Any, failed: Callable[[Exception], None]) -> Callable[..., Any]:
    """The function, with `before(*arguments)` and `after(result, *arguments)` around it."""
    is_finalizing = sys.is_finalizing  # by then the names in any module may be gone

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            if is_finalizing():
                return function(*arguments, **keywords)
            fault = before and harmlessly(before, *arguments)
            result = function(*arguments, **keywords)
            fault = harmlessly(after, result, *arguments) or fault
            if fault:
                harmlessly(failed, fault)
            return result
        except BaseException as error:  # such as ctrl-c: from Python 3.11 on, this keeps us out of its traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    return wrapper
