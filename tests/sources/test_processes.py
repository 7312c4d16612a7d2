import os
import socket
import sys
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.sources.machine import TRANSACTIONS_HEADER, WORK_QUEUE_LIBRARY, Machine
from wqtop.model import Resources
from wqtop.sources.disks import Disks
from wqtop.sources.processes import proc
from wqtop.sources.processes.managers import script_name
from wqtop.sources.processes.proc import Process
from wqtop.sources.processes.scanner import Scanner


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_work_queue_script_without_logs_is_found_and_named(machine):
    machine.work_queue_script()
    [found] = machine.managers()
    assert (found.key, found.engine, found.name) == ("127.0.0.1:9123", "wq", "fit.py (genome)")
    assert found.transactions_log is None


@pytest.mark.parametrize("decoy", [{"blocking": True}, {"backlog": 100}, {"address": "127.0.0.1"}])
def test_other_server_in_the_same_process_is_told_apart(machine, decoy):
    machine.work_queue_script().listen(8000, **decoy)
    assert machine.ports() == [9123]


def test_of_two_ports_that_look_alike_only_the_queues_is_to_be_asked(machine):
    machine.work_queue_script().listen(8000)
    assert machine.ports() == [9123]


def test_script_that_only_imports_work_queue_is_listed_but_not_to_be_asked(machine):
    machine.start("python3", maps=WORK_QUEUE_LIBRARY).listen(9123)
    assert [(found.port, found.ports) for found in machine.managers()] == [(None, (9123,))]


def test_record_of_a_queue_whose_socket_is_another_proves_nothing(machine):
    machine.start("python3", maps=WORK_QUEUE_LIBRARY).create_queue(9123, descriptor=77)
    assert machine.ports() == [None]


def test_no_port_is_to_be_asked_where_memory_cannot_be_read(machine):
    script = machine.work_queue_script()
    script.listen(8000)
    script.forbid_reading_memory()
    [found] = machine.managers()
    assert (found.address, found.port, found.ports) == (None, None, (9123, 8000))


def test_port_whose_backlog_is_unknown_is_not_to_be_asked(machine):
    machine.start("python3", maps=WORK_QUEUE_LIBRARY).listen(9123, backlog=None)
    assert machine.ports() == [None]


@pytest.mark.parametrize(("writer", "port"), [(None, 9123), (7, None)], ids=["this run", "an earlier run"])
def test_debug_log_settles_which_port_it_is(machine, writer, port):
    script = machine.work_queue_script()
    script.listen(8000)
    script.forbid_reading_memory()
    script.write("log", script.debug_line(" wq: Work Queue is listening on port 9123.", writer))
    assert machine.ports() == [port]


def test_old_work_queue_names_its_port_in_other_words(machine):
    script = machine.work_queue_script()
    script.listen(8000)
    script.write("log", script.debug_line(" wq: Master advertising as localhost:9123"))
    assert machine.ports() == [9123]


def test_notices_in_the_scripts_output_do_not_make_it_a_debug_log(machine):
    script = machine.work_queue_script()
    script.write("nohup.out", script.debug_line("notice: Task 3 ran for a very short time"))
    debug_log = script.write("log", script.debug_line("wq: Task 1 state change"))
    assert [found.debug_log for found in machine.managers()] == [debug_log]


@pytest.mark.parametrize(("later", "ports"), [(9124, [9124]), (9125, [])], ids=["replaced", "deleted"])
def test_port_of_a_process_whose_first_queue_is_gone_must_be_in_its_debug_log(machine, later, ports):
    script = machine.work_queue_script(9124)
    first, last = (script.debug_line(f"wq: Work Queue is listening on port {port}.") for port in (9123, later))
    script.write("log", first + script.debug_line("wq: Task 1 state change") * 5000 + last)
    assert machine.ports() == ports


def test_debug_log_too_long_to_read_through_rules_out_no_queue(machine):
    script = machine.work_queue_script(9124)
    first = script.debug_line("wq: Work Queue is listening on port 9123.")
    script.write("log", first + script.debug_line("wq: Task 1 state change") * 100_000)
    assert machine.ports() == [9124]


@pytest.mark.parametrize("disk_hangs", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "flags"), [("notes", "hello\n", os.O_WRONLY), ("transactions", TRANSACTIONS_HEADER, os.O_RDONLY)]
)
def test_file_under_vine_logs_makes_no_manager(machine, name, text, flags, disk_hangs):
    viewer = machine.start("python3", "dashboard.py")
    viewer.listen(8000)
    viewer.write(f"vine-logs/{name}", text, flags)
    if disk_hangs:
        machine.scanner.disks.read = lambda *_: None
    assert machine.managers() == ()


def test_manager_that_has_closed_its_log_but_not_yet_its_port_keeps_the_log(machine):
    script = machine.vine_script()
    [before] = machine.managers()
    next(fd for fd in (machine.proc / f"{script.pid}/fd").iterdir() if fd.readlink().name == "transactions").unlink()
    assert [found.transactions_log for found in machine.managers()] == [before.transactions_log]


