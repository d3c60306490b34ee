"""Which kernels get their UB in registers. These need NVRTC, and no GPU."""

import struct

import pytest

import ascendc
from ascendc import _paths
from ascendc.compiler.targets.cuda import image, nvrtc
from engines.register_kernels import IN_REGISTERS, IN_SHARED_MEMORY, SOURCE
from support import request_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not nvrtc.is_installed(), reason="needs NVRTC")]

ADDRESS, ALIGNED_ADDRESS = 0xA5CE4DC0FFEE0001, 0xA5CE4DC0FFEE0002
BF16, ROWS, WIDTH, TILE = "bfloat16_t", 16384, 4096, 4096


@pytest.fixture(scope="module")
def kernels(load_source):
    return load_source(SOURCE)


def specialise(request, blocks, pointers, layout, *numbers, address=ALIGNED_ADDRESS):
    packed = struct.pack(f"{pointers}Q{layout}0Q", *[address] * pointers, *numbers)
    words = [word for (word,) in struct.iter_unpack("Q", packed)]
    return image.get_or_build(request._replace(blocks=blocks, threads=128, footprint=192 << 10, constants=words))[1]


@pytest.mark.parametrize("name", IN_REGISTERS)
def test_a_kernel_that_qualifies(kernels, name):
    _, blocks, (numbers, *_) = IN_REGISTERS[name]
    metadata = specialise(request_for(kernels[name]), blocks, 2, "ii", *numbers, address=ADDRESS)
    assert (metadata["why_not_in_registers"], metadata["stack_bytes"]) == ("", 0)
    assert metadata["register_threads"] >= 32


@pytest.mark.parametrize("name", IN_SHARED_MEMORY)
def test_a_kernel_that_does_not_qualify_says_why(kernels, name):
    metadata = specialise(request_for(kernels[name]), 1, 2, "ii", 1024, 96)
    assert IN_SHARED_MEMORY[name] in metadata["why_not_in_registers"]
    assert metadata["register_threads"] == 0


@pytest.mark.parametrize(
    ("op", "types", "arguments"),
    [
        ("add", ["float"], (3, "QI", ROWS * WIDTH, TILE)),
        ("rms_norm", [BF16, BF16], (4, "QQfI", ROWS, WIDTH, 1e-6, TILE)),
        ("rms_norm", [BF16, BF16], (4, "QQfI", ROWS, 128, 1e-6, TILE)),
        ("swiglu", [BF16], (2, "QQI", ROWS, WIDTH, TILE)),
    ],
)
def test_shipped_ops_qualify(op, types, arguments):
    entry = ascendc.load(_paths.OPS / op / "kernel.asc")[op]
    assert specialise(request_for(entry, types), 2048, *arguments)["why_not_in_registers"] == ""
