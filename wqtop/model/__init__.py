"""Frozen values. What a source did not say is None, never 0."""

from wqtop.model.causes import Cause
from wqtop.model.finding import Code, Depth, Finding, State
from wqtop.model.lists import GroupKey, Lists, Phase, Task, TaskGroup, WaitingGroup, Worker
from wqtop.model.manager import Category, Engine, Factory, Manager, TaskCounts, WorkerCounts
from wqtop.model.options import Controls, Seek
from wqtop.model.reading import (
    CatalogReading,
    FileReading,
    ListsReading,
    Named,
    Reading,
    Source,
    SummaryReading,
    Target,
    Trouble,
    TroubleKind,
)
from wqtop.model.resources import RESOURCES, Resources
from wqtop.model.value import Value

__all__ = [
    "RESOURCES",
    "CatalogReading",
    "Category",
    "Cause",
    "Code",
    "Controls",
    "Depth",
    "Engine",
    "Factory",
    "FileReading",
    "Finding",
    "GroupKey",
    "Lists",
    "ListsReading",
    "Manager",
    "Named",
    "Phase",
    "Reading",
    "Resources",
    "Seek",
    "Source",
    "State",
    "SummaryReading",
    "Target",
    "Task",
    "TaskCounts",
    "TaskGroup",
    "Trouble",
    "TroubleKind",
    "Value",
    "WaitingGroup",
    "Worker",
    "WorkerCounts",
]
