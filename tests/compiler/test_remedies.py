"""Each case makes a mistake, does what its error says, and sees that work."""

import re
import struct

import pytest
import torch

import ascendc
from ascendc.compiler.build import cache
from ascendc.compiler.frontend.tiling import host_tiling
from ascendc.compiler.toolkit import driver

FIELD = "TILING_DATA_FIELD_DEF(int32_t, n);"
BEGIN, END = "BEGIN_TILING_DATA_DEF(Data)", "END_TILING_DATA_DEF;"
DATA = f"{BEGIN} {FIELD} {END}"
INNER = DATA.replace("Data", "Inner")
NESTING = f"{BEGIN} TILING_DATA_FIELD_DEF_STRUCT(Inner, inner); {END}"
SIZED = f"#include <extra.h>\n{BEGIN} TILING_DATA_FIELD_DEF_ARR(int32_t, RANK, shape); {END}"
SOURCE = """
namespace { struct Hidden { int32_t a; }; }
namespace left { struct Pair { int32_t a; }; }
namespace right { struct Pair { int32_t b; }; }
struct Bits { int32_t low : 4; };
union Either { int32_t whole; float real; };
__global__ void sum(int32_t* out, Hidden hidden, left::Pair pair, Bits bits, Either either) {
  *out = hidden.a + pair.a + bits.low + either.whole;
}
"""


@pytest.mark.parametrize(
    ("texts", "remedy", "followed"),
    [
        ([DATA, DATA.replace("int32_t", "float")], "Pass only one", {"texts": [DATA]}),
        ([f"{DATA} REGISTER_TILING_DATA_CLASS(Op, Inner)"], "Add the header of Inner", {"also": [INNER]}),
        ([NESTING], "Add its header to tiling=", {"also": [INNER]}),
        ([f"#include <extra.h>\n{NESTING}"], "its folder to include_dirs", {"extra": INNER}),
        ([SIZED], "folder to include_dirs", {"extra": "constexpr int RANK = 4;"}),
        ([SIZED], "set it in defines", {"defines": {"RANK": "4"}}),
        ([f"{FIELD} {END}"], "Put BEGIN_TILING_DATA_DEF before it", {"texts": [DATA]}),
        ([f"{BEGIN} {FIELD}"], "Put END_TILING_DATA_DEF after", {"texts": [DATA]}),
    ],
)
def test_tiling_headers(write, texts, remedy, followed):
    def read(texts=texts, also=(), extra=None, defines=None):
        headers = [write(f"{index}.h", text) for index, text in enumerate([*texts, *also])]
        return host_tiling.read(headers, defines or {}, [write("more/extra.h", extra).parent] if extra else [])

    with pytest.raises(ascendc.BuildError, match=remedy):
        read()
    assert "Data" in read(**followed).structs


@pytest.mark.parametrize(
    ("wrong", "remedy", "right"),
    [
        ("--npu-arch=dav-3101 k.asc", "Use dav-2201", "--npu-arch=dav-2201 k.asc"),
        ("k.asc k.asc -o k.o", "Drop -o", "k.asc k.asc"),
        ("bad.asc", r"Write kernel<<<blocks, nullptr, stream>>>", "k.asc"),
    ],
)
def test_the_driver(write, monkeypatch, tmp_path, wrong, remedy, right):
    text = "__global__ void k() {} void f(void* stream) { k<<<1, nullptr, stream>>>(); }"
    write("k.asc", text)
    write("bad.asc", text.replace(">>>", ">>"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ascendc.BuildError, match=remedy):
        driver.run(["-E", *wrong.split()])
    assert driver.run(["-E", *right.split()]) == 0


def test_the_cache_and_the_compiler(write, monkeypatch, tmp_path):
    def read():
        return host_tiling.read([write("data.h", DATA)], {}, []).structs

    monkeypatch.setenv("ASCENDC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ASCENDC_CACHE_MB", "1G")
    (builds := cache.private_folder("builds")).chmod(0o777)
    with monkeypatch.context() as unset_afterwards:
        unset_afterwards.setenv("CXX", "no-such-compiler")
        with pytest.raises(ascendc.BuildError, match="or unset it"):
            read()
    with pytest.raises(ascendc.BuildError, match="chmod 700"):
        read()
    builds.chmod(0o700)
    with pytest.raises(ascendc.BuildError, match="such as 1024"):
        read()
    monkeypatch.setenv("ASCENDC_CACHE_MB", "1024")
    assert read() == ("Data",)


@pytest.mark.slow
def test_arguments(load_source):
    kernels, out = load_source(SOURCE), torch.zeros(1, dtype=torch.int32)
    with pytest.raises(LookupError, match="Give one of: left::Pair, right::Pair"):
        kernels.struct("Pair")
    with pytest.raises(TypeError, match="pass the struct as bytes"):
        kernels.struct("Bits")
    arguments = [out, 0, kernels.struct("right::Pair")(b=20), struct.pack("i", 3), 0]
    with pytest.raises(RuntimeError, match=r"Move it with \.npu\(\)"):
        kernels.sum[1](*arguments)
    arguments[0] = out = out.npu()
    for position, value in [(1, 100), (2, 20)]:
        with pytest.raises(TypeError, match="build it with") as caught:
            kernels.sum[1](*arguments)
        arguments[position] = kernels.struct(re.search(r'struct\("(.*?)"', str(caught.value))[1])(a=value)
    with pytest.raises(TypeError, match=r"A union .* is passed as bytes"):
        kernels.sum[1](*arguments)
    kernels.sum[1](*arguments[:-1], struct.pack("i", 4000))
    assert out.item() == 4123
