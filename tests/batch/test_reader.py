import os
import shutil
import time
from pathlib import Path

import msgspec
import pytest

from tests.batch.schedulers import NOW, SCRIPT, row
from wqtop.model import Resources
from wqtop.model.batch import BatchReading, Cluster, Destination, NodeKind
from wqtop.sources.batch import scheduler
from wqtop.sources.batch.reader import BatchReader
from wqtop.sources.batch.worker_command import MAX_SCRIPT

PATIENT = 60
TRUE = shutil.which("true")


async def read(choice="auto", timeout=PATIENT):
    return await BatchReader(choice, timeout=timeout).read(())


async def job(schedulers, **fields):
    schedulers.slurm(row(**fields))
    (found,) = (await read()).jobs
    return found


async def test_waiting_job_has_its_manager_size_and_reason(schedulers):
    found = await job(schedulers, StartTime=str(NOW + 60))
    assert (found.state, found.reason, found.starts) == ("queued", "Resources", NOW + 60)
    assert (found.destination, found.size) == (Destination("vine", "genome"), Resources(4, 64_000))
    assert found.offers == Resources(4, 8000, None, 0)


@pytest.mark.parametrize(
    ("reason", "state", "releasable"),
    [
        ("Priority", "queued", False),
        ("QOSMaxJobsPerUserLimit", "queued", False),
        ("ReqNodeNotAvail, Reserved for maintenance", "queued", False),
        ("SomethingNew", "queued", False),
        ("JobHeldUser", "held", True),
        ("launch failed requeued held", "held", True),
        ("user env retrieval failed requeued held", "held", True),
        ("job requeued in held state", "held", True),
        ("job requeued in special exit state", "held", True),
        ("JobHoldMaxRequeue", "held", False),
        ("launch failure limit exceeded requeued held", "held", False),
        ("JobHeldAdmin", "held", False),
        ("PartitionTimeLimit", "held", False),
        ("QOSMaxWallDurationPerJobLimit", "held", False),
        ("AssocGrpCPUMinutesLimit", "held", False),
        ("AssocGrpBillingMinutes", "held", False),
        ("QOSGrpGRESMinutes", "held", False),
        ("AssocGrpWallLimit", "held", False),
        ("AssocGrpCPURunMinutesLimit", "queued", False),
        ("QOSGrpBillingRunMinutes", "queued", False),
        ("AssocGrpCpuLimit", "queued", False),
        ("Reservation", "queued", False),
        ("ReservationDeleted", "held", False),
        ("Reservation course is invalid", "held", False),
        ("uid 1000 not in group permitted to use this partition (gpu). groups allowed: a,b", "held", False),
        ("JobHeldUser,Resources", "queued", False),
        ("PartitionDown,JobHeldUser", "held", True),
    ],
)
async def test_job_is_held_if_waiting_cannot_start_it(schedulers, reason, state, releasable):
    found = await job(schedulers, Reason=reason)
    assert (found.state, found.releasable) == (state, releasable)


@pytest.mark.parametrize(("tasks", "count", "name"), [("1-50%3", 50, "1"), ("1-9:2,20", 6, "1"), ("4", 1, "1_4")])
async def test_array_counts_its_tasks(schedulers, tasks, count, name):
    found = await job(schedulers, ArrayTaskID=tasks)
    assert (found.count, found.id) == (count, name)


@pytest.mark.parametrize(
    ("total", "each"), [("", "gres:gpu:2"), ("", "gres/gpu:a100:2"), (",gres/gpu=4,gres/gpu:a100=4", "N/A")]
)
async def test_size_is_that_of_one_node(schedulers, total, each):
    found = await job(schedulers, tres_alloc=f"cpu=8,mem=2G,node=2{total}", tres_per_node=each)
    assert found.size == Resources(4, 1024, None, 2)


async def test_ended_job_has_its_exit_code_and_output(schedulers):
    found = await job(schedulers, State="FAILED", BatchHost="n7", exit_code="32512", STDERR="logs/%x-%3j-%N.out")
    assert (found.state, found.exit_code, found.output) == ("ended", 127, "/home/user1/logs/wrap-001-n7.out")


async def test_cancelled_refused_and_interactive_jobs_are_not_looked_into(schedulers):
    schedulers.slurm(row(1, State="CANCELLED"), row(2, State="FAILED"), row(3, BatchFlag="0"))
    assert (await read()).jobs == ()
    assert not schedulers.calls("scontrol")


