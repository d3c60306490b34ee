import pytest

from ascendc import _paths
from support import REPOSITORY, run_python


@pytest.mark.skipif(_paths.OPS == REPOSITORY / "ops", reason="an editable install prebuilds nothing")
@pytest.mark.parametrize("isa", ["", "portable"])
def test_the_shipped_ops_are_prebuilt_for_every_dtype(isa):
    run_python(
        """
        import os, torch, ascendc.npu
        os.environ["CXX"] = "no-compiler-here"
        import ascendc_ops
        ops = torch.ops.ascendc_ops
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            x = torch.ones(3, dtype=dtype, device="npu")
            assert ops.ascendc_add(x, x).tolist() == [2] * 3
            assert ops.ascendc_rms_norm(x, x, 0)[0].tolist() == ops.ascendc_rms_norm(x, x.float(), 0)[0].tolist()
            assert ops.ascendc_trig(x * 0, x.clone(), x.clone()).tolist() == [0] * 3
        """,
        ASCENDC_ISA=isa,
    )
