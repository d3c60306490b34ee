"""Kernels whose tiling struct exists only as a host definition."""

import struct

import pytest
import torch

import ascendc

LIMITS = """
#include "../../toolkit/log.h"
#define LANES 2
namespace limits { enum Rank : int { kLow = 1, kHigh = kLow << 1 }; }
"""
HEADER = """
#include <vector>
#include "register/tilingdata_base.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"
#include "tiling/platform/platform_ascendc.h"
#include "limits.inc"

namespace optiling {
using namespace limits;
using Index = int16_t;
struct Most { static constexpr size_t kDims = kHigh + 1; };
const std::vector<ge::DataType> kTypes = {ge::DT_FLOAT};
inline ge::graphStatus Check(gert::TilingContext* context) { return context ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED; }

BEGIN_TILING_DATA_DEF(Span)
  TILING_DATA_FIELD_DEF(uint8_t, flag)
  TILING_DATA_FIELD_DEF_ARR(int32_t, LANES, ends)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(SpanOp, Span)

BEGIN_TILING_DATA_DEF(Wide)
  TILING_DATA_FIELD_DEF(bool, on);
  // TILING_DATA_FIELD_DEF(int64_t, retired);
#ifdef WITH_EXTRA
  TILING_DATA_FIELD_DEF(int64_t, extra);
#endif
  TILING_DATA_FIELD_DEF(uint64_t, count);
  TILING_DATA_FIELD_DEF_ARR(Index, Most::kDims, shape);
  TILING_DATA_FIELD_DEF_STRUCT(optiling::Span, span);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(Narrow)
  TILING_DATA_FIELD_DEF(int32_t, count);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(BEVSumV2, Wide)
REGISTER_TILING_DATA_CLASS(BEVSumV2_7, Narrow)
REGISTER_TILING_DATA_CLASS(Count,
                           Narrow)
REGISTER_TILING_DATA_CLASS(Branchy_1, Narrow)
REGISTER_TILING_DATA_CLASS(Branchy_2, Wide)
}
"""
KERNEL = """
#include "kernel_operator.h"
constexpr int kDims = 99, LANES = 5;
#define ENTRY(name) extern "C" __global__ __aicore__ void name(int32_t* y, GM_ADDR scratch, GM_ADDR tiling)
__aicore__ inline int32_t Total(const Wide& t) { return t.on + t.count + t.shape[2] + t.span.flag + t.span.ends[1]; }
__aicore__ inline int32_t Total(const Narrow& t) { return -t.count; }

ENTRY(bev_sum_v2) { GET_TILING_DATA(t, tiling); *y = Total(t); }
ENTRY(count) { GET_TILING_DATA(t, tiling) *y = GetSysWorkSpacePtr() == scratch ? t.count : 0; }
ENTRY(branchy) {
  if (TILING_KEY_IS(1)) { GET_TILING_DATA(t, tiling); *y = t.count; }
  else if (TILING_KEY_IS(2)) { GET_TILING_DATA(t, tiling); *y = t.shape[0]; }
}
#ifndef __CCE_KT_TEST__
void count_do(uint32_t blocks, void* stream) { count<<<blocks, nullptr, stream>>>(renamed, long_ago); }
#endif
"""
WIDE = {"on": True, "count": 20, "shape": [-1, 0, 300], "span": {"flag": 4, "ends": (0, 5000)}}


def definition(name, *fields, op=None):
    body = "".join(f"TILING_DATA_FIELD_DEF{field};\n" for field in fields)
    registration = f"REGISTER_TILING_DATA_CLASS({op}, {name})\n" if op else ""
    return f"BEGIN_TILING_DATA_DEF({name})\n{body}END_TILING_DATA_DEF;\n{registration}"


def entry(name, body="GET_TILING_DATA(t, tiling); *y = t.n;"):
    return f"__global__ void {name}(int32_t* y, GM_ADDR workspace, GM_ADDR tiling) {{ {body} }}\n"


def result(kernel, tiling):
    y = torch.zeros(1, dtype=torch.int32).npu()
    kernel[1](y, ascendc.workspace(0), tiling)
    return y.item()


@pytest.fixture(scope="module")
def kernels(load_source, tmp_path_factory):
    host = tmp_path_factory.mktemp("op host")
    (host / "limits.inc").write_text(LIMITS)
    (host / "tiling.h").write_bytes(f"// 切分\n{HEADER}".replace("\n", "\r\n").encode("gbk"))
    return load_source(KERNEL, tiling=host / "tiling.h")


def test_fields_are_naturally_aligned(kernels):
    assert bytes(kernels.struct("Wide")(**WIDE)) == struct.pack("<?7xQ3h2xB3x2i4x", 1, 20, -1, 0, 300, 4, 0, 5000)
    with pytest.raises(TypeError, match="Span is missing field 'ends'"):
        kernels.struct("Wide")(**WIDE | {"span": {"flag": 1}})
    with pytest.raises(TypeError, match="Wide has no field 'retired'"):
        kernels.struct("Wide")(**WIDE, retired=1)


