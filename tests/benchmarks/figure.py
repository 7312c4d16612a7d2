"""One measurement, its peer's from the same run, and the table of them all."""

import math
import os
import platform
from dataclasses import dataclass
from pathlib import Path

_TITLES = ("Figure", "wqtop", "Peer", "Ratio", "Target", "Met")


@dataclass(frozen=True)
class Figure:
    """The `most` and `least` limits are in `unit`; `times` and `least_times` are multiples of the peer."""

    what: str
    value: float
    unit: str
    peer: float | None = None
    most: float | None = None
    times: float | None = None
    least_times: float | None = None

    @property
    def ratio(self):
        return self.value / self.peer if self.peer else None

    @property
    def met(self):
        return self._target()[1]

    def cells(self):
        target, met = self._target()
        peer = "" if self.peer is None else _amount(self.peer, self.unit)
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        return self.what, _amount(self.value, self.unit), peer, ratio, target, {True: "yes", False: "NO", None: ""}[met]

    def _target(self):
        if self.most is not None:
            return f"≤ {self.most:g}", self.value <= self.most
        if self.times is not None:
            return f"≤ {self.times:g}x", self.value <= self.times * self.peer
        if self.least_times is not None:
            return f"≥ {self.least_times:g}x", self.value >= self.least_times * self.peer
        return "", None


def _amount(value, unit):
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 2) if value else 0
    return f"{value:,.{decimals}f}{' ' * unit[:1].isalpha()}{unit}"


def table(figures):
    rows = [_TITLES, *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"|{'|'.join(map(str.ljust, row, widths))}|" for row in rows)


def hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux, Python {platform.python_version()}"
