"""The rules that need an op's schema and outputs. Ops written in C++ are in library/test_extension.py."""

import pytest
import torch

import ascendc
from checker.fault_cases import OP_FAULTS, here, launch, reported, site, ten_rows
from support import capture

pytestmark = [pytest.mark.torch_internals, pytest.mark.usefixtures("checked"), pytest.mark.only_on("host")]


@ascendc.op("checker_tests::run_entry", dtypes=torch.float32)
def run_entry(source: torch.Tensor, entry: str, faulty: bool, zeroed: bool = False) -> torch.Tensor:
    return torch.zeros_like(source) if zeroed else torch.empty_like(source)


@run_entry.launch
def _(y, source, entry, faulty, zeroed):
    launch(entry, faulty, source, y)


@ascendc.op("checker_tests::mutating", dtypes=torch.float32, mutates=["source"])
def mutating(source: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(source)


@mutating.launch
def _(y, source):
    launch("written_back", True, source, y)


@torch.library.custom_op("checker_tests::custom", mutates_args=())
def custom(source: torch.Tensor, entry: str, faulty: bool) -> torch.Tensor:
    y = torch.empty_like(source)
    launch(entry, faulty, source, y)
    return y


def eagerly(function):
    return function()


def replayed(function):
    graph, result = capture(function)
    graph.replay()
    graph.replay()
    return result


def replayed_from_an_unchecked_capture(function):
    with ascendc.check(False):
        graph, result = capture(function)
        graph.replay()
    graph.replay()
    return result


@pytest.fixture(params=[eagerly, replayed, replayed_from_an_unchecked_capture])
def call(request):
    x = ten_rows()
    return lambda op, *arguments: request.param(lambda: op(x, *arguments))


@pytest.mark.parametrize("fault", OP_FAULTS, ids=lambda fault: fault.entry)
def test_a_fault_is_caught_and_its_corrected_form_then_runs_clean(call, fault):
    with fault.is_reported():
        call(run_entry, fault.entry, True)
    assert call(run_entry, fault.entry, False).isfinite().all()


def test_part_of_an_output_is_not_written(call):
    words = ["checker_tests::run_entry", "64 of the 320 bytes of its output 0", "256 to 320", "Check the tail"]
    with reported("unwritten-output", site("dropped_tail", "DataCopy"), *words):
        call(run_entry, "dropped_tail", True)
    assert call(run_entry, "dropped_tail", False).sum().item() == 80


def test_none_of_an_output_is_written():
    with reported("unwritten-output", here(1), "320 of the 320 bytes"):
        run_entry(ten_rows(), "idle", True)
    assert run_entry(ten_rows(), "idle", False).sum().item() == 80


@pytest.mark.parametrize(("entry", "total"), [("dropped_tail", 64), ("add_to_nothing", 80)])
def test_an_output_of_zeros_needs_no_writing(call, entry, total):
    assert call(run_entry, entry, True, True).sum().item() == total


def test_a_declared_mutation_is_quiet(call):
    assert call(mutating).sum().item() == 80


def test_a_custom_op_is_held_to_its_schema():
    with reported("undeclared-mutation", site("written_back", "DataCopy(x"), "'source' of checker_tests::custom"):
        custom(ten_rows(), "written_back", True)
    assert custom(ten_rows(), "written_back", False).sum().item() == 80


def test_a_hole_in_the_output_of_a_custom_op_is_reported_when_it_is_read():
    y = custom(ten_rows(), "dropped_tail", True)
    assert y[:8].sum().item() == 64
    with reported("unwritten-output", here(1), "checker_tests::custom", "256 to 320"):
        y.sum()
    y[8:] = 0
    assert y.sum().item() == 64


@ascendc.op("checker_tests::scaled_in_place", dtypes=torch.float32)
def scaled_in_place(source: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(source)


@scaled_in_place.launch
def _(y, source):
    y.copy_(source.mul_(1))


def test_a_torch_call_that_writes_to_an_input(call):
    with pytest.raises(ascendc.KernelError, match=r"aten::mul.* writes to argument 'source'.*undeclared-mutation"):
        call(scaled_in_place)
