"""Run a Pyro function at a given `theta`, in torch and in double precision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger
from pyro.poutine.runtime import _DIM_ALLOCATOR
from pyro.poutine.util import site_is_subsample
from torch.distributions import biject_to

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.tensors import Tensor
from harness.base.user_code import explaining_failure
from harness.core.programs.copying import Function
from harness.core.programs.layout import Shapes, split, total_size
from harness.core.programs.pyro import modules
from harness.core.programs.pyro.sites import (
    Site,
    Sites,
    is_data,
    is_derived,
    is_latent,
    log_density,
    value_of,
)
from harness.core.programs.refusals import TRIED_VALUES, refuse_unusable_sites

_MOST_DRAWS_PER_BLOCK = 1000
_ROWS_PER_BLOCK = 50_000  # over all its draws: a layer of 100 units then takes 40 MB


class Arguments(NamedTuple):
    """The arguments of one call of the function."""

    positional: Sequence[object]
    named: Mapping[str, object]

    @classmethod
    def of(cls, positional: Sequence[object], named: Mapping[str, object]) -> Self:
        """These arguments, with NumPy's arrays turned into tensors."""
        named_tensors = {name: _as_tensor(value) for name, value in named.items()}
        return cls([_as_tensor(value) for value in positional], named_tensors)


class Run(NamedTuple):
    """What one call of the function did."""

    sites: Sites
    log_jacobian: Tensor  # of moving the latent values into their supports


class _Constrain(Messenger):
    """Gives each latent site its unconstrained value, moved into the site's present support.

    Pyro's own samplers fix each transform at the first run, which is wrong for a support that
    depends on another site. A site without a value gets that of 0. The site named `unseen` gets a
    placeholder, which spares drawing a y that nothing needs.
    """

    def __init__(self, unconstrained: Mapping[str, Tensor], unseen: str | None = None) -> None:
        super().__init__()
        self.unconstrained = dict(unconstrained)
        self.unseen = unseen
        self.log_jacobian = torch.zeros(())

    def _pyro_sample(self, site: dict[str, Any]) -> None:
        """Pyro calls this at each `sample` statement."""
        if site["name"] == self.unseen:
            site.update(value=torch.zeros(site["fn"].shape()), is_observed=True)
        if not is_latent(site) or site["fn"].support.is_discrete:
            return
        transform = biject_to(site["fn"].support)
        if site["name"] not in self.unconstrained:
            shape = transform.inverse_shape(site["fn"].shape())
            self.unconstrained[site["name"]] = torch.zeros(shape)
        free = self.unconstrained[site["name"]]
        site["value"] = transform(free)
        term = transform.log_abs_det_jacobian(free, site["value"]).sum()
        self.log_jacobian = self.log_jacobian + term


class PyroFunction:
    """A function with its arguments. Its methods take one point.

    own_shapes, shapes: of the latent sites' values, and of their parts of `theta`.
    first_sites: those of its run at a `theta` of 0.
    """

    def __init__(self, function: Function, arguments: Arguments) -> None:
        self._function = modules.with_double_weights(function)
        self._arguments = arguments
        constrain = _Constrain({})
        with (
            explaining_failure("The model"),
            modules.explaining_mixed_precision(),
            in_double_precision(),
            torch.random.fork_rng([]),
        ):
            sites = self._sites(constrain)
        _refuse_unusable_sites(sites)
        self.first_sites = sites
        self.observes = any(map(is_data, sites.values()))

        unconstrained = constrain.unconstrained
        self.shapes: Shapes = {name: tuple(free.shape) for name, free in unconstrained.items()}
        self.own_shapes: Shapes = {name: tuple(sites[name]["value"].shape) for name in self.shapes}
        if not self.shapes:
            raise InputError("The model has no latent pyro.sample, so there is nothing to infer.")
        self._check_supports()
        modules.refuse_hidden_unknowns(self.log_density, total_size(self.shapes))

    def run(
        self, theta: Tensor | None, arguments: Arguments | None = None, unseen: str | None = None
    ) -> Run:
        """Run the function at `theta`, or without one at 0. Call it within `in_double_precision`.

        `arguments` take the place of its own, and the site named `unseen` gets a placeholder.
        """
        constrain = _Constrain({} if theta is None else split(theta, self.shapes), unseen)
        sites = self._sites(constrain, arguments)
        return Run(sites, constrain.log_jacobian)

    def log_density(self, theta: Tensor) -> Tensor:
        with in_double_precision():
            run = self.run(theta)
            return run.log_jacobian + log_density(run.sites)

    def named_values(self, theta: Tensor, largest_derived: int) -> dict[str, Tensor]:
        """The values of the latent sites, and of the deterministic ones that are not large."""
        with in_double_precision():
            sites = self.run(theta).sites
        return {
            name: site["value"]
            for name, site in sites.items()
            if is_latent(site) or (is_derived(site) and site["value"].numel() <= largest_derived)
        }

    def theta_of(self, latents: Tensor) -> Tensor:
        """`theta`, from the latent sites' values, flat and one after another."""
        values = split(latents, self.own_shapes)
        with in_double_precision():
            sites = self._sites(poutine.condition(data=values))
            parts = []
            for name, value in values.items():
                transform = biject_to(sites[name]["fn"].support)
                parts.append(transform.inv(value))
        return torch.cat([part.reshape(-1) for part in parts])

    def _sites(self, handler: Messenger, arguments: Arguments | None = None) -> Sites:
        """Call the function under this handler, and return its `sample` and `param` sites."""
        positional, named = arguments or self._arguments
        with (
            _apart_from_callers_pyro(),
            poutine.trace() as traced,
            modules.FrozenAsConstants(),
            handler,
        ):
            self._function(*positional, **named)
        nodes = traced.trace.nodes.items()
        return {name: site for name, site in nodes if site["type"] in ("sample", "param")}

    def _check_supports(self) -> None:
        """Raise if data lie outside their support, at any `theta` that is tried.

        Without Pyro's validation, a value outside its support would count as any other.
        """
        size = total_size(self.shapes)
        for value in TRIED_VALUES:
            try:
                with in_double_precision():
                    sites = self.run(torch.full((size,), value)).sites
            except torch.linalg.LinAlgError:  # so far out, a covariance may round to singular
                continue
            for name, site in sites.items():
                if is_data(site) and not _lies_in_support(site):
                    raise InputError(
                        f"The data of the site '{name}' do not lie in its distribution's support "
                        "for all values of the parameters. Correct the data; or if a bound is a "
                        "parameter, give it a prior that starts beyond the data."
                    )


