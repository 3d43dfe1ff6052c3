"""Without a stored truth: a speed is for equal accuracy, and a doubtful reference is named."""

import numpy as np
import pytest

from harness.report.content.document import compose
from harness.scoring.metrics.registry import describe_metric
from harness.scoring.yardsticks import noise_of_distance, relative_precision
from tests.report.folders import task, write_folder
from tests.report.test_captions_and_marks import texts

FLOOR = 0.01


def rivals(path, *, reference_fit=None, **methods):
    """Each takes half the time of nuts, and is given as its metrics."""
    metrics = {("nuts", "kl_nuts_floor"): [FLOOR], ("nuts", "ess"): [2000]}
    fits = {("a", "nuts", 0): {"seconds": 2.0} | (reference_fit or {})}
    for method, own in methods.items():
        fits["a", method, 0] = {"seconds": own.pop("seconds", 1.0)}
        metrics |= {(method, name): [value] for name, value in own.items()}
    options = {"repeats": 1, "fits": fits, "metrics": metrics, "references": ["nuts"]}
    return compose(write_folder(path, [task("a")], ["nuts", *methods], **options))


def test_a_sampler_with_half_the_time_and_a_tenth_of_the_ess_is_five_times_slower(tmp_path):
    document = rivals(tmp_path, walk={"kl_nuts": 0.1, "noise_of_kl_nuts": 0.11, "ess": 200})
    assert texts(document.overview[0])["walk"]["Speed-up"] == "0.2"
    assert "For equal accuracy, walk is 5 times slower" in " ".join(document.answer)


def test_only_a_method_that_matches_the_reference_has_a_speed_up(tmp_path):
    document = rivals(
        tmp_path,
        biased={"kl_nuts": 0.05, "noise_of_kl_nuts": 2 * FLOOR, "ess": 9000},
        exact={"kl_nuts": 0.011, "noise_of_kl_nuts": 1.1 * FLOOR},
        few_draws={"kl_nuts": 0.1, "noise_of_kl_nuts": 11 * FLOOR},  # ten times the variance
        from_file={"kl_nuts": 0.02, "noise_of_kl_nuts": 2 * FLOOR, "seconds": None},
    )
    speed_ups = {method: row["Speed-up"] for method, row in texts(document.overview[0]).items()}
    assert speed_ups == {"exact": "2", "from_file": "–", "few_draws": "0.2", "biased": "–"}
    assert list(speed_ups)[-1] == "biased"  # though its KL is not the largest


def test_a_reference_that_did_not_converge_is_in_doubt_and_gives_no_speed_up(tmp_path):
    exact = {"kl_nuts": 0.011, "noise_of_kl_nuts": 2 * FLOOR}
    document = rivals(tmp_path, reference_fit={"converged": False}, exact=exact)
    answer = " ".join(document.answer)
    assert "The reference nuts is itself in doubt on a: it did not converge" in answer
    assert "faster" not in answer and "Speed-up" not in texts(document.overview[0])["exact"]


@pytest.mark.parametrize(("means", "is_doubted"), [([3, -3, 3], True), ([3, 3.1, 2.9], False)])
def test_a_reference_that_finds_another_mode_in_some_repeat_is_in_doubt(
    tmp_path, means, is_doubted
):
    metrics = {("nuts", "posterior_mean[mu]"): means, ("nuts", "posterior_sd[mu]"): [1] * 3}
    metrics["mfvi", "parameter_distance_nuts"] = [0.1, 6, 0.1]
    fixed = task("modes", n_test=0, data_digests=["same"] * 3)
    folder = write_folder(
        tmp_path, [fixed], ["nuts", "mfvi"], repeats=3, metrics=metrics, references=["nuts"]
    )
    assert ("its repeats disagree about mu" in " ".join(compose(folder).answer)) == is_doubted


def test_the_relative_precision_of_two_sets_of_draws_is_the_ratio_of_their_sizes():
    rng = np.random.default_rng(0)

    def between_halves(size):
        first, second = rng.normal(size=(2, 5000, size // 2)).mean(axis=2)
        return np.abs(first - second).mean()

    of_reference = between_halves(400)
    noise = noise_of_distance([of_reference, between_halves(100)])
    distance = describe_metric("parameter_distance_nuts")
    assert relative_precision(distance, noise, of_reference) == pytest.approx(0.25, rel=0.1)


@pytest.mark.parametrize(("spread", "is_open"), [(1.01, False), (3, True)])
def test_a_lead_in_speed_names_the_rivals_whose_intervals_overlap(tmp_path, spread, is_open):
    metrics = {("nuts", "kl_nuts_floor"): [FLOOR] * 3, ("nuts", "ess"): [1000] * 3}
    metrics["walk", "ess"] = [2000 / spread, 2000, 2000 * spread]
    metrics["walk", "kl_nuts"] = metrics["walk", "noise_of_kl_nuts"] = [FLOOR] * 3
    methods = ["nuts", "walk"]
    fits = {("a", method, repeat): {"seconds": 1.0} for method in methods for repeat in range(3)}
    options = {"repeats": 3, "fits": fits, "metrics": metrics, "references": ["nuts"]}
    answer = " ".join(compose(write_folder(tmp_path, [task("a")], methods, **options)).answer)
    assert "walk is 2 times faster" in answer
    assert ("nuts is not shown to be slower" in answer) == is_open
