"""One fold of a table, as the fields of a `Task`."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted
from harness.core.copies import find_copies
from harness.core.folds import FOLDS, as_codes, split_rows, with_copies
from harness.core.model import Model
from harness.core.names import USUAL_TARGET, ColumnNames, named_fields
from harness.core.networks.choices import Hidden, layer_widths
from harness.core.problem import as_targets
from harness.core.repeat import Repeat
from harness.stats.dependence import Dependence


def fold_fields(
    x: ArrayLike,
    y: ArrayLike,
    repeat: Repeat,
    fields: dict[str, Any],
    *,
    hidden: Hidden,
    groups: ArrayLike | None,
    time: ArrayLike | None,
) -> dict[str, Any]:
    """The given `fields`, with the rows and a model. `Task.cross_validate` explains the rest."""
    features = fields.get("features", ())
    target = fields.get("target", USUAL_TARGET)
    names = ColumnNames.of(x, y, features, target)
    fields = fields | named_fields(names, features, target)
    x = names.read_inputs(x)
    y = as_targets(names.read_targets(y), "y")
    if len(x) != len(y) or len(y) < 2 * FOLDS:
        raise InputError(
            f"Cross-validation takes at least {2 * FOLDS} rows, the same in x and y; "
            f"got {len(x)} and {len(y)}."
        )

    given = Dependence(as_codes(groups, "groups", len(y)), as_codes(time, "time", len(y)))
    copies = find_copies(x, y)
    dependence = with_copies(given, copies)
    train, test = split_rows(len(y), repeat.index, repeat.shared_seed, dependence, copies)

    if copies is not None:
        given_note = fields.get("note", "")
        fields["note"] = f"{given_note} {_copies_note(copies)}".strip()
    n_classes = len(fields.get("classes", ()))
    model = fields.get("model") or default_model(x, y, hidden, n_classes)
    fields["model"] = model
    fields.setdefault("standardise", isinstance(model, Model) and not model.has_own_units)

    of_train = dependence.take(train)
    of_test = dependence.take(test)
    return {
        "x_train": x[train],
        "y_train": y[train],
        "x_test": x[test],
        "y_test": y[test],
        "test_rows": test,
        "groups": of_test.groups,
        "time": of_test.time,
        "train_groups": of_train.groups,
        "train_time": of_train.time,
        **fields,
    }


def default_model(x: Array, y: Array, hidden: Hidden, classes: int) -> Model:
    """The network for a table that states none: N(0, 1) weights, and a likelihood to suit y."""
    network = partial(Model, inputs=x.shape[1], hidden=layer_widths(hidden))
    if y.ndim == 2:
        return network(outputs=y.shape[1])
    if classes > 2:
        return network(outputs=classes, likelihood="categorical")
    is_binary = np.isin(y, (0, 1)).all()
    return network(output="sigmoid", likelihood="bernoulli") if is_binary else network()


def _copies_note(copies: Array) -> str:
    repeated = len(copies) - len(np.unique(copies))
    return (
        f"The {len(copies):,} rows include {counted(repeated, 'exact duplicate')}, more than "
        "chance gives. Copies of a row share a fold."
    )
