import pytest
import torch

import ascendc

SOURCE = """
void NeverCalled(LocalTensor<half> t, GlobalTensor<half> gm) { DataCopy(gm, t, Nz2NdParamsFull()); }

__global__ void copy(GM_ADDR x, bool as_matrix) {
  TPipe pipe;
  Stage<float> staged(x, 64);
  DataCopyEnhancedParams options;
  options.blockMode = BlockMode::BLOCK_MODE_MATRIX;
  if (as_matrix) DataCopy(*staged, (*staged)[8], {1, 1, 0, 0}, options);
  DataCopy(*staged, (*staged)[8], {1, 1, 0, 0}, {});
}
"""


def test_a_copy_may_have_enhanced_parameters_at_their_defaults(build, launch):
    kernels = build(SOURCE)
    assert launch(kernels.copy, torch.arange(16.0), False)[0].tolist() == 2 * list(range(8, 16))
    with pytest.raises(ascendc.KernelError, match="DataCopyEnhancedParams belong to another chip"):
        launch(kernels.copy, torch.arange(16.0), True)
