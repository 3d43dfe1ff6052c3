"""Match another engine's draws to a model, by the names and shapes of its values."""

from dataclasses import replace

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import listed, listed_quoted, quoted
from harness.core.model import Model
from harness.core.names import element_name
from harness.tabular.draws.chains import FileDraws
from harness.tabular.draws.names import name_in_tree

_PROBES = 8  # points at which the model shows its names, and which of its values can vary
_ROUNDING = 1e-12  # of a constant, such as the diagonal of a correlation matrix
# A file's value may differ from the one that the model computes by this part of its spread, and by
# this part of its size: Stan long wrote six digits, and its errors add up.
_LARGEST_SHARE_OF_SPREAD = 0.1
_LARGEST_SHARE_OF_SIZE = 1e-4


def match_draws(draws: FileDraws, model: Model) -> FileDraws:
    """Those values that the model has too, under its names and in its shapes.

    A note says what was left out on either side. Raises InputError where no name is shared, or a
    shared one has another shape or a draw that is no number.
    """
    shapes = named_shapes(model)
    # The model's name for each way in which a file may spell it. An exact match wins.
    spellings = {name_in_tree(name): name for name in shapes}
    spellings.update({name: name for name in shapes})
    shared = [name for name in draws.values if name in spellings]
    if not shared:
        raise InputError(
            f"No name in {draws.source} is one of the model's. The file has "
            f"{_with_shapes(draws.values)}, and the model has {_with_shapes(probed(model))}. "
            "Name the file's values as the model does, with elements like theta[1]."
        )

    values = {}
    for spelling, array in draws.only(shared).values.items():
        name = spellings[spelling]
        values[name] = _in_shape(array, shapes[name], spelling, draws.source)
    lacking = [name for name in shapes if name not in values]
    surplus = [name for name in draws.values if name not in spellings]
    notes = []
    if lacking or surplus:
        notes.append(f"Compared by {listed(list(values))}.")
    if lacking:
        notes.append(f"Not in the file: {listed(lacking)}.")
    if surplus:
        notes.append(f"Not in the model: {listed(surplus)}.")
    in_order = {name: values[name] for name in shapes if name in values}
    return replace(draws, values=in_order, faults={}, notes=notes + draws.notes)


def theta_of(draws: FileDraws, model: Model) -> Array | None:
    """Matched draws as the model lays them out, shape (draws, parameters).

    None where they lack a latent value, or some lie outside a support or, by rounding, on its edge.
    Raises InputError where the file's other values do not follow from the latent ones.
    """
    if not model.latent_shapes.keys() <= draws.values.keys():
        return None
    try:
        theta = model.unconstrain(draws.values)
    except np.linalg.LinAlgError:  # a covariance that is none
        return None
    if not np.isfinite(theta).all():
        return None

    computed = model.constrain(theta)
    differing = [name for name, given in draws.values.items() if _differ(given, computed[name])]
    if model.latent_shapes.keys() & differing:  # as for a simplex that does not sum to 1
        return None
    if differing:
        raise InputError(
            f"{quoted(differing[0])} in {draws.source} is not what the model computes from the "
            f"file's {listed_quoted(list(model.latent_shapes))}, so a name means something else "
            "there. Give draws of the same model, or remove the values that it defines otherwise."
        )
    return theta


def stuck_values(draws: FileDraws, model: Model) -> list[str]:
    """The latent scalars that have one value in all the matched draws, though they are free."""
    probes = probed(model)
    stuck = []
    for name in model.latent_shapes:
        if name not in draws.values:
            continue
        is_stuck = varies(probes[name]) & ~varies(draws.values[name])
        for index in np.argwhere(is_stuck):
            stuck.append(element_name(name, index.tolist()))
    return stuck


def varies(draws: Array) -> Array:
    """For each element of draws of shape (draws, ...), whether it varies beyond rounding."""
    lowest = draws.min(axis=0)
    highest = draws.max(axis=0)
    return highest - lowest > _ROUNDING * np.maximum(highest, -lowest)


def named_shapes(model: Model) -> dict[str, tuple[int, ...]]:
    """The shapes of all that `constrain` gives: the latent values, and those derived from them."""
    return {name: values.shape[1:] for name, values in probed(model).items()}


def probed(model: Model) -> dict[str, Array]:
    """The model's named values at a few points, which show their shapes and which can vary."""
    theta = np.random.default_rng(0).uniform(-1, 1, (_PROBES, model.n_parameters))
    return model.constrain(theta)


def _in_shape(draws: Array, shape: tuple[int, ...], name: str, source: str) -> Array:
    """A file's draws of one value, reshaped to (draws, *shape). Raises if they have another shape.

    Axes of length 1 do not count: engines differ on whether one number is a vector.
    """
    given = draws.shape[1:]
    if [size for size in given if size != 1] != [size for size in shape if size != 1]:
        raise InputError(
            f"{quoted(name)} {_has_shape(given)} in {source}, but {_has_shape(shape)} in the "
            "model. Give draws of the same model and data, or rename it in the file."
        )
    return draws.reshape(len(draws), *shape)


def _has_shape(shape: tuple[int, ...]) -> str:
    return f"has shape {shape}" if shape else "is one number"


def _with_shapes(values: dict[str, Array]) -> str:
    """The names with their shapes, for a message: `'mu', 'theta' (8)`."""
    texts = []
    for name, draws in values.items():
        sizes = " × ".join(map(str, draws.shape[1:]))
        texts.append(f"{quoted(name)} ({sizes})" if sizes else quoted(name))
    return listed(texts)


def _differ(given: Array, computed: Array) -> bool:
    """Whether a file's draws of a value differ from the model's by more than rounding.

    By the median, since a draw at which the model is ill-conditioned magnifies rounding.
    """
    error = np.median(np.abs(given - computed), axis=0)
    size = np.median(np.abs(given), axis=0)
    spread = np.median(np.abs(given - np.median(given, axis=0)), axis=0)
    allowed = _LARGEST_SHARE_OF_SPREAD * spread + _LARGEST_SHARE_OF_SIZE * size + _ROUNDING
    return bool((error > allowed).any())
