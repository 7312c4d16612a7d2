"""Runs that take longer than they need, and the same with wqtop's advice applied: `slow.py ENGINE-KIND[-cured]`.

Run one in an empty folder, inside the lab. Nothing here is slow for lack of CPU. Each writes its time to `took.json`.
"""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path

DATA = b"ACGT" * 500_000


class App:
    def __init__(self, engine, cured):
        self.engine, self.cured, self.workers = engine, cured, []
        self.api = import_module("ndcctools.taskvine" if engine == "vine" else "ndcctools.work_queue")
        Path("genome.tar").write_bytes(DATA)

    def start(self, bandwidth=None):
        if bandwidth:
            os.environ["VINE_BANDWIDTH"] = os.environ["WORK_QUEUE_BANDWIDTH"] = bandwidth
        logs = {"transactions_log": "run.txn", "stats_log": "run.stats", "debug_log": "run.debug"}
        self.manager = self.api.Manager(port=0) if self.engine == "vine" else self.api.WorkQueue(port=0, **logs)
        return self.manager

    def worker(self, cores=1, before="", port=None):
        """`before` is run first, by a shell that has a host name of its own."""
        folder = Path(f"worker-{len(self.workers)}").resolve()
        folder.mkdir()
        program = "vine_worker" if self.engine == "vine" else "work_queue_worker"
        flags = f"--cores={cores} --memory=4000 --disk=4000 --single-shot --workdir={folder}"
        command = f"{before}\nexec {program} {flags} 127.0.0.1 {port or self.manager.port}"
        self.workers.append(subprocess.Popen(["unshare", "--uts", "sh", "-c", command]))

    def task(self, command, file=None, cores=1):
        task = self.api.Task(command)
        if cores:
            task.set_cores(cores) if self.engine == "vine" else task.specify_cores(cores)
        if file:
            task.add_input(file, "input")
        return task

    def run(self, tasks):
        for task in tasks:
            self.manager.submit(task)
        while not self.manager.empty():
            self.manager.wait(1)


