"""What every form must do alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from harness import Bernoulli, Normal, NormalMixture, Predictive, Samples
from harness.base.archive import DamagedArchive

VALUES = np.random.default_rng(0).normal(size=(6, 40))
Y = np.array([0.0, 1, 1, 0, 1, 0])
FORMS = [
    Normal(VALUES[:, 0], np.exp(VALUES[:, 1])),
    NormalMixture(VALUES, np.exp(VALUES[:1] / 2)),
    NormalMixture(VALUES, np.exp(VALUES[:, :1])),
    Samples(VALUES),
    Bernoulli(expit(VALUES)),
]
every_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: type(form).__name__)


def means(form, y=Y):
    points = form.summarise(y, 0.9, seed=0).points
    return points.get("mean", points.get("p"))


@every_form
def test_it_comes_back_from_its_bytes(form):
    again = Predictive.from_bytes(form.to_bytes())
    assert type(again) is type(form)
    np.testing.assert_equal(vars(again), vars(form))


@every_form
def test_rows_can_be_taken(form):
    rows = np.array([4, 1])
    assert_allclose(means(form.take(rows), Y[rows]), means(form)[rows])


@every_form
def test_its_draws_have_its_mean_and_sd(form):
    draws = form.draw(100_000, np.random.default_rng(1))
    assert_allclose(draws.mean(axis=1), means(form), atol=0.04)
    if (sd := form.summarise(Y, 0.9, seed=0).points.get("sd")) is not None:
        assert_allclose(draws.std(axis=1), sd, rtol=0.03)


def test_an_unknown_tag_is_an_error_and_never_another_form():
    stored = Samples(VALUES).to_archive()
    with pytest.raises(DamagedArchive, match="Novel"):
        Predictive.from_json(stored.header | {"tag": "Novel"}, stored.group("arrays"))
