"""What a run keeps outside its folder is its owner's alone."""

import os
import stat
from pathlib import Path

import pytest

from harness.execution import compiled_code
from harness.execution.cache import Cache, NoCache
from harness.execution.worker_environment import worker_environment
from harness.workflows.run.preparing.spool import spool_folder

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it is about POSIX permissions")


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def compiled_home(tmp_path, monkeypatch):
    """As for a user who has set nothing about JAX's cache."""
    for name in [name for name in os.environ if name.startswith("JAX_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / name)
    compiled_code._private_folder.cache_clear()
    yield tmp_path / "bayes-harness-compiled"
    compiled_code._private_folder.cache_clear()


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}


def test_a_new_cache_is_private(workspace):
    Cache.from_environment().put("key", b"targets")
    assert modes(workspace / "cache") == {0o700, 0o600}


def test_an_earlier_releases_cache_is_closed_before_anything_is_written(workspace):
    (workspace / "cache/entries-1").mkdir(parents=True)
    (workspace / "cache/entries-1/old.npz").write_bytes(b"targets")
    Cache.from_environment()
    assert modes(workspace / "cache") == {0o700, 0o600}


def test_a_folder_with_other_uses_keeps_its_mode(workspace):
    (workspace / "cache/notes").mkdir(parents=True)
    Cache.from_environment().put("key", b"targets")
    Cache.from_environment()
    assert modes(workspace / "cache/entries-1") == {0o700, 0o600}
    assert stat.S_IMODE((workspace / "cache").stat().st_mode) == 0o755


def test_another_users_open_cache_is_not_used(workspace, monkeypatch, caplog):
    def not_the_owner(path, mode):
        raise PermissionError(1, "Operation not permitted")

    (workspace / "cache/entries-1").mkdir(parents=True)
    monkeypatch.setattr(Path, "chmod", not_the_owner)
    assert isinstance(Cache.from_environment(), NoCache)
    assert "a folder of your own" in caplog.text


def test_the_spool_is_private():
    with spool_folder() as folder:
        assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700


def test_compiled_code_is_private_and_bounded_without_a_setting_of_jax(compiled_home, monkeypatch):
    folder = Path(worker_environment()["JAX_COMPILATION_CACHE_DIR"])
    assert modes(compiled_home) == {0o700}
    assert "JAX_COMPILATION_CACHE_MAX_SIZE" not in worker_environment()
    for age, name in enumerate(["new", "old"]):
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, (1000 - age, 1000 - age))
    monkeypatch.setattr(compiled_code, "_LIMIT_BYTES", 150)
    compiled_code._private_folder.cache_clear()
    worker_environment()
    assert [path.name for path in folder.iterdir()] == ["new"]


def test_a_users_own_jax_cache_is_left_alone(compiled_home, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "mine")
    settings = {name: value for name, value in worker_environment().items() if "JAX_" in name}
    assert settings == {"JAX_COMPILATION_CACHE_DIR": "mine", "JAX_ENABLE_X64": "0"}
