"""The libraries whose compiled code the cache can follow."""

# By the names that are imported. Their compiled code is known to compute, and to leave the finding
# of a user's files to Python, where the cache can see it.
KNOWN_LIBRARIES = frozenset(
    {
        "arviz_stats",
        "blackjax",
        "cloudpickle",
        "jax",
        "jaxlib",
        "joblib",
        "llvmlite",
        "markupsafe",
        "matplotlib",
        "ml_dtypes",
        "msgpack",
        "numba",
        "numpy",
        "numpyro",
        "optax",
        "pandas",
        "pydantic",
        "pydantic_core",
        "pyro",
        "scipy",
        "sklearn",
        "statsmodels",
        "threadpoolctl",
        "torch",
        "tqdm",
        "yaml",
    }
)


def top_package(module: str) -> str:
    """The first part of a module's name: scipy, for scipy.stats."""
    return module.partition(".")[0]
