import numpy as np
import pytest

from harness import Fit, InputError, Model, Repeat, Samples, Task
from harness.core.scaling import Scaling
from harness.execution.fits.fitting import fit_and_predict

X = np.random.default_rng(0).normal(3, 2, size=(53, 2))
Y = X.sum(axis=1)


def test_five_repeats_test_every_row_once_and_the_sixth_reshuffles():
    folds = [Task.cross_validate(X, Y, Repeat(index=index)) for index in range(6)]
    assert sorted(np.concatenate([fold.test_rows for fold in folds[:5]])) == list(range(53))
    assert not set(folds[0].y_train) & set(folds[0].y_test)
    assert set(folds[5].test_rows) != set(folds[0].test_rows)


def test_scaling_and_filling_come_from_the_training_rows_alone():
    task = Task(
        x_train=[[1, 0.1], [3, 0.1], [np.nan, 0.1]],
        y_train=[0, 2, 4],
        x_test=[[100, 7], [np.nan, 0.1]],
        y_test=[1000, 0],
        model=Model(inputs=2),
        standardise=True,
    )
    scaling = Scaling.of(task)
    assert scaling.inputs(task.x_test).tolist() == [[98, 0], [0, 0]]
    assert (scaling.y_shift, scaling.y_scale) == pytest.approx((2, np.std([0, 2, 4])))


def test_draws_without_the_noise_column_are_refused():
    with pytest.raises(InputError, match="log of the noise sd"):
        Fit.from_draws(Model(inputs=2), np.zeros((10, 3)))


def test_a_miss_at_a_large_logit_costs_the_logit():
    labels = Model(inputs=1, bias=False, output="sigmoid", likelihood="bernoulli")
    predicted = Fit.from_draws(labels, np.full((4, 1), 50.0)).predict([[1.0], [1.0]])
    assert predicted.summarise(np.array([0.0, 1.0]), 0.9, 0).points["nll"] == pytest.approx([50, 0])


@pytest.mark.parametrize("count", [4, 400])
def test_the_floor_of_samples_is_the_noise_of_their_draws_even_if_they_are_sorted(count):
    def method(problem):
        rng = np.random.default_rng(0)
        return Fit(predict=lambda x: Samples(np.sort(rng.normal(size=(len(x), count)))))

    task = Task(x_train=X, y_train=Y, x_test=X, y_test=Y, model=Model(inputs=2))
    halves = np.sort(np.random.default_rng(1).normal(size=(2, 2000, count // 2)))
    expected = np.abs(halves[0] - halves[1]).mean()
    assert fit_and_predict(method, {}, task, 0).floor == pytest.approx(expected, rel=0.3)


def test_joint_draws_share_their_weights_across_points():
    draws = np.column_stack([np.random.default_rng(0).normal(size=(4000, 2)), np.zeros(4000)])
    fit = Fit.from_draws(Model(inputs=1), draws)
    joint = fit.sample_joint(np.array([[1.0], [2.0]]), 4000, np.random.default_rng(1))
    assert np.cov(joint) == pytest.approx(np.array([[3, 3], [3, 6]]), rel=0.1)
