import pytest
import torch

import ascendc

SOURCE = """
struct Tiling { uint8_t flag; uint64_t count; float scale; };

extern "C" __global__ __aicore__ void project(GM_ADDR x, GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(Tiling);
  GET_TILING_DATA(data, tiling);
  GET_TILING_DATA_WITH_STRUCT(Tiling, again, tiling);
  SetSysWorkspace(workspace);
  if (GetSysWorkSpacePtr() != workspace) return;
  *(__gm__ int32_t*)GetUserWorkspace(workspace) = ORIG_DTYPE_X == DT_FLOAT16 ? 16 : 32;
  TPipe pipe;
  Stage<DTYPE_X> t(x, data.count * sizeof(DTYPE_X));
  if (TILING_KEY_IS(1)) {
    Muls(*t, *t, again.scale, data.count);
  } else if (TILING_KEY_IS(10000000000)) {
    Adds(*t, *t, again.scale, data.count);
  }
}
"""


@pytest.fixture(scope="module")
def kernels(build):
    return build(SOURCE)


@pytest.mark.parametrize(("dtype", "key", "expected"), [(torch.float16, 1, 6), (torch.float32, 10**10, 5)])
def test_an_operator_project_kernel(kernels, dtype, key, expected):
    x, workspace = torch.full((5,), 2, dtype=dtype).npu(), ascendc.workspace(4)
    tiling = kernels.struct("Tiling")(flag=1, count=4, scale=3)
    kernels.project.of(dtypes={"x": dtype}, tiling_key=key)[1](x, workspace, tiling)
    assert x.tolist() == [expected] * 4 + [2]
    assert workspace[-4:].view(torch.int32).item() == 8 * dtype.itemsize


def test_missing_tiling_data_is_a_fault(kernels):
    with pytest.raises(ascendc.KernelError, match=r"kernel\.asc:5: GET_TILING_DATA: .* outside device memory"):
        kernels.project.of(dtypes={"X": torch.float16}, tiling_key=1)[1](None, None, None)


def test_tiling_data_that_is_too_short_is_a_fault(kernels):
    kernel = kernels.project.of(dtypes={"X": torch.float16}, tiling_key=1)[1]
    for tiling in (bytes(20), torch.zeros(20, dtype=torch.uint8).npu()):
        with pytest.raises(ascendc.KernelError, match=r"kernel\.asc:5: .* reads 24 bytes .* gave 20"):
            kernel(None, None, tiling)


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (None, TypeError, r"needs a tiling key.*tests for: 1, 10000000000"),
        (2, ValueError, "no branch for the tiling key 2"),
        (-1, ValueError, "from 0 to"),
        (1.5, TypeError, "is an integer"),
    ],
)
def test_a_key_that_would_run_nothing_is_refused(kernels, key, error, message):
    with pytest.raises(error, match=message):
        kernels.project.of(dtypes={"X": torch.float16}, tiling_key=key)


PER_KEY = """
namespace mine {
struct Small { int32_t a; };
struct Large { int32_t pad, list[2]; Small small; int32_t a; };
}
using namespace mine;
int32_t Through(const __tiling_data_ptr__ Large* large) { return large->pad; }

__global__ void per_key(int32_t* y, GM_ADDR workSpace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(Small);
  REGISTER_TILING_FOR_TILINGKEY("(TILING_KEY_VAR >= 10) && (TILING_KEY_VAR < 20)", mine::Large);
  KERNEL_TASK_TYPE(10, KERNEL_TYPE_AIV_ONLY);
  KERNEL_TASK_TYPE(30, KERNEL_TYPE_MIX_AIC_1_2);
  GET_TILING_DATA(data, tiling);
  y[0] = data.a;
  y[1] = GetSysWorkSpacePtr() == workSpace;
#if TILING_KEY_VAR == 10 && FORMAT_Y == FORMAT_ND && FORMAT_Y != FORMAT_FRACTAL_NZ
  GET_TILING_DATA_MEMBER(Large, small, small, tiling);
  GET_TILING_DATA_MEMBER(Large, list, list, tiling);
  GET_TILING_DATA_PTR_WITH_STRUCT(Large, large, tiling);
  y[2] = 100 * small.a + 10 * list[1] + Through(large);
#elif TILING_KEY_IS(3)
  y[2] = TILING_KEY_VAR;
#endif
}

__global__ void no_workspace(int32_t* y, GM_ADDR x, GM_ADDR tiling) { *y = GetSysWorkSpacePtr() == nullptr; }
"""


def test_what_depends_on_the_key(build, launch):
    kernels, y, tiling = build(PER_KEY), torch.zeros(3, dtype=torch.int32), torch.arange(1, 6, dtype=torch.int32)
    assert launch(kernels.per_key.of(tiling_key=10), y, y, tiling)[0].tolist() == [5, 1, 431]
    assert launch(kernels.per_key.of(tiling_key=3), y, y, tiling)[0].tolist() == [1, 1, 3]
    assert launch(kernels.no_workspace.of(tiling_key=3), y, y, tiling)[0].tolist() == [1, 0, 0]
    with pytest.raises(TypeError, match="needs a tiling key"):
        kernels.per_key[1]


def test_a_last_else_takes_any_key(build, launch):
    kernels = build("__global__ void k(int32_t* y) { if (TILING_KEY_IS(010)) { *y = 1; } else { *y = 2; } }")
    y = torch.zeros(1, dtype=torch.int32)
    assert [launch(kernels.k.of(dtypes={}, tiling_key=key), y)[0].item() for key in (8, 10)] == [1, 2]


def test_keys_follow_the_dtypes_and_other_keys_code_is_left_out(build):
    kernels = build("""
        __global__ void keyed(GM_ADDR y) {
        #if defined(ORIG_DTYPE_Y) && ORIG_DTYPE_Y == DT_FLOAT16
          if (TILING_KEY_IS(1)) { *(__gm__ DTYPE_Y*)y = 1; }
        #elif ORIG_DTYPE_Y == DT_FLOAT
          if (TILING_KEY_IS(2)) { *(__gm__ DTYPE_Y*)y = 2; } else if (TILING_KEY_IS(3)) { SyncAll<false>(); }
        #endif
        }
        """)
    y = torch.zeros(1).npu()
    kernels.keyed.of(dtypes={"Y": y.dtype}, tiling_key=2)[1](y)
    assert y.item() == 2
    with pytest.raises(ValueError, match=r"no branch for the tiling key 1\. It tests for: 2, 3"):
        kernels.keyed.of(dtypes={"Y": y.dtype}, tiling_key=1)
    with pytest.raises(TypeError, match="needs a tiling key"):
        kernels.keyed.of(dtypes={"Y": y.dtype})
