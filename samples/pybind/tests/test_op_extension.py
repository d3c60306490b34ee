"""Tests the extension just as on an Ascend card. Run it with `ascendc run python -m pytest`."""

import pytest
import torch
import torch_npu  # noqa: F401

# isort: split
import op_extension  # It links torch's libraries, so torch must be imported first.

# The extension registers nothing, so its user declares the ops.
library = torch.library.Library("op_extension", "DEF")
library.define("add(Tensor x, Tensor y) -> Tensor")
library.impl("add", op_extension.run_add_custom, "PrivateUse1")
library.impl("add", lambda x, y: x.new_empty(x.shape), "Meta")
library.define("trig(Tensor x, Tensor(a!) out_sin, Tensor(b!) out_cos) -> Tensor")
library.impl("trig", op_extension.run_trig_custom, "PrivateUse1")
library.impl("trig", lambda x, out_sin, out_cos: x.new_empty(x.shape), "Meta")


def model(x, sin, cos):
    return torch.ops.op_extension.add(torch.ops.op_extension.trig(x, sin, cos), sin)


def inputs():
    return tuple(torch.rand(8, 2047, device="npu") for _ in range(3))


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32, torch.float16])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (8, 2048), (33, 4099)])
def test_add(shape, dtype):
    x, y = (torch.randint(100, shape, device="npu").to(dtype).t() for _ in range(2))
    assert torch.equal(op_extension.run_add_custom(x, y), x + y)


def test_wrong_arguments():
    x = torch.ones(3, device="npu")
    with pytest.raises(RuntimeError, match="argument 'y' must be on the npu"):
        op_extension.run_add_custom(x, x.cpu())
    with pytest.raises(RuntimeError, match="must be float32 or float16"):
        op_extension.run_trig_custom(x.int(), x.int(), x.int())


def test_npugraph():
    x, sin, cos = inputs()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = model(x, sin, cos)
    x.uniform_()
    graph.replay()
    torch.testing.assert_close((result, cos), (x.tan() + x.sin(), x.cos()))


def test_make_graphed_callables():
    graphed, (x, sin, cos) = torch.npu.make_graphed_callables(model, inputs()), inputs()
    torch.testing.assert_close(graphed(x, sin, cos), x.tan() + x.sin())


def test_npugraph_ex():
    compiled = torch.compile(model, backend="npugraph_ex", fullgraph=True, dynamic=True)
    for x, sin, cos in (inputs(), inputs()):
        torch.testing.assert_close((compiled(x, sin, cos), cos), (x.tan() + x.sin(), x.cos()))
