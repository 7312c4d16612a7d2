"""One manager's entry in the ledger, and the steps from its observations to a new one."""

from msgspec.structs import replace

from wqtop.diagnosis.evidence import Evidence
from wqtop.diagnosis.verdict import Verdict, judge
from wqtop.ledger import trend
from wqtop.ledger.events import Announced, events
from wqtop.ledger.evidence import evidence_of
from wqtop.ledger.observations import Observations
from wqtop.ledger.options import Options
from wqtop.ledger.status import status_of
from wqtop.model import Depth, Event, Sample, State, Status, Value
from wqtop.model.log import RunLog

_OPENING_SECONDS = 10


class Entry(Value, frozen=True):
    """What was observed of a manager, the verdict on it, how that is shown, and what has been announced."""

    observed: Observations
    verdict: Verdict
    status: Status
    announced: Announced
    samples: trend.Samples


class Moment(Value, frozen=True):
    """The times that a judgement depends on."""

    now: float
    start: float
    """When wqtop began to watch."""
    catalog_heard: float | None


def judged(observed: Observations, before: Entry | None, moment: Moment, options: Options) -> tuple[Entry, list[Event]]:
    if before and _is_another_process(before.observed, observed):
        before = None
    same_run = _if_of_the_same_run(before, observed)
    evidence = evidence_of(observed, options, moment.catalog_heard)
    verdict = judge(evidence, same_run.verdict if same_run else None)
    loading = _loading(observed)
    if loading and not loading.newest_only:
        verdict = _withheld(verdict)
    samples = _samples(evidence, before, same_run)
    status = status_of(observed, evidence, verdict, samples, options)
    announced, shown = (before.announced, before.status) if before else (Announced(), None)
    if loading:
        return Entry(observed, verdict, status, announced, samples), []  # what is read now happened long ago
    announced, happened = events(announced, shown, status, moment.now, options, _is_news(verdict, moment))
    return Entry(observed, verdict, status, announced, samples), happened


def _if_of_the_same_run(before: Entry | None, observed: Observations) -> Entry | None:
    """A restart begins a new history."""
    return before if before and before.observed.history.first_seen == observed.history.first_seen else None


def _loading(observed: Observations) -> RunLog | None:
    """The log that was opened as a file, while it is still being read."""
    log = observed.log
    return log if observed.opened and log and log.progress is not None else None


def _withheld(verdict: Verdict) -> Verdict:
    """The beginning of a log says nothing of how its run stands now."""
    return replace(verdict, state=State.PENDING, findings=(), end=None, since=None, onsets={})


def _is_another_process(earlier: Observations, later: Observations) -> bool:
    """The script was run again on the same port: it owes nothing to the run before, and its end is news too."""
    return earlier.process is not None and later.process is not None and earlier.process.pid != later.process.pid


def _samples(evidence: Evidence, before: Entry | None, same_run: Entry | None) -> trend.Samples:
    known = before.samples if before else trend.Samples()
    return trend.Samples(_own_samples(evidence, known.own, same_run), trend.of_slices(evidence.log, known.logged))


def _own_samples(evidence: Evidence, samples: tuple[Sample, ...], same_run: Entry | None) -> tuple[Sample, ...]:
    if evidence.depth is Depth.NOTHING:
        return samples
    earlier = same_run.status.tasks.succeeded if same_run else None
    new = 0 if earlier is None else (evidence.tasks.succeeded or 0) - earlier
    return trend.extended(samples, evidence.history.at, evidence.tasks, evidence.manager.workers.connected, new)


def _is_news(verdict: Verdict, moment: Moment) -> bool:
    """What the first readings reveal was so before we came, unless we saw it begin."""
    return moment.now - moment.start > _OPENING_SECONDS or any(one.witnessed for one in verdict.onsets.values())
