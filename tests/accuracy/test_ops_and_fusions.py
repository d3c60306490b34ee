import re
import sys
import textwrap

import pytest
import torch
from torch.testing import assert_close

import ascendc
from ascendc.backends._fusion import registered
from ascendc.library._folders import load_shipped_op, shipped_op_names
from ascendc.testing._op_under_test import OpUnderTest
from backends.compiling import compiled, fused, logged, randn
from support import capture, repeat, run_command

MODEL = """
    import torch, ascendc, ascendc_ops

    kernels = ascendc.load(__file__.replace("model.py", "kernel.asc"))

    @ascendc.op("accuracy::double_", dtypes=torch.float32, mutates="x")
    def double_(x: torch.Tensor) -> None:
        pass

    @double_.launch
    def _(x):
        kernels.twice[1](x, x.numel())

    @double_.reference
    def _(x):
        x.mul_(factor())

    def factor():
        return 2

    print("the model runs")
    x = torch.arange(8.0).npu()
    x = torch.ops.ascendc_ops.ascendc_add(x, x)
    double_(x)
    torch.ops.ascendc_ops.ascendc_gelu(x)
"""
KERNEL = """
    #include "kernel_operator.h"
    extern "C" __global__ __aicore__ void twice(GM_ADDR x, int count) {
      for (int at = 0; at < count; ++at) reinterpret_cast<__gm__ float*>(x)[at] *= at == 5 ? 3 : 2;
    }
"""


@pytest.mark.slow
def test_a_corrupt_op_is_pinpointed_and_its_script_repeats_the_fault(tmp_path):
    (tmp_path / "model.py").write_text(textwrap.dedent(MODEL))
    (tmp_path / "kernel.asc").write_text(textwrap.dedent(KERNEL))
    switches = {"ASCENDC_CHECK_ACCURACY": "1", "ASCENDC_FX_GRAPH_CACHE": str(tmp_path / "dumps")}
    report = run_command(sys.executable, tmp_path / "model.py", **switches)
    fault = "argument 'x' differs in 1 of 8 elements. The worst is [5]: got 30, expected 20"
    assert re.findall(r"FAILED! In (.*),", report) == ["op accuracy::double_"]
    assert fault in report
    assert f"at {tmp_path}/model.py:24: double_(x)" in report
    assert fault in (repeated := repeat(report))
    assert "the model runs" not in repeated

    (tmp_path / "kernel.asc").write_text(textwrap.dedent(KERNEL).replace("? 3", "? 2"))
    assert "agrees" in repeat(report, status=0)


@pytest.mark.parametrize("name", shipped_op_names())
def test_a_shipped_op_passes_the_check(name, accuracy_reports):
    op = OpUnderTest(load_shipped_op(name))
    for dtype in op.dtypes:
        for sample in op.samples(dtype, (33, 1024)):
            op.apply(op.overload, sample)
    assert accuracy_reports() == []


@pytest.fixture
def negate():
    @ascendc.op("accuracy::negate", dtypes=torch.float32)
    def negate(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    negate.launch(lambda y, x: y.copy_(x))
    negate.reference(torch.neg)
    return negate


def test_an_op_is_checked_in_a_function_that_was_already_captured(negate, accuracy_reports):
    fast, x = compiled(lambda x: negate(x) + 1), randn(4)
    ascendc.config.check_accuracy = False
    fast(x)
    ascendc.config.check_accuracy = True
    assert_close(fast(x), x + 1)
    assert ["op accuracy::negate" in report for report in accuracy_reports()] == [True]


def test_few_failures_of_one_op_are_saved_and_all_are_reported(negate, accuracy_reports, dumps):
    for _ in range(5):
        negate(randn(4))
    assert len(accuracy_reports()) == 5
    assert len(list(dumps.glob("*/data_fail_*.pth"))) == 3


def test_a_failure_that_cannot_be_saved_is_still_reported(negate, accuracy_reports, dumps):
    dumps.write_text("")
    negate(randn(4))
    assert "It could not be saved" in accuracy_reports()[0]


def test_data_of_a_later_format_is_refused(negate, accuracy_reports, dumps):
    negate(randn(4))
    (data,) = dumps.glob("*/*.pth")
    assert accuracy_reports()
    torch.save({**torch.load(data), "format": 99}, data)
    with pytest.raises(ValueError, match=r"has format 99.*Upgrade"):
        ascendc.testing.reproduce({"FORMAT": 1, "KIND": "op", "__file__": str(data.with_name("script.py"))})


def test_an_op_that_cannot_be_compared_runs_and_is_named(negate, accuracy_reports):
    x = randn(4)
    with logged("ascendc.accuracy") as messages:
        capture(lambda: negate(x))
        negate.reference(lambda x: x.no_such_method())
        assert_close(negate(x), x)
    assert "a capture has no values" in messages[0]
    assert "op accuracy::negate, because its reference raised AttributeError" in messages[1]


def test_the_check_leaves_random_sequences_alone(negate, accuracy_reports):
    negate.reference(lambda x: x + 0 * torch.rand(1))
    x, state = randn(4), torch.get_rng_state()
    negate(x)
    assert torch.equal(torch.get_rng_state(), state)


def block(x, residual, weight):
    total = x + residual
    wide = total.float()
    normed = weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)
    gate, up = normed.chunk(2, -1)
    return (torch.nn.functional.silu(gate) * up).sin().exp(), total


@pytest.mark.torch_internals
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_wrong_fusion_is_pinpointed_among_right_ones(dtype, accuracy_reports, monkeypatch):
    def sin_exp(x):
        return x.sin().exp()

    monkeypatch.setattr(registered, "registrations", [])
    ascendc.backends.register_replacement(sin_exp, lambda x: x.cos().exp(), [randn(2, 2)])
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    fast, inputs = compiled(block), (randn(5, 64, dtype=dtype), randn(5, 64, dtype=dtype), randn(64, dtype=dtype))
    ascendc.config.check_accuracy = False
    fast(*inputs)
    assert fused() == {"add_rms_norm": 1, "swiglu": 1, "sin_exp": 1}
    ascendc.config.check_accuracy = True
    fast(*inputs)
    (report,) = accuracy_reports()
    assert "In fusion sin_exp," in report
    assert ".sin().exp(), total" in report
    if dtype == torch.float32:
        assert report.splitlines()[1] in repeat(report)


def test_a_corrupt_fused_op_is_reported_as_the_fusion_and_as_itself(accuracy_reports, monkeypatch):
    op = load_shipped_op("add_rms_norm")
    monkeypatch.setattr(op, "_launch_by_position", lambda *args: [output.zero_() for output in args[:3]])
    torch.compiler.reset()
    compiled(block)(randn(5, 64), randn(5, 64), randn(64))
    names = [re.search(r"In (.*?),", report)[1] for report in accuracy_reports()]
    assert names == ["fusion add_rms_norm", "op ascendc_ops::ascendc_add_rms_norm"]
