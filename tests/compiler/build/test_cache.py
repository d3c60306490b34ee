import ast
import os
import resource
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ascendc
from ascendc import _paths
from ascendc.compiler.build import cache, toolchain
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend.instance import Instance
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.targets import host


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
    recipe = host.recipe(Instance(Unit(source)))
    library = cache.get_or_build(recipe).library
    whole = library.read_bytes()
    for count, damaged in enumerate([library, library.with_name("manifest.json")], 2):
        damaged.write_bytes(damaged.read_bytes()[:50])
        assert (cache.get_or_build(recipe).library.read_bytes(), builds()) == (whole, count)


def test_a_manifest_with_other_keys_is_a_miss(tmp_path, builds):
    recipe = Recipe("name", tmp_path, lambda scratch: BuildOutput(None, metadata=1))
    cache.get_or_build(recipe)
    (manifest,) = cache.root().rglob("manifest.json")
    manifest.write_text(manifest.read_text().replace('"metadata"', '"other"'))
    assert cache.find(recipe) is None


@pytest.fixture
def precompiled_header(source, builds):
    ascendc.load(source)
    if "clang" in subprocess.check_output([*toolchain.compiler(), "--version"], text=True):
        pytest.skip("only g++ is given a precompiled header")
    (header,) = cache.root().rglob("*.gch")
    return header


def test_sources_and_defines_share_one_precompiled_header(precompiled_header, write, tmp_path, stored):
    other = write("other.asc", "__global__ void k(int32_t* out) { *out = T + AscendC::GetBlockNum(); }")
    assert stored(ascendc.load(other, defines={"T": 6}).k) == 7
    log = (tmp_path / "log").read_text()
    assert (log.count(" c++-header "), log.count("rewritten.ii")) == (1, 2)


def test_a_damaged_precompiled_header_is_dropped(precompiled_header, source, stored):
    precompiled_header.write_bytes(precompiled_header.read_bytes()[: 1 << 20])
    assert stored(ascendc.load(source, defines={"N": 1}).k) == 1
    assert not precompiled_header.exists()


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


def builder(source, **options):
    """A process that builds `source` and prints where its library is."""
    code = """if True:
        import sys, pathlib
        from ascendc.compiler.build import cache
        from ascendc.compiler.frontend import instance, unit
        from ascendc.compiler.targets import host
        recipe = host.recipe(instance.Instance(unit.Unit(pathlib.Path(sys.argv[1]))))
        print(cache.get_or_build(recipe).library, "torch" in sys.modules)
    """
    return subprocess.Popen([sys.executable, "-c", code, source], stdout=subprocess.PIPE, text=True, **options)


def test_eight_processes_build_once(source, builds):
    (answer,) = {process.communicate()[0] for process in [builder(source) for _ in range(8)]}
    assert (answer.endswith(".so False\n"), builds()) == (True, 1)


def test_a_build_killed_half_way_leaves_nothing_behind(source, builds, write, tmp_path, stored):
    wrapper = tmp_path / "cxx"
    first_time = shlex.quote(str(write("first_time", "")))
    kill = f'case "$*" in *-shared*) rm {first_time} 2>/dev/null && kill -9 $PPID $$;; esac\nexec'
    wrapper.write_text(wrapper.read_text().replace("exec", kill))
    killed = builder(source)
    assert (killed.communicate()[0], killed.returncode) == ("", -9)
    assert list(cache.root().rglob("scratch-*"))
    assert builder(source).communicate()[0].endswith(".so False\n")
    assert not list(cache.root().rglob("scratch-*"))


def test_the_key_covers_defines_compiler_and_sdk(source, builds, tmp_path, monkeypatch):
    def is_cached(**defines):
        return cache.find(host.recipe(Instance(Unit(source, defines)))) is not None

    cache.get_or_build(host.recipe(Instance(Unit(source))))
    assert (is_cached(), is_cached(N="1")) == (True, False)
    with monkeypatch.context() as patch:
        patch.setattr(toolchain, "KERNEL_HEADERS", (*toolchain.KERNEL_HEADERS, tmp_path))
        assert not is_cached()
    assert is_cached()
    (tmp_path / "cxx").write_text("#!/bin/sh\n")
    assert not is_cached()


def test_the_key_covers_the_modules_that_shape_a_kernel_and_no_others():
    folder = Path(toolchain.__file__).parents[1]
    reached = ["targets/host"]
    for name in reached:
        for node in ast.walk(ast.parse((folder / f"{name}.py").read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ascendc.compiler"):
                module = Path(*node.module.split(".")[2:])
                names = map(str, [module, *(module / alias.name for alias in node.names)])
                reached += [new for new in names if (folder / f"{new}.py").is_file() and new not in reached]
    only_store_or_explain = {"build/artifact", "build/cache", "build/processes", "build/diagnostics"}
    covered = {name for name in reached if any(map((folder / f"{name}.py").is_relative_to, toolchain.FRONT_END))}
    assert set(reached[1:]) - covered == only_store_or_explain


def test_the_least_recently_used_build_goes_first(tmp_path, monkeypatch):
    def recipe(name):
        def build(scratch):
            (scratch / "library").write_bytes(bytes(400 << 10))
            return BuildOutput(scratch / "library")

        return Recipe(name, tmp_path, build)

    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path))
    monkeypatch.setenv("ASCENDC_CACHE_MB", "1")
    for moment, name in enumerate("ab"):
        os.utime(cache.get_or_build(recipe(name)).library.parent, (moment, moment))
    cache.get_or_build(recipe("a"))
    cache.get_or_build(recipe("c"))
    assert [name for name in "abc" if cache.find(recipe(name))] == ["a", "c"]
    assert {folder.stat().st_mode & 0o777 for folder in tmp_path.iterdir()} == {0o700}


def test_a_build_writes_nothing_beside_the_sdk_or_the_source(source, builds):
    def listing():
        folders = [*toolchain.LANGUAGE_INCLUDES, _paths.library_dir()]
        return {file: file.stat().st_mtime_ns for folder in folders for file in folder.rglob("*")}

    before, beside = listing(), set(source.parent.iterdir())
    ascendc.load(source)
    assert (listing(), set(source.parent.iterdir()) - beside) == (before, {cache.root()})


def test_ctrl_c_stops_a_build_and_the_next_one_works(source, builds, write, tmp_path, stored):
    wrapper = tmp_path / "cxx"
    first_time = shlex.quote(str(write("first_time", "")))
    interrupt = f'case "$*" in *-shared*) rm {first_time} 2>/dev/null && kill -INT $PPID && exec sleep 600;; esac\nexec'
    wrapper.write_text(wrapper.read_text().replace("exec", interrupt))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
    with pytest.raises(KeyboardInterrupt):
        ascendc.load(source)
    signal.signal(signal.SIGINT, handler)
    assert not list(cache.root().rglob("scratch-*"))
    assert stored(ascendc.load(source).k) == 1


@pytest.mark.parametrize("bytes_that_fit", [0, 100 << 10])
def test_a_full_disk_names_the_remedy_and_damages_nothing(source, builds, stored, bytes_that_fit):
    """A limit on the size of files makes real writes fail, and needs no mount."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(ascendc.BuildError, match="Free some space there, or set ASCENDC_CACHE"):  # noqa: PT012
        resource.setrlimit(resource.RLIMIT_FSIZE, (bytes_that_fit, limits[1]))
        try:
            ascendc.load(source)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(cache.root().rglob("scratch-*"))
    assert stored(ascendc.load(source).k) == 1
