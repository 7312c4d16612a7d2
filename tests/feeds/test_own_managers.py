import os
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath

import pytest

from tests.feeds.watching import monitor, some_rounds, watching
from tests.servers import STARTED, FakeCatalog, FakeManager, array, closed_port, listed, silent, summary
from tests.sources.machine import WORK_QUEUE_LIBRARY, Machine
from wqtop.feeds.local import ProcessPoller
from wqtop.feeds.logs import LogPoller
from wqtop.model import State
from wqtop.sources.logs.reader import Follower
from wqtop.sources.recording import Recorder, Recording

NAMELESS = summary(project=None)


class Run:
    """A TaskVine script on the fake machine, and the lines that it logs."""

    def __init__(self, machine, port, folder="genome"):
        self.process = machine.start("python3", "fit.py", folder=folder)
        self.path = self.process.create_vine_manager(port, run="vine-run-info/2026-03-02T091500")
        self.log("MANAGER 1 START 0", at=STARTED)
        self.log("WORKER w CONNECTION 192.0.2.7:5000")

    def log(self, *lines, at=None):
        with open(self.path, "a") as file:  # noqa: PTH123
            file.writelines(f"{(at or time.time()) * 1e6:.0f} 1 {line}\n" for line in lines)

    def finish(self, task, exit_code=0):
        steps = ("READY fit FIRST_RESOURCES 1 {}", "RUNNING w FIRST_RESOURCES {}", "WAITING_RETRIEVAL w")
        ends = (f"RETRIEVED SUCCESS {exit_code} {{}} {{}}", f"DONE SUCCESS {exit_code}")
        self.log(*(f"TASK {task} {step}" for step in (*steps, *ends)))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def manager():
    with FakeManager(NAMELESS) as server:
        yield server


def watch(machine, discover=True, **options):
    pollers = [partial(ProcessPoller, scanner=machine.scanner), LogPoller]
    return monitor(pollers=pollers, local=True, discover=discover, **options)


def logs(snapshot):
    return {status.run.port: status.run.log for status in snapshot.managers if status.run.log}


def deaths(snapshot):
    return [event for event in snapshot.events if "died" in event.text]


async def test_report_asks_a_found_manager_and_reads_its_log(machine, manager):
    Run(machine, manager.port).finish(1, exit_code=127)
    [status] = (await watch(machine).read_once()).managers
    assert (status.name, status.run.source, status.run.log.tasks.failed) == ("fit.py (genome)", "live", 1)


async def test_report_does_not_wait_for_a_silent_catalog_once_a_manager_is_found(machine, manager):
    Run(machine, manager.port)
    with FakeCatalog() as catalog:
        catalog.reply = silent
        snapshot = await watch(machine, catalogs=(catalog.target,), timeout=3600).read_once()
    assert [status.run.port for status in snapshot.managers] == [manager.port]
    assert [fault.source for fault in snapshot.errors] == [str(catalog.target)]


async def test_named_manager_gains_its_log_and_no_other_is_listed(machine, manager):
    Run(machine, manager.port)
    Run(machine, closed_port(), "other")
    snapshot = await watch(machine, discover=False, named=(manager.target,)).read_once()
    assert [status.run.port for status in snapshot.managers] == list(logs(snapshot)) == [manager.port]


async def test_manager_that_starts_later_is_listed(machine, manager):
    async with watching(watch(machine)) as viewer:
        await some_rounds()
        Run(machine, manager.port)
        await viewer.until(lambda: manager.requests and logs(viewer.snapshot))


async def test_ports_that_are_not_surely_a_managers_are_never_asked(machine, manager):
    with FakeManager() as decoy:
        script = machine.work_queue_script(manager.port)
        script.listen(decoy.port)
        script.forbid_reading_memory()
        async with watching(watch(machine, live="all")) as viewer:
            await viewer.until(lambda: viewer.snapshot.managers)
            viewer.control(selected=viewer.status.key, refreshes=1)
            await some_rounds()
            assert viewer.errors == ""
        assert (manager.connections, decoy.connections) == (0, 0)


