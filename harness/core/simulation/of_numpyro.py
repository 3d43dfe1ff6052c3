"""Simulate a NumPyro function, and refuse one whose statements are no recipe for data."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions, handlers

from harness.base.arrays import Array
from harness.base.tensors import Key, Tensor
from harness.base.wording import quoted
from harness.core.programs.density import LogTerms
from harness.core.programs.formula import with_data_worked_out
from harness.core.programs.layout import split
from harness.core.programs.numpyro import tracing
from harness.core.programs.numpyro.latents import Latents
from harness.core.programs.numpyro.on_rows import NumPyroOnRows
from harness.core.programs.numpyro.tracing import Call, Site, Trace
from harness.core.programs.on_rows import LARGEST_DERIVED_ON_ROWS
from harness.core.programs.program import LARGEST_DERIVED
from harness.core.simulation.process import (
    Draw,
    Process,
    bare_term,
    cannot_simulate,
    improper_prior,
    nothing_observed,
)

_PROBES = 4  # random points, at which what is observed must be the same
_PROBE_SD = 2.0
_ROUNDING = 1e-9  # by which two ways to one log density may differ


class NumPyroProcess(Process):
    """The process of a NumPyro function with its arguments filled in."""

    _largest_derived = LARGEST_DERIVED

    def __init__(self, call: Call, latents: Latents) -> None:
        self._call = call
        self._latents = latents
        probes = np.random.default_rng(0).normal(0, _PROBE_SD, (_PROBES, latents.size))
        with jax.enable_x64(True), tracing.without_validation():
            points = [split(jnp.asarray(theta), latents.shapes) for theta in probes]
            traces = [tracing.run(call, point) for point in points]
            self.observed_names = _checked_observed_sites(traces)
        self._compiled_draw = jax.jit(with_data_worked_out(self._draw))

    def draw(self, seed: int) -> Draw:
        with jax.enable_x64(True), tracing.without_validation():
            return jax.device_get(self._compiled_draw(seed))

    def _draw(self, seed: Key) -> Draw:
        """Run the function with a fresh value at every site, the observed ones too."""
        seeded = handlers.seed(self._call, jax.random.key(seed))
        trace = tracing.trace_of(handlers.substitute(seeded, substitute_fn=_drawn_value))
        observed = tuple(trace[name]["value"] for name in self.observed_names)
        values = {name: trace[name]["value"] for name in self._latents.shapes}
        return Draw(self.theta_of(values, *observed), observed)

    def log_terms(self, theta: Tensor, *observed: Tensor) -> LogTerms:
        trace = self._trace(theta, observed)
        of_data = {name: site for name, site in trace.items() if name in self.observed_names}
        of_latents = {name: site for name, site in trace.items() if name not in of_data}
        jacobian = tracing.log_jacobian(trace, split(theta, self._latents.shapes))
        return LogTerms(
            prior=jacobian + tracing.log_density(of_latents),
            rows=jnp.atleast_1d(tracing.log_density(of_data)),
        )

    def named_values(self, theta: Tensor, *observed: Tensor) -> Mapping[str, Tensor]:
        return tracing.named_values(self._trace(theta, observed), self._largest_derived)

    def theta_of(self, values: Mapping[str, Tensor], *observed: Tensor) -> Tensor:
        return tracing.unconstrained_theta(self._observing(observed), values)

    def _trace(self, theta: Tensor, observed: tuple[Tensor, ...]) -> Trace:
        unconstrained = split(jnp.asarray(theta), self._latents.shapes)
        return tracing.run(self._observing(observed), unconstrained)

    def _observing(self, observed: tuple[Tensor, ...]) -> Call:
        """The function with these values in place of its data."""
        values = dict(zip(self.observed_names, map(jnp.asarray, observed), strict=True))
        return handlers.substitute(self._call, data=values)


class NumPyroProcessOnRows(NumPyroProcess):
    """The process of `function(x, y)`. The inputs stay, and the targets are drawn."""

    _largest_derived = LARGEST_DERIVED_ON_ROWS

    def __init__(self, model: NumPyroOnRows) -> None:
        bound = model.bound
        super().__init__(bound.call_on(bound.x, bound.y), bound.sites.latents)
        self._bound = bound

    def log_terms(self, theta: Tensor, *observed: Tensor) -> LogTerms:
        trace = self._trace(theta, observed)
        return self._bound.log_terms_in(trace, theta, n_rows=len(self._bound.y))

    def targets(self, draw: Draw) -> Array:
        """The y among what was drawn."""
        position = self.observed_names.index(self._bound.sites.observed)
        return draw.observed[position].astype(float).reshape(self._bound.y.shape)

    def check_targets(self, draw: Draw) -> None:
        """Raise unless the density is the same when the drawn y is passed to the function.

        A method may pass it so itself.
        """
        with jax.enable_x64(True), tracing.without_validation():
            of_recipe = self.log_terms(draw.theta, *draw.observed).joint
            of_table = self._bound.log_terms(draw.theta, self._bound.x, self.targets(draw)).joint
        if not np.isclose(of_recipe, of_table, rtol=_ROUNDING):
            raise cannot_simulate(
                "it reads y outside the site that observes it, as an autoregression does, or it "
                "observes more than y",
                "Put what it reads, such as earlier values, into columns; or give the data as "
                "JSON, with no --target.",
            )


def _drawn_value(site: Site) -> Tensor | None:
    """A fresh value for any `sample` statement. Within `scan` this is asked for at each step."""
    if site["type"] != "sample":
        return None
    key = numpyro.prng_key()
    if not site["is_observed"]:
        return site["fn"].sample(key, site["kwargs"]["sample_shape"])

    # One distribution may serve many observations, with no plate to say so.
    shape = np.broadcast_shapes(jnp.shape(site["value"]), site["fn"].shape())
    batch_shape = shape[: len(shape) - site["fn"].event_dim]
    if np.prod(shape) > jnp.size(site["value"]):
        raise cannot_simulate(
            f"{quoted(site['name'])} observes values of shape {jnp.shape(site['value'])} under a "
            f"distribution of shape {site['fn'].shape()}, so each counts several times",
            "Give both the same shape.",
        )
    drawn = site["fn"].expand(batch_shape).sample(key).reshape(jnp.shape(site["value"]))
    # What a mask leaves out is no datum, and stays as it was given.
    return jnp.where(tracing.counted_elements(site), drawn, site["value"])


def _checked_observed_sites(traces: list[Trace]) -> list[str]:
    """The observed sites' names, from traces at several points. Raises for what cannot be drawn."""
    first, *others = traces
    for site in first.values():
        if site["type"] == "sample":
            _check_site(site)
    names = [name for name, site in first.items() if tracing.is_observed(site)]
    if not names:
        raise nothing_observed()
    for name in names:
        if not all(_observe_the_same(first[name], other[name]) for other in others):
            raise cannot_simulate(
                f"what {quoted(name)} observes, or its mask, depends on the parameters",
                "Observe the data as they are, and put the parameters into the distribution.",
            )
    return names


def _check_site(site: Site) -> None:
    """Raise unless the site's density is that of a distribution that can be drawn from."""
    name = site["name"]
    distribution = tracing.unwrapped(site["fn"])
    if isinstance(distribution, distributions.Unit | distributions.Delta):
        raise bare_term(name)
    if tracing.is_latent(site):
        is_flat = isinstance(distribution, distributions.ImproperUniform)
        if is_flat or not tracing.counted_elements(site).all():
            raise improper_prior(name)
    if site["scale"] is not None and np.any(site["scale"] != 1):
        raise cannot_simulate(
            f"{quoted(name)} has a scale, which makes its density that of no distribution",
            "Remove the scale. For counts of equal rows, repeat the rows.",
        )


def _observe_the_same(first: Site, second: Site) -> bool:
    """Whether a site has the same values and the same mask in two traces."""
    masks = [tracing.counted_elements(site) for site in (first, second)]
    has_same_values = np.array_equal(first["value"], second["value"], equal_nan=True)
    return has_same_values and np.array_equal(*masks)
