"""What is noted inside an application, what wqtop reads of it, and that the application comes to no harm."""

import itertools
import json
import os
import pickle
import stat

import pytest

from tests.inside.running import log_in, notes_in, script
from wqtop.inside.wqtop_notes import disk, texts
from wqtop.model.inside import Need
from wqtop.model.quotes import Speaker
from wqtop.sources.quotes.exceptions import Raised
from wqtop.sources.quotes.inside import InsideNotes
from wqtop.sources.quotes.picking import Collector

FAIL = 'finish("blastp q.fa", exit_code=127, stdout="reading q.fa\\nsh: blastp: not found\\n")\n'


def counted(log):
    return [(quote.text, quote.count) for quote in log.quotes]


def test_failure_is_quoted_from_a_private_file_that_survives_a_kill(tmp_path):
    assert script(FAIL * 3 + "os.kill(os.getpid(), 9)", tmp_path)[0] == -9
    log = log_in(tmp_path)
    assert counted(log) == [("sh: blastp: not found", 3)]
    assert stat.S_IMODE(notes_in(tmp_path).stat().st_mode) == 0o600


def test_no_environment_value_is_noted_though_it_is_printed(tmp_path):
    code = """
        token, key = os.environ["TOKEN"], "first-of-key\\nsecond-of-key"
        for filler in ["", *("." * count for count in range(1965, 2000))]:
            task = c.vine_task_create("." * 490 + token, exit_code=1, stdout=f"{token}{filler} {key!r} 1 no luck")
            for value in (token, key, "1", None):
                c.vine_task_set_env_var(task, "NAME", value)
            c.vine_submit(m, task)
            c.vine_wait(m, 1)
        raise RuntimeError(task.stdout)
    """
    script(code, tmp_path, {"TOKEN": "QQhunter2hunter2ZZ"})
    text = notes_in(tmp_path).read_text()
    assert ("[masked]' 1 no luck" in text, '"uncaught"' in text) == (True, True)
    assert [part for part in ("QQ", "ZZ", "hunter", "of-key") if part in text] == []


