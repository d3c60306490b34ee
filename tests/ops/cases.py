"""Inputs that every op has to get right."""

import torch

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
# Empty, one element, odd, around a tile's edge, around the widest row that fits UB, and wider than UB.
SHAPES = [
    (),
    (0,),
    (3, 0),
    (0, 5),
    (1,),
    (7,),
    (3, 5, 33),
    (2047,),
    (2, 2049),
    (130, 8),
    (3, 8192),
    (2, 9009),
    (3, 50_001),
]


def make(shape, dtype=torch.float32, low=-2, high=2):
    return torch.testing.make_tensor(shape, dtype=dtype, device="npu", low=low, high=high)


def dense(tensor):
    return tensor


def offset(tensor):
    """The same values, three elements into a storage and so not on a 32-byte boundary."""
    return tensor.new_zeros(tensor.numel() + 3)[3:].view(tensor.shape).copy_(tensor)


def strided(tensor):
    return tensor.new_zeros(*tensor.shape, 2)[..., 1].copy_(tensor)


def transposed(tensor):
    return tensor.mT.contiguous().mT if tensor.dim() > 1 else tensor


LAYOUTS = [dense, offset, strided, transposed]

# For ops that work on rows: empty, width 1, odd, more rows than a tile takes, several tiles or segments to a row,
# around the widest rows that fit UB, and wider than UB.
ROW_SHAPES = [(0,), (3, 0), (0, 5), (1,), (70, 1), (3, 5, 33), (130, 8), (3, 1025), (2, 5000), (2, 11_265), (3, 50_001)]
SPECIAL_VALUES = [
    torch.nan,
    torch.inf,
    -torch.inf,
    0.0,
    -0.0,
    1e-30,
    12.0,
    -12.0,
    -90.0,
    -200.0,
    6e4,
    -6e4,
    1e38,
    -1e38,
]


def exact(tensor):
    return tensor.cpu().double()


def assert_rounds_to(found, wanted, dtype, **tolerances):
    torch.testing.assert_close(found, wanted.to(dtype), check_device=False, equal_nan=True, **tolerances)


def assert_same_gradients(function, reference, inputs):
    """Against autograd of `reference` in float64."""
    inputs = [tensor.requires_grad_() for tensor in inputs]
    outputs, wanted = function(*inputs), reference(*map(exact, inputs))
    outputs, wanted = (result if isinstance(result, tuple) else (result,) for result in (outputs, wanted))
    seeds = [torch.randn_like(output) for output in outputs]
    expected = torch.autograd.grad(wanted, inputs, list(map(exact, seeds)))
    torch.testing.assert_close(torch.autograd.grad(outputs, inputs, seeds), expected)


def assert_same_second_derivatives(function, reference, inputs):
    inputs = [tensor.requires_grad_() for tensor in inputs]

    def curvature(output):
        slopes = torch.autograd.grad(output.pow(3).sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(slope.square().sum() for slope in slopes), inputs)

    wanted = curvature(reference(*map(exact, inputs)))
    torch.testing.assert_close(curvature(function(*inputs)), wanted, rtol=1e-3, atol=1e-3)


def peak_bytes(function):
    """The most memory that a call holds at once, beyond what was held before."""
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    function()
    return torch.npu.max_memory_allocated() - before
