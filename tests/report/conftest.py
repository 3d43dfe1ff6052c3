import numpy as np
import pytest

from harness.results.storage.schema import TRUTH
from tests.report.folders import AWKWARD, THIRTEEN, task, write_folder
from tests.report.posteriors import Judged, write_posteriors


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    """Thirteen methods on every kind of task, with every kind of mishap."""
    tasks = [
        task("plane"),
        task("line", ["dose in mg per kg of body weight"]),
        task("classes", kind="classification"),
        task("table", [f"mean_concave_points_{i}" for i in range(5)], shares_rows=True),
    ]
    fits = {
        ("plane", "gp", 1): {"status": "error", "message": "ValueError: " + "no/such/file " * 80},
        ("plane", "perceptron", 0): {"converged": False, "message": "R-hat is 1.4"},
        ("plane", "nuts", 0): {"cached": True, "compile_seconds": 3.5, "startup_seconds": 1.2},
        ("line", "gp", 0): {"own_model": True},
        **{
            ("classes", "linear", repeat): {"status": "unsupported", "message": "regression only"}
            for repeat in range(5)
        },
    }
    metrics = {
        ("nuts", "kl_nuts_floor"): [0.007] * 5,
        ("nuts", "rhat"): [1.01] * 5,
        ("gp", "joint_p"): [0.5, 0.5, 0.05, 0.055, 0.005],
        ("dropout", "nll"): [1.0, np.inf, 1.0, 1.0, 1.0],
        ("mfvi", "elbo"): [-1234.5] * 5,
    }
    for index, method in enumerate(THIRTEEN[2:]):
        for metric in ("kl_nuts", "wasserstein_nuts", "wasserstein_gp", "weight_coverage"):
            metrics[method, metric] = np.linspace(0.01, 0.02, 5) * (1 + index)
    path = tmp_path_factory.mktemp("crowded")
    return write_folder(
        path, tasks, [*THIRTEEN, TRUTH], fits=fits, metrics=metrics, references=["gp", "nuts"]
    )


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """The awkward names as methods, tasks, columns, diagnostics and failure messages."""
    tasks = [task("$x$ <b> a_b%", ["$x$", "a_b%"], target="[red]"), task("[red] a|b", AWKWARD)]
    message = " ".join(AWKWARD) + " \\end{table} #1 ~^ & {{ 1 }} \x1b[31m é σ 中\nsecond line"
    fits = {(tasks[0].label, "None", 1): {"status": "error", "message": message}}
    metrics = {("NA", name): [1.0] * 3 for name in AWKWARD}
    path = tmp_path_factory.mktemp("awkward")
    return write_folder(path, tasks, AWKWARD, repeats=3, fits=fits, metrics=metrics)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    rhos = (0.0, 0.5, 0.9)
    tasks = [task(f"collinear[rho={rho}]", options={"rho": rho, "n": 50}) for rho in rhos]
    tasks.append(task("hyperspectral", list("abcd"), "classification"))
    cell = {"task": "collinear[rho=0.5]", "metric": "mse"}
    record = {
        "title": "Coverage & correlation",
        "description": "What the study does.",
        "differences": ["Their design is not stated."],
        "metrics": ["mse", "log_likelihood", "coverage"],
        "sweeps": [
            {"option": "rho", "metric": "coverage", "curve": "mean-field-coverage"},
            {"option": "rho", "metric": "mse"},
        ],
        "published": [
            {**cell, "method": "nuts", "value": 6.3, "error": 2.9, "source": "Ries (2020)"},
            {**cell, "method": "nuts", "value": 4.125, "source": "Another paper"},
            {**cell, "method": "oracle", "value": 1.2, "source": "Ries (2020)"},
        ],
    }
    metrics = {("nuts", "rmse"): [1.0, 2.0, 3.0]}
    for band in ("low", "mid", "high"):
        metrics["nuts", f"detection_{band}"] = [0.471] * 3
        metrics["nuts", f"confident_detection_{band}"] = [0.726] * 3
    path = tmp_path_factory.mktemp("study")
    return write_folder(path, tasks, ["nuts", "mfvi"], repeats=3, metrics=metrics, study=record)


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    tasks = [task("<b>.csv", AWKWARD, n_train=0)]
    path = tmp_path_factory.mktemp("evaluated")
    fits = {("<b>.csv", "model", 0): {"seconds": None}}
    return write_folder(path, tasks, ["model"], repeats=1, fits=fits, kind="evaluate")


@pytest.fixture(scope="session")
def barren(tmp_path_factory):
    """Interrupted, with no successful fit, and with no row at all for one task."""
    fits = {("a", "gp", 0): {"status": "timeout", "message": "over 1 s"}, ("b", "gp", 0): None}
    path = tmp_path_factory.mktemp("barren")
    return write_folder(path, [task("a"), task("b")], ["gp"], repeats=1, fits=fits, complete=False)


@pytest.fixture(scope="session")
def judged(tmp_path_factory):
    """Posteriors with awkward names and every verdict, beside an ordinary task."""
    results = {
        "$x$ <b> a_b%": {
            "=1+1": Judged(["silent", "accurate", "silent"], 3),
            "nuts": Judged(["accurate"] * 3, 30_000),
            "a|b": Judged(["undecided"] * 3, 20, evaluations=None),
        },
        "[red]": {"=1+1": Judged(["flagged"] * 3, 1e-5), "nuts": Judged(["accurate"] * 3, 900)},
    }
    return write_posteriors(tmp_path_factory.mktemp("judged"), results, others=[task("plane")])


@pytest.fixture(params=["crowded", "awkward", "study", "evaluated", "barren", "judged"])
def any_folder(request):
    return request.getfixturevalue(request.param)
