"""The manual lists all that is public."""

import ast
import json
import re
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from msgspec import structs

from tests.batch.scene import ClusterWatch, factory, job
from tests.diagnosis.scene import queue, waiting, worker
from tests.logs.written import long_run
from tests.promises.keys import typed_keys
from wqtop.cli import main
from wqtop.ledger.snapshot import EventKind
from wqtop.model.causes import Cause
from wqtop.model.finding import Code
from wqtop.model.log import Departure, Standstill
from wqtop.report import document
from wqtop.run.run import Ending
from wqtop.settings.options import Preferences
from wqtop.ui.screens.manual import PAGES

DOCS = Path(__file__).parents[2] / "wqtop" / "docs"


def undocumented(keys):
    quoted = re.findall(r"`([\w.-]+)`", (DOCS / "json.md").read_text())
    return set(keys) - {word for text in quoted for word in text.split(".")}


def keys_of(report):
    return {typed.partition(":")[0].split(".")[-1].removesuffix("[]") for typed in typed_keys(report)}


def test_every_key_of_a_run_is_listed(tmp_path, capfd):
    (tmp_path / "log").write_text("".join(long_run("vine", tasks=100, workers=5)))
    main([str(tmp_path), "--json"])
    keys = keys_of(json.loads(capfd.readouterr().out))
    assert "p95" in keys
    assert undocumented([*keys, *Departure, *Standstill]) == set()


def test_every_key_of_a_manager_on_a_cluster_is_listed():
    watch = ClusterWatch()
    watch.jobs(job(), factories=[factory()])
    watch.ask(queue([waiting(20, cores=1, memory=64_000)], [worker()]))
    keys = keys_of(json.loads(json.dumps(document.report(watch.snapshot))))
    assert {"seeks", "nearest_miss"} <= keys
    assert undocumented(keys) == set()


@pytest.mark.parametrize("setting", [field.encode_name for field in structs.fields(Preferences)])
def test_every_setting_is_listed(setting):
    assert f"    {setting} = " in (DOCS / "command-line.md").read_text()


def test_every_finding_cause_and_event_is_listed():
    verdicts = (DOCS / "verdicts.md").read_text()
    assert [word for word in (*Code, *Cause, *get_args(EventKind)) if f"`{word}`" not in verdicts] == []


def causes_of_rules():
    """They are plain strings: given as `cause=`, or returned by a function whose docstring begins "The cause"."""
    for path in (DOCS.parent / "diagnosis").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.keyword) and node.arg == "cause":
                yield from strings_in(node.value)
            elif isinstance(node, ast.FunctionDef) and (ast.get_docstring(node) or "").startswith("The cause "):
                yield from (text for one in ast.walk(node) if isinstance(one, ast.Return) for text in strings_in(one))


def strings_in(node):
    return [one.value for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str)]


def test_every_cause_that_only_a_rule_gives_is_listed():
    of_an_end, _ = get_args(get_type_hints(Ending)["cause"])
    causes = {*causes_of_rules(), *get_args(of_an_end)}
    assert {"cache-full", "time-left", "died"} <= causes
    verdicts = (DOCS / "verdicts.md").read_text()
    assert [cause for cause in causes if f"`{cause}`" not in verdicts] == []


def test_readme_lists_the_pages_as_the_screen_does_and_then_all_others():
    readme = (DOCS.parents[1] / "README.md").read_text()
    listed = re.findall(r"^\| \[(\w+)\]\(wqtop/docs/(.+?)\)", readme, re.MULTILINE)
    assert listed[: len(PAGES)] == list(PAGES.items())
    assert sorted(page for _, page in listed) == sorted(page.name for page in DOCS.iterdir())


@pytest.mark.parametrize("page", sorted(DOCS.iterdir()), ids=lambda page: page.name)
def test_links_lead_to_pages(page):
    text = page.read_text()
    assert [name for name in re.findall(r"[(`]([\w-]+\.md)", text) if not (DOCS / name).is_file()] == []
    for name, anchor in re.findall(r"\]\(([\w-]+\.md)#([\w-]+)", text):
        assert f"# {anchor.replace('-', ' ')}\n" in (DOCS / name).read_text().lower()


@pytest.mark.parametrize("page", PAGES.values())
def test_links_on_the_screen_lead_to_pages_that_it_shows(page):
    assert set(re.findall(r"\]\(([\w-]+\.md)", (DOCS / page).read_text())) <= set(PAGES.values())