async def test_factory_is_told_from_makeflow_by_the_worker_in_its_folder(schedulers, tmp_path):
    (tmp_path / "vine_worker").touch()
    folders = (f"{tmp_path}/.", str(tmp_path / "makeflow"))
    schedulers.slurm(*(row(n, Command="./slurm.wrapper", WorkDir=folder) for n, folder in enumerate(folders, 1)))
    assert [(one.starter, one.folder) for one in (await read()).jobs] == [("factory", str(tmp_path))]


async def test_nodes_are_read(schedulers):
    schedulers.slurm(nodes="a*|up|16|128000|2-00:00:00|(null)\nb|down|64|1|infinite|gpu:a100:4(S:0-1),shard:8\n")
    assert (await read()).cluster.nodes == (
        NodeKind(Resources(16, 128_000, None, 0), "a", True, True, 172_800),
        NodeKind(Resources(64, None, None, 4), "b", False, False, None),
    )


async def test_only_the_users_jobs_are_asked_for_and_each_script_once(schedulers):
    schedulers.slurm(row(1), row(2, ArrayJobID="3", ArrayTaskID="1"), row(3, ArrayTaskID="2-9"))
    reader = BatchReader("auto", timeout=PATIENT)
    assert await reader.read(()) == await reader.read(())
    assert all(f"--user={os.getuid()} " in call for call in schedulers.calls("squeue"))
    assert schedulers.calls("scontrol") == ["scontrol write batch_script 3 -", "scontrol write batch_script 1 -"]
    assert len(schedulers.calls("sinfo")) == 1


async def test_ten_thousand_other_jobs_neither_flood_the_scheduler_nor_hide_a_worker(schedulers):
    schedulers.slurm(*(row(number, Name="blast") for number in range(1, 10_000)), row(10_000))
    schedulers.program("scontrol", "[ $3 = 10000 ] && exec cat scontrol.txt; echo blastp")
    reading = await read()
    assert [one.id for one in reading.jobs] == ["10000"]
    assert (len(schedulers.calls("scontrol")), reading.unread) == (6, 10_000 - 6)


async def test_job_whose_unchanged_file_has_no_worker_costs_no_request(schedulers, tmp_path):
    (tmp_path / "blast.sh").write_text("blastp")
    (tmp_path / "start.sh").write_text(SCRIPT)
    fields = {"WorkDir": str(tmp_path), "SubmitTime": str(int(time.time()) + 1)}
    others = (row(n, Name=f"sample-{n}-a", Command="blast.sh", **fields) for n in range(2, 62))
    schedulers.slurm(row(1, Command="start.sh", **fields), *others)
    for _ in range(2):  # as two runs of --check
        reading = await read()
        assert ([one.id for one in reading.jobs], reading.unread) == (["1"], 0)
    assert schedulers.calls("scontrol") == ["scontrol write batch_script 1 -"] * 2


async def test_worker_whose_file_was_overwritten_is_still_found(schedulers, tmp_path):
    (tmp_path / "job.sh").write_text("blastp")
    assert (await job(schedulers, Command=str(tmp_path / "job.sh"))).destination.project == "genome"


async def test_jobs_that_show_nothing_are_sampled_and_likely_workers_all_read(schedulers):
    named = [row(n, Name="vineWorker") for n in range(1, 11)]
    others = [row(n, Name="blast") for n in range(11, 71)]
    alike = [row(n) for n in range(71, 91)]
    schedulers.slurm(*named, *others, *alike)
    schedulers.program("scontrol", "[ $3 -le 10 -o $3 -gt 70 ] && exec cat scontrol.txt; echo blastp")
    reader = BatchReader("auto", timeout=PATIENT)
    reading = await reader.read(())
    assert (len(reading.jobs), len(schedulers.calls("scontrol")), reading.unread) == (30, 35, 55)
    assert (await reader.read(())).unread == 50


@pytest.mark.parametrize(("place", "state"), [(1, "PENDING"), (61, "PENDING"), (30, "RUNNING")])
async def test_worker_is_found_before_after_or_running_among_jobs_of_its_name_and_size(schedulers, place, state):
    schedulers.slurm(*(row(n, State=state if n == place else "PENDING") for n in range(1, 62)))
    schedulers.program("scontrol", f"[ $3 = {place} ] && exec cat scontrol.txt; echo blastp")
    assert [one.id for one in (await read()).jobs] == [str(place)]


