import gc
import time
from contextlib import asynccontextmanager

from textual.strip import Strip

from tests.servers import FakeManager, array, summary
from tests.ui.driving import demo_at, running

NOW = int(time.time() * 1e6)


def worker(host, running_tasks):
    size = {"cores_total": 4, "memory_total": 8000, "disk_total": 4000, "current_time": NOW, "start_time": NOW - 9e8}
    return {
        "hostname": host,
        "addrport": f"{host}:1",
        "total_tasks_running": running_tasks,
        "cores_inuse": running_tasks,
    } | size


def task(number, category="align", cores=1, host=None, seconds=5, **more):
    place = {"state": "RUNNING", "host": host, "addrport": f"{host}:1"} if host else {"state": "READY"}
    times = dict.fromkeys(("time_when_submitted", "time_when_commit_start"), NOW - seconds * 10**6)
    return (
        {"task_id": number, "category": category, "cores": cores, "command": f"job-{number}", "current_time": NOW}
        | place
        | times
        | more
    )


@asynccontextmanager
async def opened(*more_tasks, arguments=()):
    tasks = [
        *(task(number, host="node1") for number in (1, 2, 3)),
        task(4, host="node1", seconds=900),
        task(5, host="node2", provides_library="maths"),
        task(6, cores=16),
        task(7, cores=16),
        task(8),
        *more_tasks,
    ]
    record = summary(tasks_waiting=len(tasks) - 5, tasks_running=5, workers_connected=3, workers_blocked=["node3"])
    with FakeManager(record) as manager:
        manager.replies["worker_status"] = array(worker("node1", 4), worker("node2", 1), worker("node3", 0))
        manager.replies["task_status"] = array(*tasks)
        async with running(manager.address, "--grace=0", *arguments, size=(120, 40)) as user:
            await user.sees("tasks need 16 cores" if len(tasks) < 100 else "Judged without the task list")
            yield user


def shown_jobs(user):
    return [line.split("job-")[1].split()[0] for line in user.lines if " job-" in line]


async def test_why_tab_counts_the_workers_that_each_resource_rules_out():
    async with opened() as user:
        await user.press("enter")
        assert "cores: rules out 3 of 3 workers" in user.text
        assert "short of 12 cores" in user.text
        await user.press("tab")
        assert "vine_factory 127.0.0.1" in user.text
        await user.press("escape")
        assert "Managers 1" in user.text


async def test_one_key_leads_from_a_finding_to_exactly_its_tasks():
    async with opened() as user:
        await user.press("t")
        assert shown_jobs(user) == ["6", "7"]
        await user.press("escape", "enter", "enter")
        assert shown_jobs(user) == ["6", "7"]
        await user.press("escape")
        assert "Findings" in user.text


async def test_workers_show_who_is_blocked_or_idle_and_lead_to_their_tasks():
    async with opened() as user:
        await user.press("enter", "4")
        states = {
            line.strip("│▸ ").split()[0]: line.strip("│ ").split("  ")[-1] for line in user.lines if "node" in line
        }
        assert states == {"node1": "busy", "node2": "idle while tasks wait", "node3": "blocked"}
        await user.press("enter")
        assert sorted(shown_jobs(user)) == ["1", "2", "3", "4"]


async def test_overlong_tasks_come_first_and_libraries_last():
    async with opened() as user:
        await user.press("enter", "3")
        assert shown_jobs(user) == ["4", "1", "2", "3", "6", "7", "8", "5"]
        assert "overlong" in user.cursor
        await user.press("G")
        assert "library" in user.cursor


async def test_task_list_that_differs_from_the_totals_says_why():
    with FakeManager(summary(tasks_waiting=5)) as manager:
        manager.replies["task_status"] = array(task(1), task(2))
        async with running(manager.address) as user:
            await user.sees("Managers 1")
            await user.press("enter", "3")
            await user.sees("2 waited when this list was read")


async def test_long_task_list_is_fetched_on_a_key_and_can_be_filtered_and_sorted():
    async with opened(*(task(number) for number in range(100, 20_100))) as user:
        await user.press("enter", "3")
        assert "The task list has not been read" in user.text
        await user.press("T")
        await user.sees("Tasks 20,008")
        await user.press("/", *"job-1999", "enter", "s", "S")
        await user.until(lambda: shown_jobs(user) == [*map(str, range(19_999, 19_989, -1)), "1999"])


async def test_closed_screens_leave_no_painted_lines_behind():
    async def lines_after_opening(times):
        await user.press(*["enter", "4", "escape"] * times)
        gc.collect()
        return sum(type(thing) is Strip for thing in gc.get_objects())

    async with running("--demo", feed=demo_at(100)) as user:
        first = await lines_after_opening(1)
        assert await lines_after_opening(4) < first + 50
