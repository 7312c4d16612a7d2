"""The demo's managers: work flows, one is stuck throughout, one becomes stuck, one recovers and one finishes.

One more has a node that fails every task, and in a Parsl run some apps raise. Only their files show that.
In one the tasks hang on a lock, and in another they reserve far more than they use. Only their processes show that.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "lab"))

from spoken import run_parsl
from stages import FOREVER, Queue, Stage, main
from workloads import SMALL, serve_for

SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NODES = itertools.count(1 + os.getpid() % 80)


def rename(q, project):
    q.call(q.raw, "specify_name", "set_name", project)


def hire(q, count, cores, memory, **environment):
    """Each worker gets a host name of its own, as on a cluster."""
    for _ in range(count):
        program = "vine_worker" if q.vine else "work_queue_worker"
        size = f"--cores={cores} --memory={memory} --disk=20000 --workdir={tempfile.mkdtemp(dir='.')}"
        script = f"hostname node{next(NODES):02}; exec {program} {size} 127.0.0.1 {q.raw.port}"
        subprocess.Popen(["unshare", "--uts", "sh", "-c", script], env=os.environ | environment, **SILENT)


def mixed(q, count, category, seconds, **size):
    for number in range(count):
        q.submit(1, f"sleep {seconds * (1 + number % 7 / 6):.1f}", category, **size)


def genome(q: Queue):
    rename(q, "genome")
    mixed(q, 900, "align", 4, cores=1, memory=2000, disk=500)
    mixed(q, 60, "index", 6, cores=2, memory=4000, disk=500)
    q.submit(20, FOREVER, "assemble", cores=4, memory=64000, disk=500)
    hire(q, 3, 4, 16000)
    hire(q, 1, 8, 32000)


def skim(q: Queue):
    rename(q, "skim")
    Path("calibration.dat").write_bytes(bytes(8 * 2**20))
    for number in range(2400):
        task = q.api.Task(f"sleep {3 + number % 5}")
        task.specify_category("select")
        task.specify_cores(1)
        task.specify_input_file("calibration.dat")
        q.raw.submit(task)
    hire(q, 4, 8, 16000)


def force_fit(q: Queue):
    rename(q, "force-fit")
    mixed(q, 150, "optimize", 4, **SMALL)


def workers_come_late(q: Queue):
    serve_for(q, 70)
    hire(q, 2, 4, 8000)
    q.serve()


def classifier(q: Queue):
    rename(q, "classifier")
    mixed(q, 80, "prepare", 3, **SMALL)
    hire(q, 2, 4, 8000)


def training_needs_gpus(q: Queue):
    serve_for(q, 40)
    q.submit(12, FOREVER, "train", gpus=1, **SMALL)
    q.serve()


def model_search(q: Queue):
    rename(q, "model-search")
    q.submit(400, "sleep 2", "fit", output="model.out", **SMALL)
    hire(q, 1, 4, 8000)


def render(q: Queue):
    rename(q, "render")
    mixed(q, 110, "frame", 4, **SMALL)
    size = ["--cores=4", "--memory=8000", "--disk=20000"]
    subprocess.Popen(["vine_factory", "-Tlocal", "-Mrender", "-w2", "-W2", "--factory-period=5", *size])


def finish(q: Queue):
    while not q.raw.empty():
        q.raw.wait(1)


def install(folder, **seconds):
    """Programs that only take time. Returns a PATH that has them."""
    Path(folder).mkdir()
    for name, duration in seconds.items():
        Path(folder, name).write_text(f"#!/bin/sh\nsleep {duration}\n")
        Path(folder, name).chmod(0o755)
    return f"{Path(folder).resolve()}:{os.environ['PATH']}"


def docking(q: Queue):
    rename(q, "docking")
    for number in range(1500):
        q.submit(1, f"prepare ligand{number}.sdf && dock ligand{number}.sdf", "score", **SMALL)
    hire(q, 4, 4, 8000, PATH=install("whole", prepare=1, dock=5))
    hire(q, 1, 4, 8000, PATH=install("lacking", prepare=1))


def print_failures(q: Queue):
    while True:
        task = q.raw.wait(1)
        if task and task.exit_code:
            print(task.output, end="", flush=True)


SPECTRA = """
@parsl.python_app
def fit(number, parsl_resource_specification={"cores": 1, "memory": 1000, "disk": 500}):
    import time
    time.sleep(8)
    peak = {"energy": 1.2} if number % 3 == 0 else {}
    return peak["energy"]

app = fit
"""


def spectra(q: Queue):
    rename(q, "spectra")
    run_parsl(q, SPECTRA)
    hire(q, 1, 4, 8000)


BACKUP = """
import fcntl, time
fcntl.flock(results := open("results.db", "a"), fcntl.LOCK_EX)
time.sleep(3600)
"""


def climate(q: Queue):
    rename(q, "climate")
    q.submit(240, f"sleep 3 && flock {Path('results.db').resolve()} true", "regrid", **SMALL)
    hire(q, 1, 4, 8000)


def backup_keeps_the_lock(q: Queue):
    serve_for(q, 20)
    Path("backup.py").write_text(BACKUP)
    subprocess.Popen([sys.executable, "backup.py"])
    q.serve()


def variants(q: Queue):
    rename(q, "variants")
    holds_100_mb = f"""{sys.executable} -S -c 'import time; genotypes = b"x" * 10**8; time.sleep(40)'"""
    q.submit(200, holds_100_mb, "call", cores=1, memory=4000, disk=500)
    hire(q, 3, 8, 16000)


STAGES = {
    name: Stage(setup, "", workers=(), engines=(engine,), run=run)
    for name, setup, engine, run in (
        ("genome", genome, "vine", Queue.serve),
        ("skim", skim, "wq", Queue.serve),
        ("force-fit", force_fit, "wq", workers_come_late),
        ("classifier", classifier, "vine", training_needs_gpus),
        ("model-search", model_search, "wq", Queue.serve),
        ("docking", docking, "vine", print_failures),
        ("spectra", spectra, "vine", lambda q: q.serve()),
        ("climate", climate, "vine", backup_keeps_the_lock),
        ("variants", variants, "vine", Queue.serve),
        ("render", render, "vine", finish),
    )
}

if __name__ == "__main__":
    main(STAGES)
