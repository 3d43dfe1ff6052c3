"""Metrics that need more than the test predictions: training points, weights, maps, references.

As in `scores.py`, the first paragraph of a docstring is what reports say of the metric, and its
parameters name what it needs. `{}` stands for a reference's name, such as `nuts`. The file ends
with the metrics that are only declared here, since other code computes them.
"""

from functools import partial

import numpy as np

from harness.base.arrays import Array
from harness.core.cost import WARMUP_EVALUATIONS
from harness.core.posterior import Posterior
from harness.predictives.parts.views import Points
from harness.scoring.metrics.dyadic import joint_nll_of_labels, joint_nll_of_numbers
from harness.scoring.metrics.parameters import (
    MEAN,
    SD,
    Marginals,
    distances,
    mean_errors,
    sd_ratios,
)
from harness.scoring.metrics.registry import FLOOR, NOISE, alternative, declare, metric
from harness.scoring.metrics.scores import CALIBRATION, PREDICTIONS
from harness.scoring.metrics.weights import gaussian_kl, gaussian_moments
from harness.trust.held_out import HeldOut
from harness.trust.joint import joint_check
from harness.trust.trust_map import TrustMap

KL = "kl_{}"


@metric("Train coverage", "level", (CALIBRATION, 2), decimals=3)
def train_coverage(train_inside: Array) -> Array:
    """Coverage of the training points."""
    return train_inside


@metric("Train width", "none", (CALIBRATION, 2))
def train_width(train_low: Array, train_high: Array) -> Array:
    """Interval width at the training points."""
    return train_high - train_low


@metric("Train error", "none")
def train_error(train_y: Array, train_mean: Array) -> float:
    """Root mean squared error, of the mean or of p, at the training points."""
    return np.sqrt(np.mean((train_y - train_mean) ** 2))


@alternative("train_error")
def _train_error_of_labels(train_y: Array, train_p: Array) -> float:
    return train_error(train_y, train_p)


@metric("Joint p", "none", decimals=3)
def joint_p(joint_points: HeldOut, joint_y: Array, joint_draws: Array, n_classes: int) -> float:
    """p-value of a fit against its own posterior.

    `trust/joint.py` has the test.
    """
    return joint_check(joint_points, joint_y, joint_draws, are_classes=n_classes > 2)


@metric("Joint NLL", "lower", (PREDICTIONS, 2), scale="nats")
def joint_nll(joint_scores: Points, joint_draws: Array, batches: Array) -> float:
    """NLL a point, of ten test points near two anchors taken together.

    `dyadic.py` has the formulas.
    """
    return joint_nll_of_numbers(joint_scores, joint_draws, batches)


@alternative("joint_nll")
def _joint_nll_of_labels(joint_scores: Points, copies: Array, label_batches: Array) -> float:
    return joint_nll_of_labels(joint_scores, copies, label_batches)


@metric("Weight coverage", "level", decimals=3, is_coarse=True)
def weight_coverage(posterior: Posterior, true_weights: Array, level: float) -> Array | None:
    """Share of true weights inside their credible interval.

    The interval is central, and its ends are the order statistics at q (draws + 1), interpolated.
    """
    if posterior.weights is None:
        return None
    ends = [(1 - level) / 2, (1 + level) / 2]
    low, high = np.quantile(posterior.weights, ends, axis=0, method="weibull")
    return (low <= true_weights) & (true_weights <= high)


@metric("Trusted", "higher", decimals=2, reserves="*share")
def trusted_share(trust: TrustMap) -> float:
    """Share of regions shown to be calibrated."""
    return trust.count("trusted") / len(trust.regions)


@metric("ANEES-rejected", "lower", (CALIBRATION, 0), decimals=2)
def rejected_share(regions_anees_rejected: Array) -> float:
    """Share of regions rejected by Walker et al.'s uncorrected test.

    That is the χ² test of a region's ANEES, in `by_region.py`.
    """
    return regions_anees_rejected.mean()


@metric("W1 to {}", "lower", name="wasserstein_{}", scale="log")
def wasserstein(distance: Array) -> Array:
    """Mean 1-Wasserstein distance to the predictions of {}.

    At one point it is ∫ |F(t) − G(t)| dt, the area between the two distribution functions.
    """
    return distance


