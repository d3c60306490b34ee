"""What holds for each folder in ops/, from its own reference and samples."""

import pytest
import torch
from torch.utils import _pytree as pytree

import ascendc_ops  # noqa: F401
from ascendc.library._registry import declared_ops
from ops import cases
from support import REPOSITORY, capture

pytestmark = pytest.mark.torch_internals

OPS = [declared_ops[f"ascendc_ops::ascendc_{script.parent.name}"] for script in sorted(REPOSITORY.glob("ops/*/op.py"))]
each_op_and_dtype = pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, dtype) for op in OPS for dtype in op.dtypes],
    ids=lambda value: getattr(value, "name", str(value)),
)


def samples(op, dtype, shape=(3, 35)):
    def make(shape, dtype=dtype, **limits):
        return cases.make(shape, dtype, **limits)

    return list(op._samples(make, shape))


def tensors(arguments):
    return [value for value in arguments if isinstance(value, torch.Tensor)]


def clone(arguments):
    return pytree.tree_map_only(torch.Tensor, torch.clone, arguments)


@each_op_and_dtype
@pytest.mark.slow(but_one_in=3)
def test_opcheck(op, dtype):
    for arguments in samples(op, dtype):
        results = torch.library.opcheck(op._overload, arguments)
        if (
            dtype == torch.bfloat16 and not op._arguments.mutates
        ):  # Tracing a backward is slow, and this dtype has every cast.
            # With gradients, torch's registration check refuses every device that is not built in.
            others = [name for name in results if name != "test_autograd_registration"]
            pytree.tree_map_only(torch.Tensor, torch.Tensor.requires_grad_, arguments)
            results |= torch.library.opcheck(op._overload, arguments, test_utils=others)
        assert list(results.values()) == ["SUCCESS"] * 4


@each_op_and_dtype
def test_replay_on_fresh_data_matches_the_reference(op, dtype):
    # Attention rounds its weights to the dtype, as torch's does, so its error follows the values and not their average.
    tolerances = dict.fromkeys(("rtol", "atol"), torch.finfo(dtype).eps) if "attention" in op.name else {}
    for static, fresh in zip(samples(op, dtype), samples(op, dtype), strict=True):
        graph, result = capture(lambda static=static: op(*static))
        for target, source in zip(static, fresh, strict=True):
            if isinstance(target, torch.Tensor):
                target.copy_(source)
        graph.replay()
        torch.testing.assert_close((result, tensors(static)), (op._reference(*fresh), tensors(fresh)), **tolerances)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_npugraph_ex_over_several_shapes(op):
    torch.compiler.reset()
    compiled = torch.compile(lambda *arguments: op(*arguments), backend="npugraph_ex", fullgraph=True, dynamic=True)
    for shape in [(3, 35), (5, 64), (3, 35)]:
        for arguments in samples(op, op.dtypes[0], shape):
            copies = clone(arguments)
            found, wanted = (compiled(*arguments), tensors(arguments)), (op(*copies), tensors(copies))
            torch.testing.assert_close(found, wanted, rtol=0, atol=0)


def test_the_schemas():
    assert [str(op._overload._schema).split("::")[1].replace("9.9999999999999995e-07", "1e-6") for op in OPS] == [
        "ascendc_adaln(Tensor x, Tensor scale, Tensor shift, float eps=1e-6) -> Tensor",
        "ascendc_add(Tensor a, Tensor b) -> Tensor",
        "ascendc_add_rms_norm(Tensor x, Tensor residual, Tensor weight, float eps=1e-6) -> (Tensor, Tensor, Tensor)",
        "ascendc_cache_write(Tensor values, Tensor slots, Tensor(a!) cache) -> ()",
        "ascendc_flash_attention(Tensor q, Tensor k, Tensor v, bool causal=False, float? scale=None) -> Tensor",
        'ascendc_gelu(Tensor x, str approximate="tanh") -> Tensor',
        'ascendc_linear(Tensor x, Tensor weight, Tensor? bias=None, str activation="none") -> Tensor',
        "ascendc_rms_norm(Tensor x, Tensor weight, float eps=1e-6) -> (Tensor, Tensor)",
        'ascendc_rotary_mul(Tensor x, Tensor cos, Tensor sin, str mode="half") -> Tensor',
        "ascendc_softmax(Tensor x) -> Tensor",
        "ascendc_swiglu(Tensor x) -> Tensor",
        "ascendc_trig(Tensor x, Tensor(a!) out_sin, Tensor(b!) out_cos) -> Tensor",
    ]
