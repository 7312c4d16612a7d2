"""Room for a request is not always room for the task: a manager pads what it gives."""

import math

from wqtop.model import Resources


def allocation(request: Resources, worker: Resources, style: str, declared: Resources) -> Resources:
    """What a task is given on a worker of this size. `declared` is the part of the request that its category makes.

    Old managers give the whole worker's worth of anything not requested. Later ones apply the task's largest share of
    the worker to every resource, rounded up to 1/n. TaskVine from 7.15 leaves alone what the task itself specified.
    """
    shares = [need / have for need, have in zip(request, worker, strict=True) if need and have]
    share = min(max(shares), 1) if shares and style != "whole" else 1
    own = [bool(need) and need != category for need, category in zip(request, declared, strict=True)]
    exact = [style == "whole" or (style == "exact" and specified) for specified in own]
    if not (style == "exact" and (own[1] or own[2])):
        share = 1 / math.floor(1 / max(share, 1e-9))

    def given(index: int) -> float | None:
        need, have = request[index], worker[index]
        if need and exact[index]:
            return need
        return need if have is None else max(need or 0, math.floor(have * share))

    takes_no_core = request.gpus and not request.cores
    # TaskVine shares out only the disk that its cache leaves, which is not shown.
    disk = request.disk if style == "exact" else given(2)
    return Resources(0 if takes_no_core else max(given(0) or 0, request.cores or 1), given(1), disk, request.gpus)
