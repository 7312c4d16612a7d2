"""The source stays easy to read. radon, unlike ruff, counts each condition."""

from pathlib import Path

from radon.complexity import cc_visit
from radon.visitors import Function

SOURCE = Path(__file__).parents[1] / "wqtop"


def test_no_function_is_over_15_and_at_most_one_in_25_over_10():
    scores = [
        (block.complexity, f"{path.relative_to(SOURCE)}: {block.fullname}")
        for path in SOURCE.rglob("*.py")
        for block in cc_visit(path.read_text())
        if isinstance(block, Function)
    ]
    assert [name for score, name in scores if score > 15] == []
    dense = [name for score, name in scores if score > 10]
    assert len(dense) <= len(scores) / 25, dense
