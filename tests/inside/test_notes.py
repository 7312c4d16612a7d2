"""What is noted inside an application, what wqtop reads of it, and that the application comes to no harm."""

import json
import pickle
import stat

import pytest

from tests.inside.running import log_in, notes_in, script
from wqtop.inside import wqtop_notes
from wqtop.model.inside import Need
from wqtop.model.quotes import Speaker

FAIL = 'finish("blastp q.fa", exit_code=127, stdout="reading q.fa\\nsh: blastp: not found\\n")\n'


def counted(log):
    return [(quote.text, quote.count) for quote in log.quotes]


def test_failure_is_quoted_from_a_private_file_that_survives_a_kill(tmp_path):
    assert script(FAIL * 3 + "os.kill(os.getpid(), 9)", tmp_path)[0] == -9
    log = log_in(tmp_path)
    assert counted(log) == [("sh: blastp: not found", 3)]
    assert stat.S_IMODE(notes_in(tmp_path).stat().st_mode) == 0o600


def test_no_environment_value_and_no_argument_is_noted(tmp_path):
    code = """
        task = c.vine_task_create("fit", exit_code=1, stdout="no luck")
        c.vine_task_set_env_var(task, "TOKEN", os.environ["TOKEN"])
        c.vine_submit(m, task)
        c.vine_wait(m, 1)
    """
    script(code, tmp_path, {"TOKEN": "hunter2hunter2"})
    text = notes_in(tmp_path).read_text()
    assert ("no luck" in text, "hunter2" in text, "app.py" in text) == (True, False, False)


def test_no_task_is_kept_alive_and_no_thread_started(tmp_path):
    code = """
        import threading, weakref
        task = c.vine_task_create("fit", exit_code=1)
        c.vine_task_add_feature(task, "matlab")
        c.vine_submit(m, task)
        alive = weakref.ref(c.vine_wait(m, 1))
        del task
        print(alive(), threading.active_count())
    """
    assert script(code, tmp_path) == (0, "None 1\n", "")


def test_needs_follow_their_tasks_and_the_producer_of_their_input(tmp_path):
    code = """
        def submit(category, inputs=(), outputs=(), features=(), **outcome):
            task = c.vine_task_create("x", category, **outcome)
            for file in inputs: c.vine_task_add_input(task, file, "in", 0)
            for file in outputs: c.vine_task_add_output(task, file, "out", 0)
            for name in features: c.vine_task_add_feature(task, name)
            c.vine_submit(m, task)
        good, bad, late = (c.vine_declare_temp(m) for _ in range(3))
        submit("make", outputs=[good], features=["gpu"])
        submit("make", outputs=[bad], exit_code=1)
        submit("make", outputs=[late])
        submit("free", inputs=[good])
        submit("lost", inputs=[good, bad])
        submit("early", inputs=[good, late], features=["b", "a"])
        c.vine_wait(m, 1), c.vine_wait(m, 1)
        submit("lost", inputs=[bad])
    """
    assert script(code, tmp_path) == (0, "", "")
    assert set(log_in(tmp_path).inside.needs) == {
        Need("lost", 2, awaits="failed", producer=2),
        Need("early", 1, ("a", "b"), awaits="unfinished"),
    }


def test_file_is_bounded_and_counts_stay_whole_when_every_failure_differs(tmp_path):
    code = """
        for number in range(50000):
            word = "".join("ghijklmnop"[int(digit)] for digit in str(number))
            finish("fit " + word, exit_code=1, stdout="." * 300 + "\\nno sample " + word)
    """
    assert script(code, tmp_path) == (0, "", "")
    lines = [json.loads(line) for line in notes_in(tmp_path).read_text().split("\n") if line]
    assert sum({line[0]: line[1] for line in lines if isinstance(line, list)}.values()) == 50_000
    assert notes_in(tmp_path).stat().st_size < 2.1 * 2**20