async def test_ten_thousand_workers_are_all_read(schedulers):
    schedulers.condor(*[{}] * 10_000)
    assert len((await read()).jobs) == 10_000


@pytest.mark.parametrize("program", ["squeue", "condor_q"])
@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("echo 'error: \x1b[31mdown' >&2; exit 1", "failed: error: \\x1b[31mdown"),
        ("exit 3", "failed: exit status 3"),
        ("echo JOBID PARTITION", "printed something unexpected"),
        (r"printf '\377[{'", "printed something unexpected"),
        ("exec yes", "printed more than 1.0 MiB"),
    ],
)
async def test_broken_scheduler_is_named_and_changes_no_advice(schedulers, monkeypatch, program, body, fault):
    monkeypatch.setattr(scheduler, "MAX_OUTPUT", 2**20)
    schedulers.program(program, body)
    reading = await read()
    assert reading.cluster is None
    assert reading.faults[0].startswith(f"{program} {fault}")


async def test_hung_scheduler_is_ended_with_its_children(schedulers):
    schedulers.program("squeue", "sleep 3600 & echo $! >child; wait")
    reading = await read(timeout=1)
    assert reading.faults == ("squeue did not answer within 1 s",)
    for pid in schedulers.folder.glob("child"):
        state = Path("/proc", pid.read_text().strip(), "cmdline")
        assert not state.exists() or not state.read_text()


async def test_one_scheduler_that_fails_leaves_the_other(schedulers):
    schedulers.program("squeue", "exit 1")
    schedulers.condor({})
    reading = await read()
    assert (reading.cluster.system, len(reading.jobs), len(reading.faults)) == ("condor", 1, 1)


async def test_waiting_jobs_outlast_three_failures_and_no_more(schedulers):
    schedulers.slurm(row(1), row(2, State="RUNNING"))
    reader = BatchReader("auto", timeout=PATIENT)
    await reader.read(())
    schedulers.program("squeue", "exit 1")
    readings = [await reader.read(()) for _ in range(4)]
    assert [len(reading.jobs) for reading in readings] == [1, 1, 1, 0]
    assert all(reading.faults and reading.cluster for reading in readings)


async def test_job_in_a_new_form_costs_only_that_job(schedulers):
    schedulers.slurm(row(1, State="DAYDREAMING"), row(2, Name="a\x1fb"), row(3, Name="a|b\nc $(id)"))
    reading = await read()
    assert ([one.id for one in reading.jobs], reading.faults) == (
        ["3"],
        ("squeue printed 2 jobs in an unexpected form",),
    )


async def test_script_that_is_refused_is_named_and_asked_for_again(schedulers):
    schedulers.slurm(row(), script="")
    reader = BatchReader("auto", timeout=PATIENT)
    refused = await reader.read(())
    assert (refused.unread, refused.faults) == (1, ("scontrol did not give the script of job 1",))
    schedulers.slurm(row())
    assert len((await reader.read(())).jobs) == 1


async def test_client_whose_configuration_is_missing_is_never_run(schedulers, monkeypatch):
    schedulers.slurm(row())
    schedulers.condor({})
    monkeypatch.setenv("SLURM_CONF", "/nonexistent")
    monkeypatch.setenv("CONDOR_CONFIG", "/nonexistent")
    assert (await read()).cluster is None
    assert (await read("slurm")).cluster == Cluster("slurm")
    assert not schedulers.calls()


def test_program_needs_a_configuration_and_a_sites_script_is_given_an_empty_one(schedulers):
    def environment(program):
        return scheduler.configured_environment(program, "ITS_CONF", ["etc/its.conf"])

    shutil.copy(TRUE, schedulers.folder / "compiled")
    schedulers.program("script", "")
    assert (environment("compiled"), environment("script")["ITS_CONF"]) == (None, os.devnull)
    (schedulers.folder.parent / "etc").mkdir()
    (schedulers.folder.parent / "etc/its.conf").touch()
    assert "ITS_CONF" not in environment("compiled")


