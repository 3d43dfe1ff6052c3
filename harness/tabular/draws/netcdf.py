"""ArviZ's layout of draws, in both directions: a tree of groups whose arrays have chain and draw.

The group `posterior` holds the draws, `sample_stats` what the sampler recorded of each, and
`warmup_sample_stats` the same of a warm-up that was saved. What the harness knows only of a whole
fit, such as its evaluations, travels in the attributes of `posterior`.
"""

import io
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed_quoted
from harness.tabular.draws.chains import Chain, FileDraws
from harness.tabular.draws.names import is_engines_own, name_in_tree
from harness.tabular.draws.transitions import IS_WARMUP, Transitions, skips_numbers, statistic

_LIBRARY = "bayes-harness"  # marks the files that `as_tree` wrote
# The fields of `FileDraws` that become attributes.
_COUNTS = ("divergences", "evaluations", "warmup_evaluations")
_USED_GROUPS = {"/", "/posterior", "/sample_stats", "/warmup_sample_stats"}


def as_tree(draws: FileDraws) -> xr.DataTree:
    """The draws in ArviZ's layout. Independent draws become one chain."""
    variables = {}
    for model_name, values in draws.by_chain().items():
        name = name_in_tree(model_name)
        element_axes = [f"{name}_dim_{axis}" for axis in range(values.ndim - 2)]
        variables[name] = (["chain", "draw", *element_axes], values)

    posterior = xr.Dataset(variables, attrs=_attributes_of(draws))
    numbered = {axis: np.arange(size) for axis, size in posterior.sizes.items()}
    return xr.DataTree.from_dict({"posterior": posterior.assign_coords(numbered)})


def _attributes_of(draws: FileDraws) -> dict[str, object]:
    """What is known of the whole fit. `_with_attributes` reads it back."""
    attributes = {"inference_library": _LIBRARY, "independent_draws": int(draws.chains is None)}
    for name in _COUNTS:
        count = getattr(draws, name)
        if count is not None:
            attributes[name] = count
    if draws.warning:
        attributes["warning"] = draws.warning
    if draws.data_digest:
        attributes["data_digest"] = draws.data_digest
    return attributes


def chains_in_netcdf(content: bytes, source: str) -> list[Chain]:
    """The chains in a netCDF file's bytes. Without a group `posterior`, its root is taken."""
    groups = _read_groups(content, source)
    posterior = groups.get("/posterior", groups["/"])
    if "draw" not in posterior.dims:
        raise InputError(
            f"{source} has no group 'posterior' with the dimensions chain and draw; its groups are "
            f"{listed_quoted(list(groups))}. Save the draws with ArviZ's to_netcdf."
        )
    if "chain" not in posterior.dims:
        posterior = posterior.expand_dims("chain")
    count = posterior.sizes["chain"]
    if not count:
        raise InputError(f"{source} holds no chain. Give the draws of a finished run.")

    chains = []
    for position, label in enumerate(posterior["chain"].values):
        chain_source = source if count == 1 else f"chain {label} of {source}"
        chain = _chain(posterior.isel(chain=position), groups, chain_source)
        chains.append(_with_attributes(chain, posterior.attrs, count))
    return chains


def _read_groups(content: bytes, source: str) -> dict[str, xr.Dataset]:
    """The file's groups by their paths. Only those used are loaded: predictions may be vast."""
    is_classic = content.startswith(b"CDF")  # xarray writes it where HDF5 is not installed
    options: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "access"}
    if is_classic:
        options = {"engine": "scipy"}
    try:
        with xr.open_datatree(io.BytesIO(content), decode_times=False, **options) as tree:
            groups = {node.path: node.to_dataset() for node in tree.subtree}
            for path in groups.keys() & _USED_GROUPS:
                groups[path].load()
            return groups
    except Exception as error:  # HDF5, h5netcdf, SciPy and xarray each have their own
        raise InputError(f"Cannot read {source} as netCDF: {error}. Save it again.") from None


