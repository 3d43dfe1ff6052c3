import errno
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import Bernoulli, InputError, NormalMixture
from harness.execution.cache import Cache
from harness.execution.environment import libraries_digest


def refitted(results):
    return set(results.fits.query("not cached and method != 'truth'").method)


def test_nothing_is_refitted_for_another_order_company_or_setting(run, plugin):
    a, b = plugin("a", options="k: int = 1"), plugin("b", "sd *= 2")
    first, second = run([a, b]), run([b, a], jobs=2)
    assert (refitted(first), refitted(second)) == ({"a", "b"}, set())
    tables = [r.metrics.set_index(["method", "metric"]).sort_index() for r in (first, second)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    third = run([f"{a}[k=1]", "linear"], leaf_size=10, level=0.5)
    assert refitted(third) == {"linear"}
    assert third.regions.n.max() <= 10


def test_an_unchanged_rerun_starts_no_worker(run, plugin, monkeypatch):
    method = plugin("a")
    first = run(method)
    monkeypatch.setattr("harness.execution.worker.Worker.perform", None)
    assert run(method).metrics.equals(first.metrics)


def test_a_cached_distance_follows_its_reference(run, plugin, workspace):
    a = plugin("a")
    b = plugin("b", "mean += float(open('shift.txt').read())")
    (workspace / "shift.txt").write_text("1")
    run(a)

    for shift, expected in ((1, {"b"}), (1, set()), (3, {"b"}), (1, set())):
        (workspace / "shift.txt").write_text(str(shift))
        results = run([a, b], reference="b")
        assert refitted(results) == expected
        distance = results.metrics.query("method == 'a' and metric == 'wasserstein_b'")
        assert distance["value"].item() == pytest.approx(shift)


def test_a_large_run_is_repeated_from_the_cache_with_or_without_its_predictions(run, monkeypatch):
    monkeypatch.setattr("harness.workflows.run.collecting.abridging._MOST_PREDICTIONS", 0)
    task = "collinear[n_test=100]"
    first = run("linear", task, repeats=2)
    whole = run("linear", task, repeats=2, keep_predictions=True)
    assert not refitted(whole)
    assert len(whole.predictions(task, "linear", repeat=1)) == 100

    monkeypatch.setattr("harness.execution.worker.Worker.perform", None)
    for again in (whole, run("linear", task, repeats=2)):
        assert again.metrics.equals(first.metrics)
        assert again.regions.equals(first.regions)


def test_every_edit_is_refitted(run, plugin, workspace, monkeypatch):
    body = "sd *= helper.FACTOR * float(open('factor.txt').read())"
    method = plugin("code/a", body, top="import helper", options="k: int = 1")
    (workspace / "code/helper.py").write_text("from deeper import FACTOR")
    (workspace / "code/deeper.py").write_text("FACTOR = 1")
    (workspace / "factor.txt").write_text("1")

    plain = width(run(method))
    assert not refitted(run(method))
    (workspace / "code/deeper.py").write_text("FACTOR = 2")
    assert width(run(method)) == pytest.approx(2 * plain)
    (workspace / "factor.txt").write_text("3")
    assert width(run(method)) == pytest.approx(6 * plain)
    Path(method).write_text(Path(method).read_text().replace("sd *= ", "sd *= 5 * "))
    assert width(run(method)) == pytest.approx(30 * plain)
    assert refitted(run(f"{method}[k=2]"))
    (workspace / "site/library-2.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(workspace / "site")
    assert refitted(run(method))


def test_a_library_that_is_installed_anew_under_its_old_version_counts(tmp_path, monkeypatch):
    (tmp_path / "mine-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for file_hash in ("old", "new", "old"):
        (tmp_path / "mine-1.0.dist-info/RECORD").write_text(f"mine.py,sha256={file_hash},10")
        digests.add(libraries_digest())
    assert len(digests) == 2


def width(results):
    return results.metrics.query("metric == 'width' and method != 'truth'").value.iloc[0]


def test_a_copied_folder_does_not_get_the_originals_results(run, plugin, workspace):
    top = "from pathlib import Path; SD = float(Path(__file__).with_name('sd.txt').read_text())"
    methods = [plugin(f"{folder}/a", "sd = SD", top=top) for folder in ("one", "two")]
    (workspace / "one/sd.txt").write_text("1")
    (workspace / "two/sd.txt").write_text("5")
    assert 5 * width(run(methods[0])) == pytest.approx(width(run(methods[1])))


def test_a_library_that_two_plugins_put_on_the_path_counts_for_both(run, plugin, workspace):
    top = "import sys; sys.path.insert(0, 'lib'); from shared import SD"
    methods = [plugin(name, "sd = SD", top=top) for name in "ab"]
    (workspace / "lib").mkdir()
    for content in ("SD = 3", "SD = 30"):
        (workspace / "lib/shared.py").write_text(content)
        assert refitted(run(methods, repeats=2)) == {"a", "b"}
    assert not refitted(run(methods, repeats=2))


def test_a_file_edited_during_a_fit_does_not_poison_the_cache(run, plugin, workspace):
    method = plugin("a", "sd = float(open('sd.txt').read()); os.system('echo 5.0 > sd.txt')")
    (workspace / "sd.txt").write_text("1")
    assert 5 * width(run(method)) == pytest.approx(width(run(method)))


def test_a_task_rereads_its_file_in_each_run(run, plugin, workspace):
    (workspace / "table.py").write_text(
        "import numpy as np, harness\nY = np.loadtxt('y.txt')\n"
        "def make(repeat): return harness.Task.cross_validate(Y, Y, repeat)"
    )
    method, widths = plugin("a"), []
    for scale in (1, 100):
        np.savetxt("y.txt", scale * np.arange(20))
        widths.append(width(run(method, "table.py")))
    assert widths[1] == pytest.approx(100 * widths[0])


def test_a_task_gets_a_package_as_it_was_last_edited(workspace, monkeypatch):
    (workspace / "source").mkdir()
    monkeypatch.syspath_prepend(workspace / "source")
    (workspace / "table.py").write_text(
        "import harness\nfrom edited_package import Y\n"
        "def make(repeat): return harness.Task(x_train=Y, y_train=Y, model=harness.Model(inputs=1))"
    )
    for last in (2, 3):
        (workspace / "source/edited_package.py").write_text(f"Y = [0, 1, {last}]")
        assert harness.problem("table.py").y[-1] == last


def test_test_targets_reach_no_fit_and_training_targets_do(run, plugin, workspace):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "y"])
    frame.to_csv("table.csv", index=False)
    method = plugin("a")
    run(method, None, data="table.csv", target="y", repeats=5)
    frame.loc[7, "y"] += 1
    frame.to_csv("table.csv", index=False)
    edited = run(method, None, data="table.csv", target="y", repeats=5)
    assert edited.fits.cached.sum() == 1  # the one fold in which the row is tested


class Trap:
    def __reduce__(self):
        return (os.mkdir, ("sprung",))


def test_a_damaged_entry_is_a_miss_and_runs_no_code(run, plugin, workspace):
    method = plugin("a")
    first = run(method)
    for index, entry in enumerate(sorted(workspace.glob("cache/*/*.npz"))):
        if index == 0:
            entry.write_bytes(pickle.dumps(Trap()))
        elif index == 1:
            np.savez(entry, header=np.array([Trap()], dtype=object))
        else:
            entry.write_bytes(entry.read_bytes()[:-200])
    second = run(method)
    assert refitted(second) == {"a"}
    assert second.metrics.equals(first.metrics)
    assert not (workspace / "sprung").exists()


def test_the_cache_stays_within_its_bound_while_shared(tmp_path):
    entry = Bernoulli(np.zeros(1000)).to_bytes()

    found = []

    def fill(offset):
        cache = Cache(tmp_path, limit_bytes=10.5 * len(entry))
        for key in range(offset, offset + 50):
            cache.put(str(key), entry)
            found.append(cache.get(str(key), Bernoulli))
        cache.trim()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, [0, 25]))
    hits = [hit[0] for hit in found if hit]  # the other thread may trim an entry at once
    assert len(hits) > 50 and set(hits) == {entry}
    assert 0 < len(list(tmp_path.glob("*/*"))) <= 10


