"""The one means that picks, groups and counts lines. `printed/` has what real programs printed as they failed."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqtop.sources.quotes.picking import Collector, Piece, last_traceback

PRINTED = Path(__file__).with_name("printed")
CAUSES = {
    "c-assert": "Assertion `n > 5' failed",
    "c-segfault": "Segmentation fault",
    "cpp-throw": "mesh has negative volume",
    "java-cause": 'For input string: "1e3"',
    "java-heap": "Too small maximum heap",
    "make": "'x' undeclared",
    "mpi-abort": "grid of 7 cells is odd",
    "mpi-slots": "not enough slots",
    "perl-module": "Can't locate Bio/Seq.pm",
    "r-file": "'samples.csv': No such file",
    "r-package": "no package called",
    "r-stop": "design matrix is singular",
    "shell-unbound": "SAMPLE: unbound variable",
}
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    raise OSError("cannot")\n'


def of_failures(*texts):
    collector = Collector()
    for task, text in enumerate(texts):
        collector.add_failure(Piece(text, "out", task=task))
    return collector.quotes()


def of_output(text):
    collector = Collector()
    collector.add_output(Piece(text, "out"))
    return [quote.text for quote in collector.quotes()]


@pytest.mark.parametrize("name", CAUSES)
def test_cause_is_among_at_most_two_lines(name):
    quotes = of_failures((PRINTED / f"{name}.txt").read_text())
    assert len(quotes) <= 2
    assert any(CAUSES[name] in quote.text for quote in quotes)


def test_traceback_gives_its_last_line_whatever_its_source_lines_say():
    (quote,) = of_failures(f"{TRACEBACK}astro.Blended: two stars\n")
    assert (quote.text, len(quote.lines)) == ("astro.Blended: two stars", 4)


def test_traceback_that_was_wrapped_gives_its_last_line():
    assert of_output('Traceback (most recent call last):\n  File \n"/a/b\nc.py", line 1\nKeyError: 1') == [
        "KeyError: 1"
    ]


def test_lines_that_differ_in_numbers_paths_and_ids_are_one():
    alike = [f"cannot open /data/{name}/x.root for file-rnd-{name} at 0x{n}f" for n, name in enumerate(("ab", "cd"))]
    quotes = of_failures("cannot open the door", *alike)
    assert [(quote.text, quote.count, quote.tasks) for quote in quotes] == [
        ("cannot open /data/{cd,ab}/x.root for file-rnd-{cd,ab} at {0x1f,0x0f}", 2, (1, 2)),
        ("cannot open the door", 1, (0,)),
    ]


@pytest.mark.parametrize(
    "form", ["HTTP Error {}", "curl: (22) The requested URL returned error: {}", "[Errno {}] failed"]
)
def test_lines_that_differ_in_a_code_are_different_faults(form):
    quotes = of_failures(*[form.format(404)] * 19, form.format(503))
    assert [(quote.count, quote.text) for quote in quotes] == [(19, form.format(404)), (1, form.format(503))]


def test_each_task_keeps_its_own_line_and_what_differs_is_marked():
    lines = [f"cannot open {path}" for path in ("/in/a.fa", "/in/b.fa", "/in/deeper/c.fa")]
    (quote,) = of_failures(*lines)
    assert quote.text == "cannot open {/in/deeper/c.fa,...}"
    assert [(own.task, own.text) for own in quote.of_each] == list(enumerate(lines))


def test_secrets_that_differ_are_not_shown_as_differences():
    (quote,) = of_failures("cannot run fit --api-key hunter21", "cannot run fit --api-key hunter22")
    assert quote.text == "cannot run fit --api-key [masked]"


def test_line_with_an_exit_code_counts_only_if_it_says_why():
    said = "task 2 failed with exit code 1: license server is down"
    assert of_output(f"task 1 failed with exit code 1\n{said}") == [said]


@pytest.mark.parametrize(
    "line",
    [
        "epoch 3 error: 0.031",
        "done: 0 errors, 0 failed",
        "wrote results/error.log with --on-error=skip",
        "UserWarning: could not find a GPU",
        "2026-01-01 10:00:00,123 INFO cache lookup failed",
    ],
)
def test_chatter_is_no_complaint(line):
    assert of_output(line) == []


@pytest.mark.parametrize(
    "text",
    [
        "cannot get https://me:hunter2@host/a",
        "cannot get https://me:hunter2@x@host/a",
        "cannot get https://host/a?sig=hunter2",
        "MY_VALUE=hunter2 ./fit",
        "export key='a hunter2'; fit",
        "fit --api-key hunter2",
        "fit --password=hunter2",
        "curl -u me:hunter2 host",
        "curl -H 'Authorization: Bearer hunter2'",
        "KeyError: {'token': 'hunter2'}",
        "login failed for hunter2-of-ours",
    ],
)
def test_secret_is_left_out(text, monkeypatch):
    monkeypatch.setenv("SITE_TOKEN", "hunter2-of-ours")
    (quote,) = of_failures(text)
    assert "hunter2" not in repr(quote)
    assert quote.text[:3] == text[:3]


@given(st.text(), st.integers(1, 300))
def test_any_text_gives_short_printable_quotes(text, times):
    for quote in of_failures(f"error: {text * times}"):
        assert all(line.isprintable() and len(line) <= 240 for line in (quote.text, *quote.lines))


def test_endless_variety_is_bounded_and_keeps_the_frequent():
    different = (f"bad {''.join(chr(97 + int(digit)) for digit in str(n))}" for n in range(1000))
    quotes = of_failures("bad luck", "bad luck", *different)
    assert (len(quotes), quotes[0].text) == (100, "bad luck")


@pytest.mark.parametrize(
    ("text", "ends_in_it"),
    [
        (f"start\n{TRACEBACK}OSError: cannot\n", True),
        (f"{TRACEBACK}OSError: cannot\nException ignored in: <x>\n{TRACEBACK}TypeError: y\n", True),
        (f"{TRACEBACK}OSError: cannot\nall done\n", False),
        (f"{TRACEBACK}ValueError: bad shapes\n  left is 3 by 4\n", True),
        (f"all done\nException ignored in: <function __del__>\n{TRACEBACK}TypeError: y\n", False),
        (f"Exception in thread Thread-1:\n{TRACEBACK}TypeError: y\n", False),
    ],
)
def test_only_a_traceback_that_ended_the_program_is_its_last(text, ends_in_it):
    assert (last_traceback(text) is not None) == ends_in_it


@pytest.mark.parametrize(
    "line", ["make: *** No rule to make target 'in.o'.  Stop.", "No matching distribution found for uproot"]
)
def test_line_that_says_what_is_lacking_complains(line):
    assert of_output(f"no errors found\n{line}\ndone") == [line]


@pytest.mark.parametrize(
    "text",
    [
        f"error: {'x' * 1970} https://me:hunter2hunter2hunter2@host",
        "bad key:\n-----BEGIN {0}-----\n{1}\n{1}\n-----END {0}-----\nerror".format("PRIVATE KEY", "hunter2" * 9),
    ],
)
def test_secret_is_masked_before_its_text_is_cut_or_split(text):
    quotes = repr(of_failures(text))
    assert ("hunter2" in quotes, "[masked]" in quotes) == (False, True)


def test_indented_line_is_not_quoted_as_the_reason_for_a_complaint():
    assert [quote.text for quote in of_failures("cannot align\nindex is stale\n    at step 3\n")] == [
        "cannot align",
        "index is stale",
    ]


def test_source_line_of_a_frame_is_not_taken_for_the_exception():
    frame = '  File "a.py", line 9, in g\n    fail("missing input")\n'
    assert of_output(f"{TRACEBACK}{frame}KeyError: 7\n") == ["KeyError: 7"]
