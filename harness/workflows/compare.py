"""`compare`: is a new model better than an old one, on the same rows?"""

from pathlib import Path

import pandas as pd

from harness.base.errors import InputError
from harness.report.content.comparison.paired import comparison_lines, comparison_section
from harness.results.comparisons.comparison import as_number, compare_rows
from harness.results.comparisons.row_scores import RowScores
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import ComparisonRecord, Difference
from harness.workflows.evaluate.evaluation import Evaluation
from harness.workflows.load import Results

_NEW_NAME = "The new model"
_OLD_NAME = "the old one"


class Comparison:
    """What `compare` found.

    Attributes:
        verdict, reason: the new model is `better`, `worse`, `tied` or `undecided`, by the main
            proper score that both have.
        metrics: by metric, `old`, `new`, their `difference` with its interval from `low` to `high`,
            its `p_value` and its `verdict`. The first row is the main score.
        places: the same in parts of the input space. Empty unless these are shown to differ.

    >>> y = np.random.default_rng(0).normal(size=500)
    >>> same = harness.evaluate(None, y, harness.Normal(np.zeros(500), 1))
    >>> harness.compare(same, same).metrics.loc["crps", ["difference", "verdict"]].tolist()
    [np.float64(0.0), 'tied']
    """

    def __init__(self, record: ComparisonRecord) -> None:
        self._record = record
        self.verdict = record.verdict
        self.reason = record.reason
        self.metrics = _frame(record.metrics).drop(columns=["place", "n"]).set_index("metric")
        self.places = _frame(record.places).drop(columns="metric")

    def __repr__(self) -> str:
        return "\n".join(comparison_lines(self._record, _NEW_NAME, _OLD_NAME))

    def _repr_html_(self) -> str:
        from harness.report.render.notebook import notebook_html

        return notebook_html(comparison_section(self._record, _NEW_NAME, _OLD_NAME))


def compare(
    old: Evaluation | Results | str | Path, new: Evaluation | Results | str | Path
) -> Comparison:
    """Test two models on the same rows, paired by row, or by group where rows have one.

    Args:
        old, new: each an evaluation, or the folder that one wrote. They may predict in different
            forms, and have different inputs. The test uses `new`'s error rate.

    >>> y = np.random.default_rng(0).normal(0, 2, 2000)
    >>> old, new = (harness.evaluate(None, y, harness.Normal(0 * y, sd)) for sd in (1, 2))
    >>> harness.compare(old, new).verdict
    'better'
    """
    return Comparison(compare_rows(row_scores(old), row_scores(new)))


def row_scores(given: object) -> RowScores:
    """Each row's scores, from an evaluation or from the folder that one wrote."""
    if isinstance(given, Evaluation):
        return given._scored.row_scores()
    if not isinstance(given, Results | str | Path):
        raise InputError(
            f"Compare what evaluate returned, or its folder; got {type(given).__name__}."
        )
    folder = RunFolder(given.path if isinstance(given, Results) else given)
    if folder.manifest.kind != "evaluate":
        raise InputError(
            f"{folder.path} holds a run, or several models. Give the folder of one evaluation."
        )
    task = folder.manifest.tasks[0]
    method = folder.manifest.methods[0]
    return RowScores.stored(folder, task, method.label)


def _frame(rows: list[Difference]) -> pd.DataFrame:
    """The differences as a table, with one row each."""
    frame = pd.DataFrame([row.model_dump() for row in rows], columns=list(Difference.model_fields))
    numbers = ["old", "new", "difference", "low", "high"]
    frame[numbers] = frame[numbers].map(as_number)
    return frame
