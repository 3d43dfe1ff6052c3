"""The published results of Walker et al., from their own predictions, and real tied inputs."""

from dataclasses import replace

import numpy as np
import pytest

import harness
from harness.base.settings import Settings
from harness.predictives import Normal, Samples
from harness.trust.regions.partition import kd_partition
from harness.trust.regions.reference_intervals import reference_partition
from tests.trust.maps import map_tables


@pytest.mark.parametrize("sides", ["rank", "raw"])
@pytest.mark.parametrize(
    ("name", "anees", "nll", "regions", "rejected", "within"),
    [
        ("train50_test250", 3.261063, 0.322734, 8, 2, 1),
        ("train50_test1000", 3.080094, 0.237725, 32, 9, 1),
        ("train5000_test5000", 3.510120, 0.372210, 128, 56, 4),
    ],
)
def test_softplus(outside_data, sides, name, anees, nll, regions, rejected, within):
    path = outside_data / "predictions" / f"softplus_{name}.csv"
    *inputs, y, mean, sd = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    summary = Normal(mean, sd).summarise(y, 0.9, 0)
    result = map_tables(np.transpose(inputs), summary, leaf_size=40, sides=sides)
    assert (result.metrics["anees"], result.metrics["nll"]) == pytest.approx((anees, nll), abs=1e-6)
    flags = result.regions["anees_rejected"]
    assert len(flags) == regions
    assert abs(sum(flags) - rejected) <= within


@pytest.mark.parametrize(("method", "published", "by_rank"), [("mcmc", 5, 4), ("svi", 2, 2)])
def test_cubic(outside_data, method, published, by_rank):
    data, settings = np.load(outside_data / "predictions" / "cubic_draws.npz"), Settings(level=0.95)
    x, y = data["x"], data["y"]
    summaries = {
        m: Samples(data[m]).summarise(y, 0.95, 0, for_distances=True) for m in ("mcmc", "svi")
    }
    distance = summaries["mcmc"].distance(summaries["svi"])
    partition = reference_partition(x, distance, settings)
    assert partition.n_regions == 11

    def rejections(points):
        summary = replace(summaries[method], points=points)
        regions = map_tables(x.reshape(-1, 1), summary, partition=partition, level=0.95).regions
        return sum(regions["anees_rejected"]), sum(regions["coverage_rejected"])

    # The plain 95% quantile interval of 200 draws holds only 94%, and so rejects more than ranks.
    low, high = np.quantile(data[method], [0.025, 0.975], axis=1)
    points = summaries[method].points
    assert rejections(points | {"inside": (low <= y) & (y <= high)}) == (published, published)
    assert rejections(points) == (published, by_rank)


@pytest.mark.parametrize("name", ["yacht", "energy", "concrete"])
def test_tied_inputs_leave_no_region_empty(outside_data, name):
    x = np.loadtxt(outside_data / "uci" / f"{name}.txt")[:, :-1]
    partition = kd_partition(x, 40)
    sizes = np.bincount(partition.locate(x), minlength=partition.n_regions)
    assert sizes.min() >= 10 and sizes.max() <= 40


def test_a_resnets_surest_predictions_are_not_trusted(outside_data):
    """They hold 6 errors, where it claims 0.058."""
    table = np.loadtxt(outside_data / "classes/cifar10_resnet20.csv", delimiter=",", skiprows=1)
    predicted = harness.Categorical.from_logits(table[:, 1:])
    surest = predicted.take(np.argsort(-predicted.p.max(axis=1))[:5000])
    result = harness.evaluate(None, table[:, 0], predicted)
    assert "trusted" not in set(result.lookup(surest, strict=False).verdict)
