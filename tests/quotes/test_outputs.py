"""What applications print, between the lines of CCTools itself."""

import os
import time

import pytest

from tests.batch.scene import ClusterWatch, factory, job, judged
from tests.diagnosis.scene import KEY, NOW, queue, waiting
from wqtop.feeds.outputs import _read
from wqtop.model.quotes import OutputReading, Quote, Speaker
from wqtop.sources.logs.runs import kind_of
from wqtop.sources.quotes.outputs import read_outputs, speaker_of, written_between
from wqtop.sources.quotes.tracebacks import Tracebacks, size_if_older

MAKEFLOW = """checking files for unexpected changes...  (use --skip-file-check to skip this step)
submitted job 3
warning: using plain-text when communicating with workers.
job 1 completed
exit 1 failed with exit code 1
could not find a cache, so making one
job 2 completed
2026/01/09 06:40:50.99 makeflow[57]notice: Cannot stat file a: No such file or directory
two reads have one name
job 3 completed
./merge failed with exit code 2
rule 0 failed, moving any outputs to makeflow.failed.0
"""
DIED = """Traceback (most recent call last):
  File "a.py", line 1, in <module>
KeyError: 'energy'
Terminating workers...disconnected from manager 127.0.0.1:9123
couldn't connect to 127.0.0.1:9123: Connection refused
"""


def read(text, folder, speaker=Speaker.APPLICATION, *, since=0, is_makeflow=False):
    (folder / "out").write_text(text)
    return read_outputs([(folder / "out", speaker)], since, is_makeflow=is_makeflow)


def test_of_makeflow_only_what_failed_rules_printed_is_quoted(tmp_path):
    quotes = read(MAKEFLOW, tmp_path, is_makeflow=True).quotes
    assert [(quote.text, quote.tasks) for quote in quotes] == [("two reads have one name", (3,))]


def test_workers_that_write_on_do_not_hide_the_last_traceback(tmp_path):
    reading = read(DIED, tmp_path)
    assert reading.ends_in_traceback
    assert {quote.text for quote in reading.quotes} == {"KeyError: 'energy'"}


def test_traceback_of_a_workers_job_or_of_an_earlier_run_ends_no_application(tmp_path):
    assert not read(DIED, tmp_path, Speaker.WORKER).ends_in_traceback
    assert not read(DIED, tmp_path, since=2**34).ends_in_traceback


def test_only_files_named_like_output_are_taken_for_it(tmp_path):
    for name in ("log", "nohup.out", "fit.o123", "catalog", "fit.py"):
        (tmp_path / name).touch()
    assert sorted(path.name for path in written_between(tmp_path, 0, 2**34)) == ["fit.o123", "log", "nohup.out"]


def test_outputs_of_the_factory_and_of_workers_jobs_are_read_without_a_log(tmp_path):
    printed = {"factory.out": "sbatch: error: invalid account", "slurm-11.out": "work_queue_worker: not found"}
    for name, text in printed.items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (NOW, NOW))
    died = job("ended", output=str(tmp_path / "slurm-11.out"), starts=NOW - 9, ends=NOW - 8, exit_code=127)
    status = judged(queue([waiting(5, cores=1)]), died, factories=[factory(outputs=(str(tmp_path / "factory.out"),))])
    assert {quote.speaker: quote.text for quote in _read(status.run, set(Speaker), {}).quotes} == {
        Speaker.FACTORY: printed["factory.out"],
        Speaker.WORKER: printed["slurm-11.out"],
    }


def test_traceback_that_a_task_printed_is_the_tasks_and_ends_no_application(tmp_path):
    printed = 'Traceback (most recent call last):\n  File "/tmp/worker-0-7/task.3/fit.py", line 1\nKeyError: 3\n'
    reading = read(printed, tmp_path)
    assert not reading.ends_in_traceback
    assert [(quote.speaker, quote.text) for quote in reading.quotes] == [(Speaker.TASK, "KeyError: 3")]


def test_output_with_only_the_notices_of_cctools_is_no_debug_log():
    notice = b"2026/01/09 06:40:50.99 makeflow[57]notice: will retry failed job sh align\n"
    assert kind_of(b"submitted job 3\n" + notice) is None
    assert kind_of(notice) is None
    assert kind_of(notice + b"2026/01/09 06:40:51.00 makeflow[57] wq: worker joined\n") == "debug"


