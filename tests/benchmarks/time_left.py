"""How wrong the time left is: python -m tests.benchmarks.time_left FOLDER...

Every run in the folders that left no task is replayed. Its drain begins when 99% of its tasks have been submitted and
one has ended, and lasts until the last ends. A drain counts if it has 50 tasks and 30 s. It is steady if the tasks that
end in each fifth of it are within 25% of their mean. At 17 moments, from 10% to 90% of the drain, a fresh wqtop reads
the log so far, and the time left of its first frame is compared with the true one. Exits with 1 unless 90% of the
times that steady runs show are within 20%.
"""

import statistics
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from wqtop.ledger.ledger import Ledger
from wqtop.model.options import Options
from wqtop.sources.logs import runs
from wqtop.sources.logs.reader import LogReplay, read_whole

_MOMENTS = [percent / 100 for percent in range(10, 91, 5)]
_TOLERANCE = 0.2


def drain_of(log):
    """Its beginning, its end and whether it is steady. None if it does not count."""
    timeline, total = log.timeline, log.tasks.outcomes
    if log.tasks.left or not total:
        return None
    slices = [(timeline.start + (number + 1) * timeline.step, one) for number, one in timeline.slices.items()]

    def ended_by(moment):
        return max((one.succeeded + one.failed for at, one in slices if at <= moment), default=0)

    begin = next(at for at, one in slices if ended_by(at) and one.waiting + one.running + ended_by(at) >= 0.99 * total)
    end = max(max(one.last_success or 0, one.last_failure or 0) for one in log.categories.values())
    tasks = total - ended_by(begin)
    if tasks < 50 or end - begin < 30:
        return None
    counts = [*(ended_by(begin + (end - begin) * fifth / 5) for fifth in range(5)), total]
    return begin, end, all(abs(later - earlier - tasks / 5) <= 0.25 * tasks / 5 for earlier, later in pairwise(counts))


def errors_of(run, begin, end):
    """For each moment, the error as a share of the true time left, or None where no time is shown."""
    errors = []
    with closing(LogReplay(run)) as replay:
        next(replay.readings())
        for share in _MOMENTS:
            reading = next(replay.readings(skim_until=begin + share * (end - begin)))
            ledger = Ledger(Options(), reading.at)
            ledger.apply(reading)
            progress = ledger.snapshot(reading.at).managers[0].progress
            shown = progress and progress.seconds_left
            errors.append(shown and shown / (end - reading.at) - 1)
    return errors


def share_within(errors):
    shown = [abs(error) for error in errors if error is not None]
    return sum(error <= _TOLERANCE for error in shown) / max(len(shown), 1)


def described(errors):
    shown = [abs(error) for error in errors if error is not None]
    moments = f"a time at {len(shown)} of {len(errors)} moments"
    if not shown:
        return moments
    spread = f"median {statistics.median(shown):.0%}, worst {max(shown):.0%}"
    return f"{moments}; error: {spread}; {share_within(errors):.0%} within 20%"


def main(folders):
    by_kind = {"steady": [], "uneven": []}
    for folder in folders:
        for run in runs.find_runs(Path(folder)):
            if drain := drain_of(read_whole(run.files, run.span)):
                begin, end, is_steady = drain
                kind, errors = "steady" if is_steady else "uneven", errors_of(run, begin, end)
                by_kind[kind].append(errors)
                print(f"{run.span.name}: {kind}, {end - begin:.0f} s; {described(errors)}", flush=True)
    for kind, of_runs in by_kind.items():
        print(f"{len(of_runs)} {kind} runs: {described([error for errors in of_runs for error in errors])}")
    return int(share_within([error for errors in by_kind["steady"] for error in errors]) < 0.9)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
