"""The statements that no method can infer, which NumPyro and Pyro have in common."""

from collections.abc import Collection

from harness.base.errors import InputError
from harness.base.wording import listed_quoted

# Unconstrained values at which a bound that is a parameter shows whether it can pass the data.
TRIED_VALUES = (0.0, -3.0, 3.0, -10.0, 10.0)


def refuse_unusable_sites(
    library: str,
    names: Collection[str],
    *,
    discrete: list[str],
    params: list[str],
    subsampling: list[str],
    further_cure_for_params: str = "",
) -> None:
    """Raise for the first kind of site that no method can infer.

    `names` are those of all sites. The others name the discrete latent ones, and so on.
    """
    # `obs_mask` splits a site in two, and keeps its name for their union.
    split = [
        name for name in names if f"{name}_observed" in names and f"{name}_unobserved" in names
    ]
    if split:
        raise InputError(
            f"With obs_mask, the site {listed_quoted(split)} gets a latent value with no prior for "
            "every observed row. Leave rows out with the handler `mask` instead."
        )
    if discrete:
        raise InputError(
            f"The model has discrete latent sites ({listed_quoted(discrete)}), and the methods "
            "take continuous ones only. Sum them out, for instance with MixtureSameFamily."
        )
    if params:
        raise InputError(
            f"Nothing would infer the {library}.param {listed_quoted(params)}. Sample it from a "
            f"prior. {further_cure_for_params}".strip()
        )
    if subsampling:
        raise InputError(
            f"The plate {listed_quoted(subsampling)} subsamples its rows. Remove subsample_size."
        )
