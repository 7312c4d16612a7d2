"""Whether a listening socket belongs to a Work Queue, by the queue's own record in the memory of its process.

Nothing else tells: a script can open a socket that the kernel describes exactly as it does a queue's. Reading does
not stop the process.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from wqtop.sources.processes.proc import Process

# From its port on, a queue's record has three numbers, its folder, and the address of its listener's record.
_QUEUE = struct.Struct("=16x4096xQ")
_BEFORE_PORT = 8
# That has the descriptor, three fields that stay 0 in a listener, and the address of a buffer inside itself.
_LINK = struct.Struct("=i20sQ8x")

_UNNAMED_OR_HEAP = re.compile(rb"^(\w+)-(\w+) rw-p \S+ \S+ 0 *(\[heap\])?$", re.MULTILINE)
_THREAD_HEAP_ALIGNMENT = 64 * 2**20  # glibc's
_PIECE_BYTES = 2**20
_MOST_PIECES = 256  # a fraction of a second


def find_queue(process: Process, descriptor: int, port: int) -> int | None:
    """The address of the queue that listens there. None also where the system forbids the look, as Ubuntu does."""
    with suppress(OSError), process.memory() as memory:
        for start in _pieces_of_heaps(process)[:_MOST_PIECES]:
            for offset, link in _links_of_queues(_read(memory.fileno(), start, _PIECE_BYTES + _QUEUE.size), port):
                if _read(memory.fileno(), link, _LINK.size) == _LINK.pack(descriptor, b"", link + _LINK.size):
                    return start + offset - _BEFORE_PORT
    return None


def _pieces_of_heaps(process: Process) -> list[int]:
    """The addresses at which to read what C code has allocated. Python's objects and large arrays lie elsewhere."""
    pieces: list[int] = []
    for first, last, is_main_heap in _UNNAMED_OR_HEAP.findall(process.read("maps")):
        start, end = int(first, 16), int(last, 16)
        if is_main_heap or (start % _THREAD_HEAP_ALIGNMENT == 0 and end - start <= _THREAD_HEAP_ALIGNMENT):
            pieces += range(start, end, _PIECE_BYTES)
    return pieces


def _links_of_queues(piece: bytes, port: int) -> Iterator[tuple[int, int]]:
    """The port's place and the listener's address, in each record that looks like that of a queue with this port."""
    for found in re.finditer(re.escape(struct.pack("=i", port)) + rb"(?=.{12}/)", piece, re.DOTALL):
        if found.start() + _QUEUE.size <= len(piece):
            yield found.start(), _QUEUE.unpack_from(piece, found.start())[-1]


def _read(memory: int, address: int, size: int) -> bytes:
    with suppress(OSError, OverflowError):  # what only looks like a record points anywhere
        return os.pread(memory, size, address)
    return b""
