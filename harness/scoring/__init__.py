"""The metrics, and the one pipeline that scores a prediction."""

# Importing a module of metrics enters them in the registry, in the order of `metrics.csv`.
# isort: off
from harness.scoring.metrics import scores, ranking, detection, fit_metrics  # noqa: F401