def test_logs_are_found_after_hundreds_of_other_open_files(machine):
    script = machine.start("python3", "fit.py")
    for number in range(300):
        script.write(f"result.{number}")
    log = script.create_vine_manager(9123)
    assert [found.transactions_log for found in machine.managers()] == [log]


def test_deleted_log_is_read_through_proc(machine, monkeypatch):
    machine.vine_script()
    monkeypatch.setattr(Process, "path_of", lambda *_: None)
    [found] = machine.managers()
    assert Path(found.transactions_log).is_relative_to(machine.proc)
    assert (found.port, Path(found.transactions_log).read_text()) == (9123, TRANSACTIONS_HEADER)


def test_taskvine_log_is_the_file_that_is_written_whatever_has_taken_its_name(machine):
    script = machine.start("python3", "fit.py")
    script.listen(9123)
    moved = script.write("vine-logs/transactions.1", TRANSACTIONS_HEADER)
    Path(moved).with_name("transactions").touch()
    assert [(found.port, found.transactions_log) for found in machine.managers()] == [(9123, moved)]


def test_look_alike_beside_taskvine_is_no_work_queue_although_both_are_imported(machine):
    script = machine.work_queue_script(8000)
    script.create_vine_manager(9123)
    assert [(found.engine, found.port) for found in machine.managers()] == [("vine", 9123)]


def test_look_alike_is_not_taken_for_a_taskvine_manager_that_has_closed(machine):
    script = machine.vine_script()
    machine.listeners.clear()
    script.listen(8000)
    assert machine.managers() == ()


def test_two_taskvine_managers_in_one_process_each_have_their_own_log(machine):
    script = machine.start("python3")
    logs = {port: script.create_vine_manager(port, run=str(port)) for port in (9123, 9124)}
    assert {found.port: found.transactions_log for found in machine.managers()} == logs


def test_workers_strangers_and_other_servers_are_no_managers(machine):
    machine.start("vine_worker").listen(1024)
    machine.start("python3", "-m", "http.server").listen(8000)
    machine.start("python3", maps=WORK_QUEUE_LIBRARY).listen(9123, uid=os.geteuid() + 1)
    machine.start("python3", maps=WORK_QUEUE_LIBRARY)
    assert machine.managers() == ()


def test_manager_on_ipv6_is_asked_there(machine):
    machine.start("work_queue_worker", "--foreman").listen(9123, address="::")
    assert [(found.key, found.name) for found in machine.managers()] == [("[::1]:9123", "foreman (genome)")]


def test_forked_children_are_the_same_manager_and_do_not_keep_it_alive(machine):
    script = machine.vine_script()
    script.fork().fork()
    assert [found.pid for found in machine.managers()] == [script.pid]
    script.end()
    assert machine.managers() == ()


def test_manager_that_an_old_process_creates_is_found_by_the_next_scan(machine):
    notebook = machine.start("python", "-m", "ipykernel_launcher")
    for _ in range(6):
        assert machine.managers() == ()
    notebook.create_vine_manager(9123)
    assert [found.name for found in machine.managers()] == ["notebook (genome)"]


def test_logs_are_known_by_their_first_line_also_if_opened_late(machine):
    script = machine.work_queue_script()
    for _ in range(6):
        machine.managers()
    script.write("yesterday.txt", TRANSACTIONS_HEADER, os.O_RDONLY)
    script.write("results.csv", "a,b\n")
    os.mkfifo(script.folder / "pipe")
    script.hold(script.folder / "pipe")
    logs = script.write("a", TRANSACTIONS_HEADER), script.write("b", "# timestamp workers_connected workers_init\n")
    [found] = [machine.managers() for _ in range(10)][-1]
    assert (found.transactions_log, found.performance_log, found.debug_log) == (*logs, None)


def test_parsl_is_named_after_the_script_that_started_its_manager(machine):
    script = machine.start("python3", "sweep.py")
    parsl_log = script.write("runinfo/000/parsl.log")
    machine.start("parsl: TaskVine submit/wait", parent=script).create_vine_manager(9123)
    [found] = machine.managers()
    assert (found.application, found.name, found.parsl_log) == ("parsl", "sweep.py (genome)", parsl_log)


def test_makeflow_is_named_after_its_workflow(machine):
    makeflow = machine.start("makeflow", "-T", "wq", "blast.mf")
    makeflow.listen(9123)
    makeflow.write("blast.mf.makeflowlog")
    [found] = machine.managers()
    assert (found.application, found.engine, found.name) == ("makeflow", "wq", "blast.mf (genome)")


def test_names_that_are_not_utf8_keep_their_bytes(machine):
    machine.start("python3", os.fsdecode(b"caf\xe9.py"), folder=os.fsdecode(b"\xe9")).create_vine_manager(9123)
    [found] = machine.managers()
    assert (os.fsencode(found.name), found.port) == (b"caf\xe9.py (\xe9)", 9123)
    assert Path(found.transactions_log).read_text() == TRANSACTIONS_HEADER


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/bin/python3.11 -u -W ignore /home/a/fit.py --token secret", "fit.py"),
        ("python -m coffea.run secret", "coffea.run"),
        ("python3 -uc secret", "python3"),
        ("python3 - secret", "python3"),
        ("./simulate secret", "simulate"),
    ],
)
def test_name_is_the_script_and_never_an_argument(command, name):
    assert script_name(command.split()) == name


