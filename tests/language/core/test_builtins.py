import pytest
import torch

import ascendc
from ascendc.compiler.build import toolchain

LANGUAGE = toolchain.LANGUAGE_HEADER.parent
HEADERS = [path.relative_to(LANGUAGE) for path in sorted(LANGUAGE.rglob("*.h"))]
HEADERS = [path for path in HEADERS if path.parts[0] != "ascendc"]
# As seen by block 2 of 3.
EXPRESSIONS = {
    "GetDataBlockSizeInBytes()": 32,
    "GetBlockIdx() * 10 + GetBlockNum()": 23,
    "get_block_idx() * 10 + get_block_num()": 23,
    "GetSubBlockIdx() + GetTaskRation()": 1,
    "min(block_idx, 7) + DivCeil(block_idx, 2)": 3,
    "min(3u, int64_t{-4}) + max(1, 2.5f)": -1.5,
    "abs(-3) + abs(-0.5f) + sqrt(6.25f)": 6,
    "likely(1 > 0) + unlikely(0)": 1,
    "AlignUp(33, ONE_BLK_SIZE) + AlignUp(0, 8)": 64,
    "AlignUp(9, kUnit) + max(kUnit, 1)": 24,
    "Ceil(9, 4) + DivCeil(8u, 4)": 5,
    "DivCeil(0xFFFFFFFFu, 1u << 30)": 4,
    "AscendCUtils::GetBitSize(B32_BYTE_SIZE)": 32,
    "ONE_REPEAT_BYTE_SIZE / ONE_REPEAT_FLOAT_SIZE + DEFAULT_C0_SIZE": 36,
    "B32_DATA_NUM_PER_REPEAT / B32_DATA_NUM_PER_BLOCK + (FULL_MASK >> 63)": 9,
    "sizeof(Conditional<IsSameType<half, float>::value, int8_t, half>::type)": 2,
    "Std::is_same<half, half>::value + std::numeric_limits<int8_t>::max()": 128,
    "[] { int a = 1, b = 2; std::swap(a, b); return a; }()": 2,
    "__CCE_AICORE__ + __NPU_ARCH__ + (g_coreType == AIV)": 2422,
    "[] { if ASCEND_IS_AIC { return 1; } if ASCEND_IS_AIV { return 2; } }()": 2,
    "static_cast<float>(half(2049)) + (int32_t)(half)2.5": 2050,
    "ToFloat(ToBfloat16(257.f))": 256,
    "Raw(4)": 5,
    "1 / sqrt(4) + sqrt(2) * sqrt(2.f) * 0": 0.5,
    "float(std::numeric_limits<half>::lowest()) + float(std::numeric_limits<half>::epsilon()) * 1024": -65503,
    "ToFloat(std::numeric_limits<bfloat16_t>::max()) / 0x1p120f": 255,
    "(float(std::numeric_limits<half>::infinity()) == INFINITY) + (FLT_MAX > INT_MAX) + AscendC::BLOCK_CUBE": 18,
    "float(half(kUnit)) + CeilDivision(9, 4) + GetSubBlockNum()": 12,
    "SumParams(1, 8, 7).n + TopKInfo(1, 32, 30).n + SoftMaxFlashV2TilingFunc({2, 8}, 4, 4, 1024).srcK": 45,
    "[] { InitSocState(); ICachePreLoad(2); DataSyncBarrier<MemDsbT::ALL>(); ASCENDC_ASSERT(0, {}); return 1; }()": 1,
    "int(PI * 100) + AscendC::TWO + (true ? 0 :TWO)": 316,
    "Std::min(3, 4) + sizeof(float16_t) * sizeof(float32_t)": 11,
}
SOURCE = """
using namespace matmul;
enum { kUnit = 8 };
inline [aicore] int Raw(int x) { return x + 1; }
struct Pair { int32_t first, second; };

extern "C" __global__ __vector__ void tensors(GM_ADDR x) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  ASSERT(GetBlockNum() != 0 && "needs a block");
  TPipe pipe;
  TBuf<TPosition::LCM> buffer;
  pipe.InitBuffer(buffer, 64);
  const LocalTensor<float> t = buffer.Get<float>();
  GlobalTensor<int32_t> gm;
  gm.SetGlobalBuffer((__gm__ int32_t*)x, 6);
  gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
#pragma unroll
  for (int i = 0; i < 4; ++i) t[1].SetValue(i, i);
  t(3) += 5;
  gm.SetValue(0, t.ReinterpretCast<int32_t>().GetValue(2));
  gm[1](0) = ((__ubuf__ float*)t.GetPhyAddr())[3];
  gm.GetPhyAddr()[2] = gm[2].GetSize() * 100 + t[3].GetSize();
  ((__gm__ Pair*)x)[2].second = gm.GetValue(1) + 1;
  DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_OUT>(gm);
  AscendC::printf("block %ld has %.1f\\n", block_idx, half(1.5));
  DumpTensor(t[1], 7, 3);
  DumpTensor(gm[1], 8, 2);
}
"""
CLASHES = """
constexpr int32_t BLOCK_SIZE = 5, BUFFER_NUM = 6, Local = 7, PI = 11;
enum { kEleven = 11, TWO };
template <class A, class B> __aicore__ inline A AlignUp(A, B) { return 1; }
template <class T> __aicore__ inline T DivCeil(T, T) { return 2; }
template <class T> __aicore__ inline T min(const T&, const T&) { return 3; }
template <class T> __aicore__ inline T Max(T, T) { return 4; }
__aicore__ inline int64_t Ceil(int64_t, int64_t) { return 8; }
__aicore__ inline float abs(float) { return 9; }
template <class T> void copy(T, T) {}
struct Call {};

__global__ __aicore__ void own_names(__gm__ int32_t* x) {
  const int32_t block_idx = 10;
  const int32_t values[] = {AlignUp(9, 8u), DivCeil(9, 8), min(9, 8), Max(9, 8), BLOCK_SIZE, BUFFER_NUM, Local,
                            Ceil(int64_t{9}, 8), abs(1.f), block_idx, PI, TWO};
  for (int32_t value : values) *x++ = value;
}
#define FILL(name) \\
  __global__ __aicore__ void name(GM_ADDR x, uint32_t n) { \\
    TPipe pipe; \\
    Stage<float> t(x, n * 4); \\
    Duplicate(*t, 0, n); \\
    Sin(*t, *t, n); \\
    Exp(*t, *t, n); \\
  }
"""
LIBC_NAMES = ["exp", "select", "index", "gamma", "round", "sqrt", "rint", "memset", "vadd", "memcpy", "memmove"]
REFUSED = {
    "LocalTensor<bfloat16_t> t; Add(t, t, t, 8)": "Add takes only these element types: half, float, int16_t, int32_t",
    "LocalTensor<int64_t> t; Muls(t, t, 2, 8)": "Muls takes only these element types",
    "LocalTensor<int8_t> t; Duplicate(t, 0, 8)": "Duplicate takes only these element types",
    "Cast(LocalTensor<int8_t>(), LocalTensor<float>(), RoundMode::CAST_RINT, 8)": "no Cast between these two types",
    "half a = 1; a = a * a": r"no scalar \* on half",
    "half a = 1; a += a": r"no scalar \+= on half",
    "bfloat16_t a = 1; float b = (float)a": "no scalar cast from bfloat16_t",
    "GlobalTensor<half> t; DataCopy(t, t, 16)": "cannot go from GM to GM",
    "SetAtomicAdd<int64_t>()": "atomic copies take",
    "GET_TILING_DATA(data, x)": "REGISTER_TILING_DEFAULT",
}


