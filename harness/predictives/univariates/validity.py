"""Find the rows in which a univariate, or one that it is made of, has invalid parameters."""

import numpy as np

from harness.predictives.parts.flaws import Flaw
from harness.predictives.univariates.families import ScipyFamily, parameter_flaw
from harness.predictives.univariates.foreign import ForeignUnivariate, TransformedUnivariate
from harness.predictives.univariates.interface import Univariate
from harness.predictives.univariates.mixtures import MixtureUnivariate


def flaws_of(univariate: Univariate) -> list[Flaw]:
    """The flaws of its parameters, as far as they can be told without the targets."""
    if isinstance(univariate, ScipyFamily):
        flaw = parameter_flaw(univariate)
        return [flaw] if flaw else []
    if isinstance(univariate, TransformedUnivariate):
        return flaws_of(univariate.base)
    if isinstance(univariate, MixtureUnivariate):
        flaws = []
        for part in univariate.parts:
            flaws += flaws_of(part)
        return flaws
    if isinstance(univariate, ForeignUnivariate):
        return _flaws_of_foreign(univariate)
    return []


def _flaws_of_foreign(univariate: ForeignUnivariate) -> list[Flaw]:
    """The rows that have no support, which is all that hidden parameters show of being invalid."""
    is_wrong = np.asarray(np.isnan(univariate.ends).any(axis=0))
    if not is_wrong.any():
        return []
    message = (
        f"The parameters of row {is_wrong.argmax()} (counting from 0) are invalid for "
        f"{univariate.name}. Correct the prediction."
    )
    return [Flaw(is_wrong, f"the parameters must be valid for {univariate.name}", message)]
