"""A batch job whose worker looks for no manager that is listed."""

import pytest

from wqtop.explain.untied import looks_for
from wqtop.model.batch import Destination, Job


@pytest.mark.parametrize(
    ("sought", "said"),
    [
        (Destination(project="genmoe"), 'Job 6 looks for "genmoe". Did you mean "genome"?'),
        (Destination(project="climate"), 'Job 6 looks for "climate".'),
        (Destination(project="genome"), 'Job 6 looks for "genome".'),
        (Destination(host="login", port=9124), "Job 6 looks for login:9124."),
    ],
)
def test_only_a_near_miss_is_taken_for_a_misspelt_project(sought, said):
    assert looks_for(Job("slurm", "6", "running", destination=sought), [None, "genome", "skim"]) == said
