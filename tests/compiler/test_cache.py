import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

import ascendc
from ascendc.compiler import cache, kernel_library, toolchain
from ascendc.compiler.unit import Unit


@pytest.fixture
def source(write):
    write("value.h", "#define VALUE 1")
    return write("kernel.asc", '#include "value.h"\n__global__ void k(int32_t* out) { *out = VALUE; }')


@pytest.fixture
def builds(write, tmp_path, monkeypatch):
    """Gives the test an empty cache, and counts the builds that start."""
    log = write("log", "")
    real = shlex.join(toolchain.compiler())
    wrapper = write("cxx", f'#!/bin/sh\necho "$@" >> {shlex.quote(str(log))}\nexec {real} "$@"')
    wrapper.chmod(0o700)
    monkeypatch.setenv("CXX", shlex.quote(str(wrapper)))
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "cache"))
    return lambda: log.read_text().count(" -E ")


def test_only_an_edit_starts_the_compiler_again(source, write, builds, stored):
    first = ascendc.load(source)
    source.touch()
    assert (stored(ascendc.load(source).k), builds()) == (1, 1)
    write("value.h", "#define VALUE 2")
    assert (stored(ascendc.load(source).k), builds()) == (2, 2)
    source.write_text(source.read_text().replace("= VALUE", "= -VALUE"))
    assert (stored(ascendc.load(source).k), builds()) == (-2, 3)
    assert stored(first.k) == 1


def test_a_damaged_build_is_rebuilt(source, builds):
    recipe = kernel_library.recipe(Unit(source), toolchain.Variant.PORTABLE)
    library = cache.obtain(recipe).library
    whole = library.read_bytes()
    for count, damaged in enumerate([library, library.with_name("manifest.json")], 2):
        damaged.write_bytes(damaged.read_bytes()[:50])
        assert (cache.obtain(recipe).library.read_bytes(), builds()) == (whole, count)


def test_loads_that_race_build_once(source, builds, stored):
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(ascendc.load, [source] * 4))
    assert ([stored(kernels.k) for kernels in loaded], builds()) == ([1] * 4, 1)


def test_an_unusable_cache_names_the_remedy(source, monkeypatch, tmp_path):
    monkeypatch.setenv("ASCENDC_CACHE", str(source))
    with pytest.raises(ascendc.BuildError, match="set ASCENDC_CACHE"):
        ascendc.load(source)
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path))
    ascendc.load(source)
    next(tmp_path.glob("builds-*")).chmod(0o777)
    with pytest.raises(ascendc.BuildError, match=r"Another user owns .* or can write to it"):
        ascendc.load(source)
