"""A fit's draws by name, whole and unthinned, for `--keep-draws`."""

from harness.base.arrays import Array
from harness.base.wording import on_one_line
from harness.core.cost import WARMUP_EVALUATIONS
from harness.core.fit import Fit
from harness.core.model import Model
from harness.tabular.draws.chains import FileDraws


def kept_draws(fit: Fit, model: Model) -> FileDraws | None:
    """A fit's draws as a file holds them, or None if it has none. A point estimate is one draw."""
    if fit.weights is None:
        return None
    warning = on_one_line(fit.note) or "It did not converge."
    return FileDraws(
        values=_by_name(fit.weights, model, fit.own_model),
        chains=fit.chains,
        divergences=fit.divergences,
        evaluations=fit.evaluations,
        warmup_evaluations=fit.diagnostics.get(WARMUP_EVALUATIONS),
        warning="" if fit.converged else warning,
    )


def _by_name(theta: Array, model: Model, own_model: bool) -> dict[str, Array]:
    """The draws under the model's names, if they are draws of all its parameters."""
    if own_model:  # they must not pass for draws of the task's model
        return {"own_weights": theta}
    if theta.shape[1] < model.n_parameters:  # the method left out the noise
        return {"weights": theta}
    return model.constrain(theta)