async def test_port_is_left_alone_once_its_process_has_ended(machine, manager):
    script = machine.work_queue_script(manager.port)
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: manager.requests)
        script.end()
        await viewer.until(lambda: viewer.status.ended)
        await some_rounds()
        connections = manager.connections
        await some_rounds()
        assert manager.connections == connections


@pytest.mark.parametrize(("last_lines", "cause"), [(["MANAGER 1 END 5"], "exited"), ([], "died")])
async def test_last_lines_are_read_after_the_process_has_gone(machine, manager, last_lines, cause):
    run = Run(machine, manager.port)
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: logs(viewer.snapshot))
        run.log("TASK 1 READY fit FIRST_RESOURCES 1 {}", *last_lines)
        run.process.end()
        await viewer.until(lambda: any(finding.cause for finding in viewer.status.findings))
    told = {finding.cause for snapshot in viewer.snapshots for one in snapshot.managers for finding in one.findings}
    assert told - {None} == {cause}


async def test_second_run_on_the_same_port_tells_its_own_end(machine):
    port = closed_port()
    async with watching(watch(machine, live="none")) as viewer:
        await some_rounds()
        for number in (1, 2):
            run = Run(machine, port, f"run{number}")
            run.log("TASK 1 READY fit FIRST_RESOURCES 1 {}")
            await viewer.until(
                lambda run=run: any(one.run.log and one.run.log.path == run.path for one in viewer.snapshot.managers)
            )
            run.process.end()
            await viewer.until(lambda number=number: len(deaths(viewer.snapshot)) == number)


@pytest.mark.parametrize(("program", "is_told"), [("python3", True), ("work_queue_worker", False)])
async def test_script_without_a_log_is_told_the_argument_but_a_foreman_is_not(machine, manager, program, is_told):
    machine.start(program, maps=WORK_QUEUE_LIBRARY).listen(manager.port)
    [status] = (await watch(machine).read_once()).managers
    assert any("It writes no log" in limit for limit in status.limits) == is_told


@pytest.mark.parametrize(("owner", "is_read"), [("user1", True), ("another", False)])
async def test_dead_managers_log_is_found_under_its_working_directory(machine, owner, is_read):
    run = Run(machine, port := closed_port())
    run.process.end()
    record = listed(summary(port=port, owner=owner, working_dir=str(run.process.folder)))
    with FakeCatalog(record) as catalog:
        snapshot = await watch(machine, discover=False, catalogs=(catalog.target,)).read_once()
    assert (port in logs(snapshot)) == is_read


async def test_manager_whose_port_another_program_took_has_ended(machine, manager, monkeypatch):
    monkeypatch.setattr("wqtop.sources.disks.is_local", lambda *_: True)
    run = Run(machine, manager.port)
    run.process.end()
    manager.replies["resources_status"] = b"HTTP/1.1 400 Bad Request\n\n"
    with FakeCatalog(listed(summary(port=manager.port, working_dir=str(run.process.folder)))) as catalog:
        snapshot = await watch(machine, discover=False, catalogs=(catalog.target,)).read_once()
    assert [status.ended for status in snapshot.managers] == [True]


async def test_manager_is_asked_seldom_while_its_log_stands_still_and_at_once_when_it_moves(machine, manager):
    run, feed, rests = Run(machine, manager.port), watch(machine), []
    rest = feed.rest
    feed.rest = lambda key, seconds: (rests.append(seconds), rest(key, seconds))
    async with watching(feed) as viewer:
        await viewer.until(lambda: 30 in rests)
        began, asked = feed.clock.now(), manager.requests.count("resources_status")
        await viewer.until(lambda: manager.requests.count("resources_status") >= asked + 3)
        assert feed.clock.now() - began >= 49
        assert {one.state for snapshot in viewer.snapshots[-5:] for one in snapshot.managers} == {State.IDLE}
        rests.clear()
        run.finish(1)
        await viewer.until(lambda: None in rests)


