"""Pieces that several rules build their findings from."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Finding, WaitingGroup
from wqtop.model.lists import task_count
from wqtop.run.run import Run

_NARROW_BRIEF = 26  # the WHY column at 80x24
_IRREGULAR = {
    "be": ("is", "are", "was", "were"),
    "have": ("has", "have", "had", "had"),
    "go": ("goes", "go", "went", "went"),
    "run": ("runs", "run", "ran", "ran"),
    "stand": ("stands", "stand", "stood", "stood"),
    "fit": ("fits", "fit", "fitted", "fitted"),
    "hold": ("holds", "hold", "held", "held"),
    "take": ("takes", "take", "took", "took"),
    "use": ("uses", "use", "used", "used"),
}
"""For one and for several, now and in the past."""


def verb(run: Run, word: str, count: float = 1) -> str:
    """The verb's form after a count: in the past tense, once the run has ended."""
    forms = _IRREGULAR.get(word) or (f"{word}s", word, f"{word}ed", f"{word}ed")
    one, several = forms[2:] if run.ending else forms[:2]
    return one if count == 1 else several


def waiting(run: Run, groups: Sequence[WaitingGroup], word: str = "wait", certain: bool = True) -> str:
    """The start of a sentence on these tasks: '20 "assemble" tasks likely need'."""
    names, count = {group.category for group in groups}, task_count(groups)
    return f"{words.tasks(count, names.pop() if len(names) == 1 else None)} {likely(verb(run, word, count), certain)}"


def brief(category: str, predicate: str) -> str:
    """A few words on a category. Where a narrow column would cut them short, the category comes last.

    >>> brief("align", "needs more memory"), brief("assemble-all", "needs more memory")
    ('align needs more memory', 'needs more memory: assemble-all')
    """
    whole = f"{words.name(category) or 'the queue'} {predicate}"
    return whole if len(whole) <= _NARROW_BRIEF or not category else f"{predicate}: {words.name(category)}"


def likely(phrase: str, certain: bool) -> str:
    return phrase if certain else f"likely {phrase}"


def resource(name: str) -> str:
    return "GPUs" if name == "gpus" else name


def hidden_request(resources: Iterable[str]) -> str:
    return f"Until a worker fits, the manager hides whether they request {words.listing(map(resource, resources))}."


def lead_in(advice: str, command: str | None) -> str:
    """The advice with its last mark. A record that names neither an engine nor an address leaves no command."""
    return f"{advice}:" if command else f"{advice}."


def are_listed(groups: Iterable[WaitingGroup]) -> bool:
    """Whether their sizes come from the task list, rather than being inferred from a summary."""
    return all(group.key for group in groups)


def about(groups: Sequence[WaitingGroup], finding: Finding) -> Finding:
    """The finding, tied to exactly these waiting tasks. It cannot be older than they are."""
    waits = [group.waited for group in groups if group.waited is not None]
    return replace(
        finding,
        categories=tuple(dict.fromkeys(group.category for group in groups if group.category)),
        tasks=task_count(groups),
        phase="waiting",
        groups=tuple(group.key for group in groups if group.key),
        at_most=max(waits) if len(waits) == len(groups) else None,
    )
