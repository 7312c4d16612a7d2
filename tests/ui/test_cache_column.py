"""The Workers tab shows each worker's cache against its disk."""

import pytest

from tests.servers import FakeManager, array, summary
from tests.ui.driving import running

IDLE = {"hostname": "node1", "addrport": "node1:1", "total_tasks_running": 0, "cores_total": 4, "memory_total": 8000}


@pytest.mark.parametrize("cache", [0, 270])
async def test_cache_is_shown_on_a_small_screen_if_there_is_one(cache):
    with FakeManager(summary(type="vine_manager", workers_connected=1)) as manager:
        manager.replies["worker_status"] = array(IDLE | {"disk_total": 400, "disk_inuse": cache})
        async with running(manager.address, size=(80, 24)) as user:
            await user.sees("idle")
            await user.press("enter", "4")
            await user.sees("node1")
            assert ("CACHE" in user.text and "270/400 MB" in user.text) is bool(cache)
