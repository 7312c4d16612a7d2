"""Takes itself out of the environment, loads `wqtop_notes` once CCTools is imported, and runs the file that it hides.

Workers and tasks thus inherit nothing. A Python that this one starts, as Parsl does for its managers, is given it anew.
The application's Python may be of any version, so this is in the syntax of all.
"""

import os
import sys

VARIABLE = "WQTOP_RUN"
"""It holds the folder in which `wqtop --run` was typed."""
FOLDER = os.path.dirname(os.path.abspath(__file__))


def is_python(program):  # type: (str) -> bool
    return os.path.basename(program).rstrip("0123456789.mt") in ("python", "platform-python", "pypy")


def would_load_us(command):  # type: (list[str]) -> bool
    """Whether it is a Python that runs this file. Any other program would keep our variables, and pass them on."""
    if not is_python(command[0]):
        return False
    words = iter(command[1:])
    for word in words:
        if word == "-" or not word.startswith("-"):
            break
        for position, letter in enumerate(word[1:], 2):
            if letter in "EIS":
                return False
            if letter in "cm":
                return True
            if letter in "WX":  # the rest of the word is its value, or else the next word
                if position == len(word):
                    next(words, None)
                break
    return True


def with_us(environment, started_in):  # type: (dict[str, str], str) -> dict[str, str]
    """An empty entry in PYTHONPATH would mean the current folder, so an empty PYTHONPATH is kept as ours twice."""
    entries = [FOLDER]
    if "PYTHONPATH" in environment:
        entries.append(environment["PYTHONPATH"] or FOLDER)
    return dict(environment, **{"PYTHONPATH": ":".join(entries), VARIABLE: started_in})


def _leave_no_trace():
    path = os.environ.get("PYTHONPATH", FOLDER)
    if path == FOLDER:
        os.environ.pop("PYTHONPATH", None)
    else:
        os.environ["PYTHONPATH"] = ":".join(entry for entry in path.split(":") if entry != FOLDER)
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.path_importer_cache.pop(FOLDER, None)


class _Finder:
    """Stands first in `sys.meta_path`, where it finds only CCTools' C extensions, and as Python would."""

    def find_spec(self, name, path=None, target=None):
        if name.rpartition(".")[2] not in ("_cvine", "_cwork_queue", "_work_queue"):
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module
            vars(spec.loader)["exec_module"] = lambda extension: (load(extension), _listen(extension))
        return spec


def _listen(extension):
    """Signals with a handler wait meanwhile, or what that raises would be dropped as an error of ours."""
    signal = __import__("_signal")  # the application may have a signal.py
    handled = [number for number in range(1, signal.NSIG) if callable(signal.getsignal(number))]
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, handled)
    sys.path.append(FOLDER)
    try:
        __import__("wqtop_notes").listen(extension, _started_in)
    except Exception:  # wqtop then says that there are no notes
        pass
    finally:
        sys.path.remove(FOLDER)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _present_environment():
    """What a child inherits. `os.environ` lacks what C code has set, and CCTools sets some."""
    import ctypes

    variables, count = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ"), 0
    while variables[count]:
        count += 1
    return variables[:count]


def _for_child(environment):
    """Adds our variables, in the form given: a mapping, a list of NAME=VALUE, or None for the present ones."""
    if hasattr(environment, "items"):
        return with_us({os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}, _started_in)
    variables = _present_environment() if environment is None else environment
    return with_us(dict(os.fsdecode(one).split("=", 1) for one in variables if b"=" in one), _started_in)


def _follow_pythons(module, name, command_at, environment_at, convert):
    """Wraps a function that starts programs, given the places of two of its arguments."""
    if not hasattr(module, name):
        return
    start = getattr(module, name)

    def wrapper(*given, **keywords):
        arguments = list(given)
        try:
            if would_load_us([os.fsdecode(word) for word in given[command_at]]):
                arguments[environment_at] = convert(_for_child(given[environment_at]))
        except (ImportError, IndexError, TypeError, ValueError):  # no ctypes, or a call that is itself wrong
            pass
        try:
            return start(*arguments, **keywords)
        except BaseException as error:  # from Python 3.11 on, this keeps us out of its traceback
            error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
            raise

    setattr(module, name, wrapper)


def _as_list(environment):
    return [os.fsencode("=".join(variable)) for variable in environment.items()]


if __name__ == "sitecustomize":
    _started_in = os.environ.pop(VARIABLE, "")
    _leave_no_trace()
    if _started_in and sys.hexversion >= 0x03070000:
        sys.meta_path.insert(0, _Finder())
        # `subprocess` and `multiprocessing` end in one of these two.
        _follow_pythons(__import__("_posixsubprocess"), "fork_exec", 0, 5, _as_list)
        _follow_pythons(os, "posix_spawn", 1, 2, dict)
    _this = sys.modules.pop(__name__)  # Python 2 empties a module that nothing refers to
    __import__(__name__)  # if there is no other, `site` expects the error
