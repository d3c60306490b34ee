import pytest
import torch
from torch._inductor.pattern_matcher import joint_fwd_bwd
from torch._subclasses import FakeTensorMode

import ascendc_ops  # noqa: F401
from ascendc.backends import register_replacement
from ascendc.backends._fusion.registered import registrations
from backends.compiling import compiled, fused, ops_run_by, randn

pytestmark = pytest.mark.torch_internals

ops = torch.ops.ascendc_ops


@pytest.fixture(autouse=True)
def _clear_registrations():
    yield
    registrations.clear()


def softmax(x):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


def own_softmax(x):
    return ops.ascendc_softmax(x)


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("are_examples_fake", [True, False])
def test_an_author_fuses_onto_their_op(dynamic, are_examples_fake):
    with FakeTensorMode() if are_examples_fake else torch.no_grad():
        register_replacement(softmax, own_softmax, [torch.empty(2, 3, device="npu")])
    x = randn(4, 5, 6, dtype=torch.float16)
    found = compiled(lambda x: softmax(x) + 1, dynamic=dynamic)(x)
    torch.testing.assert_close(found, (x.double().softmax(-1) + 1).half())
    assert fused() == {"softmax": 1}
    assert ops_run_by(softmax, x) == ["ascendc_ops.ascendc_softmax"]


def test_a_pattern_with_two_results_and_a_number():
    def add_then_norm(x, residual, weight, eps):
        total = x + residual
        return ops.ascendc_rms_norm(total, weight, eps)[0], total

    def together(x, residual, weight, eps):
        y, _, total = ops.ascendc_add_rms_norm(x, residual, weight, eps)
        return y, total

    inputs = [randn(3, 8), randn(3, 8), randn(8)]
    register_replacement(add_then_norm, together, inputs, scalar_workaround={"eps": 0.125})
    found = compiled(lambda *tensors: add_then_norm(*tensors, 0.5), dynamic=False)(*inputs)
    torch.testing.assert_close(found, add_then_norm(*inputs, 0.5))
    assert fused() == {"add_then_norm": 1}


def test_the_extra_check_can_refuse():
    register_replacement(
        softmax, own_softmax, [randn(2, 3)], extra_check=lambda match: match.kwargs["x"].meta["val"].dim() > 2
    )
    compiled(softmax)(randn(3, 4))
    assert fused() == {}


def test_a_duplicate_is_refused_or_skipped():
    register_replacement(softmax, own_softmax, [randn(2, 3)])
    register_replacement(softmax, own_softmax, [randn(2, 3)], skip_duplicates=True)
    with pytest.raises(RuntimeError, match="already registered"):
        register_replacement(softmax, own_softmax, [randn(2, 3)])


def test_a_pattern_that_writes_is_refused():
    with pytest.raises(ValueError, match="functional form"):
        register_replacement(lambda x: x.sin().add_(1), own_softmax, [randn(2, 3)])
    register_replacement(lambda x: x.sin().add(1), own_softmax, [randn(2, 3)])


def test_the_joint_tracer_is_refused():
    with pytest.raises(ValueError, match="Leave trace_fn out"):
        register_replacement(softmax, own_softmax, [randn(2, 3)], trace_fn=joint_fwd_bwd)
    register_replacement(softmax, own_softmax, [randn(2, 3)])


@pytest.mark.parametrize("wrong", [lambda x: ops.ascendc_softmax(x).half(), lambda x: ops.ascendc_softmax(x)[:1]])
def test_a_replacement_with_other_results_is_refused(wrong):
    register_replacement(softmax, wrong, [randn(2, 3)])
    with pytest.raises(RuntimeError, match="replacement for softmax gives"):
        compiled(softmax)(randn(3, 4))
    registrations.clear()
    register_replacement(softmax, wrong, [randn(2, 3)], extra_check=lambda match: False)
    torch.testing.assert_close(compiled(softmax)(x := randn(3, 4)), softmax(x))


def test_a_replacement_with_other_strides_leaves_later_views_right():
    register_replacement(softmax, own_softmax, [randn(2, 3)])
    x = randn(4, 5, 6)
    found = compiled(lambda x: softmax(x.transpose(0, 1)).transpose(0, 1).view(20, 6) + 1)(x)
    torch.testing.assert_close(found, x.softmax(-1).view(20, 6) + 1)
    assert fused() == {"softmax": 1}


def test_other_keywords_and_other_devices_do_not_match():
    gelu = torch.nn.functional.gelu
    register_replacement(lambda a, b: gelu(a) + b, lambda a, b: ops.ascendc_add(gelu(a), b), [randn(3), randn(3)])
    for function, device in [
        (lambda a, b: gelu(a, approximate="tanh") + b, "npu"),
        (lambda a, b: torch.add(gelu(a), b, alpha=3), "npu"),
        (lambda a, b: gelu(a) + b, "cpu"),
        (lambda a, b: gelu(a, approximate="none") + b, "npu"),
    ]:
        assert "lambda" not in fused()
        inputs = randn(5).to(device), randn(5).to(device)
        torch.testing.assert_close(compiled(function)(*inputs), function(*inputs))
    assert fused()["lambda"] == 1
