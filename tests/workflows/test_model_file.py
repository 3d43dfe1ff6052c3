"""`run --model FILE.py [--data FILE.json]`, up to the task that it makes."""

import json
import zipfile

import numpy as np
import pytest
from scipy import stats

from harness import InputError, Problem, Repeat
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.tasks.table_options import TableOptions

DATA = {"N": 2, "y": [1, 3]}
FILES = {
    "numpyro": """
import numpyro, numpyro.distributions as dist
def model(y=None):
    numpyro.sample("y", dist.Normal(numpyro.sample("mu", dist.Normal()), 1), obs=y)
""",
    "pyro": """
import pyro, pyro.distributions as dist
def only_function(N, y):
    mu = pyro.sample("mu", dist.Normal(0, 1))
    with pyro.plate("rows", N):
        pyro.sample("y", dist.Normal(mu, 1), obs=y)
""",
    "pymc": """
import pymc
def model(y):
    with pymc.Model() as made:
        pymc.Normal("y", pymc.Normal("mu"), 1, observed=y)
    return made
""",
    "bare": """
import harness
model = harness.Model.from_log_density(lambda theta: -theta[0] ** 2, 1)
""",
}


@pytest.fixture
def source_of(workspace):
    def make(library="numpyro", text=None, encoding="utf-8", **flags):
        (workspace / "mine.py").write_text(FILES[library])
        (workspace / "data.json").write_text(text or json.dumps(DATA), encoding=encoding)
        given = {"model": ["mine.py"], "data": "data.json", **flags}
        (source,) = make_plan(Request(methods="laplace", table=TableOptions(**given))).tasks
        return source

    return make


def log_joint_at_one(source):
    return Problem(model=source.make(Repeat()).model).log_joint(np.ones(1))


EXPECTED = stats.norm.logpdf([1, 0, 2]).sum()


@pytest.mark.parametrize("library", ["numpyro", "pyro", "pymc"])
def test_the_file_may_hold_a_model_of_any_library(source_of, library):
    source = source_of(library)
    assert log_joint_at_one(source) == pytest.approx(EXPECTED)
    assert source.notes == ([] if library == "pyro" else ["The model does not use the data's 'N'."])


def test_a_model_that_holds_its_data_needs_no_file_of_them(source_of):
    assert log_joint_at_one(source_of("bare", data=None)) == -1


def test_data_are_read_as_windows_and_posteriordb_save_them(source_of, workspace):
    with zipfile.ZipFile(workspace / "data.json.zip", "w") as archive:
        archive.writestr("data.json", json.dumps(DATA))
    for flags in [{"encoding": "utf-8-sig"}, {"encoding": "utf-16"}, {"data": "data.json.zip"}]:
        assert log_joint_at_one(source_of(**flags)) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"text": '{"Y": [1, 3]}'}, "takes 'y', but the data hold only 'Y'"),
        ({"library": "pyro", "data": None}, "takes 'N', 'y'. Give them with --data"),
        ({"text": '{"y": [[1], [2, 3]]}'}, "'y' must be a number, or nested lists"),
        ({"text": '{"y": [1, null]}'}, "'y' must be a number, or nested lists"),
        ({"text": '{"y": [1,'}, "no valid JSON"),
        ({"text": "[1, 3]"}, "must map names to values"),
        ({"library": "bare"}, "holds its own data. Leave out --data"),
        ({"hidden": 3}, "--hidden belongs to a table"),
        ({"data": "table.csv"}, "--data needs --target"),
    ],
)
def test_data_that_do_not_suit_the_model_are_refused(source_of, flags, words):
    with pytest.raises(InputError, match=words):
        source_of(**flags)
