"""A user's script: `plain.py ENGINE PORT COUNT MEMORY COMMAND`. It prints for how many seconds its tasks ran."""

import sys
import time
from importlib import import_module

engine, port, count, memory, command = sys.argv[1:]
if engine == "vine":
    api, prefix = import_module("ndcctools.taskvine"), "set_"
    manager = api.Manager(int(port))
else:
    api, prefix = import_module("ndcctools.work_queue"), "specify_"
    manager = api.WorkQueue(int(port), transactions_log="transactions")

for _ in range(int(count)):
    task = api.Task(command)
    for setting, value in {"category": "solve", "cores": 1, "memory": int(memory), "disk": 50}.items():
        getattr(task, prefix + setting)(value)
    manager.submit(task)

began = time.time()
while not manager.empty():
    manager.wait(1)
    if not manager.stats.workers_joined:
        began = time.time()
print(time.time() - began)
