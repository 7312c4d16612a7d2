"""Takes notes inside an application, for `wqtop --run`. `docs/notes.md` describes their format.

It must run on Python 3.7 with the standard library alone, and leave the application to run as it would without.
"""

import os
import sys

FORMAT = "wqtop notes"
VERSION = 1
SUFFIX = ".wqtop-notes"


def listen(extension: object, started_in: str) -> None:
    """Begin to hear the calls to one of CCTools' C extensions. `started_in` is where `wqtop --run` was typed.

    The application may have a `resource.py` of its own. We must not run that, and it must not get ours.
    """
    from importlib.machinery import PathFinder

    path, known, library = sys.path[:], set(sys.modules), os.path.dirname(os.__file__)
    try:
        sys.path[:] = [entry for entry in path if entry == library or str(entry).endswith(("lib-dynload", ".zip"))]
        from .harmless import harmlessly

        harmlessly(_start, extension, started_in)
    finally:
        before_library = path[: path.index(library)] if library in path else []
        sys.path[:] = path
        for name in set(sys.modules) - known:
            is_standard = name.partition(".")[0] != __name__ and name not in sys.builtin_module_names
            if is_standard and PathFinder.find_spec(name.partition(".")[0], before_library):
                del sys.modules[name]


def _start(extension: object, started_in: str) -> None:
    from .listener import Listener

    Listener(extension, started_in).listen()
