import pytest
import torch

import ascendc


@pytest.mark.only_on("host")
def test_scalar_mistakes_are_faults_and_not_crashes(load_source):
    kernels = load_source("""
        __aicore__ inline int sign(int n) { if (n > 0) return 1; }
        __global__ void divide(__gm__ int* out, int n, int tile) {
          *out = n / tile;
          *out *= sign(n);
        }
    """)
    out = torch.zeros(1, dtype=torch.int32, device="npu")
    with pytest.raises(ascendc.KernelError, match=r"kernel.asc:3: integer division by zero"):
        kernels.divide[2](out, 6, 0)
    with pytest.raises(ascendc.KernelError, match=r"kernel.asc:1: .* without returning"):
        kernels.divide[2](out, -6, 2)
    kernels.divide[2](out, 6, 2)
    assert out.item() == 3
