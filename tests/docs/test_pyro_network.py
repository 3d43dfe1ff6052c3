"""The examples in Pyro: a module that equals the built-in network, and a guide for both."""

import numpy as np
import pandas as pd
import pytest

from harness import InputError, Repeat
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.tasks.table_options import TableOptions
from tests.docs.test_docs import BLOCK, ROOT

NETWORK = ROOT / "examples/pyro_network.py"
GUIDE = ROOT / "examples/low_rank_guide.py"


@pytest.mark.parametrize(("page", "example"), [("models.md", NETWORK), ("plugins.md", GUIDE)])
def test_the_docs_show_the_example_as_it_is(page, example):
    blocks = BLOCK.findall((ROOT / "docs" / page).read_text())
    assert [code for file, _, code in blocks if file == example.name] == [example.read_text()]


@pytest.fixture
def table(workspace):
    """Far from standard units, and with a column of labels."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(100, 110, (200, 5)), columns=list("abcde"))
    rows["kind"] = rng.choice(["new", "old"], 200)
    rows["y"] = rng.normal((rows["a"] - 104) ** 2 + 5 * (rows["kind"] == "old"), 2)
    rows.to_csv("table.csv", index=False)
    return {"data": "table.csv", "target": "y"}


def test_a_standardising_model_gets_the_rows_that_the_built_in_network_gets(table, workspace):
    def task_of(**flags):
        (source,) = make_plan(Request(methods="mfvi", table=TableOptions(**table, **flags))).tasks
        return source.make(Repeat())

    own = task_of(model=[str(NETWORK)])
    assert own.standardise
    assert np.array_equal(own.x_train, task_of(hidden=[50]).x_train)
    assert "judged by their predictions" in own.note

    (workspace / "raw.py").write_text(NETWORK.read_text().replace(", standardise=True", ""))
    assert "standardise=True would scale them" in task_of(model=["raw.py"]).note
    with pytest.raises(InputError, match="to all models, or to none"):
        task_of(model=[str(NETWORK), "raw.py"])


@pytest.mark.slow
def test_mfvi_and_the_guide_score_on_the_module_as_on_the_built_in_network(run, table):
    assert len(GUIDE.read_text().splitlines()) <= 30

    def nll_of(**flags):
        metrics = run(f"mfvi,{GUIDE}", None, repeats=3, **table, **flags).metrics
        return metrics.query("metric == 'nll'").groupby("method")["value"].agg(["mean", "sem"])

    own = nll_of(model=str(NETWORK))
    built_in = nll_of(hidden=50)
    assert list(own.index) == ["low_rank_guide", "mfvi"]
    errors = np.hypot(own["sem"], built_in["sem"])
    assert (abs(own["mean"] - built_in["mean"]) < 2 * errors).all()
    assert own["mean"]["mfvi"] < np.log(2 * np.sqrt(2 * np.pi * np.e)) + 0.5  # near the truth's
