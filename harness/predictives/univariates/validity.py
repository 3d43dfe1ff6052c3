"""Find the rows in which a law, or one that it is made of, has invalid parameters."""

import numpy as np

from harness.predictives.parts.flaws import Flaw
from harness.predictives.univariates.families import ScipyFamily, parameter_flaw
from harness.predictives.univariates.foreign import ForeignUnivariate, TransformedUnivariate
from harness.predictives.univariates.interface import Univariate
from harness.predictives.univariates.mixtures import MixtureUnivariate


def flaws_of(law: Univariate) -> list[Flaw]:
    """Empty where every row is valid, as far as can be told without its target."""
    if isinstance(law, ScipyFamily):
        flaw = parameter_flaw(law)
        return [flaw] if flaw else []
    if isinstance(law, TransformedUnivariate):
        return flaws_of(law.base)
    if isinstance(law, MixtureUnivariate):
        return [flaw for part in law.parts for flaw in flaws_of(part)]
    if isinstance(law, ForeignUnivariate):
        return _flaws_of_foreign(law)
    return []


def _flaws_of_foreign(law: ForeignUnivariate) -> list[Flaw]:
    """Its parameters are hidden, but an invalid row has no support."""
    is_wrong = np.asarray(np.isnan(law.ends).any(axis=0))
    if not is_wrong.any():
        return []
    message = (
        f"The parameters of row {is_wrong.argmax()} (counting from 0) are invalid for "
        f"{law.name}. Correct the prediction."
    )
    return [Flaw(is_wrong, f"the parameters must be valid for {law.name}", message)]
