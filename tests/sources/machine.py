"""A /proc made of plain files, with processes that look like those of CCTools."""

import os
import shutil
import struct
from itertools import count

from wqtop.sources.processes.proc import Listener
from wqtop.sources.processes.scanner import Scanner

WORK_QUEUE_LIBRARY = "7f00-7f01 r-xp 00000000 08:01 42 /opt/conda/site-packages/ndcctools/_cwork_queue.so\n"
TRANSACTIONS_HEADER = "# time manager_pid MANAGER START|END\n"


class Machine:
    def __init__(self, root):
        self.root = root
        self.proc = root / "proc"
        (self.proc / "net").mkdir(parents=True)
        self.listeners = []
        self.numbers = count(100)
        self.scanner = Scanner(self.proc, lambda _: self.listeners)
        self.start("init")

    def start(self, *arguments, **details):
        return FakeProcess(self, arguments, **details)

    def work_queue_script(self, port=9123):
        script = self.start("python3", "fit.py", maps=WORK_QUEUE_LIBRARY)
        script.create_queue(port)
        return script

    def vine_script(self, port=9123):
        script = self.start("python3", "fit.py")
        script.create_vine_manager(port)
        return script

    def managers(self):
        return self.scanner.scan().managers

    def ports(self):
        return [manager.port for manager in self.managers()]

    def factories(self):
        return self.scanner.scan().factories


class FakeProcess:
    def __init__(self, machine, arguments, folder="genome", parent=None, maps="", environment=""):
        self.pid = next(machine.numbers)
        self.folder = machine.root / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self._machine = machine
        self._home = machine.proc / str(self.pid)
        self._descriptors = count(3)
        for name in ("fd", "fdinfo"):
            (self._home / name).mkdir(parents=True)
        (self._home / "cwd").symlink_to(self.folder)
        (self._home / "maps").write_text(maps)
        (self._home / "environ").write_text(environment)
        (self._home / "stat").write_text(f"{self.pid} (a) b) S {parent.pid if parent else 0}{' 0' * 48}\n")
        self.become(*arguments)

    def become(self, *arguments):
        (self._home / "comm").write_text(arguments[0].rpartition("/")[2][:15] + "\n")
        (self._home / "cmdline").write_bytes(b"".join(os.fsencode(argument) + b"\0" for argument in arguments))

    def fork(self):
        arguments = (self._home / "cmdline").read_text().split("\0")[:-1]
        child = self._machine.start(*arguments, parent=self, maps=(self._home / "maps").read_text())
        for name in ("fd", "fdinfo"):
            shutil.copytree(self._home / name, child._home / name, symlinks=True, dirs_exist_ok=True)
        return child

    def end(self):
        shutil.rmtree(self._home)

    def listen(self, port, address="0.0.0.0", backlog=5, blocking=False, uid=None):
        listener = Listener(next(self._machine.numbers), os.geteuid() if uid is None else uid, address, port, backlog)
        self._machine.listeners.append(listener)
        self._open(f"socket:[{listener.inode}]", os.O_RDWR if blocking else os.O_RDWR | os.O_NONBLOCK)
        return listener

    def write(self, name, text="", flags=os.O_WRONLY):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self._open(path, flags)
        return str(path)

    def hold(self, path):
        self._open(path, os.O_WRONLY)

    def debug_line(self, text, pid=None):
        return f"2026/03/02 09:15:00.10 manager[{pid or self.pid}]{text}\n"

    def create_queue(self, port, descriptor=None):
        """Listens, and has the two records of a queue in its heap, the first across the end of a megabyte."""
        self.listen(port)
        descriptor = descriptor or max(int(path.name) for path in (self._home / "fd").iterdir())
        queue, link = 2**21 - 10, 2**21 + 8192
        with (self._home / "maps").open("a") as maps:
            maps.write("00100000-00300000 rw-p 00000000 00:00 0      [heap]\n")
        with (self._home / "mem").open("wb") as memory:
            memory.seek(queue)
            memory.write(struct.pack("=4i4096sQ", port, 0, 0, 1, bytes(self.folder), link))
            memory.seek(link)
            memory.write(struct.pack("=iiQQQQ", descriptor, 0, 0, 0, link + 40, 0))

    def forbid_reading_memory(self):
        (self._home / "mem").unlink()

    def create_vine_manager(self, port, run="run"):
        self.write(f"{run}/vine-logs/debug", self.debug_line(f"vine: Manager is listening on port {port}."))
        self.listen(port)
        return self.write(f"{run}/vine-logs/transactions", TRANSACTIONS_HEADER)

    def _open(self, target, flags):
        number = str(next(self._descriptors))
        (self._home / "fd" / number).symlink_to(target)
        (self._home / "fdinfo" / number).write_text(f"pos:\t0\nflags:\t0{flags:o}\n")
