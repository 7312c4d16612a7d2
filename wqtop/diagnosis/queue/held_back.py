"""Why tasks with room are not sent, where only the application knows that and `wqtop --run` has noted it."""

from collections.abc import Iterator

from msgspec.structs import replace

from wqtop import words
from wqtop.advice.spellings import spelling
from wqtop.advice.submit import supply, usable_nodes
from wqtop.diagnosis import phrases
from wqtop.diagnosis.phrases import verb
from wqtop.model import Cause, Code, Finding, State, WaitingGroup
from wqtop.model.inside import Inside, Need
from wqtop.model.lists import by_category, task_count
from wqtop.run.run import Run

_TIMES_THE_LEAST = 2  # a worker's time also runs while it connects and fetches


def at_their_limit(run: Run) -> Iterator[Finding]:
    """Categories that run as many tasks as their concurrency limit allows, whether or not a worker has room."""
    limits = run.inside.limits if run.inside else {}
    for category, groups in by_category(run.waiting).items():
        if category in limits and run.running[category] >= limits[category] and not run.is_outside_wait:
            is_stuck = not run.running[category] and run.is_past_grace(run.uptime)
            finding = Finding(
                Code.NOT_DISPATCHED,
                State.STUCK if is_stuck else State.BUSY,
                phrases.brief(category, "is at its concurrency limit"),
                f"{phrases.waiting(run, groups)} because their category {verb(run, 'have')} a concurrency limit "
                f"of {limits[category]:,}.",
                "More workers will not help. To go faster, raise the category's max_concurrent in the application.",
                cause="concurrency-limit",
                has_room=True,
            )
            yield phrases.about(groups, finding)


def with_causes(finding: Finding, groups: list[WaitingGroup], run: Run) -> Iterator[Finding]:
    """A finding for each cause that the notes show. `finding` says only that these tasks of one category have room."""
    inside, category, waiting = run.inside, groups[0].category, task_count(groups)
    if inside is None or finding.cause:
        yield finding
        return
    if inside.workers_awaited > (run.machines or 0) and not run.manager.dispatched:
        yield _awaits_workers(finding, groups, run, inside.workers_awaited)
        return

    alike: dict[tuple[str, object], list[Need]] = {}
    for need in _needs_that_wait(inside, category, waiting, run.running[category]):
        if obstacle := _obstacle(need, inside, run):
            alike.setdefault(obstacle, []).append(need)
    explained = 0
    for (cause, _), same in alike.items():
        count = sum(need.count for need in same)
        explained += count
        named = replace(finding, cause=cause, tasks=min(count, waiting), command=None)
        if cause == "input-not-produced":
            yield _awaits_files(named, same, run, inside)
        elif cause is Cause.LIBRARY:
            yield _lacks_library(named, same[0], run)
        else:
            yield _lacks_a_worker(named, same, groups, run, some_run=count > waiting)
    if not explained or (explained < waiting and finding.state is State.STUCK):
        yield finding


def _needs_that_wait(inside: Inside, category: str, waiting: int, running: int) -> list[Need]:
    """The needs of a category's waiting tasks. The notes count running tasks too, so only the numbers can tell."""
    needs = [need for need in inside.needs if need.category == category]
    if sum(need.count for need in needs) == waiting:
        return needs
    as_many = [need for need in needs if need.count == waiting]
    cannot_all_run = [need for need in needs if need.count > running or need.awaits]
    return cannot_all_run or (as_many if len(as_many) == 1 else [])


def _obstacle(need: Need, inside: Inside, run: Run) -> tuple[str, object] | None:
    """The cause that keeps such tasks from a worker with room, and the detail by which its findings are split."""
    if need.awaits:
        return "input-not-produced", need.awaits
    if need.library and need.library not in inside.libraries:
        return Cause.LIBRARY, need.library
    if inside.drains_workers:  # what a worker lacks shows only in its taking no task, and a draining one takes none
        return None
    if need.features:
        return "feature", need.features
    return ("time-left", None) if need.seconds and _workers_may_expire(run) else None


def _they(finding: Finding, word: str, run: Run) -> str:
    return f"{words.tasks(finding.tasks or 0, finding.category)} {verb(run, word, finding.tasks or 0)}"


def _stuck_if_lasting(finding: Finding, run: Run) -> State:
    """The state of tasks that will never be sent: stuck after the grace, whatever else runs."""
    return State.STUCK if finding.at_least is not None and finding.at_least >= run.grace else State.BUSY


