"""A week's work with each kind of application: wait for a run, list what failed, and run that again."""

import json
import re
from pathlib import Path

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, WQTOP, eventually, running

KINDS = [f"{kind} {engine}" for kind in ("script", "parsl", "makeflow") for engine in ("wq", "vine")]
MANUAL = (Path(__file__).parents[2] / "wqtop" / "docs" / "logs.md").read_text()
FILES = {"a.txt": "good a", "b 1.txt": "bad b", "c.txt": "bad c", "d.txt": "flaky d"}
STORY = """
cd {folder}; export PORT={port}
wqtop() {{ {wqtop} "$@"; }}
wqtop --run python3 {app} data/*.txt >first.out 2>&1 &
wqtop --wait $PORT >said; echo $? >>statuses; wait
wqtop --failed . --json >failed.json; wqtop -T . --json >first.json
sed -i s/bad/good/ data/[bc]*.txt
{listing}
{rerun} >second.out 2>&1 &
wqtop --wait . >>said; echo $? >>statuses; wait
wqtop --check . >>said; echo $? >>statuses
wqtop -T . --json >second.json; touch done
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """All kinds run at once, since they mostly wait."""
    listing, rerun = re.search(r"^    (wqtop --failed \. --json .*)\n    (xargs .*)", MANUAL, re.MULTILINE).groups()
    made = {kind: tmp_path_factory.mktemp("after") for kind in KINDS}
    with running(next((one for one in PREFIXES if one != DEBIAN), None), "stages.py", "no-workers", settle=0) as lab:
        for port, (kind, folder) in enumerate(made.items(), 9200):
            (folder / "data").mkdir()
            for name, text in FILES.items():
                (folder / "data" / name.replace(" ", "" if "makeflow" in kind else " ")).write_text(f"{text}\n")
            app = f"{LAB / 'rerun.py'} {kind}"
            again = rerun.replace("python fit.py", f"{WQTOP} --run python3 {app}")
            if "makeflow" in kind:  # it finds by itself what is left to do
                again = f"python3 {app} data/*.txt"
            story = STORY.format(folder=folder, port=port, wqtop=WQTOP, app=app, listing=listing, rerun=again)
            lab.paste(f"PATH={lab.prefix}/bin:$PATH\n{story}")
        assert eventually(lambda: [kind for kind, one in made.items() if not (one / "done").exists()], 600) == []
    return made


@pytest.mark.parametrize("kind", KINDS)
def test_wait_gives_the_outcome_of_each_run_and_check_that_of_the_newest(folders, kind):
    assert (folders[kind] / "statuses").read_text().split() == ["1", "0", "0"], (folders[kind] / "said").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_failed_lists_each_with_its_own_words_and_inputs(folders, kind):
    rows = json.loads((folders[kind] / "failed.json").read_text())
    found = {(row["name"], row["error"], row["attempts"], *sorted(row["inputs"])) for row in rows}
    expected = {
        "script": {
            ("default", "fit: cannot parse b", 1, "data/b 1.txt", "fit.sh"),
            ("default", "fit: cannot parse c", 1, "data/c.txt", "fit.sh"),
            ("default", "fit: connection refused", 1, "data/d.txt", "fit.sh"),
        },
        "parsl": {
            ("fit", "fit: cannot parse b", 2, "data/b 1.txt", "fit.sh"),
            ("parse", "KeyError: 'c'", 2, "data/c.txt", "fit.sh"),
        },
        "makeflow": {
            ("data/b1.txt.out", "fit: cannot parse b", 2, "data/b1.txt", "fit.sh"),
            ("data/c.txt.out", "fit: cannot parse c", 2, "data/c.txt", "fit.sh"),
        },
    }[kind.split()[0]]
    assert (found, len(rows)) == (expected, len(expected))
    assert all(row["command"].startswith("./fit.sh ") for row in rows if row["name"] != "parse")
    assert "hunter2" not in json.dumps(rows)


@pytest.mark.parametrize("kind", KINDS)
def test_the_manuals_lines_run_just_the_failed_again(folders, kind):
    first, second = (
        sorted(row["outcome"] for row in json.loads((folders[kind] / name).read_text()))
        for name in ("first.json", "second.json")
    )
    failed, succeeded, retried = (3, 1, 0) if "script" in kind else (2, 2, 3)
    assert first == ["failed"] * failed + ["retried"] * retried + ["succeeded"] * succeeded
    assert second == ["succeeded"] * failed
