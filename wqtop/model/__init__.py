"""Frozen values. What a source did not say is None, never 0."""

from wqtop.model.cause import Cause
from wqtop.model.controls import Controls, Seek
from wqtop.model.finding import Code, Depth, Finding, State
from wqtop.model.fit import Fit
from wqtop.model.lists import GroupKey, Lists, Phase, Task, TaskGroup, Worker
from wqtop.model.manager import Category, Engine, Factory, Manager, TaskCounts, WorkerCounts
from wqtop.model.reading import (
    CatalogReading,
    FileReading,
    ListsReading,
    Named,
    Reading,
    SummaryReading,
    Target,
    Trouble,
    TroubleKind,
)
from wqtop.model.resources import RESOURCES, Resources
from wqtop.model.snapshot import (
    CategoryStatus,
    Event,
    EventKind,
    Fault,
    Playback,
    Sample,
    Snapshot,
    Source,
    Status,
    Totals,
)
from wqtop.model.value import Value

__all__ = [
    "RESOURCES",
    "CatalogReading",
    "Category",
    "CategoryStatus",
    "Cause",
    "Code",
    "Controls",
    "Depth",
    "Engine",
    "Event",
    "EventKind",
    "Factory",
    "Fault",
    "FileReading",
    "Finding",
    "Fit",
    "GroupKey",
    "Lists",
    "ListsReading",
    "Manager",
    "Named",
    "Phase",
    "Playback",
    "Reading",
    "Resources",
    "Sample",
    "Seek",
    "Snapshot",
    "Source",
    "State",
    "Status",
    "SummaryReading",
    "Target",
    "Task",
    "TaskCounts",
    "TaskGroup",
    "Totals",
    "Trouble",
    "TroubleKind",
    "Value",
    "Worker",
    "WorkerCounts",
]
