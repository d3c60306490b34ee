"""Follows the remedies that the compile stack's messages suggest. A few are tested beside their messages instead."""

import pytest
import torch
from torch.testing import assert_close

import ascendc
from backends.compiling import captures, compiled, count, logged, randn
from support import capture

pytestmark = pytest.mark.torch_internals


def double(x):
    return x * 2


@pytest.mark.parametrize(
    ("wrong", "remedy", "right"),
    [
        ({"options": {"force_eagre": True}}, "Did you mean 'force_eager'", {"options": {"force_eager": True}}),
        ({"options": {"static_kernel_compile": True}}, "Leave it out", {}),
        ({"mode": "max-autotune"}, "Leave `mode` out", {}),
        pytest.param(
            {"backend": "inductor", "options": {"cpp_wrapper": True}},
            "Leave that option out",
            {"backend": "inductor"},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_wrong_setting(wrong, remedy, right):
    x = randn(3)
    with pytest.raises(RuntimeError, match=remedy):
        compiled(double, **wrong)(x)
    assert_close(compiled(double, **right)(x), x * 2)


@pytest.mark.parametrize(("limit", "sizes"), [(2, [4, 4, 4]), (3, [2, 3, 4])], ids=["pad", "raise the limit"])
def test_too_many_shapes(limit, sizes):
    limited = compiled(double, options={"capture_limit": 2})
    with pytest.warns(UserWarning, match="Pad the inputs to fewer shapes, or raise that option"):
        [limited(randn(size)) for size in (2, 3, 4)]
    torch.compiler.reset()
    before, function = captures(), compiled(double, options={"capture_limit": limit})
    for x in map(randn, sizes):
        assert_close(function(x), x * 2)
    assert captures() - before == len(set(sizes))


def test_a_mutated_input_that_moves():
    function, first, second = compiled(lambda x: x.add_(1)), randn(3), randn(3)
    with logged() as messages:
        function(first), function(second)
    assert "Reuse one tensor" in messages[0]
    function(second.copy_(first))
    assert_close(second, first + 1)
    assert count("recapture_due_to_moved_input") == 1


@pytest.mark.slow
@pytest.mark.only_on("host")
def test_a_host_tensor_in_a_capture():
    fast, x, index = torch.compile(lambda x, index: x[index] + 1), randn(4), torch.tensor([1, 2])
    fast(x, index)
    with pytest.raises(RuntimeError, match="107030"):
        capture(lambda: fast(x, index))
    fast(x, index := index.npu())
    graph, result = capture(lambda: fast(x, index))
    graph.replay()
    assert_close(result, x[index] + 1)


@pytest.mark.slow
def test_wrong_switches_of_the_accuracy_check(accuracy_reports, monkeypatch, tmp_path):
    fast, x = torch.compile(lambda x: x.cos() * 3), randn(3)
    tolerances = {torch.float16: {"rtol": 1e-3, "atol": 1e-5}, "default": {"rtol": 1e-6, "atol": 1e-5}}
    for name, wrong, remedy, right in [
        ("acc_comp_tol", {"rtol": 1e-3}, "Give it the form", tolerances),
        ("force_fallback_kernel_id", 1, "'all' or a list", "all"),
    ]:
        monkeypatch.setattr(ascendc.config, name, wrong)
        with pytest.raises(ValueError, match=remedy):
            fast(x)
        monkeypatch.setattr(ascendc.config, name, right)
        assert_close(fast(x), x.cos() * 3)