def _chain(posterior: xr.Dataset, groups: dict[str, xr.Dataset], source: str) -> Chain:
    """The one chain that `posterior` holds, with what the other `groups` say of it."""
    posterior = _without_padding(posterior)
    of_draws = _statistics(groups.get("/sample_stats"), posterior, same_draws=True)
    of_warmup = _statistics(groups.get("/warmup_sample_stats"), posterior, same_draws=False)

    # Warm-up may lie in a group of its own, or be marked among the draws.
    warmup_rows = len(next(iter(of_warmup.values()), ()))
    marks = statistic(of_draws, IS_WARMUP)
    is_marked = np.zeros(posterior.sizes["draw"], bool) if marks is None else marks > 0

    unknown = np.full(warmup_rows, np.nan)
    statistics = {
        name: np.append(of_warmup.get(name, unknown), values) for name, values in of_draws.items()
    }
    transitions = Transitions(
        statistics=statistics,
        is_warmup=np.append(np.ones(warmup_rows, bool), is_marked),
        warmup_length=_stated_number(posterior, "tuning_steps", "num_warmup"),
        is_thinned=_is_thinned(posterior, warmup_rows),
    )
    parameters = {
        name: values[~is_marked]
        for name, values in _by_draw(posterior).items()
        if not is_engines_own(name)
    }
    return transitions.added_to(Chain(source=source, values=parameters))


def _by_draw(group: xr.Dataset) -> dict[str, Array]:
    """By name, a group's numbers that have one value a draw, each of shape (draws, ...)."""
    return {
        str(name): array.transpose("draw", ...).to_numpy().astype(float)
        for name, array in group.data_vars.items()
        if "draw" in array.dims and array.dtype.kind in "biuf"
    }


def _without_padding(posterior: xr.Dataset) -> xr.Dataset:
    """One chain without the draws of nothing but NaN that pad it to the others' length."""
    is_filled = np.zeros(posterior.sizes["draw"], bool)
    for values in _by_draw(posterior).values():
        element_axes = tuple(range(1, values.ndim))
        is_filled |= ~np.isnan(values).all(axis=element_axes)
    length = len(np.trim_zeros(is_filled, trim="b"))  # up to the last filled draw
    return posterior.isel(draw=slice(length))


def _statistics(
    group: xr.Dataset | None, posterior: xr.Dataset, *, same_draws: bool
) -> dict[str, Array]:
    """What a `group` records of the `posterior`'s one chain, each of shape (draws,).

    With `same_draws`, only of the draws that the posterior has. Empty if there is nothing.
    """
    if group is None:
        return {}
    try:
        if "chain" in group.dims:
            group = group.sel(chain=posterior["chain"].item())
        if same_draws:
            group = group.sel(draw=posterior["draw"].to_numpy())
    except (LookupError, ValueError):  # they are of other draws
        return {}
    return {name: values for name, values in _by_draw(group).items() if values.ndim == 1}


def _is_thinned(posterior: xr.Dataset, warmup_rows: int) -> bool:
    """Whether draws are missing: between those that are there, or before the first."""
    numbers = posterior["draw"].to_numpy()
    if numbers.dtype.kind not in "iuf" or not len(numbers):
        return False
    starts_late = numbers[0] not in (0, 1, warmup_rows, warmup_rows + 1)
    thin = _stated_number(posterior, "thin") or 1
    return starts_late or skips_numbers(numbers) or thin > 1


def _stated_number(group: xr.Dataset, *names: str) -> int | None:
    """The first whole number in the group's attributes of these names."""
    for name in names:
        # Attributes that were taken from Stan's files are lists of texts.
        for item in np.ravel(group.attrs.get(name, ())):
            if str(item).isdecimal():
                return int(str(item))
    return None


def _with_attributes(chain: Chain, attributes: dict[str, object], chains: int) -> Chain:
    """The chain with what `as_tree` wrote of the whole fit. All `chains` share its counts."""
    if attributes.get("inference_library") != _LIBRARY:
        return chain

    def share(name: str, otherwise: float | None) -> float | None:
        count = attributes.get(name)
        return float(count) / chains if isinstance(count, Real) else otherwise

    return replace(
        chain,
        is_markov=not attributes.get("independent_draws"),
        warning=str(attributes.get("warning", "")),
        data_digest=str(attributes.get("data_digest", "")),
        divergences=share("divergences", chain.divergences),
        evaluations=share("evaluations", chain.evaluations),
        warmup_evaluations=share("warmup_evaluations", chain.warmup_evaluations),
    )
