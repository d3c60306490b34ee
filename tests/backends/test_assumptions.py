"""Calls whose memory a functional graph cannot describe give eager's values, through each front end."""

import itertools
import warnings

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._dynamo.backends.common import aot_autograd
from torch.utils import _pytree as pytree

import ascendc
from ascendc.backends._assumptions import overlaps
from backends.compiling import captures, compiled, count

pytestmark = pytest.mark.torch_internals


def grid(size=6):
    return torch.arange(float(size * size), device="npu").view(size, size).clone()


def bump(written, read):
    written.add_(1)
    return read * 2


def bump_first_row(x):
    x[0].add_(1)
    return x * 2


def bump_then_stride(written, read):
    written.add_(1)
    return read.as_strided((4,), (1,), 0) * 2


def bump_the_gaps(x):
    x.as_strided((4,), (1,)).add_(1)
    return x * 2


def stride_a_changed_copy(x):
    y = x.clone().select_scatter(x[1], 0, 0)
    return y.as_strided((4,), (1,), 0) * 2


def stride_part_of_a_result(x):
    return (x + 1)[1:, ::2].as_strided((8,), (1,)) * 2


def fill_through_an_expansion(x):
    y = x[0].clone()
    y.expand(3, -1).fill_(2)
    return y


def draw_into_columns(x):
    x[:, ::2].normal_()
    return x * 2


def apart(x):
    return x[:3], x[3:]


def shifted(x):
    return x[:3], x[1:4]


# Each case is a function and, for each call in turn, how to slice the call's arguments from a grid.
CASES = {
    "windows": (bump, [lambda x: (x[1:-1, 1:-1], x[:-2, :-2])]),
    "a table and its row": (bump, [lambda x: (x, x[1]), lambda x: (x[1:], x[2])]),
    "overlap begins": (bump, [apart, shifted, apart]),
    "overlap ends": (bump, [shifted, apart]),
    "two dtypes": (bump, [lambda x: (x, x.view(torch.int32))]),
    "expanded input": (bump_first_row, [lambda x: (x[0].expand(3, -1),)]),
    "unfolded input": (bump_first_row, [lambda x: (x[0].unfold(0, 3, 1),)]),
    "expanded intermediate": (fill_through_an_expansion, [lambda x: (x,)]),
    "gaps": (lambda x: x.as_strided((4,), (1,)) + 1, [lambda x: (x[:, 0],), lambda x: (x[:, 1],)]),
    "before the start": (lambda x: x.as_strided((4,), (1,), 0) + 1, [lambda x: (x[0].clone(),), lambda x: (x[2],)]),
    "a write to the gaps": (bump_the_gaps, [lambda x: (x[:, 1],)]),
    "reaching a mutated input": (bump_then_stride, [apart]),
    "a copy starts its storage": (stride_a_changed_copy, [lambda x: (x[1],)]),
    "part of a result": (stride_part_of_a_result, [lambda x: (x,)]),
    "a write that would change strides": (
        lambda x: x.masked_fill_(x > 9, 0).as_strided((4,), (1,)) * 2,
        [lambda x: (x.t(),)],
    ),
    "drawing with gaps": (draw_into_columns, [lambda x: (x,)]),
}
FRONT_ENDS = {
    "npugraph_ex": lambda function, folder: torch.compile(function, backend="npugraph_ex", fullgraph=True),
    "dynamic": lambda function, folder: compiled(function),
    "cache_compile": lambda function, folder: ascendc.cache_compile(function, cache_dir=folder),
    "reduce-overhead": lambda function, folder: torch.compile(function, mode="reduce-overhead", fullgraph=True),
}
front_ends = pytest.mark.parametrize(
    "front_end", [name if name == "npugraph_ex" else pytest.param(name, marks=pytest.mark.slow) for name in FRONT_ENDS]
)


@pytest.fixture
def _allow_fallback():
    warnings.filterwarnings("ignore", "(npugraph_ex|Inductor) runs|cache_compile leaves")


@pytest.mark.usefixtures("_allow_fallback")
@front_ends
@pytest.mark.parametrize("case", CASES)
def test_results_and_memory_equal_eager(case, front_end, tmp_path):
    function, cuts = CASES[case]
    fast = FRONT_ENDS[front_end](function, tmp_path)
    for size, cut in itertools.product([6] if front_end == "reduce-overhead" else [6, 8], cuts):
        outcomes = []
        for run in (fast, function):
            torch.manual_seed(0)
            outcomes.append((run(*cut(memory := grid(size))), memory))
        torch.testing.assert_close(*outcomes)


