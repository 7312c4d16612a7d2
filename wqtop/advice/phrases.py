"""Pieces that several rules build their findings from."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Finding, WaitingGroup
from wqtop.model.lists import task_count

_NARROW_BRIEF = 26
_PAST = {"is": "was", "are": "were", "has": "had", "have": "had", "go": "went", "stand": "stood", "fit": "fitted"}
_PAST |= {"goes": "went", "stands": "stood", "fits": "fitted", "holds": "held", "looks": "looked", "exists": "existed"}
_PAST |= {verb + ending: f"{verb}ed" for verb in ("wait", "need", "work", "lack") for ending in ("", "s")}
_PAST |= {"use": "used", "takes": "took"}
_QUOTED_OR_WORD = re.compile(r'"[^"]*"|(?<= )(?<!to )(?<!in )[a-z]+(?=[ ,:;]|\.(?: |$))')


def tasks(amount: int, category: str | None = None, noun: str = "task") -> str:
    """'20 "assemble" tasks'."""
    return words.count(amount, f'"{words.name(category)}" {noun}' if category else noun)


def waiting(groups: Sequence[WaitingGroup], verb: str) -> str:
    """'20 "assemble" tasks need'."""
    names, count = {group.category for group in groups}, task_count(groups)
    return f"{tasks(count, names.pop() if len(names) == 1 else None)} {words.agree(count, verb)}"


def brief(category: str, predicate: str) -> str:
    """'assemble needs more memory'. Where a narrow column would cut that short, the category comes last."""
    whole = f"{words.name(category) or 'the queue'} {predicate}"
    return whole if len(whole) <= _NARROW_BRIEF or not category else f"{predicate}: {words.name(category)}"


def in_the_past(summary: str) -> str:
    """A finding's summary with its verbs in the past tense. Names in quotation marks stay as they are."""
    return _QUOTED_OR_WORD.sub(lambda word: _PAST.get(word[0], word[0]), summary)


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
