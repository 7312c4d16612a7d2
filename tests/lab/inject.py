#!/usr/bin/env python3
"""Test wqtop on faults that nobody chose.

    CCTOOLS_PREFIX=DIR python inject.py 1-100 --jobs 6 --keep FOLDER

Each seed picks a healthy run, a fault and a moment (faults.py), and is tried in namespaces of its own (trial.py). If
the run finishes, no alarm may stand. If it does not, wqtop must not call it well, and must name the place (grading.py).
A watcher that ran throughout and a single report at the end are graded apart. Use the Python that has wqtop.

The exit status is 1 if any grade is in capitals, or a trial is void.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import grading
from faults import Plan, plan_of, right_places
from lab import INSTALL
from trial import WQTOP

STILL_SECONDS = 45  # a factory replaces a worker within 30 s, and this is also well past the grace


@dataclass(frozen=True)
class Result:
    line: str
    grades: dict[str, grading.Grade] = field(default_factory=dict)  # none if the trial is void


def conduct(plan: Plan, folder: Path, still_seconds: float) -> None:
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="trial-") as scratch, (folder / "trial.out").open("w") as out:
        trial = [sys.executable, Path(__file__).with_name("trial.py"), str(plan.seed), folder, scratch]
        ends_with_us = ["setpriv", "--pdeathsig=KILL"]
        subprocess.run([*ends_with_us, *trial, str(still_seconds)], stdin=subprocess.DEVNULL, stdout=out, stderr=out)


def judge(plan: Plan, folder: Path) -> Result:
    if not (folder / "truth.json").exists():
        last_words = (folder / "trial.out").read_text().splitlines()[-1:]
        return Result(f"{plan} VOID: {''.join(last_words)}")
    truth = json.loads((folder / "truth.json").read_text())
    if truth["outcome"] != "finished" and not plan.target:
        return Result(f"{plan} VOID: the run did not finish, though nothing was done to it")
    replay = subprocess.run([*WQTOP, "--json", f"--replay={folder / 'run.wqtop'}"], capture_output=True, text=True)
    (folder / "replay.json").write_text(replay.stdout)
    report = (folder / "report.json").read_text()
    if not replay.stdout:
        return Result(f"{plan} VOID: the replay failed: {replay.stderr.strip()}")
    if not report and truth["outcome"] == "hangs":
        return Result(f"{plan} VOID: wqtop gave no report; see trial.out")
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    grades = {
        "watcher": grading.grade_watcher(plan, truth, json.loads(replay.stdout), events),
        "report": grading.grade_report(plan, truth, json.loads(report) if report else {"managers": []}),
    }
    said = "  ".join(f"{view}: {grade}" for view, grade in grades.items())
    return Result(f"{plan} {outcome(plan, truth):<26} {said}", grades)


def outcome(plan: Plan, truth: grading.Json) -> str:
    if truth["outcome"] == "finished":
        return f"finished, {truth['failed']} failed" if truth["failed"] else "finished"
    return f"{truth['outcome']} at {'|'.join(sorted(right_places(plan, truth['outcome'] == 'ended')))}"


def totals(view: str, results: list[Result]) -> str:
    marks = Counter(result.grades[view].mark for result in results if result.grades)
    finished = marks[grading.QUIET] + marks[grading.FALSE_ALARM]
    stopped = marks.total() - finished - marks[grading.NO_TRACE]
    return (
        f"{view}: {marks[grading.CALLED_WELL]} of {stopped} stopped runs called well;"
        f" right place in {marks[grading.RIGHT_PLACE]} of {stopped};"
        f" false alarms in {marks[grading.FALSE_ALARM]} of {finished} finished runs"
    ) + f"; {marks[grading.NO_TRACE]} more left no trace" * bool(marks[grading.NO_TRACE])


def seeds(text: str) -> list[int]:
    spans = [part.split("-") for part in text.split(",")]
    return sorted({seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", type=seeds, help="such as 1-100, or 3,8,20-25")
    parser.add_argument("--jobs", type=int, default=4, help="trials at once (4)")
    parser.add_argument("--keep", type=Path, help="gets a folder for each seed; one that is there is only graded again")
    parser.add_argument("--still", type=float, default=STILL_SECONDS, help="seconds after which a run has stopped (45)")
    parser.add_argument("--list", action="store_true", help="only print what each seed picks")
    args = parser.parse_args()
    plans = [plan_of(seed) for seed in args.seeds]
    if args.list:
        print(*plans, sep="\n")
        return 0
    if "CCTOOLS_PREFIX" not in os.environ:
        sys.exit(f"CCTools is needed, with Parsl and Dask: {INSTALL}")

    with tempfile.TemporaryDirectory(prefix="trials-") as unkept, ThreadPoolExecutor(args.jobs) as pool:

        def try_one(plan: Plan) -> Result:
            folder = Path(args.keep or unkept, str(plan.seed)).resolve()
            if not folder.exists():
                conduct(plan, folder, args.still)
            result = judge(plan, folder)
            print(result.line + "\n", end="", flush=True)
            return result

        results = list(pool.map(try_one, plans))
    void = sum(not result.grades for result in results)
    print(f"{len(results)} trials, {void} void", totals("watcher", results), totals("report", results), sep="\n")
    is_wrong = any(grade.mark.isupper() for result in results for grade in result.grades.values())
    return 1 if void or is_wrong else 0


if __name__ == "__main__":
    sys.exit(main())
