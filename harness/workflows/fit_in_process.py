"""`problem` and `fit`: one task's problem and one method's fit, in this process."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError
from harness.base.settings import whole_number
from harness.core.fit import Fit
from harness.core.names import ColumnNames, Columns
from harness.core.problem import Problem
from harness.execution.fits.fitting import call_method, problem_of
from harness.execution.fits.private_state import PrivateState
from harness.plugins.built_in import is_built_in
from harness.plugins.describe import Kind
from harness.plugins.load import forget
from harness.plugins.select import Selected, select
from harness.workflows.run.preparing.instances import fit_seed, make_repeat
from harness.workflows.run.tasks.sources import plugin_source


def fit(method: str | Path, problem: Problem) -> Fit:
    """Fit one method in this process, where it can be debugged.

    Args:
        method: as for `--methods`, such as "nuts[draws=200]" or "./mine.py".
        problem: taken as it is: nothing is standardised.

    As in a run, the method finds the global generators seeded by `problem.seed`, and Pyro's
    parameter store empty. Your own stay as they are. Where the problem's columns have names, the
    fit's functions take a DataFrame's by them.

    >>> x = np.linspace(0, 1, 200)
    >>> model = harness.Model(inputs=1, noise=harness.Noise.known(0.1))
    >>> fit = harness.fit("linear", harness.Problem(x=x, y=2 * x, model=model))
    >>> fit.predict(np.array([[0.5]])).mean.round(1)
    array([1.])
    """
    selected = select_one(method)
    if not is_built_in(selected.plugin):
        # Its global variables, or a file that it reads on import, may have changed since a fit.
        forget(selected.source)
    private = PrivateState(selected.source, problem.seed)

    for_method = problem
    if problem.model.takes_rows:  # it gets copies of them, since a method may edit them
        for_method = replace(problem, x=problem.x.copy(), y=problem.y.copy())
    with private.entered() as function:
        fitted = call_method(function, for_method, selected.options)
    return _for_a_person(fitted, problem.model.column_names, private)


def _for_a_person(fitted: Fit, names: ColumnNames, private: PrivateState) -> Fit:
    """The fit, with functions that take any kind of inputs and run in the method's own state.

    Methods count on NumPy arrays, as a run passes them; a person may pass a list or a frame.
    """

    def taking_any_inputs(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(x: Columns, *arguments: object, **keywords: object) -> Any:
            inputs = names.read_inputs(x)
            with private.entered():
                return function(inputs, *arguments, **keywords)

        return call

    def update(x: Columns, y: Columns) -> Fit:
        assert fitted.update
        later = taking_any_inputs(fitted.update)(x, names.read_targets(y))
        return _for_a_person(later, names, private)

    return replace(
        fitted,
        predict=taking_any_inputs(fitted.predict),
        sample_joint=fitted.sample_joint and taking_any_inputs(fitted.sample_joint),
        sample_mean=fitted.sample_mean and taking_any_inputs(fitted.sample_mean),
        uncertainty=fitted.uncertainty and taking_any_inputs(fitted.uncertainty),
        update=update if fitted.update else None,
    )


def problem(task: str | Path, *, repeat: int = 0, seed: int = 0, method: str = "") -> Problem:
    """What a method is given in one repeat of a task, standardised where the task asks for that.

    Args:
        task: as for `--tasks`, such as "quartic[n_train=20]" or "./mine.py".
        repeat, seed: as in a run.
        method: a method's name. With it, `Problem.seed` is the one that a run gives that method.

    >>> harness.problem("quartic[n_train=20]", repeat=3).x.shape
    (20, 1)
    """
    source = plugin_source(select_one(task, "task"))
    repeat = whole_number("repeat", repeat, least=0)
    seed = whole_number("seed", seed, least=0)
    method_name = select_one(method).plugin.name if method else ""

    one_repeat, _ = make_repeat(source, repeat, seed)
    as_in_a_run = problem_of(one_repeat, fit_seed(seed, source, repeat, method_name))
    if not one_repeat.features:
        return as_in_a_run
    names = ColumnNames(tuple(one_repeat.features), tuple(one_repeat.output_names))
    return replace(as_in_a_run, model=as_in_a_run.model.with_column_names(names))


def select_one(typed: str | Path, kind: Kind = "method") -> Selected:
    """The one plugin that `typed` names. A list or a grid is refused."""
    selected = select(kind, typed)
    if len(selected) != 1:
        raise InputError(f"Name one {kind}; '{typed}' names {len(selected)}.")
    return selected[0]
