"""What the start does, and what it leaves for later."""

import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from tests.servers import FakeCatalog, FakeManager, array, headers, listed, summary
from tests.terminal import Terminal
from tests.ui.driving import settings
from wqtop.opening import open_feed
from wqtop.ui.feed_thread import FeedThread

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
    assert "wqtop.settings" in modules
    return [name for name in packages if name in modules]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
        *("click", "markdown_it", "pygments.lexers.python", "regex", "stringzilla"),
        *("wqtop.ui.screens.manager", "wqtop.ui.screens.manual", "wqtop.ui.panes.timeline", "wqtop.report"),
        *("wqtop.sources.logs", "wqtop.sources.processes", "wqtop.sources.batch", "wqtop.sources.recording"),
    ]
    assert imported(tmp_path / "modules", later) == []


def test_catalog_is_read_while_the_screen_is_set_up_but_no_manager_is_asked():
    with FakeCatalog(GENOME) as catalog, FakeManager() as manager:
        chosen = settings("--no-local", "-C", catalog.address, "-M", "genome", manager.address)
        with closing(open_feed(chosen)) as feed:
            feed_thread = FeedThread(feed)
            with feed_thread.prefetching():
                wait_until(lambda: feed_thread.latest.managers)
            assert [status.name for status in feed_thread.take().managers] == ["genome"]
            assert manager.connections == 0
            feed_thread.stop()
            feed_thread.run(lambda: None)


def test_catalog_reply_that_comes_after_the_screen_is_up_is_announced_and_not_asked_for_again():
    may_reply, announced = threading.Event(), threading.Event()
    with FakeCatalog() as catalog:
        catalog.reply = lambda link: may_reply.wait(30) and link.sendall(headers() + array(GENOME))
        with closing(open_feed(settings("--no-local", "-C", catalog.address, "--live", "none"))) as feed:
            feed_thread = FeedThread(feed)
            with feed_thread.prefetching():
                wait_until(lambda: catalog.requests)
            assert feed_thread.take().managers == ()
            running = threading.Thread(target=feed_thread.run, args=[announced.set])
            running.start()
            try:
                may_reply.set()
                assert announced.wait(30)
                wait_until(lambda: feed_thread.take().managers)
            finally:
                feed_thread.stop()
                running.join()
    assert len(catalog.requests) == 1
