"""What the start does, and what it leaves for later."""

import subprocess
import sys
import threading

import pytest

from tests.servers import FakeCatalog, listed, summary
from tests.terminal import Terminal

LISTS_ITS_MODULES = """
import sys, wqtop.cli
try:
    wqtop.cli.main(sys.argv[2:])
finally:
    with open(sys.argv[1], "w") as file:
        print(*sys.modules, file=file)
"""
GENOME = listed(summary(project="genome", port=9123))


def imported(path, packages):
    """Those of the packages that the process imported."""
    modules = path.read_text().split()
    assert "wqtop.cli" in modules
    return [name for name in packages if name in modules]


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_version_and_help_import_nothing_heavy(tmp_path, flag):
    done = subprocess.run([sys.executable, "-c", LISTS_ITS_MODULES, tmp_path / "modules", flag], capture_output=True)
    assert (done.returncode, b"wqtop" in done.stdout) == (0, True)
    heavy = ["asyncio", "httpx", "humanize", "logging", "msgspec", "rich", "ssl", "textual", "wqtop.model"]
    assert imported(tmp_path / "modules", heavy) == []


def test_first_row_of_a_catalog_imports_no_other_screen_or_source(tmp_path):
    with FakeCatalog(GENOME) as catalog:
        arguments = [tmp_path / "modules", "--no-local", "-C", catalog.address, "--live", "none"]
        with Terminal(sys.executable, "-c", LISTS_ITS_MODULES, *arguments) as terminal:
            terminal.sees("genome")
            terminal.type("q")
            terminal.until(lambda: terminal.process.poll() is not None)
    assert len(catalog.requests) == 1
    later = [
        *("httpx", "click", "markdown_it", "pygments.lexers.python", "regex"),
        *("wqtop.ui.screens.manager", "wqtop.ui.screens.manual", "wqtop.ui.panes.timeline", "wqtop.report"),
        *("wqtop.sources.logs", "wqtop.sources.processes", "wqtop.sources.batch", "wqtop.sources.recording"),
    ]
    assert imported(tmp_path / "modules", later) == []


def test_screen_does_not_wait_for_a_silent_catalog_to_appear_or_to_quit():
    hung_up = threading.Event()
    with FakeCatalog() as catalog:
        catalog.reply = lambda link: link.recv(1) or hung_up.set()
        arguments = ["--no-local", "-C", catalog.address, "--timeout", "600"]
        with Terminal(sys.executable, "-m", "wqtop", *arguments) as terminal:
            terminal.sees("Quit")
            terminal.until(lambda: catalog.requests)
            terminal.type("q")
            terminal.until(lambda: terminal.process.poll() is not None)
        assert hung_up.wait(30)
