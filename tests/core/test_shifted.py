"""Shifted sets as a task states them, and gaps and tails as they are cut from a table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from harness import InputError, Model, Repeat, Task
from harness.core.gaps import Shift
from harness.execution.fits.fitting import problem_of
from harness.execution.fits.task_archive import pack_task, task_bytes, task_from_bytes
from harness.workflows.run.preparing.instances import seen_digest

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 2))
Y = X[:, 0] + rng.normal(size=90)


def task_with(shifted, **fields):
    rows = {"x_train": X[:50], "y_train": Y[:50], "x_test": X[50:70], "y_test": Y[50:70]}
    return Task(model=Model(inputs=2), features=["a", "b"], shifted=shifted, **rows | fields)


def cut(typed, x, y, index=0, **fields):
    task = Task.cross_validate(x, y, Repeat(index=index), **fields)
    return Shift.read(typed).applied_to(task, index)


def test_a_frame_is_matched_by_its_names_and_a_set_survives_the_way_to_a_worker():
    frame = pd.DataFrame({"b": X[70:, 1], "other": 0.0, "a": X[70:, 0]})
    task = task_with({"far": (frame, Y[70:], {"angle": 30}), "odd": (X[70:] + 9, None)})
    sent = task_from_bytes(task_bytes(task))
    assert np.array_equal(sent.shifted["far"].x, X[70:])
    assert sent.shifted["far"].size.name == "angle"
    assert sent.shifted["odd"].y is None
    assert pack_task(sent).digest() == pack_task(task).digest() != pack_task(task_with({})).digest()
    assert seen_digest(task, None) == seen_digest(task_with({}), None)


@pytest.mark.parametrize(
    ("shifted", "message"),
    [
        ([(X[70:], Y[70:])], "must be a dict"),
        ({"far": X[70:]}, r"must be a tuple \(x, y\)"),
        ({"a@b": (X[70:], None)}, "cannot be named"),
        ({"test": (X[70:], None)}, "names the ordinary test rows"),
        ({"far": (X[70:, :1], None)}, "Give it the columns of x_train"),
        ({"far": (X[:0], None)}, "has no rows"),
        ({"far": (X[70:], Y[71:])}, "20 rows and y of .* has 19"),
        ({"far": (X[70:] * np.nan, None)}, "must be finite"),
        ({"far": (pd.DataFrame({"a": [1], "c": [2]}), None)}, "it lacks 'b'"),
        ({"far": (X[70:], Y[70:], [1, 2])}, "a number or one a row"),
        ({"far": (X[40:60], Y[40:60])}, "10 rows that the training rows have too"),
        ({"far": (X[40:60], None)}, "10 rows that the training rows have too"),
    ],
)
def test_bad_sets_are_refused(shifted, message):
    with pytest.raises(InputError, match=message):
        task_with(shifted)


@pytest.mark.parametrize(("kind", "held"), [("gap", range(30, 60)), ("tail", range(60, 90))])
def test_a_third_is_held_out_and_the_ordinary_rows_come_from_the_rest(kind, held):
    x = np.random.default_rng(1).permutation(90)
    task = cut(kind, x, 2.0 * x)
    rows = task.shifted[kind]
    assert sorted(rows.x[:, 0]) == list(held)
    assert np.array_equal(rows.y, 2 * rows.x[:, 0])
    assert sorted([*task.x_train[:, 0], *task.x_test[:, 0], *held]) == list(range(90))
    assert np.array_equal(x[task.test_rows], task.x_test[:, 0])
    nearest = np.abs(rows.x - task.x_train.T).min(axis=1)
    assert rows.size_from(task.x_train).values == pytest.approx(nearest / task.x_train.std())


@pytest.mark.parametrize(
    ("counts", "gap", "tail"),
    [
        ([25, 25, 25, 25], [1, 2], [3]),
        ([8, 17, 25, 50], [2], [3]),
        ([70, 10, 10, 10], [1], [2, 3]),
        ([10, 10, 80], [1], [2]),
    ],
)
def test_equal_values_are_never_cut_apart(counts, gap, tail):
    x = np.repeat(np.arange(len(counts)), counts)
    y = np.random.default_rng(0).normal(size=len(x))
    for kind, held in {"gap": gap, "tail": tail}.items():
        task = cut(kind, x, y)
        assert sorted(task.shifted[kind].x[:, 0]) == sorted(x[np.isin(x, held)])
        assert not np.isin(task.x_train, held).any()


def test_the_repeats_take_the_inputs_that_have_a_middle_in_turn():
    nearly_all_zero = np.where(np.arange(90) < 5, np.arange(90), 0)
    x = np.column_stack([np.ones(90), X[:, 0], X[:, 0] > 0, nearly_all_zero, X[:, 1]])
    held = [cut("gap", x, Y, index).shifted["gap"].held_range.feature for index in range(3)]
    assert held == ["x2", "x5", "x2"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("hole", "shift 'hole'"),
        ("gap:", "names no column"),
        ("gap:x9", "input 'x9'"),
        ("tail:x2", "at least 3 different values"),
    ],
)
def test_bad_shifts_are_refused(typed, message):
    with pytest.raises(InputError, match=message):
        cut(typed, np.column_stack([X[:, 0], X[:, 1] > 0]), Y)


def test_nothing_that_a_method_sees_depends_on_the_shifted_rows():
    """The problem holds the standardised rows, and the folds by which a method tunes itself."""
    task = cut("gap:x1", X, Y)
    is_shifted = np.isin(X[:, 0], task.shifted["gap"].x[:, 0])
    x = X.copy()
    x[is_shifted, 1] += 1000
    other = cut("gap:x1", x, np.where(is_shifted, -1000 * Y, Y))
    assert not np.array_equal(other.shifted["gap"].y, task.shifted["gap"].y)
    assert seen_digest(other, None) == seen_digest(task, None)
    first, second = problem_of(task, seed=0), problem_of(other, seed=0)
    assert np.array_equal(first.x, second.x)
    assert np.array_equal(first.y, second.y)
    assert np.allclose([first.x.mean(axis=0), first.x.std(axis=0) - 1], 0)
    for own, others in zip(first.folds(), second.folds(), strict=True):
        assert np.array_equal(own.held_out, others.held_out)


def test_copies_go_into_the_gap_together_and_count_as_one():
    task = cut("gap:x1", np.repeat(X, 3, axis=0), np.repeat(Y, 3))
    rows = task.shifted["gap"]
    assert len(rows.y) == 90
    assert not np.isin(rows.y, task.y_train).any()
    assert len(np.unique(rows.dependence.groups)) == 30


def test_no_shifted_row_has_a_group_that_is_trained_on():
    groups = np.arange(90) // 3
    task = cut("gap:x1", X, np.arange(90.0), groups=groups)
    rows = task.shifted["gap"]
    own_groups = groups[rows.y.astype(int)]
    assert not np.isin(own_groups, groups[task.y_train.astype(int)]).any()
    is_together = rows.dependence.groups[:, None] == rows.dependence.groups
    assert np.array_equal(is_together, own_groups[:, None] == own_groups)


def test_in_a_series_the_shifted_rows_come_after_the_training_rows():
    time = np.arange(90.0)
    task = cut("tail", np.column_stack([time, X[:, 0]]), time, index=2, time=time)
    assert task.shifted["tail"].y.min() > task.y_train.max()
    assert task.shifted["tail"].held_range.feature == "x2"  # x1's tail holds all the test rows
    with pytest.raises(InputError, match="no ordinary test rows"):
        cut("tail:x1", np.column_stack([time, X[:, 0]]), time, index=2, time=time)


def test_a_row_that_lacks_the_input_is_not_trained_on_as_if_it_lay_in_the_gap():
    x = X.copy()
    x[:9, 0] = np.nan
    task = cut("gap:x1", x, Y)
    assert len(task.y_train) + len(task.y_test) + len(task.shifted["gap"].y) == 81


def test_a_gap_joins_the_sets_that_the_task_has():
    task = Shift("gap").applied_to(task_with({"far": (X[70:], None)}), repeat=0)
    assert list(task.shifted) == ["far", "gap"]
    with pytest.raises(InputError, match="already"):
        Shift("gap").applied_to(task, repeat=0)
    with pytest.raises(InputError, match="reference"):
        Shift("tail").applied_to(replace(task, reference={"weights": X}), repeat=0)
