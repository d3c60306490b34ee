import itertools

import pytest
import torch

import ascendc

pytestmark = pytest.mark.torch_internals

_names = (f"library_tests::op{number}" for number in itertools.count())


def declare(function, **options):
    return ascendc.op(next(_names), **{"dtypes": [torch.float32], **options})(function)


def like_x(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x)


def same_x(x: torch.Tensor) -> torch.Tensor:
    return x


def view_of_x(x: torch.Tensor) -> torch.Tensor:
    return x.view(-1)


def fills(x: torch.Tensor) -> None:
    pass


def call(function, launch):
    op = declare(function, dtypes=torch.float32)
    op.launch(launch)
    return op(ones(1))


def ones(*shape):
    return torch.ones(*shape, device="npu")


def test_the_launch_gets_outputs_then_every_argument():
    @declare
    def op(
        x: torch.Tensor, extra: torch.Tensor | None, dims: list[int], n: int = 3, *, mode: str = "a"
    ) -> torch.Tensor:
        return x.new_empty(n)

    seen = []
    op.launch(lambda y, x, *rest, **keywords: seen.append((y.shape, x.shape, rest, keywords)))
    op(ones(2), None, [1])
    getattr(torch.ops.library_tests, op.name.split("::")[1])(ones(2), None, dims=[], n=4, mode="b")
    assert seen == [((3,), (2,), (None, [1], 3), {"mode": "a"}), ((4,), (2,), (None, [], 4), {"mode": "b"})]


@pytest.mark.parametrize(("strided", "strides"), [((), (2, 1)), (["x"], (1, 3))])
def test_inputs_are_dense_in_meta_too_unless_declared_strided(strided, strides):
    op = declare(like_x, strided=strided)
    op.launch(lambda y, x: y.fill_(x.stride(0)))
    y = op(ones(2, 3).t())
    assert (y.stride(), y[0, 0].item()) == (strides, strides[0])
    assert op(torch.empty(2, 3, device="meta").t()).stride() == strides


def test_lists_of_tensors_are_made_dense_and_written_back():
    def bump(tensors: list[torch.Tensor]) -> None:
        pass

    op, memory = declare(bump, mutates=["tensors"]), ones(2, 2)
    op.launch(lambda tensors: [tensor.add_(tensor.stride(0)) for tensor in tensors])
    op([memory[:, 0], ones(0)])
    assert memory.tolist() == [[2, 1], [2, 1]]


def test_a_mutation_is_seen_by_autograd(load_source):
    kernels = load_source("""
        #include "kernel_operator.h"
        __global__ __aicore__ void clear_first(__gm__ float* x) { x[0] = 0; }
    """)

    def clear(x: torch.Tensor) -> None:
        pass

    op, saved = declare(clear, mutates=["x"]), ones(2)
    op.launch(lambda x: kernels.clear_first[1](x))
    loss = (ones(2).requires_grad_() * saved).sum()
    op(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        op(x := ones(2))
    assert x.tolist() == [0, 1]


def test_the_launch_is_skipped_only_when_there_is_nothing_to_write():
    def total(x: torch.Tensor, n: int, counter: torch.Tensor) -> torch.Tensor:
        return x.new_empty(n)

    op, launched = declare(total, mutates=["counter"]), []
    op.launch(lambda y, x, n, counter: launched.append((n, counter.numel())))
    for n, counters in [(0, 0), (1, 0), (0, 1)]:
        op(ones(0), n, ones(counters))
    assert launched == [(1, 0), (0, 1)]


def test_backward_raises_until_there_is_a_formula():
    op, x = declare(like_x), ones(2).requires_grad_()
    op.launch(lambda y, x: y.copy_(x * 3))
    with pytest.raises(RuntimeError, match="register_autograd"):
        op(x).sum().backward()
    op.register_autograd(lambda ctx, grad: grad * 3)
    op(x).sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_an_op_with_no_tensor_arguments():
    @declare
    def op(n: int) -> torch.Tensor:
        return torch.empty(n, device="npu")

    op.launch(lambda y, n: y.fill_(n))
    assert op(2).tolist() == [2, 2]


def test_declaring_again_replaces_the_op():
    name = next(_names)
    for value in (1, 2):
        ascendc.op(name, dtypes=[torch.float32])(like_x).launch(lambda y, x, value=value: y.fill_(value))
        assert getattr(torch.ops.library_tests, name.split("::")[1])(ones(1)).item() == value


def test_a_kernel_fault_names_the_op(load_source):
    kernels = load_source("""
        #include "kernel_operator.h"
        __global__ __aicore__ void faulty() { AscendC::TQue<AscendC::TPosition::VECIN, 1>().DeQue<float>(); }
    """)
    op = declare(like_x)
    op.launch(lambda y, x: kernels.faulty[1]())
    with pytest.raises(ascendc.KernelError, match=rf"(?s)kernel.asc:2: DeQue.*kernel faulty of {op.name}"):
        op(ones(1))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: ascendc.op("scale", dtypes=[torch.float32])(like_x), "my_ops::scale"),
        (lambda: ascendc.op("aten::add", dtypes=[torch.float32])(like_x), "already defined"),
        (lambda: declare(like_x, dtypes=[]), "at least one torch.dtype"),
        (lambda: declare(like_x, mutates=["out"]), "no argument 'out'. It has: x"),
        (lambda: declare(lambda x: x), "annotation"),
        (lambda: declare(like_x)(ones(1)), "@like_x.launch"),
        (lambda: declare(fills), "mutates="),
        (lambda: declare(like_x).launch(lambda x: None), r"must take \(output, x\)"),
        (lambda: call(like_x, lambda y, x: x * 2), "must fill the outputs"),
        (lambda: call(same_x, lambda y, x: None), "returns one of its arguments"),
        (lambda: call(view_of_x, lambda y, x: None), "or a view of one"),
        (lambda: declare(like_x, mutates=["x"]).register_autograd(print), "only functional ops"),
    ],
)
def test_mistakes_in_a_declaration(mistake, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        mistake()
