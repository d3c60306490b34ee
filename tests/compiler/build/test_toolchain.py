import pytest

import ascendc
from ascendc.compiler.build import toolchain


def test_an_error_points_into_the_users_header(write):
    header = write("helper.h", "// A comment.\n\ninline int Helper() { return absent; }")
    with pytest.raises(ascendc.BuildError, match=r"kernel\.asc did not compile") as caught:
        ascendc.load(write("kernel.asc", '#include "helper.h"'))
    assert f"{header}:3:" in str(caught.value)
    assert "return absent;" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\n#include "absent.h"', r"kernel\.asc:2:.*absent\.h"),
        ("\n__global__ void k(GM_ADDR x) {", r"kernel\.asc:2:\d+: "),
        ("\n__global__ void k(GM_ADDR x { }", r"kernel\.asc:2:\d+: "),
        ("\n__global__ void k { }", r"kernel\.asc:2:\d+: "),
        ("\n} ) > ; struct { ; __global__", r"kernel\.asc:2:\d+: "),
        ("void absent();\n__global__ void k() { absent(); }", "undefined .*absent"),
    ],
)
def test_a_broken_source_is_a_build_error(tmp_path, text, message):
    (tmp_path / "kernel.asc").write_text(text)
    with pytest.raises(ascendc.BuildError, match=message):
        ascendc.load(tmp_path / "kernel.asc")


def test_a_missing_compiler_names_the_remedy(write, monkeypatch, tmp_path):
    source = write("kernel.asc", "")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ascendc.BuildError, match="CXX names 'no-such-compiler'"):
        ascendc.load(source)
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ascendc.BuildError, match=r"No C\+\+ compiler was found. Install"):
        ascendc.load(source)


@pytest.mark.parametrize(
    ("value", "is_on"), [("", False), ("0", False), ("false", False), (" Off", False), ("1", True)]
)
def test_the_debug_switch_reads_as_the_other_switches_do(monkeypatch, value, is_on):
    monkeypatch.setenv("ASCENDC_DEBUG", value)
    assert ("-g" in toolchain.debug_flags()) == is_on
