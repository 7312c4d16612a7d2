"""Which application runs a manager."""

from wqtop.model.manager import Application
from wqtop.run.observations import Observations

_ALL_NAME_THEMSELVES = (7, 16)
"""By this release of TaskVine, Makeflow sets `framework` too. In 7.10 only Dask and Parsl do."""
_DASKS_CATEGORIES = ("<function_", "<built-in_function_", "subgraph_callable", "functools.partial(")
"""DaskVine names a category after what its tasks call. A log has no other sign of it."""
_COFFEAS_CATEGORIES = {"preprocessing", "processing", "accumulating"}
"""coffea sets no `framework`. It has these and no others, and begins with the first."""


def application_of(observed: Observations) -> Application | None:
    process, log = observed.process, observed.log
    if told := observed.manager.framework or (process and process.application) or (log and log.application):
        return told
    names = _category_names(observed)
    if len(names) > 1 and names <= _COFFEAS_CATEGORIES:
        return "coffea"
    return "dask" if log and any(name.startswith(_DASKS_CATEGORIES) for name in log.categories) else None


def would_tell_application(observed: Observations) -> bool:
    """Whether an application would have shown itself. Work Queue's summary is the same for all."""
    manager = observed.manager
    if _category_names(observed) == {"preprocessing"}:
        return False
    if observed.process or observed.log:
        return True
    # Parsl names itself only if it has a project name.
    return manager.engine == "vine" and bool(manager.project) and (manager.release or ()) >= _ALL_NAME_THEMSELVES


def _category_names(observed: Observations) -> set[str]:
    logged = observed.log.categories if observed.log else ()
    return {*(category.name for category in observed.manager.categories), *logged} - {"default", ""}
