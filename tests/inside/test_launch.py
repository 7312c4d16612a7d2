"""`wqtop --run` becomes the command, which cannot tell."""

import subprocess
import sys

import pytest

from tests.inside.running import MOCK, PYTHON, THROUGH, call, notes_in, script


@pytest.mark.parametrize(
    "command",
    [
        ["printf", "[%s]", "--check", "--help", "--version", "--run", "", "a b", "é"],
        ["sh", "-c", "cat; echo trouble >&2; exit 7"],
        ["sh", "-c", "kill -TERM $$"],
        ["grep", "^Sig[IB]", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["sh", "-c", "env | grep -v '^PYTHONPATH=\\|^WQTOP_RUN=' | sort"],
        [PYTHON, "-c", "import sys; print(sys.argv, sys.path, sys.flags); 1 / 0", "--check"],
    ],
)
def test_arguments_streams_signals_environment_and_status_are_as_without_it(command, tmp_path):
    assert call([*THROUGH, *command], tmp_path, input="typed") == call(command, tmp_path, input="typed")
    assert list(tmp_path.iterdir()) == []


def test_command_has_the_process_that_was_started():
    with subprocess.Popen([*THROUGH, "--", "sh", "-c", "echo $$"], stdout=subprocess.PIPE) as process:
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


def test_program_that_never_imports_cctools_loads_nothing_more(tmp_path):
    command = [PYTHON, "-c", "import sys; print(sorted(set(sys.modules) - {'sitecustomize'}))"]
    assert call([*THROUGH, *command], tmp_path) == call(command, tmp_path)


@pytest.mark.parametrize("variable", ["WORKER_TMPDIR", "SLURM_JOB_ID", "_CONDOR_SCRATCH_DIR", "JOB_ID"])
def test_it_is_inert_in_a_worker_or_job_that_inherits_it_but_not_if_typed_there(variable, tmp_path):
    assert script("", tmp_path, through=[*THROUGH, "env", f"{variable}=7"])[0] == 0
    assert not notes_in(tmp_path).exists()
    assert script("", tmp_path, {variable: "7"}, through=[*THROUGH, "sh", "-c", '"$@"; true', "sh"])[0] == 0
    assert notes_in(tmp_path).exists()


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
