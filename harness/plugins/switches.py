"""The settings that hold for a whole process, so that what a plugin changes can be undone.

Each is a *switch*, such as an environment variable or one of JAX's options. A *panel* has the
switches of one library. Neither JAX nor torch is imported for this.
"""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# A switch is named by its panel and its name there, such as ("jax", "jax_enable_x64").
Switches = dict[tuple[str, str], object]

_JAX_DOUBLES = ("jax", "jax_enable_x64")
SINGLE_PRECISION: Switches = {_JAX_DOUBLES: False, ("torch", "dtype"): "float32"}

_PRECISION_VARIABLE = "JAX_ENABLE_X64"
_jax_defaults: Switches = {}  # JAX's options as they were when it had just been imported


def current_switches() -> Switches:
    return {
        (panel_name, name): value
        for panel_name, panel in _PANELS.items()
        for name, value in panel.read().items()
    }


def changes_since(before: Switches) -> Switches:
    """The switches that differ from `before`, with their present values."""
    return _differences(old=_jax_defaults | before, new=current_switches())


def follow_precision_variable(before: Switches) -> None:
    """Set JAX's precision by JAX_ENABLE_X64, if only that variable has changed since `before`.

    JAX reads it on its first import only. A plugin that sets it later must get the same.
    """
    changes = changes_since(before)
    if ("environment", _PRECISION_VARIABLE) in changes and _JAX_DOUBLES not in changes:
        _write_jax("jax_enable_x64", _is_double_precision_asked())


def numerical_switches(switches: Switches) -> Switches:
    """The switches of JAX and torch among them."""
    return {
        (panel_name, name): value
        for (panel_name, name), value in switches.items()
        if panel_name in ("jax", "torch")
    }


def set_switches(switches: Switches) -> None:
    for (panel_name, name), value in switches.items():
        _PANELS[panel_name].write(name, value)


@contextlib.contextmanager
def switched(switches: Switches) -> Iterator[None]:
    """Set these for the block. Afterwards every switch is as before, whoever changed it."""
    before = current_switches()
    try:
        set_switches(switches)
        yield
    finally:
        # JAX may have been imported within the block, so that `before` lacks its options.
        set_switches(_differences(old=current_switches(), new=_jax_defaults | before))


def remember_jax_defaults() -> None:
    """Note JAX's options. Call it as soon as JAX is imported: it cannot tell them later."""
    _jax_defaults.update({("jax", name): value for name, value in _read_jax().items()})


def _differences(old: Switches, new: Switches) -> Switches:
    """The switches that differ, with their `new` values. A variable that has gone is None."""
    changed = {}
    for switch in old.keys() | new.keys():
        panel_name, _ = switch
        # A variable may come or go. A library's option that one side lacks was not yet defined.
        is_comparable = panel_name == "environment" or (switch in old and switch in new)
        if is_comparable and old.get(switch) != new.get(switch):
            changed[switch] = new.get(switch)
    return changed


@dataclass(frozen=True)
class _Panel:
    """The switches of one library: how to read them all, and how to write one."""

    read: Callable[[], Mapping[str, object]]
    write: Callable[[str, Any], None]


def _read_python() -> dict[str, object]:
    return {"folder": Path.cwd(), "warnings": list(warnings.filters)}


def _write_python(name: str, value: Any) -> None:
    if name == "folder":
        os.chdir(value)
    else:
        warnings.resetwarnings()
        warnings.filters.extend(value)  # type: ignore[attr-defined]


def _write_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _write_numpy(name: str, value: Any) -> None:
    np.seterr(**{name: value})


def _read_jax() -> dict[str, object]:
    # While JAX is being imported, it loads other libraries before it has any options.
    if config := getattr(sys.modules.get("jax"), "config", None):
        return config.values
    # A plugin may ask for double precision through this variable, before it imports JAX.
    return {"jax_enable_x64": _is_double_precision_asked()}


def _is_double_precision_asked() -> bool:
    return os.environ.get(_PRECISION_VARIABLE, "").lower() in ("1", "true", "t", "yes", "y", "on")


def _write_jax(name: str, value: object) -> None:
    if jax := sys.modules.get("jax"):
        jax.config.update(name, value)


def _read_torch() -> dict[str, object]:
    """The default type and whether gradients are on; torch's defaults until it is imported."""
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "is_grad_enabled"):  # it may be half imported
        return {"dtype": "float32", "gradients": True}
    return {
        "dtype": str(torch.get_default_dtype()).removeprefix("torch."),
        "gradients": torch.is_grad_enabled(),
    }


def _write_torch(name: str, value: Any) -> None:
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if name == "dtype":
        torch.set_default_dtype(getattr(torch, value))
    else:
        torch.set_grad_enabled(value)


_PANELS = {
    "python": _Panel(_read_python, _write_python),
    "environment": _Panel(os.environ.copy, _write_variable),
    "numpy": _Panel(np.geterr, _write_numpy),
    "jax": _Panel(_read_jax, _write_jax),
    "torch": _Panel(_read_torch, _write_torch),
}