async def test_hung_disk_is_named_and_costs_only_the_logs_on_it(machine, manager, monkeypatch):
    hung = [Run(machine, closed_port(), f"away/{number}") for number in range(8)]
    Run(machine, manager.port)
    back, poll, held = threading.Event(), Follower.poll, []

    def poll_unless_away(follower, budget):
        log = poll(follower, budget)
        if log and "/away/" in log.path:
            held.append(log.path)
            back.wait()
        return log

    monkeypatch.setattr(Follower, "poll", poll_unless_away)
    monkeypatch.setattr("wqtop.sources.disks.mounts", lambda: {PurePath("/"): "ext4", machine.root / "away": "nfs"})
    async with watching(watch(machine)) as viewer:
        try:
            await viewer.until(lambda: hung[0].path in viewer.errors and logs(viewer.snapshot))
            assert (list(logs(viewer.snapshot)), len(held)) == ([manager.port], 2)
        finally:
            back.set()
        await viewer.until(lambda: len(logs(viewer.snapshot)) == 9 and "disk" not in viewer.errors)


async def test_report_waits_longer_for_a_log_of_which_it_has_nothing_yet(machine, manager, monkeypatch):
    Run(machine, manager.port)
    poll = Follower.poll
    monkeypatch.setattr("wqtop.feeds.logs._REPORT_CPU_SECONDS", 0)
    monkeypatch.setattr(Follower, "poll", lambda *arguments: time.sleep(0.05) or poll(*arguments))
    assert list(logs(await watch(machine).read_once())) == [manager.port]


async def test_report_goes_on_without_a_log_that_hangs(machine, manager, monkeypatch):
    run, back = Run(machine, manager.port), threading.Event()
    monkeypatch.setattr(Follower, "poll", lambda *_: back.wait() and None)
    snapshot = await watch(machine, speed=1).read_once()
    back.set()
    assert ([status.run.source for status in snapshot.managers], logs(snapshot)) == (["live"], {})
    assert [run.path in fault.message for fault in snapshot.errors] == [True]


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 400 Bad Request\n\n", b"SSH-2.0-x\r\n", b'{"error": "what?"}', b"[1, 2]", b""]
)
async def test_port_that_answers_as_no_manager_has_no_row_and_is_not_asked_again(machine, manager, reply):
    script = machine.work_queue_script(manager.port)
    manager.replies["resources_status"] = manager.replies["queue_status"] = reply
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: manager.requests and viewer.snapshot.answered and not viewer.snapshot.managers)
        await viewer.until(lambda: [entry for entry in viewer.feed.entries.values() if entry.observed.trouble])
        connections = manager.connections
        viewer.control(refreshes=1)
        await some_rounds()
        await some_rounds()
        assert (manager.connections, viewer.errors, viewer.snapshot.managers) == (connections, "", ())
        script.end()
        manager.replies["resources_status"] = array(NAMELESS)
        machine.work_queue_script(manager.port)
        await viewer.until(lambda: [status for status in viewer.snapshot.managers if status.run.observed.answered])


async def test_listed_port_that_a_stranger_has_taken_is_not_asked_again(manager):
    manager.replies["resources_status"] = b"HTTP/1.1 400 Bad Request\n\n"
    with FakeCatalog(listed(summary(port=manager.port))) as catalog:
        async with watching(monitor(catalogs=(catalog.target,))) as viewer:
            await viewer.until(lambda: "web server" in viewer.errors)
            await some_rounds()
    assert (manager.connections, len(viewer.snapshot.managers)) == (1, 1)


def failed(viewer):
    return [status.run.log.tasks.failed for status in viewer.snapshot.managers if status.run.log]


