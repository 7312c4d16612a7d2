"""Whether what wqtop said of a trial fits what became of the run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from faults import Plan, right_places

Json = dict[str, Any]
ALARMS = ("warning", "stuck")
OF_FAILED_TASKS = ("failing", "bad-worker")

QUIET = "quiet"
FALSE_ALARM = "FALSE-ALARM"
RIGHT_PLACE = "right"
WRONG_PLACE = "WRONG-PLACE"
NO_PLACE = "NO-PLACE"
CALLED_WELL = "CALLED-WELL"
NO_TRACE = "no-trace"  # the run has ended and wrote no log, so a single report has nothing to read


@dataclass(frozen=True)
class Grade:
    mark: str
    said: str

    def __str__(self) -> str:
        return f"{self.mark} ({self.said})"


def grade_report(plan: Plan, truth: Json, report: Json) -> Grade:
    leaves_no_log = (plan.kind, plan.engine) == ("script", "wq")
    if truth["outcome"] == "ended" and leaves_no_log and not report["managers"]:
        return Grade(NO_TRACE, "not listed")
    return grade(plan, truth, report["managers"])


def grade_watcher(plan: Plan, truth: Json, replay: Json, events: list[Json]) -> Grade:
    """The replay has its last findings and their places. But its user sees only events, so these must agree."""
    result = grade(plan, truth, replay["managers"])
    standing = standing_event(events)
    if truth["outcome"] != "finished":
        return result if standing else Grade(CALLED_WELL, f"{result.said}; no event stands")
    if standing in ALARMS and not truth["failed"]:
        return Grade(FALSE_ALARM, f"{result.said}; the event {standing} stands")
    raised = [event["event"] for event in events if event["event"] in ALARMS and event["time"] > truth["flowing"]]
    if raised and not plan.target:
        return Grade(FALSE_ALARM, f"{result.said}; the event {raised[0]} without a fault")
    return result


def grade(plan: Plan, truth: Json, managers: list[Json]) -> Grade:
    alarms = [finding for manager in managers for finding in manager["findings"] if finding["state"] in ALARMS]
    said = "; ".join(map(describe, managers)) or "not listed"
    if truth["outcome"] == "finished":
        is_false = any(not (truth["failed"] and tells_of_failures(alarm)) for alarm in alarms)
        return Grade(FALSE_ALARM if is_false else QUIET, said)
    if not any(manager["state"] in ALARMS for manager in managers):
        return Grade(CALLED_WELL, said)
    placed = [alarm for alarm in alarms if alarm.get("place")]
    if not placed:
        return Grade(NO_PLACE, said)
    # Only the first of the worst counts. Otherwise, naming every place would always be right.
    leading = max(placed, key=lambda alarm: ALARMS.index(alarm["state"]))
    is_right = leading["place"] in right_places(plan, has_ended=truth["outcome"] == "ended")
    return Grade(RIGHT_PLACE if is_right else WRONG_PLACE, said)


def tells_of_failures(alarm: Json) -> bool:
    return alarm["code"] in OF_FAILED_TASKS or alarm.get("place") == "results"


def standing_event(events: list[Json]) -> str | None:
    """The last word on the run, if it is bad. `ended` is no alarm in itself, as it may say "outcome unknown"."""
    standing = None
    for event in events:
        if event["event"] in (*ALARMS, "ended"):
            standing = event["event"]
        elif event["event"] in ("recovered", "cleared", "finished"):
            standing = None
    return standing


def describe(manager: Json) -> str:
    findings = [finding for finding in manager["findings"] if finding["state"] != "note"]
    names = ["@".join(filter(None, (finding["code"], finding.get("place")))) for finding in findings]
    return " ".join([manager["state"], *names])