@pytest.fixture(scope="module")
def kernels(build):
    includes = "".join(f'#include "{name}"\n' for name in HEADERS)
    stores = "".join(f"  x[{position}] = {expression};\n" for position, expression in enumerate(EXPRESSIONS))
    return build(f"{includes}{SOURCE}__global__ void scalars(float* x) {{\n  if (block_idx != 2) return;\n{stores}}}")


@pytest.fixture(scope="module")
def clashing(build):
    return build(
        CLASHES + "".join(f'extern "C" FILL({name})\n' for name in LIBC_NAMES[:-1]) + 'extern "C" { FILL(memmove) }'
    )


def test_scalar_helpers(kernels, launch):
    (values,) = launch(kernels.scalars, torch.zeros(len(EXPRESSIONS)), blocks=3)
    assert dict(zip(EXPRESSIONS, values.tolist(), strict=True)) == EXPRESSIONS


def test_scalar_access_and_printing(kernels, launch, capfd):
    assert launch(kernels.tensors, torch.zeros(6, dtype=torch.int32))[0].tolist() == [0x3F800000, 7, 413, 0, 0, 8]
    printed = ["block 0 has 1.5", "DumpTensor 7, block 0: 0 1 7", "DumpTensor 8, block 0: 7 413"]
    assert capfd.readouterr().out.splitlines() == printed


def test_a_kernels_own_names_win(clashing, launch):
    assert launch(clashing.own_names, torch.zeros(12, dtype=torch.int32))[0].tolist() == list(range(1, 13))


@pytest.mark.parametrize("name", LIBC_NAMES)
def test_an_entry_may_have_a_c_library_name(clashing, launch, name):
    assert launch(clashing[name], torch.randn(100), 100)[0].tolist() == [1] * 100


def test_what_the_chip_lacks_is_a_worded_build_error(build):
    statements = list(REFUSED.items())
    for group in (statements[:4], statements[4:8], statements[8:]):
        entries = (f"__global__ void k{line}(GM_ADDR x) {{ {code}; }}\n" for line, (code, _) in enumerate(group))
        with pytest.raises(ascendc.BuildError) as caught:
            build('#include "lib/matmul_intf.h"\n' + "".join(entries))
        for line, (_, message) in enumerate(group, 2):
            caught.match(rf"error: .*{message}")
            caught.match(rf"kernel\.asc:{line}:")
