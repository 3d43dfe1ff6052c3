"""The examples of other engines as plugins, with the real packages."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.workflows.check.counting.counted import CountedNetwork
from harness.workflows.check.problems import LINEAR

ROOT = Path(__file__).parents[2]
NUTPIE = ROOT / "examples/nutpie_nuts.py"
EMCEE = ROOT / "examples/emcee_stretch.py"


@pytest.mark.parametrize("example", [NUTPIE, EMCEE], ids=lambda path: path.stem)
def test_the_docs_show_the_file(example):
    assert example.read_text() in (ROOT / "docs/plugin-reference.md").read_text()


@pytest.mark.parametrize(
    "method", [f"{NUTPIE}[chains=2,tune=200]", f"{EMCEE}[steps=2000]"], ids=["nutpie", "emcee"]
)
def test_it_is_accurate_on_an_exact_task(run, method):
    (fit,) = run(method, "ridge[dimensions=2,ratio=3]").fits.itertuples()
    assert fit.posterior_verdict == "accurate"
    assert fit.converged


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [f"{NUTPIE}[tune=50,draws=20]", f"{EMCEE}[warmup=0,steps=100]"],
    ids=["nutpie", "emcee"],
)
def test_its_count_is_that_of_its_calls(method):
    x = np.random.default_rng(0).normal(size=(16, 2))
    model = CountedNetwork.like(LINEAR, rows=16)
    fit = harness.fit(method, harness.Problem(x=x, y=x.sum(axis=1), model=model))
    assert fit.evaluations == model.calls.count().every


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "words"),
    [
        (f"{NUTPIE}[chains=2]", "divergences. Reparameterise"),
        (f"{EMCEE}[steps=500]", "emcee: The chain is shorter than 50 times"),
    ],
    ids=["nutpie", "emcee"],
)
def test_the_engines_own_warning_is_passed_on(method, words):
    fit = harness.fit(method, harness.problem("eight-schools[centred=true]"))
    assert not fit.converged
    assert words in fit.note
