"""A cache entry on disk: its format, permissions, damage and trimming."""

import dataclasses
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ascendc
from ascendc.backends import readable_cache
from ascendc.backends._cache import entry
from backends.compiling import count, logged, randn


def gelu(x):
    return torch.nn.functional.gelu(x)


@pytest.fixture
def path(cached):
    function = cached(gelu)
    function(randn(4))
    return function.path


def test_an_entry_is_one_private_file_with_a_format(path):
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("manifest.json"))["format"] == 1


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-900] + bytes(9) + data[-891:]]
)
def test_a_damaged_entry_is_rebuilt_and_its_neighbours_stay(cached, path, damage):
    path.write_bytes(damage(path.read_bytes()))
    (neighbour := path.with_name("notes.txt")).write_text("mine")
    x = randn(4)
    with logged() as messages:
        for _ in range(2):
            torch.testing.assert_close(cached(gelu)(x), gelu(x))
    assert "its entry is damaged" in messages[0]
    assert (count("cache_hits"), neighbour.read_text()) == (1, "mine")


@pytest.mark.parametrize("mode", [0o620, 0o602])
def test_an_entry_that_others_can_write_is_refused(cached, path, mode):
    path.chmod(mode)
    with pytest.raises(PermissionError, match="chmod 600"):
        cached(gelu)(randn(4))
    assert path.exists()


def test_another_users_entry_is_refused(cached, path, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: path.stat().st_uid + 1)
    with pytest.raises(PermissionError, match="Another user owns"):
        cached(gelu)(randn(4))


def test_a_newer_format_is_left_alone(cached, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 2}')
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        cached(gelu)(randn(4))
    assert path.read_bytes() == before


def as_folder(path):
    path.unlink()
    path.mkdir()


def as_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("break_entry", "words", "remedy"),
    [
        (lambda path: path.chmod(0o666), "chmod 600", lambda path: path.chmod(0o600)),
        (lambda path: path.chmod(0o666), "Delete it", lambda path: path.unlink()),
        (lambda path: path.chmod(0o666), "another cache_dir", lambda path: {"cache_dir": path.parent / "other"}),
        (as_pipe, "Move it away", lambda path: os.rename(path, f"{path}.moved")),  # noqa: PTH104
        (as_folder, "Move it away", lambda path: path.rmdir()),
    ],
)
def test_each_remedy_works(cached, path, break_entry, words, remedy):
    break_entry(path)
    x = randn(4)
    with pytest.raises(OSError, match=words):
        cached(gelu)(x)
    torch.testing.assert_close(cached(gelu, **remedy(path) or {})(x), gelu(x))


def test_an_entry_from_an_older_release_is_a_miss_that_is_never_unpickled(cached, path):
    (record,) = entry.read(path)
    environment = {key: value for key, value in record.environment.items() if "ascendc-ops" not in key}
    path.unlink()
    entry.add(path, dataclasses.replace(record, environment=environment, payload=b"not a pickle"))
    x = randn(4)
    with logged() as messages:
        torch.testing.assert_close(cached(gelu)(x), gelu(x))
    assert "the version of ascendc-ops has changed" in messages[0]


def test_a_failed_write_keeps_the_old_entry_and_the_call(cached, path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    before, x = path.read_bytes(), randn(2, 2)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.warns(UserWarning, match="could not store.*No space"):
        torch.testing.assert_close(cached(gelu)(x), gelu(x))
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_racing_writers_all_get_in_and_the_oldest_variants_go(tmp_path):
    def add(number):
        entry.add(tmp_path / "entry", entry.Record("module", "name", {}, [], {}, str(number), b""))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(entry.VARIANT_LIMIT)))
    older = entry.read(tmp_path / "entry")
    assert len(older) == entry.VARIANT_LIMIT
    add("newest")
    assert entry.read(tmp_path / "entry")[1:] == older[:-1]


def test_the_default_folder_is_trimmed_and_the_users_own_is_not(path, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "default"))
    monkeypatch.setenv("ASCENDC_CACHE_MB", "1")
    used = ascendc.cache_compile(gelu)
    used(torch.ones(4))
    folder = used.path.parent
    oldest, newer, users = folder / "tp_rank1" / "a.zip", folder / "b.zip", path.with_name("c.zip")
    for age, file in enumerate((used.path, users, oldest, newer)):
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(bytes(600 << 10))
        os.utime(file, (age, age))
    ascendc.cache_compile(gelu)(torch.ones(4))
    ascendc.cache_compile(lambda x: x + 1)(torch.ones(4))
    assert [file.exists() for file in (used.path, users, oldest, newer)] == [True, True, False, True]


def test_readable_cache(path, tmp_path, capsys):
    description = readable_cache(path, file=tmp_path / "program.py")
    assert "Fused: 1 gelu" in description
    assert "x: torch.float32" in description
    assert capsys.readouterr().out == description + "\n"
    source = (tmp_path / "program.py").read_text()
    assert "ascendc_gelu" in source
    compile(source, "program.py", "exec")
    with pytest.raises(ValueError, match="would replace"):
        readable_cache(path, file=path)
