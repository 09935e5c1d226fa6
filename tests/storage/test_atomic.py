import os
import struct

import pytest

from dakm.storage.atomic import ACCESS_LIST, replacing


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text("old")
    return tmp_path / "old"


def replace(path):
    """Return the permissions that the temporary file had."""
    with replacing(path) as partial:
        partial.write_text("new")
        mode = partial.stat().st_mode & 0o777
    assert path.read_text() == "new"
    return mode


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_permissions_are_kept_and_never_exceeded(old, mode):
    old.chmod(mode)
    assert replace(old) & ~mode == 0
    assert old.stat().st_mode & 0o777 == mode


def test_a_new_file_follows_the_umask_and_may_have_a_long_name(old):
    assert replace(old.with_name("n" * 250)) == old.stat().st_mode & 0o777


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_owner_and_group_are_kept(old):
    os.chown(old, 1234, 5678)
    replace(old)
    assert (old.stat().st_uid, old.stat().st_gid) == (1234, 5678)


def test_an_access_list_is_kept(old):
    # Linux's form: a version, then (tag, rights, id) for the owner, one more user, the group, the mask and all others.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(old, ACCESS_LIST, access)
    except (AttributeError, OSError):
        pytest.skip("the file system has no access lists")
    replace(old)
    assert os.getxattr(old, ACCESS_LIST) == access


def test_a_link_stays_a_link(old):
    (link := old.with_name("link")).symlink_to(old)
    replace(link)
    assert link.is_symlink()
