import os

import pytest
import torch
from torch.testing import assert_close

import ascendc
from ascendc.backends._inductor import registration
from backends.compiling import randn
from support import ASCENDC, run_python

pytestmark = [pytest.mark.slow, pytest.mark.torch_internals]


@pytest.fixture(scope="module")
def ops():
    import ascendc_ops  # noqa: F401

    return torch.ops.ascendc_ops


def test_one_compilation_serves_every_size_beside_custom_ops(ops):
    def function(x, weight, sines, cosines):
        normed, _ = ops.ascendc_rms_norm(x.t().sin(), weight + 1)
        return ops.ascendc_trig(normed / 2, sines, cosines) + sines * cosines

    fast = torch.compile(function, dynamic=True, fullgraph=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (5, 33):
            x, weight, ours, eagers = randn(16, rows), randn(16), randn(2, rows, 16), randn(2, rows, 16)
            written = [tensor.clone() for tensor in ours]
            assert_close(fast(x, weight, *written), function(x, weight, *eagers), rtol=1e-3, atol=1e-4)  # A tangent.
            assert_close(torch.stack(written), eagers)


def test_gradients_pass_through_generated_kernels_and_a_custom_op(ops):
    def loss(x, y):
        return ops.ascendc_add(x.sin(), y * 2).square().sum()

    inputs = randn(4, 8).requires_grad_(), randn(4, 8).requires_grad_()
    assert_close(torch.autograd.grad(torch.compile(loss)(*inputs), inputs), torch.autograd.grad(loss(*inputs), inputs))


def test_tensors_on_the_host_and_constants_stay_where_eager_has_them():
    def function(x, scale):
        constants = torch.tensor([1.0, 2, 3, 4], device="npu") + torch.tensor(2.0, device="npu")
        return scale * x + constants + torch.tensor([0.5] * 9 + [3]).npu()[6:], x.cpu() * scale, x.sort().values

    inputs = randn(3, 4), torch.tensor(2.0)
    assert_close(torch.compile(function, fullgraph=True)(*inputs), function(*inputs))


def test_a_fake_kernel_sees_the_npu():
    @torch.library.custom_op("inductor_tests::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @twice.register_fake
    def _(x):
        assert x.is_npu
        return torch.empty(x.shape, device="npu")

    assert_close(torch.compile(lambda x: twice(x))(x := randn(4)), x * 2)


def test_branches_are_compiled_too():
    def function(x):
        return torch.cond(x[0] > 0, torch.sin, torch.cos, (x,))

    fast = torch.compile(function, fullgraph=True)
    assert_close(fast(x := randn(4).abs()), x.sin())
    assert_close(fast(-x), x.cos())


def test_dropout_draws_from_the_npus_generator():
    fast, x = torch.compile(lambda x: torch.dropout(x, 0.5, True)), torch.ones(256, device="npu")
    torch.npu.manual_seed(5)
    on_the_host, first, second = torch.get_rng_state(), fast(x), fast(x)
    torch.npu.manual_seed(5)
    assert torch.equal(fast(x), first)
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), on_the_host)


def test_cpu_tensors_get_inductors_own_code():
    result, (code,) = torch._inductor.utils.run_and_get_code(torch.compile(lambda x: x + 1), torch.ones(4))
    assert_close(result, torch.full([4], 2.0))
    assert "npu" not in code.replace("input", "")


def test_an_option_that_cannot_work_is_named():
    with pytest.raises(RuntimeError, match="cpp_wrapper does not support the npu"):
        torch.compile(lambda x: x + 1, options={"cpp_wrapper": True})(randn(4))


def test_a_graph_from_inductors_cache_runs_and_is_checked(monkeypatch, dumps):
    def function(x):
        return x.relu() + torch.tensor([1.0, 2.0], device="npu")

    x, counters = randn(3, 2), torch._dynamo.utils.counters
    torch.compile(function)(x)
    torch.compiler.reset()
    counters.clear()
    fast = torch.compile(function)
    assert_close(fast(x), function(x))
    assert counters["inductor"]["fxgraph_cache_hit"] == 1
    monkeypatch.setattr(ascendc.config, "dump_fx_graph", True)
    fast(x)
    assert "aten.relu" in next(dumps.glob("*/*.py")).read_text()


def test_code_that_another_version_cached_is_a_miss(monkeypatch):
    def cache_hits():
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
        assert_close(torch.compile(lambda x: x - 3)(x := randn(3)), x - 3)
        return torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"]

    cache_hits()
    assert cache_hits() == 1
    digest = os.urandom(8)  # Random, because the cache outlives this run.
    monkeypatch.setattr(registration, "_backends_digest", lambda: digest)
    assert cache_hits() == 0


@pytest.mark.only_on("host")
def test_the_cache_tells_current_devices_apart():
    for index in (0, 1):
        torch.compiler.reset()
        with torch.npu.device(index):
            assert torch.compile(lambda x: x.to("npu") * 7)(torch.ones(4)).device == torch.device("npu", index)


def test_inductor_is_left_alone_until_it_is_used():
    run_python(
        """
        import sys, torch, torch_npu, torch_npu._inductor.config
        assert not [name for name in sys.modules if name.startswith(("torch._inductor", "ascendc.backends"))]
        """,
        launcher=[*ASCENDC, "run"],
    )
