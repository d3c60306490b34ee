"""The options of npugraph_ex."""

import json
import re

import pytest
import torch
from torch import nn

from backends.compiling import captures, compiled, count, logged, randn

pytestmark = pytest.mark.torch_internals


def doubling(**options):
    return compiled(lambda x: x * 2, options=options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force_eagre": True}, "Invalid option 'force_eagre'. Did you mean 'force_eager'"),
        ({"clone_input": 1}, "'clone_input' must be True or False"),
        ({"capture_limit": 0}, "at least 1"),
        ({"capture_error_mode": "strict"}, "thread_local"),
        ({"use_graph_pool": 3}, "graph_pool_handle"),
        ({"post_grad_custom_pre_pass": "x"}, "a function"),
        ({"static_kernel_compile": True}, "vendor's graph compiler"),
        ({"super_kernel_optimize": True}, "vendor's graph compiler"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(RuntimeError, match=message) as raised:
        doubling(**options)(randn(2))
    assert isinstance(raised.value.inner_exception, ValueError)


def test_a_mode_is_refused():
    with pytest.raises(RuntimeError, match="no mode"):
        compiled(lambda x: x + 1, mode="max-autotune")(randn(2))


def test_force_eager():
    x = randn(3)
    assert torch.equal(doubling(force_eager=True, static_kernel_compile=False)(x), x * 2)
    assert captures() == 0


def test_force_recapture():
    function = doubling(force_recapture=True)
    for x in (randn(3), randn(3), randn(3)):
        assert torch.equal(function(x), x * 2)
    assert count("recapture_due_to_force_recapture") == 2


def test_the_capture_limit_frees_the_graphs():
    function, sizes = doubling(capture_limit=2), (1 << 20, 1 << 19, 5)
    function(randn(sizes[0])), function(randn(sizes[1]))
    torch.npu.empty_cache()
    held = torch.npu.memory_reserved()
    with pytest.warns(UserWarning, match="over 2 shapes, numbers or sets of weights, which is its capture_limit"):
        assert function(torch.ones(5, device="npu")).tolist() == [2] * 5
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() < held - (4 << 20)


def test_without_clone_output_the_next_call_overwrites_the_result():
    function, x, y = doubling(clone_output=False), randn(3), randn(3)
    first, second = function(x), function(y)
    assert first.data_ptr() == second.data_ptr()
    assert torch.equal(first, y * 2)


def test_without_clone_input_the_first_arguments_are_the_buffers():
    function, x, y = compiled(lambda a, b: a - b, options={"clone_input": False}), randn(3), randn(3)
    expected = y - x
    function(x, y)
    assert torch.equal(function(y, x), expected)
    assert torch.equal(x - y, expected)


def test_without_clone_input_arguments_that_overlap_are_still_copied():
    function, x = compiled(lambda a, b: a - b, options={"clone_input": False}), randn(4)
    function(x[:3], x[1:])
    a, b = randn(3), randn(3)
    assert torch.equal(function(a, b), a - b)


def test_results_stay_valid_in_a_shared_pool():
    options = {"use_graph_pool": torch.npu.graph_pool_handle()}
    first, second = compiled(lambda x: x.sin() + 1, options=options), compiled(lambda x: x.cos() * 2, options=options)
    x, y = randn(8), randn(8)
    found = [first(x), second(x), first(y), second(y)]
    torch.testing.assert_close(found, [x.sin() + 1, x.cos() * 2, y.sin() + 1, y.cos() * 2])


@torch.no_grad()
def test_each_recapture_is_counted_and_explained():
    layer, total = nn.Linear(4, 4).npu(), torch.zeros(4, device="npu")
    function, moved = compiled(lambda x, total: total.add_(layer(x).sum(0))), total.clone()
    with logged() as messages:
        function(randn(3, 4), total), function(randn(5, 4), total), function(randn(5, 4), moved)
        layer.weight.data = randn(4, 4)
        function(randn(5, 4), moved)
    assert [count(f"recapture_due_to_{cause}") for cause in ("new_shape", "moved_input", "moved_parameter")] == [
        1,
        1,
        1,
    ]
    for message, words in zip(messages, ["x.* from .*3.* to .*5", "input total ", "layer.weight "], strict=True):
        assert re.search(words, message), message


@torch.no_grad()
def test_frozen_parameters_are_not_checked():
    layer, x = nn.Linear(4, 4).npu(), randn(3, 4)
    function, kept = compiled(layer, options={"frozen_parameter": True}), layer.weight.data
    before = function(x)
    layer.weight.data = kept + 1
    assert torch.equal(function(x), before)


def test_custom_passes_run_around_the_fusions():
    seen = []

    def sine_to_cosine(gm, example_inputs, config):
        seen.append(str(gm.graph))
        for node in gm.graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default):
            with gm.graph.inserting_before(node):
                node.replace_all_uses_with(gm.graph.call_function(torch.ops.aten.cos.default, node.args))

    options = dict.fromkeys(["post_grad_custom_pre_pass", "post_grad_custom_post_pass"], sine_to_cosine)
    x = randn(4)
    found = compiled(lambda x: nn.functional.gelu(x.sin()), options=options)(x)
    torch.testing.assert_close(found, nn.functional.gelu(x.cos()))
    assert ["ascendc_gelu" in graph for graph in seen] == [False, True]


@pytest.mark.parametrize(("stage", "op"), [("original", "aten.gelu"), ("optimized", "ascendc_ops.ascendc_gelu")])
def test_tensor_dumps(tmp_path, stage, op):
    options = {"dump_tensor_data": True, "data_dump_stage": stage, "data_dump_dir": tmp_path}
    function, x = compiled(lambda x: nn.functional.gelu(x), options=options), randn(4)
    function(x + 1)
    y = function(x)
    (record,) = map(torch.load, tmp_path.glob("worldsize1_global_rank0/call_1/*.pt"))
    assert (record["format"], record["op"]) == (1, f"{op}.default")
    torch.testing.assert_close((record["args"][0], record["result"]), (x.cpu(), y.cpu()))


def test_debug_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_COMPILE_DEBUG", "1")
    with torch._dynamo.config.patch(debug_dir_root=str(tmp_path)):
        doubling()(randn(3))
    (folder,) = tmp_path.glob("*/npugraph_ex/graph_0")
    assert "def kernel" in next(folder.glob("*_program.py")).read_text()
    assert json.loads(next(folder.glob("*_capture.json")).read_text())
    assert list(folder.glob("*_inplace_pass.py"))