@pytest.mark.parametrize("full", ["cache", "out"])
def test_a_full_disk_is_one_message_and_spares_the_earlier_run(
    run, plugin, monkeypatch, caplog, full
):
    earlier = run(plugin("a"), out="out").metrics
    method = plugin("b")
    open_file = Path.open

    def open_unless_full(path, mode="r", *arguments, **keywords):
        file = open_file(path, mode, *arguments, **keywords)
        if mode == "wb" and full in path.parts:
            with file:
                file.write(b"cut short")
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return file

    monkeypatch.setattr(Path, "open", open_unless_full)
    if full == "cache":
        assert set(run([method, plugin("c")], out="other").fits["status"]) == {"ok"}
        assert caplog.text.count("No space left") == 1
        return
    with pytest.raises(InputError, match="No space left"):
        run(method, out="out", overwrite=True)
    assert harness.load("out").metrics.equals(earlier)
    assert not list(Path("out").glob(".*"))


def test_single_precision_storage_keeps_offsets_and_tails():
    noise = np.random.default_rng(0).normal(size=(500, 500))
    mixture = NormalMixture.from_bytes(NormalMixture(1e9 + noise, 1).to_bytes())
    assert np.abs(mixture.means - 1e9 - noise).max() < 1e-5
    p = np.resize([0, 1e-20, 0.3, 1 - 1e-12, 1], (500, 500))
    stored = Bernoulli.from_bytes(Bernoulli(p).to_bytes()).p
    np.testing.assert_allclose([stored, 1 - stored], [p, 1 - p], rtol=1e-3)
