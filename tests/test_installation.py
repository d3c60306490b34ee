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
            assert ops.ascendc_add_rms_norm(x, x, x, 0)[0].tolist() == ops.ascendc_adaln(x, x, x).tolist() == [1] * 3
            assert ops.ascendc_softmax(x[:2]).tolist() == [0.5] * 2
            assert ops.ascendc_gelu(x * 20).tolist() == [20] * 3
            assert ops.ascendc_swiglu(x[:2] * 20).tolist() == [400]
            assert ops.ascendc_linear(x, x[None], x[:1], "relu").tolist() == [4]
            if dtype != torch.float32:
                assert ops.ascendc_flash_attention(*[x.view(1, 1, 3, 1)] * 3).flatten().tolist() == [1] * 3
            for mode in ("half", "interleave"):
                assert ops.ascendc_rotary_mul(x[:2], x[:2], x[:2], mode).tolist() == [0, 2]
            for slot_dtype in (torch.int32, torch.int64):
                cache = x * 0
                ops.ascendc_cache_write(x[:1], x[:1].to(slot_dtype), cache)
                assert cache.tolist() == [0, 1, 0]
        """,
        ASCENDC_ISA=isa,
    )
