"""Notes on why a list differs from the totals, which a manager gives more often."""

from wqtop import words
from wqtop.model import Status

_NOTABLE_SECONDS = 5


def is_fetched_on_request(status: Status) -> bool:
    """The tasks in view are those that T fetched, and the other lists may be newer."""
    return status.lists.task_cost is not None and status.lists.tasks is not None


def list_age(status: Status) -> str | None:
    if status.ended or not status.source.is_direct or is_fetched_on_request(status):
        return None
    if status.heard is None or status.tasks_heard is None:
        return None
    lag = status.heard - status.tasks_heard
    return f"list is {words.duration(lag)} older than the totals" if lag >= _NOTABLE_SECONDS else None


def read_apart(listed: int, status: Status) -> str | None:
    """Says why a list has another number of waiting tasks than the figures beside it."""
    if status.ended or status.lists.groups is None or listed == status.tasks.waiting:
        return None
    return f"{listed:,} waited when this list was read"


def notes(*texts: str | None) -> str | None:
    return " · ".join(filter(None, texts)) or None