async def test_log_that_is_moved_away_is_still_followed(machine, manager):
    run = Run(machine, manager.port)
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: failed(viewer) == [0])
        machine.scanner.scan = lambda: None  # links in the fake /proc do not follow a file
        old = Path(run.path)
        run.path = old.rename(old.with_suffix(".1"))
        old.touch()
        await some_rounds()
        run.finish(1, exit_code=1)
        await viewer.until(lambda: failed(viewer) == [1])


async def test_log_that_stands_still_while_the_manager_works_is_set_aside_until_it_grows(machine, manager):
    run = Run(machine, manager.port)
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: failed(viewer) == [0])
        asked = len(manager.requests)
        await viewer.until(lambda: manager.requests[asked:].count("resources_status") > 4)
        assert (failed(viewer), viewer.errors) == ([0], "")
        manager.replies["resources_status"] = array(summary(project=None, tasks_done=777))
        await viewer.until(lambda: "has stopped growing" in viewer.errors and not failed(viewer))
        assert viewer.status.tasks.done == 777
        run.finish(1, exit_code=1)
        await viewer.until(lambda: failed(viewer) == [1] and not viewer.errors)


async def test_report_sets_aside_a_log_that_lacks_a_listed_task(machine, manager):
    Run(machine, manager.port)
    began = int((time.time() + 600) * 1e6)
    manager.replies["task_status"] = array({"task_id": 1, "state": "RUNNING", "time_when_commit_start": began})
    snapshot = await watch(machine).read_once()
    assert (logs(snapshot), ["has stopped growing" in fault.message for fault in snapshot.errors]) == ({}, [True])


async def test_logs_of_an_ended_manager_are_closed(machine, manager):
    def held():
        return [link for link in Path("/proc/self/fd").iterdir() if link.resolve().parent == Path(run.path).parent]

    run = Run(machine, manager.port)
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: logs(viewer.snapshot) and held())
        run.process.end()
        await viewer.until(lambda: viewer.status.ended and not held())
        await some_rounds()
        assert (held(), bool(logs(viewer.snapshot))) == ([], True)


async def test_folder_whose_name_is_not_utf8_is_read_and_recorded(machine, manager, tmp_path):
    run = Run(machine, manager.port, os.fsdecode(b"caf\xe9"))
    run.finish(1, exit_code=1)
    with closing(watch(machine, recorder=Recorder(tmp_path / "saved", "user1", time.time()))) as feed:
        snapshot = await feed.read_once()
    assert (snapshot.managers[0].run.failed, snapshot.errors) == (1, ())
    with closing(Recording(tmp_path / "saved")) as recording:
        replayed = {type(reading).__name__: reading for reading in recording.readings()}
    assert replayed["ProcessesReading"].managers[0].transactions_log == replayed["LogReading"].log.path == run.path


async def test_new_port_is_scanned_at_once_and_nothing_else_is(machine):
    feed = watch(machine, live="none")
    poller = ProcessPoller(feed, machine.scanner)
    await poller.poll(urgent=True)
    await poller.poll(urgent=True)
    assert not machine.scanner.has_new_port()
    Run(machine, closed_port())
    await poller.poll(urgent=False)
    assert (len(feed.entries), machine.scanner.has_new_port()) == (1, False)


async def test_run_is_asked_although_the_one_before_it_on_that_port_wanted_a_password(machine, manager):
    manager.replies["resources_status"] = b"auth password sha1\n"
    earlier = Run(machine, manager.port, "earlier")
    async with watching(watch(machine)) as viewer:
        await viewer.until(lambda: any(one.run.trouble for one in viewer.snapshot.managers))
        del manager.replies["resources_status"]
        manager.report()
        earlier.process.end()
        Run(machine, manager.port, "later")
        await viewer.until(lambda: [one.run.source for one in viewer.snapshot.managers] == ["live", "log"])
