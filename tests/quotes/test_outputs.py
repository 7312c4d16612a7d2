"""What applications print, between the lines of CCTools itself."""

import os

from tests.batch.scene import ClusterWatch, factory, job, judged
from tests.diagnosis.scene import KEY, NOW, queue, waiting
from wqtop.feeds.outputs import _read
from wqtop.model.quotes import OutputReading, Quote, Speaker
from wqtop.sources.logs.runs import kind_of
from wqtop.sources.quotes.outputs import read_outputs, written_between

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
    assert [path.name for path in written_between(tmp_path, 0, 2**34)] == ["fit.o123", "log", "nohup.out"]


def test_outputs_of_the_factory_and_of_workers_jobs_are_read_without_a_log(tmp_path):
    printed = {"factory.out": "sbatch: error: invalid account", "slurm-11.out": "work_queue_worker: not found"}
    for name, text in printed.items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (NOW, NOW))
    died = job("ended", output=str(tmp_path / "slurm-11.out"), starts=NOW - 9, ends=NOW - 8, exit_code=127)
    status = judged(queue([waiting(5, cores=1)]), died, factories=[factory(outputs=(str(tmp_path / "factory.out"),))])
    assert {quote.speaker: quote.text for quote in _read(status.run).quotes} == {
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
    assert finding.advice.startswith("Mend what is quoted.")
    assert finding.command
