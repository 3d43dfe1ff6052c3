"""The serial script that one would write from NumPyro's, Pyro's and scikit-learn's documentation.

It uses the harness only for the tasks' data and networks, and runs the same chains, draws, steps
and particles as the harness's defaults. It prints one CSV row a fit.

    python -m benchmarks.baseline REPEATS
"""

import sys
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pyro
import torch
from numpyro.infer import MCMC, NUTS
from pyro.infer import SVI, Trace_ELBO
from pyro.infer.autoguide import AutoDiagonalNormal
from scipy import stats
from scipy.special import expit, logsumexp
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness import Model, Repeat
from harness.base.seeds import derive_seed
from harness.core.scaling import Scaling
from harness.plugins.select import select
from harness.workflows.run.planning.plan import DEFAULT_TASKS_WITH_ROWS
from harness.workflows.run.tasks.sources import plugin_source

# Means (draws, points) and noise sds, or probabilities and None.
Prediction = tuple[np.ndarray, np.ndarray | None]


def probabilistic_program(ppl, xp, model: Model, x, y) -> None:
    dist, noise, sd = ppl.distributions, model.noise, None
    if noise and noise.kind == "half-normal":
        sd = ppl.sample("sd", dist.HalfNormal(noise.scale))
    elif noise and noise.kind == "inverse-gamma":
        sd = ppl.sample("variance", dist.InverseGamma(noise.shape, noise.scale)) ** 0.5
    elif noise:
        sd = noise.scale
    scale = model.prior_sd * (sd[..., None] if model.prior_scales_with_noise else 1.0)
    mean = xp.asarray(np.full(model.n_weights, model.prior_mean))
    weights = ppl.sample("weights", dist.Normal(mean, scale).to_event(1))
    output = model.forward(weights if weights.ndim == 1 else weights[:, 0], x, xp)
    with ppl.plate("data", len(y)):
        ppl.sample("y", dist.Normal(output, sd) if noise else dist.Bernoulli(output), obs=y)


def predict(model: Model, draws: dict, x: np.ndarray) -> Prediction:
    draws = {name: np.asarray(values).reshape(len(values), -1) for name, values in draws.items()}
    sd = draws["variance"] ** 0.5 if "variance" in draws else draws.get("sd")
    return model.forward(draws["weights"], x), model.noise and (
        model.noise.scale if sd is None else sd
    )


def nuts(model: Model, x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> Prediction:
    kernel = NUTS(
        lambda x, y: probabilistic_program(numpyro, jnp, model, x, y),
        dense_mass=not model.hidden and model.n_parameters <= 20,
    )
    mcmc = MCMC(
        kernel,
        num_warmup=500,
        num_samples=500,
        num_chains=4,
        chain_method="sequential",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(seed), x, y)
    return predict(model, {name: v[::4] for name, v in mcmc.get_samples().items()}, new)


def mfvi(model: Model, x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> Prediction:
    def program(x, y) -> None:
        probabilistic_program(pyro, torch, model, x, y)

    pyro.clear_param_store()
    pyro.set_rng_seed(seed)
    steps, data = 10_000 if model.hidden else 2000, (torch.tensor(x), torch.tensor(y))
    guide = AutoDiagonalNormal(program)
    optimiser = pyro.optim.ClippedAdam({"lr": 0.05, "lrd": 0.01 ** (1 / steps)})
    svi = SVI(
        program, guide, optimiser, Trace_ELBO(4, max_plate_nesting=1, vectorize_particles=True)
    )
    for _ in range(steps):
        svi.step(*data)
    with torch.no_grad(), pyro.plate("draws", 500, dim=-2):
        return predict(model, guide(*data), new)


def gp(model: Model, x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int) -> Prediction:
    kernel = ConstantKernel() * RBF(np.full(x.shape[1], x.shape[1] ** 0.5))
    if model.noise is None:
        classifier = make_pipeline(StandardScaler(), GaussianProcessClassifier(kernel)).fit(x, y)
        return classifier.predict_proba(new)[None, :, 1], None
    regressor = GaussianProcessRegressor(kernel + WhiteKernel(0.1), normalize_y=True)
    mean, sd = make_pipeline(StandardScaler(), regressor).fit(x, y).predict(new, return_std=True)
    return mean[None], sd


def perceptron(
    model: Model, x: np.ndarray, y: np.ndarray, new: np.ndarray, seed: int
) -> Prediction:
    def moments(mu, v):
        if model.output == "sigmoid":
            t = np.sqrt(1 + np.pi * v / 8)
            p = expit(mu / t)
            return p, p * (1 - p), v * p * (1 - p) / t
        if model.output == "identity":
            return mu, v + noise, v
        s = np.sqrt(v)
        below, density = stats.norm.cdf(mu / s), stats.norm.pdf(mu / s)
        mean = mu * below + s * density
        return mean, (mu**2 + v) * below + mu * s * density - mean**2 + noise, v * below

    x, new = (np.insert(a, 0, 1, axis=1) if model.bias else a for a in (x, new))
    noise = np.var(y - x @ np.linalg.lstsq(x, y)[0]) if model.infers_noise else 0.01
    m, c = np.full(x.shape[1], model.prior_mean), model.prior_sd**2 * np.eye(x.shape[1])
    for row, target in zip(x, y, strict=True):
        k = c @ row
        mean, total, covariance = moments(row @ m, row @ k)
        gain = covariance / (row @ k)
        m, c = m + k * gain * (target - mean) / total, c - np.outer(k, k) * gain**2 / total
    mean, total, _ = moments(new @ m, np.sum(new @ c * new, axis=1))
    return mean[None], model.noise and np.sqrt(total)


def negative_log_likelihood(prediction: Prediction, y: np.ndarray) -> float:
    means, sd = prediction
    logs = stats.bernoulli.logpmf(y, means) if sd is None else stats.norm.logpdf(y, means, sd)
    return float(np.log(len(means)) - logsumexp(logs, axis=0).mean())


def main(repeats: int) -> None:
    warnings.simplefilter("ignore")
    numpyro.enable_x64()
    torch.set_default_dtype(torch.float64)
    print("task,method,repeat,value,seconds")
    for source in map(plugin_source, select("task", DEFAULT_TASKS_WITH_ROWS)):
        for index in range(repeats):
            seeds = {"seed": derive_seed(0, source.name, index)}
            task = source.make(
                Repeat(index=index, shared_seed=derive_seed(0, source.name), **seeds)
            )
            scaling = Scaling.of(task)
            x, y = scaling.inputs(task.x_train), scaling.targets(task.y_train)
            for method in (perceptron, nuts, mfvi, gp):
                began = time.perf_counter()
                prediction = method(task.model, x, y, scaling.inputs(task.x_test), index)
                nll = negative_log_likelihood(prediction, scaling.targets(task.y_test))
                numbers = (index, nll + np.log(scaling.y_scale), time.perf_counter() - began)
                print(source.label, method.__name__, *numbers, sep=",", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
