"""Each fusion fires and keeps the function, and each near miss is left right."""

import math

import pytest
import torch
from torch.nn import functional as F

from backends.compiling import compiled, fused, randn
from support import run_python

pytestmark = pytest.mark.torch_internals

TOLERANCES = {torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def wide(x):
    return x if x.dtype == torch.float64 else x.float()


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, 0.03)


def hugging_face_norm(x, weight):
    hidden = wide(x)
    hidden = hidden * torch.rsqrt(hidden.pow(2).mean(-1, keepdim=True) + 0.02)
    return weight * hidden.to(x.dtype)


def add_rms_norm(x, residual, weight):
    total = x + residual
    return hugging_face_norm(total, weight), total


def swiglu(x):
    gate, up = x.chunk(2, -1)
    return F.silu(gate) * up


def rotary_half(x, cos, sin):
    first, second = x[..., : x.shape[-1] // 2], x[..., x.shape[-1] // 2 :]
    return x * cos + torch.cat((-second, first), dim=-1) * sin


def rotary_interleaved(x, cos, sin):
    even, odd = x.reshape(*x.shape[:-1], -1, 2).unbind(-1)
    return (wide(x) * cos + wide(torch.stack([-odd, even], dim=-1).flatten(-2)) * sin).to(x.dtype)


def rotary_by_parts(x, cos, sin, is_interleaved=False):
    first, second = (x[..., ::2], x[..., 1::2]) if is_interleaved else x.chunk(2, -1)
    parts = first * cos - second * sin, second * cos + first * sin
    return torch.stack(parts, -1).flatten(-2) if is_interleaved else torch.cat(parts, -1)


def add_rms_norm_in_float32(x, residual, weight):
    total = wide(x) + wide(residual)
    residual = total.to(x.dtype)
    return (total * torch.rsqrt(total.pow(2).mean(-1, keepdim=True) + 0.02)).to(x.dtype) * weight, residual


def adaln(x, scale, shift):
    return F.layer_norm(x, x.shape[-1:], eps=0.01) * (1 + scale[:, None]) + shift[:, None]


def spelt_out_gelu(x):
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))))


X, ROW, TABLE = (2, 5, 24), (24,), (5, 24)
FUSIONS = {
    "F.rms_norm": ("rms_norm", rms_norm, X, ROW),
    "Hugging Face's norm": ("rms_norm", hugging_face_norm, X, ROW),
    "add and norm": ("add_rms_norm", add_rms_norm, X, X, ROW),
    "vLLM's add and norm": ("add_rms_norm", add_rms_norm_in_float32, X, X, ROW),
    "vLLM's rotary": ("rotary_mul", rotary_by_parts, X, (5, 12), (5, 12)),
    "swiglu of halves": ("swiglu", swiglu, X),
    "swiglu of two tensors": ("swiglu", lambda gate, up: F.silu(gate) * up, X, X),
    "rotary, half": ("rotary_mul", rotary_half, X, TABLE, TABLE),
    "rotary, interleaved": ("rotary_mul", rotary_interleaved, X, TABLE, TABLE),
    "gelu": ("gelu", lambda x: F.gelu(x), X),
    "tanh gelu": ("gelu", lambda x: F.gelu(x, approximate="tanh"), X),
    "adaln": ("adaln", adaln, X, (2, 24), (2, 24)),
}
OTHER_FORMS = {
    "one row": ("rms_norm", rms_norm, ROW, ROW),
    "five dimensions": ("rms_norm", hugging_face_norm, (2, 1, 3, 2, 24), ROW),
    "two normalised dimensions": ("rms_norm", rms_norm, X, TABLE),
    "no weight": ("rms_norm", lambda x: F.rms_norm(x, (24,), eps=1e-5), X),
    "transposed rows": ("rms_norm", lambda x, w: rms_norm(x.transpose(0, 1), w), X, ROW),
    "transposed columns": ("rms_norm", lambda x, w: rms_norm(x.mT, w), (2, 24, 5), ROW),
    "no rows": ("rms_norm", rms_norm, (0, 24), ROW),
    "heads": ("rotary_mul", lambda x, c, s: rotary_half(x.transpose(1, 2), c, s), (2, 5, 3, 24), TABLE, TABLE),
    "two linear layers": ("swiglu", lambda x, a, b: F.silu(F.linear(x, a / 5)) * F.linear(x, b / 5), X, TABLE, TABLE),
    "swapped halves": ("swiglu", lambda x: F.silu(x[..., 12:]) * x[..., :12], X),
    "spelt-out gelu": ("gelu", spelt_out_gelu, X),
    "vLLM's interleaved rotary": ("rotary_mul", lambda *args: rotary_by_parts(*args, True), X, (5, 12), (5, 12)),
    "sigmoid gelu": ("gelu", lambda x: x * torch.sigmoid(1.702 * x), X),
    "gelu of a scalar": ("gelu", lambda x: F.gelu(x), ()),
}


