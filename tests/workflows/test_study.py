import contextlib
import tomllib

import pytest
from hypothesis import strategies as st

from harness import InputError
from harness.plugins.find import bundled_studies
from harness.workflows.run.planning.plan import make_plan
from harness.workflows.run.planning.request import Request
from harness.workflows.run.planning.study import Study


@pytest.mark.parametrize("name", bundled_studies())
def test_every_published_figure_has_a_fit_beside_it(name):
    plan = make_plan(Request(study=name))
    assert {figure.task for figure in plan.study.published} <= set(plan.methods)
    assert {f.method for f in plan.study.published} <= {m.label for m in plan.all_methods}
    assert plan.study.differences or not plan.study.published


def test_a_users_study_finds_files_beside_it_and_yields_to_flags(run, plugin, workspace):
    plugin("paper/mine")
    (workspace / "paper/study.toml").write_text(
        'methods = ["mine.py"]\ntasks = ["collinear", "quartic"]\nrepeats = 9\nleaf-size = 20\n'
        '[[also]]\nmethods = ["linear[degree=4]"]\ntasks = ["quartic"]\n'
    )
    results = run(None, None, study="paper/study.toml", repeats=1)
    fits = results.fits.query("method != 'truth'")
    assert (fits.task + " " + fits.method).tolist() == [
        "collinear mine",
        "quartic mine",
        "quartic linear[degree=4]",
    ]
    assert results.regions.n.max() <= 20


def test_a_misspelt_key_gets_the_nearest_match(workspace):
    (workspace / "s.toml").write_text('methods = ["gp"]\ntasks = ["hinge"]\nrepeat = 3')
    with pytest.raises(InputError, match="Did you mean 'repeats'"):
        make_plan(Request(study="s.toml"))


def plan_of(workspace, lines, method="linear"):
    (workspace / "s.toml").write_text(f'methods = ["{method}"]\ntasks = ["hinge"]\n{lines}')
    return make_plan(Request(study="s.toml"))


PUBLISHED = (
    '[[published]]\nsource = ""\ncolumns = ["task", "method", {}]\nrows = [["a", "b", {}]]\n'
)


def test_metrics_are_understood_in_any_case_and_by_their_headings(workspace):
    lines = 'metrics = ["NLL", "Test LL", "KL_nuts", "RMSE[Tip]", "area_crps", "nll"]\n'
    lines += '[[sweeps]]\noption = "degree"\nmetric = "Coverage"\n'
    lines += PUBLISHED.format('"RMSE", "RMSE_error", "train_error"', "1, 2, 3")
    study = plan_of(workspace, lines).study
    assert study.metrics == ["nll", "log_likelihood", "kl_nuts", "rmse[Tip]", "area_crps"]
    assert study.sweeps[0].metric == "coverage"
    figures = [(each.metric, each.value, each.error) for each in study.published]
    assert figures == [("rmse", 1, 2), ("train_error", 3, None)]


def test_a_methods_own_diagnostic_is_a_metric(workspace, plugin):
    plugin("mine", "diagnostics = {'steps_taken': 3}")
    study = plan_of(workspace, 'metrics = ["steps_taken"]', "mine.py").study
    assert study.metrics == ["steps_taken"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('metrics = ["nope"]', "Unknown metric 'nope'"),
        ('metrics = ["kl_nutz"]', "Did you mean 'kl_nuts'"),
        ('[[sweeps]]\noption = "degree"\nmetric = "rmsee"', "Did you mean 'rmse'"),
        (PUBLISHED.format('"rmse", "nll_error"', "1, 2"), "Unknown metric 'nll_error'"),
        (PUBLISHED.format('"rmse", "rmse"', "1, 2"), "must all differ"),
        (PUBLISHED.format('"rmse"', "true"), "published.rows: it takes no true"),
        ("leaf_size = 20\nleaf-size = 30", "both leaf_size and leaf-size"),
        ("tolerance = true", "tolerance: it takes no true"),
    ],
)
def test_what_a_study_cannot_mean_is_refused_by_name(workspace, lines, message):
    with pytest.raises(InputError, match=message):
        plan_of(workspace, lines)


VALUES = ['"gp"', '["gp"]', '["hinge"]', "[]", "-1", "3", "0.5", "nan", "true", "[{a=1}]", '["["]']
VALUES += ['[{source="", columns=["task","method","x"], rows=[[1,2,"a"]]}]', "1979-05-27", '"']
LINES = st.dictionaries(
    st.sampled_from(sorted(Study.model_fields)), st.sampled_from(VALUES), max_size=2
)


def test_any_study_file_gives_a_plan_or_a_clear_error(tmp_path, fuzz):
    def check(lines, tail):
        content = {"methods": '["linear"]', "tasks": '["hinge"]', **lines}
        text = "".join(f"{key} = {value}\n" for key, value in content.items())
        (tmp_path / "s.toml").write_bytes(text.encode() + tail)
        with contextlib.suppress(InputError):
            plan = make_plan(Request(study=tmp_path / "s.toml"))
            assert plan.repeats == tomllib.loads(text).get("repeats", 5) >= 1
            return True
        return False

    assert fuzz(check, LINES, st.just(b"") | st.binary(max_size=5)) > 0.03