async def test_named_system_is_the_only_one_asked(schedulers):
    schedulers.slurm(row())
    schedulers.condor({})
    assert (await read("uge")).cluster.system == "uge"
    assert not schedulers.calls()
    assert [one.system for one in (await read("condor")).jobs] == ["condor"]


async def test_condor_hold_and_expressions(schedulers):
    schedulers.condor(
        {"JobStatus": 5, "HoldReason": "via condor_hold", "HoldReasonCode": 1, "RequestMemory": "/Expr(1 + 1)/"},
        {"JobStatus": 5, "HoldReason": "memory exceeded", "HoldReasonCode": 34, "RequestGpus": 2},
        {"JobStatus": 3},
    )
    by_user, by_system = (await read()).jobs
    assert (by_user.id, by_user.state, by_user.releasable, by_user.size.memory) == ("7.0", "held", True, None)
    assert (by_system.reason, by_system.releasable, by_system.size.gpus) == ("memory exceeded", False, 2)


@pytest.mark.parametrize(
    ("ad", "facts"),
    [
        ({"JobStatus": 10}, {"state": "queued"}),
        ({"JobStatus": 7}, {"state": "queued", "reason": "suspended"}),
        ({"JobStatus": 5, "HoldReasonCode": 16}, {"state": "queued", "releasable": False}),
        ({"JobStatus": 4, "ExitSignal": 9}, {"state": "ended", "exit_code": 137}),
        (
            {"JobStatus": 5, "HoldReasonCode": 46, "AllowedJobDuration": 90},
            {"ended_by": "time-limit", "time_limit": 90},
        ),
        ({"JobStatus": 5, "HoldReasonCode": 47}, {"ended_by": "time-limit"}),
        (
            {"JobStatus": 5, "HoldReasonCode": 34, "EnteredCurrentStatus": NOW + 9},
            {"ended_by": "memory", "ends": NOW + 9},
        ),
        ({"JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 104}, {"ended_by": None}),
        ({"JobStatus": 2, "AllowedJobDuration": 60, "AllowedExecuteDuration": 600}, {"ends": NOW + 60}),
        ({"JobStatus": 2, "AllowedExecuteDuration": 60, "JobCurrentStartExecutingDate": NOW + 5}, {"ends": NOW + 65}),
    ],
)
async def test_condor_states_and_holds_mean_what_its_manual_says(schedulers, ad, facts):
    schedulers.condor({"JobCurrentStartDate": NOW} | ad)
    (found,) = (await read()).jobs
    assert {name: getattr(found, name) for name in facts} == facts


async def test_time_limit_of_an_ended_job_is_what_was_set_and_not_how_late_it_was_enforced(schedulers):
    found = await job(schedulers, State="TIMEOUT", BatchHost="node", StartTime=str(NOW), EndTime=str(NOW + 83))
    assert (found.ended_by, found.time_limit) == ("time-limit", 60)


@pytest.mark.parametrize(
    ("kind", "frequency", "sstat", "peak"),
    [
        ("jobacct_gather/linux", "30", "echo '1.batch|102400K'; echo '1.0|1.5G'; echo '1.extern|'", 1636),
        ("jobacct_gather/cgroup", "energy=5,task=30", "echo '1.batch|60M'", 60),
        ("jobacct_gather/linux", "30", "echo '1.batch|0K'", None),
        ("jobacct_gather/linux", "30", "exit 1", None),
        ("jobacct_gather/linux", "task=0", "echo '1.batch|60M'", None),
        ("(null)", "30", "echo '1.batch|60M'", None),
    ],
)
async def test_peak_of_a_job_is_the_sum_of_its_steps_where_the_site_samples(schedulers, kind, frequency, sstat, peak):
    settings = f"JobAcctGatherFrequency  = {frequency}\nJobAcctGatherType       = {kind}\n"
    schedulers.slurm(row(State="RUNNING"), script=SCRIPT + settings)
    schedulers.program("sstat", sstat)
    reading = await BatchReader("slurm", timeout=PATIENT).read((), measure=True)
    assert (reading.jobs[0].peak, reading.faults) == (peak, ())


async def test_condor_job_with_a_script_of_the_users_own(schedulers, tmp_path):
    (tmp_path / "start.sh").write_text('#!/bin/sh\nvine_worker -M "$1"\n')
    os.mkfifo(tmp_path / "pipe")
    schedulers.condor(
        {"Cmd": str(tmp_path / "start.sh"), "Args": "genome"}, {"Cmd": str(tmp_path / "pipe"), "Args": ""}
    )
    assert [one.destination for one in (await read()).jobs] == [Destination("vine", "genome")]


async def test_reading_can_be_recorded(schedulers):
    schedulers.slurm(row(), script="vine_worker 127.0.0.1 9123")
    reading = await BatchReader("auto", ("-A", "lab"), PATIENT).read([9123])
    assert reading.jobs[0].destination.address == "127.0.0.1"
    assert msgspec.json.decode(msgspec.json.encode(reading), type=BatchReading) == reading


async def test_an_answer_starts_the_count_of_failures_again(schedulers):
    schedulers.slurm()
    reader = BatchReader("auto", timeout=PATIENT)
    for _ in range(2):
        schedulers.slurm(row())
        await reader.read(())
        schedulers.program("squeue", "exit 1")
        assert [len((await reader.read(())).jobs) for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("printed", "code"), [("32512", 127), ("127:0", 127), ("9", 137), ("0:9", 137), ("0", 0), ("0:0", 0), ("", None)]
)
async def test_exit_code_is_the_one_that_a_shell_gives(schedulers, printed, code):
    assert (await job(schedulers, State="FAILED", BatchHost="n7", exit_code=printed)).exit_code == code


@pytest.mark.parametrize(
    ("errors", "output", "path"),
    [
        ("/home/user1/slurm-9.out", "/home/user1/slurm-9.out", "/home/user1/slurm-7_12.out"),  # up to 23.11
        ("(null)", "/home/user1/slurm-%A_%a.out", "/home/user1/slurm-7_12.out"),  # 24.05
        ("(null)", "(null)", "/home/user1/slurm-7_12.out"),
        ("(null)", "slurm-%j.out", "/home/user1/slurm-9.out"),
        ("(null)", "/dev/null", None),
        ("/dev/null", "out", None),
        ("/logs/%u-%x-%J-%s-%n-%2t-%b-%r", "out", "/logs/user1-wrap-9-batch-0-00-2-0"),
        ("/%12a-%9x-%%j-%q", "out", "/0000000012-wrap-%j-%q"),
        ("/a\\%j", "out", "/a%j"),
    ],
)
async def test_output_of_an_arrays_task(schedulers, errors, output, path):
    task = {"JobID": "9", "ArrayJobID": "7", "ArrayTaskID": "12", "State": "RUNNING", "BatchHost": "n7"}
    assert (await job(schedulers, STDERR=errors, STDOUT=output, **task)).output == path


async def test_users_own_filter_for_squeue_hides_no_job(schedulers, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    schedulers.slurm(row())
    schedulers.program("squeue", '[ -n "$SQUEUE_PARTITION" ] || cat squeue.txt')
    assert len((await read()).jobs) == 1


async def test_scheduler_that_refuses_scripts_is_asked_for_only_three_in_a_reading(schedulers):
    schedulers.slurm(*map(row, range(1, 11)), script="")
    reading = await read()
    assert (len(schedulers.calls("scontrol")), reading.unread, len(reading.faults)) == (3, 10, 1)


@pytest.mark.parametrize(("in_slurm", "in_condor", "system"), [(2, 1, "slurm"), (1, 2, "condor")])
async def test_advice_is_for_the_scheduler_that_has_more_workers(schedulers, in_slurm, in_condor, system):
    schedulers.slurm(*map(row, range(1, in_slurm + 1)))
    schedulers.condor(*[{}] * in_condor)
    assert (await read()).cluster.system == system


async def test_condor_counts_disk_in_kilobytes_and_memory_in_megabytes(schedulers):
    schedulers.condor({"RequestCpus": 2, "RequestMemory": 3000, "RequestDisk": 4000 * 1024})
    assert [one.size for one in (await read()).jobs] == [Resources(2, 3000, 4000)]


@pytest.mark.parametrize(("length", "jobs"), [(MAX_SCRIPT, 1), (MAX_SCRIPT + 1, 0)])
async def test_condor_program_that_is_too_long_for_a_script_is_not_read(schedulers, tmp_path, length, jobs):
    (tmp_path / "start").write_text("vine_worker -M genome\n".ljust(length, "#"))
    schedulers.condor({"Cmd": str(tmp_path / "start"), "Args": ""})
    assert len((await read()).jobs) == jobs