def test_full_disk_harms_nothing_and_the_notes_catch_up(tmp_path):
    code = f"""
        import resource
        room = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, room[1]))
        for _ in range(50): {FAIL.strip()}
        print(os.path.getsize("vine-logs/transactions.wqtop-notes"))
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
    """
    assert script(code, tmp_path) == (0, "200\n", "")
    log = log_in(tmp_path)
    assert (counted(log), log.faults) == ([("sh: blastp: not found", 50)], ())


def test_notes_that_cannot_be_opened_harm_nothing_and_follow_no_link(tmp_path):
    notes_in(tmp_path).parent.mkdir()
    notes_in(tmp_path).symlink_to(tmp_path / "results")
    assert script(FAIL + "print('done')", tmp_path) == (0, "done\n", "")
    assert not (tmp_path / "results").exists()


def test_cctools_that_lacks_a_method_harms_nothing_and_wqtop_says_what_is_missing(tmp_path):
    assert script("del c.vine_task_get_stdout\n" + FAIL + "print('done')", tmp_path) == (0, "done\n", "")
    (fault,) = log_in(tmp_path).faults
    assert "vine_task_get_stdout" in fault


def test_what_a_signal_handler_raises_during_a_note_reaches_the_application(tmp_path):
    code = f"""
        def give_up(*_): raise TimeoutError
        signal.signal(signal.SIGALRM, give_up)
        c.vine_task_get_stdout = lambda task: os.kill(os.getpid(), signal.SIGALRM) or ""
        try: {FAIL.strip()}
        except TimeoutError: print("gave up")
    """
    assert script(code, tmp_path) == (0, "gave up\n", "")


@pytest.mark.parametrize("before", ["", "c.vine_delete(m)", "sys.excepthook = lambda *_: print('own hook')"])
def test_uncaught_exception_is_noted_and_shown_as_without_it(before, tmp_path_factory):
    code, folder = f"{before}\n{{}}['year']", tmp_path_factory.mktemp("app")
    through = script(code, folder)
    log = log_in(folder)
    assert [(quote.text, quote.speaker) for quote in log.quotes] == [("KeyError: 'year'", Speaker.EXIT)]
    assert log.inside.has_raised
    assert through == script(code, folder, through=[])


def test_forked_child_and_plain_exit_note_no_exception(tmp_path):
    assert script("if os.fork() == 0: 1 / 0\nos.wait()\nsys.exit(3)", tmp_path)[0] == 3
    assert not log_in(tmp_path).inside.has_raised


def test_each_run_in_one_log_has_its_own_notes(tmp_path):
    script(FAIL, tmp_path)
    script(FAIL * 2, tmp_path)
    assert counted(log_in(tmp_path)) == [("sh: blastp: not found", 2)]
    script(FAIL, tmp_path, through=[])
    assert (log_in(tmp_path).inside, log_in(tmp_path).quotes) == (None, ())


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), "version 2, which takes a newer wqtop"),
        (lambda text: text + b'\xff[\n[0, "x"]\n[9, 1]\n[0, -5]\n{"index": []}\n' + b"[" * 5000 + b"\n", "no sense"),
    ],
)
def test_notes_that_cannot_be_read_are_named(damage, fault, tmp_path):
    script(FAIL, tmp_path)
    notes_in(tmp_path).write_bytes(damage(notes_in(tmp_path).read_bytes()))
    assert [fault in sentence for sentence in log_in(tmp_path).faults] == [True]


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("it was loaded",)


@pytest.mark.parametrize(
    ("result", "name"),
    [
        (KeyError("x" * 1000), "KeyError"),
        (StopIteration(), "StopIteration"),
        (json.JSONDecodeError("no", "", 0), "JSONDecodeError"),
        ("KeyError", None),
        ([KeyError()], None),
        (KeyError, None),
        (range(3), None),
        (Bomb(), None),
    ],
)
def test_exception_is_told_from_a_result_without_loading_either(result, name):
    assert wqtop_notes._exception_class(pickle.dumps(result)[:400]) == name
