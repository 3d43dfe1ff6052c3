"""Copies, groups and time in the folds of a table, in tuning, and in a stream."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris

import harness
from harness import Fit, InputError, Model, Normal, Problem, Repeat, Task, Unsupported
from harness.core.copies import find_copies
from harness.execution.fits.fitting import call_method, problem_of
from harness.execution.fits.task_archive import pack_task, task_bytes, task_from_bytes
from harness.execution.protocols.online import Online
from harness.plugins.options import Tune
from harness.workflows.run.preparing.instances import seen_digest


def copied(x, y, times=3):
    return np.repeat(x, times, axis=0) * 1.0, np.repeat(y, times, axis=0) * 1.0


def noise_thrice(rng):
    return copied(rng.normal(size=(60, 3)), rng.normal(size=60))


def with_gaps(rng):
    x = np.where(rng.random((60, 3)) < 0.3, np.nan, rng.normal(size=(60, 3)))
    return copied(x, rng.normal(size=60))


def resampled_scores(rng):
    rows = rng.integers(500, size=500)
    return rng.integers(10, size=(500, 5))[rows], rng.integers(2, size=500)[rows]


def few_labels(rng):
    x = rng.integers(3, size=(300, 3))
    return x, x.sum(axis=1) + rng.normal(size=300) > 3


def votes_of_two_parties(rng):
    party = rng.integers(2, size=400)
    return rng.random((400, 16)) < np.where(party, 0.92, 0.08)[:, None], party


def rounded_line(rng):
    age = rng.integers(18, 80, size=1000)
    return age[:, None], np.rint(age + rng.normal(size=1000))


def idle_customers(rng):
    is_active = rng.random(300) < 0.7
    return rng.exponential(size=(300, 4)) * is_active[:, None], rng.random(300) * is_active


def folds(x, y, **ties):
    return [Task.cross_validate(x, y, Repeat(index=index), **ties) for index in range(5)]


@pytest.mark.parametrize(
    ("make", "has_copies"),
    [
        (noise_thrice, True),
        (with_gaps, True),
        (resampled_scores, True),
        (lambda rng: copied(rng.normal(size=(60, 1)), rng.integers(2, size=60)), True),
        (lambda rng: copied(rng.integers(2, size=(60, 2)), rng.normal(size=60)), True),
        (lambda rng: copied(rng.normal(size=(60, 2)), rng.normal(size=(60, 2)), 2), True),
        (few_labels, False),
        (votes_of_two_parties, False),
        (rounded_line, False),
        (idle_customers, False),
    ],
)
def test_copies_are_told_from_rows_that_are_alike_by_chance(make, has_copies):
    for seed in range(10):
        x, y = make(np.random.default_rng(seed))
        assert (find_copies(x * 1.0, y * 1.0) is not None) == has_copies


@pytest.mark.parametrize("load", [load_diabetes, load_breast_cancer, load_digits, load_iris])
def test_tables_without_copies_keep_their_plain_folds(load):
    x, y = load(return_X_y=True)
    task = Task.cross_validate(x, y, Repeat())
    rows = np.arange(len(y))
    assert task.test_rows.tolist() == Task.cross_validate(rows, rows, Repeat()).test_rows.tolist()
    assert task.groups is None and not task.note


def test_gp_learns_nothing_from_copies_of_noise_and_keeps_its_noise():
    x, y = noise_thrice(np.random.default_rng(0))
    losses = []
    for task in folds(x, y):
        assert "120 exact duplicates" in task.note
        assert np.unique(task.groups, return_counts=True)[1].tolist() == [3] * 12
        fit = harness.fit("gp", Problem(x=task.x_train, y=task.y_train, model=task.model))
        predicted = fit.predict(task.x_test)
        losses.append(-stats.norm.logpdf(task.y_test, predicted.mean, predicted.sd).mean())
        once = np.unique(task.y_train, return_index=True)[1]
        alone = Problem(x=task.x_train[once], y=task.y_train[once], model=task.model)
        assert predicted.sd == pytest.approx(harness.fit("gp", alone).predict(task.x_test).sd, 0.01)
    assert 1.3 < np.mean(losses) < 1.9  # the entropy of the noise is 1.42


@pytest.mark.parametrize(
    "ties",
    [
        {"groups": np.arange(180) // 6},  # copies lie within a group
        {"groups": np.arange(180) % 90},  # they join a few groups
        {"groups": (np.arange(180) + 1) // 18},  # they chain all groups into one
        {"time": np.arange(180) // 3},
        {"time": np.random.default_rng(0).permutation(180)},
        {"time": np.arange(180), "groups": np.arange(180) % 90},
    ],
)
def test_neither_a_copy_nor_a_group_nor_the_future_reaches_the_training_rows(ties):
    x, y = noise_thrice(np.random.default_rng(0))
    for task in folds(x, y, **ties):
        assert not set(task.y_train) & set(task.y_test)
        if "groups" in ties:
            assert not set(task.train_groups) & set(task.groups)
        if "time" in ties:
            assert task.train_time.max() < task.time.min()
        else:
            assert len(task.y_train) > 120


def patients():
    """Each patient's rows lie close together and share an effect, which no input explains."""
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(50), 6)
    x = rng.normal(size=(50, 3))[patient] + 0.01 * rng.normal(size=(300, 3))
    return x, rng.normal(size=50)[patient] + 0.1 * rng.normal(size=300), patient


