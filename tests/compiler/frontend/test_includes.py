"""A build goes out of date exactly when the preprocessor would give something else."""

import re

import pytest

import ascendc
from ascendc.compiler.build import cache
from ascendc.compiler.build.artifact import BuildOutput, Recipe
from ascendc.compiler.frontend.tiling import host_tiling
from ascendc.compiler.frontend.unit import Unit
from ascendc.compiler.toolkit.prebuild import prebuild_kernel

OLD, NEW = "#define VALUE 1\n", "#undef VALUE\n#define VALUE 2\n"
OPTIONAL = OLD + "#if __has_include({0})\n#include {0}\n#endif"


@pytest.fixture
def value(write, tmp_path, monkeypatch):
    """What VALUE is after src/k.asc, through the cache. Nothing is compiled, so this is quick."""
    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(tmp_path / "system"))
    unit = Unit(tmp_path / "src/k.asc", {"GIVEN": '"v.h"'}, [tmp_path / "first", tmp_path / "second"])

    def build(scratch):
        find.builds += 1
        tokens = unit.preprocess(["-std=c++17"], scratch)
        return BuildOutput(None, unit.dependencies(tokens, scratch), int(tokens.words[-1]))

    def find():
        return cache.get_or_build(Recipe("value", unit.source.parent, build)).metadata

    find.builds = 0
    return find


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ('#include "v.h"', "src/v.h"),
        ("#include <v.h>", "first/v.h"),
        ('#include "outer.h"', "second/deep/v.h"),
        ("#include GIVEN", "src/v.h"),
        ("#define QUOTE(x) #x\n#define NAME(x) QUOTE(x.h)\n#include NAME(v)", "first/v.h"),
        (OPTIONAL.format('"new/w.h"'), "src/new/w.h"),
        (OPTIONAL.format("<w.h>"), "system/w.h"),
        ('#define NAME "w.h"\n' + OPTIONAL.format("NAME"), "src/w.h"),
        ("#include <library.h>", "first/v.h"),
    ],
)
def test_a_new_header_is_seen(write, value, text, added):
    write("second/v.h", OLD)
    write("second/outer.h", '#include "deep/inner.h"')
    write("second/deep/inner.h", '#include "v.h"')
    write("system/library.h", "#include <v.h>")
    write("src/k.asc", f"{text}\nVALUE")
    assert value() == 1
    write("src/unrelated.h", "")
    assert (value(), value.builds) == (1, 1)
    write(added, NEW)
    assert value() == 2


@pytest.mark.parametrize(
    ("name", "link", "target"),
    [("v.h", "v.h", "{}/v.h"), ("link/v.h", "link", "{}"), ("link/../v.h", "link", "{}/inner")],
)
def test_a_link_that_points_elsewhere_is_seen(write, value, tmp_path, name, link, target):
    write("src/k.asc", f'#include "{name}"\nVALUE')
    for expected, (folder, text) in enumerate({"old": OLD, "new": NEW}.items(), 1):
        (write(f"{folder}/v.h", text).parent / "inner").mkdir()
        (tmp_path / "src" / link).unlink(missing_ok=True)
        (tmp_path / "src" / link).symlink_to(tmp_path / target.format(folder))
        assert (value(), value(), value.builds) == (expected, expected, expected)


@pytest.mark.parametrize(
    "include",
    ['#include "sizes.h"\n#ifndef RANK', '#if __has_include("sizes.h")\n#include "sizes.h"\n#else'],
    ids=["skipped", "tested"],
)
def test_a_header_that_a_tiling_header_lacked_is_read_once_it_exists(write, include):
    struct = "BEGIN_TILING_DATA_DEF(Data) TILING_DATA_FIELD_DEF_ARR(int32_t, RANK, shape); END_TILING_DATA_DEF;"
    text = f"{include}\n#define RANK 4\n#endif\n{struct}"
    header = write("tiling.h", text)
    assert re.findall(r"shape\[(\d)", host_tiling.read([header], {}, []).code) == ["4"]
    write("sizes.h", "#define RANK 8")
    assert re.findall(r"shape\[(\d)", host_tiling.read([header], {}, []).code) == ["8"]


@pytest.mark.slow
def test_prebuilt_code_gives_way_to_a_new_header(write, stored):
    source = write("op/kernel.asc", OPTIONAL.format('"../w.h"') + "\n__global__ void k(int32_t* out) { *out = VALUE; }")
    prebuild_kernel(source, source.with_name("prebuilt"))
    assert stored(ascendc.load(source).k) == 1
    write("w.h", NEW)
    assert stored(ascendc.load(source).k) == 2