def for_each(function: Callable[[Tensor], Any], points: Tensor) -> Any:
    """`function` of each row, stacked. It gives a tensor, or a dict of them."""
    try:
        return torch.vmap(function)(points)
    except RuntimeError:  # the model reads a value, as `if` and `.item()` do
        results = [function(point) for point in points]
    if isinstance(results[0], dict):
        return {name: torch.stack([result[name] for result in results]) for name in results[0]}
    return torch.stack(results)


def for_each_in_blocks(
    function: Callable[[Tensor], Any], points: Array, n_rows: int = 1
) -> list[Any]:
    """`for_each` on so few points at a time that a run on `n_rows` rows never fills the memory."""
    size = np.clip(_ROWS_PER_BLOCK // n_rows, 1, _MOST_DRAWS_PER_BLOCK)
    blocks = torch.tensor(points, dtype=torch.float64).split(int(size))
    return [for_each(function, block) for block in blocks]


def takes_the_same_steps(function: Callable[[Tensor], Tensor], size: int) -> bool:
    """Whether the function takes the same steps for every `theta`, so that it can be recorded."""
    try:
        torch.vmap(function)(torch.zeros(2, size, dtype=torch.float64))
    except RuntimeError:  # it reads a value, as `if` does, and a recording would keep one branch
        return False
    return True


@contextmanager
def _apart_from_callers_pyro() -> Iterator[None]:
    """Keep the caller's handlers and plates from the model: a method may be a Pyro program too.

    `block` leaves the plates' dimensions taken. The model's plates would then move to the left of
    its data, and every row would count as many times as there are rows. Pyro has no public way to
    free them, so `tests/core/test_library_insides.py` watches over this one.
    """
    callers_plates = _DIM_ALLOCATOR._stack
    _DIM_ALLOCATOR._stack = []
    try:
        with poutine.block():
            yield
    finally:
        _DIM_ALLOCATOR._stack = callers_plates


@contextmanager
def in_double_precision() -> Iterator[None]:
    """Make new tensors double, and turn off Pyro's validation, which is as slow as the density."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with pyro.validation_enabled(False):
            yield
    finally:
        torch.set_default_dtype(before)


def _as_tensor(value: object) -> object:
    return torch.tensor(value) if isinstance(value, np.ndarray) else value


def _lies_in_support(site: Site) -> bool:
    """Whether all of the site's data that no mask leaves out lie in its support."""
    is_inside = site["fn"].support.check(value_of(site))
    for mask in (site["mask"], getattr(site["fn"], "_mask", None)):  # a handler's, and its own
        if mask is not None:
            is_inside = is_inside | ~torch.as_tensor(mask)
    return bool(is_inside.all())


def _refuse_unusable_sites(sites: Sites) -> None:
    refuse_unusable_sites(
        "pyro",
        sites.keys(),
        discrete=[name for name, site in sites.items() if _is_discrete_latent(site)],
        params=[name for name, site in sites.items() if site["type"] == "param"],
        subsampling=[name for name, site in sites.items() if _subsamples(site)],
        further_cure_for_params=modules.CURE_FOR_WEIGHTS,
    )


def _is_discrete_latent(site: Site) -> bool:
    return is_latent(site) and site["fn"].support.is_discrete


def _subsamples(site: Site) -> bool:
    return site_is_subsample(site) and len(site["value"]) < site["fn"].size
