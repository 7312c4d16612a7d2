"""Which application runs a manager."""

from wqtop.model.manager import Application
from wqtop.run.observations import Observations

_ALL_NAME_THEMSELVES = (7, 16)
"""By this release of TaskVine, Makeflow sets `framework` too. In 7.10 only Dask and Parsl do."""
_DASKS_CATEGORIES = ("<function_", "<built-in_function_", "subgraph_callable", "functools.partial(")
"""DaskVine names a category after what its tasks call. A log has no other sign of it."""


def application_of(observed: Observations) -> Application | None:
    process, log = observed.process, observed.log
    if told := observed.manager.framework or (process and process.application) or (log and log.application):
        return told
    return "dask" if log and any(name.startswith(_DASKS_CATEGORIES) for name in log.categories) else None


def would_tell_application(observed: Observations) -> bool:
    """Whether Parsl, Makeflow or Dask would have shown. Work Queue's summary is the same for all."""
    manager = observed.manager
    if observed.process or observed.log:
        return True
    # Parsl names itself only if it has a project name.
    return manager.engine == "vine" and bool(manager.project) and (manager.release or ()) >= _ALL_NAME_THEMSELVES
