"""Pieces that several rules build their findings from."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from wqtop import words
from wqtop.model import Finding, Fit


def by_category(fits: Iterable[Fit]) -> Iterable[list[Fit]]:
    grouped: dict[str, list[Fit]] = {}
    for fit in fits:
        grouped.setdefault(fit.category, []).append(fit)
    return grouped.values()


def count(fits: Sequence[Fit]) -> int:
    return sum(fit.count for fit in fits)


def tasks(amount: int, category: str | None = None) -> str:
    """'20 "assemble" tasks'."""
    return words.count(amount, f'"{words.name(category)}" task' if category else "task")


def waiting(fits: Sequence[Fit], verb: str) -> str:
    """'20 "assemble" tasks need'."""
    names = {fit.category for fit in fits}
    return f"{tasks(count(fits), names.pop() if len(names) == 1 else None)} {words.agree(count(fits), verb)}"


def subject(fits: Sequence[Fit]) -> str:
    return words.name(fits[0].category) or "the queue"


def likely(phrase: str, certain: bool) -> str:
    return phrase if certain else f"likely {phrase}"


def resource(name: str) -> str:
    return "GPUs" if name == "gpus" else name


def lead_in(advice: str, command: str | None) -> str:
    """A record that names neither an engine nor an address leaves no command for the advice to lead into."""
    return f"{advice}:" if command else f"{advice}."


def are_listed(fits: Iterable[Fit]) -> bool:
    """Their sizes come from the task list, rather than being inferred from a summary."""
    return all(fit.group for fit in fits)


def about(fits: Sequence[Fit], finding: Finding) -> Finding:
    """The finding, tied to exactly these waiting tasks. It cannot be older than they are."""
    waits = [fit.waited for fit in fits if fit.waited is not None]
    return replace(
        finding,
        categories=tuple(dict.fromkeys(fit.category for fit in fits if fit.category)),
        tasks=count(fits),
        phase="waiting",
        groups=tuple(fit.group for fit in fits if fit.group),
        at_most=max(waits) if len(waits) == len(fits) else None,
    )
