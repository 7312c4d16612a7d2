"""`wqtop --run` becomes the command, which cannot tell."""

import shutil
import signal
import subprocess
import sys

import pytest

from tests.inside.running import MOCK, PYTHON, THROUGH, call, install, notes_in, script
from wqtop import VERSION_LINE


@pytest.fixture(scope="module")
def wqtop(tmp_path_factory):
    return install(tmp_path_factory.mktemp("bin"))


@pytest.mark.parametrize(
    "command",
    [
        ["printf", "[%s]", "--check", "--help", "--version", "--run", "", "a b", "é"],
        ["sh", "-c", "cat; echo trouble >&2; exit 7"],
        ["sh", "-c", "kill -TERM $$"],
        ["grep", "^Sig[IB]", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["env"],
        [PYTHON, "-c", "import sys; print(sys.argv, sys.path, sys.flags); 1 / 0", "--check"],
    ],
)
def test_arguments_streams_signals_environment_and_status_are_as_without_it(command, wqtop, tmp_path):
    assert call([wqtop, "--run", *command], tmp_path, input="typed") == call(command, tmp_path, input="typed")
    assert list(tmp_path.iterdir()) == []


def test_command_has_the_process_that_was_started(wqtop):
    with subprocess.Popen([wqtop, "--run", "--", "sh", "-c", "echo $$"], stdout=subprocess.PIPE) as process:
        assert int(process.stdout.read()) == process.pid


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--run"], 2, "--run comes first, and a command after it"),
        (["--run", ""], 2, "--run comes first, and a command after it"),
        (["--once", "--run", "true", "--check"], 2, "--run comes first"),
        (["--run", "pyhton", "--check"], 127, "--run: pyhton: command not found"),
        (["--run", "--help"], 127, "--run: --help: command not found"),
        (["--run", "/etc/passwd"], 126, "--run: /etc/passwd: Permission denied"),
    ],
)
def test_command_that_cannot_be_run_gets_one_clear_line(arguments, status, message, tmp_path):
    found, out, err = call([*THROUGH[:-1], *arguments], tmp_path)
    assert (found, out, err.count("\n")) == (status, "", 1)
    assert err.startswith(f"wqtop: {message}")


@pytest.mark.parametrize("arguments", [["--run", "true"], ["--version"]])
def test_it_starts_without_the_settings(arguments, tmp_path):
    status, _, err = call([sys.executable, "-X", "importtime", "-m", "wqtop", *arguments], tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in err.partition("| site\n")[2].splitlines()}
    assert (status, "wqtop.launch" in imported) == (0, True)
    assert imported & {"argparse", "pathlib", "typing", "wqtop.settings"} == set()


@pytest.mark.parametrize("code", ["print('own')", "import absent", "1 / 0"])
def test_existing_sitecustomize_still_runs(code, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"if b'--run' not in open('/proc/self/cmdline', 'rb').read(): {code}")
    variables = {"PYTHONPATH": f"{MOCK}:{tmp_path}"}
    look = "print(sys.modules.get('sitecustomize'))"
    alone = script(look, tmp_path, variables, through=[])
    assert script(look, tmp_path, variables) == alone
    assert "own" in alone[1] or "Error in sitecustomize" in alone[2]
    assert notes_in(tmp_path).exists()


def test_program_that_never_imports_cctools_loads_next_to_nothing(tmp_path):
    look = "print(sorted(set(sys.modules) - {'_posixsubprocess'}), sorted(sys.path_importer_cache))"
    command = [PYTHON, "-c", f"import sys; {look}"]
    assert call([*THROUGH, *command], tmp_path) == call(command, tmp_path)


@pytest.mark.parametrize("module", ["signal", "re", "os", "encodings", "contextlib", "sitecustomize", "wqtop"])
def test_applications_modules_do_not_reach_wqtop(module, wqtop, tmp_path):
    (tmp_path / f"{module}.py").write_text("print('mine'); raise SystemExit(9)")
    assert call([wqtop, "--run", "echo", "ran"], tmp_path, {"PYTHONPATH": str(tmp_path)}) == (0, "ran\n", "")
    assert call([wqtop, "--version"], tmp_path, {"PYTHONPATH": str(tmp_path)}) == (0, f"{VERSION_LINE}\n", "")


def test_command_gets_the_very_environment_that_was_given(wqtop, tmp_path):
    given = {"PYTHONHOME": "/another", "PYTHONINSPECT": "1", "PWD": "/stale", "IFS": "x", "key": "k", "a.b": "\udcff\n"}
    given |= {"BASH_FUNC_module%%": "() { :\n}", "LONG": "x" * 100_000, "LONGER": "y" * 120_000, "LANG": "C"}
    command = ["sh", "-c", "cksum /proc/self/environ - </proc/$$/environ; true"]
    assert call([wqtop, "--run", *command], tmp_path, given) == call(command, tmp_path, given)
    assert call(["env", "-i", wqtop, "--run", "env"], tmp_path) == (0, "", "")
    last_program = call([wqtop, "--run", "printenv", "_"], tmp_path, {"_": wqtop})[1]
    assert last_program == f"{shutil.which('printenv')}\n"


