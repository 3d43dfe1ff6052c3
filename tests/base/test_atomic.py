"""The one way in which the cache and gates replace a file."""

import errno
import os
import stat
from pathlib import Path

import pytest

from harness import InputError
from harness.execution.cache import Cache
from harness.results.storage.disk import write_whole


def fail_renames(monkeypatch, code):
    def replace(source, target):
        raise OSError(code, os.strerror(code), str(source), None, str(target))

    monkeypatch.setattr(Path, "replace", replace)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "gates/model.gate"
    write_whole(path, b"old", "the gate")
    fail_renames(monkeypatch, errno.ENOSPC)
    with pytest.raises(InputError, match="Cannot write the gate"):
        write_whole(path, b"new", "the gate")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.skipif(os.name != "posix", reason="it is about POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o400])
def test_a_replaced_file_keeps_its_permissions(tmp_path, mode):
    path = tmp_path / "model.gate"
    path.touch()
    path.chmod(mode)
    write_whole(path, b"new", "the gate")
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize(
    ("code", "warns"), [(errno.ENOENT, False), (errno.EACCES, False), (errno.ENOSPC, True)]
)
def test_the_cache_warns_of_a_full_disk_but_not_of_another_run(
    tmp_path, monkeypatch, caplog, code, warns
):
    fail_renames(monkeypatch, code)
    Cache(tmp_path, limit_bytes=1000).put("key", b"entry")
    assert ("Cannot write to the cache" in caplog.text) == warns
