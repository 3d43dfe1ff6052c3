"""Compare Bayesian inference methods, and map where a model's uncertainty can be trusted.

Only the names in `__all__` are public. They load on first use, so that `--help` starts at once.
"""

from importlib import import_module

from harness.version import __version__ as __version__

TYPE_CHECKING = False  # importing typing would come before the command line provides for Ctrl-C

if TYPE_CHECKING:
    from typing import Any

    from harness.base.errors import InputError, Unsupported
    from harness.core.candidates import Candidates
    from harness.core.fit import Fit
    from harness.core.model import Model
    from harness.core.networks.noise import Noise
    from harness.core.problem import Problem
    from harness.core.repeat import Repeat
    from harness.core.task import Task
    from harness.predictives import (
        Bernoulli,
        Categorical,
        Distribution,
        Interval,
        MultivariateNormal,
        Normal,
        NormalMixture,
        Predictive,
        Quantiles,
        Samples,
    )
    from harness.workflows.compare import Comparison, compare
    from harness.workflows.evaluate.entry import evaluate
    from harness.workflows.evaluate.evaluation import Evaluation
    from harness.workflows.fit_in_process import fit, problem
    from harness.workflows.gate.gate import Gate
    from harness.workflows.load import Results, load
    from harness.workflows.run.entry import run

__all__ = [
    "Bernoulli",
    "Candidates",
    "Categorical",
    "Comparison",
    "Distribution",
    "Evaluation",
    "Fit",
    "Gate",
    "InputError",
    "Interval",
    "Model",
    "MultivariateNormal",
    "Noise",
    "Normal",
    "NormalMixture",
    "Predictive",
    "Problem",
    "Quantiles",
    "Repeat",
    "Results",
    "Samples",
    "Task",
    "Unsupported",
    "compare",
    "evaluate",
    "fit",
    "load",
    "problem",
    "run",
]

# The module that each public name is loaded from. The forms of prediction are in `predictives`.
_HOMES = {
    "base.errors": ("InputError", "Unsupported"),
    "core.candidates": ("Candidates",),
    "core.fit": ("Fit",),
    "core.problem": ("Problem",),
    "core.model": ("Model",),
    "core.networks.noise": ("Noise",),
    "core.repeat": ("Repeat",),
    "core.task": ("Task",),
    "workflows.load": ("Results", "load"),
    "workflows.compare": ("Comparison", "compare"),
    "workflows.gate.gate": ("Gate",),
    "workflows.evaluate.entry": ("evaluate",),
    "workflows.evaluate.evaluation": ("Evaluation",),
    "workflows.run.entry": ("run",),
    "workflows.fit_in_process": ("fit", "problem"),
}


def __getattr__(name: str) -> "Any":
    """Import a public name when it is first asked for."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"harness.{home}"), name)
    if name in __all__:
        return getattr(import_module("harness.predictives"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
