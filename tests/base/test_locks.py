import os

from triage.base.locks import file_lock, try_lock_folder


def test_a_file_lock_excludes_others_until_its_block_ends(tmp_path):
    path = tmp_path / "new/lock"
    with file_lock(path) as first, file_lock(path, wait=False) as second:
        assert (first, second) == (True, False)
    with file_lock(path, wait=False) as again:
        assert again


def test_shared_locks_exclude_only_an_exclusive_one(tmp_path):
    readers = [try_lock_folder(tmp_path, shared=True) for _ in range(2)]
    assert None not in readers and try_lock_folder(tmp_path) is None
    for descriptor in readers:
        os.close(descriptor)
    writer = try_lock_folder(tmp_path)
    assert writer is not None and try_lock_folder(tmp_path, shared=True) is None
    os.close(writer)