@metric("KL from {}", "lower", name=KL, scale="log", power=2)
def kl(posterior: Posterior, reference: Posterior) -> float | None:
    """KL divergence from {}, between Gaussians matched to the weights.

    It is KL(reference ‖ fit), in nats.
    """
    if posterior.weights is None or reference.weights is None:
        return None
    return gaussian_kl(gaussian_moments(reference.weights), gaussian_moments(posterior.weights))


declare(KL + FLOOR, "KL floor", meaning="the KL that the reference's Monte Carlo error alone gives")


@metric("Parameter W1 to {}", "lower", name="parameter_distance_{}", scale="log")
def parameter_distance(marginals: Marginals, reference_marginals: Marginals) -> float:
    """1-Wasserstein distance of a parameter's posterior from that of {}, in its sds; the mean."""
    does_vary = ~np.isnan(reference_marginals.units)
    return distances(marginals, reference_marginals)[does_vary].mean()


@metric("Mean error to {}", "lower", name="mean_error_{}", scale="log", has_sign=True)
def mean_error(marginals: Marginals, reference_marginals: Marginals) -> float:
    """Largest error of a parameter's mean, in the sds of {}.

    max |mean − the reference's mean| / the reference's sd
    """
    return np.fmax.reduce(np.abs(mean_errors(marginals, reference_marginals)))


@metric("Sd error to {}", "lower", name="sd_error_{}", scale="log")
def sd_error(marginals: Marginals, reference_marginals: Marginals) -> float:
    """Largest relative error of a parameter's sd, against {}.

    max |sd / the reference's sd − 1|
    """
    return np.fmax.reduce(np.abs(sd_ratios(marginals, reference_marginals) - 1))


# Against a task's stored reference; `accuracy/` computes them.
_declare_ess = partial(declare, goal="higher", scale="log")
_declare_ess(
    "true_ess",
    "True ESS",
    meaning="how many independent draws the fit is as good as, against the true posterior",
)
_declare_ess(
    "true_ess_per_1000_gradients",
    "True ESS per 1,000 gradients",
    meaning="true ESS for 1,000 evaluations of the density or its gradient, warm-up included",
)
_declare_ess(
    "true_ess_per_second",
    "True ESS per second",
    meaning="true ESS for a second of the fit, without compilation",
    is_time=True,
)
declare(
    "squared_bias",
    "Squared bias",
    "lower",
    "largest squared error of a parameter's second moment, over the true variance of its square",
    scale="log",
)

# Of single parameters, as in `posterior_mean[tau]`. In a pattern, `[[]` matches the bracket.
declare(MEAN, "Posterior mean", reserves=f"{MEAN}[[]*")
declare(SD, "Posterior sd", reserves=f"{SD}[[]*")
declare("sd_ratio_{}", "Sd ratio to {}")

# Of any distance, as in `noise_of_kl_nuts`; `yardsticks.py` computes it.
declare(NOISE + "{}", "Noise of {}", meaning="what the noise of both fits' draws alone gives")

# What samplers report themselves.
_diagnostic = partial(declare, is_contest=False, reserves=None)
_diagnostic("rhat", "R-hat", "one", "agreement of the chains", decimals=3)
_diagnostic("ess", "ESS", "higher", "effective sample size", decimals=0)
_diagnostic("tail_ess", "Tail ESS", "higher", "effective sample size in the tails", decimals=0)
_diagnostic("divergences", "Divergences", "lower", "divergent transitions", decimals=1)
_diagnostic(
    "pareto_k", "Pareto k", "lower", "tail of an approximation's importance ratios", decimals=2
)
_diagnostic("log_evidence", "Log evidence", "none", "log of the density's integral", decimals=2)
_diagnostic(
    "log_evidence_error",
    "Evidence error",
    "lower",
    "standard error of the log evidence",
    decimals=2,
)
_diagnostic(
    WARMUP_EVALUATIONS, "Warm-up", "none", "evaluations before the first kept draw", decimals=0
)

# What the worker times.
_timing = partial(declare, is_contest=False, is_time=True, reserves="*_seconds")
_timing("seconds", "Fit (s)", "lower", "mean time of one fit, without compilation or start-up")
_timing(
    "compile_seconds", "Compile (s)", "none", "compilation, summed over the repeats", decimals=1
)
_timing("startup_seconds", "Start-up (s)", "none", "imports, summed over the repeats", decimals=1)