def reciprocal_root_used_elsewhere(x, weight):
    rstd = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 0.02)
    return x * rstd * weight, rstd


def rotated_the_other_way(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-first, second), dim=-1) * sin


NEAR_MISSES = {
    "another axis": (lambda x, w: x * torch.rsqrt(x.pow(2).mean(1, keepdim=True) + 0.02) * w, X, ROW),
    "no keepdim": (lambda x, w: x * torch.rsqrt(x.pow(2).mean(-1) + 0.02) * w, (24, 24), ROW),
    "another tensor's norm": (lambda x, y: x * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 0.02), X, X),
    "an intermediate used elsewhere": (reciprocal_root_used_elsewhere, X, ROW),
    "halves not swapped": (rotated_the_other_way, X, TABLE, TABLE),
    "a gate that broadcasts": (lambda gate, up: F.silu(gate) * up, ROW, X),
    "another constant": (lambda x: x * torch.sigmoid(1.7 * x), X),
    "two plus the scale": (lambda x, s: F.layer_norm(x, (24,)) * (2 + s) + s, X, ROW),
    "an affine LayerNorm": (lambda x, s: F.layer_norm(x, (24,), s, s) * (1 + s) + s, X, ROW),
    "float64": (lambda x, w: rms_norm(x.double(), w.double()).float(), X, ROW),
}


def assert_equals_float64(fast, function, shapes, dtype):
    inputs = [randn(shape, dtype=dtype) for shape in shapes]
    found, tolerance = fast(*inputs), TOLERANCES[dtype]
    exact = function(*(tensor.cpu().double() for tensor in inputs))
    torch.testing.assert_close(found, exact, rtol=tolerance, atol=tolerance, check_device=False, check_dtype=False)
    torch.testing.assert_close(found, function(*inputs), rtol=0, atol=math.inf, check_stride=True)  # And the dtypes.


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("case", FUSIONS.values(), ids=FUSIONS)
@pytest.mark.slow(but_one_in=4)
def test_a_fusion_with_dynamic_shapes(case, dtype):
    name, function, *shapes = case
    fast = compiled(function)
    for rows in (5, 7):
        assert_equals_float64(
            fast, function, [[rows if size == 5 else size for size in shape] for shape in shapes], dtype
        )
    assert fused() == {name: 1}


@pytest.mark.parametrize("case", [*FUSIONS.values(), *OTHER_FORMS.values()], ids=[*FUSIONS, *OTHER_FORMS])
def test_a_fusion_with_static_shapes(case):
    name, function, *shapes = case
    assert_equals_float64(compiled(function, dynamic=False), function, shapes, torch.float32)
    assert fused() == {name: 1}


@pytest.mark.parametrize("case", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_a_near_miss_is_left_alone(case):
    function, *shapes = case
    assert_equals_float64(compiled(function, dynamic=False), function, shapes, torch.float32)
    assert fused() == {}


def test_an_epsilon_that_changes_between_calls():
    fast, x, weight = compiled(lambda x, w, eps: F.rms_norm(x, (24,), w, eps)), randn(X), randn(ROW)
    for eps in (0.5, 2.0, 0.5):
        torch.testing.assert_close(fast(x, weight, eps), F.rms_norm(x, (24,), weight, eps))
    assert "rms_norm" in fused()


def test_gradients_flow_through_a_fusible_function():
    def work(x, weight):
        return F.gelu(swiglu(hugging_face_norm(x, weight))).sum()

    inputs = randn(X).requires_grad_(), randn(ROW).requires_grad_()
    torch.testing.assert_close(*(torch.autograd.grad(function(*inputs), inputs) for function in (compiled(work), work)))


def test_fusion_can_be_switched_off_and_leaves_the_cpu_alone():
    compiled(rms_norm, options={"pattern_fusion_pass": False})(randn(X), randn(ROW))
    compiled(rms_norm)(torch.randn(X), torch.randn(ROW))
    assert fused() == {}


@pytest.mark.slow
def test_only_the_ops_that_are_needed_are_registered():
    run_python("""
        import torch, ascendc.npu
        torch.compile(lambda x: torch.nn.functional.gelu(x), backend="npugraph_ex")(torch.ones(4, device="npu"))
        names = [name for name in ("gelu", "add", "swiglu") if hasattr(torch.ops.ascendc_ops, f"ascendc_{name}")]
        assert names == ["gelu"]
    """)
