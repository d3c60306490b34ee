"""Printing and saving tensors from inside a graph."""

import importlib
import sys

import pytest
import torch

import ascendc
from support import capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.only_on("host")]


@pytest.fixture
def torch_npu(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ascendc.compat.enable()
    return importlib.import_module("torch_npu")


@pytest.fixture
def x():
    return torch.ones(2, device="npu")


def line(name, value):
    return f"{name}=tensor([{value}., {value}.]), shape=(2,), dtype=torch.float32\n"


@pytest.mark.parametrize("is_checked", [False, True])
def test_print_shows_each_replays_value(torch_npu, x, capsys, is_checked):
    with ascendc.check(is_checked):
        graph, _ = capture(lambda: (torch_npu.print_npugraph_tensor(x * 2, tensor_name="y"), x.add_(1)))
        assert capsys.readouterr().out == ""
        graph.replay()
        graph.replay()
    assert capsys.readouterr().out == line("y", 2) + line("y", 4)


def test_print_outside_a_capture(torch_npu, x, capsys):
    torch_npu.print_npugraph_tensor(x.to("meta"))
    torch_npu.print_npugraph_tensor(x)
    assert capsys.readouterr().out == line("", 1).removeprefix("=")


def test_save_numbers_its_files_at_capture(torch_npu, x, tmp_path):
    def work():
        for tensors in (x.add_(1), [x * 10, x[:1]]):
            torch_npu.save_npugraph_tensor(tensors, save_path=str(tmp_path / "new" / "x.pt"))
        torch_npu.save_npugraph_tensor(x, save_path=str(tmp_path / "new" / "last.pt"), overwrite=True)

    graph, _ = capture(work)
    assert not list(tmp_path.glob("new/*"))
    graph.replay()
    graph.replay()
    saved = {file.name: torch.load(file) for file in tmp_path.glob("new/*")}
    three = torch.full((2,), 3.0)
    expected = {"x_device_0_0.pt": three, "x_device_0_1.pt": [three * 10, three[:1]], "last_device_0.pt": three}
    torch.testing.assert_close(saved, expected)
    with pytest.raises(ValueError, match="must name a file"):
        torch_npu.save_npugraph_tensor(x, save_path=str(tmp_path))


@pytest.mark.filterwarnings("error:npugraph_ex")
@pytest.mark.parametrize("is_training", [False, True])
def test_they_are_captured_by_npugraph_ex(torch_npu, x, capsys, tmp_path, is_training):
    path = str(tmp_path / "y.pt")

    @torch.compile(backend="npugraph_ex", fullgraph=True)
    def function(x):
        torch.ops.npu.print_npugraph_tensor(x * 2, tensor_name="y")
        torch_npu.save_npugraph_tensor([x * 3], save_path=path, overwrite=True)
        return x * x

    for value in (1, 2):
        torch.compiler.npugraph_mark_step_begin()
        result = function((x * value).requires_grad_(is_training))
        if is_training:
            result.sum().backward()
        assert capsys.readouterr().out == line("y", 2 * value)
        assert torch.load(tmp_path / "y_device_0.pt")[0].tolist() == [3 * value] * 2
