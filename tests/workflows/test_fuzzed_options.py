"""Any options of a protocol or of a table give a sound plan or an InputError."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from harness import InputError, Repeat
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.tasks.table_options import TableOptions

VALUES = ["5", "30", "0", "-1", "2.5", "1e3", "true", "", "map", "grid(3,9)", "grid()", "²"]
VALUES += ["tune(3,9)", "grid(map,diverse)", "./absent.py", "'", "[", "9" * 30, "all", "."]
NAMES = ["start", "batch", "budget", "refit", "rule", "name", ""]


@pytest.mark.slow
def test_any_protocol(fuzz):
    def check(name, options):
        typed = name + f"[{','.join(map('='.join, options))}]" * bool(options)
        try:
            plan = make_plan(Request(methods="linear", tasks="hinge", protocol=typed))
        except InputError:
            return False
        rows = plan.methods["hinge"]
        assert len({row.label for row in rows}) == len(rows)
        for protocol in (row.protocol for row in rows):
            assert protocol.name == name
            assert all(size is None or size >= 1 for size in (protocol.start, protocol.batch))
        return True

    options = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(VALUES)), max_size=2)
    assert (
        fuzz(check, st.sampled_from(["online", "active", "Online", ""]), options, examples=60)
        > 0.03
    )


def test_any_flags_for_a_table(workspace, fuzz):
    rng = np.random.default_rng(0)
    columns = {"a": rng.random(60), "b": rng.random(60), "k": np.arange(60) % 3}
    pd.DataFrame(columns | {"w": list("uvw") * 20, "t": range(60)}).to_csv("d.csv", index=False)
    names = st.sampled_from(["a", "b", "k", "w", "t", "a,b", "a,w", "a,a", "*", "", "absent"])
    flags = {
        "groups": names.map(lambda name: name.split(",")),
        "time": names,
        "classes": st.just(True),
        "hold_out": st.just(False),
        "encoding": st.sampled_from(["utf-8", "cp1250", "utf-16", "hex", "idna", "none", "\0"]),
        "n_train": st.sampled_from([2, 20, 500, 0]),
        "model": st.sampled_from([["absent.py"], ["d.csv"], ["."], ["absent.py:f"]]),
    }

    def check(target, chosen):
        table = TableOptions(data="d.csv", target=target, **dict(chosen))
        try:
            (source,) = make_plan(Request(methods="linear", table=table)).tasks
            task = source.make(Repeat(index=0, seed=0, shared_seed=0))
        except InputError:
            return False
        assert np.isfinite(task.y_train).all() and len(task.y_train) + len(task.y_test) <= 60
        return True

    one = st.one_of([st.tuples(st.just(name), values) for name, values in flags.items()])
    assert fuzz(check, names, st.lists(one, max_size=2), examples=60) > 0.05