def test_settled_processes_are_not_searched_again(machine, monkeypatch):
    machine.vine_script()
    for _ in range(5):
        machine.managers()
    monkeypatch.setattr(Process, "descriptors", lambda _: pytest.fail("searched"))
    monkeypatch.setattr(Process, "title", lambda _: pytest.fail("searched"))
    assert machine.ports() == [9123]


def test_manager_on_a_hung_disk_is_found_all_the_same_and_the_disk_is_named(machine, monkeypatch):
    script, released = machine.vine_script(), threading.Event()
    machine.scanner.disks = Disks(patience=0.01)
    monkeypatch.setattr("wqtop.sources.processes.managers._head", lambda *_: released.wait() and b"")
    threads = threading.active_count()
    [found] = [machine.managers() for _ in range(3)][-1]
    assert (found.engine, found.port) == ("vine", 9123)
    assert found.transactions_log == f"{script.folder}/run/vine-logs/transactions"
    assert machine.scanner.disks.stuck == [str(script.folder)]
    assert threading.active_count() <= threads + 1
    released.set()


def test_no_more_work_is_begun_while_two_places_hang():
    disks, released = Disks(patience=0.01), threading.Event()
    assert [disks.read(f"/away/{place}", released.wait) for place in "abc"] == [None] * 3
    assert disks.stuck == ["/away/a", "/away/b"]
    released.set()


def test_files_name_alone_makes_no_manager_while_the_disk_hangs(machine):
    bank = machine.start("python3", "bank.py")
    bank.listen(8000)
    bank.write("transactions", "deposit\n")
    machine.scanner.disks.read = lambda *_: None
    assert machine.managers() == ()


def test_without_proc_nothing_is_found(tmp_path):
    assert Scanner(tmp_path / "proc").scan() is None


def test_factory_is_read_from_its_arguments_in_any_spelling(machine):
    command = "vine_factory -Tslurm node1 9123 --mem=4000 --cores 4 --ssl --newer-option x -B --qos=low -W 9"
    machine.start(*command.split(), folder=f"genome/vine-factory-{os.getuid()}").fork()
    [found] = machine.factories()
    assert (found.engine, found.batch_type, found.host, found.port) == ("vine", "slurm", "node1", 9123)
    assert (found.size, found.max_workers) == (Resources(cores=4, memory=4000), 9)
    assert found.folder == str(machine.root / "genome")
    assert found.options[3:6] == (("--ssl", None), ("--newer-option", "x"), ("--batch-options", "--qos=low"))


def test_factorys_file_wins_over_its_arguments_and_is_read_again(machine):
    command = ("work_queue_factory", "-C", "f.json", "--memory=1", "--cores=2", "-S", "/tmp/x")
    machine.start(*command, environment=f"A=1\0PWD={machine.root}\0")
    (machine.root / "f.json").write_text('{"manager-name": "fit.*", "memory": 4000}')
    [found] = machine.factories()
    assert (found.project, found.size) == ("fit.*", Resources(cores=2, memory=4000))
    assert found.configured == ("manager-name", "memory")
    (machine.root / "f.json").write_text('{"memory": 4 * 1000}')
    assert machine.factories()[0].size == Resources()


def test_shell_that_becomes_a_factory_is_found_and_one_that_ends_is_gone(machine):
    machine.factories()
    shell = machine.start("sh", "start.sh")
    assert machine.factories() == ()
    shell.become("vine_factory", "-M", "fit")
    assert [found.project for found in machine.factories()] == ["fit"]
    shell.end()
    assert machine.factories() == ()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_kernel_tells_of_our_own_listener_in_both_ways():
    with socket.create_server(("127.0.0.1", 0), backlog=7) as server:
        inode, port = os.fstat(server.fileno()).st_ino, server.getsockname()[1]
        [asked] = [one for one in proc.listeners(Path("/proc")) if one.inode == inode]
        [read] = [one for one in proc.from_tables(Path("/proc")) if one.inode == inode]
    assert read == proc.Listener(inode, os.geteuid(), "127.0.0.1", port)
    assert asked in (read, replace(read, backlog=7))


def test_own_addresses_leave_out_routes_and_broadcasts(machine):
    leaves = {"10.0.0.0": "/24 link UNICAST", "10.0.0.7": "/32 host LOCAL", "10.0.0.255": "/32 link BROADCAST"}
    trie = "".join(f"     |-- {address}\n        {route}\n" for address, route in leaves.items())
    (machine.proc / "net/fib_trie").write_text(f"Main:\n  +-- 0.0.0.0/0 3 0 5\n{trie}")
    (machine.proc / "net/if_inet6").write_text(f"{1:032} 01 80 10 80       lo\n")
    assert machine.scanner.scan().addresses == ("10.0.0.7", "::1")
