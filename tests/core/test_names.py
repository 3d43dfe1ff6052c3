"""Where the user's columns have names, the names decide."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import harness
from harness import Fit, InputError, Model, Problem, Repeat, Task

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 2)), columns=["age", "dose"])
Y = pd.DataFrame({"gain": 3 * X["age"], "loss": X["dose"] - 5}) + 0.1 * RNG.normal(size=(40, 2))
TWO = Model(inputs=2, outputs=2)


def backwards(frame):
    return frame[frame.columns[::-1]]


@pytest.fixture(scope="module")
def fit():
    return harness.fit("linear", Problem(x=X, y=Y, model=TWO))


@pytest.mark.parametrize(
    "x",
    [
        backwards(X),
        backwards(X).assign(remark="unused"),
        backwards(X).rename(columns=str.upper),
        backwards(X).to_dict("list"),
        backwards(X).to_records(index=False),
        pd.DataFrame(X.to_numpy()),
    ],
)
def test_a_fit_takes_inputs_by_name(fit, x):
    assert np.array_equal(fit.predict(x).mean, fit.predict(X.to_numpy()).mean)
    for sample in (fit.sample_joint, fit.sample_mean):
        named, plain = (sample(each, 3, np.random.default_rng(0)) for each in (x, X.to_numpy()))
        assert np.allclose(named, plain)


def test_updates_take_inputs_and_outputs_by_name(fit):
    named = fit.update(backwards(X), backwards(Y)).update(backwards(X), backwards(Y))
    plain = fit.update(X.to_numpy(), Y.to_numpy()).update(X.to_numpy(), Y.to_numpy())
    assert np.allclose(named.predict(backwards(X)).mean, plain.predict(X.to_numpy()).mean)


def test_a_mismatch_is_refused_with_both_lists(fit):
    with pytest.raises(InputError, match=r"'age'.*'mass', but 'age'.*'dose' are needed"):
        fit.predict(X.rename(columns={"dose": "mass"}))
    with pytest.raises(InputError, match=r"'age'.*'dose', but 'gain'.*'loss' are needed"):
        fit.update(X, X)
    with pytest.raises(InputError, match=r"x_train has the columns.*pass an array"):
        Task(x_train=X, y_train=Y, model=TWO, features=["a", "b"])


def test_a_tasks_problem_and_a_fit_from_draws_know_the_names():
    problem = harness.problem("collinear")
    x = pd.DataFrame(problem.x, columns=[f"x{i + 1}" for i in range(problem.model.inputs)])
    draws = RNG.normal(size=(10, problem.model.n_parameters))
    for fit in (harness.fit("linear", problem), Fit.from_draws(problem.model, draws)):
        named, plain = (fit.predict(each).coordinates() for each in (backwards(x), problem.x))
        assert np.allclose(named["predicted mean"], plain["predicted mean"])


def test_a_problem_keeps_its_names_with_fewer_rows_and_loses_them_with_another_model():
    problem = Problem(x=X, y=Y, model=TWO)
    assert problem.take(np.arange(5)).model.column_names.inputs == ("age", "dose")
    narrower = replace(problem, x=problem.x[:, :1], model=replace(problem.model, inputs=1))
    assert not narrower.model.column_names.inputs
    assert problem.model == TWO and not TWO.column_names.inputs


def test_a_task_matches_its_test_rows_to_its_training_rows():
    task = Task(x_train=X, y_train=Y, x_test=backwards(X), y_test=backwards(Y), model=TWO)
    assert (task.features, task.target) == (("age", "dose"), ("gain", "loss"))
    assert np.array_equal(task.x_test, X) and np.array_equal(task.y_test, Y)


def test_given_names_choose_the_columns_of_a_table():
    names = {"features": ["dose", "age"], "target": ["loss", "gain"]}
    named = Task.cross_validate(X.assign(remark="unused"), Y, Repeat(), **names)
    assert np.array_equal(named.x_test, backwards(X).iloc[named.test_rows])
    assert np.array_equal(named.y_test, backwards(Y).iloc[named.test_rows])
    assert Task.cross_validate(X, Y["gain"], Repeat()).features == ("age", "dose")
    assert Task.cross_validate(pd.DataFrame(X.to_numpy()), Y, Repeat()).features == ("x1", "x2")
