"""The real process on a pseudo-terminal."""

import base64
import re
import signal
import threading
from pathlib import Path

import pytest

from tests.servers import FakeManager, array, held, silent
from tests.terminal import WQTOP, Terminal

COMMAND = "vine_worker -M genome"


@pytest.fixture
def silent_manager():
    with FakeManager() as manager:
        manager.replies["resources_status"] = silent
        yield manager


def pause_demo(terminal):
    """Waits out its first seek, of which a busy machine shows the steps, with other managers on top."""
    terminal.type("p")
    terminal.until(lambda: re.search("PAUSED +replay 0:4[1-9]", terminal.text) and COMMAND in terminal.text)


def is_stopped(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


@pytest.mark.parametrize(("how", "status"), [("q", 0), ("\x03", 0), (signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_it_ends_with_a_request_in_flight_and_gives_the_terminal_back(silent_manager, how, status):
    with Terminal(*WQTOP, silent_manager.address) as terminal:
        terminal.until(lambda: silent_manager.requests and "Managers" in terminal.text)
        terminal.type(how) if isinstance(how, str) else terminal.process.send_signal(how)
        assert terminal.exit_status() == status
        assert terminal.restored
        assert b"Traceback" not in terminal.received


@pytest.mark.parametrize("ignored", [False, True], ids=["SIGHUP", "SIGHUP ignored"])
def test_it_ends_when_the_link_drops(silent_manager, ignored):
    with Terminal(*WQTOP, silent_manager.address, ignore_hang_up=ignored) as terminal:
        terminal.sees("Managers")
        terminal.hang_up()
        assert terminal.exit_status() in (0, 128 + signal.SIGHUP)


def test_frozen_terminal_holds_up_neither_replies_nor_the_exit():
    with FakeManager() as manager, Terminal(*WQTOP, manager.address, "-n", "0.1") as terminal:
        terminal.sees("idle")
        terminal.freeze()
        for _ in range(40):  # more repaints than Textual queues, so that its loop blocks
            terminal.type("+-")
            asked = len(manager.requests)
            terminal.until(lambda asked=asked: len(manager.requests) > asked or terminal.type("r"), reading=False)
        terminal.process.terminate()
        assert terminal.exit_status(reading=False) == 143
        assert terminal.echoes


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs /proc")
def test_ctrl_z_reads_the_reply_under_way_before_it_suspends(tmp_path):
    gate, log = threading.Event(), tmp_path / "log"
    with FakeManager() as manager:
        manager.replies["resources_status"] = held(gate, array(manager.record))
        with Terminal(*WQTOP, manager.address, "--debug-file", log) as terminal:
            terminal.until(lambda: manager.requests and "Managers" in terminal.text)
            terminal.type("\x1a")
            threading.Timer(0.3, gate.set).start()
            terminal.until(lambda: is_stopped(terminal.process) and not manager.open)
            assert re.search(r"resources_status: \d+ bytes", log.read_text())
            asked = len(manager.requests)
            terminal.clear()
            terminal.process.send_signal(signal.SIGCONT)
            terminal.until(lambda: len(manager.requests) > asked)
            terminal.until(lambda: "─ Managers" in terminal.text and "q Quit" in terminal.text)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="needs /proc")
def test_sigstop_and_sigcont_leave_no_threads_behind():
    with Terminal(*WQTOP, "--demo") as terminal:
        terminal.sees(COMMAND)
        threads = Path(f"/proc/{terminal.process.pid}/task")
        before = len(list(threads.iterdir()))
        for _ in range(3):
            terminal.process.send_signal(signal.SIGSTOP)
            terminal.until(lambda: is_stopped(terminal.process))
            terminal.clear()
            terminal.process.send_signal(signal.SIGCONT)
            terminal.sees("q Quit")
        terminal.until(lambda: len(list(threads.iterdir())) <= before)
        terminal.type("q")
        assert terminal.exit_status() == 0
        assert terminal.restored


def test_ascii_covers_borders_graphs_toasts_and_help():
    with Terminal(*WQTOP, "--demo", "--ascii", size=(120, 40)) as terminal:
        pause_demo(terminal)
        steps = (("d", "Only a manager"), ("\r5", "all fail"), ("e", "MANAGER"))
        for keys, expected in (*steps, ("?", "stuck to"), ("?", "MANAGER"), ("ey", "clipboard")):
            terminal.type(keys)
            terminal.sees(expected)
        assert terminal.received.isascii()


@pytest.mark.parametrize("environment", [{"LC_ALL": "C"}, {"LANG": ""}, {"TERM": "linux"}])
def test_ascii_is_implied_where_the_glyphs_would_not_show(environment):
    with Terminal(*WQTOP, "--demo", environment=environment) as terminal:
        terminal.until(lambda: COMMAND in terminal.text and "q Quit" in terminal.text)
        assert terminal.received.isascii()


def test_keys_that_arrive_together_act_in_the_order_typed():
    with Terminal(*WQTOP, "--demo") as terminal:
        pause_demo(terminal)
        terminal.type("/skiq\x7fm\rR/tasks_submitted\r")
        terminal.until(lambda: re.search(r"▸tasks_submitted +2400", terminal.text))


def colours(received):
    codes = re.findall(rb"\x1b\[([\d;]*)m", received)
    return {
        int(code) for sequence in codes for code in re.sub(rb"([34]8);[25];.*", rb"\1", sequence).split(b";") if code
    }


@pytest.mark.parametrize(
    ("environment", "forbidden", "needed"),
    [
        ({"NO_COLOR": "1"}, {*range(30, 39), *range(40, 49), *range(90, 108)}, 7),
        ({"NO_COLOR": "", "TERM": "xterm"}, {38, 48, *range(40, 48)}, 31),
        ({"TERM": "xterm"}, {38, 48, *range(40, 48)}, 31),
        ({"TERM": "screen"}, {38, 48, *range(40, 48)}, 31),
    ],
    ids=["NO_COLOR", "empty NO_COLOR", "16 colours", "screen"],
)
def test_plain_terminals_get_only_what_they_can_show(environment, forbidden, needed):
    with Terminal(*WQTOP, "--demo", environment=environment) as terminal:
        terminal.until(lambda: COMMAND in terminal.text and needed in colours(terminal.received))
        terminal.type("q")
        assert terminal.exit_status() == 0
        assert not colours(terminal.received) & forbidden


@pytest.mark.parametrize(("flags", "captured"), [([], True), (["--no-mouse"], False)])
def test_mouse_can_be_left_to_the_terminal(flags, captured):
    with Terminal(*WQTOP, "--demo", *flags) as terminal:
        terminal.sees(COMMAND)
        assert (b"\x1b[?1000h" in terminal.received) is captured


def test_copying_uses_osc_52():
    with Terminal(*WQTOP, "--demo") as terminal:
        pause_demo(terminal)
        terminal.type("y")
        terminal.sees("clipboard")
        terminal.until(lambda: b"\x07" in terminal.received)
        assert base64.b64decode(re.search(rb"\x1b\]52;c;(.*?)\x07", terminal.received)[1]).startswith(COMMAND.encode())
