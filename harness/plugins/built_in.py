"""The plugins that ship with the harness.

Its methods and rules may share a process, because they are tested to leave it as it was. A large
run may abridge its tasks, because anyone can make their data again.

All are listed by name: in a checkout, users' own plugins may lie in the same folders.
"""

from harness.plugins.describe import Plugin
from harness.plugins.find import BUNDLED

BUILT_IN = {
    "method": {
        "dropout",
        "ensemble",
        "ep",
        "fisher-nuts",
        "fullrank-vi",
        "gibbs",
        "gp",
        "hmc",
        "kbnn",
        "laplace",
        "linear",
        "mams",
        "metropolis",
        "mfvi",
        "mile",
        "nuts",
        "pathfinder",
        "pbp",
        "perceptron",
        "sghmc",
        "smc",
        "swag",
        "tagi",
    },
    "rule": {"diverse", "map", "random", "variance"},
    "task": {
        "arm",
        "banana",
        "breast-cancer",
        "collinear",
        "concrete",
        "counts",
        "diabetes",
        "digits",
        "eight-schools",
        "energy",
        "funnel",
        "heavy-tails",
        "hinge",
        "hyperspectral",
        "kin8nm",
        "parabola",
        "posteriordb",
        "power-plant",
        "quartic",
        "ridge",
        "softplus",
        "two-modes",
        "wine-red",
        "yacht",
    },
}


def is_built_in(plugin: Plugin) -> bool:
    is_bundled = plugin.path.parent == BUNDLED / f"{plugin.kind}s"
    return is_bundled and plugin.name in BUILT_IN.get(plugin.kind, ())
