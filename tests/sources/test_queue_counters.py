"""A Work Queue's counters in made-up memory. The lab's stages read real ones, given a build of the newest source."""

import struct

import pytest

from wqtop.sources.processes.counters import read_counters
from wqtop.sources.processes.proc import Process
from wqtop.sources.summary import read_manager

PORT, STARTED = 9123, 1_750_000_000


class Memory(bytearray):
    def put(self, layout, *values):
        address = len(self)
        self.extend(struct.pack(f"={layout}", *values))
        return address

    def text(self, text):
        return self.put(f"{len(text.encode()) + 1}s", text.encode())

    def counters(self, waiting=0, running=0, submitted=0, dispatched=0, done=0, failed=0, started=0):
        tasks = (waiting, running, running, 0, submitted, dispatched, done, failed, 0, 0)
        return self.put("48x10iQ104x", *tasks, started * 10**6)

    def table(self, values, deleted=(), is_a_loop=False):
        """All its entries are in the second of two buckets."""
        entry = 0
        for key, value in values.items():
            name = self.text(key)
            entry = self.put("QQ8xQi", name, value, len(self) if is_a_loop else entry, key in deleted)
        return self.put("8xi4xQ", 2, self.put("QQ", 0, entry))


def read(tmp_path, *, port=PORT, started=STARTED, waiting=5, is_a_loop=False, cut=0):
    memory = Memory(8)
    counts = {"fit": memory.counters(waiting, running=2, done=3, failed=4), "unused": memory.counters()}
    categories = memory.table({name: memory.put("120xQ", address) for name, address in counts.items()})
    hosts = {name: memory.put("i", name != "freed") for name in ("n1", "freed", "forgotten")}
    blocked = memory.table(hosts, ["forgotten"], is_a_loop)
    counters = memory.counters(submitted=14, dispatched=9, done=7, failed=4, started=started)
    queue = memory.put("Qi4172xQ16xQ8xQ", memory.text("análisis"), port, blocked, categories, counters)
    (tmp_path / "7").mkdir()
    (tmp_path / "7" / "mem").write_bytes(memory[: len(memory) - cut])
    return read_counters(Process(str(tmp_path), 7), queue, PORT)


def test_memory_gives_what_the_lists_lack(tmp_path):
    manager = read_manager(read(tmp_path) | {"type": "wq_master"})
    assert (manager.project, manager.started, manager.blocked_hosts) == ("análisis", STARTED, ("n1",))
    assert (manager.tasks.waiting, manager.tasks.running, manager.tasks.failed, manager.resent) == (5, 2, 4, 0)
    assert [(one.name, one.tasks.succeeded, one.tasks.failed) for one in manager.categories] == [("fit", 3, 4)]


@pytest.mark.parametrize("fault", [{"port": 80}, {"started": 12}, {"waiting": -9}, {"is_a_loop": True}, {"cut": 4}])
def test_memory_that_makes_no_sense_gives_nothing(tmp_path, fault):
    assert read(tmp_path, **fault) is None