def test_quoted_factory_is_not_said_to_hold_the_answer_in_its_output():
    watch = ClusterWatch()
    watch.jobs(factories=[factory()])
    assert "factory's output would tell" in watch.ask(queue([waiting(5, cores=1)])).findings[0].advice
    quote = Quote("qsub: not found", speaker=Speaker.FACTORY, at=NOW)
    watch.read(OutputReading(watch.now, KEY, (quote,)))
    (finding,) = watch.ask(queue([waiting(5, cores=1)])).findings
    assert finding.quotes == (quote,)
    assert finding.advice == "Submit a worker:"
    assert finding.command


RAISED = 'Traceback (most recent call last):\n  File "a.py", line 1, in run\nKeyError: 7\n'
PARSL = "1798718716.38 2026-12-31 12:05:16 MainProcess-6 collector-1 parsl.x:30 wrapped "
CHAINED = "\nDuring handling of the above exception, another exception occurred:\n\n"


@pytest.mark.parametrize(
    ("text", "speakers"),
    [
        (f"Exception in thread Thread-1:\n{RAISED}", [Speaker.THREAD]),
        (f"Process Process-2:\n{RAISED.replace('Key', 'OS')}{CHAINED}{RAISED}", [Speaker.THREAD]),
        (f"{PARSL}ERROR: Exceptional ending for collect on thread collector\n{RAISED}", [Speaker.THREAD]),
        (RAISED, [Speaker.TRACEBACK]),
        (f"{PARSL}ERROR: Task 3 failed after 0 retry attempts\n{RAISED}{CHAINED}{RAISED}", []),
        (f"{PARSL}DEBUG: Got an exception launching task\n{RAISED}", []),
        (f"Exception ignored in: <function __del__>\n{RAISED}", []),
        (RAISED.replace("a.py", "/tmp/worker-0-7/task.3/a.py"), []),
    ],
)
def test_applications_own_traceback_is_found_however_much_follows(tmp_path, text, speakers):
    (tmp_path / "out").write_text(text + "one more is done\n" * 50_000)
    quotes = Tracebacks(tmp_path / "out").read(0)
    assert [(quote.speaker, quote.text) for quote in quotes] == [(speaker, "KeyError: 7") for speaker in speakers]


def test_traceback_that_is_written_in_two_parts_counts_once(tmp_path):
    tracebacks = Tracebacks(tmp_path / "out")
    for end in (50, None, None):
        (tmp_path / "out").write_text(RAISED[:end])
        quotes = tracebacks.read(0)
    assert [quote.count for quote in quotes] == [1]


def test_file_that_the_run_has_created_is_read_from_its_start(tmp_path):
    (tmp_path / "nohup.out").write_text(RAISED)
    assert size_if_older(tmp_path / "nohup.out", time.time() - 60) == 0
    assert Tracebacks(tmp_path / "nohup.out", offset=len(RAISED)).read(0) == ()


@pytest.mark.parametrize(
    ("text", "speaker"),
    [
        ("2026/12/31 12:05:07.53 vine_worker[12]fatal: unable to find a port", Speaker.WORKER),
        ("job.sh: line 3: vine_worker: command not found", Speaker.WORKER),
        ("vine_factory: no project name", Speaker.FACTORY),
        ("vine_worker: using 4 cores\nconnected to manager login:9123 via", Speaker.WORKER),
        ("vine_worker: using 4 cores\ncouldn't connect to login:9124: Connection refused", None),
        ("work_queue_worker: cannot create a workspace", None),
        ("error: the fit has not converged", None),
    ],
)
def test_file_in_the_folder_counts_only_if_a_worker_of_this_run_may_have_written_it(tmp_path, text, speaker):
    (tmp_path / "job.out").write_text(text)
    assert speaker_of(tmp_path / "job.out", "vine", 9123) is speaker


def test_worker_that_has_connected_since_is_not_quoted_as_refused(tmp_path):
    refused = "couldn't connect to login:9123: Connection refused\n"
    assert read(refused, tmp_path, Speaker.WORKER).quotes
    assert not read(f"{refused}connected to manager login:9123\n", tmp_path, Speaker.WORKER).quotes


def test_traceback_of_a_task_is_quoted_though_the_application_wrapped_its_lines(tmp_path):
    (tmp_path / "out").write_text(
        'Traceback (most recent call last):\n  File "/w/worker-0-41/t.2/fn_wrapper", \nline 17, in <module>\n'
        '    run()\n  File \n"/lib/coffea/processor/executor.py", \nline 1874, in _work_function\n'
        "    raise Exception(\nException: Failed processing file\n"
    )
    quotes = read_outputs([(tmp_path / "out", Speaker.APPLICATION)], 0, is_makeflow=False).quotes
    assert [(quote.speaker, quote.text) for quote in quotes] == [(Speaker.TASK, "Exception: Failed processing file")]