def test_each_entry_and_key_gets_its_own_struct(kernels):
    wide, narrow = kernels.struct("Wide")(**WIDE), kernels.struct("Narrow")(count=3)
    assert result(kernels.bev_sum_v2, wide) == 5325
    assert result(kernels.bev_sum_v2.of(tiling_key=7), narrow) == -3
    assert result(kernels.count, narrow) == 3
    assert result(kernels.branchy.of(tiling_key=1), narrow) == 3
    assert result(kernels.branchy.of(tiling_key=2), wide) == -1


def test_a_key_with_no_struct_is_refused(write):
    header = write("tiling.h", definition("One", "(int32_t, n)", op="Pick_1"))
    pick = ascendc.load(write("kernel.cpp", entry("pick")), tiling=header).pick
    assert result(pick.of(tiling_key=1), struct.pack("i", 6)) == 6
    with pytest.raises(ascendc.BuildError, match="no struct for this tiling key"):
        pick.of()


def test_edits_and_defines_reach_the_struct(write):
    source = write("kernel.cpp", entry("any_name", "GET_TILING_DATA(t, tiling); *y = sizeof(t);"))
    header = write("tiling.h", '#include "size.h"\n' + definition("Only", "_ARR(int8_t, SIZE * TIMES, n)"))
    for size, times in ((3, 1), (5, 1), (5, 2)):
        folder = write("include/size.h", f"const int SIZE = {size};").parent
        kernels = ascendc.load(source, tiling=header, include_dirs=[folder], defines={"TIMES": times})
        assert result(kernels.any_name, bytes(10)) == size * times


def test_several_headers_may_share_a_guard_and_nest_in_any_order(write):
    guarded = "#ifndef TILING_H\n#define TILING_H\n{}#endif\n".format
    outer = write("outer.h", guarded(definition("Outer", "_STRUCT(Inner, inner)")))
    inner = write("inner.h", guarded(definition("Inner", "(int32_t, n)")))
    helper = "int32_t Read(GM_ADDR tiling) { GET_TILING_DATA(t, tiling); return t.inner.n; }\n"
    kernels = ascendc.load(write("kernel.cpp", helper + entry("k", "*y = Read(tiling);")), tiling=[outer, inner])
    assert result(kernels.k, kernels.struct("Outer")(inner=kernels.struct("Inner")(n=8))) == 8


def test_library_tilings_may_be_given_in_part_or_left_out(write):
    fields = "_STRUCT(TopkTiling, top)", "_STRUCT(AscendC::tiling::TCubeTiling, cube)", "(int32_t, n)"
    source = write("kernel.cpp", entry("k", "GET_TILING_DATA(t, tiling); *y = t.n + 10 * t.cube.M + t.cube.N;"))
    kernels = ascendc.load(source, tiling=write("tiling.h", definition("Search", *fields)))
    search = kernels.struct("Search")
    assert result(kernels.k, search(n=1)) == 1
    assert result(kernels.k, search(n=1, cube={"M": 2})) == 21
    assert result(kernels.k, search(n=1, cube=kernels.struct("TCubeTiling")(M=3), top={})) == 31
    with pytest.raises(TypeError, match="Search is missing field 'n'\\."):
        search()


TWO_OPS = definition("A", "(int32_t, n)", op="First") + definition("B", "(int64_t, n)", op="Second")
SHARED_HELPER = "void Read(GM_ADDR tiling) { GET_TILING_DATA(t, tiling); }\n" + entry("first", "") + entry("second", "")


@pytest.mark.parametrize(
    ("header", "kernel", "message"),
    [
        (None, entry("k"), r"kernel\.cpp:1:.*no struct to read.*tiling=header"),
        (None, entry("k", "GET_TILING_DATA(t, tiling); DTYPE_X x;"), r"kernel\.cpp:1:.*tiling=header"),
        (TWO_OPS, entry("third"), r"which struct is for third.*First \(A\), Second \(B\)"),
        (TWO_OPS, SHARED_HELPER, "outside the entries, whose structs differ"),
        (TWO_OPS + "REGISTER_TILING_DATA_CLASS(First, B)", entry("first"), "more than one of A, B"),
        (TWO_OPS + "REGISTER_TILING_DATA_CLASS(Third, C)", entry("first"), "Add the header of C"),
        (TWO_OPS + definition("A"), entry("first"), r"tiling\.h:9: A is also defined"),
        ("struct Plain { int n; };", entry("k"), "no BEGIN_TILING_DATA_DEF"),
        ("BEGIN_TILING_DATA_DEF(A)", entry("k"), "A never ends"),
        ("TILING_DATA_FIELD_DEF(int, n)", entry("k"), "outside any struct"),
        (definition("A", "_ARR(int, n)"), entry("k"), r"tiling\.h:2: write this as \w+\(type, length, name\)"),
        (definition("A", "_ARR(int, kAbsent, n)"), entry("k"), "depends on kAbsent.*include_dirs"),
        (definition("A", "_STRUCT(A, n)"), entry("k"), "A contains itself"),
        (definition("A", "(int, n)", "_STRUCT(Absent, m)"), entry("k"), r"tiling\.h:3: Absent is neither"),
    ],
)
def test_mistakes_are_explained(write, header, kernel, message):
    with pytest.raises(ascendc.BuildError, match=message):
        ascendc.load(write("kernel.cpp", kernel), tiling=header and write("tiling.h", header))
