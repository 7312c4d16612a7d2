"""The shape of the source, beyond the layers that import-linter holds."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "wqtop"
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in SOURCE.rglob("*.py")
}


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for name in node.names:
                yield f"{node.module}.{name.name}" if f"{node.module}.{name.name}" in MODULES else node.module


def test_no_module_is_in_a_circle_of_imports():
    order = TopologicalSorter({name: set(imports_of(tree)) for name, tree in MODULES.items()}).static_order()
    assert set(order) >= set(MODULES)


def test_no_class_has_over_50_methods():
    classes = [node for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    assert [one.name for one in classes if sum(isinstance(node, functions) for node in one.body) > 50] == []
