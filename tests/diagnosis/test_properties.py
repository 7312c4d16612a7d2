import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.diagnosis.scene import Watch, first, queue, report, summary, waiting, worker
from wqtop.advice.route import route_to
from wqtop.model import Manager, Resources

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
sizes = st.tuples(st.integers(1, 16), st.integers(1, 16).map(lambda n: 1000 * n), st.integers(1, 9), st.integers(0, 2))
pools = st.lists(sizes, min_size=1, max_size=4)
engines = st.sampled_from(["wq", "vine"])
HOSTILE = ["a; rm -rf ~", "$(id)", "`id`", "--wrapper=evil", "-M", "a\nb", "it's", "\x1b[2J", "a|b", ".*", "\u202eabc"]


def oversized(tasks, pool, engine):
    groups = [waiting(1, f"c{index}", **Resources(*size)._asdict()) for index, size in enumerate(tasks)]
    findings = report(queue(groups, [worker(*size) for size in pool], engine)).findings
    return {finding.category: finding for finding in findings if finding.code == "too-big"}


@seeded
@given(pools, pools, engines)
def test_task_is_too_big_exactly_if_no_worker_holds_it(tasks, pool, engine):
    fitting = [any(not Resources(*task).over(Resources(*size)) for size in pool) for task in tasks]
    assert oversized(tasks, pool, engine).keys() == {f"c{index}" for index, fits in enumerate(fitting) if not fits}


@seeded
@given(pools, pools, sizes, engines)
def test_more_or_larger_workers_never_make_a_task_too_big(tasks, pool, extra, engine):
    larger = [tuple(map(sum, zip(size, extra, strict=True))) for size in pool]
    before = oversized(tasks, pool, engine).keys()
    assert oversized(tasks, [*pool, extra], engine).keys() <= before
    assert oversized(tasks, larger, engine).keys() <= before


@seeded
@given(sizes, pools, engines)
def test_advised_worker_has_enough_of_what_was_lacking(task, pool, engine):
    for finding in oversized([task], pool, engine).values():
        flags = dict(re.findall(r"--(\w+) (\d+)", finding.command))
        assert all(int(flags[name]) >= Resources(*task).get(name) for name in finding.resources if name != "disk")


@seeded
@given(st.text() | st.text("ab.+ -_@=/:") | st.sampled_from(HOSTILE))
def test_project_name_matches_only_itself_or_stays_out_of_the_command(name):
    words = shlex.split(first(summary(queue([waiting(1)], project=name))).command)
    if words[1] == "-M":
        assert re.fullmatch(words[2], name)
        assert not words[2].startswith("-")
        assert words[3:] == ["-C", "catalog:9097"]
    else:
        assert words == ["work_queue_worker", "10.0.0.1", "9123"]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_host_or_catalog_stays_out_of_the_command(text):
    manager = Manager(project="genome")
    assert route_to(manager, by_name=False, catalog=None, host=text, port=9123) is None
    assert route_to(manager, by_name=True, catalog=text, host="node", port=9123) == ("node", "9123")


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_category_or_host_commands_no_terminal(text):
    groups = [waiting(1, text, cores=99), waiting(1, text, cores=1)]
    for finding in report(queue(groups, [worker(host=text)], blocked_hosts=(text,))).findings:
        assert f"{finding.brief}{finding.summary}{finding.full_advice}".isprintable()


def test_managers_that_share_a_name_are_reached_by_address():
    status = Watch().catalog(queue([waiting(1)]), queue([waiting(1)], port=9124))
    assert first(status).command == "work_queue_worker 10.0.0.1 9123"