@pytest.mark.parametrize("count", range(1985, 2002))
def test_no_cut_leaves_a_part_of_a_value_or_a_password_without_its_name(count):
    assert "Z" not in texts.end("QQQQZZZZZZZZ" + "\0" * count, {"QQQQZZZZZZZZ"})
    assert "Z" not in texts.end("a b password=ZZZZZZ" + " ." * (count // 2), set())


def test_long_chain_of_temporary_files_takes_little_memory_and_wqtop_says_what_is_missing(tmp_path):
    code = """
        files = [c.vine_declare_temp(m)]
        for _ in range(60000):
            task = c.vine_task_create("step")
            c.vine_task_add_input(task, files[-1], "in", 0)
            files.append(c.vine_declare_temp(m))
            c.vine_task_add_output(task, files[-1], "out", 0)
            c.vine_submit(m, task)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    alone, through = int(script(code, tmp_path, through=[])[1]), int(script(code, tmp_path)[1])
    assert through - alone < 12_000
    assert ["too many temporary files" in fault for fault in log_in(tmp_path).faults] == [True]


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


STEPS = ("gets_output", "submits_producer", "gets_input", "submits_consumer")
ORDERS = [
    order
    for order in itertools.permutations(STEPS)
    if order.index(STEPS[0]) < order.index(STEPS[1]) and order.index(STEPS[2]) < order.index(STEPS[3])
]
TWO_TASKS = """
        file = c.Pointer()
        producer, consumer = c.vine_task_create("x", "make"), c.vine_task_create("x", "use")
        def gets_output(): c.vine_task_add_output(producer, file, "out", 0)
        def gets_input(): c.vine_task_add_input(consumer, file, "in", 0)
        def submits_producer(): c.vine_submit(m, producer)
        def submits_consumer(): c.vine_submit(m, consumer)
"""


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_task_awaits_its_producer_in_any_order_of_building_and_submitting(tmp_path, order):
    assert script(f"{TWO_TASKS}        {'(); '.join(order)}()", tmp_path) == (0, "", "")
    assert log_in(tmp_path).inside.needs == (Need("use", 1, awaits="unfinished"),)


def test_tasks_that_have_returned_await_nothing_and_leave_room_to_follow_others(tmp_path):
    code = f"""{TWO_TASKS}
        kept = [c.vine_task_create("x", "old") for _ in range(21000)]
        for task in kept:
            c.vine_task_add_input(task, file, "in", 0), c.vine_submit(m, task), c.vine_wait(m, 1)
        gets_input(), submits_consumer(), gets_output(), submits_producer()
    """
    assert script(code, tmp_path) == (0, "", "")
    assert log_in(tmp_path).inside.needs == (Need("use", 1, awaits="unfinished"),)


def test_file_is_bounded_and_counts_stay_whole_when_every_failure_differs(tmp_path):
    code = """
        for number in range(50000):
            word = "".join("ghijklmnop"[int(digit)] for digit in str(number))
            finish("fit " + word, exit_code=1, stdout="." * 300 + "\\nno sample " + word)
    """
    assert script(code, tmp_path) == (0, "", "")
    lines = [json.loads(line) for line in notes_in(tmp_path).read_text().split("\n") if line]
    assert sum({line[0]: line[1] for line in lines if isinstance(line, list)}.values()) == 50_000
    assert notes_in(tmp_path).stat().st_size < 5_000_000


def test_file_size_limit_is_never_met_and_earlier_notes_stay(tmp_path):
    script(FAIL, tmp_path)
    earlier = notes_in(tmp_path).read_bytes()
    code = f"""
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        {FAIL.strip()}
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
        for _ in range(50): {FAIL.strip()}
    """
    assert script(code, tmp_path) == (0, "", "")
    assert notes_in(tmp_path).read_bytes() == earlier


def test_notes_that_were_removed_are_no_longer_believed(tmp_path):
    script(FAIL, tmp_path)
    log = log_in(tmp_path)
    notes = InsideNotes(tmp_path / "vine-logs" / "transactions", Collector(), Raised())
    notes.read(log.pid, log.started)
    assert notes.inside is not None
    notes_in(tmp_path).unlink()
    notes.read(log.pid, log.started)
    assert (notes.inside, "were removed" in notes.faults()[0]) == (None, True)


@pytest.mark.parametrize(("soft_kb", "has_room"), [(0, True), (2**20, False)])
def test_quota_counts_as_the_disk_does(soft_kb, has_room, tmp_path, monkeypatch):
    def answer(_call, _file, _command, _whose, quota):
        quota[:3] = 2**30, soft_kb, 4096

    monkeypatch.setattr(disk.LIBC, "syscall", answer)
    assert disk.has_room_in(str(tmp_path)) is has_room


def test_file_that_takes_the_number_of_the_notes_is_left_alone(tmp_path):
    code = f"""
        os.closerange(3, 100)
        with open("results", "w", buffering=1) as results:
            print("mine", file=results)
            {FAIL.strip()}
            print("still", file=results)
    """
    assert script(code, tmp_path) == (0, "", "")
    assert (tmp_path / "results").read_text() == "mine\nstill\n"


def test_fifo_in_place_of_the_notes_gets_nothing_and_blocks_nothing(tmp_path):
    notes_in(tmp_path).parent.mkdir()
    os.mkfifo(notes_in(tmp_path))
    assert script(f"for _ in range(2000): {FAIL}print('done')", tmp_path) == (0, "done\n", "")


def test_modules_of_the_application_are_neither_run_nor_hidden(tmp_path):
    for name in ("resource", "pickletools", "glob"):
        (tmp_path / f"{name}.py").write_text("print('own', __name__)")
    assert script(FAIL + "print('first')\nimport resource", tmp_path) == (0, "first\nown resource\n", "")
    assert counted(log_in(tmp_path)) == [("sh: blastp: not found", 1)]


def test_state_of_the_process_stays_as_it_is(tmp_path):
    code = f"""
        import gc, random, warnings
        random.seed(1)
        {FAIL.strip()}
        print(random.random(), os.umask(0), os.getcwd(), sys.path, warnings.filters, gc.get_threshold())
        print([signal.getsignal(number) for number in range(1, 32)], signal.pthread_sigmask(0, []), flush=True)
        os.system("ls /proc/self/fd")
    """
    assert script(code, tmp_path) == script(code, tmp_path, through=[])


def test_notes_that_cannot_be_opened_harm_nothing_and_follow_no_link(tmp_path):
    notes_in(tmp_path).parent.mkdir()
    notes_in(tmp_path).symlink_to(tmp_path / "results")
    assert script(FAIL + "print('done')", tmp_path) == (0, "done\n", "")
    assert not (tmp_path / "results").exists()


def test_cctools_that_lacks_a_method_harms_nothing_and_wqtop_says_what_is_missing(tmp_path):
    assert script("del c.vine_task_get_hostname\n" + FAIL + "print('done')", tmp_path) == (0, "done\n", "")
    (fault,) = log_in(tmp_path).faults
    assert "vine_task_get_hostname" in fault


@pytest.mark.parametrize(
    ("handler", "raised"),
    [
        ("give_up", "KeyError"),
        ("functools.partial(give_up, 1)", "KeyError"),
        ("lambda *_: (signal.signal(signal.SIGALRM, signal.SIG_IGN), give_up())", "KeyError"),
        ("type('Handler', (), {'__call__': give_up})()", "KeyError"),
        ("lambda *_: os.stat('missing')", "FileNotFoundError"),
        ("sys.exit", "TypeError"),
        ("functools.partial(os.kill, 0, 0)", "TypeError"),
        ("signal.default_int_handler", "KeyboardInterrupt"),
    ],
)
def test_what_any_signal_handler_raises_at_any_moment_reaches_the_application(handler, raised, tmp_path):
    code = f"""
        import functools
        def give_up(*_): raise KeyError
        lost = 0
        for number in range(200):
            signal.signal(signal.SIGALRM, {handler})
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0002 + number * 1e-6)
                while signal.getitimer(signal.ITIMER_REAL)[0]: {FAIL.strip()}
                __import__("time").sleep(0.1)
                lost += 1
            except {raised}: pass
        print(lost)
    """
    assert script(code, tmp_path) == (0, "0\n", "")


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
    assert texts.exception_class(pickle.dumps(result)[:400]) == name