def nearest(problem, *, trust=1.0):
    """Leans on the nearest training row, and is the surer the more it does."""

    def predict(x):
        closest = ((x[:, None] - problem.x) ** 2).sum(axis=2).argmin(axis=1)
        return Normal(trust * problem.y[closest], 1.1 - trust)

    return Fit(predict=predict, own_model=True)


@pytest.mark.parametrize("tie", ["groups", "time"])
def test_tuning_follows_groups_and_time_also_on_fewer_rows(tie):
    x, y, patient = patients()
    tuned = {"trust": Tune((0.0, 0.9))}
    task = Task.cross_validate(x, y, Repeat(index=4), **{tie: patient})
    for each in (task, task_from_bytes(task_bytes(task.with_training_rows(np.arange(150))))):
        assert call_method(nearest, problem_of(each, 0), tuned).chosen == {"trust": 0.0}
    unaware = Task.cross_validate(x, y, Repeat(index=4))
    assert call_method(nearest, problem_of(unaware, 0), tuned).chosen == {"trust": 0.9}


def test_a_stream_predicts_no_row_from_its_own_group_and_tunes_by_groups():
    x, y, patient = patients()
    task = Task.cross_validate(x, y, Repeat(), groups=patient)
    online = Online(start=60, batch=45)
    leaning = online.run(nearest, {"trust": 0.9}, task, 0, level=0.9, shared_seed=0)
    assert leaning.curves["n_train"].tolist() == [108, 150, 198, 240]
    assert leaning.curves["nll"].mean() > 5  # from its own group it would be near 0
    tuned = online.run(nearest, {"trust": Tune((0.0, 0.9))}, task, 0, level=0.9, shared_seed=0)
    assert tuned.curves["nll"].max() < 2


@pytest.mark.parametrize("count", [1, 2, 4, 30])
def test_validation_folds_keep_any_number_of_groups_and_times_apart(count):
    x = np.arange(60.0)
    codes = np.arange(60) * count // 60
    for ties in ({"groups": codes}, {"time": codes}, {"groups": codes, "time": np.arange(60)}):
        splits = Problem(x=x, y=x, model=Model(inputs=1), **ties).folds()
        assert splits
        for kept, held_out in splits:
            assert len(kept) and len(held_out) and not set(kept) & set(held_out)
            assert count == 1 or not set(codes[kept]) & set(codes[held_out])
            assert count == 1 or "time" not in ties or kept.max() < held_out.min()


def test_validation_folds_keep_copies_together_and_refuse_groups_of_other_rows():
    x, y = noise_thrice(np.random.default_rng(0))
    for kept, held_out in Problem(x=x, y=y, model=Model(inputs=3)).folds():
        assert not set(y[kept]) & set(y[held_out])
    with pytest.raises(InputError, match=r"problem\.take"):
        Problem(x=x, y=y, model=Model(inputs=3), groups=[1, 2]).folds()


@pytest.mark.parametrize("method", ["tagi[epochs=10]", "dropout[epochs=100]", "ensemble"])
def test_a_network_that_tunes_itself_covers_new_patients(method):
    x, y, patient = patients()
    model = Model(inputs=3, hidden=(50,))
    problem = Problem(x=x[:180], y=y[:180], model=model, groups=patient[:180])
    scores = harness.fit(method, problem).predict(x[180:]).summarise(y[180:], 0.9, 0).points
    assert scores["nll"].mean() < 2.2


def test_a_fault_in_tuning_is_not_hidden_by_a_value_that_is_unsupported():
    def method(problem, *, error):
        raise {"reach": Unsupported, "fault": KeyError}[error]("no")

    with pytest.raises(KeyError):
        call_method(method, harness.problem("collinear"), {"error": Tune(("reach", "fault"))})


def test_the_training_groups_count_for_the_cache_but_not_for_merging_folders():
    x, y, patient = patients()
    rows = {"x_train": x, "y_train": y, "x_test": x, "y_test": y, "model": Model(inputs=3)}
    tasks = [Task(**rows), Task(**rows, train_groups=patient), Task(**rows, train_time=patient)]
    assert len({pack_task(task).digest() for task in tasks}) == 1
    assert len({seen_digest(task, code=None) for task in tasks}) == 3
