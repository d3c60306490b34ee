"""A specialised launch gives the same bits as a plain one, except for NaN payloads, wherever its UB is."""

import io
import logging

import pytest
import torch

import ascendc
from ascendc.library._folders import shipped_op_names
from engines.register_kernels import IN_REGISTERS, IN_SHARED_MEMORY, SOURCE
from support import capture, run_python

pytestmark = pytest.mark.only_on("cuda")


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def specialised(launch):
    """The graph of a launch that has run before, and what the log says of its UB."""
    log, output = logging.getLogger("ascendc.cuda"), io.StringIO()
    log.addHandler(handler := logging.StreamHandler(output))
    log.setLevel(logging.INFO)
    try:
        return capture(launch)[0], output.getvalue()
    finally:
        log.removeHandler(handler)


def compare(kernel, dtype, *numbers, offset=0):
    x = 100 * torch.randn(20_000)
    x[[10, 20, 7000, 7001, 7002]] = torch.tensor([0.0, -0.0, torch.nan, torch.inf, 1e-40])
    x = (x.nan_to_num().abs() % 256 if dtype == "uint8" else x).to("npu", getattr(torch, dtype))[offset:]
    plain, found = (torch.zeros(20_000, dtype=x.dtype, device="npu")[offset:] for _ in range(2))
    kernel(x, plain, *numbers)
    graph, where = specialised(lambda: kernel(x, found, *numbers))
    graph.replay()
    assert plain.any()
    torch.testing.assert_close(found, plain, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(found.signbit() | found.isnan(), plain.signbit() | plain.isnan())
    return where


@pytest.mark.parametrize("name", IN_REGISTERS)
def test_in_registers(kernels, name):
    dtype, blocks, launches = IN_REGISTERS[name]
    for numbers in launches:
        for offset in (0, 1):  # The second is not aligned.
            assert "with UB in registers" in compare(kernels[name][blocks], dtype, *numbers, offset=offset)


@pytest.mark.parametrize("name", IN_SHARED_MEMORY)
def test_falling_back(kernels, name):
    assert IN_SHARED_MEMORY[name] in compare(kernels[name][1], "float32", 1024, 96)


@pytest.mark.parametrize(
    ("name", "wrong", "message"),
    [
        ("read_from_anywhere", 2e9, "DataCopy: .* outside device memory"),
        ("polled_by_others", 2e9, "outside device memory"),
        ("count_from_memory", 1100, "their buffer"),
    ],
)
def test_a_fault_in_registers_is_raised_before_anything_is_written(kernels, name, wrong, message):
    x, y = torch.zeros(1024, device="npu"), torch.zeros(1024, device="npu")
    kernels[name][3](x, y, 1024, 0)
    graph, where = specialised(lambda: kernels[name][3](x, y, 1024, 0))
    assert "with UB in registers" in where
    x.fill_(wrong), y.fill_(5)
    with pytest.raises(ascendc.KernelError, match=rf"kernel\.asc:\d+: .*{message}"):
        graph.replay(), torch.npu.synchronize()
    assert y.unique().tolist() == [5]


@pytest.mark.parametrize("op", sorted({*shipped_op_names()} - {"linear", "flash_attention"}))  # The vector kernels.
def test_shipped_ops(op):
    """Each runs in a new process, since a kernel is specialised only a few times in each."""
    code = f"""
        import logging, torch, ascendc_ops
        logging.basicConfig(), logging.getLogger("ascendc.cuda").setLevel("INFO")
        op, graph = torch.ops.ascendc_ops.ascendc_{op}, torch.npu.NPUGraph()
        for dtype, shape in [(torch.bfloat16, (64, 4096)), (torch.float32, (300, 128)), (torch.float16, (37, 1002))]:
            x, y, z, row = (torch.randn(size, dtype=dtype, device="npu") for size in (shape, shape, shape, shape[1]))
            slots = torch.randperm(len(x), device="npu")
            others = dict(add=[y], trig=[y, z], rms_norm=[row], add_rms_norm=[y, row], adaln=[row, row],
                          rotary_mul=[row, -row], cache_write=[slots, y]).get("{op}", [])
            copies = [other.clone() for other in others]
            plain = op(x, *others)
            graph.reset()
            with torch.npu.graph(graph):
                found = op(x, *copies)
            graph.replay()
            torch.testing.assert_close([found, copies], [plain, others], rtol=0, atol=0)
    """
    assert "with UB in registers" in run_python(code).stderr.partition("ascendc.cuda")[2].splitlines()[0]