def _awaits_workers(finding: Finding, groups: list[WaitingGroup], run: Run, wanted: int) -> Finding:
    missing = wanted - (run.machines or 0)
    command = supply(groups, run, count=missing).command
    setting = spelling(run, "wait-for-workers", run.machines or 0)
    lower = f"Lower it ({setting})" if setting else "Lower it"
    return replace(
        finding,
        cause="wait-for-workers",
        brief=f"waits for {words.count(missing, 'more worker')}",
        summary=f"{_they(finding, 'wait', run)} because the manager's wait-for-workers {verb(run, 'be')} {wanted:,}, "
        f"and it {verb(run, 'have')} {run.machines or 0:,}.",
        advice=phrases.lead_in(f"{lower}, or add {words.count(missing, 'more worker')}", command),
        command=command,
    )


def _awaits_files(finding: Finding, needs: list[Need], run: Run, inside: Inside) -> Finding:
    if needs[0].awaits == "unfinished":
        consumers = sum(need.count for need in inside.needs if need.awaits == "unfinished")
        others = (run.tasks.unfinished or 0) - consumers
        whose = "another task has yet to make" if others > 0 else f"no task {verb(run, 'be')} making"
        return replace(
            finding,
            state=State.BUSY if others > 0 else finding.state,
            brief=phrases.brief(needs[0].category, "waits for inputs"),
            summary=f"{_they(finding, 'wait', run)} for a file that {whose}.",
            advice="They start when it has. More workers will not help them."
            if others > 0
            else "Submit the task that has it as an output.",
        )
    producers = sorted({need.producer for need in needs if need.producer})
    whose = f"task {producers[0]} was to make; it failed" if producers else "another task was to make; it failed"
    if len(producers) > 1:
        whose = f"one of tasks {words.listing(map(str, producers))} was to make; they failed"
    return replace(
        finding,
        state=_stuck_if_lasting(finding, run),
        brief=phrases.brief(needs[0].category, "lacks a failed task's file"),
        summary=f"{_they(finding, 'wait', run)} for a file that {whose}.",
        advice="They will never start. To go on without them, have the application cancel them.",
        task_ids=tuple(producers[:5]),
    )


def _lacks_library(finding: Finding, need: Need, run: Run) -> Finding:
    name = words.name(need.library or "")
    return replace(
        finding,
        state=_stuck_if_lasting(finding, run),
        brief=f"library {name} is not installed",
        summary=f'{_they(finding, "call", run)} the library "{name}", '
        f"which the application {verb(run, 'have')} not installed.",
        advice="Correct the name, or pass that library to manager.install_library().",
    )


def _lacks_a_worker(
    finding: Finding, needs: list[Need], groups: list[WaitingGroup], run: Run, some_run: bool
) -> Finding:
    """The finding for a feature or time that workers lack. That is inferred: one has room, and takes no such task."""
    features, times = needs[0].features, [need.seconds for need in needs]
    names = words.listing(map(words.name, features)) if features else ""
    lacked = [f"the feature{'s' * (len(features) > 1)} {names}"] if features else []
    if min(times) and _workers_may_expire(run):
        lacked.append(f"a running time of at least {words.duration(min(times))}")
    all_have_room = not some_run and any(len(one.room) == len(run.lists.workers or ()) for one in groups)
    has_lasted = some_run or finding.at_least is not None
    certain = finding.certain and has_lasted and (bool(features) or run.knows_why_attempts_end)
    nobody = phrases.likely("no worker" if all_have_room else "no worker with room", certain)
    has = verb(run, "have") + (" together" if len(features) + len(lacked) > 2 else "" if features else " left")
    more = supply(groups, run, seconds=_TIMES_THE_LEAST * max(times) or None, features=features)
    cure = "To offer it, on a machine that has it," if features else "Lower that least time, or"
    advice, command = phrases.lead_in(f"{cure} {more.action}", more.command), more.command
    nodes = usable_nodes(run.batch.cluster)
    if nodes and all(node.time_limit and node.time_limit < min(times) for node in nodes):
        advice, command = "Lower their least running time: no partition allows so long a job.", None
    return replace(
        finding,
        state=_stuck_if_lasting(finding, run) if all_have_room else finding.state,
        brief=phrases.brief(
            needs[0].category, f"needs feature {names}" if features else "needs more time than is left"
        ),
        summary=f"{_they(finding, 'need', run)} {' and '.join(lacked)}, which {nobody} {has}.",
        advice=advice,
        command=command,
        certain=certain,
    )


def _workers_may_expire(run: Run) -> bool:
    """False if the log shows that no worker has told of a time at which it will end."""
    return not (run.log and run.log.whole and run.log.workers_expire is False)
