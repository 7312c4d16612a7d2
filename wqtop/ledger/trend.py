"""A manager's last hour, and the rates that it supports."""

from msgspec.structs import replace

from wqtop.model import TaskCounts, Value
from wqtop.model.log import RunLog, Slice, Timeline

SPAN = 3600
_MOST_SAMPLES = 180  # about as many as a wide screen has columns
_RATE_SECONDS = 90  # longer than the minute between two of a catalog's records
_LEAST_SECONDS = 5
_NO_SLICE = Slice()


class Sample(Value, frozen=True):
    at: float
    waiting: int | None
    running: int | None
    workers: int | None
    finished: int | None
    """Tasks that have succeeded since the first sample, across restarts."""

    @property
    def left(self) -> int:
        return (self.waiting or 0) + (self.running or 0)


class Samples(Value, frozen=True):
    """What is kept from one verdict to the next."""

    own: tuple[Sample, ...] = ()
    """From our readings of the last hour."""
    logged: tuple[Sample, ...] = ()


def extended(
    trend: tuple[Sample, ...], at: float, tasks: TaskCounts, workers: int | None, new: int
) -> tuple[Sample, ...]:
    """The trend with one more sample. `new` tasks have succeeded since the last."""
    if trend and at <= trend[-1].at:
        return trend
    so_far = (trend[-1].finished or 0) if trend else 0
    finished = None if tasks.succeeded is None else so_far + max(new, 0)
    trend = (*trend, Sample(at, tasks.waiting, tasks.running, workers, finished))
    while len(trend) > 2 and trend[1].at < at - SPAN:
        trend = trend[1:]
    return trend if len(trend) <= _MOST_SAMPLES else _thinned(trend, at)


def _thinned(trend: tuple[Sample, ...], at: float) -> tuple[Sample, ...]:
    """Without a tenth of its samples, taken where they lie densest for their age."""

    def spacing(index: int) -> float:
        return (trend[index + 1].at - trend[index - 1].at) / (at - trend[index].at + 120)

    spare = set(sorted(range(1, len(trend) - 1, 2), key=spacing)[: _MOST_SAMPLES // 10])
    return tuple(sample for index, sample in enumerate(trend) if index not in spare)


def of_slices(log: RunLog | None, known: tuple[Sample, ...]) -> tuple[Sample, ...]:
    """A sample for each slice of the log that has ended. Those never change, so `known` is only added to."""
    if log is None or not log.whole:
        return ()
    timeline = log.timeline
    still_hold = 0 < len(known) <= len(timeline.slices) and known[-1] == _at_end_of(len(known) - 1, timeline)
    if not still_hold:  # its step has doubled, or the log is another run's
        known = ()
    later = (_at_end_of(number, timeline) for number in range(len(known), len(timeline.slices)))
    return known + tuple(sample for sample in later if sample.at < (log.last or 0))


def _at_end_of(number: int, timeline: Timeline) -> Sample:
    one = timeline.slices.get(number, _NO_SLICE)
    return Sample(timeline.start + (number + 1) * timeline.step, one.waiting, one.running, one.workers, one.succeeded)


def of_log(log: RunLog | None, samples: tuple[Sample, ...], now: float) -> tuple[Sample, ...]:
    """The whole run: the `samples` of its slices, and on up to now. Empty unless the whole log has been read."""
    if log is None or not log.whole:
        return ()
    tasks = log.tasks
    present = Sample(log.last or now, tasks.waiting, tasks.running, len(log.connected), tasks.succeeded)
    # A log says nothing while nothing changes.
    quiet = [replace(present, at=now - ago) for ago in (_RATE_SECONDS, 0) if now - ago > present.at]
    return (*samples, present, *quiet)


def for_rates(own: tuple[Sample, ...], logged: tuple[Sample, ...]) -> tuple[Sample, ...]:
    """The samples to take rates from. The log's give one at once, but in a long run they lie too far apart."""
    if len(logged) > 1 and logged[1].at - logged[0].at <= _RATE_SECONDS / 3:
        return logged
    return own if len(own) > 2 else logged or own


def _recent(trend: tuple[Sample, ...]) -> tuple[Sample, ...]:
    """The last minute and a half, but three samples at least."""
    first = len(trend) - 1
    while first > 0 and (trend[-1].at - trend[first].at < _RATE_SECONDS or len(trend) - first < 3):
        first -= 1
    return trend[first:]


def rate(earlier: Sample, later: Sample) -> float | None:
    """Tasks finished per minute."""
    if earlier.finished is None or later.finished is None or later.at - earlier.at < _LEAST_SECONDS:
        return None
    return 60 * max(later.finished - earlier.finished, 0) / (later.at - earlier.at)


def per_minute(trend: tuple[Sample, ...]) -> float | None:
    return rate(_recent(trend)[0], trend[-1]) if trend else None
