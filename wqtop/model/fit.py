"""How waiting tasks and connected workers match."""

from wqtop.model.lists import GroupKey
from wqtop.model.resources import Resources
from wqtop.model.value import Value


class Fit(Value, frozen=True):
    """Waiting tasks of one category and size, against the connected workers.

    The sets of workers are bit masks over the worker list, which is None where only a summary was read.
    """

    category: str
    size: Resources
    count: int
    library: str | None = None
    group: GroupKey | None = None
    """None if the size was inferred from the summary."""
    waited: float | None = None
    ruled_out: tuple[int, ...] | None = None
    """For each resource, how many workers have too little of it."""
    if_empty: int = 0
    blocked: int = 0
    """Those of `if_empty` that are on blocked hosts."""
    room: int = 0
    lacking: tuple[str, ...] = ()
    """Why none fits or, if some do, what ran out on them."""
    hidden: tuple[str, ...] = ()
    """Resources that they may or may not request: while no worker fits, the manager lists a whole worker's."""
    may_need_whole_worker: bool = False
    """No worker with room is empty, and the size may be only a minimum, with which a task waits for one that is."""
