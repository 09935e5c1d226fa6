import errno
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from dakm.compiled import cache
from dakm.compiled.jit import jit


def double(x):
    return 2 * x


def was_cached():
    compiled = jit(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_a_change_to_a_helper_or_a_constant_in_another_file_is_compiled(tmp_path):
    ((package := tmp_path / "dakm") / "compiled").mkdir(parents=True)
    for name in ("compiled/jit.py", "compiled/cache.py", "digest.py"):
        shutil.copy(cache.PACKAGE / name, package / name)
    (package / "__init__.py").touch()
    (package / "entry.py").write_text(
        "from dakm.compiled.jit import jit\nfrom dakm.inner import g\nf = jit(lambda: g())"
    )
    inner = "from dakm.compiled.jit import helper\nfrom dakm import constants\ng = helper(lambda: constants.N + {})"
    for constant, added in [(1, 10), (2, 10), (2, 20)]:
        (package / "constants.py").write_text(f"N = {constant}")
        (package / "inner.py").write_text(inner.format(added))
        command = [sys.executable, "-Bc", "from dakm.entry import f; print(f())"]
        assert int(subprocess.check_output(command, cwd=tmp_path)) == constant + added


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-100], lambda data: data[:-99] + bytes(99)])
def test_a_damaged_cache_is_mended(folder, damage):
    assert not was_cached()
    (file,) = folder.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_a_cache_that_cannot_be_written_is_done_without(folder, monkeypatch, code):
    def write(path, data):
        path.touch()
        raise OSError(code, "no")

    monkeypatch.setattr(Path, "write_bytes", write)
    assert not was_cached()
    assert not list(folder.glob("*/*"))
