"""The folder of the disk cache: what offload reads there, and what it deletes."""

import os
import pathlib

import pytest

from offload import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFLOAD_CACHE_DIR", str(tmp_path))


def test_any_changed_byte_is_a_miss(tmp_path):
    cache.cached(("key",), lambda: b"code")
    [path] = tmp_path.iterdir()
    whole = path.read_bytes()
    for k in range(len(whole)):
        path.write_bytes(whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :])
        assert cache.cached(("key",), lambda: b"rebuilt") == b"rebuilt"


def test_an_entry_under_another_ones_name_is_a_miss(tmp_path):
    for key in "ab":
        cache.cached((key,), key.encode)
    first, second = tmp_path.iterdir()
    first.write_bytes(second.read_bytes())
    assert [cache.cached((key,), key.encode) for key in "ab"] == [b"a", b"b"]


def test_a_folder_in_an_entrys_place_costs_only_time(tmp_path):
    cache.cached(("key",), lambda: b"code")
    [path] = tmp_path.iterdir()
    path.unlink(), path.mkdir()
    assert cache.cached(("key",), lambda: b"rebuilt") == b"rebuilt"
    assert list(tmp_path.iterdir()) == [path]


def test_a_read_only_cache_is_read(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    cache.cached(("key",), lambda: b"code")
    # Permission bits do not stop root.
    for owner, name in ((os, "utime"), (pathlib.Path, "write_bytes"), (pathlib.Path, "mkdir")):
        monkeypatch.setattr(owner, name, refuse)
    assert cache.cached(("key",), pytest.fail) == b"code"
    assert cache.cached(("new",), lambda: b"built") == b"built"


def test_eviction_and_clearing_spare_other_files_and_eviction_spares_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 10_000)
    others = [tmp_path / name for name in ("cache.db", "notes.offload", "0" * 64, f"sub/{'0' * 64}.offload")]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(20_000))
    cache.cached(("used",), lambda: b"code")
    for k in range(30):
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert cache.cached(("used",), pytest.fail) == b"code"
        cache.cached((str(k),), lambda: bytes(1000))
    assert 5000 < cache.size() <= 10_000
    cache.clear()
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(others)
