"""Frozen values. What a source did not say is None, never 0."""

# ruff: noqa: F401
# mypy: implicit-reexport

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
