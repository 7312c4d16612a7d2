"""Runs one benchmark, such as `keys.managers`, and prints each figure or remark as a line of JSON."""

import sys
from importlib import import_module

import msgspec

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    for result in getattr(import_module(f"tests.benchmarks.{module}"), function)():
        print(msgspec.json.encode(result).decode(), flush=True)
