"""Fixtures that build and launch the small kernels of the language's tests."""

import textwrap

import pytest
import torch

import ascendc

# A Stage copies an argument into UB when it is constructed, and back when it is destroyed. `*stage` is the UB tensor.
PRELUDE = """
#include "kernel_operator.h"
using namespace AscendC;

template <class T>
struct Stage {
  Stage(GM_ADDR memory, uint32_t bytes) : bytes(bytes) {
    TBuf<> buffer;
    GetTPipePtr()->InitBuffer(buffer, bytes);
    raw = buffer.Get<uint8_t>();
    gm.SetGlobalBuffer(memory);
    DataCopyPad(raw, gm, {1, bytes, 0, 0, 0}, {});
  }
  ~Stage() { DataCopyPad(gm, raw, {1, bytes, 0, 0, 0}); }
  LocalTensor<T> operator*() const { return raw.template ReinterpretCast<T>(); }

  uint32_t bytes;
  GlobalTensor<uint8_t> gm;
  LocalTensor<uint8_t> raw;
};
#line 1
"""


@pytest.fixture(scope="session")
def build(load_source):
    """Builds source text as load_source does, with the language and Stage in scope."""
    return lambda text, **options: load_source(PRELUDE + textwrap.dedent(text).lstrip("\n"), **options)


@pytest.fixture(scope="session")
def launch():
    """Runs an entry on copies of CPU tensors, and returns each as the kernel left it."""

    def run(entry, *arguments, blocks=1):
        moved = [argument.npu() if isinstance(argument, torch.Tensor) else argument for argument in arguments]
        entry[blocks](*moved)
        return [argument.cpu() for argument in moved if isinstance(argument, torch.Tensor)]

    return run


@pytest.fixture(scope="session")
def assert_same():
    """Asserts that two tensors have the same bits, except that all NaNs count as equal."""

    def check(actual, expected):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
        if actual.is_floating_point():
            assert torch.equal(actual.signbit() | actual.isnan(), expected.signbit() | expected.isnan())

    return check


@pytest.fixture(scope="session")
def assert_faults():
    """Asserts that the entry `name`, which is written on one line of `source`, raises a fault that cites that line."""

    def check(kernels, source, name, message, *arguments):
        lines = textwrap.dedent(source).lstrip("\n").splitlines()
        line = next(number for number, text in enumerate(lines, 1) if f"({name}," in text)
        with pytest.raises(ascendc.KernelError, match=rf"kernel\.asc:{line}: {message}"):
            kernels[name][3](*arguments)

    return check
