import errno
import os
import time
from pathlib import Path

import numpy as np
import pytest

from fairlab.errors import InputError
from fairlab.store.cache import cached, cached_on_disk


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fetch(key, value, size=1, **subject):
    """The value that the cache holds for the key, or else the given one."""
    return cached("test", key, lambda: {"x": np.full(size, value, np.uint8)}, **subject)["x"][0]


def entries(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def age(path, days):
    os.utime(path, (time.time() - days * 24 * 3600,) * 2)


@pytest.mark.parametrize("damage", ["none", "truncated", "pickled"])
def test_an_entry_is_recomputed_only_if_it_is_damaged_or_would_run_code(folder, damage):
    fetch("a", 1)
    (path,) = entries(folder)
    if damage == "truncated":
        path.write_bytes(path.read_bytes()[:100])
    if damage == "pickled":
        with path.open("wb") as file:
            np.savez(file, x=np.array([{}], dtype=object))
    assert fetch("a", 2) == (1 if damage == "none" else 2)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_only_the_owner_can_read_an_entry(folder):
    fetch("a", 1)
    (path,) = entries(folder)
    assert [p.stat().st_mode & 0o777 for p in (path, path.parent)] == [0o600, 0o700]


def test_a_new_copy_replaces_that_of_its_subject(folder):
    fetch("a", 1, subject="holiday")
    fetch("b", 2, subject="passports")
    fetch("c", 3, subject="holiday")
    assert len(entries(folder)) == 2
    assert (fetch("b", 0, subject="passports"), fetch("c", 0, subject="holiday")) == (2, 3)


def test_the_cache_stays_under_its_limit_and_keeps_what_was_used_last(folder, monkeypatch):
    monkeypatch.setenv("FAIRLAB_CACHE_GB", "0.001")
    for days, key in zip((3, 2, 1), "abc", strict=True):
        fetch(key, 1, 300_000)
        age(next(folder.rglob(f"{key}.*")), days)
    fetch("a", 0)
    fetch("d", 1, 300_000)
    assert [path.stem for path in entries(folder)] == ["a", "c", "d"]
    for number, size in enumerate(np.random.default_rng(0).lognormal(9, 3, 100)):
        assert fetch(str(number), 7, int(min(size, 2e6)) + 1) == 7
        assert sum(path.stat().st_size for path in entries(folder)) <= 1e6


def test_an_entry_unused_for_a_month_goes_and_a_users_own_file_stays(folder):
    (folder / "test").mkdir(parents=True)
    for name, days in {"mine.npz": 99, "old.fairlab": 31, "recent.fairlab": 29}.items():
        (folder / "test" / name).touch()
        age(folder / "test" / name, days)
    fetch("a", 1)
    assert [path.stem for path in entries(folder)] == ["a", "mine", "recent"]


@pytest.mark.parametrize("fault", ["full", "unwritable"])
def test_a_cache_that_cannot_be_written_is_named_once_and_stops_nothing(
    folder, monkeypatch, caplog, fault
):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    if fault == "full":
        monkeypatch.setattr(np, "savez", fill_the_disk)
    else:
        folder.touch()
    assert (fetch("a", 1, subject=0), fetch("a", 2, subject=0)) == (1, 2)
    assert caplog.text.count("can't be written") == 1
    assert entries(folder) == []


def test_a_limit_of_zero_turns_the_cache_off_and_a_wrong_one_is_named(folder, monkeypatch):
    monkeypatch.setenv("FAIRLAB_CACHE_GB", "0")
    assert fetch("a", 1) == 1
    assert not folder.exists()
    monkeypatch.setenv("FAIRLAB_CACHE_GB", "5GB")
    with pytest.raises(InputError, match="FAIRLAB_CACHE_GB must be a number"):
        fetch("a", 1)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="lists the mapped files")
def test_the_cache_fills_where_a_mapped_file_cannot_be_renamed_as_on_windows(folder, monkeypatch):
    def replace(source, target):
        if any(str(path) in Path("/proc/self/maps").read_text() for path in (source, target)):
            raise PermissionError(errno.EACCES, "The file is in use")
        source.rename(target)

    def fetch_mapped(rows):
        return cached_on_disk("test", "a", (2, 3), rows)

    def rows_while_another_run_stores_them():
        held.append(fetch_mapped(enumerate(pixels)))
        yield from enumerate(pixels)

    monkeypatch.setattr(Path, "replace", replace)
    held, pixels = [], np.arange(6, dtype=np.uint8).reshape(2, 3)
    np.testing.assert_array_equal(fetch_mapped(rows_while_another_run_stores_them()), pixels)
    assert [path.suffix for path in entries(folder)] == [".fairlab"]
    np.testing.assert_array_equal(fetch_mapped(rows=None), pixels)
