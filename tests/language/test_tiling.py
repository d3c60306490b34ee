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
