"""`NPUGraph.explain` and `debug_dump`."""

import json

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
from checker.fault_cases import here
from support import capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]


@pytest.fixture
def tensors():
    return {"x": torch.ones(4, 64, device="npu"), "weight": torch.ones(64, device="npu")}


def model(x, weight):
    return torch.ops.ascendc_ops.ascendc_rms_norm(x, weight, 0.25)[0].add(x, alpha=7)


MODEL = here(-3)


def test_explain_lists_nodes_memory_and_frozen_scalars(tensors):
    graph, _ = capture(lambda: model(**tensors))
    text = graph.explain()
    assert repr(text) == str(text)
    assert text.startswith("NPUGraph of 2 nodes\n")
    assert f"Memory: 2048 bytes in graph pool {graph.pool()}, 1280 bytes of other tensors\n" in text
    kernel, aten = text.split("\n0: ")[1].split("\n1: ")
    assert f"of ascendc_ops::ascendc_rms_norm at {MODEL}\n" in kernel
    assert f"weight: 256 bytes at {tensors['weight'].data_ptr():#x} (tensor)" in kernel
    assert "0.25" in kernel.split("frozen: ")[1]
    assert aten.startswith("aten::add")
    assert "alpha=7" in aten.split("frozen: ")[1]


def test_explain_shows_what_was_freed_and_needs_no_checker(tensors):
    with ascendc.check(False):
        graph, _ = capture(lambda: model(**tensors))
        address = tensors.pop("weight").data_ptr()
        text = graph.explain()
    assert "256 bytes that have been FREED" in text
    assert f"weight: 256 bytes at {address:#x} (FREED)" in text


def test_explain_needs_a_capture():
    with pytest.raises(ascendc.GraphError, match="without a preceding"):
        torch.npu.NPUGraph().explain()


def test_the_dump_is_trace_events_with_a_track_per_stream(tensors, tmp_path):
    side = torch.npu.Stream()

    def forked():
        y = model(**tensors)
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            y.neg_()
        torch.npu.current_stream().wait_stream(side)

    capture(forked)[0].debug_dump(tmp_path / "trace.json")
    kernel, aten, on_side = events = json.loads((tmp_path / "trace.json").read_text())
    assert [(event["ph"], event["ts"], event["dur"]) for event in events] == [("X", 0, 1), ("X", 1, 1), ("X", 2, 1)]
    assert kernel["tid"] == aten["tid"] != on_side["tid"]
    assert (aten["args"]["site"], "alpha=7" in aten["args"]["frozen"]) == (MODEL, True)
