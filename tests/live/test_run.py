"""`wqtop --run` before real applications, whose Python has no wqtop."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.live.lab import DEBIAN, LAB, PREFIXES, WQTOP, eventually, running

NEWEST = next(iter(PREFIXES), None)
RUN = f"{WQTOP} --run"


def wrong(lab):
    outcome = lab.run(f"{LAB / 'check.py'} {WQTOP}")
    return [outcome.out + outcome.err] if outcome.status else []


def test_what_only_the_application_knows_gets_its_cause_and_the_feature_command_cures():
    with running(NEWEST, "hidden.py", settle=5, through=RUN) as lab:
        assert eventually(lambda: wrong(lab), 150) == []
        ports = [truth["port"] for truth in lab.truths if truth["stage"] == "two-features"]
        seen = lab.report()
        for port in ports:
            lab.paste(seen[port]["findings"][0]["command"])

        def uncured():
            seen = lab.report()
            return [port for port in ports if seen[port]["tasks"]["running"] <= 2]

        assert eventually(uncured, 90) == []


def test_causes_that_7_10_can_stage():
    prefix = next((prefix for prefix in PREFIXES if "7.10" in prefix), None)
    with running(prefix, "hidden.py", "missing-feature,producer-failed,unknown-library", through=RUN) as lab:
        assert eventually(lambda: wrong(lab), 90) == []


@pytest.fixture(scope="module")
def lab(prefix):
    with running(prefix, "stages.py", "no-workers", settle=0) as lab:
        yield lab


def finish(lab, folder, command):
    """Its exit status, its output without Work Queue's greeting, and its last line of errors."""
    folder.mkdir()
    outcome = lab.run(f"cd {folder} && {command}")
    return outcome.status, re.sub("warning: .*\n", "", outcome.out), outcome.err.splitlines()[-1]


def quoted_afterwards(lab, folder):
    (manager,) = json.loads(lab.wqtop(f"{folder} --json"))["managers"]
    return {quote["text"] for finding in manager["findings"] for quote in finding["quotes"]}


def test_script_ends_as_without_it_and_its_words_are_there_afterwards(lab, tmp_path):
    for engine in ["wq"] if lab.prefix == DEBIAN else ["wq", "vine"]:
        ended = finish(lab, tmp_path / engine, f"{RUN} python3 {LAB / 'finite.py'} script {engine}")
        assert ended == (1, "42\nno sample 7\nFalse\n", "LookupError: no year 2024")
        assert quoted_afterwards(lab, tmp_path / engine) >= {"no sample 7", "LookupError: no year 2024"}


@pytest.fixture(scope="module")
def newest_lab():
    with running(NEWEST, "stages.py", "no-workers", settle=0) as lab:
        yield lab


@pytest.mark.parametrize("engine", ["wq", "vine"])
def test_parsl_gives_the_same_results_and_status_with_and_without_it(newest_lab, engine, tmp_path):
    lab, command = newest_lab, f"python3 {LAB / 'finite.py'} parsl {engine}"
    assert lab.run("python3 -c 'import wqtop'").status == 1
    alone = finish(lab, tmp_path / "alone", command)
    assert alone == (1, "0.25 ZeroDivisionError('division by zero')\n", "LookupError: no year 2024")
    assert finish(lab, tmp_path / "through", f"{RUN} {command}") == alone
    assert "LookupError: no year 2024" in quoted_afterwards(lab, tmp_path / "through")


@pytest.mark.parametrize("kind", ["futures", "dask"])
def test_exception_of_a_task_is_there_afterwards(newest_lab, kind, tmp_path):
    _, out, _ = finish(newest_lab, tmp_path / kind, f"{RUN} python3 {LAB / 'finite.py'} {kind} vine")
    assert out.startswith("0.25\n")
    assert "ZeroDivisionError: division by zero" in quoted_afterwards(newest_lab, tmp_path / kind)


