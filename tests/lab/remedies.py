"""Stuck managers, each reached in another way, on which to try the commands that wqtop advises."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

from stages import FOREVER, Queue, Stage, category_too_big, full, main, no_workers, task_needs_gpu


def wide(q: Queue) -> None:
    q.submit(5, FOREVER, "merge", cores=16, memory=1000, disk=500)


def one_wide(q: Queue) -> None:
    """A factory takes the two small workers for all that one task needs."""
    q.submit(1, FOREVER, "merge", cores=16)


def much_memory(q: Queue) -> None:
    """Beside a large worker, the manager lists these with all of its cores, disk and GPUs."""
    q.submit(5, FOREVER, "assemble", memory=64_000)


def much_disk(q: Queue) -> None:
    """Its input takes more of the worker's cache than a quarter of its request."""
    Path("input").write_bytes(bytes(20 * 2**20))
    task = q.api.Task(FOREVER)
    q.call(task, "specify_category", "set_category", "unpack")
    q.call(task, "specify_disk", "set_disk", 50)
    if q.vine:
        task.add_input(q.raw.declare_file("input", cache=True), "input")
    else:
        task.specify_input_file("input")
    q.raw.submit(task)


def part_of_a_core(q: Queue) -> None:
    q.declare("fit", cores=4.5)
    q.submit(5, FOREVER, "fit")


def ipv6_catalog(q: Queue) -> None:
    os.environ["CCTOOLS_IP_MODE"] = "IPV6"
    port = IPV6_PORTS["vine" if q.vine else "wq"]
    subprocess.Popen(["catalog_server", "--interface=::1", f"--port={port}", f"--update-host=[::1]:{port}"])
    time.sleep(0.5)
    q.call(q.raw, "specify_catalog_server", "set_catalog_servers", *([f"[::1]:{port}"] if q.vine else ["[::1]", port]))
    full(q)


IPV6_PORTS = {"wq": 9098, "vine": 9198}
LARGE = {"cores": 64, "memory": 16_000, "gpus": 2}
STAGES = {
    "no-workers": Stage(no_workers, "stuck", "no-workers", workers=()),
    "too-big": Stage(category_too_big, "stuck", "too-big"),
    "needs-gpu": Stage(task_needs_gpu, "stuck", "too-big"),
    "needs-cores": Stage(wide, "stuck", "too-big"),
    "inflated": Stage(much_memory, "stuck", "too-big", workers=(LARGE,)),
    "needs-disk": Stage(much_disk, "stuck", "too-big", workers=({"disk": 40},)),
    "part-of-a-core": Stage(part_of_a_core, "stuck", "too-big"),
    "tls-no-workers": Stage(full, "stuck", "no-workers", workers=(), ssl=True),
    "tls-too-big": Stage(category_too_big, "stuck", "too-big", ssl=True),
    "unlisted-no-workers": Stage(full, "stuck", "no-workers", workers=(), project="análisis", in_catalog=False),
    "unlisted-too-big": Stage(category_too_big, "stuck", "too-big", project="数据", in_catalog=False),
    "unlisted-tls": Stage(full, "stuck", "no-workers", workers=(), ssl=True, project="sûr", in_catalog=False),
    "dotted-name": Stage(full, "stuck", "no-workers", workers=(), project="c++ run.1"),
    "awkward-name": Stage(full, "stuck", "no-workers", workers=(), project="lab's-[red]run"),
    "factory": Stage(category_too_big, "stuck", "too-big"),
    "factory-beside-others": Stage(one_wide, "stuck", "too-big", workers=({}, {})),
    "factory-tls": Stage(full, "stuck", "no-workers", workers=(), ssl=True),
    "factory-spaced-name": Stage(full, "stuck", "no-workers", workers=(), project="c++ run 2"),
    "factory-unlisted": Stage(full, "stuck", "no-workers", workers=(), project="fábrica", in_catalog=False),
    "ipv6": Stage(ipv6_catalog, "stuck", "no-workers", workers=(), in_catalog=False),
}

if __name__ == "__main__":
    main(STAGES)
