"""Runs one benchmark, such as `keys.managers`, and prints its method and each figure or remark as a line of JSON."""

import inspect
import sys
from importlib import import_module

import msgspec

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    benchmark = getattr(import_module(f"tests.benchmarks.{module}"), function)
    print(msgspec.json.encode(inspect.getdoc(benchmark) or "").decode())
    for result in benchmark():
        print(msgspec.json.encode(result).decode(), flush=True)