def test_advice_is_the_users_own_command_and_pasting_it_turns_the_logs_on(newest_lab, tmp_path):
    lab, home = newest_lab, tmp_path / "my runs"
    (home / "results").mkdir(parents=True)
    code = "applications.script('wq', sys.argv[1])"
    (home / "fit.py").write_text(
        f"import os, sys\nsys.path.append('{LAB}')\nimport applications\nos.chdir('results')\n{code}"
    )
    lab.paste(f"cd '{home}' && TOKEN=hunter2 python3 fit.py 'exit 3'")
    advice = f"cd '{home}' && wqtop --run python3 fit.py 'exit 3'"

    def limits():
        managers = json.loads(lab.wqtop("--json --mine"))["managers"]
        return sorted(" ".join(one["limits"]) for one in managers if one["project"] is None)

    assert not eventually(lambda: [] if any(advice in text for text in limits()) else limits() or ["none"])
    assert "hunter2" not in lab.wqtop("--json")
    lab.paste(f"PATH=$PATH:{Path(sys.executable).parent}; {advice}")
    assert not eventually(lambda: [] if (found := limits())[:1] == [""] and len(found) == 2 else found)


def test_value_that_a_task_prints_from_its_environment_is_not_noted(lab, tmp_path):
    for engine in ["wq"] if lab.prefix == DEBIAN else ["wq", "vine"]:
        (tmp_path / "app.py").write_text(
            f"import sys\nsys.path.append('{LAB}')\nfrom finite import bindings, create, worker\n"
            f"manager, task = create('{engine}'), bindings('{engine}').Task('seq 9999; echo refused $SITE; exit 1')\n"
            f"task.{'set_env_var' if engine == 'vine' else 'specify_environment_variable'}('SITE', 'hunter2')\n"
            f"with worker('{engine}', manager.port):\n"
            "    manager.submit(task)\n"
            "    while not manager.wait(5): pass\n"
            "sys.exit('done')\n"
        )
        assert finish(lab, tmp_path / engine, f"{RUN} python3 ../app.py") == (1, "", "done")
        notes = next((tmp_path / engine).rglob("*.wqtop-notes")).read_text()
        assert ("9999\\nrefused [masked]" in notes, "hunter2" in notes) == (True, False)


def test_work_queue_script_outlives_a_disk_that_is_full_or_read_only(newest_lab, tmp_path):
    for options in ("size=4k", "ro"):
        mounted = f"mount -t tmpfs -o {options} none wqtop-run-info && {RUN} python3 {LAB / 'finite.py'} script wq"
        ended = finish(newest_lab, tmp_path / options, f'mkdir wqtop-run-info && unshare -m sh -c "{mounted}"')
        assert ended == (1, "42\nno sample 7\nFalse\n", "LookupError: no year 2024")


@pytest.mark.parametrize("engine", ["wq", "vine"])
def test_all_space_is_given_back_once_the_disk_runs_short(newest_lab, engine, tmp_path):
    (tmp_path / "app.py").write_text(
        f"import glob, os, sys, time\nsys.path.append('{LAB}')\nfrom applications import bindings, create\n"
        f"manager, Task = create('{engine}'), bindings('{engine}').Task\n"
        "def ours(): return len(glob.glob('**/*.wqtop-notes', recursive=True) + glob.glob('wqtop-run-info'))\n"
        "for _ in range(200): manager.submit(Task('true'))\n"
        "print(ours() > 0)\n"
        "open('first', 'wb').write(bytes(30 * 2**20)), time.sleep(0.1)\n"
        "manager.submit(Task('true'))\n"
        "used = lambda: os.statvfs('.').f_blocks - os.statvfs('.').f_bfree\n"
        "before = used()\n"
        f"for _ in range(200 * {engine == 'wq'}): manager.submit(Task('true'))\n"
        "print(ours(), used() - before)\n"
    )
    (tmp_path / "disk").mkdir()
    mounted = f"mount -t tmpfs -o size=1044m none disk && cd disk && {RUN} python3 ../app.py"
    outcome = newest_lab.run(f'cd {tmp_path} && unshare -m sh -c "{mounted}"')
    assert (outcome.status, outcome.out.splitlines()[-2:]) == (0, ["True", "0 0"])


def test_wqtop_says_so_if_there_can_be_no_notes(newest_lab):
    newest_lab.paste(f"touch wqtop-run-info && {RUN} python3 {LAB / 'applications.py'} script wq")
    assert not eventually(lambda: "--run has left no notes" not in newest_lab.wqtop("--json"))
