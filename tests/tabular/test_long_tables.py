"""Tables with one row a draw or a quantile."""

import numpy as np
import pandas as pd
import pytest

from harness.base.errors import InputError
from harness.tabular.predictions import load_predictions

DRAWS = np.arange(24.0).reshape(6, 4)
KEYS = pd.DataFrame({"site": list("ab") * 3, "week": [1, 1, 2, 2, 3, 3], "y": np.arange(6) / 4})
TRUTH_ALONE = pd.DataFrame({"site": ["a"], "week": [9], "y": [2.5]})


def long_draws(name="sample_id"):
    return KEYS.join(pd.DataFrame(DRAWS)).melt(list(KEYS), var_name=name)


@pytest.fixture
def load(write):
    def load(frame, **flags):
        return load_predictions(write(frame.to_csv(index=False, na_rep="NA")), target="y", **flags)

    return load


@pytest.mark.parametrize(
    "frame",
    [
        long_draws(),
        long_draws().assign(sample_id=[f"s{i}" for i in range(24)]),
        long_draws("draw").assign(chain=np.arange(24) // 12, draw=np.arange(24) // 6 % 2),
        pd.concat(
            [
                long_draws("output_type_id").assign(output_type="sample"),
                KEYS.assign(output_type="mean", value=1),
            ]
        ),
    ],
    ids=["numbered", "each with its own name", "in chains", "beside means"],
)
def test_long_draws_equal_wide_ones(load, frame):
    loaded = load(frame, draws="value", features=["site", "week"])
    assert loaded.predictive.values.tolist() == DRAWS.tolist()
    assert loaded.y.tolist() == KEYS["y"].tolist()


def test_a_truth_without_a_forecast_is_dropped_with_a_note(load):
    draws = load(pd.concat([TRUTH_ALONE, long_draws()]), draws="value")
    levels = long_draws().assign(quantile_level=lambda rows: (rows.pop("sample_id") + 1) / 5)
    quantiles = load(pd.concat([TRUTH_ALONE, levels]), quantiles="value")
    for loaded in (draws, quantiles):
        assert loaded.predictive.values.tolist() == DRAWS.tolist()
        assert "Dropped 1 row without a forecast: line 2." in loaded.notes


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (long_draws()[:-1], "begins in line 7 .* has 3 draws"),
        (pd.concat([long_draws(), long_draws()[:1]]), "each draw once.*line 26"),
        (long_draws().replace({"value": {5.0: np.nan}}), "Every draw must be a number.*line 9"),
        (long_draws("which"), "a column named sample_id"),
    ],
)
def test_a_faulty_forecast_does_not_vanish(load, frame, message):
    with pytest.raises(InputError, match=message):
        load(frame, draws="value")


def test_a_hubs_draws_read_alike_long_and_wide(outside_data, write):
    path = outside_data / "quantiles" / "covid_hub_draws.csv"
    wide = pd.read_csv(path, dtype=str)
    long = wide.melt(list(wide)[:7], var_name="sample_id", value_name="predicted")
    from_long = load_predictions(
        write(long.to_csv(index=False)), target="observed", draws="predicted"
    )
    from_wide = load_predictions(path, target="observed", draws="draw_*")
    np.testing.assert_array_equal(from_long.predictive.values, from_wide.predictive.values)
    np.testing.assert_array_equal(from_long.x, from_wide.x)
