"""-T on a log, and --failed."""

import csv
import io
from collections import Counter

from tests.inside.running import script
from tests.logs import real
from tests.logs.written import START, Lines, long_run, sending


def write_run(folder, exit_codes, start=START, name="transactions", engine="vine"):
    log = Lines(engine, start=start)
    lines = [log.start(), log.join(0, 1)]
    for task, code in enumerate(exit_codes, 1):
        lines += [log.submit(task, task), log.run(task, task, 1), log.finish(task + 0.5, task, 1, 0.5, exit_code=code)]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("a") as file:
        file.writelines([*lines, log.end(len(exit_codes) + 1)])


def test_each_task_has_one_row_with_its_outcome(wqtop, tmp_path):
    log = Lines()
    lines = [log.start(), log.join(0, 1), log.join(0, 2), *(log.submit(1, task) for task in (1, 2, 3, 4))]
    lines += [log.run(2, 1, 1), log.leave(3, 1), log.submit(3, 1), log.run(4, 1, 2), log.finish(6, 1, 2)]
    lines += [log.run(7, 2, 2), log.finish(8, 2, 2, exit_code=127), log.run(9, 3, 2)]
    (tmp_path / "log").write_text("".join(lines))
    rows = wqtop("-T", tmp_path, "--json").json
    assert [(row["id"], row["outcome"], row["exit_code"], row["attempts"], row["host"]) for row in rows] == [
        (1, "succeeded", 0, 2, "10.0.0.2"),
        (2, "failed", 127, 1, "10.0.0.2"),
        (3, "unfinished", None, 1, "10.0.0.2"),
        (4, "unfinished", None, 0, None),
    ]
    assert [rows[0][key] for key in ("start", "seconds", "memory", "memory_used")] == [START + 4, 2, 1000, None]
    assert "not listed: 2 unfinished tasks" in wqtop("--failed", tmp_path).err


def test_every_form_is_whole_beyond_one_part(wqtop, tmp_path):
    (tmp_path / "log").write_text("".join(long_run("wq", 4500, workers=20)))
    assert sorted(row["id"] for row in wqtop("-T", tmp_path, "--json").json) == list(range(1, 4501))
    assert len(list(csv.DictReader(io.StringIO(wqtop("-T", tmp_path, "--csv").out)))) == 4500
    assert len(wqtop("-T", tmp_path).out.splitlines()) == 4501
    failed = wqtop("--failed", tmp_path, "--json")
    assert sorted(row["id"] for row in failed.json) == list(range(50, 4501, 50))
    assert failed.err == "wqtop: ERROR, INPUTS and COMMAND not always known: start the application with wqtop --run\n"


def test_a_run_without_failures_gives_an_empty_table(wqtop, tmp_path):
    write_run(tmp_path, [0])
    assert wqtop("--failed", tmp_path, "--json") == (0, "[]\n", "")
    assert wqtop("--failed", tmp_path).out.split()[:3] == ["ID", "NAME", "CAUSE"]


def test_cells_stay_text_and_secrets_masked_while_json_has_the_exact_input(wqtop, tmp_path):
    write_run(tmp_path, [1, 1])
    paths = ["=cmd|' /C calc'!A0.dat", "/staging/me/größe 1.dat"]
    first = sending(1, "=fit --token hunter2hunter2", paths[0])
    (tmp_path / "debug").write_text(first + sending(2, "fit s3cr3tvalue\n\x1b[2J", paths[1], "DB=s3cr3tvalue"))
    rows = wqtop("--failed", tmp_path, "--json").json
    assert [row["inputs"] for row in rows] == [[path] for path in paths]
    assert [row["command"] for row in rows] == ["=fit --token [masked]", "fit [masked]\n\x1b[2J"]
    cells = list(csv.DictReader(io.StringIO(wqtop("--failed", tmp_path, "--csv").out)))
    assert [row["COMMAND"] for row in cells] == ["'=fit --token [masked]", r"fit [masked]\n\x1b[2J"]
    assert cells[0]["INPUTS"].startswith("'=cmd")


def test_a_task_has_its_own_error_line_or_none_however_many_fail(wqtop, tmp_path):
    code = """
        for number in range(1, 9001):
            task = finish(f"fit {number}", exit_code=1, stdout="." * 300 + f"\\nerror: no sample {number}")
            with open("vine-logs/transactions", "a") as log:
                at = f"{__import__('time').time() * 1e6:.0f} {os.getpid()} TASK {task.id}"
                log.write(f"{at} READY fit FIRST_RESOURCES 1 {{}}\\n{at} DONE SUCCESS  1 \\n")
    """
    assert script(code, tmp_path) == (0, "", "")
    outcome = wqtop("--failed", tmp_path, "--json")
    known = [row for row in outcome.json if row["error"] is not None]
    assert (len(outcome.json), 6000 < len(known) < 9000) == (9000, True)
    assert all((row["error"], row["command"]) == (f"error: no sample {row['id']}", f"fit {row['id']}") for row in known)
    assert "the notes of wqtop --run have no more" in outcome.err


def test_the_newest_run_is_listed_and_an_older_one_can_be_named(wqtop, tmp_path):
    write_run(tmp_path, [3], engine="wq")
    write_run(tmp_path, [4], START + 100, engine="wq")
    for path, exit_code in ((tmp_path, 4), (tmp_path / "transactions#1", 3)):
        assert [row["exit_code"] for row in wqtop("--failed", path, "--json").json] == [exit_code]
    assert wqtop("-T", tmp_path / "transactions#3") == (1, "", f"wqtop: {tmp_path}/transactions#3: it has no run #3\n")


def test_the_rows_of_every_real_log_add_up_to_its_report(wqtop):
    for name in (*real.names(), *real.names("counts.json")):
        counts, rows = real.run_log(name).tasks, wqtop("-T", real.folder(name), "--json").json
        listed = Counter(succeeded=counts.succeeded, failed=counts.failed, cancelled=counts.cancelled)
        assert Counter(row["outcome"] for row in rows) == listed + Counter(unfinished=counts.left), name
        assert len(wqtop("--failed", real.folder(name), "--json").json) == counts.failed, name


def test_a_damaged_record_in_parsls_log_costs_only_that_record(wqtop, tmp_path):
    write_run(tmp_path / "runinfo/000/Ours", [0], name="transaction_log", engine="wq")
    records = (
        f"{START - 1}.0 INFO: Task {task} failed after 0 retry attempts\nValueError: no" for task in ("9" * 5000, 7)
    )
    (tmp_path / "runinfo/000/parsl.log").write_text("\n".join(records) + "\n")
    assert [row["error"] for row in wqtop("--failed", tmp_path, "--json").json] == ["ValueError: no"]
