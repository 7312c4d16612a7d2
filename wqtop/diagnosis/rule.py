"""What a rule declares about itself. `verdict` acts on these facts, and knows no rule by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wqtop.diagnosis.evidence import Evidence
from wqtop.model import Code, Finding


@dataclass(frozen=True)
class Rule:
    code: Code
    find: Callable[[Evidence], Iterable[Finding]]
    overruled_by: tuple[Code, ...] = ()
    """Findings that explain the same tasks better. Their rules must come earlier in RULES."""
    whole_manager: bool = False
    """Its finding explains every task of the manager, whichever categories it names."""
    weighs_grace: bool = False
    """It says `stuck` only past the grace, so the verdict need not hold it back."""
    shows_in_summary: bool = False
    """It needs no list, so one that a first list brings has only just begun."""
    ends_run: bool = False
    """Its finding means that the manager has ended. It comes first; the rules that it leaves judge the whole run."""