def test_gradients_through_inputs_that_overlap():
    def gradient(function, cut):
        x = grid().requires_grad_()
        return torch.autograd.grad(function(*cut(x.sin())).square().sum(), x)

    fast = compiled(bump)
    torch.testing.assert_close(gradient(fast, apart), gradient(bump, apart))
    with pytest.warns(UserWarning, match="runs this call eagerly, because an input that it mutates overlaps"):
        torch.testing.assert_close(gradient(fast, shifted), gradient(bump, shifted))


def test_a_reshape_of_a_mutated_input_with_gaps_stays_a_copy_in_training():
    def work(x):
        flat = x.reshape(-1)
        x.mul_(2)
        return flat.add_(1)

    found, expected = (grid().requires_grad_().sin()[1:, 1:] for _ in range(2))
    with pytest.warns(UserWarning, match="has gaps and needs a gradient"):
        torch.testing.assert_close((compiled(work)(found), found), (work(expected), expected))


@pytest.mark.parametrize(
    ("function", "cut"),
    [
        (bump, lambda x: x.view(2, 3, 6).chunk(2, -1)),
        (lambda total, a, b: total.add_(a * b), lambda x: (x[5], x[0], x.view(-1)[1:7])),
        (lambda x: x.as_strided((5, 2), (1, 1)) * 2, lambda x: (x,)),
        (lambda x: x.expand(2, -1, -1).unsqueeze_(0) + 1, lambda x: (x,)),
        (lambda x: torch.vmap(lambda row: row.sin().add_(1))(x), lambda x: (x,)),
    ],
    ids=["interleaved", "overlap that is only read", "as_strided of a whole tensor", "a reshape in place", "vmap"],
)
def test_lookalikes_are_captured(function, cut):
    found, expected = grid(), grid()
    torch.testing.assert_close((compiled(function)(*cut(found)), found), (function(*cut(expected)), expected))
    assert (captures(), count("uncaptured")) == (1, 0)


def test_compile_fx_copies_the_storage_that_as_strided_reaches():
    backend = aot_autograd(fw_compiler=torch.npu.npugraph_ex.compile_fx)
    function, cuts = CASES["gaps"]
    for cut in cuts:
        torch.testing.assert_close(compiled(function, backend=backend)(*cut(grid())), function(*cut(grid())))


def test_compile_fx_refuses_an_overlap_and_its_remedies_work():
    fast = compiled(bump, backend=aot_autograd(fw_compiler=torch.npu.npugraph_ex.compile_fx), dynamic=False)
    fast(grid()[:3], grid()[:3])
    written, read = shifted(grid())
    with pytest.raises(ascendc.GraphError, match="Pass a clone"):
        fast(written, read)
    torch.testing.assert_close((fast(written.clone(), read), written), (grid()[1:4] * 2, grid()[:3]))
    with pytest.warns(UserWarning, match="eagerly"):
        torch.testing.assert_close(compiled(bump)(written, read), bump(*shifted(grid())))


@pytest.mark.skipif(torch.npu.device_count() < 2, reason="needs two npus")
@front_ends
def test_an_npu_with_no_index_is_the_current_one(front_end, tmp_path):
    fast = FRONT_ENDS[front_end](lambda: torch.ones(3, device="npu") * 2, tmp_path)
    for index in (0, 1, 0):
        with torch.npu.device(index):
            result = fast()
        assert (result.device.index, result.tolist()) == (index, [2] * 3)


views = st.tuples(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=3), st.integers(0, 20))


@settings(max_examples=200)
@given(views, views)
def test_overlaps_are_exactly_the_shared_elements(first, second):
    memory = torch.arange(128)
    tensors = [
        memory.as_strided([size for size, _ in dims], [stride for _, stride in dims], offset)
        for dims, offset in (first, second)
    ]
    elements, found = [pytree.tree_leaves(tensor.tolist()) for tensor in tensors], overlaps(tensors)
    assert ((0, 1) in found) == bool(set(elements[0]) & set(elements[1]))
    assert (0, 0) in found or len(set(elements[0])) == len(elements[0])
