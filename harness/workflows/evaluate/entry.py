"""`evaluate` in Python: scores and a trust map for predictions made anywhere."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from harness.base.settings import Settings, given_settings
from harness.predictives import Predictive
from harness.predictives.interface import require_predictive
from harness.workflows.evaluate.evaluation import Evaluation, evaluation_of
from harness.workflows.evaluate.in_memory import predictions_in_memory
from harness.workflows.evaluate.saving import save_evaluation
from harness.workflows.evaluate.scored_predictions import ScoredPredictions


def evaluate(
    x: object,
    y: ArrayLike,
    predictive: Predictive,
    *,
    features: Sequence[str] | None = None,
    groups: object = None,
    time: object = None,
    positive: object = None,
    reference: Predictive | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    pdf: bool = False,
    **settings: Any,
) -> Evaluation:
    """Score predictions at held-out inputs, and map where they can be trusted.

    Args:
        x: the inputs: a DataFrame, or an array of shape (points, features). Rows are matched to
            `y` and to the predictions by position. With None, the map is drawn over the
            prediction itself.
        y: the observed targets or labels, shape (points,); for several outputs, (points, outputs).
        predictive: the predictions, such as `Normal(mean, sd)`.
        features: names an array's columns, or selects a DataFrame's.
        groups: marks rows that belong together, such as one customer's: the name of one of x's
            columns, a list of names, or one value a row. A named Series acts as a column of that
            name. By default an id in x is used where the errors go together by it; "none"
            declines that.
        time: orders the rows of a series: a column's name, or one number or date a row. By
            default a date in x, or the rows' order, is used likewise; "none" declines.
        positive: the label that a Bernoulli's p is about, where that is not obvious.
        reference: a second model's predictions, to measure the distance to.
        seed: fixes the randomised ranks of draws.
        out: where to write a run folder with a report. By default nothing is written.
        overwrite: replace a run in `out`.
        pdf: write the figures as PDF too.
        **settings: `leaf_size`, `sides`, `partition`, `alpha`, `level`, `error_rate` and
            `tolerance`, as in docs/trust-maps.md.

    >>> rng = np.random.default_rng(0)
    >>> x, y = rng.random((2000, 2)), rng.normal(0, 2, 2000)
    >>> result = harness.evaluate(x, y, harness.Normal(np.zeros(2000), 1))
    >>> result.verdict, result.reason
    ('rejected', 'intervals 2.0 times too narrow')
    """
    Settings(**given_settings(settings))  # a misspelt setting is refused before any work
    require_predictive(predictive, "Wrap predictions in")
    if reference is not None:
        require_predictive(reference, "Wrap predictions in")

    given = predictions_in_memory(
        x,
        y,
        predictive,
        features=features,
        groups=groups,
        time=time,
        positive=positive,
        reference=reference,
    )
    scored = ScoredPredictions(given, settings, seed)

    if out is not None:
        command = _call_in_words({**settings, "seed": seed}, {"groups": groups, "time": time})
        model = Path(out).resolve().name
        save_evaluation(scored, out, model, command, overwrite=overwrite, pdf=pdf)
    for warning in scored.warnings:  # a script may read the numbers and never the notes
        warnings.warn(warning.message, stacklevel=2)
    return evaluation_of(scored)


def _call_in_words(settings: Mapping[str, object], ties: Mapping[str, object]) -> str:
    """The call as its run folder records it. Of the `ties`, only a column's name is spelled out."""
    arguments = ["x", "y", "predictive"]
    for name, value in settings.items():
        arguments.append(f"{name}={value!r}")
    for name, value in ties.items():
        if isinstance(value, str):
            arguments.append(f"{name}={value!r}")
        elif value is not None:
            arguments.append(f"{name}=...")
    return f"harness.evaluate({', '.join(arguments)})"
