import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqtop.model import Resources
from wqtop.model.batch import Destination
from wqtop.sources.batch.worker_command import find_worker

BY_NAME = Destination("vine", "genome")
BY_PLACE = Destination("wq", None, "login1", 9123)


@pytest.mark.parametrize(
    ("script", "destination"),
    [
        ("vine_worker -M genome", BY_NAME),
        ("/opt/bin/vine_worker -Mgenome --ssl", BY_NAME),
        ("./vine_worker --parent-death --manager-name=genome -t 300 -C 'a,b'", BY_NAME),
        ("module load cctools\r\nsrun vine_worker -M 'genome' > out 2>&1 &\r\nwait\r\n", BY_NAME),
        ("vine_worker \\\n  --cores 4 \\\n  -M genome # the usual", BY_NAME),
        ("vine_worker \\\r\n  -M genome\r\n", BY_NAME),
        ('NAME="genome"\nWORKER=$HOME/vine_worker\n$WORKER -M ${NAME}', BY_NAME),
        ("apptainer exec x.sif sh -c 'vine_worker -M genome'", BY_NAME),
        ("which vine_worker\ncp vine_worker /tmp\n# vine_worker -M old\nvine_worker -M genome", BY_NAME),
        ("work_queue_worker login1 9123", BY_PLACE),
        ("work_queue_worker login1:9123", BY_PLACE),
        ("work_queue_worker -d all --ssl -t 60 login1 9123 --cores 1; echo done", BY_PLACE),
        ("export PORT=9123\nPARSL_WORKER_BLOCK_ID=0 work_queue_worker login1 $PORT 2>err", BY_PLACE),
        ("vine_worker -M '^run.*$'", Destination("vine", "^run.*$")),
        ("vine_worker -M $FROM_THE_ENVIRONMENT", Destination("vine")),
        ("NAME=genome\nNAME=$(cat name)\nvine_worker -M $NAME", Destination("vine")),
        ("vine_worker $(cat address)", Destination("vine")),
        ("vine_worker -M one &\nvine_worker -M two", Destination()),
        ("vine_worker -M one & vine_worker -M two", Destination()),
    ],
)
def test_worker_is_found_in_scripts_as_people_write_them(script, destination):
    assert find_worker(script).destination == destination


@pytest.mark.parametrize(
    "script", ["blastp -query a", "vine_worker --version", "# vine_worker -M old", "echo vine_worker -M genome"]
)
def test_other_scripts_are_no_workers(script):
    assert find_worker(script) is None


@pytest.mark.parametrize("line", ['vine_worker "$@"', "vine_worker $1 $2"])
def test_arguments_of_the_script_count(line):
    assert find_worker(line, ["-M", "genome"]).destination == BY_NAME


def test_size_is_known_only_where_it_is_a_number():
    found = find_worker("vine_worker --cores $SLURM_CPUS_PER_TASK --memory=8000 --disk 0 --gpus 2 -M genome")
    assert found.offers == Resources(None, 8000, None, 2)


def test_nothing_else_of_a_script_is_kept():
    assert "secret" not in repr(find_worker("TOKEN=secret\nvine_worker -P secret --feature secret -M genome"))


PIECES = ["vine_worker ", "-M ", "--cores ", "'", '"', "\\", "\n", "$", "$@", "A=", "$A", "9", "٣", " ", ";", "\x00"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_worker_only_if_it_names_one(script):
    assert find_worker(script, ["x"]) is None or "vine_worker" in script
