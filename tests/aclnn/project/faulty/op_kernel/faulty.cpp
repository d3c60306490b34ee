#include "faulty_tiling.h"
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void faulty(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(FaultyTiling);
  GET_TILING_DATA(data, tiling);
  AscendC::GlobalTensor<float> input, output, scratch;
  input.SetGlobalBuffer((__gm__ float*)x);
  output.SetGlobalBuffer((__gm__ float*)y);
  scratch.SetGlobalBuffer((__gm__ float*)AscendC::GetUserWorkspace(workspace));
  if (TILING_KEY_IS(1)) {
    scratch.SetValue(data.workspace_index, 1);
    for (uint32_t index = 0; index < data.outputs; ++index) output.SetValue(index, input.GetValue(index) + 1);
    if (data.writes_input) input.SetValue(0, 0);
  }
}
