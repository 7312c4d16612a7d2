"""Fuzz one reader: `pip install atheris; python -m tests.fuzz.run replies|saved|recording -max_total_time=60`."""

import gzip
import random
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["wqtop"]):
    from tests.fuzz.targets import TARGETS
    from tests.servers import REQUESTS, captures
    from tests.sources.readings import record, story

_VALUE = re.compile(rb'-?\d[\d.]*|null|true|false|(?<=:)"[^"]*"')
_ODD_VALUES = b'0 -1 1 2 0.5 1e-320 1e308 9223372036854775807 -9223372036854775807 null true "" "~" [] {} [[]]'.split()


def seeds(target: str, folder: Path) -> list[bytes]:
    real = captures("7.16.4")
    if target == "recording":
        readings = story()
        return [gzip.decompress(record(folder / "run", readings[:4] + readings[20:24] + readings[-3:]).read_bytes())]
    stages = sorted({name.partition(".")[0] for name in real if name.endswith("_status")})
    if target == "replies":
        return [b"\0".join(real[f"{stage}.{request}"] for request in REQUESTS) for stage in stages]
    pages = [page.read_bytes() for page in Path(__file__).parents[1].glob("records/*.txt")]
    return [*pages, real["catalog"][:8000], *(real[f"{stage}.resources_status"] for stage in stages[::4])]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Random bytes seldom stay valid JSON, so most mutations put an odd value in place of a whole one."""
    chance = random.Random(seed)
    values = list(_VALUE.finditer(data))
    if not values or chance.random() < 0.3:
        return bytes(atheris.Mutate(data, max_size))
    value = chance.choice(values)
    return (data[: value.start()] + chance.choice(_ODD_VALUES) + data[value.end() :])[:max_size]


def main() -> None:
    target, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for index, seed in enumerate(seed for seed in seeds(target, Path(folder)) if len(seed) < 10_000):
            (corpus / str(index)).write_bytes(seed)
        atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", *flags], TARGETS[target], custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