def serve(seconds):
    """The URL of a file whose downloads take that long, one after the other. Waiting for tasks would block a thread."""

    class Slowly(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            time.sleep(seconds)
            self.wfile.write(DATA)

    server = HTTPServer(("127.0.0.1", 0), Slowly)
    multiprocessing.Process(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/genome.tar"


def well_run(app):
    manager = app.start()
    app.worker(cores=4)
    file = manager.declare_url(serve(0.3), cache=True) if app.engine == "vine" else None
    app.run(app.task("sleep 5", file) for _ in range(16))


def download(app):
    manager = app.start()
    app.worker()
    app.run([app.task("sleep 1", manager.declare_file("genome.tar") if app.cured else manager.declare_url(serve(20)))])


def unshared(app):
    manager = app.start()
    for _ in range(5):
        app.worker()
    file = manager.declare_url(serve(4), cache=app.cured)
    app.run([app.task("true", file)] if app.cured else [])
    app.run(app.task("sleep 3", file) for _ in range(5))


def sending(app):
    manager = app.start(bandwidth="500K")
    for _ in range(4):
        app.worker()
    if app.engine == "vine":
        file = manager.declare_url(serve(0), cache=True) if app.cured else manager.declare_file("genome.tar")
        app.run(app.task("sleep 6", file) for _ in range(4))
        return
    tasks = [app.task("sleep 1") for _ in range(12)]
    for task in tasks:
        task.specify_input_file("genome.tar", cache=app.cured)
    app.run(tasks)


def sent_once(app):
    """Each of Work Queue's workers keeps its copy, so only a shared file system would help."""
    app.start(bandwidth="500K")
    for _ in range(4):
        app.worker()
    tasks = [app.task(f"cat {Path('genome.tar').resolve()} > /dev/null; sleep 6") for _ in range(4)]
    for task in [] if app.cured else tasks:
        task.specify_input_file("genome.tar", cache=True)
    app.run(tasks)


def long_task(app):
    app.start()
    app.worker(cores=4)
    app.run(app.task(f"sleep {seconds}") for seconds in ([4] * 4 if app.cured else [16]) + [1] * 6)


def receiving(app):
    manager = app.start(bandwidth="500K")
    app.worker(cores=4)
    tasks = [app.task("sleep 2; head -c 2000000 /dev/zero > out") for _ in range(4)]
    for number, task in enumerate(tasks):
        task.add_output(manager.declare_temp() if app.cured else manager.declare_file(f"part-{number}.dat"), "out")
    app.run(tasks)


def submitting(app):
    manager = app.start()
    app.worker(cores=4)
    for _ in range(4):
        manager.submit(app.task("sleep 5; sleep 1" if app.cured else "sleep 1"))
        time.sleep(0 if app.cured else 5)
    app.run([])


def computing(app):
    manager = app.start()
    app.worker(cores=4)
    for _ in range(4):
        manager.submit(app.task("sleep 2; sleep 4" if app.cured else "sleep 2"))
    while not manager.empty():
        if manager.wait(1) and not app.cured:
            time.sleep(4)


def awaiting(app):
    manager = app.start()
    if not app.cured:
        manager.tune("wait-for-workers", 5)
    for number in range(5):
        app.worker(before=f"sleep {4 * number}")
    app.run(app.task("sleep 1") for _ in range(5))


def late_workers(app):
    app.start()
    app.worker(cores=4, before="" if app.cured else "sleep 12")
    app.run(app.task("sleep 3") for _ in range(4))


def whole_worker(app):
    app.start()
    app.worker(cores=4)
    app.run(app.task("sleep 2", cores=1 if app.cured else None) for _ in range(8))


def unpacking(app):
    manager = app.start()
    app.worker()
    unpack = app.api.Task(f"sleep {1 if app.cured else 10}; touch env")
    app.run([app.task("sleep 1", manager.declare_minitask(unpack, "env"))])


def straggler(app):
    manager = app.start()
    Path("bin").mkdir()
    Path("bin/curl").write_text('#!/bin/sh\nsleep 20\nPATH=${PATH#*:} exec curl "$@"\n')
    Path("bin/curl").chmod(0o755)
    if app.cured:
        manager.block_host("far")
    app.worker(before=f"hostname far; export PATH={Path('bin').resolve()}:$PATH")
    app.worker(cores=4)
    url = serve(0)
    app.run(app.task("sleep 2", manager.declare_url(f"{url}?{number}")) for number in range(12))


def busy_end(app):
    """It exits while tasks run and others wait."""
    manager = app.start()
    for _ in range(2):
        app.worker(cores=2)
    for number in range(10):
        manager.submit(app.task("sleep 1" if number == 0 else "sleep 60"))
    for _ in range(6):
        manager.wait(1)


def futures(app):
    executor = app.api.FuturesExecutor(port=0, factory=False)
    app.manager = executor.manager
    app.worker(cores=2)
    first = executor.submit(executor.future_task(abs, -1))
    executor.submit(executor.future_task(abs, first)).result()
    executor.submit(executor.future_task(abs, -2)).cancel()


def makeflow(app, flags="", interrupt=False):
    rules = (f"out.{number}:\n\tsleep {9 * interrupt}; touch out.{number}\n" for number in range(100))
    Path("flow.mf").write_text("\n".join(rules))
    process = subprocess.Popen(f"exec makeflow -T {app.engine} -Z port {flags} flow.mf", shell=True)
    time.sleep(12)
    app.worker(cores=4, port=int(Path("port").read_text()))
    if interrupt:
        time.sleep(12)
        process.send_signal(signal.SIGINT)
    process.wait()


def makeflow_aborted(app):
    makeflow(app, "-l progress.log", interrupt=True)


if __name__ == "__main__":
    engine, _, kind = sys.argv[1].partition("-")
    app = App(engine, kind.endswith("-cured"))
    began = time.monotonic()
    globals()[kind.removesuffix("-cured").replace("-", "_")](app)
    Path("took.json").write_text(json.dumps(time.monotonic() - began))