def test_command_gets_the_signals_that_were_given(wqtop, tmp_path):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        for number in (signal.SIGPIPE, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)

    look = ["grep", "^Sig[IB]", "/proc/self/status"]
    assert call([wqtop, "--run", *look], tmp_path, preexec_fn=prepare) == call(look, tmp_path, preexec_fn=prepare)


@pytest.mark.parametrize("path", [[], ["PYTHONPATH="], ["PYTHONPATH=:a::b"]])
@pytest.mark.parametrize("flags", [[], ["-E"], ["-uS"], ["-W", "ignore", "-I"], ["-Wignore::ImportWarning"]])
def test_python_and_all_that_it_starts_see_no_trace(path, flags, wqtop, tmp_path):
    (tmp_path / "app.py").write_text(
        "import os, subprocess, sys\n"
        "print(os.environ, sys.path, flush=True)\n"
        "os.putenv('SET_BY_C', '1')\n"
        "subprocess.run('env')\n"
        "for options in ({}, {'close_fds': False}, {'env': {'A': '1'}}):\n"
        "    subprocess.run([sys.executable, '-c', 'import os; print(os.environ)'], **options)\n"
    )
    before, command = ["env", "-u", "PYTHONPATH", *path], [PYTHON, *flags, "app.py"]
    assert call([*before, wqtop, "--run", *command], tmp_path) == call([*before, *command], tmp_path)


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run([sys.executable, 'app.py'])",
        "subprocess.run([sys.executable, 'app.py'], close_fds=False, env=dict(os.environ))",
        "multiprocessing.get_context('spawn').Process(target=__import__, args=['app']).start()",
        "multiprocessing.get_context('forkserver').Process(target=__import__, args=['app']).start()",
    ],
)
def test_python_that_the_application_starts_is_noted(start, tmp_path):
    (tmp_path / "app.py").write_text("import _cvine; _cvine.vine_ssl_create()")
    assert call([*THROUGH, PYTHON, "-c", f"import multiprocessing, os, subprocess, sys; {start}"], tmp_path)[0] == 0
    assert notes_in(tmp_path).exists()


@pytest.mark.parametrize(
    ("text", "is_noted"),
    [
        ('#!/bin/sh\nset -eu # it\'s strict\ncd "$(dirname "$0")"\nA=1 exec {python} app.py "$@" 2>&1', True),
        ("#!/usr/bin/env bash\n. ./activate\nfor n in 1 2; do\n  nice -n 5 {python} \\\n app.py | tee log\ndone", True),
        ("echo no first line; {python} app.py", True),
        ("#!{python}\nimport app", True),
        ("#!/bin/sh\n. ./settings\n{python} app.py", False),
        ("#!/bin/sh\necho $#; ./worker\n{python} app.py", False),
        ("#!/bin/sh\nenv\n{python} app.py", False),
    ],
)
def test_script_runs_as_in_a_shell_and_is_noted_if_nothing_in_it_could_tell(text, is_noted, wqtop, tmp_path):
    files = {"go": text.format(python=PYTHON), "app.py": "import _cvine; _cvine.vine_ssl_create()", "activate": ""}
    files |= {"settings": "echo $PYTHONPATH", "worker": "env"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o755)
    alone = call(["env", "./go"], tmp_path)
    assert alone[0] == 0
    assert call([wqtop, "--run", "./go"], tmp_path) == alone
    assert notes_in(tmp_path).exists() == is_noted


def test_wrappers_default_for_pythonpath_holds(wqtop, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "mine.py").write_text("print('found')")
    wrapper = ["sh", "-c", f"export PYTHONPATH=${{PYTHONPATH:-lib}}; {PYTHON} -m mine"]
    assert call([wqtop, "--run", *wrapper], tmp_path, {"PYTHONPATH": ""}) == (0, "found\n", "")


def test_script_in_a_pipe_is_left_for_the_shell_to_read(wqtop, tmp_path):
    assert call([wqtop, "--run", "sh", "/dev/stdin"], tmp_path, input="echo whole") == (0, "whole\n", "")


def test_ctrl_c_within_a_call_shows_the_same_traceback(tmp_path):
    code = """
        class Interrupted:
            def __bool__(self):
                os.kill(os.getpid(), signal.SIGINT)
        m.tasks = Interrupted()
        c.vine_wait(m, 1)
    """
    alone = script(code, tmp_path, through=[], python=sys.executable)
    assert "KeyboardInterrupt" in alone[2]
    assert script(code, tmp_path, python=sys.executable) == alone
